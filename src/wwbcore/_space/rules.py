"""Rules that make a factor inactive, and the classes of equal masks that they imply."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends import backend
from wwbcore._checks import (
    MAX_LEVELS,
    MAX_SPACE_FACTORS,
    Floats,
    Masks,
    as_factor_count,
    as_integer,
)
from wwbcore._space.factors import Categorical, Factor

MAX_RULES = 1024
_TWO_LEVELS = Categorical(2)


@dataclass(frozen=True, init=False)
class Rule:
    """``factor`` changes nothing while each guard in ``when`` has the given level.

    >>> Rule(4, when={2: 0})
    Rule(factor=4, when=((2, 0),))
    """

    factor: int
    when: tuple[tuple[int, int], ...]

    def __init__(self, factor: int, when: Mapping[int, int] | Iterable[tuple[int, int]]) -> None:
        factor = as_integer(factor, "a rule's factor", 0, MAX_SPACE_FACTORS - 1)
        try:
            pairs = [
                (g, level) for g, level in (when.items() if isinstance(when, Mapping) else when)
            ]
        except (TypeError, ValueError):
            raise ValueError(f"a rule's when must map guards to levels, got {when!r:.60}") from None
        levels: dict[int, int] = {}
        for guard, level in pairs:
            guard = as_integer(guard, "a rule's guard", 0, MAX_SPACE_FACTORS - 1)
            if level not in range(MAX_LEVELS):
                raise ValueError(
                    f"a rule's level must be a code, such as 0 or 1, got {level!r:.60}"
                )
            if guard == factor:
                raise ValueError(f"contradictory rule: factor {factor} cannot be its own guard")
            if levels.setdefault(guard, int(level)) != level:
                raise ValueError(f"contradictory rule: guard {guard} is asked to have two levels")
        object.__setattr__(self, "factor", factor)
        object.__setattr__(self, "when", tuple(sorted(levels.items())))


def as_rules(rules: Iterable[Rule], factors: int | Sequence[Factor]) -> tuple[Rule, ...]:
    """Check rules against some factors, or against a number of two-level factors."""
    factors = (_TWO_LEVELS,) * factors if isinstance(factors, int) else factors
    listed = tuple(rules) if isinstance(rules, Iterable) else (rules,)
    if len(listed) > MAX_RULES:
        raise ValueError(f"at most {MAX_RULES:,} rules can be given, got {len(listed):,}")
    for rule in listed:
        if not isinstance(rule, Rule):
            raise ValueError(
                f"a rule must be a Rule(factor, when={{guard: level}}), got {rule!r:.60}"
            )
        if (highest := max([rule.factor, *dict(rule.when)])) >= len(factors):
            raise ValueError(f"{rule} names factor {highest}, but there are only {len(factors)}")
        for guard, level in rule.when:
            if not factors[guard].has_levels:
                raise ValueError(f"{rule}: a guard needs levels, and factor {guard} is a range")
            if level >= factors[guard].size:
                raise ValueError(f"{rule}: factor {guard} has {factors[guard].domain}")
    return listed


def representatives(n_factors: int, rules: Iterable[Rule]) -> Masks:
    """Return, for each mask, the lowest one that flips of inactive factors lead to.

    >>> representatives(2, [Rule(1, when={0: 0})])
    array([0, 0, 2, 3])
    """
    n_factors = as_factor_count(n_factors)
    bit = [1 << shift for shift in reversed(range(n_factors))]
    packed = [
        (
            bit[rule.factor],
            sum(bit[guard] for guard, _ in rule.when),
            sum(bit[guard] * level for guard, level in rule.when),
        )
        for rule in as_rules(rules, n_factors)
    ]
    return backend.representatives(n_factors, np.array(packed, dtype=np.int64).reshape(-1, 3))


def mean_by_mask(masks: NDArray[Any], values: Floats) -> tuple[NDArray[Any], Floats]:
    """Return the distinct masks and their mean values. Equal repeats stay exactly as they are."""
    distinct, first, group = np.unique(masks, return_index=True, return_inverse=True)
    offsets = np.bincount(group, values - values[first][group]) / np.bincount(group)
    return distinct, values[first] + offsets
