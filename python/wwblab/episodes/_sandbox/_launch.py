"""Starting the process of a calculation."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
# The program that runs inside, where no file of wwblab is mounted.
_GUEST = Path(__file__).with_name("_guest.py").read_text(encoding="utf-8")


@contextmanager
def started(
    limits: Limits, with_wwbcore: bool, unconfined: bool, channel: int
) -> Iterator[subprocess.Popen[bytes]]:
    """Start the guest, which inherits the descriptor ``channel``, and leave nothing of it.

    Unconfined, it has its limits and an empty environment, but every file and the network.
    """
    import wwbcore

    with ExitStack() as stack:
        environment = _ENVIRONMENT | {"WWBCORE_BACKEND": wwbcore.backend_name()}
        if unconfined:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="wwb-"))
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
            python, kept = [sys.executable], [channel]
        else:
            scratch, rules = "/tmp", stack.enter_context(tempfile.TemporaryFile())
            rules.write(_seccomp.program(platform.machine()))
            rules.seek(0)
            python = _bubblewrap(limits, with_wwbcore, rules.fileno())
            kept = [channel, rules.fileno()]
        command = [*python, "-s", "-B", "-u", "-X", "utf8", "-c", _GUEST]
        options: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options |= {"env": environment | {"HOME": scratch, "TMPDIR": scratch}, "cwd": scratch}
        process = subprocess.Popen(command, start_new_session=True, pass_fds=kept, **options)
        stack.enter_context(process)
        stack.callback(kill_group, process)
        yield process


def kill_group(process: subprocess.Popen[bytes]) -> None:
    """End a process that was started in a session of its own, and all that it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _bubblewrap(limits: Limits, with_wwbcore: bool, rules: int) -> list[str]:
    return [
        str(shutil.which("bwrap")),
        *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"),
        *("--seccomp", str(rules), "--setenv", "PYTHONPATH", _mounts.PACKAGES_FOLDER),
        *("--setenv", "LD_LIBRARY_PATH", os.pathsep.join(map(str, _mounts.library_folders()))),
        *("--size", str(limits.disk_mb * 2**20), "--tmpfs", "/tmp", "--chdir", "/tmp"),
        *_mounts.mounts(with_wwbcore),  # After the scratch folder: Python may lie in /tmp.
        # No /proc and no devices: root could change the host's, even with no capabilities.
        *("--symlink", "/tmp/.null", "/dev/null", "--remount-ro", "/"),
        str(_mounts.interpreter()),
    ]
