"""What the backends are handed for the controls on a cube: grids, gains and tolerances."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from wwbcore._checks import Floats, Masks
from wwbcore._space.cube import Cube
from wwbcore._space.masks import masks_to_bits
from wwbcore._tables.transforms import walsh_transform

# Up to here, the GP's gain is summed over the cube with its classes merged. That takes a matrix
# over all classes, so larger cubes are summed as if no rule applied.
MAX_MERGED_FACTORS = 10

INTERCEPT_PRECISION = 1e-8
FEATURE_PRECISION = 0.01
LOSS_TIE = 1e-7
LOSS_FLOOR = 1e-14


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
    loss_tie: float = LOSS_TIE
    loss_floor: float = LOSS_FLOOR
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


def fit_settings(profiles: Floats, spectra: Floats, nuggets: tuple[float, ...]) -> KrigingSettings:
    """Take each kernel by distance and by Walsh order, for an estimator that buys nothing."""
    return KrigingSettings(
        profiles,
        spectra,
        np.array(nuggets),
        pool=np.empty(0, np.int64),
        order_weights=np.zeros(profiles.shape[1]),
        gain_profiles=np.zeros_like(profiles),
        gain_matrices=np.empty((0, 0, 0)),
        kernel_means=np.empty((len(profiles), 0)),
        sampled=False,
    )


def gain_settings(settings: KrigingSettings, cube: Cube, target: str) -> KrigingSettings:
    """Add what the GP's design needs to lower the variance of all effects, or of all cells."""
    d = cube.n_factors
    # An order-k Walsh function changes by 2 along k of every d edges.
    weights = cube.size * (2.0 * np.arange(d + 1) if target == "effect" else np.ones(d + 1))
    settings = settings._replace(
        pool=cube.pool,
        order_weights=weights,
        gain_profiles=(weights * settings.spectra**2)[:, 1:] @ krawtchouk(d)[1:],
        kernel_means=np.repeat(settings.spectra[:, :1], len(cube.pool), axis=1),
        sampled=cube.sampled,
    )
    return _merged(settings, cube) if cube.rules and d <= MAX_MERGED_FACTORS else settings


def _merged(settings: KrigingSettings, cube: Cube) -> KrigingSettings:
    """Work out Q = K L K for the kernel that gives a whole class one value."""
    distance = np.bitwise_count(cube.pool[:, None] ^ cube.representative)
    weights = settings.order_weights[np.bitwise_count(np.arange(1, cube.size))]
    matrices, means = [], []
    for profile in settings.profiles:
        coefficients = walsh_transform(profile[distance])
        means.append(coefficients[:, 0])
        matrices.append((coefficients[:, 1:] * weights) @ coefficients[:, 1:].T)
    return settings._replace(gain_matrices=np.array(matrices), kernel_means=np.array(means))


def leverage_settings(cube: Cube, degree: int) -> LeverageSettings:
    codes = 2.0 * masks_to_bits(cube.pool, cube.n_factors).T - 1
    first, second = np.triu_indices(cube.n_factors if degree == 2 else 0, 1)
    features = np.vstack([np.ones_like(codes[0]), codes, codes[first] * codes[second]])
    features[0] /= math.sqrt(INTERCEPT_PRECISION)
    features[1:] /= math.sqrt(FEATURE_PRECISION)
    return LeverageSettings(cube.pool, np.ascontiguousarray(features))
