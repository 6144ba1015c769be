"""A user's own experiment: ask for runs, tell their values, analyse them."""

import copy
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal

from wwbcore._internal import as_integer, as_level
from wwblab._text import first_few
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.definition import Options
from wwblab.studies.factors import Categorical, Factors, Level, Ordered, Setting, as_factors
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.optimizing import Catch, Optimization
from wwblab.studies.planning import MAX_BATCH
from wwblab.studies.space import Rules, by_name
from wwblab.studies.store.changes import given
from wwblab.studies.store.saving import StudyStore
from wwblab.studies.told import Told, frame_of, named, responses_of, trial_of, trials_in
from wwblab.studies.trials import Trial

if TYPE_CHECKING:
    import pandas as pd

Goal = Literal["effects", "best"]


class Study:
    """Runs of an experiment, chosen so that few of them explain it or find its best setting.

    Threads may share a study: their calls act as if they came in turn. When it goes on from a file,
    every option that was left out is the file's.

    Parameters
    ----------
    factors : list of str, or dict
        Up to 100 names, whose levels are False and True, or each name with its 2 to 32 levels
        or a `Range`.
        Numbers are ordered and anything else is categorical, unless the levels are given as
        `Ordered` or `Categorical`. Levels keep their order, and effects count from the first.
    minimize : bool, or list of str
        Whether lower values are better, or the responses for which they are. By default, they are
        for a response that is named as a loss, an error or a time.
    invalid : list of dict
        Combinations of levels that cannot be run.
    inactive_unless : dict, optional
        ``{"a": {"b": True}}`` says that a changes nothing unless b is True. A list of levels
        stands for any of them.
    method : str, or as for ``wwbcore.Method.of``
        What chooses and models the runs, by default "structured". A plug-in cannot be saved.
    seed : int
        The same seed and the same values give the same runs. The default is 0.
    response : str, or list of str
        The name of each outcome, by default "value". The first steers, and all are analysed.
    goal : "effects" or "best"
        To learn what each factor does, which is the default, or to find the best setting.
    repeats : int
        How many times each setting is run. Above 1, every run also has a ``"seed"``, counted from
        0, and the seed is a block. Beside a factor of that name, it is called ``"repeat"``.
    require : list of str
        Limits on responses, such as ``"latency < 2"``. The search and every best setting keep to
        them.
    baseline : dict, optional
        A setting that is run first, and against which results are given. A factor that it leaves
        out is at its first level.
    save : path, optional
        A file that keeps the study, as after `open`. If it holds runs, the study goes on from them.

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
        factors: Factors,
        *,
        minimize: bool | Iterable[str] | None = None,
        invalid: Iterable[Setting] | None = None,
        inactive_unless: Rules | None = None,
        method: Any = None,
        seed: int | None = None,
        response: str | Sequence[str] | None = None,
        goal: Goal | None = None,
        repeats: int | None = None,
        require: str | Iterable[str] | None = None,
        baseline: Setting | None = None,
        save: str | Path | None = None,
    ) -> None:
        options = given(invalid=invalid, inactive_unless=inactive_unless, require=require)
        options |= given(baseline=baseline, goal=goal, repeats=repeats, method=method, seed=seed)
        if response is None:
            options["minimize"] = responses_of("value", minimize)["value"]
        else:
            options["responses"] = responses_of(response, minimize)
        self._store = StudyStore.new(options | _varied(factors))
        if save is not None:
            self._store.share(Path(save))

    def __copy__(self) -> "Study":
        """A copy goes on alone, unless the study is kept in a file."""
        return self._around(copy.copy(self._store))

    def __repr__(self) -> str:
        return f"<Study: {self._status()}>"

    def _repr_html_(self) -> str:
        from wwblab.studies.views.html import study_html

        with self._store.locked() as trials:
            return study_html(trials.schema(), f"A study of {self._status()}.")

    @property
    def pending(self) -> list[dict[str, Level]]:
        """The runs that were asked for, or that a worker is making, and have no outcome yet."""
        with self._store.locked() as trials:
            return [named(t, trials.definition) for t in trials if t.status == "pending"]

    def ask(self, n: int = 1, *, fixed: Setting | None = None) -> list[dict[str, Level]]:
        """Return the runs to make next, which then count as pending until they are told.

        What was queued comes first, and then a crash that looks like chance. Other crashes wait
        until no other run is left. Under the default goal, a first batch is an orthogonal array,
        or else D-optimal.

        Parameters
        ----------
        n : int
            How many distinct settings, at most 2,048. There are fewer once no more are left.
        fixed : dict, optional
            Levels at which some factors are held. The model still learns from all runs.

        Returns
        -------
        list of dict
            Each factor's level. With ``repeats``, a setting is there once for each seed it lacks.
        """
        n = as_integer(n, "the size of a batch", 0, MAX_BATCH)
        with (store := self._store).locked() as trials:
            held, planner = trials.definition.space.pattern(fixed), store.planner()
            groups = planner.next_trials(trials, n, held, by_hand=True)
            for note in planner.news():
                warnings.warn(note, stacklevel=2)
            return self._hand_out(trial for group in groups for trial in group)

    def enqueue(self, settings: "pd.DataFrame | Iterable[Setting]") -> "Study":
        """Put settings first, such as an earlier study's best, and return the study.

        Each is a dict, or a row of a DataFrame, with a level of every factor. Those that are
        measured or under way already are passed over.
        """
        with self._store.locked() as trials:
            lacking = map(trials.lacking, dict.fromkeys(t.run for t in trials_in(trials, settings)))
            queued = [trial._replace(status="queued") for group in lacking for trial in group]
            self._store.add([trial for trial in queued if not trials.is_settled(trial)])
        return self

    def repeat(self, settings: Iterable[Setting]) -> list[dict[str, Level]]:
        """Ask for one more run of some settings, such as an analysis's ``to_repeat``.

        Each run comes with a ``"seed"`` that its setting has not had, and counts as pending.
        """
        with self._store.locked() as trials:
            counts = Counter(trial.run for trial in trials_in(trials, settings))
            again = [trial for run, more in counts.items() for trial in trials.lacking(run, more)]
            return self._hand_out(again, seeded=True)

    def tell(self, run: "Setting | str | pd.DataFrame", value: "Told | EllipsisType" = ...) -> None:
        """Record the outcome of any run, asked for or not, new or repeated.

        Parameters
        ----------
        run : dict, str or DataFrame
            Each factor's level, and the seed if there was one; or a mask of level codes. A
            DataFrame holds one run a row, with its responses, and may have the ``status`` column
            of `to_frame`. If a row is refused, none is recorded.
        value : float, dict, list or None
            A number, or one for each response, by name or in order. None or NaN for the first
            response is a crash. A DataFrame takes none.
        """
        if hasattr(run, "columns") != (value is ...):
            raise ValueError("tell takes a run and its value, or a DataFrame that holds both")
        with self._store.locked() as trials:
            told = trials_in(trials, run, True) if value is ... else [trial_of(trials, run, value)]
            self._store.tell(told)

    def tell_crashed(self, run: Setting | str) -> None:
        """Record that a run gave no value this time. It may be asked for again."""
        self.tell(run, None)

    def tell_impossible(self, run: Setting | str) -> None:
        """Record that a combination cannot be run. It leaves the design, effects and best pick."""
        with self._store.locked() as trials:
            self._store.tell([trial_of(trials, run, status="impossible")])

    def optimize(
        self,
        measure: Callable[[dict[str, Level]], Told],
        budget: int | None = None,
        *,
        catch: Catch = (),
        save: str | Path | None = None,
        fixed: Setting | None = None,
        timeout: float | None = None,
        executor: Executor | None = None,
        jobs: int | None = None,
    ) -> "Study":
        """Ask, measure and tell in a loop, and return the study.

        Parameters
        ----------
        measure : callable
            Takes a run, and returns what `tell` takes. It may raise `ImpossibleRun`.
        budget : int, optional
            How many more settings to run, each ``repeats`` times. It is spent while any are left.
        catch : exception class, or a tuple of them
            An exception of ``measure`` counts as a crash, and is raised unless it is one of these.
        save : path, optional
            A file to go on from, and to which each run is added. Other processes may share it.
        fixed : dict, optional
            As for `ask`.
        timeout : float, optional
            Seconds after which no run is started. Give this, or a budget, or both.
        executor : concurrent.futures.Executor, optional
            Makes the runs, such as a process pool, or a Dask client's ``get_executor()``.
        jobs : int, optional
            Runs at once. By default, as many as the executor has workers. Without one, they are
            made in threads.
        """
        if budget is None and timeout is None:
            raise ValueError("optimize needs a budget, or a timeout in seconds")
        jobs = None if jobs is None else as_integer(jobs, "jobs", 1)
        loop = Optimization(measure, catch, budget, self._store, timeout, fixed)
        with nullcontext() if save is None else self._store.sharing(Path(save)):
            loop.run(jobs, executor)
        return self

    def change(
        self,
        factors: Factors = (),
        *,
        was: Setting | None = None,
        goal: Goal | None = None,
        repeats: int | None = None,
        require: str | Iterable[str] | None = None,
        baseline: Setting | None = None,
        invalid: Iterable[Setting] = (),
        inactive_unless: Rules | None = None,
    ) -> "Study":
        """Alter the study halfway, and return it. Every run is kept, and so is what is not named.

        Parameters
        ----------
        factors : dict
            New factors, and others with all their levels or their whole range.
        was : dict
            For each new factor, the level that the runs so far had.
        goal, repeats, require, baseline
            As for `Study`. They replace what the study had.
        invalid, inactive_unless
            As for `Study`. They are added.
        """
        options = given(invalid=invalid, inactive_unless=inactive_unless, require=require, was=was)
        options |= given(baseline=baseline, goal=goal, repeats=repeats) | _varied(factors)
        with self._store.locked() as trials:
            known = {*trials.definition.space.names, *(was or ())}
            if new := [name for name in options["levels"] if name not in known]:
                raise ValueError(f"{new[0]!r} is new, so say in was= the level of the runs so far")
            self._store.change(options | {"adding": True})
        return self

    def analyze(self) -> Analysis:
        """Estimate every effect from the runs so far."""
        with self._store.locked() as trials:
            schema = replace(trials.schema(), notes=trials.definition.caveats)
            planner = self._store.planner()
        return analysis_of(schema, planner.method, planner.seed)

    def predict(
        self, frame: "pd.DataFrame | Sequence[Setting]", level: float = 0.95, *, noisy: bool = True
    ) -> "pd.DataFrame":
        """Estimate the first response at any settings, from the fit that `analyze` reads.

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
            They are NaN for a setting that is invalid or has proved impossible.
        """
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            if not isinstance(frame, list | tuple):
                raise ValueError(f"settings are a DataFrame or a list of runs, not {frame!r:.60}")
            names = None if frame else self._store.definition.space.names
            frame = pd.DataFrame(frame, columns=names, dtype=object)
        with self._store.locked() as trials:
            schema, planner = trials.schema(), self._store.planner()
        runs, level = schema.space.runs_in(frame), as_level(level)
        if (count := schema.done.sum()) < 2:
            name = schema.responses[0].name
            raise ValueError(f"a prediction needs at least two values of {name}, got {count}")
        with self._store.turn:
            columns = Inquiry(schema, planner.state, planner.seed).predict(runs, level, noisy)
        return pd.DataFrame(columns.T, frame.index, ["estimate", "low", "high"])

    def to_frame(self, details: bool = False) -> "pd.DataFrame":
        """Return one row a run: each factor's level, any seed, the responses and the status.

        With ``details``, also each run's ``id``, ``owner``, ``started`` and ``duration``.
        """
        with self._store.locked() as trials:
            return frame_of(trials, details)

    def save(self, path: str | Path) -> None:
        """Add to a file the runs that it lacks, and take in those that this study lacks.

        A new file is a log in JSON Lines or, if it is named ``.csv``, a results file. A file that
        holds something else, such as a study with other factors, raises a ValueError.
        """
        self._store.save(Path(path))

    @classmethod
    def load(cls, path: str | Path) -> "Study":
        """Read a saved study of any release, or a results file, into memory.

        It asks for the same runs as the saved one would. Only `save` changes the file.
        """
        return cls._around(StudyStore.at(Path(path), shared=False))

    @classmethod
    def open(cls, path: str | Path) -> "Study":
        """As `load`, but every call reads and writes the file, which other processes may share."""
        return cls._around(StudyStore.at(Path(path), shared=True))

    @classmethod
    def _around(cls, store: StudyStore) -> "Study":
        study = cls.__new__(cls)
        study._store = store
        return study

    def _status(self) -> str:
        with self._store.locked() as trials:
            counts, definition = Counter(trial.status for trial in trials), trials.definition
        runs = ", ".join(f"{n:,} {status}" for status, n in counts.items()) or "none yet"
        return f"{first_few(definition.space.names)}; goal: {definition.goal}; runs: {runs}"

    def _hand_out(self, trials: Iterable[Trial], seeded: bool = False) -> list[dict[str, Level]]:
        return [named(trial, self._store.definition, seeded) for trial in self._store.ask(trials)]


def _varied(factors: Factors) -> Options:
    listed, stated = as_factors(factors), factors if isinstance(factors, Mapping) else {}
    guessed = [name for name in stated if not isinstance(stated[name], Ordered | Categorical)]
    return {"levels": by_name(listed), "guessed": guessed}
