"""The paper's controls: two ridges and the Hamming GP, with their grids and tolerances."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import MAX_MEASUREMENTS, Floats, Masks, as_integer, as_values
from wwbcore._space.cube import Model, Space
from wwbcore._space.masks import masks_to_bits
from wwbcore._space.rules import Rule
from wwbcore._tables.effects import walsh_transform

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel

MAX_GRID_POINTS = 256
MAX_GRID_VALUES = 24 * MAX_MEASUREMENTS**2
# Below this nugget, rounding in a kernel of size 1 would outweigh it.
GRID_RANGE = (1e-12, 1e12)
# Up to here, the GP's gain is summed over the cube with its classes merged. That takes a matrix
# over all classes, so larger cubes are summed as if no rule applied.
MAX_MERGED_FACTORS = 10

INTERCEPT_PRECISION = 1e-8
FEATURE_PRECISION = 0.01


class KrigingSettings(NamedTuple):
    """See ``cpp/include/wwb/settings.hpp``."""

    profiles: Floats
    spectra: Floats
    nuggets: Floats
    pool: Masks
    order_weights: Floats
    gain_profiles: Floats
    gain_matrices: Floats
    kernel_means: Floats
    sampled: bool
    loss_tie: float = 1e-7
    loss_floor: float = 1e-14
    gain_tie: float = 1e-7
    variance_floor: float = 1e-12


class LeverageSettings(NamedTuple):
    pool: Masks
    features: Floats
    tie: float = 1e-10


@cache
def krawtchouk(d: int) -> Floats:
    """Entry (k, h) sums the Walsh functions of order k at a mask with h factors on."""
    return np.array(
        [
            [
                sum((-1) ** j * math.comb(h, j) * math.comb(d - h, k - j) for j in range(k + 1))
                for h in range(d + 1)
            ]
            for k in range(d + 1)
        ],
        dtype=float,
    )


def _as_grid(values: Sequence[float], name: str) -> tuple[float, ...]:
    grid = np.atleast_1d(as_values(values, name))
    low, high = GRID_RANGE
    if grid.ndim != 1 or not 1 <= grid.size <= MAX_GRID_POINTS:
        raise ValueError(f"{name} must be a list of 1 to {MAX_GRID_POINTS} numbers")
    if grid.min() < low or grid.max() > high:
        raise ValueError(f"{name} must be positive, from {low:g} to {high:g}, got {grid.tolist()}")
    return tuple(grid.tolist())


class _Kriging(Model):
    """Kernels of Hamming distance times nuggets, of which leave-one-out picks one pair."""

    _max_factors: ClassVar[int] = 20
    _pooled: ClassVar[bool] = True

    @abstractmethod
    def _grid(self, d: int) -> tuple[Floats, Floats, Floats]:
        """Return each kernel by distance and by Walsh order, and the nuggets."""

    @property
    @abstractmethod
    def _points(self) -> int: ...

    @abstractmethod
    def _point(self, index: int) -> dict[str, float]: ...

    @property
    def _max_measurements(self) -> int:
        # Memory goes with the grid's points times the square of the measurements.
        return min(MAX_MEASUREMENTS, math.isqrt(MAX_GRID_VALUES // self._points))

    def _fit_settings(self, d: int) -> KrigingSettings:
        profiles, spectra, nuggets = self._grid(d)
        return KrigingSettings(
            profiles,
            spectra,
            nuggets,
            pool=np.empty(0, np.int64),
            order_weights=np.zeros(d + 1),
            gain_profiles=np.zeros_like(profiles),
            gain_matrices=np.empty((0, 0, 0)),
            kernel_means=np.empty((len(profiles), 0)),
            sampled=False,
        )

    def _estimator(self, space: Space) -> BackendModel:
        d = space.n_factors
        return backend().kriging(d, space.representative, self._fit_settings(d))

    def _parameters(self, space: Space, masks: Masks, values: Floats, seed: int) -> dict[str, Any]:
        d = space.n_factors
        point, error, amplitude, _ = backend().kriging_fit(
            d, self._fit_settings(d), masks, values, False
        )
        return {**self._point(point), "loo_mse": error * error, "amplitude": amplitude}

    def _std(self, space: Space, masks: Masks, values: Floats, seed: int) -> Floats:
        d = space.n_factors
        *_, amplitude, variance = backend().kriging_fit(
            d, self._fit_settings(d), masks, values, True
        )
        return amplitude * np.sqrt(np.maximum(variance, 0))


@dataclass(frozen=True)
class Ridge(_Kriging):
    """Ridge regression on the -1/+1 codes (degree 1), or on those and their pair products.

    The intercept is free, and leave-one-out picks the penalty. As a design it ignores the values
    and buys the mask of greatest leverage.
    """

    degree: int = 2
    penalties: Sequence[float] = (10.0, 1.0, 0.1, 1e-3, 1e-5)

    _adaptive: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", as_integer(self.degree, "degree", 1, 2))
        object.__setattr__(self, "penalties", _as_grid(self.penalties, "penalties"))

    def _grid(self, d: int) -> tuple[Floats, Floats, Floats]:
        spectra = np.zeros((1, d + 1))
        spectra[0, 1 : self.degree + 1] = 1
        return spectra @ krawtchouk(d), spectra, np.array(self.penalties)

    @property
    def _points(self) -> int:
        return len(self.penalties)

    def _point(self, index: int) -> dict[str, float]:
        return {"penalty": self.penalties[index]}

    def _design(self, space: Space) -> BackendModel:
        codes = 2.0 * masks_to_bits(space.pool, space.n_factors).T - 1
        first, second = np.triu_indices(space.n_factors if self.degree == 2 else 0, 1)
        features = np.vstack([np.ones_like(codes[0]), codes, codes[first] * codes[second]])
        features[0] /= math.sqrt(INTERCEPT_PRECISION)
        features[1:] /= math.sqrt(FEATURE_PRECISION)
        settings = LeverageSettings(space.pool, np.ascontiguousarray(features))
        return backend().leverage(space.n_factors, space.representative, settings)


@dataclass(frozen=True)
class HammingGP(_Kriging):
    """A Gaussian process with kernel ``exp(-hamming / length)`` and an unknown constant mean.

    Leave-one-out picks the length and the nugget before each purchase. As a design it buys the
    mask that most lowers the variance of all conditional effects, or of all cells (``"grid"``).
    """

    target: Literal["effect", "grid"] = "effect"
    lengths: Sequence[float] = (8.0, 4.0, 2.0, 1.0, 0.5, 0.25)
    nuggets: Sequence[float] = (0.3, 0.03, 1e-3, 1e-6)

    def __post_init__(self) -> None:
        if self.target not in ("effect", "grid"):
            raise ValueError(f"target must be 'effect' or 'grid', got {self.target!r}")
        object.__setattr__(self, "lengths", _as_grid(self.lengths, "lengths"))
        object.__setattr__(self, "nuggets", _as_grid(self.nuggets, "nuggets"))
        if self._points > MAX_GRID_POINTS:
            raise ValueError(
                f"a grid may have at most {MAX_GRID_POINTS} points, got {self._points}"
            )

    def _grid(self, d: int) -> tuple[Floats, Floats, Floats]:
        steps, rate = np.arange(d + 1), 1 / np.array(self.lengths)[:, None]
        # Each factor contributes (1 + rho)/2 to the constant and (1 - rho)/2 to its own code.
        odd = -np.expm1(-rate) / 2
        return np.exp(-steps * rate), (1 - odd) ** (d - steps) * odd**steps, np.array(self.nuggets)

    @property
    def _points(self) -> int:
        return len(self.lengths) * len(self.nuggets)

    def _point(self, index: int) -> dict[str, float]:
        length, nugget = divmod(index, len(self.nuggets))
        return {"length": self.lengths[length], "nugget": self.nuggets[nugget]}

    def _design(self, space: Space) -> BackendModel:
        d = space.n_factors
        if space.rules and d <= MAX_MERGED_FACTORS:
            settings = _merged_settings(self, d, space.rules)
        else:
            settings = self._design_settings(space)
        return backend().kriging(d, space.representative, settings)

    def _design_settings(self, space: Space) -> KrigingSettings:
        d = space.n_factors
        settings = self._fit_settings(d)
        # An order-k Walsh function changes by 2 along k of every d edges.
        weights = space.size * (
            2.0 * np.arange(d + 1) if self.target == "effect" else np.ones(d + 1)
        )
        return settings._replace(
            pool=space.pool,
            order_weights=weights,
            gain_profiles=(weights * settings.spectra**2)[:, 1:] @ krawtchouk(d)[1:],
            kernel_means=np.repeat(settings.spectra[:, :1], len(space.pool), axis=1),
            sampled=space.sampled,
        )


@lru_cache(maxsize=8)
def _merged_settings(model: HammingGP, d: int, rules: tuple[Rule, ...]) -> KrigingSettings:
    """Work out Q = K L K for the kernel that gives a whole class one value."""
    space = Space(d, rules)
    settings = model._design_settings(space)
    distance = np.bitwise_count(space.pool[:, None] ^ space.representative)
    weights = settings.order_weights[np.bitwise_count(np.arange(1, space.size))]
    matrices, means = [], []
    for profile in settings.profiles:
        coefficients = walsh_transform(profile[distance])
        means.append(coefficients[:, 0])
        matrices.append((coefficients[:, 1:] * weights) @ coefficients[:, 1:].T)
    return settings._replace(gain_matrices=np.array(matrices), kernel_means=np.array(means))
