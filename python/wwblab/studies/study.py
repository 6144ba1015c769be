"""A user's own experiment: ask for runs, tell their values, analyse them."""

import copy
import math
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from wwbcore import Range
from wwbcore._internal import MAX_SEED, as_integer, as_level
from wwblab._text import first_few
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.factors import Level, NamedSpace, Setting, as_factors
from wwblab.studies.inference.model import FALLBACK
from wwblab.studies.planning import Planner, StudyGoal
from wwblab.studies.requirements import as_requirements
from wwblab.studies.spelling import Status
from wwblab.studies.trials import MAX_REPEATS, Told, Trial, Trials, directions, values_of

if TYPE_CHECKING:
    import pandas as pd

MAX_BATCH = 2048


class ImpossibleRun(Exception):
    """Raised by a measuring function to say that this combination can never be run."""


class Study:
    """Runs of an experiment, chosen so that few of them explain it or find its best setting.

    Threads may share a study: their calls act as if they came in turn.

    Parameters
    ----------
    factors : list of str, or dict
        Up to 100 names, whose levels are False and True, or each name with its 2 to 32 levels
        or a `Range`.
        Numbers are ordered and anything else is categorical, unless the levels are given as
        `Ordered` or `Categorical`. Levels keep their order, and effects count from the first.
    minimize : bool, or list of str
        Whether lower values are better, or the responses for which they are.
    invalid : list of dict
        Combinations of levels that cannot be run.
    inactive_unless : dict, optional
        ``{"a": {"b": True}}`` says that a changes nothing unless b is True. A list of levels
        stands for any of them.
    method : str, or as for ``wwbcore.Method.of``
        The method that chooses and models the runs. Only a built-in one's name can be saved.
    seed : int
        The same seed and the same values give the same runs.
    response : str, or list of str
        The name of each outcome. The first steers the study, and all are analysed.
    goal : "effects" or "best"
        To learn what each factor does, or to find the best setting.
    repeats : int
        How many times each setting is run. Above 1, every run also has a ``"seed"``, counted from
        0, and the seed is a block. Beside a factor of that name, it is called ``"repeat"``.
    require : list of str
        Limits on responses, such as ``"latency < 2"``. The search and every best setting keep to
        them.

    Examples
    --------
    >>> study = Study({"opt": ("O1", "O3"), "lto": (False, True)}, minimize=True)
    >>> for run in study.ask(4):
    ...     study.tell(run, 10 - 3 * (run["opt"] == "O3") - run["lto"])
    >>> study.analyze().main_effects["opt"].estimate, study.ask()
    (-3.0, [])
    """

    def __init__(
        self,
        factors: Iterable[str] | Mapping[str, Iterable[Level] | Range],
        *,
        minimize: bool | Iterable[str] = False,
        invalid: Iterable[Setting] = (),
        inactive_unless: Mapping[str, Mapping[str, Any]] | None = None,
        method: Any = "structured",
        seed: int = 0,
        response: str | Sequence[str] = "value",
        goal: StudyGoal = "effects",
        repeats: int = 1,
        require: str | Iterable[str] = (),
    ) -> None:
        self._space = NamedSpace.of(as_factors(factors), invalid, inactive_unless)
        if goal not in get_args(StudyGoal):
            raise ValueError(f"the goal is 'effects' or 'best', not {goal!r:.60}")
        self._trials = Trials(self._space, directions(response, minimize, self._space.names))
        self._trials.requirements = as_requirements(require, list(self._trials.responses))
        seed = as_integer(seed, "the seed", 0, MAX_SEED)
        repeats = as_integer(repeats, "repeats", 1, MAX_REPEATS)
        self._planner = Planner(method, seed, goal, repeats)
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"_trials": self._trials.copy(), "_planner": copy.copy(self._planner)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._space, self._lock = self._trials.space, threading.RLock()

    def __repr__(self) -> str:
        return f"<Study: {self._status()}>"

    def _repr_html_(self) -> str:
        from wwblab.studies.views.notebook import study_html

        with self._lock:
            return study_html(self._trials.schema(), f"A study of {self._status()}.")

    @property
    def pending(self) -> list[dict[str, Level]]:
        """The runs that were asked for and have no outcome yet."""
        with self._lock:
            return list(map(self._named, self._trials.pending))

    def ask(self, n: int = 1) -> list[dict[str, Level]]:
        """Return the runs to make next, which then count as pending.

        A run that crashed once comes first. One that crashed again waits until no other is left.
        Under the default goal, a first batch is an orthogonal array, or else D-optimal.

        Parameters
        ----------
        n : int
            How many distinct settings, at most 2,048. There are fewer once no more are left.

        Returns
        -------
        list of dict
            Each factor's level. With ``repeats``, a setting is there once for each seed it lacks.
        """
        return [self._named(trial) for trial in self._next(n, persist=True)]

    def repeat(self, settings: Iterable[Setting]) -> list[dict[str, Level]]:
        """Ask for one more run of some settings, each with a seed that it has not had.

        Parameters
        ----------
        settings : list of dict
            Such as an analysis's ``to_repeat``.

        Returns
        -------
        list of dict
            The runs, each with its ``"seed"``. They count as pending.
        """
        if isinstance(settings, Mapping):
            raise ValueError(f"settings are a list, such as [{dict(settings)}]")
        runs = [self._trials.coded(setting)[0] for setting in settings]
        with self._lock:
            again = self._trials.again(runs)
        return [self._named(trial, seeded=True) for trial in again]

    def tell(self, run: Setting | str, value: Told) -> None:
        """Record the outcome of any run, asked for or not, new or repeated.

        Parameters
        ----------
        run : dict or str
            Each factor's level, and the seed if there was one; or a mask of level codes.
        value : float, dict, list or None
            A number, or one for each response, by name or in order. None or NaN for the first
            response is a crash.
        """
        values = values_of(value, list(self._trials.responses))
        self._record(run, "done" if values else "failed", values)

    def tell_crashed(self, run: Setting | str) -> None:
        """Record that a run gave no value this time. It will be asked for again."""
        self._record(run, "failed")

    def tell_impossible(self, run: Setting | str) -> None:
        """Record that a combination cannot be run. It leaves the design, effects and best pick."""
        self._record(run, "impossible")

    def optimize(
        self,
        measure: Callable[[dict[str, Level]], Told],
        budget: int,
        *,
        catch: type[Exception] | tuple[type[Exception], ...] = (),
        save: str | Path | None = None,
    ) -> "Study":
        """Ask, measure and tell in a loop, and return the study.

        Parameters
        ----------
        measure : callable
            Takes a run, and returns what `tell` takes. It may raise `ImpossibleRun`.
        budget : int
            How many more settings to run, each ``repeats`` times. It is spent while any are left.
        catch : exception class, or a tuple of them
            Any other exception is recorded as a crash, and raised again unless it is one of these.
        save : path, optional
            A file that is written at the start, and after every run.
        """
        budget = as_integer(budget, "the budget")
        if save is not None:
            self.save(save)
        for _ in range(budget):
            if not (left := self._next(1, persist=False)):
                break
            try:
                while left:
                    if not self._measure(measure, left.pop(0), catch, save):
                        break
            finally:
                with self._lock:
                    self._trials.release(left)
        return self

    def analyze(self) -> Analysis:
        """Estimate every effect from the runs so far."""
        with self._lock:
            schema = self._trials.schema()
        notes = self._planner.caveats
        if crashes := np.count_nonzero(schema.statuses == "failed"):
            finished = np.count_nonzero(schema.statuses != "pending")
            notes.append(f"Crashed, so not counted: {crashes} of {finished} runs.")
        return analysis_of(replace(schema, notes=notes), self._planner.method, self._planner.seed)

    def predict(
        self, frame: "pd.DataFrame | Sequence[Setting]", level: float = 0.95, *, noisy: bool = True
    ) -> "pd.DataFrame":
        """Estimate the first response at any settings, as ``wwbcore.fit`` does from the same runs.

        Parameters
        ----------
        frame : DataFrame, or list of dict
            One setting a row, with a column for each factor. Other columns are passed over.
        level : float
            The probability that an interval holds, between 0 and 1.
        noisy : bool
            If true, an interval is for the value that one run of the setting would give, noise
            included. If false, it is for the setting's mean.

        Returns
        -------
        DataFrame
            The columns ``estimate``, ``low`` and ``high``, row for row and with the same index.
        """
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            if not isinstance(frame, list | tuple):
                raise ValueError(f"settings are a DataFrame or a list of runs, not {frame!r:.60}")
            frame = pd.DataFrame(frame, columns=None if frame else self._space.names, dtype=object)
        runs, level = self._space.runs_in(frame), as_level(level)
        with self._lock:
            schema = self._trials.schema()
            if (count := np.count_nonzero(schema.done)) < 2:
                name = schema.responses[0].name
                raise ValueError(f"a prediction needs at least two values of {name}, got {count}")
            fit = self._planner.fit(schema)
            # Where the estimator gives no uncertainty, the intervals' widths are least squares'.
            wide = fit if fit.uncertain else FALLBACK.estimator.estimate(fit.evidence)
        interval = np.array(wide.predict(runs, level, noisy))
        columns = interval - interval[0] + fit.predict(runs) if wide is not fit else interval
        return pd.DataFrame(columns.T, frame.index, ["estimate", "low", "high"])

    def to_frame(self) -> "pd.DataFrame":
        """Return one row a run: each factor's level, any seed, the responses and the status."""
        import pandas as pd

        with self._lock:
            trials = self._trials.copy()
        seeded = self._planner.repeats > 1 or any(trial.seed for trial in trials)
        blank = [math.nan] * len(trials.responses)
        rows = [[*self._named(t, seeded).values(), *(t.values or blank), t.status] for t in trials]
        names = [*self._space.names, trials.seed_name] if seeded else self._space.names
        return pd.DataFrame(rows, columns=[*names, *trials.responses, "status"])

    def save(self, path: str | Path) -> None:
        """Write the whole study, pending runs included, as one JSON file.

        Raises
        ------
        ValueError
            If the file could not be loaded again. Nothing is then overwritten.
        """
        from wwblab.studies.storage import write_state

        # Held while writing too, or an older state could land on a newer one.
        with self._lock:
            write_state(Path(path), self._trials, self._planner)

    @classmethod
    def load(cls, path: str | Path) -> "Study":
        """Open a saved study of any release. It asks for the same runs as the saved one would."""
        from wwblab.studies.storage import read_state

        state = read_state(Path(path))
        try:
            study = cls(**state.arguments())
            for trial in state.trials(study._trials):
                study._trials.record(trial)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        return study

    def _status(self) -> str:
        with self._lock:
            counts = Counter(trial.status for trial in self._trials)
        runs = ", ".join(f"{n:,} {status}" for status, n in counts.items()) or "none yet"
        return f"{first_few(self._space.names)}; goal: {self._planner.goal}; runs: {runs}"

    def _named(self, trial: Trial, seeded: bool = False) -> dict[str, Level]:
        run = self._space.setting(trial.run)
        if seeded or trial.seed or self._planner.repeats > 1:
            run[self._trials.seed_name] = trial.seed
        return run

    def _record(self, run: Setting | str, status: Status, values: tuple[float, ...] = ()) -> None:
        codes, seed = self._trials.coded(run)
        with self._lock:
            if seed is None:
                seed = self._trials.implied_seed(codes, self._planner.repeats)
            self._trials.record(Trial(codes, seed, status, values))

    def _next(self, count: int, persist: bool) -> list[Trial]:
        """Mark the next runs as pending. ``persist``: end with those that keep crashing."""
        count = as_integer(count, "the size of a batch", 0, MAX_BATCH)
        with self._lock:
            said = len(self._planner.notes)
            groups = self._planner.next_trials(self._trials, count, persist)
            for note in self._planner.notes[said:]:
                warnings.warn(note, stacklevel=3)
            batch = [trial for group in groups for trial in group]
            self._trials.start(batch)
        return batch

    def _measure(
        self,
        measure: Callable[[dict[str, Level]], Told],
        trial: Trial,
        catch: type[Exception] | tuple[type[Exception], ...],
        save: str | Path | None,
    ) -> bool:
        """Make and record one run, and tell whether its setting is possible."""
        run = self._named(trial)
        try:
            self.tell(run, measure(dict(run)))
        except ImpossibleRun:
            self.tell_impossible(run)
            return False
        except BaseException as error:
            self.tell_crashed(run)
            if not isinstance(error, catch):
                raise
        finally:
            if save is not None:
                self.save(save)
        return True
