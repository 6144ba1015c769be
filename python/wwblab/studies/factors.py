"""A factor's name and the labels of its levels, over a factor of `wwbcore`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwbcore._internal import MAX_LEVELS, MAX_SPACE_FACTORS, Factor
from wwblab._text import first_few
from wwblab.studies.spelling import EMPTY_LEVEL, is_missing, level_key

MAX_FACTORS = MAX_SPACE_FACTORS
MAX_VALUE = 1e100  # Variances square it.

Level = bool | int | float | str | None
Setting = Mapping[str, Level]
Factors = Iterable[str] | Mapping[str, Iterable[Level] | wwbcore.Range]
Codes = tuple[Any, ...]
"""One run, with an entry for each factor: a level's code, or a number in a range."""
Pattern = tuple[tuple[int, Any], ...]
"""Some factors, each with an entry."""
Runs = NDArray[Any]
"""Integers, or floats where a factor is a range."""
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class _ListedLevels(tuple[Level, ...]):
    def __new__(cls, levels: Iterable[Level]) -> Self:
        return super().__new__(cls, _listed(levels, cls.__name__))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self)})"


class Ordered(_ListedLevels):
    """Levels of which neighbours are alike, as in ``Ordered(["S", "M", "L"])``.

    Parameters
    ----------
    levels : iterable
        From 2 to 32 levels, in their order. Numbers are ordered without this.
    """


class Categorical(_ListedLevels):
    """Levels that have no order, though they may be numbers, as in ``Categorical([3, 1, 2])``.

    Parameters
    ----------
    levels : iterable
        From 2 to 32 levels. Effects are measured from the first. Text is categorical without this.
    """


@dataclass(frozen=True)
class NamedFactor:
    """A choice, with the label of each level. ``ordered``: neighbouring levels are alike."""

    name: str
    levels: tuple[Level, ...] = (False, True)
    ordered: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError(f"a factor needs a name, got {self.name!r}")
        if not 2 <= len(self.levels) <= MAX_LEVELS:
            raise ValueError(
                f"{self.name!r} needs 2 to {MAX_LEVELS} levels, got {len(self.levels)}"
            )
        for place, level in enumerate(self.levels):
            if not isinstance(level, Level) or (
                isinstance(level, float) and not math.isfinite(level)
            ):
                raise ValueError(
                    f"{self.name!r}: a level is text, a number, a bool or None, not {level!r}"
                )
            alike = level in self.levels[:place] or self._keys[place] in self._keys[:place]
            if alike and any(_same(level, earlier) for earlier in self.levels[:place]):
                raise ValueError(f"{self.name!r} needs different levels, got {level!r} twice")

    @cached_property
    def core(self) -> Factor:
        """The same factor on level codes. Ordered numbers lie at their values."""
        numbers = [key for key in self._keys if isinstance(key, float)]
        placed = self.ordered and len(set(numbers)) == len(self.levels) > 2
        return wwbcore.Space([numbers if placed else len(self.levels)], [self.ordered]).factors[0]

    def level(self, code: Any) -> Level:
        return self.levels[int(code)]

    def rounded(self, code: Any, extra: int = 0) -> Any:
        return code

    def has(self, level: object) -> bool:
        try:
            self.code(level)
        except ValueError:
            return False
        return True

    def is_unset_by(self, level: object) -> bool:
        """Tell whether ``level`` is a blank, and none of the levels."""
        return is_blank(level) and not self.has(level)

    def code(self, level: object) -> Any:
        """Return a level's place among the levels, however a file spells it."""
        if None in self.levels and not isinstance(level, str) and is_blank(level):
            level = None  # As pandas holds it.
        if isinstance(level, Level | np.generic) and level in self.levels:
            return self.levels.index(level)
        key = key_of(level)
        if self._keys.count(key) == 1:
            return self._keys.index(key)
        if all(isinstance(known, bool) for known in self.levels) and key in (0.0, 1.0):
            return self.levels.index(key == 1.0)
        *others, last = map(repr, self.levels)
        raise ValueError(
            f"{self.name!r} is {first_few(others, MAX_LEVELS)} or {last}, not {level!r}"
        )

    @cached_property
    def _keys(self) -> list[float | str]:
        return list(map(key_of, self.levels))


@dataclass(frozen=True)
class NamedRange(NamedFactor):
    """A number to choose, which is its own code. Its ``levels`` are its two ends."""

    levels: tuple[Any, ...] = (0.0, 1.0)
    ordered: bool = True
    log: bool = False
    integer: bool = False

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "levels", (self.core.low, self.core.high))
        except ValueError as error:
            raise ValueError(f"{self.name!r}: {error}") from None
        super().__post_init__()

    @cached_property
    def core(self) -> wwbcore.Range:
        low, high = self.levels
        return wwbcore.Range(low, high, self.log, self.integer)

    def level(self, code: Any) -> Level:
        return int(code) if self.integer else float(code)

    def code(self, level: object) -> Any:
        """A number that single precision or a spreadsheet has changed a little is put back."""
        number = level if type(level) is float and math.isfinite(level) else key_of(level)
        low, high = self.levels
        if not isinstance(number, str) and not self.integer:
            near = self.rounded(min(max(number, low), high))
            number = near if abs(near - number) <= 1e-6 * min(abs(near), high - low) else number
        if isinstance(number, str) or not low <= number <= high or (self.integer and number % 1):
            raise ValueError(f"{self.name!r} takes {self.core.domain}, not {level!r}")
        return number

    def rounded(self, code: Any, extra: int = 0) -> Any:
        """Keep the digits that tell thousandths of the range apart, and ``extra`` more."""
        low, high = self.levels
        if self.integer or code in self.levels:
            return code
        if self.log:
            digits = max(3, 3 - math.floor(math.log10(math.log(high) - math.log(low))))
            number = float(f"{code:.{digits + extra}g}")
        else:
            number = round(code, 3 + extra - math.floor(math.log10(high - low)))
        return min(max(number + 0.0, low), high)  # Adding 0 makes 0 of -0.


def is_blank(level: object) -> bool:
    """Tell whether a cell, or a value as pandas holds it, is a way to give no level."""
    return level is None or str(level) == "-" or is_missing(str(level))


def key_of(level: object) -> float | str:
    """Return what identifies a level in a file."""
    key = level_key(label(level).strip())
    return key.lower() if isinstance(key, str) and key.lower() in ("true", "false") else key


def _same(one: Level, other: Level) -> bool:
    """Tell whether a file could not tell two levels apart. As text, 1.1 and 1.10 are versions."""
    if one == other:
        return True
    versions = all(isinstance(x, str) and re.fullmatch(r"\d+\.[1-9]\d*", x) for x in (one, other))
    return not versions and key_of(one) == key_of(other)


def label(level: object) -> str:
    """Spell a level for a file or a report."""
    return str(level) or EMPTY_LEVEL


def describe(setting: Setting) -> str:
    """Spell a setting on one line."""
    return ", ".join(f"{name}={label(level)}" for name, level in setting.items())


def mask_of(run: Sequence[int]) -> str:
    """Spell a run without ranges as one character for each factor's code: 0 to 9, then a to v."""
    return "".join(np.base_repr(code, MAX_LEVELS).lower() for code in run)


def as_factors(factors: Factors) -> list[NamedFactor]:
    """Accept names, or a mapping of names to levels or ranges."""
    if isinstance(factors, str | int):
        raise ValueError(f"factors are a list of names or a mapping to levels, got {factors!r}")
    if not isinstance(factors, Mapping):
        return list(map(NamedFactor, factors))
    return [factor_of(name, levels) for name, levels in factors.items()]


def factor_of(name: str, levels: Iterable[Level] | wwbcore.Range) -> NamedFactor:
    """Name some levels. Unless they say what they are, three or more numbers are ordered."""
    if isinstance(levels, wwbcore.Range):
        return NamedRange(name, (levels.low, levels.high), True, levels.log, levels.integer)
    listed = _listed(levels, repr(name))
    if isinstance(levels, Ordered | Categorical):
        return NamedFactor(name, listed, isinstance(levels, Ordered))
    numeric = all(isinstance(x, int | float) and not isinstance(x, bool) for x in listed)
    return NamedFactor(name, listed, numeric and len(listed) > 2)


def _listed(levels: Any, owner: str) -> tuple[Level, ...]:
    if isinstance(levels, str | bytes | Set | Mapping) or not np.iterable(levels):
        raise ValueError(f"{owner} needs a list of levels, such as (off, on), got {levels!r:.60}")
    listed = [*islice(levels, MAX_LEVELS + 1)]
    if len(listed) > MAX_LEVELS:
        raise ValueError(f"{owner} has too many levels: a factor takes 2 to {MAX_LEVELS}")
    return tuple(level.item() if isinstance(level, np.generic) else level for level in listed)
