"""Make one run: build, warm up, then run the user's program and read its responses."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wwbcore._internal import as_integer
from wwblab.studies.definition import TIMED, Definition, Words
from wwblab.studies.factors import Codes, Setting
from wwblab.studies.running.process import Finished, Processes, find_program
from wwblab.studies.running.scores import NoScore, ScoreFinder, lines_of
from wwblab.studies.secrets import hidden, without
from wwblab.studies.spelling import status_of
from wwblab.studies.template import Template
from wwblab.studies.units import Amount

_METERS: dict[str, Callable[[Finished], Amount]] = {
    TIMED: lambda ended: Amount(round(ended.seconds, 6), ""),
    "cpu_seconds": lambda ended: Amount(round(ended.cpu_seconds, 6), ""),
    "peak_memory": lambda ended: Amount(round(ended.peak_bytes / 2**20, 3), "MiB"),
}
"""The responses that ``--time`` measures itself."""


class Outcome(NamedTuple):
    """A run's values or, if ``word`` is set, how it ended without them."""

    values: Mapping[str, Amount]
    word: str = ""
    reason: str = ""
    """Why it failed, or why a further response is missing."""
    last: Finished | None = None


class Program:
    """A program, its build step, and the way to its responses. No shell of ours sees them."""

    def __init__(self, definition: Definition, given: Words) -> None:
        """What is run is what was ``given``. The definition has that without its secrets."""
        template = Template(definition.space, given["command"], given.get("build", ()))
        responses, kept = [*definition.responses], definition.program
        patterns, timed = kept.get("pattern", ()), "time" in kept
        warmup = "".join(kept.get("warmup", "0"))
        self._warmup = as_integer(int(warmup) if warmup.isdecimal() else warmup, "warmup", 0, 1000)
        printed = [name for name in responses if not (timed and name in _METERS)]
        self._metered = bool({*responses} - {*printed, TIMED})
        if self._metered and sys.platform == "win32":
            raise ValueError("cpu_seconds and peak_memory cannot be measured on Windows")
        if len(patterns) > len(printed):
            raise ValueError(
                f"each --pattern finds one printed --response, in their order, but there are "
                f"{len(patterns)} patterns for {len(printed)} such responses"
            )
        found_by = dict(zip(printed, patterns, strict=False))
        self._finders = {n: ScoreFinder(n, found_by.get(n), len(printed) == 1) for n in printed}
        self._template, self._responses, self._timed = template, responses, timed
        self.processes, build = Processes(definition.time_limit), template.build
        for_each = [n for n in {"seed", "run"} - {*template.space.names} if template.uses(n, build)]
        self._builds_once = timed and bool(build) and not for_each
        self.builds_in_place = bool(build) and not template.uses("dir", build)
        self._folders: dict[Codes, tuple[Path, threading.Lock]] = {}
        self._built: set[Codes] = set()

    def warnings(self, jobs: int) -> list[str]:
        warnings = self._template.warnings()
        if jobs > 1 and self._timed:
            warnings.append(
                "parallel runs disturb each other's timings; --jobs 1 is safer with --time."
            )
        if jobs > 1 and self.builds_in_place:
            warnings.append(
                "parallel builds may overwrite each other: build into {dir}, or pass --jobs 1."
            )
        return warnings

    def check(self, folder: Path, find: bool) -> None:
        """Refuse what would spoil the runs. ``find`` looks the first program up too."""
        self._template.check(str(folder))
        if find and "{" not in (program := (self._template.build or self._template.command)[0]):
            find_program(program)

    def line(self, setting: Setting, seed: str, number: str, own: Path) -> str:
        """Spell a run, without its secrets."""
        template, run = self._template, self._template.space.codes(setting)
        shown = Template(template.space, hidden(template.command), hidden(template.build))
        return shown.line(run, seed, number, str(self._folder_of(run, own))) or ""

    def clear_up(self, folder: Path) -> None:
        """Remove the folders that stayed empty."""
        for path in (*(shared for shared, _ in self._folders.values()), folder):
            with contextlib.suppress(OSError):
                path.rmdir()

    def __call__(self, setting: Setting, seed: str, number: str, own: Path) -> Outcome:
        """Make a run. Its ``own`` folder stays if anything is left there, or if it fails."""
        template, run = self._template, self._template.space.codes(setting)
        folder = self._folder_of(run, own)
        texts = template.texts(run, seed, number, str(folder))
        with contextlib.suppress(FileNotFoundError):  # Another worker cleared the parent away.
            folder.mkdir(parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with self._folders[run][1] if run in self._folders else contextlib.nullcontext():
                outcome = self._build(run, texts)
            for _ in range(self._warmup):
                outcome = outcome or self._step("a warm-up: ", template.command, texts)
            outcome = outcome or self._step("", template.command, texts)
        finally:
            if run not in self._folders:
                with contextlib.suppress(OSError):
                    folder.rmdir()
        assert outcome
        reason = without(outcome.reason, (*template.build, *template.command))[:400]
        if reason and not self.processes.stopped and self._keep_output(outcome.last, own):
            reason += f"; its output is in {os.path.relpath(own)}"
        return outcome._replace(reason=reason)

    def _folder_of(self, run: Codes, own: Path) -> Path:
        """Return a run's ``{dir}``. Repeats that share a build have that of the first."""
        shares = self._builds_once and not self.builds_in_place
        return self._folders.setdefault(run, (own, threading.Lock()))[0] if shares else own

    def _build(self, run: Codes, texts: Mapping[str, str]) -> Outcome | None:
        if not self._template.build or run in self._built:
            return None
        if self.builds_in_place:
            self._built.clear()
        failure = self._step("the build: ", self._template.build, texts)
        if self._builds_once and not failure:
            self._built.add(run)
        return failure

    def _step(self, stage: str, step: Sequence[str], texts: Mapping[str, str]) -> Outcome | None:
        """Return None where a ``stage`` that comes before the run itself went well."""
        template, arguments = self._template, self._template.filled(step, texts)
        start = self.processes.metered if self._metered and not stage else self.processes.run
        try:
            path = find_program(arguments[0] if arguments else "")
            template.check_plain([path, *step[1:]], texts)  # It may prove to be a batch file.
            last = start(path, arguments, template.environment(texts))
        except OSError as error:
            return Outcome({}, "failed", f"{stage}{error}")
        lines = lines_of(last.output)
        if last.code is None:
            return Outcome({}, "timeout", f"{stage}no end after {self.processes.timeout:g} s", last)
        if lines and status_of(lines[-1]) == "impossible":
            return Outcome({}, "impossible", last=last)
        if last.code:
            ending = f"signal {-last.code}" if last.code < 0 else f"exit status {last.code}"
            reason = ": ".join([stage + ending, *lines_of(last.errors)[-1:]])
            return Outcome({}, "failed", reason, last)
        return None if stage else self._scored(last, lines)

    def _scored(self, last: Finished, lines: list[str]) -> Outcome:
        values, missing = {}, []
        for name in self._responses:
            if name not in self._finders:
                values[name] = _METERS[name](last)
                continue
            try:
                values[name] = self._finders[name](lines)
            except NoScore as error:
                if name == self._responses[0]:
                    return Outcome({}, "failed", str(error), last=last)
                missing.append(str(error))
        return Outcome(values, reason="; ".join(missing), last=last)

    def _keep_output(self, last: Finished | None, folder: Path) -> bool:
        """Save the end of what a run printed, and tell whether there is anything to see."""
        if last is None or not (last.output or last.errors):
            return False
        words = (*self._template.build, *self._template.command)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in [("stdout.txt", last.output), ("stderr.txt", last.errors)]:
                text = without(content.decode(errors="surrogateescape"), words)
                (folder / name).write_bytes(text.encode(errors="surrogateescape"))
        except OSError:
            return False  # The run's row matters more, and says so itself if the disk is full.
        return True


def runs_folder(results: Path) -> Path:
    """Return the folder that holds each run's own."""
    return results.resolve().with_name(f"{results.resolve().name}.runs")
