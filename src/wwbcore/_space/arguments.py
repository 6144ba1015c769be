"""Checks of what a ``Space`` is made from."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Set
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from wwbcore._checks import MAX_LEVELS, MAX_SPACE_FACTORS, as_integer, as_values
from wwbcore._space.factors import Categorical, Factor, Ordered

Pattern: TypeAlias = tuple[tuple[int, int], ...]

MAX_FORBIDDEN = 100_000


def as_factors(levels: Any, ordered: Any) -> tuple[Factor, ...]:
    if isinstance(levels, str | Set | Mapping) or not isinstance(levels, Iterable):
        raise ValueError(
            f"levels must list each factor's number of levels, such as [2, 3], got {levels!r:.60}"
        )
    given = tuple(islice(levels, MAX_SPACE_FACTORS + 1))
    if not 1 <= len(given) <= MAX_SPACE_FACTORS:
        got = "more" if given else "none"
        raise ValueError(f"a space has 1 to {MAX_SPACE_FACTORS} factors, got {got}")
    flags = _as_ordered(ordered, len(given))
    return tuple(_as_factor(item, flags[place], place) for place, item in enumerate(given))


def _as_factor(item: Any, ordered: bool, place: int) -> Factor:
    if isinstance(item, Factor):
        return item
    if isinstance(item, list | tuple | np.ndarray):
        listed = as_values(item, f"the levels of factor {place}")
        if listed.ndim != 1 or not 2 <= len(set(listed.tolist())) == len(listed) <= MAX_LEVELS:
            raise ValueError(f"factor {place} needs 2 to {MAX_LEVELS} different numbers")
        return Ordered.at(listed)
    count = as_integer(item, f"the number of levels of factor {place}", 2, MAX_LEVELS)
    return Ordered(count) if ordered else Categorical(count)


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


def as_patterns(forbidden: Any, factors: tuple[Factor, ...]) -> tuple[Pattern, ...]:
    if isinstance(forbidden, Mapping) or not isinstance(forbidden, Iterable):
        raise ValueError("forbidden must be a list of combinations, such as [{0: 1, 2: 0}]")
    given = list(islice(forbidden, MAX_FORBIDDEN + 1))
    if len(given) > MAX_FORBIDDEN:
        raise ValueError(f"at most {MAX_FORBIDDEN:,} combinations can be forbidden")
    return tuple(_as_pattern(pattern, factors) for pattern in given)


def _as_pattern(pattern: Any, factors: tuple[Factor, ...]) -> Pattern:
    try:
        pairs = dict(pattern)
    except (TypeError, ValueError):
        pairs = {}
    if not pairs:
        raise ValueError(f"a forbidden combination maps factors to levels, got {pattern!r:.60}")
    for place, level in pairs.items():
        factor = factors[as_integer(place, "a forbidden combination's factor", 0, len(factors) - 1)]
        if not factor.has_levels:
            raise ValueError(f"only levels can be forbidden, and factor {place} is a range")
        if not isinstance(level, numbers.Integral) or not 0 <= int(level) < factor.size:
            raise ValueError(f"factor {place} has {factor.domain}, got {level!r}")
    return tuple(sorted((int(factor), int(level)) for factor, level in pairs.items()))
