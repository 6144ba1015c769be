"""The factors of an experiment, their rules, and what may be run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import (
    Flags,
    Masks,
    Runs,
    Seed,
    as_generator,
    as_integer,
    check_size,
)
from wwbcore._space.arguments import Pattern, as_levels, as_ordered, as_patterns
from wwbcore._space.classes import Classes
from wwbcore._space.rules import Rule, as_rules
from wwbcore._space.runs import among, as_runs, first_of_each, matching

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
        counts = as_levels(levels)
        object.__setattr__(self, "levels", counts)
        object.__setattr__(self, "ordered", as_ordered(ordered, len(counts)))
        object.__setattr__(self, "rules", as_rules(rules, counts))
        object.__setattr__(self, "forbidden", as_patterns(forbidden, counts))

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
        return self._canonical(as_runs(runs, self.levels))

    def index(self, runs: ArrayLike) -> Masks:
        """Return each run's place in a table, in C order. On two levels, that is its mask."""
        return self._index(as_runs(runs, self.levels))

    def at(self, index: ArrayLike) -> Runs:
        """Return the runs at places in a table. Shapes: ``(...)`` to ``(..., d)``."""
        places = np.asarray(index)
        if places.size and not (
            places.dtype.kind in "iu" and places.min() >= 0 and places.max() < self.size
        ):
            raise ValueError(f"a place in a table is a whole number from 0 to {self.size - 1:,}")
        return self._at(places.astype(np.int64))

    def sample(self, count: int, rng: Seed = 0, excluding: ArrayLike = ()) -> Runs:
        """Draw ``count`` allowed runs from distinct classes, none from those of ``excluding``.

        Where no more than ``count`` are left, it returns them all.
        """
        count, random = as_integer(count, "count"), as_generator(rng)
        taken = self.canonical(excluding).reshape(-1, self.n_factors)
        if self.size <= max(LISTED_CELLS, 2 * (count + len(taken))):
            runs, classes = self._listed
            runs = runs[~np.isin(classes, taken @ self._strides)]
            return runs if len(runs) <= count else runs[random.choice(len(runs), count, False)]
        check_size(count * self.n_factors, "the sample")
        found = np.empty((0, self.n_factors), np.int64)
        for _ in range(_ATTEMPTS):
            if (before := len(found)) >= count:
                break
            found = self._joined(found, self._draw(count + 16, random), taken)
            if len(found) == before:
                break
        return self._with_neighbours(found, taken, count)[:count]

    # The next four take what is already checked.

    def _at(self, places: Masks) -> Runs:
        check_size(places.size * self.n_factors, "the runs")
        if self.size == 2**self.n_factors:  # several times as fast as division
            return (places[..., None] & self._strides != 0).astype(np.int64)
        return places[..., None] // self._strides % self.levels

    def _canonical(self, runs: Runs) -> Runs:
        return self._classes.lowest(runs) if self.rules else runs

    def _index(self, runs: Runs) -> Masks:
        return runs @ self._strides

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

    def _with_neighbours(self, found: Runs, taken: Runs, count: int) -> Runs:
        """Add runs that are one change from a known one, until there are ``count`` or no more.

        Draws miss the classes that lie behind many guards, since those hold few of the cells.
        """
        factors = np.repeat(np.arange(self.n_factors), self.levels)
        codes = np.concatenate([np.arange(size) for size in self.levels])
        visited = 0
        while len(found) < count and visited < len(found) + len(taken):
            start = taken[visited] if visited < len(taken) else found[visited - len(taken)]
            near = np.tile(start, (len(codes), 1))
            near[np.arange(len(codes)), factors] = codes
            found, visited = self._joined(found, near[self._allows(near)], taken), visited + 1
        return found

    def _joined(self, found: Runs, more: Runs, taken: Runs) -> Runs:
        """Keep one run of each class that is not taken: its lowest, unless that is forbidden."""
        runs = np.vstack([found, more])
        lowest = self._canonical(runs)
        first = first_of_each(lowest)
        first = first[~among(lowest[first], taken)]
        return np.where(self._allows(lowest[first])[:, None], lowest[first], runs[first])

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
    def _columns(self) -> int:
        """How many a regressor is given: one for each level of a categorical factor, else one."""
        pairs = zip(self.levels, self.ordered, strict=True)
        return sum(1 if ordered or count == 2 else count for count, ordered in pairs)

    @cached_property
    def _classes(self) -> Classes:
        return Classes(self.levels, self.rules)

    @cached_property
    def _strides(self) -> Masks:
        if self.size >= 2**63:
            raise ValueError(f"a space of {self.size:.3g} cells is too large to number them")
        return np.array([math.prod(self.levels[i + 1 :]) for i in range(self.n_factors)])
