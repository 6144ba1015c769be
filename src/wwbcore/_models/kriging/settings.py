"""What the backends are handed for the controls on a cube: grids, gains and tolerances."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import matrix_power
from numpy.typing import ArrayLike

from wwbcore._checks import Floats, Masks
from wwbcore._models.kriging.kernels import ridge_codes
from wwbcore._space.cube import Cube

# Up to here, the GP's gain is summed over the cube with its classes merged. That takes a matrix
# over all classes, so larger cubes are summed as if no rule applied.
MAX_MERGED_CELLS = 2**10

INTERCEPT_PRECISION = 1e-8
FEATURE_PRECISION = 0.01
LOSS_TIE = 1e-7
LOSS_FLOOR = 1e-14


class ProductKernels(NamedTuple):
    """See ``cpp/include/wwb/settings.hpp``, for these and the settings below."""

    blocks: Floats
    profiles: Floats
    spectra: Floats


class KrigingSettings(NamedTuple):
    levels: Masks
    kernels: ProductKernels
    nuggets: Floats
    pool: Masks
    weights: ProductKernels
    gains: ProductKernels
    gain_matrices: Floats
    kernel_means: Floats
    mean_weight: float = 0.0
    sampled: bool = False
    loss_tie: float = LOSS_TIE
    loss_floor: float = LOSS_FLOOR
    gain_tie: float = 1e-7
    variance_floor: float = 1e-12


class LeverageSettings(NamedTuple):
    levels: Masks
    pool: Masks
    features: Floats
    tie: float = 1e-10


def block(*rows: Sequence[ArrayLike]) -> Floats:
    """Write square matrices along two last axes. Their entries are broadcast together."""
    entries = np.broadcast_arrays(*chain(*rows))
    return np.stack(entries, axis=-1, dtype=float).reshape(*entries[0].shape, len(rows), -1)


def product_kernels(by_factor: Sequence[Floats]) -> ProductKernels:
    """Take each factor's blocks, as ``(kernels, levels, levels, states, states)``."""
    d, widest = len(by_factor), max(own.shape[1] for own in by_factor)
    count, *_, states = by_factor[0].shape
    blocks = np.zeros((count, d, widest, widest, states, states))
    for factor, own in enumerate(by_factor):
        blocks[:, factor, : own.shape[1], : own.shape[1]] = own
    if widest > 2:
        return ProductKernels(blocks, np.empty((count, 0)), np.empty((count, 0)))

    # All factors of two levels are alike, so a product depends on how many of each block it has.
    def by_count(others: Floats, counted: Floats) -> Floats:
        products = [matrix_power(counted, k) @ matrix_power(others, d - k) for k in range(d + 1)]
        return np.column_stack([product[:, 0, -1] for product in products])

    same, unlike = blocks[:, 0, 0, 0], blocks[:, 0, 0, 1]
    spectra = by_count((same + unlike) / 2, (same - unlike) / 2)
    return ProductKernels(blocks, by_count(same, unlike), spectra)


def fit_settings(by_factor: Sequence[Floats], nuggets: Sequence[float]) -> KrigingSettings:
    """Return the settings of an estimator. Its pool is empty, so it reads none of the design's."""
    levels, kernels = np.array([own.shape[1] for own in by_factor]), product_kernels(by_factor)
    pool, means = np.empty(0, np.int64), np.empty((len(kernels.blocks), 0))
    return KrigingSettings(
        levels, kernels, np.array(nuggets), pool, kernels, kernels, np.empty((0, 0, 0)), means
    )


def gain_settings(settings: KrigingSettings, cube: Cube, target: str) -> KrigingSettings:
    """Add what the GP's design needs to lower the variance of all effects, or of all cells."""
    kernels = [settings.kernels.blocks[:, f, :n, :n, 0, 0] for f, n in enumerate(cube.levels)]
    weights = [_weight_block(count, target) for count in cube.levels]
    gains = [
        np.einsum("kab,bcij,kcd->kadij", kernel, weight, kernel, optimize=True)
        for kernel, weight in zip(kernels, weights, strict=True)
    ]
    codes = zip(kernels, np.unravel_index(cube.pool, cube.levels), strict=True)
    means = np.prod([kernel.mean(axis=2)[:, column] for kernel, column in codes], axis=0)
    settings = settings._replace(
        pool=cube.pool,
        weights=product_kernels([weight[None] for weight in weights]),
        gains=product_kernels(gains),
        kernel_means=np.ascontiguousarray(means),
        mean_weight=float(cube.size if target == "grid" else 0),
        sampled=cube.sampled,
    )
    if not cube.rules or cube.size > MAX_MERGED_CELLS:
        return settings
    matrices, merged_means = zip(
        *(_merged(own, cube, target) for own in zip(*kernels, strict=True)), strict=True
    )
    return settings._replace(gain_matrices=np.array(matrices), kernel_means=np.array(merged_means))


def _weight_block(count: int, target: str) -> Floats:
    """Return a factor's part in L, which is a sum with one term that centres each factor.

    For effects, x' L x sums over factors the squared change between two levels, averaged over the
    pairs of levels and weighted so that every factor counts alike. For cells, it sums the squared
    deviations from the mean, since centring each factor after averaging those before it telescopes.
    """
    identity, mean = np.eye(count), np.full((count, count), 1 / count)
    if target == "grid":
        return block([mean, identity - mean], [0, identity])
    return block([identity, (identity - mean) * count / (count - 1)], [0, identity])


def _merged(by_factor: Sequence[Any], cube: Cube, target: str) -> tuple[Floats, Floats]:
    """Return Q = K L K and the means of K, for the kernel that gives a whole class one value."""
    rows = reduce(np.kron, by_factor)[np.ix_(cube.pool, cube.representative)]
    means = rows.mean(axis=1)
    weighted = centred = rows - means[:, None]
    if target == "effect":
        tables, along = centred.reshape(-1, *cube.levels), enumerate(cube.levels, 1)
        terms = ((tables - tables.mean(axis, keepdims=True)) * n / (n - 1) for axis, n in along)
        weighted = reduce(np.add, terms).reshape(centred.shape)
    return centred @ weighted.T, means


def leverage_settings(cube: Cube, degree: int) -> LeverageSettings:
    columns = np.unravel_index(cube.pool, cube.levels)
    mains = [codes.T for codes in map(ridge_codes, cube.factors, columns)]
    pairs = [np.concatenate(a[:, None] * b) for a, b in combinations(mains, 2) if degree == 2]
    features = np.vstack([np.ones(len(cube.pool)), *mains, *pairs])
    features[0] /= math.sqrt(INTERCEPT_PRECISION)
    features[1:] /= math.sqrt(FEATURE_PRECISION)
    return LeverageSettings(np.array(cube.levels), cube.pool, np.ascontiguousarray(features))
