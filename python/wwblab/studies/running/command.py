"""Make one run: build, warm up, then run the user's program and read its responses."""

import contextlib
import sys
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from wwblab.studies.running.process import Finished, Processes, find_program
from wwblab.studies.running.scores import NoScore, ScoreFinder, lines_of
from wwblab.studies.spelling import status_of
from wwblab.studies.template import Template
from wwblab.studies.units import Amount

TIMED = "seconds"
"""The response that holds the command's own time, where that is measured."""


class Outcome(NamedTuple):
    """A run's values or, if ``word`` is set, what goes into the results file in their place."""

    values: Mapping[str, Amount]
    word: str = ""
    reason: str = ""
    """Why it failed, or why a further response is missing."""
    started: str = ""
    duration: float = 0.0
    last: Finished | None = None


class Program:
    """A program, its build step, and the way to its responses. No shell of ours sees them."""

    def __init__(
        self,
        template: Template,
        responses: Sequence[str],
        *,
        patterns: Sequence[str] = (),
        timed: bool = False,
        warmup: int = 0,
        timeout: float | None = None,
    ) -> None:
        printed = [name for name in responses if not (timed and name == TIMED)]
        if len(patterns) > len(printed):
            raise ValueError(
                f"each --pattern finds one printed --response, in their order, but there are "
                f"{len(patterns)} patterns for {len(printed)} such responses"
            )
        given = dict(zip(printed, patterns, strict=False))
        self._finders = {n: ScoreFinder(n, given.get(n), len(printed) == 1) for n in printed}
        self._template, self._responses, self._warmup = template, responses, warmup
        self.processes = Processes(timeout)

    def check(self) -> None:
        """Look up the first program before any run, unless a run's levels name it."""
        program = (self._template.build or self._template.command)[0]
        if "{" not in program:
            find_program(program)

    def __call__(self, texts: Mapping[str, str], folder: Path) -> Outcome:
        """Make the run that has these placeholders. Its folder stays if anything is left there."""
        folder.mkdir(parents=True, exist_ok=True)
        started, start = datetime.now().astimezone(), time.perf_counter()
        try:
            outcome = self._outcome(texts)
        finally:
            with contextlib.suppress(OSError):
                folder.rmdir()
        when = started.isoformat(timespec="seconds")
        return outcome._replace(started=when, duration=time.perf_counter() - start)

    def _outcome(self, texts: Mapping[str, str]) -> Outcome:
        template = self._template
        steps = [("the build: ", template.build)] if template.build else []
        steps += [("a warm-up: ", template.command)] * self._warmup
        for stage, step in [*steps, ("", template.command)]:
            arguments = template.filled(step, texts)
            try:
                path = find_program(arguments[0] if arguments else "")
                if sys.platform == "win32":
                    template.check_for_windows(path, step, texts)
                last = self.processes.run(path, arguments, template.environment(texts))
            except OSError as error:
                return Outcome({}, "failed", f"{stage}{error}")
            lines = lines_of(last.output)
            if word := self._unfinished(last, lines):
                return Outcome({}, word[0], word[1] and stage + word[1], last=last)
        return self._scored(last, lines)

    def _unfinished(self, last: Finished, lines: list[str]) -> tuple[str, str] | None:
        if last.code is None:
            return "timeout", f"no end after {self.processes.timeout:g} s"
        if lines and status_of(lines[-1]) == "impossible":
            return "impossible", ""
        if last.code:
            ending = f"signal {-last.code}" if last.code < 0 else f"exit status {last.code}"
            return "failed", ": ".join([ending, *lines_of(last.errors)[-1:]])[:300]
        return None

    def _scored(self, last: Finished, lines: list[str]) -> Outcome:
        values, missing = {}, []
        for name in self._responses:
            if name not in self._finders:
                values[name] = Amount(round(last.seconds, 6), "")
                continue
            try:
                values[name] = self._finders[name](lines)
            except NoScore as error:
                if name == self._responses[0]:
                    return Outcome({}, "failed", str(error), last=last)
                missing.append(str(error))
        return Outcome(values, reason="; ".join(missing), last=last)


def keep_output(outcome: Outcome, folder: Path) -> bool:
    """Save the end of what a run printed, and tell whether there is anything to see."""
    if outcome.last is None or not (outcome.last.output or outcome.last.errors):
        return False
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "stdout.txt").write_bytes(outcome.last.output)
        (folder / "stderr.txt").write_bytes(outcome.last.errors)
    except OSError:
        return False  # The run's row matters more, and says so itself if the disk is full.
    return True
