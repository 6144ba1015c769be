"""The two ways in which users write a run: as a mask, or as a row of level codes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import MAX_FACTORS, Runs, as_factor_count, as_table_array
from wwbcore._methods.parts import Parts
from wwbcore._space.cube import FlaggedSpace, two_level_space
from wwbcore._space.masks import as_masks
from wwbcore._space.rules import Rule, as_rules
from wwbcore._space.runs import as_runs
from wwbcore._space.space import Space


@dataclass(frozen=True)
class Coding:
    """A space, and whether its user writes masks, which giving a number of factors says."""

    space: Space
    as_masks: bool

    @classmethod
    def of(
        cls,
        factors: int | Space,
        parts: Parts,
        rules: Iterable[Rule] = (),
        use_rules: bool = True,
        allowed: ArrayLike | None = None,
    ) -> Coding:
        """A space's own rules always hold. Those given beside it hold with ``use_rules``."""
        if isinstance(factors, Space):
            if allowed is not None:
                raise ValueError("allowed goes with masks; a Space has forbidden combinations")
            checked = as_rules(rules, factors.levels)
            if checked and use_rules:
                factors = replace(factors, rules=(*factors.rules, *checked))
            return cls(factors, as_masks=False)
        return cls(mask_space(factors, parts, rules, use_rules, allowed), as_masks=True)

    @property
    def noun(self) -> str:
        return "mask" if self.as_masks else "run"

    def read(self, runs: Any) -> Runs:
        if self.as_masks:
            return self.space._at(as_masks(runs, self.space.n_factors))
        return as_runs(runs, self.space.levels)

    def write(self, runs: Runs) -> list[Any]:
        return self.space._index(runs).tolist() if self.as_masks else [*map(tuple, runs.tolist())]

    def spell(self, run: Runs) -> str:
        codes = run.tolist()
        return f"mask {''.join(map(str, codes))}" if self.as_masks else f"run {tuple(codes)}"


def mask_space(
    n_factors: Any,
    parts: Parts,
    rules: Iterable[Rule],
    use_rules: bool,
    allowed: ArrayLike | None = None,
) -> Space:
    try:
        d = as_factor_count(n_factors)
    except ValueError as error:
        if np.iterable(n_factors) or (isinstance(n_factors, int) and n_factors > MAX_FACTORS):
            raise ValueError(f"{error}: for more factors or levels, give a Space") from None
        raise
    parts.check_masks(d)
    checked = as_rules(rules, d)
    used = checked if use_rules else ()
    if allowed is None:
        return two_level_space(d, used)
    flags = as_table_array(allowed, "allowed").copy()
    if flags.dtype != bool or flags.shape != (2**d,):
        raise ValueError(f"allowed must be {2**d} booleans, one for each mask")
    return FlaggedSpace(d, used, flags)
