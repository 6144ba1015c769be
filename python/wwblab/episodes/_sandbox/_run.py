"""Running one calculation, and turning whatever it did into a receipt."""

import json
import os
import platform
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any

from wwblab.episodes._checks import RefusedError
from wwblab.episodes._sandbox import _launch, _seccomp
from wwblab.episodes._sandbox._advice import advice
from wwblab.episodes._settings import UNIT, Bounds, Limits

_EXIT_CODES = {"error": 1, "memory_limit": 101, "disk_limit": 102, "process_limit": 103}
_NOTES = {
    "cpu_limit": "stopped at the limit of {cpu_seconds} CPU seconds",
    "wall_limit": "stopped at the time limit of {wall_seconds:.3g} seconds",
    "memory_limit": "stopped at the memory limit of {memory_mb} MB",
    "disk_limit": "stopped at the disk limit of {disk_mb} MB, or of too many files",
    "output_limit": "stopped at the output limit of {output_bytes} bytes: print less",
    "process_limit": "stopped at the process limit: a calculation has one process and one thread",
}
_TRIAL = "import numpy; numpy.linalg.inv(numpy.eye(2))"
_CACHE = "/wwb/cache"
_COMPILING = threading.Lock()


class NoSandboxError(RefusedError):
    """A calculation cannot run on this machine, through no fault of its author."""


def calculate(
    code: str,
    observations: list[dict[str, Any]],
    limits: Limits,
    *,
    helpers: bool = True,
    unconfined: bool = False,
    bounds: Bounds = UNIT,
) -> dict[str, Any]:
    """Run ``code`` afresh; return its ``status``, ``stdout``, ``stderr`` and ``exit_code``."""
    import wwbcore

    if problem := sandbox_problem(unconfined):
        raise NoSandboxError(problem)
    if unconfined:
        start = _launch.unconfined()
    elif helpers and "wwb" in code and wwbcore.backend_name() == "numba":
        with _COMPILING:
            more = ("--ro-bind", _compiled().name, _CACHE, "--setenv", "WWB_COMPILED", _CACHE)
        start = _launch.confined(limits, helpers, *more)
    else:
        start = _launch.confined(limits, helpers)
    with start as process:
        return _watch(process, _job(code, observations, limits, helpers, bounds), limits)


def sandbox_problem(unconfined: bool = False) -> str | None:
    """Return why no calculation can run here and what to do about it, or None if one can."""
    if os.name != "posix":
        return "calculate_python cannot run on Windows: use WSL, or pass --calculations 0"
    if unconfined:
        return None
    bwrap = shutil.which("bwrap")
    if sys.platform != "linux" or platform.machine() not in _seccomp.MACHINES:
        cause = f"there is none for {platform.system()} on {platform.machine()}"
    else:
        cause = "bwrap is not on the PATH" if bwrap is None else _trial(bwrap)
    return f"calculate_python has no sandbox: {cause}. {advice(cause)}" if cause else None


@cache
def _trial(bwrap: str) -> str:
    """Run a small calculation, so that a broken sandbox is not blamed on an agent's code."""
    limits = Limits()
    try:
        with _launch.confined(limits, helpers=False) as process:
            receipt = _watch(process, _job(_TRIAL, [], limits, helpers=False), limits)
    except OSError as error:
        return f"{bwrap} did not start ({error})"
    if receipt["status"] == "ok":
        return ""
    return f"{bwrap} failed ({' '.join(receipt['stderr'].split())[-300:] or receipt['status']})"


@cache
def _compiled() -> tempfile.TemporaryDirectory[str]:
    """Return Numba's cache of the helpers, which would take half a calculation's time to compile.

    Only our own code ever gets to write to it.
    """
    folder = tempfile.TemporaryDirectory(prefix="wwb-")
    limits = Limits(cpu_seconds=600, wall_seconds=600)
    more = ("--bind", folder.name, _CACHE, "--setenv", "NUMBA_CACHE_DIR", _CACHE)
    anchors = [{"mask": "000", "utility": 0.0}, {"mask": "111", "utility": 1.0}]
    code = "wwb_helpers.fit_surface(observations); wwb_helpers.suggest_experiments(observations)"
    with _launch.confined(limits, True, *more) as process:
        _watch(process, _job(code, anchors, limits, helpers=True), limits)
    return folder


def _job(
    code: str,
    observations: list[dict[str, Any]],
    limits: Limits,
    helpers: bool,
    bounds: Bounds = UNIT,
) -> bytes:
    job = {
        "code": code,
        "observations": observations,
        "limits": limits.model_dump(),
        "helpers": _launch.source("_helpers.py") if helpers else None,
        "bounds": bounds,
        "exit_codes": _EXIT_CODES,
    }
    return json.dumps(job).encode()


def _watch(process: Any, job: bytes, limits: Limits) -> dict[str, Any]:
    deadline = time.monotonic() + limits.wall_seconds
    # The guest reads its whole job before it writes anything, so this cannot deadlock.
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(job)
    output = {"stdout": bytearray(), "stderr": bytearray()}
    room, status = limits.output_bytes, None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, output["stdout"])
        selector.register(process.stderr, selectors.EVENT_READ, output["stderr"])
        while selector.get_map() and room >= 0 and time.monotonic() < deadline:
            for key, _ in selector.select(deadline - time.monotonic()):
                if not (chunk := os.read(key.fd, 2**16)):
                    selector.unregister(key.fileobj)
                key.data.extend(chunk[: max(room, 0)])
                room -= len(chunk)
    if room < 0:
        status = "output_limit"
    else:
        try:
            status = _status(process.wait(max(deadline - time.monotonic(), 0)))
        except subprocess.TimeoutExpired:
            status = "wall_limit"
    receipt = {"status": status, "exit_code": process.returncode}
    receipt |= {name: data.decode(errors="replace") for name, data in output.items()}
    if status in _NOTES:
        receipt["note"] = _NOTES[status].format(**limits.model_dump())
    return receipt


def _status(exit_code: int) -> str:
    # bubblewrap reports a signal as 128 plus its number; subprocess, as minus its number.
    ended_by = -exit_code if exit_code < 0 else exit_code - 128
    if ended_by in (signal.SIGXCPU, signal.SIGKILL):
        return "cpu_limit"
    statuses = {code: status for status, code in _EXIT_CODES.items()}
    return "ok" if exit_code == 0 else statuses.get(exit_code, "error")
