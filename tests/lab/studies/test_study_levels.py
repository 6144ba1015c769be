"""Studies with more levels, a goal, repeats and several responses."""

import contextlib
import json
import math
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import wwbcore
from wwblab.studies import Categorical, ImpossibleRun, Ordered, Study

FIXTURES = Path(__file__).parents[2] / "fixtures" / "study"
FACTORS = {
    "scaler": ["none", "standard", "robust"],
    "k": [50, 15, 5, 1],
    "size": Ordered(["S", "M", "L"]),
    "kernel": Categorical([3, 1, 2]),
    "depth": [None, 2, 4],
    "pca": [False, True],
}


def measure(run):
    scaled = {"none": 0, "standard": 2, "robust": 1.5}[run["scaler"]]
    return scaled - math.log(run["k"] / 5) ** 2 / 3 + 0.4 * run["kernel"] - 0.7 * run["pca"]


def test_numbers_are_ordered_unless_it_is_said_otherwise():
    space = Study(FACTORS)._store.definition.space
    assert space.core.ordered == (False, True, True, False, False, False)
    assert space.factors[1].levels == (50, 15, 5, 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_search_finds_the_best_of_648_settings_and_spends_its_budget(sign):
    study = Study(FACTORS, goal="best", minimize=sign < 0)
    frame = study.optimize(lambda run: sign * measure(run), 30).to_frame()
    assert len(frame.drop_duplicates([*FACTORS])) == 30
    assert (sign * frame.value).max() == pytest.approx(3.2)
    assert (sign * frame.value)[15:].mean() > 1.5  # The mean of all settings is 0.8.


def test_a_search_on_a_plateau_goes_on_until_nothing_is_left():
    study = Study({"a": [1, 2, 3], "b": [*"wxyz"]}, goal="best").optimize(lambda run: 1.0, 20)
    assert len(study.to_frame()) == 12


@pytest.mark.parametrize(("levels", "count"), [([2] * 7, 8), ([2] * 11, 12), ([3] * 4, 9)])
def test_a_first_batch_is_an_orthogonal_array(levels, count):
    batch = pd.DataFrame(Study({f"x{i}": range(n) for i, n in enumerate(levels)}).ask(count))
    for pair in combinations(batch, 2):
        assert set(batch.value_counts([*pair])) == {count // levels[0] ** 2}


def test_predictions_come_row_for_row_with_intervals_that_hold():
    rng = np.random.default_rng(0)
    study = Study(FACTORS)
    for run in study.ask(72):
        study.tell(run, measure(run) + rng.normal(scale=0.2))
    runs = [dict(zip(FACTORS, levels, strict=True)) for levels in product(*FACTORS.values())]
    frame = pd.DataFrame(runs).assign(note="x").set_axis(range(len(runs), 0, -1)).iloc[:, ::-1]
    truth = np.array([*map(measure, runs)])
    noisy, means = study.predict(frame), study.predict(frame, noisy=False)
    assert (list(noisy), noisy.index.equals(frame.index)) == (["estimate", "low", "high"], True)
    assert np.abs(noisy.estimate - truth).mean() < 0.15
    again = truth + rng.normal(scale=0.2, size=len(truth))
    assert 0.85 < ((noisy.low < again) & (again < noisy.high)).mean() < 1
    assert (means.high - means.low < noisy.high - noisy.low).all()
    assert study.predict(runs[:2]).estimate.tolist() == pytest.approx(noisy.estimate[:2].tolist())
    assert study.predict([]).empty


def test_the_seed_is_a_block():
    study = Study({"a": [0, 1], "b": [0, 1]}, repeats=3)
    study.optimize(
        lambda run: run["a"] + 100 * run["seed"] + 0.01 * math.sin(str(run).count("1")), 4
    )
    assert study.to_frame().seed.tolist() == [0, 1, 2] * 4
    analysis = study.analyze()
    assert analysis.blocks == {"seed": 3}
    assert 0.9 < analysis.main_effects["a"].low < analysis.main_effects["a"].high < 1.1


def test_a_repeat_that_crashed_is_asked_again_and_those_of_an_impossible_setting_never():
    study = Study({"a": [0, 1, 2]}, repeats=2)
    first, second, third, _ = study.ask(2)
    study.tell({"a": first["a"]}, 1.0)
    study.tell_crashed(second)
    study.tell_impossible(third)
    assert (study.pending, study.ask()) == ([], [second])
    assert study.repeat([first, first]) == [first | {"seed": 2}, first | {"seed": 3}]


@pytest.mark.parametrize(("error", "runs"), [(ImpossibleRun, 1), (KeyboardInterrupt, 0)])
def test_the_loop_leaves_no_repeat_pending(error, runs):
    def stop(run):
        raise error

    study = Study(["a"], repeats=3)
    with contextlib.suppress(KeyboardInterrupt):
        study.optimize(stop, 1)
    assert (study.pending, len(study.to_frame())) == ([], runs)


def test_a_factor_may_be_named_seed():
    assert Study({"seed": [7, 8]}, repeats=2).ask()[1].keys() == {"seed", "repeat"}


def test_further_responses_are_analysed_too():
    study = Study({"a": [0, 1], "b": [0, 1]}, response=["gain", "cost"], minimize=["cost"])
    study.optimize(lambda run: {"cost": 2 * run["a"] + run["b"], "gain": run["a"] - run["b"]}, 4)
    analysis = study.analyze()
    cost = analysis.other_responses["cost"]
    assert (analysis.minimize, cost.minimize, cost.main_effects["a"].estimate) == (False, True, 2)
    assert sorted(tuple(row.setting.values()) for row in analysis.pareto) == [(0, 0), (1, 0)]


@pytest.mark.parametrize(("goal", "repeats"), [("effects", 1), ("best", 1), ("best", 2)])
def test_a_loaded_study_asks_for_the_same_runs(tmp_path, goal, repeats):
    study = Study(FACTORS, goal=goal, repeats=repeats, response=["y", "z"], minimize=["z"])
    study.optimize(lambda run: (measure(run) + run.get("seed", 0), run["depth"]), 9).ask(2)
    study.save(tmp_path / "study.json")
    loaded = Study.load(tmp_path / "study.json")
    assert loaded.to_frame().equals(study.to_frame())
    assert loaded.ask(3) == study.ask(3)


def test_version_2_opens_whole_even_with_its_keys_sorted(write):
    saved = json.loads((FIXTURES / "v2" / "study.json").read_text())
    path = write(json.dumps(saved, sort_keys=True), "study.json")
    study = Study.load(path)
    study.save(path)
    assert json.loads(path.read_text()) == saved
    study.tell(study.pending[0], [1, 2])
    study.save(path)
    now, *runs = map(json.loads, path.read_text().splitlines())
    assert len(runs) == len(saved.pop("runs")) + 1
    assert {key: now[key] for key in saved} == saved | {"version": 3}
    assert Study.load(path).to_frame().equals(study.to_frame())


@pytest.mark.parametrize("count", [25, 62])
def test_version_1_opens_with_many_factors(write, count):
    old = json.loads((FIXTURES / "v1" / "study.json").read_text())
    old |= {"invalid": [], "inactive_unless": {}}
    old["factors"] = {f"x{i}": [False, True] for i in range(count)}
    old["runs"] = [{"mask": "0" * (count - 1) + "1", "status": "done", "value": 2.0}]
    [row] = Study.load(write(json.dumps(old), "study.json")).to_frame().to_numpy().tolist()
    assert row == [False] * (count - 1) + [True, 2.0, "done"]


def test_a_save_overwrites_nothing(write):
    path = write("earlier work", "study.json")
    with pytest.raises(ValueError, match=r"not written.*plug-in"):
        Study(["a"], method=wwbcore.Structured()).optimize(pytest.fail, 1, save=path)
    with pytest.raises(ValueError, match="not valid JSON"):
        Study(["a"]).save(path)
    assert path.read_text() == "earlier work"


def test_past_the_method_s_limit_least_squares_chooses_and_says_so():
    class Small(wwbcore.Structured):
        traits = wwbcore.Traits(max_runs=5)

    study = Study(FACTORS, method=Small()).optimize(measure, 5)
    with pytest.warns(UserWarning, match="Least squares stands in") as said:
        study.optimize(measure, 3)
    assert (len(said), len(study.to_frame())) == (1, 8)


def test_a_study_has_a_limit_of_runs(monkeypatch):
    monkeypatch.setattr("wwblab.studies.trials.MAX_TRIALS", 3)
    study = Study(FACTORS)
    with pytest.raises(ValueError, match="at most 3 runs"):
        study.ask(4)
    assert study.pending == []


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


ODD = [None, True, -1, 2, 10**30, 1e308, 0.5, "", "x", "done", "0", [], [1], [[]], {}, {"k": 9}]


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=[*HealthCheck])
@given(st.sampled_from(["v1", "v2", "v3"]), st.integers(0, 10**4), st.sampled_from([*ODD, ...]))
def test_a_damaged_study_is_refused_or_works(tmp_path, version, place, value):
    text = (FIXTURES / version / "study.json").read_text()
    document = list(map(json.loads, text.splitlines() if version == "v3" else [text]))
    everywhere = list(places(document))
    node, key = everywhere[place % len(everywhere)]
    if value is ...:
        del node[key]
    else:
        node[key] = value
    (path := tmp_path / "study.json").write_text("\n".join(map(json.dumps, document)))
    try:
        study = Study.load(path)
    except ValueError:
        return
    study.save(path)
    assert Study.load(path).to_frame().equals(study.to_frame())


def test_a_notebook_shows_a_study_without_running_its_text():
    study = Study({"a": ["<script>", "b"]})
    assert "none yet" in study._repr_html_()
    study.tell(study.ask(2)[0], 1.5)
    assert repr(study) == "<Study: a; goal: effects; runs: 1 done, 1 pending>"
    assert ("1.5" in study._repr_html_(), "<script>" in study._repr_html_()) == (True, False)
