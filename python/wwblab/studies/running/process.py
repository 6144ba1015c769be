"""Start programs, time them, keep the end of their output, and end them with their children."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from wwblab.studies.running import meter

OUTPUT_TAIL_BYTES = 2**20
_WAKE_SECONDS = 0.1  # A wait without a timeout is deaf to Ctrl-C on Windows.
_NEW_PROCESS_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200)


class Finished(NamedTuple):
    """How a program ended. ``code`` is None if its time ran out."""

    code: int | None
    seconds: float
    output: bytes
    errors: bytes
    cpu_seconds: float = 0.0
    peak_bytes: int = 0


class Stopped(Exception):
    """No more programs are started, since we are about to leave."""


def find_program(name: str) -> str:
    """Look a program up as a shell would. Windows itself would not try PATHEXT."""
    if (path := shutil.which(name)) is None:
        problem = "cannot be executed" if os.path.dirname(name) and os.path.exists(name) else None
        raise FileNotFoundError(f"the program {name!r} {problem or 'was not found'}")
    return path


class Processes:
    """The programs under way. Each has a process group of its own."""

    def __init__(self, timeout: float | None = None) -> None:
        if timeout is not None and not 0 < timeout <= threading.TIMEOUT_MAX:
            raise ValueError(f"the time limit must be a positive number of seconds, got {timeout}")
        self.timeout, self.stopped = timeout, False
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()

    def metered(
        self, path: str, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> Finished:
        """As `run`, with the CPU time and peak memory of the program and its children."""
        with _Tail() as report:
            launch = [sys.executable, "-S", "-I", meter.__file__, str(report.end), path, *arguments]
            ended = self.run(sys.executable, launch, variables, pass_fds=[report.end])
        if not report.kept:
            return ended
        code, seconds, cpu_seconds, peak = map(float, report.kept.split())
        return Finished(int(code), seconds, ended.output, ended.errors, cpu_seconds, int(peak))

    def run(
        self, path: str, arguments: Sequence[str], variables: Mapping[str, str], **options: Any
    ) -> Finished:
        """Run the program at ``path`` to its end, with no shell and no input."""
        options |= {"env": os.environ | variables, "stdin": subprocess.DEVNULL}
        if sys.platform == "win32":
            options |= {"args": [path, *arguments[1:]], "creationflags": _NEW_PROCESS_GROUP}
        else:
            options |= {"args": arguments, "executable": path, "start_new_session": True}
        with _Tail() as output, _Tail() as errors:
            with self._lock:
                if self.stopped:
                    raise Stopped
                start = time.perf_counter()
                process = subprocess.Popen(stdout=output.end, stderr=errors.end, **options)
                self._running.add(process)
            try:
                end = _wait(process, start + (self.timeout or float("inf")))
            finally:
                if process.returncode is None:
                    _kill(process)
                with self._lock:
                    self._running.discard(process)
        code = None if end is None else process.returncode
        return Finished(code, (end or time.perf_counter()) - start, output.kept, errors.kept)

    @contextlib.contextmanager
    def supervised(self) -> Iterator[None]:
        """End the runs under way on leaving: in groups of their own, they would outlive us."""
        endings = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
        endings = [s for s in endings if signal.getsignal(s) == signal.SIG_DFL]
        for ending in endings:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
        try:
            yield
        finally:
            with self._lock:
                self.stopped = True
                for process in self._running:
                    _kill(process)
            for ending in endings:
                signal.signal(ending, signal.SIG_DFL)


def _wait(process: "subprocess.Popen[bytes]", deadline: float) -> float | None:
    """Return when the process ended, or None at the deadline.

    A thread blocks on it: ``wait(timeout)`` polls, and would add up to 50 ms to a timing.
    """
    ends = []

    def watch() -> None:
        process.wait()
        ends.append(time.perf_counter())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    while not ends and (left := deadline - time.perf_counter()) > 0:
        watcher.join(min(left, _WAKE_SECONDS))
    return ends[0] if ends else None


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """End a run together with the processes that it started."""
    if sys.platform == "win32":
        # taskkill finds the children through their parent, so it comes first. The break reaches
        # the rest of the group, whose own parents may have gone.
        with contextlib.suppress(OSError):
            tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(tree, capture_output=True, check=False)
        with contextlib.suppress(OSError):
            os.kill(process.pid, signal.CTRL_BREAK_EVENT)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(OSError):
        process.kill()
    process.wait()


class _Tail:
    """A pipe, of which the last whole lines are kept.

    A file would not do: on a full disk it loses the last line, and an earlier number is the score.
    """

    def __init__(self) -> None:
        self.kept = b""
        self._start, self.end = os.pipe()
        self._mark, self._marked = uuid.uuid4().hex.encode(), threading.Event()
        threading.Thread(target=self._drain, daemon=True).start()

    def __enter__(self) -> "_Tail":
        return self

    def __exit__(self, *_: object) -> None:
        # A child that stays behind holds the pipe open, so our own mark tells where the run ended.
        os.write(self.end, self._mark)
        os.close(self.end)
        self._marked.wait()

    def _drain(self) -> None:
        seen, found = bytearray(), -1
        with open(self._start, "rb", buffering=0) as pipe:
            while found < 0:
                del seen[: -2 * OUTPUT_TAIL_BYTES]
                searched = max(len(seen) - len(self._mark), 0)
                seen += pipe.read(2**16)
                found = seen.find(self._mark, searched)
            kept = bytes(seen[:found])
            if len(kept) > OUTPUT_TAIL_BYTES:
                kept = b"".join(kept[-OUTPUT_TAIL_BYTES:].splitlines(keepends=True)[1:])
            self.kept = kept
            self._marked.set()
            while pipe.read(2**16):
                pass
