"""The one loop of `Study.optimize` and ``wwb run``: claim runs, have them made, record them."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Generic, TypeVar

from wwblab._runner import run_jobs
from wwblab.studies.definition import Definition
from wwblab.studies.factors import Pattern, Setting
from wwblab.studies.store.changes import other_factors
from wwblab.studies.store.store import Store
from wwblab.studies.trials import Trial, Trials

Result = TypeVar("Result")


class Loop(Generic[Result]):
    """A door says which runs come next, how one is made, and what its result means."""

    def __init__(self, store: Store, seconds: float | None, fixed: Setting | None) -> None:
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise ValueError(f"the time limit is a number of seconds, not {seconds!r:.60}")
        self.store, self._fixed = store, fixed
        self.error: BaseException | None = None
        """Once it is set, no run starts. It is raised when those under way have been recorded."""
        self._end = time.monotonic() + (math.inf if seconds is None else seconds)
        self._claimed: dict[int, Trial] = {}

    @property
    def fixed(self) -> Pattern:
        return self.store.definition.space.pattern(self._fixed)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self._end

    def choose(self, trials: Trials) -> list[Trial]:
        """Return the trials of the next setting, or none. It is called under the lock."""
        raise NotImplementedError

    def task(self, trial: Trial) -> Any:
        """Return what is handed to the function that makes a run."""
        raise NotImplementedError

    def outcome(self, trial: Trial, result: Result) -> Trial:
        """Return the trial as it ended. It is called under the lock."""
        raise NotImplementedError

    def recorded(self, trial: Trial, result: Result) -> None:
        """Hear that a trial is in the store."""

    def wanted(self, trial: Trial) -> bool:
        """Tell whether a repeat is still worth making, now that its turn has come."""
        return trial.run not in self.store.trials.impossible

    def run(
        self, make: Callable[[Any], Result], jobs: int | None, executor: Executor | None = None
    ) -> None:
        """Go on until `choose` has nothing left, even once every outcome is known."""
        first = self.store.definition
        run = partial(run_jobs, workers=jobs, executor=executor, failed=self._lose)
        try:
            while run(partial(_timed, make), self._jobs(first), self._keep):
                pass
        finally:
            try:
                self.store.release(self._claimed.values())
                self._claimed = {}
            except OSError as error:
                self.error = self.error or error
        if self.error:
            raise self.error

    def _jobs(self, first: Definition) -> Iterator[tuple[int, Any]]:
        while not (self.error or self.out_of_time):
            try:
                with self.store.locked() as trials:
                    # What makes the runs might pass over a new factor, and nobody would know.
                    if change := other_factors(trials.definition, first):
                        raise ValueError(f"the study now has {change}, so start this worker again")
                    claimed = self.store.claim(self.choose(trials))
                    self._claimed |= {trial.id: trial for trial in claimed}
            except Exception as error:
                self.error, claimed = error, []
            if not claimed:
                return
            for trial in claimed:
                if self.wanted(trial) and not (self.error or self.out_of_time):
                    yield trial.id, self.task(trial)
                else:
                    self.store.release([self._claimed.pop(trial.id)])

    def _keep(self, number: int, made: tuple[Result, str, float]) -> None:
        result, started, duration = made
        trial = self._claimed[number]._replace(started=started, duration=duration, deaths=0)
        try:
            self.recorded(self.store.finish(partial(self.outcome, trial, result)), result)
            del self._claimed[number]
        except (OSError, ValueError) as error:
            self.error = self.error or error

    def _lose(self, number: int, error: Exception) -> None:
        """Hear of a fault that is not the run's own, such as a broken executor."""
        if type(error).__name__ == "KilledWorker":  # Dask gives up a run that kills its workers.
            failed = self._claimed.pop(number)._replace(status="failed", started=now())
            self.store.finish(lambda: failed)
        else:
            self.error = self.error or error


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def seconds_between(start: str, end: str) -> float:
    """Return 0 if a spreadsheet has respelled a time."""
    with suppress(ValueError, TypeError):
        return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    return 0.0


def _timed(make: Callable[[Any], Result], task: Any) -> tuple[Result, str, float]:
    started, start = now(), time.perf_counter()
    return make(task), started, round(time.perf_counter() - start, 4)
