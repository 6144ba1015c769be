"""`Study.optimize`: the loop, with a Python function that makes the runs."""

import math
import traceback
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from wwbcore._internal import as_integer
from wwblab.studies.loop import Loop
from wwblab.studies.told import TooLarge, named, values_of
from wwblab.studies.trials import Trial, Trials

Catch = type[Exception] | tuple[type[Exception], ...]


class ImpossibleRun(Exception):
    """Raised by a measuring function to say that this combination can never be run."""


class _Attempt(NamedTuple):
    told: Any = None
    impossible: bool = False
    error: Exception | None = None
    """One that is not to be caught."""
    traceback: str = ""


class Optimization(Loop):
    """Runs up to ``budget`` more settings."""

    def __init__(self, measure: Any, catch: Catch, budget: int | None, *others: Any) -> None:
        super().__init__(*others)
        self._attempt = partial(_attempt, measure, catch)
        self._left = math.inf if budget is None else as_integer(budget, "the budget")

    def choose(self, trials: Trials) -> list[Trial]:
        planner, fixed = self.store.planner(), trials.definition.space.pattern(self.fixed)
        groups = self._left and planner.next_trials(trials, 1, fixed, by_hand=False)
        for note in planner.news():
            warnings.warn(note, stacklevel=1)
        self._left -= bool(groups)
        return groups[0] if groups else []

    def task(self, trial: Trial) -> Callable[[], _Attempt]:
        return partial(self._attempt, named(trial, self.store.definition))

    def record(self, trial: Trial, result: _Attempt) -> None:
        names, values = [*self.store.definition.responses], {}
        told, error = result.told, result.error
        if error and error.__traceback__ is None:  # It was left behind in another process.
            error.add_note(result.traceback)
        try:
            if isinstance(told, Mapping):  # A key too many is an error, but costs no run.
                values = values_of([*map(told.get, names)], names)
            values = values_of(told, names)
        except ValueError as complaint:
            error = None if isinstance(complaint, TooLarge) else complaint
        self.error = self.error or error
        status = "impossible" if result.impossible else "done" if values else "failed"
        self.store.finish(lambda: trial._replace(status=status, values=values))


def _attempt(measure: Callable[[Any], Any], catch: Catch, run: object) -> _Attempt:
    """Call the user's function, which may be on another machine. Only its own faults are caught."""
    try:
        return _Attempt(measure(run))
    except ImpossibleRun:
        return _Attempt(impossible=True)
    except catch:
        return _Attempt()
    except Exception as error:
        return _Attempt(error=error, traceback=traceback.format_exc())
