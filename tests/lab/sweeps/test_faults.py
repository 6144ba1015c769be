"""Sweeps that are killed, interrupted, doubled, short of disk or short of a worker."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
from tests.lab.sweeps.helpers import KEY, rows_in, shards_in, wait_until

from wwblab import _runner
from wwblab.catalog import load_catalog
from wwblab.sweeps import SweepFolder, Synthetic, run_sweep

# Five shards of many cheap rows.
BUDGETS = list(range(8))
FLAGS = ["--synthetic", 80_000, "--factors", 4, "--method", "ridge-main"]
FLAGS += [flag for budget in BUDGETS for flag in ("--budget", budget)]


def large_sweep(out):
    return run_sweep(Synthetic(80_000, 4), ["ridge-main"], BUDGETS, out=out)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    return large_sweep(out).summary, shards_in(out)


def test_a_second_sweep_is_refused_and_kill_9_loses_nothing(tmp_path, spawn, undisturbed):
    out = tmp_path / "out"
    child = spawn("wwblab.cli", "sweep", *FLAGS, "--out", out)
    wait_until(lambda: any(out.glob("*.parquet")), child)
    child.send_signal(signal.SIGSTOP)
    with pytest.raises(ValueError, match="another sweep is writing"):
        large_sweep(out)
    child.kill()
    child.wait()
    sweep = large_sweep(out)
    assert 0 < sweep.resumed < sweep.records
    assert sweep.summary.equals(undisturbed[0])
    assert shards_in(out) == undisturbed[1]
    assert not list(out.glob(".*.tmp"))


def test_a_full_disk_is_a_clear_error_and_the_folder_resumes(tmp_path, undisturbed):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap mounts the small disk")
    small, out = tmp_path / "small", tmp_path / "out"
    room = max(map(len, undisturbed[1].values())) * 5 // 2
    mount = ["bwrap", "--dev-bind", "/", "/", "--size", room, "--tmpfs", small]
    # The disk lasts only as long as its namespace, so what it holds is copied out.
    then_copy = ["sh", "-c", '"$@"; code=$?; cp -r small/out out; exit $code', "sh"]
    sweep = [sys.executable, "-m", "wwblab.cli", "sweep", *FLAGS, "--out", small / "out"]
    command = list(map(str, [*mount, *then_copy, *sweep]))
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "No space left on device. The finished shards are kept" in done.stderr
    assert len(list(out.iterdir())) == 4  # the lock, the manifest and two shards
    assert large_sweep(out).resumed == 2 * 2**17
    assert shards_in(out) == undisturbed[1]


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_long_shard_and_leaves_a_sound_folder(tmp_path, spawn, threads):
    # One episode of this size takes minutes, so only an answer from inside it ends the wait.
    out = tmp_path / "out"
    flags = ["--synthetic", 4, "--factors", 16, "--budget", 2000, "--method", "structured"]
    child = spawn("wwblab.cli", "sweep", *flags, "--threads", threads, "--out", out)
    wait_until((out / "_manifest.json").exists, child)
    time.sleep(1)
    child.send_signal(signal.SIGINT)
    assert child.wait(timeout=60) == 130
    assert (tmp_path / "log-0").read_text().strip() == "interrupted; the same command resumes"
    assert SweepFolder(out).shards == []


def test_a_cluster_gives_the_same_rows_though_a_worker_is_killed(
    tmp_path, spawn, small_shards, monkeypatch
):
    from distributed import Client

    card = tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = spawn("dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", card)
    wait_until(lambda: card.exists() and card.read_text().endswith("}"), scheduler)
    address = json.loads(card.read_text())["address"]
    options = ["--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    workers = [spawn("dask", "worker", address, *loopback, *options) for _ in range(2)]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)

    write = SweepFolder._write

    def write_and_kill(folder, shard, rows):
        write(folder, shard, rows)
        if len(shards_in(folder.path)) == 5:
            workers[0].kill()

    settings = Synthetic(640, 4), ["gp-effect", "random-pair"], [8]
    with monkeypatch.context() as patch:
        patch.setattr(SweepFolder, "_write", write_and_kill)
        there = run_sweep(*settings, out=tmp_path / "there", purchases=True, scheduler=address)
    here = run_sweep(*settings, out=tmp_path / "here", purchases=True)
    assert workers[0].wait(timeout=120) == -signal.SIGKILL
    assert shards_in(tmp_path / "there") == shards_in(tmp_path / "here")
    assert len(rows_in(tmp_path / "there").drop_duplicates(KEY)) == there.records == 1280
    assert there.summary.equals(here.summary)

    # A catalog's tables and rules travel with their jobs, and a job's error comes back.
    settings = load_catalog().select(["wine__d6"]), ["gp-effect-equiv"]
    assert run_sweep(*settings, scheduler=address).summary.equals(run_sweep(*settings).summary)
    with pytest.raises(ValueError, match="at most 20 factors"):
        run_sweep(Synthetic(1, 21), ["gp-effect"], scheduler=address)

    def stop_scheduler(key, result):
        scheduler.kill()

    with pytest.raises(OSError, match="were lost"):
        _runner.run_jobs(time.sleep, enumerate([0.1] * 50), stop_scheduler, scheduler=address)
    monkeypatch.setattr(_runner, "CONNECT_SECONDS", 1)
    with pytest.raises(OSError, match="no Dask scheduler answers"):
        run_sweep(*settings, scheduler=address)
