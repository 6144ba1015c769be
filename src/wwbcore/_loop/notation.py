"""The two ways in which users write a run: as a mask, or as a row."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import MAX_FACTORS, Runs, as_factor_count, as_table_array
from wwbcore._methods.registry import Method
from wwbcore._space.arguments import MAX_FORBIDDEN
from wwbcore._space.masks import as_masks
from wwbcore._space.rules import Rule, as_rules
from wwbcore._space.space import Space, two_level_space


class Notation(NamedTuple):
    """A space, and whether its user writes masks, which giving a number of factors says."""

    space: Space
    as_masks: bool

    @classmethod
    def of(
        cls,
        factors: int | Space | Notation,
        method: Method,
        rules: Iterable[Rule] = (),
        use_rules: bool = True,
        allowed: ArrayLike | None = None,
    ) -> Notation:
        """A space's own rules always hold. Those given beside it hold with ``use_rules``."""
        if isinstance(factors, Notation):
            return factors
        if not isinstance(factors, Space):
            space = mask_space(factors, method, rules, use_rules)
            return cls(space if allowed is None else _allowing(space, allowed), as_masks=True)
        if allowed is not None:
            raise ValueError("allowed goes with masks; a Space has forbidden combinations")
        if (added := as_rules(rules, factors.factors)) and use_rules:
            factors = Space(factors.factors, (), factors.rules + added, factors.forbidden)
        method._check_limits(factors)
        return cls(factors, as_masks=False)

    def read(self, runs: Any) -> Runs:
        if self.as_masks:
            return self.space._at(as_masks(runs, self.space.n_factors))
        return self.space._checked(runs)

    def write(self, runs: Runs) -> list[Any]:
        if self.as_masks:
            return self.space._index(runs).tolist()
        kinds = [int if factor.integer else float for factor in self.space.factors]
        return [tuple(kind(x) for kind, x in zip(kinds, run, strict=True)) for run in runs.tolist()]

    def spell(self, run: Runs) -> str:
        if self.as_masks:
            return f"mask {self.space._index(run):0{len(run)}b}"
        return f"run {self.write(run[None])[0]}"


def mask_space(n_factors: Any, method: Method, rules: Iterable[Rule], use_rules: bool) -> Space:
    try:
        d = as_factor_count(n_factors)
    except ValueError as error:
        if np.iterable(n_factors) or (isinstance(n_factors, int) and n_factors > MAX_FACTORS):
            raise ValueError(f"{error}: for more factors or levels, give a Space") from None
        raise
    if d > (most := method.traits.max_mask_factors):
        raise ValueError(
            f"{method.name} takes at most {most} factors, got {d}. That limit is for masks: "
            "for more, give a Space, and runs as rows of level codes"
        )
    checked = as_rules(rules, d)
    space = two_level_space(d, checked if use_rules else ())
    method._check_limits(space)
    return space


def _allowing(space: Space, allowed: ArrayLike) -> Space:
    """Forbid the masks that are not allowed, in terms of the factors that this depends on."""
    flags = as_table_array(allowed, "allowed")
    if flags.dtype != bool or flags.shape != (space.size,):
        raise ValueError(f"allowed must be {space.size} booleans, one for each mask")
    flags = flags.reshape(space.levels)
    named = [f for f in range(space.n_factors) if np.diff(flags, axis=f).any()] or [0]
    refused = ~flags[tuple(slice(None) if f in named else 0 for f in range(space.n_factors))]
    if (count := np.count_nonzero(refused)) > MAX_FORBIDDEN:
        raise ValueError(f"at most {MAX_FORBIDDEN:,} combinations can be forbidden, got {count:,}")
    forbidden = [dict(zip(named, levels, strict=True)) for levels in np.argwhere(refused).tolist()]
    return Space(space.factors, (), space.rules, forbidden)
