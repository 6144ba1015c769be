import copy
import doctest
import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.tables import EFFECTS, mains, response

from wwblab.studies import ImpossibleRun, Ordered, Study, analyze
from wwblab.studies import study as study_module

SAVED = Path(__file__).parents[2] / "fixtures" / "study" / "v1" / "study.json"


def measure(run):
    return response(run["A"], run["B"], run["C"])


def spelled(runs):
    return ["".join(str(int(level)) for level in run.values()) for run in runs]


def test_the_docstring():
    assert doctest.testmod(study_module) == (0, 3)


@pytest.mark.parametrize("method", ["structured", "gp-effect", "random-pair"])
def test_the_loop_stops_when_the_cube_is_exhausted(method):
    study = Study(["A", "B", "C"], minimize=True, method=method).optimize(measure, 100)
    analysis = study.analyze()
    assert (len(study.to_frame()), study.ask(3)) == (8, [])
    assert (mains(analysis), analysis.best_measured.mask) == (EFFECTS, "010")


def test_batches_are_distinct_and_allow_for_pending_and_earlier_runs():
    study = Study(["A", "B", "C"])
    study.tell("011", -5000.0)
    study.tell({"A": False, "B": True, "C": True}, -5002)
    first, second = study.ask(4), study.ask(4)
    assert sorted(spelled(first + second)) == ["000", "001", "010", "100", "101", "110", "111"]
    study.tell(first[0], 1.0)
    assert study.pending == first[1:] + second


def test_many_factors():
    factors = 18
    names = [f"f{i}" for i in range(factors)]
    study = Study(names, invalid=[{"f0": True, "f1": True}])
    for run in study.ask(factors + 12):
        assert not (run["f0"] and run["f1"])
        study.tell(run, sum(i * level for i, level in enumerate(run.values())))
    assert list(mains(study.analyze()).values()) == pytest.approx(range(factors), abs=1e-6)


def test_a_crash_is_asked_again_and_an_impossible_run_never():
    study = Study(["A", "B"])
    crashed, impossible, *others = study.ask(4)
    study.tell(crashed, math.nan)
    study.tell_impossible(impossible)
    for run in others:
        study.tell(run, 5 + run["A"] + run["B"])
    assert study.analyze().runs == 2
    assert study.ask(4) == [crashed]
    study.tell(crashed, 5 + crashed["A"] + crashed["B"])
    assert (study.ask(), mains(study.analyze())) == ([], {"A": 1, "B": 1})


def test_the_loop_outlives_runs_that_always_fail(tmp_path):
    def fragile(run):
        if spelled([run]) == ["000"]:
            raise ImpossibleRun
        return measure(run) / (spelled([run]) != ["111"])

    study = Study(["A", "B", "C"]).optimize(fragile, 100, catch=ZeroDivisionError)
    counts = study.to_frame().status.value_counts().to_dict()
    assert counts == {"done": 6, "failed": 2, "impossible": 1}
    with pytest.raises(ZeroDivisionError):
        Study(["A", "B", "C"]).optimize(fragile, 100, save=tmp_path / "study.json")
    assert spelled(Study.load(tmp_path / "study.json").ask()) == ["111"]


@pytest.mark.parametrize("budget", [9, 100])
def test_invalid_combinations_leave_the_design_the_effects_and_the_best_pick(budget):
    study = Study([*"ABCD"], invalid=[{"A": True, "B": True}])
    # Unequal, or few runs could not tell their exact ties from inactive factors.
    effects = {"A": 1.0, "B": 1.37, "C": 0.71, "D": 1.93}
    analysis = study.optimize(lambda run: sum(effects[f] * run[f] for f in run), budget).analyze()
    frame = study.to_frame()
    assert (len(frame), (frame.A & frame.B).any()) == (min(budget, 12), False)
    assert not analysis.best_predicted.mask.startswith("11")
    assert ("A", "B") not in analysis.interactions
    assert mains(analysis) == pytest.approx(effects, abs=0.05)


@pytest.mark.parametrize("budget", [9, 100])
def test_a_rule_saves_runs_and_zeroes_the_effect(budget):
    study = Study([*"ABCD"], inactive_unless={"B": {"A": True}})
    study.optimize(lambda run: 4 * run["A"] * run["B"] + run["C"], budget)
    analysis = study.analyze()
    assert analysis.runs == analysis.distinct_runs == min(budget, 12)
    assert not analysis.conditional_effects().query("factor == 'B'").estimate[:4].any()
    assert mains(analysis)["B"] == pytest.approx(2, abs=0.5 if budget < 12 else 0)


def test_a_rule_holds_under_least_squares_too():
    study = Study(
        [*"ABCDEFGHIJKLMNOPQ"], inactive_unless={"B": {"A": True}}, method="least-squares"
    )
    for run in study.ask(250):
        study.tell(run, 4 * run["A"] * run["B"] + run["C"])
    analysis = study.analyze()
    assert list(mains(analysis).values())[:4] == pytest.approx([2, 2, 1, 0], abs=1e-6)
    assert analysis.interactions["A", "B"].estimate == pytest.approx(4)


def test_a_saved_study_goes_on_as_the_original(tmp_path):
    def start(seed):
        return Study([*"ABCDEF"], seed=seed, invalid=[{"D": True, "E": False}]).optimize(measure, 6)

    study = start(7)
    study.ask(2)
    study.save(tmp_path / "study.json")
    loaded = Study.load(tmp_path / "study.json")
    assert loaded.to_frame().equals(study.to_frame())
    assert loaded.ask(3) == study.ask(3)
    assert start(7).to_frame().equals(study.to_frame()[:6])


def test_threads_take_turns():
    study = Study([*"ABCDE"])
    with ThreadPoolExecutor(4) as pool:
        asked = [run for batch in pool.map(study.ask, [1] * 4) for run in batch]
        assert sorted(spelled(asked)) == sorted(spelled(study.pending)) == sorted({*spelled(asked)})
        list(pool.map(lambda _: study.optimize(measure, 100), range(4)))
    assert len(study.to_frame()) == len(study.to_frame().drop_duplicates([*"ABCDE"])) == 32


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_copy_goes_on_alone(clone):
    study = Study([*"ABCD"]).optimize(measure, 5)
    twin = clone(study)
    asked = twin.ask(2)
    assert (study.pending, study.ask(2)) == ([], asked)


def test_a_study_of_many_factors_saves_and_loads(tmp_path):
    study = Study([f"x{i}" for i in range(100)])
    study.tell("01" * 50, 1.0)
    study.save(tmp_path / "study.json")
    assert Study.load(tmp_path / "study.json").to_frame().equals(study.to_frame())


@pytest.mark.parametrize(
    ("method", "model"), [("gp-effect", "gp model"), ("least-squares", "least squares")]
)
def test_the_method_reaches_the_analysis(method, model):
    assert Study([*"ABCDE"], method=method).optimize(measure, 11).analyze().method == model


def test_a_saved_study_has_a_size_limit(monkeypatch):
    monkeypatch.setattr("wwblab.studies.store.log.MAX_LINE_BYTES", 100)
    with pytest.raises(ValueError, match="the limit is 100"):
        Study.load(SAVED)


def test_version_1_opens_whole(tmp_path):
    study = Study.load(SAVED)
    assert study.pending == [{"opt": "O3", "lto": True, "jobs": 8, "cache": None}]
    assert study.analyze().best_measured.value == 38.5
    study.save(tmp_path / "again.json")
    then = json.loads(SAVED.read_text())
    now, *runs = map(json.loads, (tmp_path / "again.json").read_text().splitlines())
    assert now["responses"] == [{"name": then.pop("response"), "minimize": then.pop("minimize")}]
    assert [(f["name"], f["levels"]) for f in now["factors"]] == [*then.pop("factors").items()]
    assert [run["status"] for run in runs] == [run["status"] for run in then.pop("runs")]
    assert {key: now[key] for key in then} == then | {"version": 3}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4}, "version 4.*upgrade"),
        ({"format": "other"}, "not a wwb-study file"),
        ({"seed": "1"}, "study.json: seed"),
        ({"method": "os:getcwd"}, "cannot make wwbcore import"),
        ({"runs": [{"mask": "01", "status": "failed"}]}, "01"),
        ({"runs": [{"mask": "0000", "status": "done"}]}, "has the value None"),
    ],
)
def test_a_damaged_file_is_refused(write, change, message):
    with pytest.raises(ValueError, match=message):
        Study.load(write(json.dumps(json.loads(SAVED.read_text()) | change), "study.json"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Study([]), "1 to 100 factors"),
        (lambda: Study([f"x{i}" for i in range(101)]), "1 to 100 factors"),
        (lambda: Study(["A"], invalid=[{"A": True}] * 1001), "at most 1,000"),
        (lambda: Study(["A"]).ask(2049), "at most 2,048"),
        (lambda: Study("AB"), "list of names"),
        (lambda: Study(["A", "A"]), "two factors are named 'A'"),
        (lambda: Study({"A": "abc"}), "needs a list of levels"),
        (lambda: Study({"A": {1, 2}}), "needs a list of levels"),
        (lambda: Study({"A": [1]}), "2 to 32 levels"),
        (lambda: Study({"A": range(10**12)}), "too many levels"),
        (lambda: Study({"A": Ordered("ab")}), "needs a list of levels"),
        (lambda: Study({"A": [1, 2, 1]}), "got 1 twice"),
        (lambda: Study({"A": [1, 2, 4]}).tell({"A": 3}, 1), "'A' is 1, 2 or 4, not 3"),
        (lambda: Study(["A"], goal="max"), "'effects' or 'best'"),
        (lambda: Study(["A"], repeats=0), "at least 1"),
        (lambda: Study(["A"]).tell({"A": True, "seed": -1}, 1), "a run's seed"),
        (lambda: Study(["A"], response=["y", "y"]), "two responses"),
        (lambda: Study(["A"], response=["y", "z"], minimize=["t"]), "minimize names 't'"),
        (lambda: Study(["A"], response=["y", "z"]).tell("1", 1), "each of y, z"),
        (lambda: Study(["A"], response=["y", "z"]).tell("1", {"z": 1}), "no value of 'y'"),
        (lambda: Study(["A"]).tell("1", {"value": 1, "z": 1}), "no response is named 'z'"),
        (lambda: Study(["A"]).predict([{"A": True}]), "at least two values"),
        (lambda: Study(["A"]).predict([{"B": True}]), "one column 'A'"),
        (lambda: Study(["A"]).predict([{"A": True}], 95), "between 0 and 1"),
        (lambda: Study({"A": (1, "1.0")}), "needs different levels"),
        (lambda: Study(["A"], method="best"), "unknown method"),
        (lambda: Study(["A"], invalid=[{"B": True}]), "no factor is named 'B'"),
        (lambda: Study(["A"], inactive_unless={"A": {"A": True}}), "itself"),
        (lambda: Study(["A"]).ask(-1), "not be negative"),
        (lambda: Study(["A", "B"]).tell({"A": True}, 1), "no level for B"),
        (lambda: Study(["A"]).tell({"A": "fast"}, 1), "not 'fast'"),
        (lambda: Study(["A"]).tell("1", math.inf), "tell a crash as None"),
        (lambda: Study(["A"]).tell("1", "3"), "a value is a number"),
        (lambda: Study(["A"], invalid=[{"A": True}]).tell("1", 1), "declared invalid"),
        (lambda: Study(["A"]).analyze(), "at least two different runs"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.filterwarnings("error")
def test_earlier_runs_straight_from_a_data_frame(tmp_path):
    frame = pd.DataFrame({"a": [1, 8, 1], "b": [False, False, True]})
    study = Study({name: frame[name].unique() for name in frame})
    for (_, run), value in zip(frame.iterrows(), np.float32([1, 3, 2]), strict=True):
        study.tell(run, value)
    study.save(tmp_path / "study.json")
    assert Study.load(tmp_path / "study.json").ask() == [{"a": 8, "b": True}]
    study.tell_impossible("11")
    assert mains(analyze(study.to_frame(), "value")) == mains(study.analyze()) == {"a": 2, "b": 1}
