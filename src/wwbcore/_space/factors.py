"""The kinds of factor. Each owns its checking, coding, sampling and neighbours.

A run has one entry for each factor: the code of a level, counted from 0, or a number in a range.
A *column* is one factor's entries in many runs.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import MAX_LEVELS, Floats, Masks, as_number

Column = NDArray[Any]

# A float holds every whole number up to here, with room for the halves between them.
_MAX_INTEGER = 2**51


def on_log_scale(numbers: Floats) -> bool:
    """Tell whether distinct numbers are spread more evenly on a log scale than on a linear one."""
    return bool(numbers.min() > 0 and _unevenness(np.log(numbers)) < _unevenness(numbers))


def _unevenness(numbers: Floats) -> float:
    """The Cramér-von Mises distance from an even spread."""
    places = (np.sort(numbers) - numbers.min()) / (np.ptp(numbers) or 1)
    return float(np.mean((places - np.linspace(0, 1, len(places))) ** 2))


class Factor(ABC):
    """One choice in a workflow. A new kind of factor subclasses this, or one of its kinds."""

    low: float
    high: float
    """The least and the greatest entry."""
    integer: bool
    """Whether entries are whole numbers."""
    ordered: bool
    """Whether entries that lie close together are alike."""
    has_levels: bool
    """Whether entries are level codes. Only such a factor can guard a rule, or be forbidden."""

    @property
    def size(self) -> Any:
        """The number of different entries, which may be infinite."""
        return int(self.high - self.low) + 1 if self.integer else math.inf

    @property
    @abstractmethod
    def domain(self) -> str:
        """Its entries in words, for an error message."""

    @property
    @abstractmethod
    def grid(self) -> Column:
        """The entries that stand for all: every level, or knots spread evenly over a range."""

    @property
    def strata(self) -> int:
        """The number of equally likely parts that ``entries`` takes its pick from."""
        return len(self.grid)

    def entries(self, strata: Masks) -> Column:
        """Return an entry of each of these strata. Random strata give a random sample."""
        return strata

    def changed(self, column: Column, steps: Masks) -> Column:
        """Return another entry for each. Random steps from 1 up to ``strata`` make it random."""
        return (column + steps) % self.size

    def nearby(self, column: Column, random: np.random.Generator) -> Column:
        """Draw an entry for each that is likely to act much as it does."""
        return self.entries(random.integers(self.strata, size=len(column)))

    def places(self, column: Column) -> Floats:
        """Return where entries lie on the factor's scale, from 0 to 1."""
        return (column - self.low) / (self.high - self.low)

    def columns(self, column: Column) -> Floats:
        """Code entries for a regressor, as columns from 0 to 1."""
        return self.places(column)[:, None]

    def embedding(self, column: Column) -> Floats:
        """Code entries as points whose squared distance says how unlike they are: 1 at most."""
        knots = np.unique(self.places(self.grid))
        gaps = np.diff(knots)
        return (self.places(column)[:, None] - knots[:-1]).clip(0, gaps) / np.sqrt(gaps)

    def contrasts(self, column: Column) -> Floats:
        """Code entries for a linear model, as orthogonal columns with a mean square of 1.

        These are a line and a parabola, and only the line interacts with other factors.
        """
        centred = 2 * self.places(column) - 1
        legendre = [math.sqrt(3) * centred, math.sqrt(5) * (3 * centred**2 - 1) / 2]
        return np.column_stack(legendre[: min(self.size - 1, 2)])


@dataclass(frozen=True)
class Levels(Factor):
    """A factor with a list of levels."""

    count: int

    low, integer, has_levels = 0, True, True

    @property
    def high(self) -> int:  # type: ignore[override]
        return self.count - 1

    @property
    def domain(self) -> str:
        return f"the level codes 0 to {self.high}"

    @cached_property
    def grid(self) -> Column:
        return np.arange(self.count)

    def contrasts(self, column: Column) -> Floats:
        return self._helmert[column.astype(np.int64, copy=False)]

    @cached_property
    def _helmert(self) -> Floats:
        table = np.zeros((self.count, self.count - 1))
        for level in range(1, self.count):
            table[:level, level - 1], table[level, level - 1] = -1, level
        return table / np.sqrt(np.mean(table**2, axis=0))


@dataclass(frozen=True)
class Categorical(Levels):
    """Levels with no order. Any two are equally unlike."""

    ordered = False

    def columns(self, column: Column) -> Floats:
        return super().columns(column) if self.count == 2 else 1.0 * (column[:, None] == self.grid)

    def embedding(self, column: Column) -> Floats:
        return self.columns(column) / (1 if self.count == 2 else math.sqrt(2))


@dataclass(frozen=True)
class Ordered(Levels):
    """Levels of which neighbours are alike. Without ``positions``, they are evenly spaced."""

    positions: tuple[float, ...] = ()
    """Where each level lies, from 0 to 1."""

    ordered = True

    @classmethod
    def at(cls, numbers: Floats) -> Ordered:
        """Put levels at their numbers, on a linear or a log scale: the one that is more even."""
        above = numbers
        if numbers.min() == 0 and len(numbers) > 2:  # on a log scale, 0 is one step below the rest
            least, second = np.sort(numbers)[1:3]
            above = np.maximum(numbers, least * (least / second))
        scales = [numbers, np.log(above)] if above.min() > 0 else [numbers]
        scale = min(scales, key=lambda each: round(_unevenness(each), 12))
        places = (scale - scale.min()) / np.ptp(scale)
        even = np.allclose(places, np.linspace(0, 1, len(places)))
        return cls(len(places), () if even else tuple(places.tolist()))

    def places(self, column: Column) -> Floats:
        if not self.positions:
            return super().places(column)
        return np.take(self.positions, column.astype(np.int64, copy=False))

    def nearby(self, column: Column, random: np.random.Generator) -> Column:
        order = np.argsort(self.places(self.grid))
        steps = np.rint(random.normal(0, 0.6 + self.count / 16, len(column))).astype(np.int64)
        return order[(np.argsort(order)[column.astype(np.int64)] + steps).clip(0, self.high)]


@dataclass(frozen=True)
class Range(Factor):
    """A number from ``low`` to ``high``, both included. A run holds the number itself.

    Parameters
    ----------
    low, high : float
    log : bool
        Equal ratios count as equal steps, as they do for a learning rate. ``low`` must be above 0.
    integer : bool
        Only whole numbers are taken.

    Examples
    --------
    >>> import numpy as np
    >>> Range(1, 1000, log=True, integer=True).at(np.array([0, 0.5, 1]))
    array([   1.,   32., 1000.])
    """

    low: float
    high: float
    log: bool = False
    integer: bool = False

    ordered, has_levels = True, False

    def __post_init__(self) -> None:
        low, high = as_number(self.low, "a range's low"), as_number(self.high, "a range's high")
        if not isinstance(self.log, bool | np.bool_) or self.integer not in (False, True):
            raise ValueError("a range's log and integer are True or False; it takes no step")
        if not low < high:
            raise ValueError(f"a range's low must be below its high, got {low:g} and {high:g}")
        if self.log and low <= 0:
            raise ValueError(f"a range on a log scale must lie above 0, and this starts at {low:g}")
        if self.integer and (low % 1 or high % 1 or max(-low, high) > _MAX_INTEGER):
            raise ValueError(
                f"a range of whole numbers needs whole ends within ±{_MAX_INTEGER:.2g}, "
                f"got {low:g} and {high:g}"
            )
        ends = (int(low), int(high)) if self.integer else (low, high)
        vars(self).update(low=ends[0], high=ends[1], log=bool(self.log), integer=bool(self.integer))

    @property
    def domain(self) -> str:
        return f"the {'whole ' * self.integer}numbers from {self.low!r} to {self.high!r}"

    @cached_property
    def grid(self) -> Column:
        return np.unique(self.at(np.linspace(0, 1, MAX_LEVELS)))

    @property
    def strata(self) -> int:
        return 2**31

    def entries(self, strata: Masks) -> Column:
        # The end points of a range of whole numbers would otherwise be half as likely as the rest.
        ends = np.array([self.low, self.high]) + np.array([-0.5, 0.5]) * self.integer
        first, last = self.places(ends)
        return self.at(first + (last - first) * (strata + 0.5) / self.strata)

    def changed(self, column: Column, steps: Masks) -> Column:
        drawn = self.entries(steps)
        beside = np.where(column < self.high, column + 1, column - 1).clip(self.low, self.high)
        return np.where(drawn == column, beside, drawn)

    def nearby(self, column: Column, random: np.random.Generator) -> Column:
        # Steps of many sizes, so that a search can both cross a valley and settle in one.
        sizes = np.exp(random.uniform(math.log(0.005), math.log(0.3), len(column))).clip(max=0.12)
        return self.at(self.places(column) + sizes * random.standard_normal(len(column)))

    def places(self, column: Column) -> Floats:
        if not self.log:
            return super().places(column)
        return (np.log(column) - math.log(self.low)) / (math.log(self.high) - math.log(self.low))

    def at(self, places: Floats) -> Column:
        """Return the numbers at places on the range's scale. Places beyond 0 and 1 give an end."""
        places = places.clip(0, 1)
        if self.log:
            numbers = self.low ** (1 - places) * self.high**places
        else:
            numbers = self.low * (1 - places) + self.high * places
        return (np.rint(numbers) if self.integer else numbers).clip(self.low, self.high)
