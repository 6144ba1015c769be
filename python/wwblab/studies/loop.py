"""The one loop of `Study.optimize` and ``wwb run``: claim runs, have them made, record them."""

import math
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any

from wwblab._runner import run_jobs
from wwblab.studies.definition import Definition
from wwblab.studies.factors import Setting
from wwblab.studies.store.changes import other_factors, other_responses
from wwblab.studies.store.store import Store
from wwblab.studies.trials import Trial, Trials, now


class Loop(ABC):
    """A subclass says which runs come next, how one is made, and what its result means."""

    def __init__(self, store: Store, seconds: float | None, fixed: Setting | None) -> None:
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise ValueError(f"the time limit is a number of seconds, not {seconds!r:.60}")
        self.store, self.fixed = store, fixed
        self.error: BaseException | None = None
        """Once it is set, no run starts. It is raised when those under way have been recorded."""
        self._end = time.monotonic() + (math.inf if seconds is None else seconds)
        self._claimed: dict[int, Trial] = {}

    @property
    def is_over(self) -> bool:
        return self.error is not None or time.monotonic() >= self._end

    @abstractmethod
    def choose(self, trials: Trials) -> list[Trial]:
        """Return the trials of the next setting, or none. It is called under the lock."""

    @abstractmethod
    def task(self, trial: Trial) -> Callable[[], Any] | None:
        """Return what makes a run, or None if that is no longer worth it."""

    @abstractmethod
    def record(self, trial: Trial, result: Any) -> None:
        """Finish a trial in the store, with what its task has returned."""

    def run(self, jobs: int | None, executor: Executor | None = None) -> None:
        """Go on until `choose` has nothing left, even once every outcome is known."""
        first = self.store.definition
        run = partial(run_jobs, workers=jobs, executor=executor, failed=self._lose)
        try:
            while run(_timed, self._jobs(first), self._keep):
                pass
        finally:
            with suppress(OSError):  # Claims end with the process at the latest.
                self.store.release(self._claimed.values())
        if self.error:
            raise self.error

    def _jobs(self, first: Definition) -> Iterator[tuple[int, Any]]:
        while not self.is_over:
            try:
                with self.store.locked() as trials:
                    # What makes the runs might pass over a new factor, and nobody would know.
                    latest = trials.definition
                    if change := other_factors(latest, first) or other_responses(latest, first):
                        raise ValueError(f"the study now has {change}, so start this worker again")
                    claimed = self.store.claim(self.choose(trials))
                    self._claimed |= {trial.id: trial for trial in claimed}
            except Exception as error:
                self.error, claimed = error, []
            if not claimed:
                return
            for trial in claimed:
                pointless = self.is_over or trial.run in self.store.trials.impossible
                if not pointless and (task := self.task(trial)):
                    # Dask would answer equal calls, even of two studies, with one result.
                    yield trial.id, (task, uuid.uuid4().hex)
                else:
                    self.store.release([self._claimed.pop(trial.id)])

    def _keep(self, number: int, made: tuple[Any, str, float]) -> None:
        result, started, duration = made
        trial = self._claimed[number]._replace(started=started, duration=duration, deaths=0)
        try:
            self.record(trial, result)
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


def _timed(job: tuple[Callable[[], Any], str]) -> tuple[Any, str, float]:
    started, start = now(), time.perf_counter()
    return job[0](), started, round(time.perf_counter() - start, 4)
