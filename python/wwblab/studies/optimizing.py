"""`Study.optimize`: the loop, with a Python function that makes the runs."""

import math
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from wwbcore._internal import as_integer
from wwblab.studies.definition import Definition
from wwblab.studies.factors import Level, Setting
from wwblab.studies.loop import Loop
from wwblab.studies.store.store import Store
from wwblab.studies.trials import Told, TooLarge, Trial, Trials, values_of

Catch = type[Exception] | tuple[type[Exception], ...]
Measure = Callable[[dict[str, Level]], Told]


class ImpossibleRun(Exception):
    """Raised by a measuring function to say that this combination can never be run."""


class _Attempt(NamedTuple):
    told: Any = None
    impossible: bool = False
    error: Exception | None = None
    """One that is not to be caught."""
    traceback: str = ""


class Optimization(Loop[_Attempt]):
    """Runs up to ``budget`` more settings."""

    def __init__(
        self, store: Store, budget: int | None, seconds: float | None, fixed: Setting | None
    ) -> None:
        super().__init__(store, seconds, fixed)
        self._left = math.inf if budget is None else as_integer(budget, "the budget")

    def choose(self, trials: Trials) -> list[Trial]:
        planner = self.store.planner
        groups = self._left and planner.next_trials(trials, 1, self.fixed, by_hand=False)
        for note in planner.news():
            warnings.warn(note, stacklevel=1)
        self._left -= bool(groups)
        return groups[0] if groups else []

    def task(self, trial: Trial) -> dict[str, Level]:
        return named(trial, self.store.definition)

    def outcome(self, trial: Trial, result: _Attempt) -> Trial:
        names, values = [*self.store.definition.responses], {}
        told, error = result.told, result.error
        if error and error.__traceback__ is None:  # It was left behind in another process.
            error.add_note(result.traceback)
        try:
            if isinstance(told, Mapping):  # A key too many is an error, but costs no run.
                values = values_of([*map(told.get, names)], names)
            values = values_of(told, names)
        except TooLarge:
            pass
        except ValueError as complaint:
            error = complaint
        self.error = self.error or error
        status = "impossible" if result.impossible else "done" if values else "failed"
        return trial._replace(status=status, values=values)


def named(trial: Trial, definition: Definition, seeded: bool = False) -> dict[str, Level]:
    """Return a trial as a user sees it: the levels and, where it counts, the seed."""
    if seeded or trial.seed or definition.repeats > 1:
        return {**trial.setting, definition.seed_name: trial.seed}
    return {**trial.setting}


def attempt(measure: Measure, catch: Catch, run: dict[str, Level]) -> _Attempt:
    """Call the user's function, which may be on another machine. Only its own faults are caught."""
    try:
        return _Attempt(measure(run))
    except ImpossibleRun:
        return _Attempt(impossible=True)
    except catch:
        return _Attempt()
    except Exception as error:
        return _Attempt(error=error, traceback=traceback.format_exc())
