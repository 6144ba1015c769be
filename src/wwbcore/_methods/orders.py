"""Designs that are a list of runs, fixed before anything is measured."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from wwbcore._checks import Masks, Runs
from wwbcore._methods.episodes import Episodes
from wwbcore._methods.evidence import Evidence, taken_runs
from wwbcore._methods.interpreted import Seeded
from wwbcore._methods.protocols import Goal, Traits
from wwbcore._space.cube import Cube, cube_of, is_cube
from wwbcore._space.masks import as_masks
from wwbcore._space.runs import among, as_runs, first_of_each
from wwbcore._space.space import Space

# The paper's seed for its random control.
FIRST_SEED = 20260907


class Order(ABC):
    """Proposes the first runs of a list that are still open, whatever the goal."""

    traits: ClassVar[Traits]

    @abstractmethod
    def masks(self, n_factors: int, seed: int) -> Masks:
        """Return the list on a cube."""

    @abstractmethod
    def _runs(self, evidence: Evidence, count: int, seed: int) -> Runs:
        """Return the list in any other space: all of it, or ``count`` runs that are open."""

    def start(self, space: Space, seed: int) -> Seeded:
        return Seeded(seed)

    def propose(self, state: Seeded, evidence: Evidence, count: int, goal: Goal) -> Runs:
        space = evidence.space
        if is_cube(space):
            cube = cube_of(space)
            masks = cube.canonical(self.masks(space.n_factors, state.seed))
            masks = masks[cube.open_masks(evidence.masks, evidence.pending)[masks] == 1]
            return cube.allowed_runs(_first_turns(masks, count))
        runs = self._runs(evidence, count, state.seed)
        runs = runs[space.allows(runs) & ~among(space.canonical(runs), taken_runs(evidence))]
        return runs[first_of_each(space.canonical(runs))[:count]]

    def buy(self, episodes: Episodes) -> Masks:
        orders, cube = episodes.blank_orders(), episodes.cube
        for seed, rows in zip(episodes.seeds.tolist(), orders, strict=True):
            masks = self._purchases(cube, seed, orders.shape[2])
            rows[:, : len(masks)] = masks
        return orders

    def _purchases(self, cube: Cube, seed: int, budget: int) -> Masks:
        masks = cube.canonical(self.masks(cube.n_factors, seed))
        masks = masks[(masks != 0) & (masks != cube.canonical(cube.size - 1))]
        return _first_turns(masks, budget)


def _first_turns(masks: Masks, count: int) -> Masks:
    """Return the first ``count`` distinct masks. Sorting them all would be slow on a large cube."""
    head = masks[: 4 * count]
    while len(first := np.unique(head, return_index=True)[1]) < count and len(head) < len(masks):
        head = masks[: 4 * len(head)]
    return head[np.sort(first)[:count]]


@dataclass(frozen=True)
class FixedOrder(Order):
    order: tuple[Any, ...]

    traits: ClassVar[Traits] = Traits(reads_values=False)

    def masks(self, n_factors: int, seed: int) -> Masks:
        masks = as_masks(self.order, n_factors)
        if masks.ndim != 1:
            raise ValueError(f"a fixed design must be one list of masks, got shape {masks.shape}")
        return masks

    def _runs(self, evidence: Evidence, count: int, seed: int) -> Runs:
        return as_runs(self.order, evidence.space.levels).reshape(-1, evidence.n_factors)


@dataclass(frozen=True)
class RandomOrder(Order):
    traits: ClassVar[Traits] = Traits(seeded=True, reads_values=False)

    def masks(self, n_factors: int, seed: int) -> Masks:
        # The anchors come last, for an Explorer that was not given them.
        return np.append(self._shuffled(n_factors, seed), [0, 2**n_factors - 1])

    def _runs(self, evidence: Evidence, count: int, seed: int) -> Runs:
        random = np.random.default_rng([seed, len(taken_runs(evidence))])
        return random.permutation(evidence.space.sample(count, random, taken_runs(evidence)))

    def _purchases(self, cube: Cube, seed: int, budget: int) -> Masks:
        if cube.rules:
            return super()._purchases(cube, seed, budget)
        return self._shuffled(cube.n_factors, seed)[:budget]

    @staticmethod
    def _shuffled(n_factors: int, seed: int) -> Masks:
        return np.random.default_rng(FIRST_SEED + seed).permutation(np.arange(1, 2**n_factors - 1))
