"""The program that runs one calculation. Its text is passed to ``python -c``; nothing imports it.

It reads the job from standard input, lowers its own limits for good, and runs the agent's code.
"""

import errno
import json
import linecache
import os
import resource
import sys
import traceback
import types
from functools import partial
from typing import Any

# The system call filter refuses every child. Libraries try one now and then, and cope; a program
# that keeps trying is stopped here, so that it does not spin until its time is up.
CHILD_TRIES = 16
CHILD_EVENTS = frozenset(
    ("os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen")
) | {"_thread.start_new_thread", "_thread.start_joinable_thread"}
# Empty files take the host's memory, but none of the disk's bytes.
MAX_FILES = 10_000
FILE_EVENTS = frozenset(("open", "os.mkdir", "os.link", "os.symlink"))


def lower(kind: int, soft: int, hard: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    if ceiling != resource.RLIM_INFINITY:
        soft, hard = min(soft, ceiling), min(hard, ceiling)
    resource.setrlimit(kind, (soft, hard))


def set_limits(limits: dict[str, Any]) -> None:
    memory, disk = limits["memory_mb"] * 2**20, limits["disk_mb"] * 2**20
    lower(resource.RLIMIT_CPU, limits["cpu_seconds"], limits["cpu_seconds"] + 1)
    lower(resource.RLIMIT_FSIZE, disk, disk)
    lower(resource.RLIMIT_NOFILE, 256, 256)
    lower(resource.RLIMIT_CORE, 0, 0)
    if sys.platform != "darwin":  # macOS rejects this one.
        lower(resource.RLIMIT_AS, memory, memory)


def stop_runaways(exit_codes: dict[str, int], own_disk: bool) -> None:
    children = files = 0

    def count(event: str, _: Any) -> None:
        nonlocal children, files
        if event in CHILD_EVENTS and (children := children + 1) > CHILD_TRIES:
            os._exit(exit_codes["process_limit"])
        if own_disk and event in FILE_EVENTS and (files := files + 1) % 1024 == 0:
            disk = os.statvfs("/tmp")
            if disk.f_files - disk.f_ffree > MAX_FILES:
                os._exit(exit_codes["disk_limit"])

    sys.addaudithook(count)


def status_of(error: Exception) -> str:
    number = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or number == errno.ENOMEM:
        return "memory_limit"
    if number in (errno.ENOSPC, errno.EFBIG):
        return "disk_limit"
    if number == errno.EAGAIN or str(error) == "can't start new thread":
        return "process_limit"
    return "error"


def plain(value: Any) -> Any:
    """Turn NumPy's values, and other mappings and sequences, into JSON's."""
    if hasattr(value, "items"):
        return dict(value.items())
    return value.tolist() if hasattr(value, "tolist") else list(value)


def in_host(channel: int, names: list[str]) -> dict[str, Any]:
    """Return functions that the host runs. A call and its answer are a line of JSON each."""

    def call(name: str, /, *given: Any, **named: Any) -> Any:
        with open(channel, "w", closefd=False) as calls:
            print(json.dumps([name, given, named], default=plain), file=calls)
        with open(channel, closefd=False) as answers:
            result, error = json.loads(answers.readline())
        if error is not None:
            raise ValueError(error)
        return result

    return {name: partial(call, name) for name in names}


def main() -> int:
    job = json.load(sys.stdin)
    set_limits(job["limits"])
    stop_runaways(job["exit_codes"], own_disk=os.getcwd() == "/tmp")
    program = types.ModuleType("__main__")
    vars(program).update(in_host(job["channel"], job["tools"]), observations=job["observations"])
    if job["helpers"]:
        helpers = sys.modules["wwb_helpers"] = types.ModuleType("wwb_helpers")
        vars(helpers).update(in_host(job["channel"], job["helpers"]))
        vars(program)["wwb_helpers"] = helpers
    sys.modules["__main__"] = program
    name, code = "<calculation>", job["code"]
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    try:
        exec(compile(code, name, "exec"), vars(program))
    except Exception as error:
        vars(program).clear()  # Printing the traceback may need the memory that it holds.
        own_frames = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(type(error), error, own_frames)
        return job["exit_codes"][status_of(error)]
    return 0


if __name__ == "__main__":
    sys.exit(main())
