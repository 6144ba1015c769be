"""A file that others rewrite, link or make unwritable loses no run."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.store.saved import (
    cheap,
    each_format,
    runs,
    total,
)

from wwblab.studies import Range, Study
from wwblab.studies.planning import Planner


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_that_cannot_lock_is_refused(monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.raises(OSError, match="cannot lock files"):
        cheap().optimize(pytest.fail, 1, save="study.json")


@each_format
def test_a_run_that_the_file_cannot_take_is_added_by_the_next_worker(name, monkeypatch):
    def full(*_):
        raise OSError("the disk is full")

    cheap().optimize(total, 2, save=name)
    with monkeypatch.context() as patch:
        for module in ("log", "table"):
            patch.setattr(f"wwblab.studies.store.{module}.append_bytes", full)
        with pytest.raises(OSError, match="is full"):
            cheap().optimize(lambda run: 77, 5, save=name)
    cheap().save(name)
    assert runs(name).value.tolist()[2:] == [77]


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
def test_a_spreadsheet_that_saves_an_old_copy_with_other_columns_loses_no_run(form):
    calls, opened = [], []

    def measure(run):
        calls.append(run | {"value": run["a"] + run["x"]})
        if len(calls) == 3:
            opened.append(pd.read_csv("results.csv"))
        if len(calls) == 6:
            opened[0].iloc[::-1, ::-1].to_csv("results.csv", index=False, **form)
        return calls[-1]["value"]

    cheap({"a": [0, 1, 2], "x": Range(0, 9)}).optimize(measure, 8, save="results.csv")
    frame = pd.read_csv("results.csv", **form).sort_values("run")
    np.testing.assert_allclose(frame[["a", "x", "value"]], pd.DataFrame(calls))


def test_a_decimal_comma_is_kept_where_the_first_response_is_whole():
    study = cheap({"x": Range(0, 9)}, response=["count", "ms"], save="results.csv")
    study.tell({"x": 0.5}, [3, 0.25])
    frame = pd.read_csv("results.csv").astype({"count": int})
    frame.to_csv("results.csv", sep=";", decimal=",", index=False)
    study.tell({"x": 1.234}, [4.5, 1.234])
    rows = runs("results.csv")[["x", "count", "ms"]].to_numpy().tolist()
    assert rows == [[0.5, 3, 0.25], [1.234, 4.5, 1.234]]


@each_format
def test_threads_lose_no_run_that_the_file_cannot_take(name, monkeypatch):
    def full(*_):
        raise OSError("the disk is full")

    def slow(run):
        started.set()
        assert failed.wait(60)
        return 78

    study, started, failed = cheap(save=name), threading.Event(), threading.Event()
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        for module in ("log", "table"):
            patch.setattr(f"wwblab.studies.store.{module}.append_bytes", full)
        other = pool.submit(study.optimize, slow, 1)
        assert started.wait(60)
        with pytest.raises(OSError, match="is full"):
            study.optimize(lambda run: 77, 1)
        failed.set()
        assert "is full" in str(other.exception())
    cheap().save(name)
    assert sorted(runs(name).value) == [77, 78]


@each_format
def test_hard_links_stay_one_study_when_the_file_is_rewritten(name):
    cheap().optimize(total, 2, save=name)
    os.link(name, other := f"other-{name}")
    Study.open(name).change(["c"], was={"c": True}).optimize(total, 1)
    assert (len(runs(other)), Path(name).samefile(other)) == (3, True)
    assert not Path(f"{name}.new").exists()


def test_a_copy_from_before_the_study_was_opened_loses_no_run():
    cheap().optimize(total, 2, save="results.csv")
    yesterday = Path("results.csv").read_text()
    cheap().optimize(total, 2, save="results.csv")
    cheap().optimize(lambda run: Path("results.csv").write_text(yesterday), 1, save="results.csv")
    assert runs("results.csv").id.tolist() == [1, 2, 3, 4, 5]


def test_a_spreadsheet_that_saves_while_runs_are_chosen_gets_them_in_its_columns(monkeypatch):
    study, choose = cheap(save="results.csv").optimize(total, 2), Planner.next_trials

    def saving(*arguments, **options):
        pd.read_csv("results.csv").iloc[:, ::-1].to_csv("results.csv", index=False)
        return choose(*arguments, **options)

    monkeypatch.setattr(Planner, "next_trials", saving)
    assert study.ask() == Study.load("results.csv").pending


def test_a_table_of_one_s_own_may_have_further_columns():
    rows = ["a,b,oven,value", "0,0,x,1", "1,0,x,2", "0,1,y,3", "1,1,z,4", "2,1,z,4", "2,0,y,1"]
    Path("own.csv").write_text("\n".join(rows))
    assert len(cheap().optimize(total, 1, save="own.csv").to_frame()) == 7


def test_a_spreadsheet_that_spoils_the_file_loses_no_run():
    path, copies = Path("results.csv"), []

    def measure(run):
        copies.append(path.read_text())
        if len(copies) == 4:
            path.write_text(copies[2].replace("1/2,", "01/02/26,").replace("3/4,", "03/04/26,"))
        return len(copies)

    with pytest.raises(ValueError, match=r"replace it with results\.3-runs\.csv"):
        cheap({"share": ["1/2", "3/4"], "b": range(4)}).optimize(measure, 8, save=path)
    Path("results.3-runs.csv").replace(path)
    assert Study.open(path).to_frame().value.tolist() == [1, 2, 3, 4]
