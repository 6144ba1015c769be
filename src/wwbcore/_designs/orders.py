"""Designs that are a list of runs, fixed before anything is measured. They ignore the goal."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Masks, Runs
from wwbcore._contract.episodes import Episodes
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Traits
from wwbcore._space.cube import Cube
from wwbcore._space.masks import as_masks, bits_to_masks
from wwbcore._space.runs import keys_of
from wwbcore._space.space import Space

# The paper's seed for its random control.
FIRST_SEED = 20260907


class Order(ABC):
    """Proposes the first runs of a list that can still be bought."""

    @abstractmethod
    def _masks(self, n_factors: int, seed: int) -> Masks:
        """Return the list on a cube."""

    @abstractmethod
    def _runs(self, evidence: Evidence, count: int) -> Runs:
        """Return its first ``count`` runs that can be bought, in any other space."""

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        space, cube = evidence.space, evidence._cube
        if cube is None:
            return self._runs(evidence, count)
        still_open = cube.open_masks(evidence._taken)
        masks = _first_open(cube, self._masks(cube.n_factors, evidence.seed), still_open, count)
        return space._at(cube.allowed_masks(masks))


def _first_open(cube: Cube, masks: Masks, still_open: NDArray[np.uint8], count: int) -> Masks:
    """Return the first ``count`` open classes of a list, reading little more of it than that."""
    length = 4 * count + 64
    while True:
        head = cube.canonical(masks[:length])
        head = head[still_open[head] == 1]
        first = np.unique(head, return_index=True)[1]
        if len(first) >= count or length >= len(masks):
            return head[np.sort(first)[:count]]
        length *= 4


@dataclass(frozen=True)
class FixedOrder(Order):
    order: tuple[Any, ...]

    traits = Traits(seeded=False, reads_values=False, reads_fit=False, cost=1e-6)

    def _masks(self, n_factors: int, seed: int) -> Masks:
        masks = as_masks(self.order, n_factors)
        if masks.shape[1:] == (n_factors,):
            return bits_to_masks(masks)
        if masks.ndim != 1:
            raise ValueError(f"a fixed design must be one list of masks, got shape {masks.shape}")
        return masks

    def _runs(self, evidence: Evidence, count: int) -> Runs:
        return evidence.purchasable(self._listed(evidence.space))[:count]

    def _listed(self, space: Space) -> Runs:
        if space._cube:
            return space._at(self._masks(space.n_factors, 0))
        return space._checked(self.order)

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        if not evidence.repeatable:
            return super().propose(fit, evidence, count)
        # Each run that has been taken stands for one of its entries in the list.
        space, taken, left = evidence.space, Counter(keys_of(evidence.taken_runs)), []
        runs = self._listed(space)
        runs = runs[space._allows(runs)]
        for row, key in enumerate(keys_of(space._canonical(runs))):
            taken[key] -= 1
            left += [row] * (taken[key] < 0)
        return runs[left[:count]]


@dataclass(frozen=True)
class RandomOrder(Order):
    traits = Traits(reads_values=False, reads_fit=False, cost=1e-6)

    def _masks(self, n_factors: int, seed: int) -> Masks:
        return _kept_shuffle(n_factors, seed)

    def _runs(self, evidence: Evidence, count: int) -> Runs:
        return evidence.rng.permutation(evidence.sample(count))

    def _takes(self, episodes: Episodes) -> bool:
        return episodes.anchored

    def _buy(self, episodes: Episodes) -> Masks:
        orders, cube = episodes.blank_orders(), episodes.cube
        still_open, budget = cube.open_masks(cube.canonical(episodes.anchors)), orders.shape[2]
        for seed, rows in zip(episodes.seeds.tolist(), orders, strict=True):
            masks = _shuffled(cube.n_factors, seed)
            rows[:] = _first_open(cube, masks, still_open, budget) if cube.rules else masks[:budget]
        return orders


def _shuffled(n_factors: int, seed: int) -> Masks:
    return np.random.default_rng(FIRST_SEED + seed).permutation(np.arange(1, 2**n_factors - 1))


@lru_cache(maxsize=1)  # shuffling a large cube takes longer than a step does
def _kept_shuffle(n_factors: int, seed: int) -> Masks:
    # The anchors come last, for an Explorer that was not given them.
    return np.append(_shuffled(n_factors, seed), [0, 2**n_factors - 1])
