"""Running one calculation, and turning whatever it did into a receipt."""

import json
import os
import platform
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from wwblab._files import parse_json
from wwblab.episodes._sandbox import _launch, _seccomp
from wwblab.episodes._sandbox._advice import advice
from wwblab.episodes._settings import Limits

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
_LONGEST_CALL = 2**23  # Bytes; it holds the largest table.

Functions = Mapping[str, Callable[..., Any]]


def calculate(
    code: str,
    observations: list[dict[str, Any]],
    limits: Limits,
    *,
    helpers: Functions | None = None,
    tools: Functions | None = None,
    with_wwbcore: bool = False,
    unconfined: bool = False,
) -> dict[str, Any]:
    """Run ``code`` afresh; return its ``status``, ``stdout``, ``stderr`` and ``exit_code``.

    It can call ``helpers``, in the module ``wwb_helpers``, and ``tools``. Both run in the host.
    """
    helpers, tools = helpers or {}, tools or {}
    if helpers and "wwb_helpers" in code:
        _compile_helpers()
    job: dict[str, Any] = {"code": code, "observations": observations}
    job |= {"helpers": [*helpers], "tools": [*tools]}
    ours, theirs = socket.socketpair()
    fd = theirs.fileno()
    job |= {"limits": limits.model_dump(), "exit_codes": _EXIT_CODES, "channel": fd}
    with ours, theirs, _launch.started(limits, with_wwbcore, unconfined, fd) as process:
        theirs.close()
        return _watch(process, json.dumps(job).encode(), limits, ours, {**helpers, **tools})


def sandbox_problem(unconfined: bool = False, for_command: bool = False) -> str | None:
    """Return why no calculation or command can run here and what to do, or None if one can."""
    who = "a command" if for_command else "calculate_python"
    if os.name != "posix":
        return f"{who} cannot run on Windows: use WSL" + ", or --calculations 0" * (not for_command)
    if unconfined:
        return None
    bwrap = shutil.which("bwrap")
    if sys.platform != "linux" or platform.machine() not in _seccomp.MACHINES:
        cause = f"there is none for {platform.system()} on {platform.machine()}"
    else:
        cause = "bwrap is not on the PATH" if bwrap is None else _trial(bwrap)
    return f"{who} has no sandbox: {cause}. {advice(cause, for_command)}" if cause else None


@cache
def _trial(bwrap: str) -> str:
    """Run a small calculation, so that a broken sandbox is not blamed on an agent's code."""
    try:
        receipt = calculate(_TRIAL, [], Limits())
    except OSError as error:
        return f"{bwrap} did not start ({error})"
    if receipt["status"] == "ok":
        return ""
    return f"{bwrap} failed ({' '.join(receipt['stderr'].split())[-300:] or receipt['status']})"


@cache
def _compile_helpers() -> None:
    """Have Numba compile the helpers now, and not on a calculation's clock."""
    import wwbcore

    for method in ("ridge-pair", "gp-effect") if wwbcore.backend_name() == "numba" else ():
        wwbcore.explore(float, 3, 2, method)


def _answer(line: bytes, functions: Functions) -> bytes:
    try:
        name, given, named = parse_json(line.decode(), "the call")
        answer = [functions[name](*given, **named), None]
    except OSError:  # The host itself has failed.
        raise
    except Exception as error:  # The agent's code chose the arguments, so it gets the error.
        answer = [None, str(error)]
    return json.dumps(answer).encode() + b"\n"


def _watch(
    process: Any, job: bytes, limits: Limits, channel: socket.socket, functions: Functions
) -> dict[str, Any]:
    deadline = time.monotonic() + limits.wall_seconds
    # The guest reads its whole job before it writes anything, so this cannot deadlock.
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(job)
    output, call = {"stdout": bytearray(), "stderr": bytearray()}, bytearray()
    room, status = limits.output_bytes, None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, output["stdout"])
        selector.register(process.stderr, selectors.EVENT_READ, output["stderr"])
        selector.register(channel, selectors.EVENT_READ, call)
        while selector.get_map() and room >= 0 and time.monotonic() < deadline:
            for key, _ in selector.select(deadline - time.monotonic()):
                chunk = b""
                with suppress(ConnectionError):  # The guest ended with an answer unread.
                    chunk = os.read(key.fd, 2**16)
                if not chunk:
                    selector.unregister(key.fileobj)
                elif key.data is not call:
                    key.data.extend(chunk[: max(room, 0)])
                    room -= len(chunk)
                elif len(call) + len(chunk) > _LONGEST_CALL:
                    room = -1
                elif chunk.endswith(b"\n"):
                    answer = _answer(bytes(call + chunk), functions)
                    call.clear()
                    channel.settimeout(max(deadline - time.monotonic(), 0.01))
                    with suppress(OSError):  # The guest has ended, or has stopped reading.
                        channel.sendall(answer)
                else:
                    call.extend(chunk)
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
