"""Designs that are a list of masks, fixed before anything is measured."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wwbcore._checks import Masks
from wwbcore._space.cube import Space
from wwbcore._space.masks import as_masks

# The paper's seed for its random control.
FIRST_SEED = 20260907


class Order(ABC):
    _seeded: ClassVar[bool] = False

    @abstractmethod
    def masks(self, n_factors: int, seed: int) -> Masks: ...

    def purchases(self, space: Space, seed: int, budget: int) -> Masks:
        """Return what an episode buys: each class's first turn, apart from the anchors'."""
        masks = space.canonical(self.masks(space.n_factors, seed))
        masks = masks[(masks != 0) & (masks != space.canonical(space.size - 1))]
        return masks[np.sort(np.unique(masks, return_index=True)[1])[:budget]]


@dataclass(frozen=True)
class FixedOrder(Order):
    order: tuple[int | str, ...]

    def masks(self, n_factors: int, seed: int) -> Masks:
        masks = as_masks(self.order, n_factors)
        if masks.ndim != 1:
            raise ValueError(f"a fixed design must be one list of masks, got shape {masks.shape}")
        return masks


@dataclass(frozen=True)
class RandomOrder(Order):
    _seeded: ClassVar[bool] = True

    def masks(self, n_factors: int, seed: int) -> Masks:
        # The anchors come last, for an Explorer that was not given them.
        return np.append(self._shuffled(n_factors, seed), [0, 2**n_factors - 1])

    def purchases(self, space: Space, seed: int, budget: int) -> Masks:
        if space.rules:
            return super().purchases(space, seed, budget)
        return self._shuffled(space.n_factors, seed)[:budget]

    @staticmethod
    def _shuffled(n_factors: int, seed: int) -> Masks:
        return np.random.default_rng(FIRST_SEED + seed).permutation(np.arange(1, 2**n_factors - 1))
