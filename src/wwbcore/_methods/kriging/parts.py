"""Kriging as a design and an estimator: by the backend on a cube, and by NumPy elsewhere."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import MAX_MEASUREMENTS, Floats, Runs
from wwbcore._methods.compiled import BuiltIn, Compiled, Stepping
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.interpreted import Interpreted
from wwbcore._methods.kriging.conditioned import Kernel, KrigedFit, best_point
from wwbcore._methods.kriging.gains import Target, by_improvement, by_variance
from wwbcore._methods.kriging.kernels import ridge_kernel
from wwbcore._methods.kriging.settings import (
    FEATURE_PRECISION,
    KrigingSettings,
    gain_settings,
    leverage_settings,
)
from wwbcore._methods.points import TableFit
from wwbcore._methods.protocols import Fitted, Goal, Traits
from wwbcore._space.cube import Cube, cube_of, is_cube
from wwbcore._space.space import Space

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel

MAX_CUBE_FACTORS = 20
MAX_GRID_VALUES = 24 * MAX_MEASUREMENTS**2


class KernelGrid(BuiltIn):
    """Kernels times nuggets, of which leave-one-out picks one pair, a point of the grid."""

    @abstractmethod
    def _kernels(self, space: Space) -> list[Kernel]: ...

    @property
    @abstractmethod
    def _nuggets(self) -> tuple[float, ...]: ...

    @abstractmethod
    def _chosen(self, kernel: int, nugget: float) -> dict[str, Any]:
        """Name a point of the grid."""

    def _fit(self, evidence: Evidence, point: int, seed: int) -> KrigedFit:
        kernel, place = divmod(point, len(self._nuggets))
        nugget = self._nuggets[place]
        function = self._kernels(evidence.space)[kernel]
        return KrigedFit(evidence, function, nugget, self._chosen(kernel, nugget), seed)


class HammingGrid(KernelGrid):
    """On two levels its kernels depend on the Hamming distance alone, as the backends need."""

    @abstractmethod
    def _settings(self, n_factors: int) -> KrigingSettings: ...


class KrigingState:
    """The evidence, and its fit once that is asked for."""

    def __init__(self, grid: KernelGrid, seed: int) -> None:
        self.grid, self.seed = grid, seed

    def observe(self, evidence: Evidence) -> None:
        self.evidence = evidence

    def fitted(self) -> Fitted:
        return self.kriged()

    def kriged(self) -> KrigedFit:
        kernels = self.grid._kernels(self.evidence.space)
        point = best_point(self.evidence, kernels, self.grid._nuggets)
        return self.grid._fit(self.evidence, point, self.seed)

    def propose(self, count: int, goal: Goal, target: Target) -> Runs:
        evidence = self.evidence
        if not len(evidence.values):
            kernel, nugget = self.grid._kernels(evidence.space)[0], self.grid._nuggets[0]
            return by_variance(evidence, count, kernel, nugget, target)
        fit = self.kriged()
        if goal == "effects":
            return by_variance(evidence, count, fit.covariance.kernel, fit.nugget, target)
        return by_improvement(evidence, count, fit.covariance.kernel, fit.nugget, fit, goal)


class CubeState(KrigingState):
    """Also holds the backend's steppers, which update with each run."""

    grid: HammingGrid

    def __init__(self, part: CompiledKriging, space: Space, seed: int) -> None:
        super().__init__(part.grid, seed)
        cube = cube_of(space)
        self.buyer = Stepping(part.kept_model, cube, seed)
        self._estimator = Stepping(part.estimator_model, cube, seed)
        self._buyer_predicts = part.traits.reads_values

    def fitted(self) -> Fitted:
        evidence = self.evidence
        if evidence.blocks is not None or evidence.counts is not None:
            return self.kriged()
        stepping = self.buyer if self.buyer.started and self._buyer_predicts else self._estimator
        return CubeFit(self.grid, evidence, stepping.caught_up(evidence).predict(), self.seed)


class CubeFit(TableFit):
    """The backend's table. What it does not give comes from NumPy, at the point that it chose."""

    def __init__(self, grid: HammingGrid, evidence: Evidence, table: Floats, seed: int) -> None:
        super().__init__(evidence.space, table, type(grid).__name__)
        self._grid, self._evidence, self._seed = grid, evidence, seed

    @property
    def parameters(self) -> dict[str, Any]:
        point, error, amplitude, _ = self._described
        kernel, place = divmod(point, len(self._grid._nuggets))
        chosen = self._grid._chosen(kernel, self._grid._nuggets[place])
        return {**chosen, "loo_mse": error * error, "amplitude": amplitude}

    @property
    def noise(self) -> float:
        point, _, amplitude, _ = self._described
        return amplitude * math.sqrt(self._grid._nuggets[point % len(self._grid._nuggets)])

    def std(self, runs: Runs, noisy: bool = False) -> Floats:
        std = self._stds[self.space._index(self.space._canonical(runs))]
        return np.hypot(std, self.noise) if noisy else std

    def draws(self, runs: Runs, count: int) -> Floats:
        return self._kriged.draws(runs, count)

    def held_out(self) -> Floats:
        return self._kriged.held_out()

    def _describe(self, with_variance: bool) -> tuple[int, float, float, Floats]:
        d, evidence = self.space.n_factors, self._evidence
        settings = self._grid._settings(d)
        return backend().kriging_fit(d, settings, evidence.masks, evidence.values, with_variance)

    @cached_property
    def _described(self) -> tuple[int, float, float, Floats]:
        return self._describe(with_variance=False)

    @cached_property
    def _stds(self) -> Floats:
        *_, amplitude, variance = self._describe(with_variance=True)
        return amplitude * np.sqrt(np.maximum(variance, 0))

    @cached_property
    def _kriged(self) -> KrigedFit:
        return self._grid._fit(self._evidence, self._described[0], self._seed)


@dataclass(frozen=True)
class InterpretedKriging(Interpreted):
    """A grid of any kernels. It buys what most lowers the variance of its target."""

    grid: KernelGrid
    target: Target

    traits = Traits(uncertain=True, cost=5e-3)

    def start(self, space: Space, seed: int) -> KrigingState:
        return KrigingState(self.grid, seed)

    def propose(self, state: KrigingState, evidence: Evidence, count: int, goal: Goal) -> Runs:
        return state.propose(count, goal, self.target)


@dataclass(frozen=True)
class CompiledKriging(Compiled):
    """As ``InterpretedKriging``, for the grids that the backends take."""

    grid: HammingGrid
    target: Target

    @cached_property
    def traits(self) -> Traits:
        # Memory goes with the grid's points times the square of the measurements.
        points = len(self.grid._settings(1).profiles) * len(self.grid._nuggets)
        most = min(MAX_MEASUREMENTS, math.isqrt(MAX_GRID_VALUES // points))
        return Traits(uncertain=True, max_mask_factors=MAX_CUBE_FACTORS, max_runs=most, cost=3e-6)

    def model(self, cube: Cube) -> BackendModel:
        settings = gain_settings(self.grid._settings(cube.n_factors), cube, self.target)
        return backend().kriging(cube.n_factors, cube.representative, settings)

    def estimator_model(self, cube: Cube) -> BackendModel:
        d = cube.n_factors
        return backend().kriging(d, cube.representative, self.grid._settings(d))

    def start(self, space: Space, seed: int) -> KrigingState:
        if is_cube(space, MAX_CUBE_FACTORS):
            return CubeState(self, space, seed)
        return KrigingState(self.grid, seed)

    def propose(self, state: Any, evidence: Evidence, count: int, goal: Goal) -> Runs:
        if goal != "effects":
            return state.propose(count, goal, self.target)
        if not is_cube(evidence.space, MAX_CUBE_FACTORS):
            return self._propose_unlisted(state, evidence, count)
        state.buyer.widen_pool(evidence)
        return state.buyer.propose(evidence, count)

    def _propose_unlisted(self, state: KrigingState, evidence: Evidence, count: int) -> Runs:
        return state.propose(count, "effects", self.target)


@dataclass(frozen=True)
class RidgeLeverage(CompiledKriging):
    """The ridges' design, which ignores the values and buys the run of greatest leverage."""

    degree: int

    @cached_property
    def traits(self) -> Traits:
        return replace(super().traits, reads_values=False)

    def model(self, cube: Cube) -> BackendModel:
        settings = leverage_settings(cube, self.degree)
        return backend().leverage(cube.n_factors, cube.representative, settings)

    def _propose_unlisted(self, state: KrigingState, evidence: Evidence, count: int) -> Runs:
        kernel = partial(ridge_kernel, evidence.space, degree=self.degree)
        return by_variance(evidence, count, kernel, FEATURE_PRECISION, "leverage")
