import ast
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from wwblab.catalog._equivalence import named_rules
from wwblab.catalog._stages import shared, sharing
from wwblab.catalog._workflows import beat_detection, forecasting, regression, retrieval, workflow
from wwblab.catalog.building.independent_metrics import METRICS
from wwblab.catalog.building.recipe import builtin_recipe


def switches_of(mask, factors, flow):
    bits = dict(zip(factors, f"{mask:0{len(factors)}b}", strict=True))
    return {name: bits.get(name) == "1" for name in flow.factors}


@pytest.mark.parametrize("family", METRICS)
def test_the_shown_code_can_have_its_factors_renamed(family):
    flow = workflow(family)
    code = flow.source_code
    assert "WORKFLOW" not in code
    assert "inactive" not in code
    tree = ast.parse(code)
    [predict] = [node for node in tree.body if getattr(node, "name", "") == "predict"]
    assert [argument.arg for argument in predict.args.kwonlyargs] == sorted(flow.factors)
    for name in flow.factors:
        reads = sum(getattr(node, "id", "") == name for node in ast.walk(predict))
        assert len(re.findall(rf"\b{name}\b", code)) == reads + 1 > 1


def test_the_registered_rules_are_those_of_the_workflows(builtin):
    for task in builtin.select(tracks=["paired", "added"]):
        names = [factor.name for factor in task.factors]
        assert named_rules(workflow(task.family).rules.items(), names) == task.rules


@pytest.mark.parametrize("name", ["wine__d6", "co2__d6", "coffee"])
def test_sharing_changes_no_prediction(name):
    recipe = builtin_recipe(name)
    flow, inputs = workflow(recipe.family), recipe.prepare(None).inputs

    def predictions():
        for mask in range(0, 2 ** len(recipe.factors), 3):
            switches = switches_of(mask, recipe.factors, flow)
            yield flow.predict(inputs, flow.settings, **switches).tobytes()

    with sharing():
        together = list(predictions())
    assert together == list(predictions())


def test_a_stage_is_shared_only_for_the_same_arguments_in_one_block():
    calls = []

    @shared
    def total(values, power):
        calls.append(power)
        return sum(values) ** power

    values = [1, 2]
    with sharing():
        assert [total(values, 1), total(values, 2), total(values, 1)] == [3, 9, 3]
        assert calls == [1, 2]
        for number in range(20):  # a new list must not be taken for a freed one
            assert total([number], 1) == number
    total(values, 2)
    assert calls[-1] == 2


@given(st.integers(0, 63), st.integers(0, 23))
def test_a_forecast_reads_only_its_past(mask, step):
    flow, inputs = workflow("forecasting"), builtin_recipe("nile").prepare(None).inputs
    switches = switches_of(mask, flow.factors, flow)
    history = inputs.history.copy()
    history[inputs.cut + step :] *= 2
    before = flow.predict(inputs, flow.settings, **switches)
    after = flow.predict(inputs._replace(history=history), flow.settings, **switches)
    assert np.array_equal(before[: step + 1], after[: step + 1])
    assert before[step + 1] != after[step + 1]


TEXT = st.lists(st.sampled_from(["the", "of", "Cat", "cat,", "dog", "x", "émeu"])).map(" ".join)


@given(st.lists(TEXT, max_size=4), st.lists(TEXT, min_size=1, max_size=3), st.integers(0, 3))
def test_terms_are_counted_as_scikit_learn_counts_them(documents, queries, options):
    pairs, without_common = divmod(options, 2)
    documents = ["one bird", *documents]
    counter = CountVectorizer(
        ngram_range=(1, 1 + pairs), stop_words="english" if without_common else None
    ).fit(documents)
    ours = retrieval.count_terms(retrieval.Inputs(documents, queries, None), pairs, without_common)
    columns = np.vstack([counts.toarray() for counts in ours]).T.tolist()
    assert sorted(columns) == sorted(counter.transform(documents + queries).T.toarray().tolist())


def random_case(family, rng):
    """Return a prediction and answers, small enough to be full of ties and near misses."""
    labels = rng.permutation(np.arange(12) % 3)
    match family:
        case "classification" | "clustering":
            return rng.integers(3, size=12), labels
        case "forecasting":
            return rng.normal(size=9), forecasting.Answers(rng.normal(size=9), 1.0)
        case "regression":
            return rng.normal(size=9), regression.Answers(rng.normal(size=9), 1.0)
        case "image_restoration":
            return rng.random((2, 4, 5))
        case "edge_detection":
            return rng.random((6, 6)) < rng.random() / 4, np.eye(6, dtype=bool)
        case "nearest_neighbours":
            return rng.dirichlet([1, 1, 1], 12), labels
        case "graph_link_prediction":
            return rng.integers(4, size=12) / 3, labels % 2
        case "retrieval":
            relevance = rng.permuted(np.tile([2.0, 1, 1, *[0] * 27], (3, 1)), axis=1)
            return rng.random((3, 30)).argsort()[:, :10], relevance
        case "beat_detection":
            found, actual = (np.unique(rng.integers(60, size=n)) for n in (rng.integers(12), 8))
            return found, beat_detection.Answers(actual, 3)


@pytest.mark.parametrize("family", METRICS)
@settings(max_examples=20)
@given(seed=st.integers(0, 2**32))
def test_the_two_implementations_of_a_metric_agree(family, seed):
    prediction, answers = random_case(family, np.random.default_rng(seed))
    native, utility = workflow(family).score(prediction, answers)
    assert METRICS[family](prediction, answers) == pytest.approx(native, abs=1e-12)
    assert 0 <= utility <= 1 + 1e-12
