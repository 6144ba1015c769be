"""One study in a file: restarts, copies, queues and both doors."""

import json
import math
import os
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.running.programs import shell
from tests.lab.studies.store.saved import GRID, cheap, each_format, runs, total
from tests.lab.studies.tables import document, invoke, mains

from wwblab.studies import Range, Study, analyze

VERSION_3 = Path(__file__).parents[3] / "fixtures" / "study" / "v3"


@each_format
def test_a_restart_goes_on_and_only_appends(name):
    cheap().optimize(total, 5, save=name)
    before = Path(name).read_text()
    study = cheap().optimize(total, 3, save=name)
    cheap().save(name)
    assert Path(name).read_text().startswith(before)
    made = runs(name)
    assert len(made.drop_duplicates(["a", "b"])) == len(made) == len(study.to_frame()) == 8
    assert made.id.tolist() == [*range(1, 9)]
    assert {name.split(":")[1] for name in made.owner} == {str(os.getpid())}
    assert pd.to_datetime(made.started).is_monotonic_increasing


@each_format
@pytest.mark.parametrize(
    "other",
    [{"factors": {"a": [0, 1], "b": [0, 1, 2, 3]}}, {"factors": ["c"]}, {"response": "loss"}],
)
def test_another_study_is_refused(name, other):
    cheap().optimize(total, 2, save=name)
    before = Path(name).read_text()
    with pytest.raises(ValueError, match="holds a study with other"):
        cheap(**other).optimize(pytest.fail, 1, save=name)
    assert Path(name).read_text() == before


@each_format
def test_copies_that_are_saved_to_one_file_lose_and_double_nothing(name):
    first = cheap().optimize(total, 3)
    asked = first.ask(2)
    first.save(name)
    second, third = Study.load(name), pickle.loads(pickle.dumps(first))
    first.tell(asked[0], 10)
    second.tell_crashed(asked[1])
    third.tell(asked[0], 11)
    for study in (first, second, third, first, second):
        study.save(name)
    frame = Study.load(name).to_frame(details=True)
    assert Counter(frame.status) == {"done": 5, "failed": 1}
    assert frame.id.is_unique


@each_format
def test_open_studies_see_each_other(name):
    one = cheap(save=name)
    others = [Study.open(name), pickle.loads(pickle.dumps(one))]
    asked = [run for study in (one, *others) for run in study.ask(2)]
    assert len({str(run) for run in asked}) == 6
    others[0].tell(asked[0], 1)
    assert one.pending == asked[1:]
    one.optimize(total, 99)  # What was asked for by hand is not a worker's to make.
    assert (len(runs(name)), others[1].pending) == (11, asked[1:])


def test_a_line_that_a_crash_cut_short_is_dropped_and_a_whole_one_kept():
    cheap().optimize(total, 3, save="study.json")
    whole = Path("study.json").read_text()
    for end, kept in [(-1, 3), (-2, 2), (-40, 2)]:
        Path("study.json").write_text(whole[:end])
        cheap().optimize(total, 1, save="study.json")
        assert len(runs("study.json")) == kept + 1


@each_format
def test_version_3_opens_whole(name):
    study = Study.load(VERSION_3 / name)
    frame = study.to_frame()
    assert frame.status.tolist()[:4] == ["done", "done", "done", "failed"]
    assert frame.iloc[0].tolist() == [0.001, 1, "linear", 0.1, False, 0.1, 1.0, "done"]
    assert len(study.pending) == 1
    assert study.ask() == [{"lr": 0.01, "n": 4, "kernel": "rbf", "gamma": 1, "amp": True}]
    definition = study._store.definition
    assert definition.space.inactive_unless == {"gamma": {"kernel": ["rbf", "poly"]}}
    assert [f.core for f in definition.space.factors[:2]] == [
        Range(1e-5, 0.1, log=True),
        Range(1, 8, integer=True),
    ]
    assert (str(*definition.requirements), definition.goal) == ("ms < 5", "best")


@each_format
def test_either_door_goes_on_from_the_other(name):
    cheap(response="score").optimize(total, 4, save=name)
    invoke(*shell("echo $(({a} + {b}))", "--results", name, budget=8))
    Study.load(name).optimize(total, 7, save=name)
    assert len(invoke("suggest", name, "--count", 3).stdout.splitlines()) == 2
    invoke(*shell("echo $(({a} + {b}))", "--results", name, budget=16))
    assert len(runs(name).drop_duplicates(["a", "b"])) == len(runs(name)) == 16
    assert mains(analyze(name)) == pytest.approx({"a": 3, "b": 3})
    assert document("analyze", name, "--where", "a<2")["runs"] == 8


def test_a_whole_data_frame_is_told_or_none_of_it():
    earlier = cheap(repeats=2).optimize(total, 3)
    earlier.tell_impossible({"a": 3, "b": 2})
    earlier.ask()
    study = cheap(repeats=2)
    study.tell(earlier.to_frame().assign(note="x"))
    assert study.to_frame().equals(earlier.to_frame())
    with pytest.raises(ValueError, match="row 1: 'a' is 0, 1, 2 or 3, not 7"):
        study.tell(pd.DataFrame({"a": [0, 7], "b": 0, "value": 1.0}))
    assert len(study.to_frame()) == len(earlier.to_frame())
    study = cheap(repeats=2)
    study.tell(pd.DataFrame({"a": [0, 0, 0, 1], "b": 0, "value": [1, 2, 3, math.nan]}))
    assert study.to_frame()[["seed", "status"]].to_numpy().tolist() == [
        *([seed, "done"] for seed in range(3)),
        [0, "failed"],
    ]


@each_format
def test_the_baseline_and_queued_settings_come_first_and_once(name):
    chosen = [{"a": 3, "b": 1}, {"a": 2, "b": 2}]
    cheap(save=name).enqueue(chosen)
    for _ in range(2):
        cheap().enqueue(pd.DataFrame(chosen)).optimize(total, 2, save=name)
    made = runs(name)[["a", "b"]]
    assert (made[:2].to_dict("records"), len(made.drop_duplicates())) == (chosen, 4)
    study = cheap(baseline={"a": 2}).optimize(total, 8)
    assert study.to_frame().iloc[0].tolist() == [2, 0, 2, "done"]
    assert study.analyze().as_dict()["baseline"]["setting"] == {"a": 2, "b": 0}


def test_fixed_factors_are_held():
    study = Study({**GRID, "x": Range(0, 1)}).optimize(total, 4, fixed={"a": 2, "x": 0.123456})
    assert set(study.to_frame().eval("a + x")) == {2.123456}
    assert {run["b"] for run in study.ask(3, fixed={"b": 1})} == {1}


def test_numbers_of_a_range_are_short_and_are_known_again():
    study = Study({"lr": Range(1e-5, 0.1, log=True), "p": Range(0, 0.5), "t": Range(-1, 900)})
    for run in study.ask(20):
        assert run == {
            "lr": float(f"{run['lr']:.2E}"),
            "p": round(run["p"], 4),
            "t": round(run["t"], 1),
        }
        study.tell({name: np.float32(x) for name, x in run.items()}, 1)
    assert study.pending == []


def test_repeats_of_an_asked_run_get_ids_of_their_own():
    study = Study(GRID)
    [run] = study.ask()
    study.tell(pd.DataFrame([{**run, "value": value} for value in (1.0, 2.0)]))
    assert list(study.to_frame(details=True)["id"]) == [1, 2]


def test_a_run_that_was_asked_for_and_told_is_not_reported_as_lacking_a_value(tmp_path):
    study = Study(GRID, save=(path := tmp_path / "results.csv"))
    *told, _ = study.ask(6)
    for run in told:
        study.tell(run, run["a"] + run["b"])
    assert "No value: row 7." in invoke("suggest", str(path)).output


def test_suggest_starts_a_log_where_run_would():
    options = ["--factor", "a=1,2,3", "--response", "y", "--count", 2]
    assert len(invoke("suggest", "new.json", *options).stdout.splitlines()) == 3
    assert json.loads(Path("new.json").read_text().splitlines()[0])["format"] == "wwb-study"
    assert len(Study.load("new.json").pending) == 2
