"""Run the user's program once, with one run's levels, and read its score."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from wwblab.studies.factors import MAX_VALUE, Codes, NamedSpace, mask_of
from wwblab.studies.spelling import number, status_of, tidy

OUTPUT_TAIL_BYTES = 2**20

# A unit is kept with its score, so that "900 ms" can never pass for more than "1.2 s".
_UNIT = r"%|[nu\u00b5\u03bcm]?s|sec|seconds?|min|minutes?|h|[kKMGT]i?B"


class Outcome(NamedTuple):
    """A score, or the word that goes into the results file in its place, and why."""

    cell: str
    reason: str = ""

    @property
    def value(self) -> float | None:
        return number(self.cell.partition(" ")[0])


def variable_name(factor: str) -> str:
    """Return the environment variable that carries a factor's level."""
    return "WWB_" + re.sub(r"[^A-Z0-9]", "_", factor.upper())


class Command:
    """A program and its arguments. No shell ever sees them."""

    def __init__(
        self,
        arguments: Sequence[str],
        space: NamedSpace,
        response: str,
        timeout: float | None = None,
        pattern: str | None = None,
    ) -> None:
        if timeout is not None and not 0 < timeout <= threading.TIMEOUT_MAX:
            raise ValueError(f"the time limit must be a positive number of seconds, got {timeout}")
        try:
            self._pattern = None if pattern is None else re.compile(pattern, re.MULTILINE)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        self._arguments, self._space, self._timeout = list(arguments), space, timeout
        self._response = response
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock, self.stopped = threading.Lock(), False

    def __call__(self, run: Codes) -> Outcome:
        levels = {name: str(level) for name, level in self._space.setting(run).items()}
        levels = {"mask": mask_of(run), **levels}
        environment = os.environ | {variable_name(name): text for name, text in levels.items()}
        # Files, not pipes: a talkative program cannot fill our memory, nor a straggler block us.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            with self._lock:
                if self.stopped:
                    return Outcome("failed", "interrupted")
                process = subprocess.Popen(
                    self._filled(levels),
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
                self._running.add(process)
            try:
                code = process.wait(self._timeout)
            except subprocess.TimeoutExpired:
                return Outcome("timeout", f"no end after {self._timeout:g} s")
            finally:
                if process.poll() is None:
                    _kill(process)
                with self._lock:
                    self._running.discard(process)
            return self._outcome(code, _tail(output), _tail(errors))

    @contextlib.contextmanager
    def supervised(self) -> Iterator[None]:
        """End the runs under way on leaving: in sessions of their own, they would outlive us."""
        endings = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]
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

    def _filled(self, levels: dict[str, str]) -> list[str]:
        """Replace each ``{name}``, and drop an argument that was only an empty level."""
        slot = re.compile("|".join(re.escape(f"{{{name}}}") for name in levels))
        filled = [slot.sub(lambda match: levels[match[0][1:-1]], text) for text in self._arguments]
        return [new for old, new in zip(self._arguments, filled, strict=True) if new or not old]

    def _outcome(self, code: int, output: list[str], errors: list[str]) -> Outcome:
        if output and status_of(output[-1]) == "impossible":
            return Outcome("impossible")
        if code:
            ending = f"signal {-code}" if code < 0 else f"exit status {code}"
            return Outcome("failed", ": ".join([ending, *errors[-1:]])[:300])
        text = self._score(output)
        # A comma could be a decimal mark, a thousands mark or a list.
        parts = re.fullmatch(rf"([^,]+?) ?({_UNIT})?", text or "")
        if parts and (value := number(parts[1])) is not None and abs(value) <= MAX_VALUE:
            return Outcome(f"{value!r} {parts[2] or ''}".rstrip())
        seen = text or (output[-1] if output else "")
        advice = (
            f"print a number on a line of its own, or '{self._response}: 1.5', or pass --pattern"
        )
        return Outcome("failed", f"no score in its output ({seen[:80]!r}); {advice}")

    def _score(self, lines: list[str]) -> str | None:
        if self._pattern:
            matches = list(self._pattern.finditer("\n".join(lines)))
            return (matches[-1][min(self._pattern.groups, 1)] or "").strip() if matches else None
        name = rf"(?<!\w)(?i:{re.escape(self._response)})[\"']?"
        named = re.compile(rf"{name}\s*[:=]\s*([^\s;}}]+(?: (?:{_UNIT})(?![\w/:=]))?)")
        for line in reversed(lines):
            if re.fullmatch(
                r"[-+\u2212]?([\d.,]*\d\.?([eE][-+]?\d+)?|nan|inf(inity)?)", line, re.I
            ):
                return line
            if found := named.findall(line):
                return found[-1].rstrip(",")
        return None


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """End a run together with the processes that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    process.wait()


def _tail(file: IO[bytes]) -> list[str]:
    start = file.seek(max(file.seek(0, os.SEEK_END) - OUTPUT_TAIL_BYTES, 0))
    lines = file.read().decode(errors="replace").splitlines()[1 if start else 0 :]
    return [text for line in lines if (text := tidy(line))]
