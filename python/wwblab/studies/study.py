"""A user's own experiment: ask for runs, tell their values, analyse them."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from wwbcore import Range
from wwbcore._internal import MAX_SEED, as_integer, as_level
from wwblab._text import first_few
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.definition import Definition, directions
from wwblab.studies.factors import Codes, Level, Setting, as_factors
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.loop import now, seconds_between
from wwblab.studies.optimizing import Catch, Optimization, attempt, named
from wwblab.studies.planning import MAX_BATCH
from wwblab.studies.reading.stated import Stated
from wwblab.studies.requirements import as_requirements
from wwblab.studies.space import NamedSpace
from wwblab.studies.store.changes import defined
from wwblab.studies.store.store import Store, check_method, file_at
from wwblab.studies.trials import OPEN, Seed, Told, Trial, Trials, values_of

if TYPE_CHECKING:
    import pandas as pd

Factors = Iterable[str] | Mapping[str, Iterable[Level] | Range]
Rules = Mapping[str, Mapping[str, Any]]
Goal = Literal["effects", "best"]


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
        Whether lower values are better, or the responses for which they are. By default, they are
        for a response that is named as a loss, an error or a time.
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
    baseline : dict, optional
        A setting that is run first, and against which results are given. A factor that it leaves
        out is at its first level.
    save : path, optional
        A file that keeps the study, as after `open`. If it holds runs, the study goes on from them,
        and keeps the file's ``minimize``, constraints and baseline where none are given.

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
        method: Any = "structured",
        seed: int = 0,
        response: str | Sequence[str] = "value",
        goal: Goal = "effects",
        repeats: int = 1,
        require: str | Iterable[str] | None = None,
        baseline: Setting | None = None,
        save: str | Path | None = None,
    ) -> None:
        space = NamedSpace.of(as_factors(factors), invalid or (), inactive_unless)
        responses = directions(response, minimize, space.names)
        limits = as_requirements(() if require is None else require, list(responses))
        definition = Definition(space, responses, limits, baseline, goal, repeats, method, seed)
        self._store = Store(Trials(definition))
        rules = {"invalid": invalid, "inactive_unless": inactive_unless, "require": require}
        given = {"minimize": minimize, "baseline": baseline, **rules}
        self._store.unstated = {name for name, value in given.items() if value is None}
        if save is not None:
            self._store.share(Path(save))

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on alone, unless the study is kept in a file."""
        with (store := self._store).locked() as trials:
            path = store.file.path if store.shared and store.file else None
            return {"trials": trials.under(trials.definition), "path": path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._store = Store(state["trials"])
        if state["path"]:
            self._store.share(state["path"])

    def __repr__(self) -> str:
        return f"<Study: {self._status()}>"

    def _repr_html_(self) -> str:
        from wwblab.studies.views.notebook import study_html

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
            held = trials.definition.space.pattern(fixed)
            groups = store.planner.next_trials(trials, n, held, by_hand=True)
            for note in store.planner.news():
                warnings.warn(note, stacklevel=2)
            asked = self._hand_out([trial for group in groups for trial in group])
            return [named(trial, trials.definition) for trial in asked]

    def enqueue(self, settings: "pd.DataFrame | Iterable[Setting]") -> "Study":
        """Put settings first, such as an earlier study's best, and return the study.

        Those that are measured or under way already are passed over.

        Parameters
        ----------
        settings : list of dict, or DataFrame
            Each with a level of every factor.
        """
        with self._store.locked() as trials:
            lacking = map(trials.lacking, dict.fromkeys(t.run for t in self._listed(settings)))
            queued = [trial._replace(status="queued") for group in lacking for trial in group]
            self._store.add([trial for trial in queued if not trials.is_settled(trial)])
        return self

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
        with self._store.locked() as trials:
            counts = Counter(trial.run for trial in self._listed(settings))
            again = [trial for run, more in counts.items() for trial in trials.lacking(run, more)]
            return [named(trial, trials.definition, seeded=True) for trial in self._hand_out(again)]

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
            if value is ...:
                self._record(self._listed(run, outcomes=True))
            else:
                values = values_of(value, list(trials.definition.responses))
                self._record([self._trial(run, "done" if values else "failed", values)])

    def tell_crashed(self, run: Setting | str) -> None:
        """Record that a run gave no value this time. It may be asked for again."""
        self.tell(run, None)

    def tell_impossible(self, run: Setting | str) -> None:
        """Record that a combination cannot be run. It leaves the design, effects and best pick."""
        with self._store.locked():
            self._record([self._trial(run, "impossible", {})])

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
        loop = Optimization(self._store, budget, timeout, fixed)
        if save is not None:
            self._store.share(Path(save))
        try:
            loop.run(partial(attempt, measure, catch), jobs, executor)
        finally:
            if save is not None:
                self._store.unshare()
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
        levels = {factor.name: factor for factor in as_factors(factors)}
        stated = Stated(levels=levels, baseline=baseline, invalid=[*invalid], require=require)
        stated = replace(stated, inactive_unless=inactive_unless or {})
        options = {"goal": goal, "repeats": repeats, "was": was}
        with self._store.locked() as trials:
            given = {name: value for name, value in options.items() if value is not None}
            if unknown := [
                n for n in levels if n not in {*trials.definition.space.names, *(was or ())}
            ]:
                raise ValueError(
                    f"{unknown[0]!r} is new, so say in was= which level the runs so far had"
                )
            self._store.change(defined(trials.definition, stated, **given))
        return self

    def analyze(self) -> Analysis:
        """Estimate every effect from the runs so far."""
        with self._store.locked() as trials:
            schema, planner, notes = trials.schema(), self._store.planner, trials.definition.caveats
        return analysis_of(replace(schema, notes=notes), planner.method, planner.seed)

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
        """
        import pandas as pd

        space = self._store.definition.space
        if not isinstance(frame, pd.DataFrame):
            if not isinstance(frame, list | tuple):
                raise ValueError(f"settings are a DataFrame or a list of runs, not {frame!r:.60}")
            frame = pd.DataFrame(frame, columns=None if frame else space.names, dtype=object)
        with self._store.locked() as trials:
            schema = trials.schema()
        runs, level = schema.space.runs_in(frame), as_level(level)
        with self._store.turn:
            if (count := np.count_nonzero(schema.done)) < 2:
                name = schema.responses[0].name
                raise ValueError(f"a prediction needs at least two values of {name}, got {count}")
            inquiry = Inquiry(schema, self._store.planner.state, self._store.planner.seed)
            columns = inquiry.predict(runs, level, noisy)
        return pd.DataFrame(columns.T, frame.index, ["estimate", "low", "high"])

    def to_frame(self, details: bool = False) -> "pd.DataFrame":
        """Return one row a run: each factor's level, any seed, the responses and the status.

        With ``details``, also each run's ``id``, ``owner``, ``started`` and ``duration``.
        """
        import pandas as pd

        with self._store.locked() as trials:
            listed, definition = list(trials), trials.definition
        seeded = definition.repeats > 1 or any(trial.seed for trial in listed)
        fields = ["status", *("id", "owner", "started", "duration") * details]
        rows = [
            [
                *named(trial, definition, seeded).values(),
                *(trial.values.get(name, math.nan) for name in definition.responses),
                *(getattr(trial, name) for name in fields),
            ]
            for trial in listed
        ]
        names = [*definition.space.names, *[definition.seed_name] * seeded]
        return pd.DataFrame(rows, columns=[*names, *definition.responses, *fields])

    def save(self, path: str | Path) -> None:
        """Add to a file the runs that it lacks, and take in those that this study lacks.

        A new file is a log in JSON Lines or, if it is named ``.csv``, a results file.

        Raises
        ------
        ValueError
            If the file holds something else, such as a study with other factors.
        """
        self._store.save(Path(path))

    @classmethod
    def load(cls, path: str | Path) -> "Study":
        """Read a saved study of any release, or a results file, into memory.

        It asks for the same runs as the saved one would. Only `save` changes the file.
        """
        return cls._opened(Path(path), shared=False)

    @classmethod
    def open(cls, path: str | Path) -> "Study":
        """As `load`, but every call reads and writes the file, which other processes may share."""
        return cls._opened(Path(path), shared=True)

    @classmethod
    def _opened(cls, path: Path, shared: bool) -> "Study":
        def as_it_is(found: Trials | None) -> Definition:
            if found is None:
                raise ValueError(f"{path} is empty")
            check_method(found.definition.method, None, path)
            return found.definition

        path.stat()
        study = cls.__new__(cls)
        study._store = Store.open(file_at(path), as_it_is, shared)
        return study

    def _status(self) -> str:
        with self._store.locked() as trials:
            counts, definition = Counter(trial.status for trial in trials), trials.definition
        runs = ", ".join(f"{n:,} {status}" for status, n in counts.items()) or "none yet"
        return f"{first_few(definition.space.names)}; goal: {definition.goal}; runs: {runs}"

    def _hand_out(self, trials: Iterable[Trial]) -> list[Trial]:
        fields: dict[str, Any] = {"status": "pending", "owner": self._store.owner, "started": now()}
        return self._store.add([trial._replace(**fields) for trial in trials])

    def _trial(self, run: Any, status: str, values: dict[str, float]) -> Trial:
        """Code a run as a user gives it. Its seed is -1 if it names none."""
        trials = self._store.trials
        seed: Any = -1
        space, name = trials.definition.space, trials.definition.seed_name
        if isinstance(run, str):
            run = space.setting(space.codes(run))
        elif hasattr(run, "items") and name in run:
            seed = (run := dict(run.items())).pop(name)
            if seed not in trials.seeds or isinstance(seed, float):  # As in a DataFrame's row.
                whole = int(seed) if isinstance(seed, float) and seed.is_integer() else seed
                seed = as_integer(whole, f"a run's {name}", 0, MAX_SEED)
        return trials.coded(Trial(space.setting(space.codes(run)), seed, status, values))

    def _listed(self, runs: Any, outcomes: bool = False) -> list[Trial]:
        """Code a list of runs, or the rows of a DataFrame, whose other columns are passed over."""
        if isinstance(runs, Mapping):
            raise ValueError(f"settings are a list, such as [{dict(runs)}]")
        if not hasattr(runs, "columns"):
            return [self._trial(run, "pending", {}) for run in runs]
        definition, listed = self._store.definition, []
        names, responses = [*definition.space.names, definition.seed_name], [*definition.responses]
        if outcomes and responses[0] not in runs.columns:
            raise ValueError(f"the DataFrame has no column {responses[0]!r}")
        for index, row in zip(runs.index, runs.to_dict("records"), strict=True):
            try:
                values = values_of([*map(row.get, responses)], responses) if outcomes else {}
                status = row.get("status") if "status" not in (*names, *responses) else None
                if status in ("failed", "impossible", *OPEN):
                    values = {}
                else:
                    status = "done" if values else "failed"
                listed.append(self._trial({n: row[n] for n in names if n in row}, status, values))
            except ValueError as error:
                raise ValueError(f"row {index}: {error}") from None
        return listed

    def _record(self, told: Iterable[Trial]) -> None:
        store, ended, added = self._store, now(), []
        taken: dict[Codes, set[Seed]] = defaultdict(set)
        for trial in told:
            if trial.seed == -1:
                trial = trial._replace(seed=store.trials.implied_seed(trial.run, taken[trial.run]))
            taken[trial.run].add(trial.seed)
            started = ((asked := store.trials.asked_as(trial)) and asked.started) or ended
            duration = seconds_between(started, ended)
            added.append(trial._replace(owner=store.owner, started=started, duration=duration))
        store.add(added)
