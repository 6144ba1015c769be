"""Runs that are made in threads, processes and clusters."""

import math
import os
import random
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest
from tests.lab.studies.store.saved import cheap, forked, runs, total

from wwblab.studies import Study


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
