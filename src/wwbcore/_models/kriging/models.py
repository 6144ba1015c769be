"""The paper's controls, two ridges and the Hamming GP, with their grids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import Floats, as_integer, as_values
from wwbcore._models.kriging.covariance import Kernel
from wwbcore._models.kriging.cubes import HammingGrid, settings_of
from wwbcore._models.kriging.fits import KrigedFit
from wwbcore._models.kriging.kernels import hamming_kernel, ridge_codes, ridge_kernel
from wwbcore._models.kriging.settings import (
    FEATURE_PRECISION,
    block,
    gain_settings,
    leverage_settings,
)
from wwbcore._space.cube import POOL_SIZE, Cube
from wwbcore._space.factors import Factor
from wwbcore._space.space import Space

MAX_GRID_POINTS = 256
MAX_FEATURE_VALUES = 2**22  # of the candidates of a ridge, in a backend
# Below this nugget, rounding in a kernel of size 1 would outweigh it.
GRID_RANGE = (1e-12, 1e12)


def as_grid(values: Sequence[float], name: str) -> tuple[float, ...]:
    grid = np.atleast_1d(as_values(values, name))
    low, high = GRID_RANGE
    if grid.ndim != 1 or not 1 <= grid.size <= MAX_GRID_POINTS:
        raise ValueError(f"{name} must be a list of 1 to {MAX_GRID_POINTS} numbers")
    if grid.min() < low or grid.max() > high:
        raise ValueError(f"{name} must be positive, from {low:g} to {high:g}, got {grid.tolist()}")
    return tuple(grid.tolist())


def check_grid(target: str, points: int) -> None:
    if target not in ("effect", "grid"):
        raise ValueError(f"target must be 'effect' or 'grid', got {target!r}")
    if points > MAX_GRID_POINTS:
        raise ValueError(f"a grid may have at most {MAX_GRID_POINTS} points, got {points}")


@dataclass(frozen=True)
class Ridge(HammingGrid):
    """Ridge regression on the factors' codes (degree 1), or on those and their pair products.

    Two levels are coded -1 and +1. The intercept is free, and leave-one-out picks the penalty.
    As a design it ignores the values and buys the run of greatest leverage.

    Parameters
    ----------
    degree : 1 or 2
    penalties : list of float
        The grid that leave-one-out chooses from. Of tied penalties, the first wins.
    """

    degree: int = 2
    penalties: Sequence[float] = (10.0, 1.0, 0.1, 1e-3, 1e-5)

    _buyer_estimates = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", as_integer(self.degree, "degree", 1, 2))
        object.__setattr__(self, "penalties", as_grid(self.penalties, "penalties"))

    def _buying(self, fit: KrigedFit) -> tuple[str, Kernel, float]:
        return "leverage", self._kernels(fit.space)[0], FEATURE_PRECISION

    def _design_model(self, cube: Cube) -> backend.Model:
        return backend.leverage(cube.representative, leverage_settings(cube, self.degree))

    def _cube_of(self, space: Space) -> Cube | None:
        features = sum(space.levels) ** self.degree / self.degree
        fits = features * min(space.size, POOL_SIZE) <= MAX_FEATURE_VALUES
        return super()._cube_of(space) if fits else None

    def _blocks(self, factor: Factor) -> Floats:
        # A path through the blocks takes this product from one factor, or at degree 2 from two.
        codes = ridge_codes(factor, factor.grid)
        inner = (codes @ codes.T)[None]
        if self.degree == 1:
            return block([1, inner], [0, 1])
        return block([1, inner, inner], [0, 1, inner], [0, 0, 1])

    def _kernels(self, space: Space) -> list[Kernel]:
        return [partial(ridge_kernel, space, degree=self.degree)]

    @property
    def _nuggets(self) -> tuple[float, ...]:
        return tuple(self.penalties)

    def _named(self, kernel: int, nugget: float) -> dict[str, Any]:
        return {"penalty": nugget}


@dataclass(frozen=True)
class HammingGP(HammingGrid):
    """A Gaussian process with kernel ``exp(-distance / length)`` and an unknown constant mean.

    The distance counts the factors that differ; an ordered factor counts by the share of its
    range. Leave-one-out picks the length and the nugget before each purchase.

    Parameters
    ----------
    target : "effect" or "grid"
        As a design, it buys the run that most lowers the variance of all conditional effects, or
        of all cells.
    lengths, nuggets : list of float
        The grid that leave-one-out chooses from. Of tied points, the first wins.
    """

    target: Literal["effect", "grid"] = "effect"
    lengths: Sequence[float] = (8.0, 4.0, 2.0, 1.0, 0.5, 0.25)
    nuggets: Sequence[float] = (0.3, 0.03, 1e-3, 1e-6)

    def __post_init__(self) -> None:
        object.__setattr__(self, "lengths", as_grid(self.lengths, "lengths"))
        object.__setattr__(self, "nuggets", as_grid(self.nuggets, "nuggets"))
        check_grid(self.target, len(self.lengths) * len(self.nuggets))

    def _buying(self, fit: KrigedFit) -> tuple[str, Kernel, float]:
        return self.target, fit.kernel, fit.nugget

    def _design_model(self, cube: Cube) -> backend.Model:
        settings = gain_settings(settings_of(self, cube.factors), cube, self.target)
        return backend.kriging(cube.representative, settings)

    def _blocks(self, factor: Factor) -> Floats:
        points = factor.embedding(factor.grid)
        distances = ((points[:, None] - points) ** 2).sum(axis=2)
        return block([np.exp(distances / -np.array(self.lengths)[:, None, None])])

    def _kernels(self, space: Space) -> list[Kernel]:
        return [partial(hamming_kernel, space, length=length) for length in self.lengths]

    @property
    def _nuggets(self) -> tuple[float, ...]:
        return tuple(self.nuggets)

    def _named(self, kernel: int, nugget: float) -> dict[str, Any]:
        return {"length": self.lengths[kernel], "nugget": nugget}
