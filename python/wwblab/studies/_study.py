"""A user's own experiment: ask for runs, tell their values, analyse them."""

import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import wwbcore
from wwblab._files import write_json
from wwblab.studies._analysis import Analysis
from wwblab.studies._analyze import analyze_runs
from wwblab.studies._cells import Status
from wwblab.studies._propose import propose
from wwblab.studies._space import (
    MAX_VALUE,
    Floats,
    Level,
    Masks,
    Setting,
    Space,
    as_factors,
    describe,
)

if TYPE_CHECKING:
    import pandas as pd

MAX_BATCH = 2048


class ImpossibleRun(Exception):
    """Raised by a measuring function to say that this combination can never be run."""


class _Run(NamedTuple):
    mask: int
    status: Status
    value: float | None = None


class Study:
    """Runs of an on/off experiment, chosen so that few of them tell what every factor does.

    ``factors`` is a list of names, whose levels are False and True, or maps each name to
    ``(off, on)``. Each of ``invalid`` is a combination of levels that cannot be run.
    ``inactive_unless={"a": {"b": True}}`` says that a changes nothing unless b is True.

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
        if isinstance(invalid, Mapping):
            raise ValueError(f"invalid is a list of combinations, such as [{dict(invalid)}]")
        self._space = Space.of(as_factors(factors), invalid, inactive_unless)
        if not isinstance(method, str):
            raise ValueError(f"a study stores its method by name, so give one, not {method!r}")
        wwbcore.Method.of(method)
        if response in self._space.names:
            raise ValueError(f"{response!r} names both a factor and the response; pass response=")
        self._minimize, self._method, self._response = bool(minimize), method, response
        self._seed = _whole(seed, "the seed", 2**63 - 1)
        self._finished: list[_Run] = []
        self._pending: list[int] = []

    @property
    def pending(self) -> list[dict[str, Level]]:
        """The runs that were asked for and have no outcome yet."""
        return [self._space.setting(mask) for mask in self._pending]

    def ask(self, n: int = 1) -> list[dict[str, Level]]:
        """Return ``n`` distinct runs to make next, or fewer once no combination is left.

        A run that crashed once comes first. One that crashed again waits until no other is left.
        """
        return [self._space.setting(mask) for mask in self._next(n, persist=True)]

    def tell(self, run: Setting | str, value: float | None) -> None:
        """Record a value for any run, asked for or not, new or repeated. None or NaN is a crash."""
        if value is not None and not isinstance(value, numbers.Real | np.bool_):
            raise ValueError(f"a value is a number, or None after a crash, not {value!r:.60}")
        if value is None or value != value:
            self._record(self._space.mask(run), "failed")
        else:
            self._record(self._space.mask(run), "done", _finite(value))

    def tell_crashed(self, run: Setting | str) -> None:
        """Record that a run gave no value this time. It will be asked for again."""
        self._record(self._space.mask(run), "failed")

    def tell_impossible(self, run: Setting | str) -> None:
        """Record that a combination cannot be run. It leaves the design, effects and best pick."""
        self._record(self._space.mask(run), "impossible")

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
        crashes = sum(run.status == "failed" for run in self._finished)
        notes = [f"Crashed, so not counted: {crashes} of {len(self._finished)} runs."] * bool(
            crashes
        )
        return self._analyze(notes=notes)

    def to_frame(self) -> "pd.DataFrame":
        """Return one row a run: each factor's level, the response and the status."""
        import pandas as pd

        rows = [
            [*self._space.setting(mask).values(), math.nan if value is None else value, status]
            for mask, status, value in self._runs()
        ]
        return pd.DataFrame(rows, columns=[*self._space.names, self._response, "status"])

    def save(self, path: str | Path) -> None:
        """Write the whole study, pending runs included, as one JSON file."""
        from wwblab.studies._state import State, StoredRun

        space = self._space
        needs: dict[str, dict[str, Level]] = {}
        for rule in space.rules:
            [(guard, level)] = rule.when
            needs.setdefault(space.names[rule.factor], {})[space.names[guard]] = space.factors[
                guard
            ].levels[1 - level]
        state = State(
            factors={factor.name: list(factor.levels) for factor in space.factors},
            response=self._response,
            minimize=self._minimize,
            method=self._method,
            seed=self._seed,
            invalid=[space.setting(levels, which) for which, levels in space.invalid],
            inactive_unless=needs,
            runs=[
                StoredRun(mask=f"{mask:0{space.size}b}", status=status, value=value)
                for mask, status, value in self._runs()
            ],
        )
        write_json(Path(path), state.model_dump())

    @classmethod
    def load(cls, path: str | Path) -> "Study":
        """Open a saved study. It asks for the same runs as the one that was saved."""
        from wwblab.studies._state import read_state

        state = read_state(Path(path))
        try:
            if ":" in state.method:
                raise ValueError("a file cannot make wwbcore import a plug-in method")
            study = cls(**state.model_dump(exclude={"format", "version", "runs"}))
            for run in state.runs:
                if (run.value is None) == (run.status == "done"):
                    raise ValueError(f"the {run.status} run {run.mask} has the value {run.value}")
                value = None if run.value is None else _finite(run.value)
                study._record(study._space.mask(run.mask), run.status, value)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        return study

    def _record(self, mask: int, status: Status, value: float | None = None) -> None:
        if status == "done" and any(mask & which == bits for which, bits in self._space.invalid):
            run = describe(self._space.setting(mask))
            raise ValueError(f"the run ({run}) has a value, but is declared invalid")
        if status == "pending":
            self._pending.append(mask)
            return
        if mask in self._pending:
            self._pending.remove(mask)
        self._finished.append(_Run(mask, status, value))

    def _runs(self) -> list[_Run]:
        return [*self._finished, *(_Run(mask, "pending") for mask in self._pending)]

    def _known(self) -> tuple[Space, Masks, Floats]:
        """Return the space less the impossible runs, and the measurements."""
        done = [run for run in self._finished if run.status == "done"]
        impossible = {run.mask for run in self._finished if run.status == "impossible"}
        space = self._space.without(sorted(impossible - {run.mask for run in done}))
        masks = np.array([run.mask for run in done], dtype=np.int64)
        return space, masks, np.array([run.value for run in done], dtype=float)

    def _next(self, count: int, persist: bool) -> list[int]:
        """Mark the next masks as pending. ``persist``: end with those that keep crashing."""
        count = _whole(count, "the size of a batch", MAX_BATCH)
        space, masks, values = self._known()
        crashes = Counter(run.mask for run in self._finished if run.status == "failed")
        crashed = np.array(sorted(crashes), dtype=np.int64)
        taken = space.classes(np.append(masks, np.array(self._pending, dtype=np.int64)))
        crashed = crashed[space.valid(crashed) & ~np.isin(space.classes(crashed), taken)]
        crashed = crashed[np.unique(space.classes(crashed), return_index=True)[1]].tolist()
        batch = [mask for mask in crashed if crashes[mask] == 1][:count]
        stubborn = sorted((mask for mask in crashed if crashes[mask] > 1), key=crashes.__getitem__)
        if left := count - len(batch):
            # Counting them as pending also steers the design away from their neighbours.
            busy = [*self._pending, *batch, *stubborn]
            batch += propose(space, masks, values, busy, left, self._method, self._seed)
        batch += stubborn[: (count - len(batch)) * persist]
        self._pending += batch
        return batch

    def _analyze(self, **options: Any) -> Analysis:
        return analyze_runs(
            *self._known(),
            response=self._response,
            minimize=self._minimize,
            seed=self._seed,
            **options,
        )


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
