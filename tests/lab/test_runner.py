import os
import signal
import threading
import time

import pytest

from wwblab import _runner
from wwblab._runner import run_jobs


def numbered(count):
    return [(f"job {i}", i) for i in range(count)]


def square_unless_three(number):
    if number == 3:
        raise ValueError("three")
    return number**2


@pytest.mark.parametrize("pool", [{}, {"workers": 3}, {"workers": 2, "processes": True}])
def test_keeps_each_result_once_in_the_calling_thread(pool):
    kept = []

    def keep(key, result):
        kept.append((key, result, threading.get_ident()))

    assert run_jobs(lambda i: i * i, numbered(6), keep, **pool) == 6
    assert sorted(kept) == [(f"job {i}", i * i, threading.get_ident()) for i in range(6)]


@pytest.mark.parametrize("workers", [1, 4])
def test_reads_jobs_no_faster_than_they_end(workers):
    kept = {}

    def jobs():
        for i in range(200):
            assert i - len(kept) < workers
            yield i, i

    assert run_jobs(abs, jobs(), kept.__setitem__, workers=workers) == 200


def test_an_error_stops_new_jobs_and_keeps_those_in_flight(monkeypatch):
    heard, kept, next_ended = threading.Event(), {}, _runner._next

    def hear(*arguments):
        future = next_ended(*arguments)
        heard.set()
        return future

    def work(number):
        if number == 1:
            raise ValueError("one")
        assert heard.wait(120)
        return number

    monkeypatch.setattr(_runner, "_next", hear)
    with pytest.raises(ValueError, match="one"):
        run_jobs(work, numbered(50), kept.__setitem__, workers=2)
    assert kept == {"job 0": 0}


def test_failures_can_be_handed_over():
    kept, failures = {}, {}
    run_jobs(square_unless_three, numbered(6), kept.__setitem__, failed=failures.__setitem__)
    assert list(kept.values()) == [0, 1, 4, 16, 25]
    assert str(failures["job 3"]) == "three"


def test_ctrl_c_does_not_wait_for_running_threads():
    release = threading.Event()

    def work(number):
        if number == 1:
            os.kill(os.getpid(), signal.SIGINT)
        release.wait()

    with pytest.raises(KeyboardInterrupt):
        run_jobs(work, numbered(2), print, workers=2)
    release.set()


def test_a_process_that_dies_is_an_error_not_a_hang():
    with pytest.raises(OSError, match="workers were lost"):
        run_jobs(os._exit, numbered(2), print, workers=2, processes=True)


def test_progress_goes_to_standard_error(capsys, monkeypatch):
    monkeypatch.setattr(_runner, "LOG_SECONDS", -1)
    run_jobs(abs, numbered(3), lambda *_: None, label="[b]Work", weight=lambda job: 1000)
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-1] == "[b]Work: 3,000/3,000"


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    run_jobs(abs, numbered(3), lambda *_: None, label="Work")
    assert "━" in capsys.readouterr().err


def test_a_cluster_that_loses_its_last_worker_says_so(caplog):
    from distributed import LocalCluster

    kept = []

    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)

    def leave_and_come_back(key, result):
        def come_back():
            wait_until(lambda: "waiting for a worker" in caplog.text)
            cluster.scale(1)

        kept.append(key)
        if len(kept) == 1:  # Three jobs have yet to be sent.
            assert "waiting for a worker" not in caplog.text
            cluster.scale(0)
            wait_until(lambda: not cluster.scheduler.workers)
            threading.Thread(target=come_back).start()

    options = {"processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp://", **options) as cluster:
        jobs, address = numbered(5), cluster.scheduler_address
        assert run_jobs(abs, jobs, leave_and_come_back, scheduler=address) == 5
    assert caplog.text.count("waiting for a worker") == 1
