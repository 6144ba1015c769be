"""The loop of ``wwb run``: choose a run, make it, append it to the results file."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import count, groupby

from wwblab._runner import run_jobs
from wwblab.studies.analysis import Analysis
from wwblab.studies.factors import Codes, describe
from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.running.command import TIMED, Outcome, Program, keep_output
from wwblab.studies.running.history import Seeds, trials_of
from wwblab.studies.running.recorder import Recorder
from wwblab.studies.running.resume import ResultsFile
from wwblab.studies.trials import MAX_REPEATS, Trial

FIRST_FAILURES = 4
"""So many new settings may fail, before any run has succeeded, until we take it for a mistake."""


class Campaign:
    """One call of ``wwb run``. A run that fails is recorded, and tried again by the next call."""

    def __init__(
        self,
        file: ResultsFile,
        budget: int,
        *,
        jobs: int,
        timeout: float | None,
        max_repeats: int,
        report: Callable[[str], object],
    ) -> None:
        self._file, self._budget, self._jobs, self._report = file, budget, jobs, report
        results, options = file.results, file.options
        self._planner, self._seeds = file.planner(), Seeds(results)
        self._most = max(max_repeats, self._planner.repeats)
        self._space, self._trials = (
            results.schema.space,
            trials_of(results, self._seeds, self._most),
        )
        self._template = file.template
        self._responses = [response.name for response in results.schema.responses]
        if "time" in options and TIMED not in self._responses:
            raise ValueError(f"--time needs a column {TIMED!r}, which {file.path} lacks")
        self._program = Program(
            self._template,
            self._responses,
            patterns=options.get("pattern", ()),
            timed="time" in options,
            warmup=file.count("warmup", 0, MAX_REPEATS),
            timeout=timeout,
        )
        self._recorder = Recorder(file, self._seeds)
        self._numbers = count(self._recorder.first_number())
        self._failed_before = {t.run for t in self._trials.finished if t.status == "failed"}
        self._values = Counter(t.run for t in self._trials.finished if t.status == "done")
        self._failures: list[tuple[Codes, str]] = []
        self._successes = 0
        self._said: set[str] = set()
        # Rows that do not count may be run again, so the user hears of them before that.
        self._say(map(str, results.schema.set_aside))
        self._say([*file.notes, *(f"warning: {text}" for text in self._warnings())])

    def planned(self) -> list[str]:
        """Return the commands that would be run if no value came to steer the choice."""
        lines = []
        for trial, number in zip(self._upcoming(), self._numbers, strict=False):
            seed, folder = self._seeds.label(trial.seed), self._recorder.folder(number)
            lines.append(self._template.line(trial.run, seed, str(number), str(folder)))
        return lines

    def run(self) -> Analysis:
        """Start as many settings as the file is short of the budget, then analyse it."""
        self._program.check()
        if self._measured:
            self._report(
                f"{self._file.path} already holds {self._measured} of {self._budget} settings"
            )
        with self._program.processes.supervised():
            self._make(self._upcoming())
            analysis = self._analysis()
            while again := self._advised(analysis):
                self._report(f"The verdict asks for repeats of {len(again)} settings.")
                self._make(again)
                analysis = self._analysis()
        if self._failures:
            self._report(
                f"{len(self._failures)} of the runs failed; the same command tries them again"
            )
        if analysis.to_repeat:
            most = max(self._most, *self._values.values())
            self._report(f"To run the repeats that would help, add --max-repeats {most + 2}.")
        return analysis

    @property
    def _measured(self) -> int:
        """What counts towards the budget: settings, where repeats are told apart, or else rows."""
        apart = self._most > 1 or self._seeds.column is not None
        return len(self._values) if apart else self._values.total()

    def _warnings(self) -> Iterator[str]:
        template = self._template
        yield from template.warnings()
        if self._jobs > 1 and "time" in self._file.options:
            yield "parallel runs disturb each other's timings; --jobs 1 is safer with --time."
        if self._jobs > 1 and template.build and not template.uses("dir", template.build):
            yield "parallel builds may overwrite each other: build into {dir}, or pass --jobs 1."

    def _upcoming(self) -> Iterator[Trial]:
        """Yield the rows that wait for a value, the repeats that are owed, then new settings."""
        trials, planner, room = self._trials, self._planner, self._budget - self._measured
        waiting, trials.pending = trials.pending, []
        waiting.sort(key=lambda trial: trial.run != trials.baseline)
        for run, group in groupby(waiting, key=lambda trial: trial.run):
            if run not in self._values:
                if room <= 0 or not self._space.core.allows(run):
                    continue
                room -= 1
            trials.start(list(group))
        for owed in trials.owed(planner.repeats, persist=True):
            trials.start(owed)
        first = [*trials.pending]
        if trials.baseline and all(trial.run != trials.baseline for trial in trials):
            baseline = [Trial(trials.baseline, seed) for seed in range(planner.repeats)]
            trials.start(baseline)
            first, room = baseline + first, room - 1
        yield from first
        for _ in range(room):
            groups = planner.next_trials(trials, 1, persist=True)
            self._say(planner.notes)
            if not groups:
                self._report("no combination is left to run")
                return
            trials.start(groups[0])
            yield from groups[0]

    def _advised(self, analysis: Analysis) -> list[Trial]:
        """Return one more round of the repeats that the verdict asks for."""
        if self._most == self._planner.repeats:
            return []
        tried = Counter(trial.run for trial in self._trials if trial.status != "failed")
        runs = map(self._space.codes, analysis.to_repeat)
        return self._trials.again(run for run in runs if tried[run] < self._most)

    def _make(self, trials: Iterable[Trial]) -> None:
        def jobs() -> Iterator[tuple[Trial, tuple[Trial, int]]]:
            for trial in trials:
                if self._recorder.clash or self._hopeless():
                    return
                # Until a run has succeeded, one failure speaks for a setting's other seeds.
                doomed = not self._successes and trial.run in dict(self._failures)
                if doomed and trial.run not in self._values:
                    continue
                if trial in self._trials.pending:  # Or else its setting has proved impossible.
                    self._seeds.label(trial.seed)
                    yield trial, (trial, next(self._numbers))

        try:
            run_jobs(self._work, jobs(), self._keep, workers=self._jobs)
        finally:
            with contextlib.suppress(OSError):
                self._recorder.folder().rmdir()
        if self._recorder.clash:
            raise ValueError(self._recorder.clash)
        if self._hopeless() or (self._failures and not self._values):
            raise ValueError(
                f"the first {len(self._failures)} runs all failed, so no more were started. "
                f"The last: {self._failures[-1][1]}"
            )

    def _hopeless(self) -> bool:
        if self._successes:
            return False
        return len(dict(self._failures).keys() - self._failed_before) >= FIRST_FAILURES

    def _work(self, job: tuple[Trial, int]) -> Outcome:
        # The row is written here, since `_keep` may have to wait while the next run is chosen.
        trial, number = job
        folder, seed = self._recorder.folder(number), self._seeds.label(trial.seed)
        outcome = self._program(
            self._template.texts(trial.run, seed, str(number), str(folder)), folder
        )
        if outcome.word and self._program.processes.stopped:
            return outcome  # We ended it ourselves, so it says nothing of its setting.
        outcome = self._recorder.write(trial, number, outcome)
        if outcome.reason and keep_output(outcome, folder):
            shown = self._file.path.parent / folder.parent.name / folder.name
            outcome = outcome._replace(reason=f"{outcome.reason}; its output is in {shown}")
        return outcome

    def _keep(self, trial: Trial, outcome: Outcome) -> None:
        if outcome.word == "impossible":
            self._trials.record(trial._replace(status="impossible"))
        elif outcome.word:
            self._failures.append((trial.run, outcome.reason))  # It stays pending, for this call.
        else:
            value = outcome.values[self._responses[0]].value
            self._trials.record(trial._replace(status="done", values=(value,)))
            self._values[trial.run] += 1
            self._successes += 1
        setting = self._space.setting(trial.run)
        if self._most > 1:
            setting[self._trials.seed_name] = self._seeds.label(trial.seed)
        values = (f"{value!r} {unit}".rstrip() for value, unit in outcome.values.values())
        line = f"[{self._measured}/{self._budget}] {describe(setting)} -> "
        line += outcome.word or ", ".join(values)
        self._report(f"{line} ({outcome.reason})" if outcome.reason else line)
        self._say(self._recorder.notes)

    def _analysis(self) -> Analysis:
        if not (file := self._file).path.exists():
            raise ValueError("no combination can be run: all of them are declared invalid")
        return file.analysis(read_sheet(file.path, self._responses[0], None, None))

    def _say(self, notes: Iterable[str]) -> None:
        for note in list(notes):
            if note not in self._said:
                self._said.add(note)
                self._report(note)
