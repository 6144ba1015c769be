"""The factors of an experiment, their rules, and what may be run."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import (
    MAX_LEVELS,
    MAX_SPACE_FACTORS,
    Flags,
    Masks,
    Runs,
    Seed,
    as_generator,
    as_integer,
    check_size,
)
from wwbcore._space.classes import Classes
from wwbcore._space.rules import Rule, as_rules
from wwbcore._space.runs import among, as_runs, first_of_each, matching

Pattern: TypeAlias = tuple[tuple[int, int], ...]

MAX_FORBIDDEN = 100_000
# Up to this many cells, a sample is taken from a list of them all, and so never misses the last.
LISTED_CELLS = 2**14
_REPAIRS = 64
_ATTEMPTS = 16


@dataclass(frozen=True, init=False)
class Space:
    """Factors with any number of levels. A run is one level code for each, counted from 0.

    A space never has to list its cells, so it may have far more of them than memory holds.

    Parameters
    ----------
    levels : list of int
        The number of levels of each factor: up to 100 factors of 2 to 32 levels.
    ordered : list of int, or one bool for each factor
        The factors whose neighbouring levels are alike. The others are categorical.
    rules : list of Rule
        When a factor changes nothing. Runs that differ only in such factors form one class.
    forbidden : list of dict
        Combinations that cannot be run, each as ``{factor: level, ...}``.

    Examples
    --------
    >>> space = Space([3, 4, 2], ordered=[1], forbidden=[{0: 2, 2: 1}])
    >>> space.size, space.allows([[2, 0, 1], [2, 0, 0]])
    (24, array([False,  True]))
    """

    levels: tuple[int, ...]
    ordered: tuple[bool, ...]
    rules: tuple[Rule, ...]
    forbidden: tuple[Pattern, ...]

    def __init__(
        self,
        levels: Iterable[int],
        ordered: Iterable[int] = (),
        rules: Iterable[Rule] = (),
        forbidden: Iterable[Mapping[int, int] | Pattern] = (),
    ) -> None:
        counts = _as_levels(levels)
        object.__setattr__(self, "levels", counts)
        object.__setattr__(self, "ordered", _as_ordered(ordered, len(counts)))
        object.__setattr__(self, "rules", as_rules(rules, counts))
        object.__setattr__(self, "forbidden", _as_patterns(forbidden, counts))

    @property
    def n_factors(self) -> int:
        """The number of factors."""
        return len(self.levels)

    @cached_property
    def size(self) -> int:
        """The number of cells, forbidden ones included."""
        return math.prod(self.levels)

    def allows(self, runs: ArrayLike) -> Flags:
        """Say which runs may be made. Shapes: ``(..., d)`` to ``(...)``."""
        return self._allows(as_runs(runs, self.levels))

    def canonical(self, runs: ArrayLike) -> Runs:
        """Return the lowest run of each run's class: its inactive factors are at level 0."""
        checked = as_runs(runs, self.levels)
        return self._classes.lowest(checked) if self.rules else checked

    def index(self, runs: ArrayLike) -> Masks:
        """Return each run's place in a table, in C order. On two levels, that is its mask."""
        return as_runs(runs, self.levels) @ self._strides

    def at(self, index: ArrayLike) -> Runs:
        """Return the runs at places in a table. Shapes: ``(...)`` to ``(..., d)``."""
        places = np.asarray(index)
        if places.size and not (
            places.dtype.kind in "iu" and places.min() >= 0 and places.max() < self.size
        ):
            raise ValueError(f"a place in a table is a whole number from 0 to {self.size - 1:,}")
        check_size(places.size * self.n_factors, "the runs")
        return places.astype(np.int64)[..., None] // self._strides % self.levels

    def sample(self, count: int, rng: Seed = 0, excluding: ArrayLike = ()) -> Runs:
        """Draw ``count`` allowed runs from distinct classes, none from those of ``excluding``.

        Where no more than ``count`` are left, it returns them all.
        """
        count, random = as_integer(count, "count"), as_generator(rng)
        taken = self.canonical(excluding)
        if self.size <= max(LISTED_CELLS, 2 * (count + len(taken))):
            runs, classes = self._listed
            runs = runs[~np.isin(classes, taken @ self._strides)]
            return runs if len(runs) <= count else runs[random.choice(len(runs), count, False)]
        check_size(count * self.n_factors, "the sample")
        found = np.empty((0, self.n_factors), np.int64)
        for _ in range(_ATTEMPTS):
            if len(found) >= count:
                break
            found = self._distinct(np.vstack([found, self._draw(count + 16, random)]))
            found = found[~among(self.canonical(found), taken)]
        return found[:count]

    def _allows(self, runs: Runs) -> Flags:
        whole, partial = self._forbidden_parts
        allowed = ~among(runs, whole) if len(whole) else np.ones(runs.shape[:-1], dtype=bool)
        for pattern in partial:
            allowed &= ~matching(runs, pattern)
        return allowed

    def _draw(self, count: int, random: np.random.Generator) -> Runs:
        """Draw allowed runs. Redrawing only what is forbidden finds them where they are rare."""
        runs = random.integers(self.levels, size=(count, self.n_factors))
        wrong = np.flatnonzero(~self._allows(runs))
        for _ in range(_REPAIRS):
            if not wrong.size:
                break
            for pattern in self._forbidden_parts[1]:
                factors = [factor for factor, _ in pattern]
                rows = wrong[matching(runs[wrong], pattern)]
                runs[rows[:, None], factors] = random.integers(
                    np.take(self.levels, factors), size=(len(rows), len(factors))
                )
            wrong = wrong[~self._allows(runs[wrong])]
        return np.delete(runs, wrong, axis=0)

    def _distinct(self, runs: Runs) -> Runs:
        """Keep one run of each class: its lowest, unless that is forbidden."""
        lowest = self.canonical(runs)
        return np.where(self._allows(lowest)[:, None], lowest, runs)[first_of_each(lowest)]

    @cached_property
    def _listed(self) -> tuple[Runs, Masks]:
        """An allowed run of every class that has one, and the place of the class's lowest."""
        runs = self.at(np.arange(self.size))
        runs = runs[self._allows(runs)]
        classes, first = np.unique(self.canonical(runs) @ self._strides, return_index=True)
        return runs[first], classes

    @cached_property
    def _forbidden_parts(self) -> tuple[Runs, list[Pattern]]:
        """Whole runs, which are many and are looked up at once, and partial ones."""
        whole = [[level for _, level in p] for p in self.forbidden if len(p) == self.n_factors]
        return as_runs(whole, self.levels), [p for p in self.forbidden if len(p) < self.n_factors]

    @cached_property
    def _classes(self) -> Classes:
        return Classes(self.levels, self.rules)

    @cached_property
    def _strides(self) -> Masks:
        if self.size >= 2**63:
            raise ValueError(f"a space of {self.size:.3g} cells is too large to number them")
        return np.array([math.prod(self.levels[i + 1 :]) for i in range(self.n_factors)])


def _as_levels(levels: Any) -> tuple[int, ...]:
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise ValueError(
            f"levels must list each factor's number of levels, such as [2, 3], got {levels!r:.60}"
        )
    counts = tuple(islice(levels, MAX_SPACE_FACTORS + 1))
    if not 1 <= len(counts) <= MAX_SPACE_FACTORS:
        got = "more" if counts else "none"
        raise ValueError(f"a space has 1 to {MAX_SPACE_FACTORS} factors, got {got}")
    return tuple(
        as_integer(count, f"the number of levels of factor {factor}", 2, MAX_LEVELS)
        for factor, count in enumerate(counts)
    )


def _as_ordered(ordered: Any, n_factors: int) -> tuple[bool, ...]:
    if not isinstance(ordered, Iterable):
        raise ValueError(f"ordered must be a list of factors, got {ordered!r:.60}")
    given = list(ordered)
    if given and all(isinstance(item, bool | np.bool_) for item in given):
        if len(given) != n_factors:
            raise ValueError(f"ordered needs {n_factors} booleans, got {len(given)}")
        return tuple(map(bool, given))
    factors = [as_integer(item, "an ordered factor", 0, n_factors - 1) for item in given]
    if len(set(factors)) < len(factors):
        raise ValueError(f"ordered names a factor twice; for flags, use True and False: {factors}")
    return tuple(factor in factors for factor in range(n_factors))


def _as_patterns(forbidden: Any, levels: tuple[int, ...]) -> tuple[Pattern, ...]:
    if isinstance(forbidden, Mapping) or not isinstance(forbidden, Iterable):
        raise ValueError("forbidden must be a list of combinations, such as [{0: 1, 2: 0}]")
    given = list(islice(forbidden, MAX_FORBIDDEN + 1))
    if len(given) > MAX_FORBIDDEN:
        raise ValueError(f"at most {MAX_FORBIDDEN:,} combinations can be forbidden")
    return tuple(_as_pattern(pattern, levels) for pattern in given)


def _as_pattern(pattern: Any, levels: tuple[int, ...]) -> Pattern:
    try:
        pairs = dict(pattern)
    except (TypeError, ValueError):
        pairs = {}
    if not pairs:
        raise ValueError(f"a forbidden combination maps factors to levels, got {pattern!r:.60}")
    for factor, level in pairs.items():
        count = levels[as_integer(factor, "a forbidden combination's factor", 0, len(levels) - 1)]
        if not isinstance(level, numbers.Integral) or not 0 <= int(level) < count:
            raise ValueError(f"factor {factor} has the level codes 0 to {count - 1}, got {level!r}")
    return tuple(sorted((int(factor), int(level)) for factor, level in pairs.items()))
