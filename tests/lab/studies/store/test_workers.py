"""What becomes of the runs of a worker that dies."""

import json
import os
import random
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path

import pytest
from tests.lab.studies.store.saved import (
    cheap,
    each_format,
    forked,
    runs,
    total,
    wait_until,
    worker,
)

from wwblab.studies import Study
from wwblab.studies.store import store, workers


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
