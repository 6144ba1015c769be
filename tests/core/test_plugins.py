import dataclasses
import itertools
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import wwbcore
from wwbcore import Method
from wwbcore.sklearn import HammingGPRegressor, RidgeRegressor, StructuredRegressor

TABLES = wwbcore.synthetic_tables(3, 4, "noisy", rng=0)
BITS = wwbcore.masks_to_bits(np.arange(32), 5)


def highest(evidence):
    return evidence.candidates[-1]


def mean_fill(evidence):
    return np.full(2**evidence.n_factors, evidence.values.mean())


SIMPLE = Method(highest, mean_fill)


def test_plugins_run_beside_compiled_methods_by_name():
    here = f"{__name__}:"
    methods = [here + "SIMPLE", f"{here}highest+gp", f"gp-effect+{here}mean_fill", "gp-effect"]
    result = wwbcore.sweep(TABLES, methods, [1, 3], [0, 1], purchases=True)
    assert result.methods == tuple(methods)
    assert (result.purchases[:, :2] == [14, 13, 12]).all()
    assert_array_equal(result.purchases[:, 2], result.purchases[:, 3])
    masks = [0, 15, 14, 13, 12]
    filled = wwbcore.score(
        TABLES, TABLES[:, masks].mean(axis=1, keepdims=True) * np.ones(16), masks
    )
    assert_allclose(result.effect_mae[:, 0, 1, 1], filled.effect_mae)
    fixed = wwbcore.sweep(TABLES, [Method(masks, "gp")], [1, 3], [0, 1])
    assert_array_equal(result.effect_mae[:, 1], fixed.effect_mae[:, 0])


def test_evidence_is_frozen_so_that_what_follows_from_it_stays_true():
    evidence = wwbcore.Evidence.of(wwbcore.Space([2, 2]), [[0, 0]], [1.0])
    assert evidence.candidates.tolist() == [1, 2, 3]
    with pytest.raises(dataclasses.FrozenInstanceError):
        evidence.pending_runs = np.array([[0, 1]])
    altered = dataclasses.replace(evidence, pending_runs=np.array([[0, 1]]))
    assert (altered.taken_runs.tolist(), altered.candidates.tolist()) == ([[0, 0], [0, 1]], [2, 3])


def test_a_plugin_is_shown_copies_of_what_was_bought_and_no_more():
    seen = []

    def vandal(evidence):
        seen.append((evidence.masks.tolist(), evidence.values.tolist()))
        arrays = {k for k, v in vars(evidence).items() if isinstance(v, np.ndarray) and v.size}
        assert arrays == {"runs", "masks", "values", "candidates"}
        assert evidence.values.base is None
        evidence.values[:] = evidence.masks[:] = 0
        return evidence.candidates[0]

    wwbcore.sweep(TABLES[0], [Method(vandal, "gp")], [2])
    assert seen == [(masks, TABLES[0, masks].tolist()) for masks in ([0, 15], [0, 15, 1])]


def test_any_regressor_is_an_estimator():
    theirs, ours = Method("random", Ridge(alpha=0.25)), Method("random", wwbcore.Ridge(1, [1.0]))
    result = wwbcore.sweep(TABLES, [theirs, ours], [6], [3])
    # Codes of 0 and 1 are half the size of -1 and +1, so their penalty is a quarter.
    assert_allclose(result.effect_mae[:, 0], result.effect_mae[:, 1])
    wwbcore.check_method(Method("gp-effect", RandomForestRegressor(3)))


calls = itertools.count()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Method(lambda evidence: 0, "gp"), "must return one of evidence.candidates"),
        (Method(lambda evidence: 0.5, "gp"), "must return a mask"),
        (Method("random", lambda evidence: np.zeros(16)), "1 factor.*must be 2 values"),
        (Method("random", lambda e: mean_fill(e) * (1 if np.ptp(e.values) else np.nan)), "got NaN"),
        (Method("random", lambda evidence: mean_fill(evidence) + next(calls)), "two results"),
    ],
)
def test_the_conformance_check_names_the_fault(method, message):
    with pytest.raises(AssertionError, match=message):
        wwbcore.check_method(method)


@pytest.mark.parametrize("method", [*wwbcore.METHODS, SIMPLE])
def test_conforming_methods(method):
    assert wwbcore.check_method(method) is None


@pytest.mark.parametrize(
    ("regressor", "name"),
    [
        (RidgeRegressor(), "ridge-pair"),
        (HammingGPRegressor(), "gp"),
        (StructuredRegressor(), "structured"),
    ],
)
def test_our_estimators_are_regressors(regressor, name):
    y = BITS @ [5.0, 3, 2, 1, 0] + BITS[:, 0] * BITS[:, 1]
    masks = np.random.default_rng(0).permutation(32)
    with pytest.raises(NotFittedError):
        regressor.predict(BITS)
    mean, std = (
        clone(regressor)
        .fit(2.0 * BITS[masks[:14]] - 1, y[masks[:14]])
        .predict(2.0 * BITS - 1, return_std=True)
    )
    fit = wwbcore.fit(masks[:14], y[masks[:14]], 5, name)
    assert_array_equal(mean, fit.table)
    assert_array_equal(std, fit.std)
    assert std[masks[14:]].mean() > std[masks[:14]].mean()
    assert cross_val_score(regressor, BITS[masks], y[masks], cv=4).min() > 0.9


def test_a_centre_point_is_not_read_as_all_off():
    assert RidgeRegressor().fit([[-1], [0], [1]], [0, 1, 2]).fit_.space.levels == (3,)
    with pytest.raises(ValueError, match="-1 or 1, got 0"):
        RidgeRegressor().fit([[-1, -1], [1, 1]], [0, 1]).predict([[0, 0]])
    with pytest.raises(ValueError, match="0 to 1, got 2: pass levels="):
        RidgeRegressor().fit([[0, 0], [1, 1]], [0, 1]).predict([[0, 2]])
    # A fold of nothing but ones does not show which coding is in use.
    assert RidgeRegressor().fit([[1, 1]], [3]).predict([[-1, 1]]) == 3


def test_a_legacy_random_state_is_a_seed():
    first, again, other = (
        wwbcore.Explorer(6, "random-pair", rng=np.random.RandomState(seed)).propose(5)
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_method_made_from_the_random_design_is_not_named_fixed():
    method = Method(Method.of("random-pair").design, "gp")
    assert Method.of(method.name) == method


def test_grid_search_finds_the_degree():
    masks = np.random.default_rng(0).permutation(32)
    search = GridSearchCV(RidgeRegressor(), {"degree": [1, 2]}, cv=4)
    assert search.fit(BITS[masks], BITS[masks, 0] ^ BITS[masks, 1]).best_params_ == {"degree": 2}


def above(evidence):
    return np.where(evidence.values[..., -1] > 0.5, *evidence.candidates.T[[0, -1]])[()]


@wwbcore.declare(batched=True)
def batched_mean_fill(evidence):
    return evidence.values.mean(axis=1, keepdims=True) + np.zeros(2**evidence.n_factors)


BATCHED = Method(wwbcore.declare(batched=True)(lambda evidence: above(evidence)), batched_mean_fill)


def test_a_batched_plugin_gives_what_it_gives_one_episode_at_a_time():
    methods = [BATCHED, Method(above, mean_fill)]
    result = wwbcore.sweep(TABLES, methods, [2, 7], [0, 1], purchases=True)
    assert len(np.unique(result.purchases[:, 0, 0], axis=0)) > 1
    assert_array_equal(result.purchases[:, 0], result.purchases[:, 1])
    assert_allclose(result.effect_mae[:, 0], result.effect_mae[:, 1])
    wwbcore.check_method(BATCHED)


def test_a_batched_plugin_is_called_once_for_all_tables():
    shapes = []

    @wwbcore.declare(batched=True)
    def design(evidence):
        shapes.append((evidence.runs.shape, evidence.candidates.shape))
        return evidence.candidates[:, 0]

    wwbcore.sweep(TABLES, [Method(design, "gp")], [2])
    assert shapes == [((3, 2, 4), (3, 14)), ((3, 3, 4), (3, 13))]


@pytest.mark.parametrize(
    ("design", "estimator", "message"),
    [
        (lambda e: e.candidates[0, :2], batched_mean_fill, "each of 3 episodes"),
        (lambda e: e.masks[:, 0], batched_mean_fill, "one of evidence.candidates, got 0"),
        (lambda e: e.candidates[:, 0] - 99, batched_mean_fill, "out of range"),
        (lambda e: e.candidates[:, 0], lambda e: np.zeros(16), "one result for each of 3"),
    ],
)
def test_a_batched_plugins_wrong_answer_is_named(design, estimator, message):
    method = Method(*map(wwbcore.declare(batched=True), (design, estimator)))
    with pytest.raises(ValueError, match=message):
        wwbcore.sweep(TABLES, [method], [2])


def test_a_design_that_reads_the_budget_is_played_anew_for_each():
    planner = Method(wwbcore.declare(reads_budget=True)(lambda evidence: evidence.budget), "gp")
    result = wwbcore.sweep(TABLES, [planner], [5, 2], purchases=True)
    assert (result.purchases[:, 0, 0] == [5, 4, 3, 2, 1]).all()
    for b, budget in enumerate([5, 2]):
        run = wwbcore.explore(TABLES[0].item, 4, budget, planner)
        assert run.masks[2:].tolist() == list(range(budget, 0, -1))
        assert_allclose(result.effect_mae[0, 0, b], wwbcore.score(TABLES[0], run.table).effect_mae)


@pytest.mark.parametrize("role", ["design", "estimator"])
def test_a_plugins_error_says_where_it_was_raised(role):
    def fussy(evidence):
        if evidence.values[0] == TABLES[2, 0]:
            raise KeyError("mine")
        return highest(evidence) if role == "design" else mean_fill(evidence)

    method = Method(**{"design": "random", "estimator": "gp", role: fussy}, name="fussy")
    with pytest.raises(KeyError, match="method fussy, on table 2, at budget 3 and seed 7"):
        wwbcore.sweep(TABLES, [method], [3], [7])


def test_the_fields_that_are_made_late_are_those_of_an_explorer():
    seen = []

    def design(evidence):
        seen.append((evidence.rng.random(), evidence.runs.tolist(), evidence.pending_runs.size))
        return evidence.candidates[0]

    wwbcore.sweep(TABLES[0], [Method(design, "gp")], [2], [5])
    wwbcore.explore(TABLES[0].item, 4, 2, Method(design, "gp"), rng=5)
    assert seen[:2] == seen[2:]
    assert seen[0] == (np.random.default_rng([5, 2]).random(), [[0] * 4, [1] * 4], 0)


NAMED = Method(highest, mean_fill, name="mine")


def test_an_imported_method_keeps_the_name_that_it_was_given():
    names = [Method.of(f"{__name__}:{path}").name for path in ("NAMED", "NAMED-equiv", "SIMPLE")]
    assert names == ["mine", "mine-equiv", f"{__name__}:SIMPLE"]


def test_the_lasso_finds_a_few_terms_among_many():
    codes = 2.0 * wwbcore.masks_to_bits(np.arange(1024), 10) - 1
    truth = 3 * codes[:, 0] + 2 * codes[:, 3] * codes[:, 7]
    lasso, ridge = wwbcore.sweep(truth, ["lasso", "random-pair"], [24]).recovery.ravel()
    assert lasso > 0.95 > 0.5 > ridge
    wwbcore.check_method("gp-effect+lasso")


def test_a_declaration_holds_in_a_partial_and_on_a_call_method():
    seen = []

    @wwbcore.declare(reads_budget=True)
    def planner(evidence, place):
        seen.append(evidence.budget)
        return evidence.candidates[place]

    class Planner:
        @wwbcore.declare(reads_budget=True)
        def __call__(self, evidence):
            return planner(evidence, 0)

    for design in partial(planner, place=-1), Planner(), partial(Planner()):
        seen.clear()
        wwbcore.sweep(TABLES[0], [Method(design, "gp")], [1, 2])
        assert seen == [1, 2, 1]
