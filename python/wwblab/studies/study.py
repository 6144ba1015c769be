"""A user's own experiment: ask for runs, tell their values, analyse them."""

import math
import numbers
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import wwbcore
from wwblab._files import write_json
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.factors import (
    MAX_VALUE,
    Codes,
    Level,
    NamedSpace,
    Setting,
    as_factors,
    describe,
    mask_of,
)
from wwblab.studies.planning import next_runs
from wwblab.studies.schema import Response, Schema
from wwblab.studies.spelling import Status

if TYPE_CHECKING:
    import pandas as pd

MAX_BATCH = 2048


class ImpossibleRun(Exception):
    """Raised by a measuring function to say that this combination can never be run."""


class _Trial(NamedTuple):
    run: Codes
    status: Status
    value: float | None = None


class Study:
    """Runs of an on/off experiment, chosen so that few of them tell what every factor does.

    ``factors`` is a list of names, whose levels are False and True, or maps each name to
    ``(off, on)``. Each of ``invalid`` is a combination of levels that cannot be run.
    ``inactive_unless={"a": {"b": True}}`` says that a changes nothing unless b is True.

    Threads may share a study: their calls act as if they came in turn.

    >>> study = Study({"opt": ("O1", "O3"), "lto": (False, True)}, minimize=True)
    >>> for run in study.ask(4):
    ...     study.tell(run, 10 - 3 * (run["opt"] == "O3") - run["lto"])
    >>> study.analyze().main_effects["opt"].estimate, study.ask()
    (-3.0, [])
    """

    def __init__(
        self,
        factors: Iterable[str] | Mapping[str, Sequence[Level]],
        *,
        minimize: bool = False,
        invalid: Iterable[Setting] = (),
        inactive_unless: Mapping[str, Setting] | None = None,
        method: str = "structured",
        seed: int = 0,
        response: str = "value",
    ) -> None:
        self._space = NamedSpace.of(as_factors(factors), invalid, inactive_unless)
        if not isinstance(method, str):
            raise ValueError(f"a study stores its method by name, so give one, not {method!r}")
        wwbcore.Method.of(method)
        if response in self._space.names:
            raise ValueError(f"{response!r} names both a factor and the response; pass response=")
        self._minimize, self._method, self._response = bool(minimize), method, response
        self._seed = _whole(seed, "the seed", 2**63 - 1)
        self._finished: list[_Trial] = []
        self._pending: list[Codes] = []
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = vars(self) | {"_finished": [*self._finished], "_pending": [*self._pending]}
        del state["_lock"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = threading.RLock()

    @property
    def pending(self) -> list[dict[str, Level]]:
        """The runs that were asked for and have no outcome yet."""
        with self._lock:
            return [self._space.setting(run) for run in self._pending]

    def ask(self, n: int = 1) -> list[dict[str, Level]]:
        """Return ``n`` distinct runs to make next, or fewer once no combination is left.

        A run that crashed once comes first. One that crashed again waits until no other is left.
        """
        return [self._space.setting(run) for run in self._next(n, persist=True)]

    def tell(self, run: Setting | str, value: float | None) -> None:
        """Record a value for any run, asked for or not, new or repeated. None or NaN is a crash."""
        if value is not None and not isinstance(value, numbers.Real | np.bool_):
            raise ValueError(f"a value is a number, or None after a crash, not {value!r:.60}")
        if value is None or value != value:
            self._record(self._space.codes(run), "failed")
        else:
            self._record(self._space.codes(run), "done", _finite(value))

    def tell_crashed(self, run: Setting | str) -> None:
        """Record that a run gave no value this time. It will be asked for again."""
        self._record(self._space.codes(run), "failed")

    def tell_impossible(self, run: Setting | str) -> None:
        """Record that a combination cannot be run. It leaves the design, effects and best pick."""
        self._record(self._space.codes(run), "impossible")

    def optimize(
        self,
        measure: Callable[[dict[str, Level]], float | None],
        budget: int,
        *,
        catch: type[Exception] | tuple[type[Exception], ...] = (),
        save: str | Path | None = None,
    ) -> "Study":
        """Call ``measure(run)`` up to ``budget`` more times, and return the study.

        ``measure`` may raise `ImpossibleRun`. Any other exception is recorded as a crash, and
        raised again unless it is in ``catch``. With ``save``, the file is written after every run.
        """
        for _ in range(_whole(budget, "the budget")):
            if not (batch := self._next(1, persist=False)):
                break
            run = self._space.setting(batch[0])
            try:
                self.tell(run, measure(dict(run)))
            except ImpossibleRun:
                self.tell_impossible(run)
            except BaseException as error:
                self.tell_crashed(run)
                if not isinstance(error, catch):
                    raise
            finally:
                if save is not None:
                    self.save(save)
        return self

    def analyze(self) -> Analysis:
        """Estimate every effect from the runs so far."""
        schema = self._schema()
        if crashes := np.count_nonzero(schema.statuses == "failed"):
            finished = np.count_nonzero(schema.statuses != "pending")
            note = f"Crashed, so not counted: {crashes} of {finished} runs."
            schema = replace(schema, notes=[note])
        return analysis_of(schema, self._method, self._seed)

    def to_frame(self) -> "pd.DataFrame":
        """Return one row a run: each factor's level, the response and the status."""
        import pandas as pd

        rows = [
            [*self._space.setting(run).values(), math.nan if value is None else value, status]
            for run, status, value in self._trials()
        ]
        return pd.DataFrame(rows, columns=[*self._space.names, self._response, "status"])

    def save(self, path: str | Path) -> None:
        """Write the whole study, pending runs included, as one JSON file."""
        from wwblab.studies.storage import StoredStudy, StoredStudyRun

        space = self._space
        # Held while writing too, or an older state could land on a newer one.
        with self._lock:
            state = StoredStudy(
                factors={factor.name: list(factor.levels) for factor in space.factors},
                response=self._response,
                minimize=self._minimize,
                method=self._method,
                seed=self._seed,
                invalid=[space.part(sorted(pattern)) for pattern in space.invalid],
                inactive_unless=space.inactive_unless,
                runs=[
                    StoredStudyRun(mask=mask_of(run), status=status, value=value)
                    for run, status, value in self._trials()
                ],
            )
            write_json(Path(path), state.model_dump())

    @classmethod
    def load(cls, path: str | Path) -> "Study":
        """Open a saved study. It asks for the same runs as the one that was saved."""
        from wwblab.studies.storage import read_state

        state = read_state(Path(path))
        try:
            if ":" in state.method:
                raise ValueError("a file cannot make wwbcore import a plug-in method")
            study = cls(**state.model_dump(exclude={"format", "version", "runs"}))
            for run in state.runs:
                if (run.value is None) == (run.status == "done"):
                    raise ValueError(f"the {run.status} run {run.mask} has the value {run.value}")
                value = None if run.value is None else _finite(run.value)
                study._record(study._space.codes(run.mask), run.status, value)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        return study

    def _record(self, run: Codes, status: Status, value: float | None = None) -> None:
        if status == "done" and self._space.invalid and not self._space.core.allows(run):
            setting = describe(self._space.setting(run))
            raise ValueError(f"the run ({setting}) has a value, but is declared invalid")
        with self._lock:
            if status == "pending":
                self._pending.append(run)
                return
            if run in self._pending:
                self._pending.remove(run)
            self._finished.append(_Trial(run, status, value))

    def _trials(self) -> list[_Trial]:
        with self._lock:
            return [*self._finished, *(_Trial(run, "pending") for run in self._pending)]

    def _schema(self) -> Schema:
        """Return the runs as a file of them would be read. They are numbered from 1."""
        trials = self._trials()
        values = np.array([trial.value for trial in trials], dtype=float)
        return Schema(
            self._space,
            self._space.runs(trial.run for trial in trials),
            (Response(self._response, values, self._minimize),),
            np.array([trial.status for trial in trials], dtype=str),
            np.arange(1, len(trials) + 1),
            planned=True,
        )

    def _next(self, count: int, persist: bool) -> list[Codes]:
        """Mark the next runs as pending. ``persist``: end with those that keep crashing."""
        count = _whole(count, "the size of a batch", MAX_BATCH)
        with self._lock:
            batch = next_runs(self._schema(), self._method, self._seed, count, persist)
            self._pending += batch
        return batch


def _whole(value: object, name: str, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not 0 <= int(value) <= most
    ):
        span = "of 0 or more" if most == math.inf else f"from 0 to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}, got {value!r}")
    return int(value)


def _finite(value: Any) -> float:
    if isinstance(value, np.generic):  # float32 cannot hold the limit.
        value = value.item()
    if not abs(value) <= MAX_VALUE:
        raise ValueError(f"a value must lie within {MAX_VALUE:g} of 0; tell a crash as None")
    return float(value)
