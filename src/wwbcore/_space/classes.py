"""The class of runs that rules make equal to a given one, found without listing the space."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Sequence

import numpy as np

from wwbcore._checks import Masks, Runs
from wwbcore._space.factors import Factor
from wwbcore._space.rules import Rule
from wwbcore._space.runs import matching

# Rules whose factors guard each other in a circle are resolved by listing those factors' cells.
MAX_CIRCULAR_CELLS = 2**24


class Classes:
    """Maps runs to the lowest run that changes of inactive factors lead to."""

    def __init__(self, factors: Sequence[Factor], rules: Sequence[Rule]) -> None:
        guards: dict[int, set[int]] = {}
        for rule in rules:
            guards.setdefault(rule.factor, set()).update(dict(rule.when))
        self._resting = np.array([factor.low for factor in factors])
        self._lowest: Masks | None = None
        try:
            order = list(graphlib.TopologicalSorter(guards).static_order())
            self._rules = sorted(rules, key=lambda rule: order.index(rule.factor))
        except graphlib.CycleError:
            self._listed = sorted(set(guards).union(*guards.values()))
            if not all(factors[factor].has_levels for factor in self._listed):
                raise ValueError(
                    "where factors guard each other, no rule can name a range"
                ) from None
            self._shape = tuple(factors[factor].size for factor in self._listed)
            self._lowest = self._list_lowest(rules)

    def lowest(self, runs: Runs) -> Runs:
        if self._lowest is not None:
            codes = np.moveaxis(runs[..., self._listed].astype(np.int64), -1, 0)
            cells = np.ravel_multi_index(codes, self._shape)
            settled = runs.copy()
            settled[..., self._listed] = np.stack(
                np.unravel_index(self._lowest[cells], self._shape), axis=-1
            )
            return settled
        # A guard that is itself inactive can be moved to its closing level and back again.
        inactive = np.zeros(runs.shape, dtype=bool)
        for rule in self._rules:
            closed = np.ones(runs.shape[:-1], dtype=bool)
            for guard, level in rule.when:
                closed &= matching(runs, [(guard, level)]) | inactive[..., guard]
            inactive[..., rule.factor] |= closed
        return np.where(inactive, self._resting, runs)

    def _list_lowest(self, rules: Sequence[Rule]) -> Masks:
        if (size := math.prod(self._shape)) > MAX_CIRCULAR_CELLS:
            raise ValueError(
                f"rules whose factors guard each other in a circle may span at most "
                f"{MAX_CIRCULAR_CELLS:,} combinations of levels, got {size:,}"
            )
        lowest, total = np.arange(size).reshape(self._shape), -1
        while total != (total := lowest.sum()):
            for rule in rules:
                where = [slice(None)] * len(self._shape)
                for guard, level in rule.when:
                    where[self._listed.index(guard)] = slice(level, level + 1)
                closed = lowest[tuple(where)]
                closed[...] = closed.min(axis=self._listed.index(rule.factor), keepdims=True)
        return lowest.ravel()
