"""One study in a file: restarts, changes, both doors, and many workers."""

import errno
import json
import math
import os
import pickle
import random
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.running.programs import shell
from tests.lab.studies.tables import document, invoke, mains

from wwblab.studies import Categorical, Ordered, Range, Study, analyze
from wwblab.studies.planning import Planner
from wwblab.studies.store import store, table, workers

GRID = {"a": [0, 1, 2, 3], "b": [0, 1, 2, 3]}
VERSION_3 = Path(__file__).parents[2] / "fixtures" / "study" / "v3"
each_format = pytest.mark.parametrize("name", ["study.json", "results.csv"])
forked = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table, "SAVING_SECONDS", 0)


def total(run):
    return run["a"] + run["b"]


def cheap(factors=GRID, **options):
    return Study(factors, method="least-squares", **options)


def runs(name, status="done"):
    frame = Study.load(name).to_frame(details=True)
    return frame[frame.status == status]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def worker(measure, name, budget):
    loop = lambda: Study.load(name).optimize(measure, budget, save=name)  # noqa: E731
    (process := get_context("fork").Process(target=loop)).start()
    return process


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


@each_format
def test_a_study_changes_halfway(name):
    study = cheap({"a": [0, 1], "x": Range(0, 1)}, save=name, invalid=[], baseline={"x": 0.5})
    study.optimize(lambda run: run["a"] + run["x"], 4)
    before = study.to_frame()
    study.change({"a": [2, 0, 1], "x": Range(-1, 2), "c": ["p", "q"]}, was={"c": "q"}, goal="best")
    for opened in (study, Study.load(name)):
        assert opened.to_frame().equals(before.assign(c="q")[["a", "x", "c", "value", "status"]])
        assert "goal: best" in repr(opened)
    study.tell({"a": 2, "x": -1, "c": "p"}, 1)
    assert runs(name).x.tolist() == [*before.x, -1]
    with pytest.raises(ValueError, match="runs do not fit the change: 'a' is 0 or 1, not 2"):
        study.change({"a": [0, 1]})
    with pytest.raises(ValueError, match="'d' is new"):
        study.change(["d"])


@each_format
def test_a_change_in_memory_reaches_the_file(name):
    cheap().optimize(total, 3, save=name)
    Study.load(name).change(["c"], was={"c": False}).optimize(total, 29, save=name)
    assert len(runs(name).drop_duplicates(["a", "b", "c"])) == 32


@each_format
def test_a_worker_stops_when_another_adds_a_factor_and_keeps_its_run(name):
    def measure(run):
        Study.open(name).change(["c"], was={"c": True})
        return 7

    with pytest.raises(ValueError, match=r"now has other factors or levels \(c\)"):
        cheap().optimize(measure, 3, save=name)
    assert runs(name)[["c", "value"]].to_numpy().tolist() == [[True, 7]]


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


def test_catch_is_for_the_function_alone():
    study = cheap(response="acc")
    with pytest.raises(ValueError, match="no response is named 'seconds'"):
        study.optimize(lambda run: {"acc": 1, "seconds": 1}, 5, catch=ValueError)
    study.optimize(lambda run: math.inf, 1)
    assert study.to_frame().status.tolist() == ["done", "failed"]


def test_a_study_ends_by_the_clock(monkeypatch):
    clock = [0]
    monkeypatch.setattr("wwblab.studies.loop.time.monotonic", lambda: clock[0])
    study = cheap(repeats=2).optimize(lambda run: clock.append(clock.pop() + 10) or 1, timeout=25)
    assert (len(study.to_frame()), study.pending) == (3, [])


def test_an_executor_is_kept_busy():
    waiting, slow = threading.Barrier(3), threading.Event()
    calls = []

    def measure(run):
        calls.append(run)
        if len(calls) == 1:
            waiting.wait(60)
            assert slow.wait(60)  # All the others go by meanwhile.
        elif len(calls) <= 3:
            waiting.wait(60)
        elif len(calls) == 9:
            slow.set()
        return total(run)

    with ThreadPoolExecutor(3) as pool:
        assert cheap().optimize(measure, 9, executor=pool).analyze().distinct_runs == 9


def divide(run):
    return 1 / 0


@forked
def test_a_process_pool_gives_the_traceback_and_its_own_faults_cost_no_run():
    study = cheap()
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        with pytest.raises(Exception, match=r"pickle|local object"):
            study.optimize(lambda run: 1, 2, executor=pool, catch=Exception)
        assert study.to_frame().empty
        with pytest.raises(ZeroDivisionError) as raised:
            study.optimize(divide, 2, executor=pool)
    # It is a note or, once Dask has taught pickle to keep them, a real traceback.
    assert "in divide" in "".join(traceback.format_exception(raised.value))
    assert study.to_frame().status.tolist() == ["failed"]


def test_a_dask_cluster_outlives_a_killed_worker(tmp_path):
    from distributed import Client, LocalCluster

    def measure(run):
        if run == {"a": 1, "b": 1} and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)
        return run["a"] + run["b"]

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        cheap().optimize(measure, 16, executor=client.get_executor(), save="study.json")

        def noisy(_):
            study = cheap().optimize(drawn, 1, executor=client.get_executor())
            return study.to_frame().value[0]

        def drawn(run):
            time.sleep(0.5)
            return random.SystemRandom().random()

        with ThreadPoolExecutor(2) as threads:  # Equal runs of two studies are both made.
            assert len({*threads.map(noisy, range(2))}) == 2
    assert (tmp_path / "killed").exists()
    assert (
        len(runs("study.json").drop_duplicates(["a", "b"]))
        == len(Study.load("study.json").to_frame())
        == 16
    )


def stall(run):
    Path("stalled").write_text(json.dumps(run))
    time.sleep(600)


@forked
@each_format
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_runs_of_a_dead_worker_are_offered_again_and_not_a_live_one_s(name, link):
    cheap().optimize(total, 2, save=name)
    os.mkdir("elsewhere")
    link(Path(name).absolute(), other := f"elsewhere/{name}")
    process = worker(stall, name, 1)
    try:
        wait_until(lambda: Path("stalled").exists() and Path("stalled").read_text())
        theirs = json.loads(Path("stalled").read_text())
        study = Study.open(other).optimize(total, 10)
        assert (study.pending, Study.load(name).pending) == ([theirs], [theirs])
    finally:
        process.kill()
        process.join()
    assert study.optimize(total, 1).to_frame().iloc[-1].tolist()[:2] == [*theirs.values()]
    assert len(runs(name).drop_duplicates(["a", "b"])) == 13
    assert not Path(f".{name}.workers").exists()


@forked
def test_a_run_that_kills_its_workers_becomes_a_crash():
    cheap().save("study.json")
    for _ in range(workers.MOST_DEATHS):
        worker(lambda run: os._exit(1), "study.json", 1).join()
    assert Study.open("study.json").to_frame().status.tolist() == ["failed"]


@forked
@each_format
def test_four_workers_that_are_killed_at_random_lose_and_double_no_run(name, monkeypatch):
    monkeypatch.setattr("wwblab.studies.store.workers.MOST_DEATHS", 99)
    factors, chance = {"a": range(8), "b": range(6)}, random.Random(0)
    cheap(factors, repeats=2).save(name)
    finish = store.Store.finish

    def acknowledged(self, outcome):
        trial = finish(self, outcome)
        with Path("acknowledged").open("a") as file:
            file.write(f"{trial.values['value']!r}\n")
        return trial

    def measure(run):
        time.sleep(0.02)
        return random.SystemRandom().random()

    monkeypatch.setattr(store.Store, "finish", acknowledged)
    workers = [worker(measure, name, 99) for _ in range(4)]
    try:
        for _ in range(20):
            time.sleep(chance.uniform(0, 0.15))
            (killed := workers.pop(chance.randrange(4))).kill()
            killed.join()
            workers.append(worker(measure, name, 99))
    finally:
        for process in workers:
            process.join()
    assert [process.exitcode for process in workers] == [0] * 4
    frame = Study.open(name).optimize(measure, 99).to_frame(details=True)
    assert len(frame.drop_duplicates(["a", "b", "seed"])) == len(frame) == frame.id.nunique() == 96
    assert {*map(float, Path("acknowledged").read_text().split())} <= {*frame.value}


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
def test_a_script_keeps_what_it_leaves_out_of_a_saved_study(tmp_path, name):
    path, invalid = tmp_path / name, [{"a": 0, "b": 0}]
    first = Study(GRID, minimize=True, invalid=invalid, require="value > 1", save=path)
    first.optimize(lambda run: run["a"] + 4 * run["b"], 3)
    Study(GRID).optimize(lambda run: run["a"] + 4 * run["b"], 20, save=path)
    assert len(Study.load(path).to_frame()) == 15
    assert Study.load(path).analyze().best_measured.value == 2
    Study(GRID, minimize=False, save=path)
    assert Study.load(path).analyze().best_measured.value == 15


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


STATED = {
    "goal": "best",
    "repeats": 2,
    "seed": 5,
    "method": "least-squares",
    "response": "score",
    "minimize": True,
    "baseline": {"a": 1},
    "invalid": [{"a": 0, "b": 0}],
    "inactive_unless": {"b": {"a": [1, 2]}},
    "require": "score > 1",
}


def definition(name):
    return Study.load(name)._store.definition


@each_format
@pytest.mark.parametrize("door", ["optimize", "save", "run", "suggest"])
def test_every_door_takes_from_the_file_what_it_does_not_state(name, door):
    Study(GRID | {"b": Categorical(GRID["b"])}, **STATED).optimize(total, 2, save=name)
    before = definition(name)
    if door == "optimize":
        Study(GRID).optimize(total, 1, save=name)
    elif door == "save":
        (study := Study(GRID, save=name)).tell(study.ask()[0], 3)
    elif door == "run":
        invoke(*shell("echo {a}{b}", "--results", name, "--factor", "b=0,1,2,3", budget=3))
    else:
        invoke("suggest", name, "--factor", "b=0,1,2,3")
    assert replace(definition(name), program={}) == before
    assert len(runs(name)) == {"save": 5, "suggest": 4}.get(door, 6)


@each_format
def test_what_a_script_states_beats_the_file_even_if_it_is_the_default(name):
    Study(GRID | {"b": Categorical(GRID["b"])}, **STATED).save(name)
    plain = {"goal": "effects", "repeats": 1, "seed": 0, "method": "structured", "minimize": False}
    none = {"invalid": [], "inactive_unless": {}, "require": []}
    study = Study(GRID | {"b": Ordered(GRID["b"])}, **plain, **none).change(baseline={"b": 2})
    study.save(name)
    assert definition(name) == Study(GRID, response="score", baseline={"b": 2})._store.definition


def test_a_study_that_was_loaded_keeps_its_options_in_another_file():
    cheap(goal="best").save("old.json")
    cheap().save("study.json")
    Study.load("study.json").save("old.json")
    assert definition("old.json").goal == "effects"


def test_values_that_were_told_are_not_saved_as_another_response():
    cheap(response="loss").save("study.json")
    with pytest.raises(ValueError, match=r"other responses \(loss\)"):
        cheap().optimize(total, 1).save("study.json")


def test_suggest_starts_a_log_where_run_would():
    options = ["--factor", "a=1,2,3", "--response", "y", "--count", 2]
    assert len(invoke("suggest", "new.json", *options).stdout.splitlines()) == 3
    assert json.loads(Path("new.json").read_text().splitlines()[0])["format"] == "wwb-study"
    assert len(Study.load("new.json").pending) == 2


def ask_and_stall(name):
    stall(Study.open(name).ask()[0])  # The study itself is gone by then.


@forked
@each_format
def test_what_a_killed_worker_asked_for_is_offered_again_and_not_while_it_lives(name):
    cheap().optimize(total, 2, save=name)
    (process := get_context("fork").Process(target=ask_and_stall, args=[name])).start()
    try:
        wait_until(lambda: Path("stalled").exists() and Path("stalled").read_text())
        theirs = json.loads(Path("stalled").read_text())
        assert theirs not in Study.load(name).ask(16)
    finally:
        process.kill()
        process.join()
    assert Study.load(name).ask() == [theirs]
    study = Study.open(name)
    assert study.ask() == study.pending == [theirs]
    assert theirs not in Study.load(name).ask(16)
    study.tell(theirs, 1)
    assert runs(name).id.tolist() == [1, 2, 3]
    assert (Study.load(name).pending, Path(f".{name}.workers").exists()) == ([], False)


@forked
@each_format
def test_a_run_that_kills_those_who_ask_for_it_becomes_a_crash(name):
    cheap().save(name)
    for _ in range(workers.MOST_DEATHS):
        process = get_context("fork").Process(target=lambda: os._exit(len(Study.open(name).ask())))
        process.start()
        process.join()
    assert Study.open(name).to_frame().status.tolist() == ["failed"]


@forked
@pytest.mark.parametrize("script", ["ask()", "ask(); sys.exit()"])
def test_what_a_worker_that_ended_cleanly_asked_for_stays_pending(script):
    cheap().save("study.json")
    names = {"ask": lambda: Study.open("study.json").ask(), "sys": sys}
    (process := get_context("fork").Process(target=exec, args=[script, names])).start()
    process.join()
    study = Study.open("study.json").optimize(total, 99)
    assert (len(study.pending), len(runs("study.json"))) == (1, 15)


@pytest.mark.parametrize(
    ("options", "ending", "pending"),
    [([], "", 2), ([], "1 / 0", 0), (["-i"], "import os; os.kill(os.getpid(), 9)", 2)],
)
def test_a_script_keeps_its_runs_unless_it_dies_and_a_person_always(options, ending, pending):
    cheap().save("study.json")
    script = "from wwblab.studies import Study; s = Study.load('study.json'); s.ask(2); "
    script += f"s.save('study.json'); {ending}\n"
    subprocess.run([sys.executable, *options], input=script, text=True, capture_output=True)
    statuses = Study.load("study.json").to_frame().status.tolist()
    assert statuses == ["pending" if pending else "queued"] * 2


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
