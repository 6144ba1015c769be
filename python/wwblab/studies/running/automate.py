"""``wwb run``: the loop, with a program that makes the runs."""

import contextlib
import hashlib
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wwblab._files import sole_writer
from wwblab._text import counted
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.definition import Options
from wwblab.studies.direction import lower_is_better
from wwblab.studies.factors import MAX_VALUE, Codes, Setting, describe
from wwblab.studies.loop import Loop
from wwblab.studies.running.command import Outcome, Program, runs_folder
from wwblab.studies.running.scores import converted
from wwblab.studies.store.store import Store
from wwblab.studies.trials import Seed, Trial, Trials
from wwblab.studies.units import Amount

FIRST_FAILURES = 4
"""So many new settings may fail, before any run has succeeded, until we take it for a mistake."""


class Campaign(Loop):
    """One call of ``wwb run``. A run that fails is recorded, and tried again by the next call."""

    def __init__(
        self,
        store: Store,
        program: Program,
        options: Options,
        budget: int | None,
        seconds: float | None,
        fixed: Setting | None,
        max_repeats: int,
        report: Callable[[str], object],
    ) -> None:
        super().__init__(store, seconds, fixed)
        assert store.file
        self._file, self._program, self._report = store.file, program, report
        self._budget, self._most = budget or math.inf, max(max_repeats, store.definition.repeats)
        self._runs = runs_folder(self._file.path)
        numbers = [entry.name for entry in self._runs.glob("*") if entry.name.isdecimal()]
        store.least_id = max(map(int, numbers), default=0)
        # Repeats that are timed take turns, so that no setting has a slow minute to itself.
        self._in_turn = "time" in store.definition.program and not program.builds_in_place
        self._room = self._budget - self._measured
        self._again: list[Codes] = []
        self._failed_before = {t.run for t in store.trials.finished if t.status == "failed"}
        self._failures: dict[tuple[Codes, Seed], str] = {}
        self._successes, self._options = 0, options
        self._said: set[str] = set()
        # Rows that do not count may be run again, so the user hears of them before that.
        self._say([*map(str, self._file.schema(store.trials).set_aside), *self._file.notes])

    def planned(self) -> list[str]:
        """Return the commands that would be run if no value came to steer the choice."""
        lines: list[str] = []
        self._room = 10 if math.isinf(self._room) else self._room  # Only the clock would end it.
        while claimed := self.store.claim(self.choose(self.store.trials)):
            lines += [self._program.line(*self._arguments(trial)) for trial in claimed]
        return lines

    def make(self, jobs: int) -> Analysis | None:
        """Start as many settings as the file is short of the budget, then analyse it if we can."""
        if self._measured:
            self._report(f"{self._file.source} already holds {counted(self._measured, 'setting')}")
        with self._building(), self._program.processes.supervised():
            while True:
                try:
                    self.run(jobs)
                finally:
                    self._clear_up()
                self._check_failures(final=True)
                if (analysis := self._analysis()) is None or not self._advised(analysis):
                    break
                self._report(f"The verdict asks for repeats of {len(self._again)} settings.")
        if count := len(self._failures):
            self._report(f"{count} of the runs failed; the same command tries them again")
        if analysis and analysis.to_repeat:
            most = max(self._most, *self.store.trials.measured.values())
            self._report(f"To run the repeats that would help, add --max-repeats {most + 2}.")
        return analysis

    def choose(self, trials: Trials) -> list[Trial]:
        """Take the rows that wait for a value and the repeats that are owed, then new settings."""
        if self._again:
            return trials.lacking(self._again.pop(0), more=1)
        fixed = trials.definition.space.pattern(self.fixed)
        begun = Counter(t.run for t in trials.claims if t.status == "pending")
        room = min(self._room, self._budget - self._measured - len(begun.keys() - trials.measured))
        begun.update(trials.measured)
        due = trials.due(fixed, persist=True, by_hand=False)
        due = [[t for t in group if (t.run, t.seed) not in self._failures] for group in due]
        due = [group for group in due if group and (room > 0 or group[0].run in begun)]
        if self._in_turn:
            due.sort(key=lambda group: begun[group[0].run])
        baseline = trials.definition.baseline_run
        if baseline and not fixed and all(trial.run != baseline for trial in trials):
            due = [trials.lacking(baseline)]
        elif room > 0 and (not due or (self._in_turn and due[0][0].run in begun)):
            spared = {run for run, _ in self._failures}
            new = self.store.planner().next_runs(trials, 1, fixed, True, spared)
            self._say(self.store.planner().news() if new else ["no combination is left to run"])
            due = [*map(trials.lacking, new), *due]
        group = due[0][: 1 if self._in_turn else None] if due else []
        self._room -= bool(group) and group[0].run not in begun
        # The program of a dead worker may still be writing to its folder.
        return [trial._replace(id=0) if trial.deaths else trial for trial in group]

    def task(self, trial: Trial) -> Callable[[], Outcome] | None:
        """Until a run has succeeded, one failure speaks for a setting's other seeds."""
        failed = not self._successes and any(run == trial.run for run, _ in self._failures)
        doomed = failed and trial.run not in self.store.trials.measured
        return None if doomed else partial(self._program, *self._arguments(trial))

    def record(self, trial: Trial, result: Outcome) -> None:
        trial = self.store.finish(partial(self._ended, trial, result))
        self._successes += trial.status == "done"
        if trial.status == "failed":
            self._failures[trial.run, trial.seed] = result.reason
        seed = {self.store.definition.seed_name: trial.seed} if self._most > 1 else {}
        values = (f"{value!r} {self._unit(name)}".rstrip() for name, value in trial.values.items())
        line = f"[{self._measured}/{self._budget}]".replace("/inf", "")
        line += f" {describe({**trial.setting, **seed})} -> "
        line += ", ".join(values) or result.word or trial.status
        self._report(f"{line} ({result.reason})" if result.reason else line)
        self._say(self._file.notes)
        self._check_failures(final=False)

    @property
    def _measured(self) -> int:
        """What counts towards the budget: settings, where repeats are told apart, or else rows."""
        measured, layout = self.store.trials.measured, getattr(self._file, "layout", None)
        by_rows = layout and layout.seed is None and self._most == 1
        return measured.total() if by_rows else len(measured)

    def _ended(self, trial: Trial, result: Outcome) -> Trial:
        """It is called under the lock, so that all workers agree on the units."""
        status = "impossible" if result.word == "impossible" else "failed"
        try:
            values = {name: self._in_one_unit(name, found) for name, found in result.values.items()}
        except ValueError as clash:
            self.error, values = self.error or clash, {}
        status = "done" if values else status
        return trial._replace(status=status, values=values, timed_out=result.word == "timeout")

    def _arguments(self, trial: Trial) -> tuple[Setting, str, str, Path]:
        return trial.setting, str(trial.seed), str(trial.id), self._runs / str(trial.id)

    def _building(self) -> contextlib.AbstractContextManager[None]:
        if not self._program.builds_in_place:
            return contextlib.nullcontext()
        place = hashlib.sha256(os.fsencode(Path.cwd())).hexdigest()[:8]
        return sole_writer(
            self._file.path.with_name(f".{self._file.path.name}.{place}.lock"),
            "another wwb run builds in this folder, and each would measure the other's builds: "
            "build into {dir}, or work in another folder",
        )

    def _clear_up(self) -> None:
        """A call that made no run leaves no file that would hold the next one to its options."""
        self._program.clear_up(self._runs)
        with self.store.locked(refresh=False) as trials:
            if self.store.created and not any(trials) and not self._file.changed():
                self._file.path.unlink()

    def _check_failures(self, final: bool) -> None:
        new = {run for run, _ in self._failures} - self._failed_before
        nothing = final and self._failures and not (self.store.trials.measured or self.store.others)
        if nothing or (not self._successes and len(new) >= FIRST_FAILURES):
            raise ValueError(
                f"the first {len(self._failures)} runs all failed, so no more were started. "
                f"The last: {[*self._failures.values()][-1]}"
            )

    def _advised(self, analysis: Analysis) -> bool:
        """Queue one more round of the repeats that the verdict asks for."""
        trials, failed = self.store.trials, {run for run, _ in self._failures}
        if self._most > trials.definition.repeats and not self.is_over:
            tried = Counter(trial.run for trial in trials if trial.status != "failed")
            runs = map(trials.definition.space.codes, analysis.to_repeat)
            self._again = [run for run in runs if tried[run] < self._most and run not in failed]
            return bool(self._again)
        return False

    def _analysis(self) -> Analysis | None:
        if others := self.store.others:
            self._report(f"Other workers have {counted(others, 'run')} under way.")
        if (others or self.is_over) and len(self.store.trials.measured) < 2:
            return None
        return analysis_for(self.store, planned=True, template=self.store.definition.template)

    def _unit(self, name: str) -> str:
        return self._file.cell_units.get(name) or self.store.definition.units.get(name, "")

    def _in_one_unit(self, name: str, found: Amount) -> float:
        """Convert a value to the unit of the response's first. Zero is the same in any unit."""
        store, unit = self.store, self._unit(name)
        if found.unit and not unit:
            bare = [trial for trial in store.trials.finished if trial.values.get(name)]
            # Earlier releases dropped most units, and so do people.
            if not any(trial.duration for trial in bare) and not (bare and self._successes):
                if bare:
                    self._report(
                        f"warning: the values of {name} in {self._file.source} have no unit. "
                        f"They are taken to be in {found.unit}, as the first new one is; if they "
                        "are not, pass another --results."
                    )
                self._adopt(name, unit := found.unit)
        if (value := converted(found, unit)) is None or abs(value) > MAX_VALUE:
            raise ValueError(
                f"{name} is {found.value:g} {found.unit or 'with no unit'}, but has so far "
                f"been {f'in {unit}' if unit else 'a bare number'}. Print it in one unit; "
                "if that word is no unit, find the number with --pattern"
            )
        return value

    def _adopt(self, name: str, unit: str) -> None:
        """In a study that this command line defines, a unit may give the direction too."""
        trials, options = self.store.trials, self._options
        responses, units = {**trials.definition.responses}, {**trials.definition.units, name: unit}
        said = options.get("minimize") if name == next(iter(responses)) else None
        defining = ("factors" in options or options["levels"]) and not trials.measured
        if defining and options["responses"].get(name) is said is None:
            responses[name] = lower_is_better(name, unit)[0]
        trials.definition = replace(trials.definition, responses=responses, units=units)

    def _say(self, notes: Iterable[str]) -> None:
        for note in [note for note in notes if note not in self._said]:
            self._said.add(note)
            self._report(note)


def analysis_for(store: Store, **changes: Any) -> Analysis:
    """Analyse a store's file as it now stands, with some fields of its schema changed."""
    assert store.file
    with store.locked() as trials:
        schema, planner = store.file.schema(trials), store.planner()
    schema = replace(schema, notes=[*schema.notes, *trials.definition.caveats], **changes)
    return analysis_of(schema, planner.method, planner.seed)
