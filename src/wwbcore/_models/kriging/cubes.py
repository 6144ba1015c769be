"""Kriging in listed spaces, where the backends do the work."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import MAX_MEASUREMENTS, Floats, Masks, Runs
from wwbcore._contract.episodes import Episodes
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Traits
from wwbcore._models.compiled import MAX_COMPILED_FACTORS, Compiled, Incremental
from wwbcore._models.kriging.fits import KernelGrid, KrigedFit
from wwbcore._models.kriging.settings import KrigingSettings, fit_settings
from wwbcore._space.cube import Cube
from wwbcore._space.factors import Factor
from wwbcore._space.space import LISTED_CELLS, Space, two_level_space

MAX_GRID_VALUES = 24 * MAX_MEASUREMENTS**2


class HammingGrid(KernelGrid, Compiled):
    """A grid of product kernels, which on two levels depend on the Hamming distance alone."""

    @cached_property
    def traits(self) -> Traits:
        """Its limits and its rough cost."""
        # Memory goes with the grid's points times the square of the measurements.
        points = len(self._kernels(two_level_space(1))) * len(self._nuggets)
        return Traits(
            seeded=False,
            reads_values=self._buyer_estimates,
            max_runs=min(MAX_MEASUREMENTS, math.isqrt(MAX_GRID_VALUES // points)),
            max_mask_factors=MAX_COMPILED_FACTORS,
            cost=3e-6,
        )

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> KrigedFit:
        """Fit the evidence, as an ``Estimator``."""
        cube = self._cube_of(evidence.space)
        if cube and evidence.blocks is None and evidence.counts is None:
            return CubeFit(evidence, self, cube, previous)
        return KrigedFit(evidence, self)

    @abstractmethod
    def _blocks(self, factor: Factor) -> Floats:
        """Return a factor's part in each kernel, as ``product_kernels`` takes it."""

    def _cube_of(self, space: Space) -> Cube | None:
        """Return the cells of a space that the backends take."""
        return space._grid if space.size <= 2**MAX_COMPILED_FACTORS else None

    def _takes(self, episodes: Episodes) -> bool:
        # A backend buys a class through its lowest cell, so that must be allowed.
        cube = self._cube_of(episodes.space)
        return cube is not None and (cube.allowed is None or all(cube.allowed[cube.candidates]))

    def _estimator_model(self, cube: Cube) -> backend.Model:
        return backend.kriging(cube.representative, settings_of(self, cube.factors))


@lru_cache(maxsize=16)
def settings_of(grid: HammingGrid, factors: tuple[Factor, ...]) -> KrigingSettings:
    return fit_settings([grid._blocks(factor) for factor in factors], grid._nuggets)


class CubeFit(KrigedFit):
    """The same fit. Its point, its whole tables and its purchases come from the backend."""

    _grid: HammingGrid

    def __init__(
        self, evidence: Evidence, grid: HammingGrid, cube: Cube, previous: Fit | None
    ) -> None:
        super().__init__(evidence, grid)
        self._cube = cube
        # On more levels there is no fast transform, so a large table is made only when asked for.
        self._tabled = cube.size <= LISTED_CELLS or max(cube.levels) == 2
        self._buyer: Incremental = getattr(previous, "_buyer", None) or Incremental()
        self._estimator: Incremental = getattr(previous, "_estimator", None) or Incremental()

    def means_at(self, runs: Runs) -> Floats:
        return self._means[self.space._index(runs)] if self._tabled else super().means_at(runs)

    def stds_at(self, runs: Runs) -> Floats:
        return self._stds[self.space._index(runs)] if self._tabled else super().stds_at(runs)

    def informative(self, evidence: Evidence, count: int) -> Runs:
        if evidence.fixed:
            return super().informative(evidence, count)
        space, grid, taken = self.space, self._grid, evidence._taken
        cube, still_open = self._cube.with_pool_holding(taken), self._cube.open_masks(taken)
        waiting = taken[len(evidence.runs) :].tolist()
        with self._stepper(self._buyer, grid._kept_model, cube) as stepper:
            for _ in range(min(count, int(np.count_nonzero(still_open)))):
                waiting.append(stepper.propose(still_open, np.array(waiting, np.int64)))
                still_open[waiting[-1]] = 0
        return space._at(self._cube.allowed_masks(waiting[len(taken) - len(evidence.runs) :]))

    def _mean_table(self) -> Floats:
        return self._means

    @cached_property
    def _means(self) -> Floats:
        with self._stepper(self._estimator, self._grid._estimator_model, self._cube) as stepper:
            return stepper.predict()

    @cached_property
    def _stds(self) -> Floats:
        *_, amplitude, variance = self._describe(with_variance=True)
        return amplitude * np.sqrt(np.maximum(variance, 0))

    @cached_property
    def _described(self) -> tuple[int, float, float, Floats]:
        return self._describe(with_variance=False)

    _point = cached_property(lambda self: self._described[0])
    _loo_error = cached_property(lambda self: self._described[1])
    _amplitude = cached_property(lambda self: self._described[2])

    def _describe(self, with_variance: bool) -> tuple[int, float, float, Floats]:
        evidence, settings = self.evidence, settings_of(self._grid, self._cube.factors)
        return backend.kriging_fit(settings, evidence.masks, evidence.values, with_variance)

    def _stepper(
        self, kept: Incremental, model: Callable[[Cube], backend.Model], cube: Cube
    ) -> AbstractContextManager[backend.Stepper]:
        columns = self.evidence.masks, self.evidence.values
        return kept.caught_up(lambda: model(cube).start(0), _observe, columns, cube.extra)


def _observe(stepper: backend.Stepper, masks: Masks, values: Floats) -> None:
    for mask, value in zip(masks.tolist(), values.tolist(), strict=True):
        stepper.observe(mask, value)
