import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from wwblab import cli
from wwblab.sweeps import _plan


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(_plan, "SHARD_ROWS", 64)


@pytest.fixture
def sweep_command(monkeypatch, capsys):
    """Run ``wwb sweep`` in this process; return its exit code, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wwb", "sweep", *map(str, arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def spawn(tmp_path):
    """Start ``python -m ...`` in the test's folder, and end it with the test."""
    children = []

    def start(*arguments):
        command = [sys.executable, "-m", *map(str, arguments)]
        with (tmp_path / f"log-{len(children)}").open("w") as log:
            children.append(
                subprocess.Popen(
                    command, cwd=tmp_path, stdout=log, stderr=log, start_new_session=True
                )
            )
        return children[-1]

    yield start
    for child in children:
        if child.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        child.wait()
