"""Small spaces of levels, whose cells can all be listed. A mask is a cell's place in a table."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Flags, Masks
from wwbcore._space.arguments import Pattern
from wwbcore._space.classes import Classes
from wwbcore._space.factors import Factor
from wwbcore._space.rules import Rule, representatives

# Ridge and GP designs weigh every candidate up to this many cells, and a sample of as many above.
POOL_SIZE = 4096


@dataclass(frozen=True, eq=False)
class Cube:
    """Every mask of a space, their classes, and which of them may be bought."""

    factors: tuple[Factor, ...]
    rules: tuple[Rule, ...] = ()
    forbidden: tuple[Pattern, ...] = ()
    extra: frozenset[int] = frozenset()  # masks that the pool must hold

    @cached_property
    def n_factors(self) -> int:
        return len(self.factors)

    @cached_property
    def levels(self) -> tuple[int, ...]:
        return tuple(factor.size for factor in self.factors)

    @cached_property
    def size(self) -> int:
        return math.prod(self.levels)

    @cached_property
    def representative(self) -> Masks:
        """Each mask's representative, or nothing where there are no rules."""
        if not self.rules:
            return np.empty(0, np.int64)
        if max(self.levels) == 2:
            return representatives(self.n_factors, self.rules)
        cells = np.indices(self.levels, np.uint8).reshape(self.n_factors, -1).T
        lowest = Classes(self.factors, self.rules).lowest(cells)
        return np.asarray(np.ravel_multi_index(tuple(lowest.T), self.levels))

    def canonical(self, masks: Any) -> Any:
        return self.representative[masks] if self.rules else masks

    @cached_property
    def allowed(self) -> Flags | None:
        """A flag for each mask, or None where all are allowed."""
        if not self.forbidden:
            return None
        allowed = np.ones(self.levels, dtype=bool)
        for pattern in map(dict, self.forbidden):
            allowed[tuple(pattern.get(i, slice(None)) for i in range(self.n_factors))] = False
        return allowed.ravel()

    @cached_property
    def classes(self) -> Masks:
        """The representatives, ascending."""
        masks = np.arange(self.size)
        return masks[self.canonical(masks) == masks]

    @cached_property
    def candidates(self) -> Masks:
        """The representatives of classes that have an allowed mask."""
        if self.allowed is None:
            return self.classes
        return np.unique(self.canonical(np.flatnonzero(self.allowed)))

    @cached_property
    def candidate_flags(self) -> NDArray[np.uint8]:
        if not self.rules and self.allowed is None:
            return np.ones(self.size, dtype=np.uint8)
        flags = np.zeros(self.size, dtype=np.uint8)
        flags[self.candidates] = 1
        return flags

    def open_masks(self, taken: Masks) -> NDArray[np.uint8]:
        """Return a byte for each mask, which is 1 for the candidates that are not taken."""
        still_open = self.candidate_flags.copy()
        still_open[taken] = 0
        return still_open

    def allowed_masks(self, representatives: Iterable[int]) -> Masks:
        """Return the lowest allowed mask of each class, which must have one."""
        allowed, masks = self.allowed, list(representatives)
        for i, mask in enumerate(masks):
            if allowed is not None and not allowed[mask]:
                masks[i] = int(np.argmax(allowed & (self.representative == mask)))
        return np.array(masks, np.int64)

    @property
    def sampled(self) -> bool:
        return self.size > POOL_SIZE

    @cached_property
    def pool(self) -> Masks:
        if not self.sampled:
            return self.classes
        # One fixed sample, so that these designs stay free of the seed.
        count = min(POOL_SIZE, len(self.candidates))
        sample = np.random.default_rng(0).choice(self.candidates, count, replace=False)
        return np.union1d(sample, [0, self.canonical(self.size - 1), *self.extra])

    def with_pool_holding(self, taken: Masks) -> Cube:
        """Return this cube, or a wider one if its pool lacks any of the representatives."""
        missing = np.setdiff1d(taken, self.pool).tolist() if self.sampled else []
        return replace(self, extra=self.extra | set(missing)) if missing else self

    @cached_property
    def purchasable(self) -> int:
        """The number of classes that are left once the anchors are measured."""
        if self.canonical(self.size - 1) == 0:
            raise ValueError(
                "contradictory rules: they put the all-off and all-on anchors in one class"
            )
        return (len(self.classes) if self.rules else self.size) - 2
