"""The factors of an experiment, their rules, and what may be run."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._checks import (
    MAX_FACTORS,
    Flags,
    Masks,
    Runs,
    Seed,
    as_array,
    as_generator,
    as_integer,
    as_values,
    check_size,
)
from wwbcore._space.arguments import Pattern, as_factors, as_patterns
from wwbcore._space.classes import Classes
from wwbcore._space.cube import POOL_SIZE, Cube
from wwbcore._space.factors import Factor
from wwbcore._space.rules import Rule, as_rules
from wwbcore._space.runs import among, first_of_each, matching

# Up to this many cells, a sample is taken from a list of them all, and so never misses the last.
LISTED_CELLS = 2**14
_REPAIRS = 64
_ATTEMPTS = 16
_TABLE_ROWS = 2**14


@dataclass(frozen=True, init=False)
class Space:
    """Factors of any kind. A run has the code of a level, counted from 0, or a number in a range.

    A space never has to list its cells, so it may have far more of them than memory holds.

    Parameters
    ----------
    levels : list
        For each of up to 100 factors, its number of levels, from 2 to 32, or a ``Range``. A list
        of numbers gives ordered levels that lie at those numbers, on a linear or a log scale.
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

    factors: tuple[Factor, ...]
    rules: tuple[Rule, ...]
    forbidden: tuple[Pattern, ...]

    def __init__(
        self,
        levels: Iterable[int | Factor | Sequence[float]],
        ordered: Iterable[int] = (),
        rules: Iterable[Rule] = (),
        forbidden: Iterable[Mapping[int, int] | Pattern] = (),
    ) -> None:
        factors = as_factors(levels, ordered)
        object.__setattr__(self, "factors", factors)
        object.__setattr__(self, "rules", as_rules(rules, factors))
        object.__setattr__(self, "forbidden", as_patterns(forbidden, factors))

    def __getstate__(self) -> dict[str, Any]:
        # What is cached may take hundreds of megabytes.
        return {"factors": self.factors, "rules": self.rules, "forbidden": self.forbidden}

    @cached_property
    def n_factors(self) -> int:
        """The number of factors."""
        return len(self.factors)

    @cached_property
    def levels(self) -> tuple[Any, ...]:
        """The number of levels of each factor. A range has as many as it has numbers."""
        return tuple(factor.size for factor in self.factors)

    @property
    def ordered(self) -> tuple[bool, ...]:
        """For each factor, whether its neighbouring levels are alike."""
        return tuple(factor.ordered for factor in self.factors)

    @cached_property
    def size(self) -> Any:
        """The number of cells, forbidden ones included. It may be infinite."""
        # Beyond what a float holds, a count could not even be printed.
        return (
            math.inf if math.prod(map(float, self.levels)) == math.inf else math.prod(self.levels)
        )

    def allows(self, runs: ArrayLike) -> Flags:
        """Say which runs may be made. Shapes: ``(..., d)`` to ``(...)``."""
        return self._allows(self._checked(runs))

    def canonical(self, runs: ArrayLike) -> Runs:
        """Return the lowest run of each run's class: its inactive factors are at their lowest."""
        return self._canonical(self._checked(runs))

    def index(self, runs: ArrayLike) -> Masks:
        """Return each run's place in a table, in C order. On two levels, that is its mask."""
        return self._index(self._checked(runs))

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
        # A list would make every number of a range equally likely, whatever its scale.
        if self.size <= max(LISTED_CELLS * self._has_levels, 2 * (count + len(taken))):
            runs, classes = self._listed
            runs = runs[~np.isin(classes, self._index(taken))]
            return runs if len(runs) <= count else runs[random.choice(len(runs), count, False)]
        check_size(count * self.n_factors, "the sample")
        found = self._no_runs
        for _ in range(_ATTEMPTS):
            if (before := len(found)) >= count:
                break
            found = self._distinct(np.vstack([found, self._draw(count + 16, random)]), taken)
            if len(found) == before:
                break
        return self._with_neighbours(found, taken, count)[:count]

    def _checked(self, runs: Any) -> Runs:
        """Check runs, under any leading axes. An empty list is no runs."""
        if isinstance(runs, set | frozenset):
            raise ValueError("runs must be in a list or an array, since a set has no order")
        entries, (lows, highs, integer) = as_array(runs, "runs"), self._domains
        if entries.dtype.kind not in "iu":
            entries = as_values(entries, "runs")
        if entries.shape == (0,):
            return self._no_runs
        if entries.shape[-1:] != (self.n_factors,):
            entry = "a level code" if self._has_levels else "a level code or a number"
            raise ValueError(
                f"a run needs {entry} for each of {self.n_factors} factors, "
                f"got shape {entries.shape}"
            )
        stray = (entries < lows) | (entries > highs)
        if entries.dtype.kind == "f":
            stray |= integer & (entries != np.floor(entries))
        if np.count_nonzero(stray):
            place = tuple(np.argwhere(stray)[0])
            domain = self.factors[place[-1]].domain
            raise ValueError(f"factor {place[-1]} has {domain}, got {entries[place]:g}")
        return entries.astype(self._no_runs.dtype, order="C")

    def _checked_entries(self, entries: Mapping[int, float]) -> tuple[tuple[int, float], ...]:
        """Check the entries of some of the factors."""
        places = [as_integer(place, "a factor", 0, self.n_factors - 1) for place in entries]
        if not places:
            return ()
        run = self._checked([entries.get(place, f.low) for place, f in enumerate(self.factors)])
        return tuple(zip(places, run[places].tolist(), strict=True))

    # The methods below take what is already checked.

    def _at(self, places: Masks) -> Runs:
        check_size(places.size * self.n_factors, "the runs")
        if self._cube:  # several times as fast as division
            return np.sign(places[..., None] & self._strides)
        codes = places[..., None] // self._strides % self.levels
        return codes if self._has_levels else codes + self._domains[0]

    def _index(self, runs: Runs) -> Masks:
        strides = self._strides
        return (runs if self._has_levels else (runs - self._domains[0]).astype(np.int64)) @ strides

    def _canonical(self, runs: Runs) -> Runs:
        return self._classes.lowest(runs) if self.rules else runs

    def _allows(self, runs: Runs) -> Flags:
        whole, partial = self._forbidden_parts
        allowed = ~among(runs, whole) if len(whole) else np.ones(runs.shape[:-1], dtype=bool)
        for pattern in partial:
            allowed &= ~matching(runs, pattern)
        return allowed

    def _distinct(self, runs: Runs, taken: Runs) -> Runs:
        """Keep one run of each class that is not taken: its lowest, unless that is forbidden."""
        lowest = self._canonical(runs)
        first = first_of_each(lowest, taken)
        return np.where(self._allows(lowest[first])[:, None], lowest[first], runs[first])

    def _tabulate(self, function: Callable[[Runs], NDArray[Any]]) -> NDArray[Any]:
        """Return a function of every cell's class. It is called on parts, to bound its memory."""
        self._check_listable(2**MAX_FACTORS)
        parts = np.array_split(np.arange(self.size), -(-self.size // _TABLE_ROWS))
        return np.concatenate([function(self._canonical(self._at(part))) for part in parts])

    def _check_listable(self, most: int) -> None:
        if self.size > most:
            raise ValueError(
                f"at most {most:,} cells can be listed, and this space has {self.size:.3g}: "
                "predict the runs that you need"
            )

    def _uniform(self, count: int, random: np.random.Generator, factors: Any = slice(None)) -> Runs:
        """Draw some factors, or all, independently. The runs may repeat, or be forbidden."""
        places = np.arange(self.n_factors)[factors]
        strata = random.integers(self._strata[places], size=(count, len(places)))
        return np.column_stack(
            [self.factors[f].entries(strata[:, i]) for i, f in enumerate(places)]
        )

    def _changed(self, runs: Runs, factors: Masks, random: np.random.Generator) -> Runs:
        """Give one factor of each run another entry, at random."""
        steps, changed = random.integers(1, self._strata[factors]), runs.copy()
        for place in np.unique(factors):
            rows = factors == place
            changed[rows, place] = self.factors[place].changed(runs[rows, place], steps[rows])
        return changed

    def _neighbours(self, runs: Runs) -> Runs:
        """Return each run with one factor at a time put at each entry of its grid."""
        grids = [factor.grid for factor in self.factors]
        places = np.repeat(np.arange(self.n_factors), list(map(len, grids)))
        near = np.repeat(runs[:, None], len(places), axis=1)
        near[:, np.arange(len(places)), places] = np.concatenate(grids)
        return near.reshape(-1, self.n_factors)

    def _draw(self, count: int, random: np.random.Generator) -> Runs:
        """Draw allowed runs. Redrawing only what is forbidden finds them where they are rare."""
        runs = self._uniform(count, random)
        wrong = np.flatnonzero(~self._allows(runs))
        for _ in range(_REPAIRS):
            if not wrong.size:
                break
            for pattern in self._forbidden_parts[1]:
                factors = [factor for factor, _ in pattern]
                if (rows := wrong[matching(runs[wrong], pattern)]).size:
                    runs[rows[:, None], factors] = self._uniform(len(rows), random, factors)
            wrong = wrong[~self._allows(runs[wrong])]
        return np.delete(runs, wrong, axis=0)

    def _with_neighbours(self, found: Runs, taken: Runs, count: int) -> Runs:
        """Add runs that are one change from a known one, until there are ``count`` or no more.

        Draws miss the classes that lie behind many guards, since those hold few of the cells.
        """
        visited = 0
        while len(found) < count and visited < len(found) + len(taken):
            start = taken[visited] if visited < len(taken) else found[visited - len(taken)]
            near = self._neighbours(start[None])
            found = self._distinct(np.vstack([found, near[self._allows(near)]]), taken)
            visited += 1
        return found

    @cached_property
    def _has_levels(self) -> bool:
        return all(factor.has_levels for factor in self.factors)

    @cached_property
    def _no_runs(self) -> Runs:
        return np.empty((0, self.n_factors), np.int64 if self._has_levels else np.float64)

    @cached_property
    def _grid(self) -> Cube | None:
        """Its masks, where every factor has levels and there are few enough cells to list."""
        listed = self._has_levels and self.size <= 2**MAX_FACTORS
        return Cube(self.factors, self.rules, self.forbidden) if listed else None

    @cached_property
    def _cube(self) -> Cube | None:
        """The same, where every factor has two levels."""
        return self._grid if self.size == 2**self.n_factors else None

    @cached_property
    def _representative(self) -> Masks:
        """The place of the lowest cell of each cell's class, where there are rules."""
        return self._cube.representative if self._cube else self._tabulate(self._index)

    @cached_property
    def _domains(self) -> tuple[Runs, Runs, Flags]:
        lows, highs, integer = np.array([(f.low, f.high, f.integer) for f in self.factors], float).T
        return lows, highs, integer.astype(bool)

    @cached_property
    def _strata(self) -> Masks:
        return np.array([factor.strata for factor in self.factors])

    @cached_property
    def _listed(self) -> tuple[Runs, Masks]:
        """An allowed run of every class that has one, and the place of the class's lowest."""
        runs = self.at(np.arange(self.size))
        runs = runs[self._allows(runs)]
        classes, first = np.unique(self._index(self._canonical(runs)), return_index=True)
        return runs[first], classes

    @cached_property
    def _forbidden_parts(self) -> tuple[Runs, list[Pattern]]:
        """Whole runs, which are many and are looked up at once, and partial ones."""
        whole = [[level for _, level in p] for p in self.forbidden if len(p) == self.n_factors]
        return self._checked(whole), [p for p in self.forbidden if len(p) < self.n_factors]

    @cached_property
    def _classes(self) -> Classes:
        return Classes(self.factors, self.rules)

    @cached_property
    def _strides(self) -> Masks:
        if self.size >= 2**63:
            raise ValueError(f"a space of {self.size:.3g} cells is too large to number them")
        return np.array([math.prod(self.levels[i + 1 :]) for i in range(self.n_factors)])


def two_level_space(n_factors: int, rules: tuple[Rule, ...] = ()) -> Space:
    """Return the space of masks. Small ones are kept, with what was compiled for them."""
    make = _kept_space if 2**n_factors <= POOL_SIZE else Space
    return make((2,) * n_factors, (), rules)


_kept_space = lru_cache(maxsize=64)(Space)
