"""Designs that are a list of runs, fixed before anything is measured."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Masks, Runs
from wwbcore._methods.episodes import Episodes
from wwbcore._methods.evidence import Evidence, taken_runs
from wwbcore._methods.interpreted import Seeded
from wwbcore._methods.protocols import Goal, Traits
from wwbcore._space.cube import Cube, cube_of, is_cube
from wwbcore._space.masks import as_masks, bits_to_masks
from wwbcore._space.runs import among, as_runs, first_of_each
from wwbcore._space.space import Space

# The paper's seed for its random control.
FIRST_SEED = 20260907


@dataclass(frozen=True)
class Listed(Seeded):
    """On a cube, the whole list is made once: shuffling a large one takes longer than a step."""

    masks: Masks | None


class Order(ABC):
    """Proposes the first runs of a list that are still open, whatever the goal."""

    traits: ClassVar[Traits]

    @abstractmethod
    def masks(self, n_factors: int, seed: int) -> Masks:
        """Return the list on a cube."""

    @abstractmethod
    def _runs(self, evidence: Evidence, count: int, seed: int) -> Runs:
        """Return the list in any other space: all of it, or ``count`` runs that are open."""

    def start(self, space: Space, seed: int) -> Listed:
        return Listed(seed, self.masks(space.n_factors, seed) if is_cube(space) else None)

    def propose(self, state: Listed, evidence: Evidence, count: int, goal: Goal) -> Runs:
        space = evidence.space
        if state.masks is not None:
            cube = cube_of(space)
            still_open = cube.open_masks(evidence.masks, evidence.pending)
            return cube.allowed_runs(_first_open(cube, state.masks, still_open, count))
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
        still_open = cube.open_masks(cube.canonical(np.array([0, cube.size - 1])))
        return _first_open(cube, self.masks(cube.n_factors, seed), still_open, budget)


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

    traits: ClassVar[Traits] = Traits(reads_values=False)

    def masks(self, n_factors: int, seed: int) -> Masks:
        masks = as_masks(self.order, n_factors)
        if masks.shape[1:] == (n_factors,):
            return bits_to_masks(masks)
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
