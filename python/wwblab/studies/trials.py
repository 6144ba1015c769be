"""The record of a study: which runs were asked for, with which seeds, and how each ended."""

import math
import numbers
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any, NamedTuple, cast

import numpy as np

from wwbcore._internal import MAX_SEED, as_integer
from wwblab.studies.factors import MAX_VALUE, Codes, NamedSpace, Setting, describe
from wwblab.studies.requirements import Requirement
from wwblab.studies.schema import Block, Response, Schema
from wwblab.studies.spelling import Status

MAX_TRIALS = 1_000_000
MAX_REPEATS = 1_000
MAX_RESPONSES = 32

Told = float | Mapping[str, float | None] | Sequence[float | None] | None
"""The outcome of a run, as a user gives it."""


class Trial(NamedTuple):
    """One run of a setting with one seed."""

    run: Codes
    seed: int = 0
    status: Status = "pending"
    values: tuple[float, ...] = ()
    """Once it is done, a value for each response, with NaN for none. The first is never NaN."""
    block: int = 0
    """What else shifted its value, such as the day, if a file says so."""


def seed_name(taken: Iterable[str]) -> str:
    """Name the column that tells repeats apart: "seed", unless that has another meaning."""
    names = {name.casefold() for name in taken}
    choices = ("repeat" + "_" * extra if extra >= 0 else "seed" for extra in count(-1))
    return next(name for name in choices if name not in names)


@dataclass
class Trials:
    """Trials in the order in which they ended, and those that are under way."""

    space: NamedSpace
    responses: Mapping[str, bool]
    """Whether each response is to be minimised. The first one steers."""
    finished: list[Trial] = field(default_factory=list)
    pending: list[Trial] = field(default_factory=list)
    baseline: Codes | None = None
    requirements: tuple[Requirement, ...] = ()

    def __iter__(self) -> Iterator[Trial]:
        return iter([*self.finished, *self.pending])

    def copy(self) -> "Trials":
        return replace(self, finished=[*self.finished], pending=[*self.pending])

    @property
    def seed_name(self) -> str:
        return seed_name([*self.space.names, *self.responses])

    def coded(self, run: Setting | str) -> tuple[Codes, int | None]:
        """Return a run's level codes, and its seed if it names one."""
        if not hasattr(run, "items") or (name := self.seed_name) not in run:
            return self.space.codes(run), None
        levels: dict[str, Any] = dict(run.items())
        seed = levels.pop(name)
        if isinstance(seed, float) and seed.is_integer():  # As in a DataFrame's row.
            seed = int(seed)
        return self.space.codes(levels), as_integer(seed, f"a run's {name}", 0, MAX_SEED)

    def implied_seed(self, run: Codes, repeats: int) -> int:
        """Return the seed of a run that is told without one."""
        if waiting := [trial.seed for trial in self.pending if trial.run == run]:
            return waiting[0]
        return 0 if repeats == 1 else next(_lacking(self._used()[run]))

    def start(self, trials: Sequence[Trial]) -> None:
        """Mark trials as under way."""
        self._check_room(len(trials))
        self.pending += trials

    def record(self, trial: Trial) -> None:
        """Add a trial. One that has ended takes the place of its pending self."""
        if trial.status == "pending":
            return self.start([trial])
        if trial.status == "done" and self.space.invalid and not self.space.core.allows(trial.run):
            setting = describe(self.space.setting(trial.run))
            raise ValueError(f"the run ({setting}) has a value, but is declared invalid")
        self.release([Trial(trial.run, trial.seed)])
        if trial.status == "impossible":
            self.release([other for other in self.pending if other.run == trial.run])
        self._check_room(1)
        self.finished.append(trial)

    def release(self, trials: Iterable[Trial]) -> None:
        """Forget that these trials are under way."""
        for trial in trials:
            if trial in self.pending:
                self.pending.remove(trial)

    def again(self, runs: Iterable[Codes]) -> list[Trial]:
        """Start one more trial of each run, with the lowest seed that it lacks."""
        used, trials = self._used(), []
        for run in runs:
            trials.append(Trial(run, next(_lacking(used[run]))))
            used[run].add(trials[-1].seed)
        self.start(trials)
        return trials

    def owed(self, repeats: int, persist: bool) -> list[list[Trial]]:
        """Return the trials that each setting under way or measured is short of ``repeats``.

        A seed that has crashed twice is given up, unless ``persist``.
        """
        if repeats == 1:
            return []
        crashes = Counter((t.run, t.seed) for t in self.finished if t.status == "failed")
        impossible = {t.run for t in self.finished if t.status == "impossible"}
        owed = []
        for run, seeds in self._used().items():
            lacking = islice(_lacking(seeds), max(repeats - len(seeds), 0))
            wanted = [Trial(run, seed) for seed in lacking if persist or crashes[run, seed] < 2]
            if wanted and run not in impossible:
                owed.append(wanted)
        return owed

    def schema(self) -> Schema:
        """Return the trials as a file of them would be read. They are numbered from 1."""
        trials, blank = list(self), (math.nan,) * len(self.responses)
        values = np.array([trial.values or blank for trial in trials]).reshape(-1, len(blank))
        blocks = []
        if len({trial.seed for trial in trials if trial.status == "done"}) > 1:
            seeds, codes = np.unique([trial.seed for trial in trials], return_inverse=True)
            blocks.append(Block(self.seed_name, tuple(map(str, seeds)), codes))
        if any(others := [trial.block for trial in trials]):
            labels, codes = np.unique(others, return_inverse=True)
            blocks.append(Block("block", tuple(map(str, labels)), codes))
        return Schema(
            self.space,
            self.space.runs(trial.run for trial in trials),
            tuple(
                Response(name, column, minimize)
                for (name, minimize), column in zip(self.responses.items(), values.T, strict=True)
            ),
            np.array([trial.status for trial in trials], dtype=str),
            np.arange(1, len(trials) + 1),
            blocks=tuple(blocks),
            baseline=self.baseline,
            planned=True,
            requirements=self.requirements,
        )

    def _used(self) -> dict[Codes, set[int]]:
        """Return the seeds with which each setting has a value, or is under way."""
        used = defaultdict(set)
        for trial in self:
            if trial.status in ("done", "pending"):
                used[trial.run].add(trial.seed)
        return used

    def _check_room(self, added: int) -> None:
        if len(self.finished) + len(self.pending) + added > MAX_TRIALS:
            raise ValueError(f"a study holds at most {MAX_TRIALS:,} runs")


def _lacking(seeds: set[int]) -> Iterator[int]:
    return (seed for seed in count() if seed not in seeds)


def directions(
    response: str | Sequence[str], minimize: bool | Iterable[str], factors: Sequence[str]
) -> dict[str, bool]:
    """Check the responses' names, and tell for each whether it is to be minimised."""
    names: list[Any] = list(response) if isinstance(response, list | tuple) else [response]
    if not 1 <= len(names) <= MAX_RESPONSES:
        raise ValueError(f"a study has 1 to {MAX_RESPONSES} responses, got {len(names)}")
    if isinstance(minimize, Iterable):
        lower = [minimize] if isinstance(minimize, str) else list(minimize)
    else:
        lower = names if minimize else []
    found: dict[str, bool] = {}
    for name in names:
        if not isinstance(name, str):
            raise ValueError(f"a response needs a name, got {name!r:.60}")
        if name in factors:
            raise ValueError(f"{name!r} names both a factor and the response; pass response=")
        if name in found:
            raise ValueError(f"two responses are named {name!r}")
        found[name] = name in lower
    if unknown := [name for name in lower if name not in names]:
        raise ValueError(f"minimize names {unknown[0]!r}, but the responses are {', '.join(found)}")
    return found


def values_of(told: Any, names: list[str]) -> tuple[float, ...]:
    """Return a value for each response, or none at all after a crash."""
    if hasattr(told, "items"):
        given = dict(told.items())
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"no response is named {unknown[0]!r}; there are {', '.join(names)}")
        if names[0] not in given:
            raise ValueError(f"there is no value of {names[0]!r}; tell a crash as None")
        told = [given.get(name) for name in names]
    elif not isinstance(told, list | tuple) and not np.ndim(told):
        told = [told]
    values = tuple(map(_finite, told))
    if values and math.isnan(values[0]):
        return ()
    if len(values) != len(names):
        raise ValueError(f"a run needs a value for each of {', '.join(names)}, got {len(values)}")
    return values


def _finite(value: Any) -> float:
    if isinstance(value, np.generic):  # float32 cannot hold the limit.
        value = value.item()
    if value is not None and not isinstance(value, numbers.Real):
        raise ValueError(f"a value is a number, or None after a crash, not {value!r:.60}")
    if value is None or value != value:
        return math.nan
    if not -MAX_VALUE <= cast(float, value) <= MAX_VALUE:
        raise ValueError(f"a value must lie within {MAX_VALUE:g} of 0; tell a crash as None")
    return float(value)
