"""Starting the process of a calculation."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from wwblab.episodes._sandbox import _mounts, _seccomp
from wwblab.episodes._settings import Limits

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",  # n_jobs=-1 then runs in the one process.
    "PYTHONHASHSEED": "0",
}


@contextmanager
def confined(limits: Limits, with_wwbcore: bool, channel: int) -> Iterator[subprocess.Popen[bytes]]:
    """Start the guest in the sandbox. It inherits the descriptor ``channel``."""
    scratch = "/tmp"
    environment = _environment(scratch, [_mounts.PACKAGES_FOLDER])
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, _mounts.library_folders()))
    with tempfile.TemporaryFile() as rules:
        rules.write(_seccomp.program(platform.machine()))
        rules.seek(0)
        command = [
            str(shutil.which("bwrap")),
            *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"),
            *("--seccomp", str(rules.fileno())),
            *(word for pair in environment.items() for word in ("--setenv", *pair)),
            *("--size", str(limits.disk_mb * 2**20), "--tmpfs", scratch, "--chdir", scratch),
            *_mounts.mounts(with_wwbcore),  # After the scratch folder: Python may lie in /tmp.
            # No /proc and no devices: root could change the host's, even with no capabilities.
            *("--symlink", f"{scratch}/.null", "/dev/null", "--remount-ro", "/"),
            str(_mounts.interpreter()),
        ]
        with _started(command, env={}, pass_fds=[rules.fileno(), channel]) as process:
            yield process


@contextmanager
def unconfined(channel: int) -> Iterator[subprocess.Popen[bytes]]:
    """Start the guest with its limits and an empty environment, but every file and the network."""
    with tempfile.TemporaryDirectory(prefix="wwb-") as scratch:
        environment = _environment(scratch, [os.path.abspath(entry) for entry in sys.path])
        with _started(
            [sys.executable], env=environment, cwd=scratch, pass_fds=[channel]
        ) as process:
            yield process


def _environment(scratch: str, path: list[str]) -> dict[str, str]:
    import wwbcore

    return _ENVIRONMENT | {
        "HOME": scratch,
        "TMPDIR": scratch,
        "PYTHONPATH": os.pathsep.join(path),
        "WWBCORE_BACKEND": wwbcore.backend_name(),
    }


@contextmanager
def _started(python: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start the guest in a session of its own, away from the terminal, and leave nothing of it."""
    command = [*python, "-s", "-B", "-u", "-X", "utf8", "-c", _guest_source()]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


@cache
def _guest_source() -> str:
    """Return the program that runs inside, where no file of wwblab is mounted."""
    return Path(__file__).with_name("_guest.py").read_text(encoding="utf-8")
