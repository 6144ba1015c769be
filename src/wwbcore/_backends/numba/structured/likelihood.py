"""Gaussian processes on a latent scale, each with its level and its amplitude integrated out.

The latent scale of a value y is log((1 + y / below) / (1 - y / (1 + above))).
"""

from typing import NamedTuple

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured import slots
from wwbcore._backends.numba.structured.kernel import Priors, Terms, covariances, main_variance
from wwbcore._backends.numba.structured.measurements import TrainingData
from wwbcore._checks import Floats

IMPOSSIBLE, NEARNESS = -1e30, 0.5
TERMS_PER_LOG = 16  # a longer product could overflow


class Warped(NamedTuple):
    floor: Floats  # 1 / below
    ceiling: Floats  # 1 / (1 + above)
    latent: Floats  # (entries, particles)
    slopes: Floats
    span: Floats  # of the latent scale, between the values 0 and 1
    log_slopes: Floats  # what the change of scale adds to the log likelihood


class NoiseTerms(NamedTuple):
    """Variances before the amplitude, and what the repeats say."""

    latent: Floats
    plain: Floats  # on the scale of the values
    block_shift: Floats
    errors: Floats  # of each entry, on the latent scale
    squares: Floats
    cost: Floats


class Factorised(NamedTuple):
    noise: NoiseTerms
    lower: Floats  # the Cholesky factor, with the reciprocals of its diagonal
    ones: Floats  # the constant, whitened
    white: Floats  # the latent values less their level, whitened
    level: Floats
    precision: Floats  # of the level
    squares: Floats
    log_determinant: Floats


@kernel
def warp(terms: Terms, data: TrainingData) -> Warped:
    means, dof = data.means, data.dof
    below, above = terms.values[slots.FLOOR], terms.values[slots.CEILING]
    if data.turned:
        below, above = above, below
    # Under a long tail, a near floor comes nearer, so that the bulk of the values is spread out.
    below = below * data.bulk ** np.minimum(np.maximum(-NEARNESS * np.log(below), 0), 1)
    floor, ceiling = 1 / below, 1 / (1 + above)
    latent, slopes = np.empty((len(means), len(floor))), np.empty((len(means), len(floor)))
    # With the level unknown, n values take n - 1 slopes: the two ends count half each.
    product = np.sqrt((1 + floor) * (1 - ceiling)) / (floor + ceiling)
    log_slopes = np.zeros(len(floor))
    for j, mean in enumerate(means):
        for p in range(len(floor)):
            up, down = 1 + mean * floor[p], 1 - mean * ceiling[p]
            latent[j, p], slopes[j, p] = up / down, (floor[p] + ceiling[p]) / (up * down)
        for p in range(len(floor)):
            latent[j, p] = np.log(latent[j, p])
            product[p] *= slopes[j, p]
        if dof[j] > 0:
            for p in range(len(floor)):
                log_slopes[p] += dof[j] * np.log(slopes[j, p])
        if (j + 1) % TERMS_PER_LOG == 0 or j + 1 == len(means):
            _take_logs(product, log_slopes)
    return Warped(floor, ceiling, latent, slopes, np.log((1 + floor) / (1 - ceiling)), log_slopes)


@kernel
def _take_logs(products: Floats, sums: Floats) -> None:
    for p in range(len(sums)):
        sums[p], products[p] = sums[p] + np.log(products[p]), 1


@kernel
def weigh_noise(priors: Priors, terms: Terms, data: TrainingData, warped: Warped) -> NoiseTerms:
    total, values, slopes = main_variance(priors, terms), terms.values, warped.slopes
    latent, plain = values[slots.NOISE] * total, values[slots.PLAIN_NOISE] * total / warped.span**2
    errors, squares, cost = np.empty(slopes.shape), np.zeros(len(total)), np.zeros(len(total))
    limits, weights, dof, scatter = (
        priors.plain_limit / warped.span**2,
        data.weights,
        data.dof,
        data.scatter,
    )
    for j in range(len(errors)):
        share = 1 / weights[j]
        for p in range(len(total)):
            # Plain noise follows the slope only so far, or a tight bound would excuse any value.
            stretch = slopes[j, p] ** 2 / (1 + slopes[j, p] ** 2 * limits[p])
            errors[j, p] = (latent[p] + plain[p] * stretch) * share
        if dof[j] > 0:
            for p in range(len(total)):
                variance = errors[j, p] * weights[j]
                squares[p] += slopes[j, p] ** 2 * scatter[j] / variance
                cost[p] += dof[j] * np.log(variance)
    return NoiseTerms(latent, plain, values[slots.BLOCK_SHIFT] * total, errors, squares, cost)


@kernel
def add_blocks_and_errors(
    priors: Priors, data: TrainingData, noise: NoiseTerms, first: int, rows: Floats
) -> None:
    """Complete the kernel's rows, from row ``first`` on. The errors take in the jitter."""
    block_of, shift, errors = data.blocks, noise.block_shift, noise.errors
    blocks = block_of.max() + 1 if len(block_of) else 0
    jitter = priors.jitter * np.sqrt(len(data.means) * (len(priors.levels) + 6))
    for a in range(first, first + len(rows)):
        if blocks > 1:
            # The shifts sum to zero, so that the process describes the mean block.
            for b in range(a + 1):
                share = (1 if block_of[a] == block_of[b] else 0) - 1 / blocks
                for p in range(rows.shape[2]):
                    rows[a - first, b, p] += share * shift[p]
        for p in range(rows.shape[2]):
            errors[a, p] += jitter * (1 + rows[a - first, a, p])
            rows[a - first, a, p] += errors[a, p]


@kernel
def _whiten(lower: Floats, ones: Floats, white: Floats) -> Floats:
    """Factorise in place, whiten both columns, and return the log determinant."""
    count = lower.shape[2]
    log_determinant, left, inverse = np.zeros(count), np.empty(count), np.empty(ones.shape)
    pivots, one, value = np.ones(count), np.empty(count), np.empty(count)
    for i in range(len(lower)):
        for p in range(count):
            one[p], value[p] = ones[i, p], white[i, p]
        for j in range(i + 1):
            for p in range(count):
                left[p] = lower[i, j, p]
            for k in range(j):
                for p in range(count):
                    left[p] -= lower[i, k, p] * lower[j, k, p]
            if j < i:
                for p in range(count):
                    lower[i, j, p] = left[p] * inverse[j, p]
                for p in range(count):
                    one[p] -= lower[i, j, p] * ones[j, p]
                    value[p] -= lower[i, j, p] * white[j, p]
        for p in range(count):
            inverse[i, p] = 1 / np.sqrt(left[p])
            pivots[p] *= left[p]
        for p in range(count):
            ones[i, p], white[i, p] = one[p] * inverse[i, p], value[p] * inverse[i, p]
        for p in range(count):
            lower[i, i, p] = inverse[i, p]
        if (i + 1) % TERMS_PER_LOG == 0 or i + 1 == len(lower):
            _take_logs(pivots, log_determinant)
    return log_determinant


@kernel
def factorise(priors: Priors, terms: Terms, data: TrainingData, warped: Warped) -> Factorised:
    n, noise = len(data.means), weigh_noise(priors, terms, data, warped)
    lower = covariances(priors, terms, terms, np.zeros(n, np.int64), np.arange(1, n + 1))
    add_blocks_and_errors(priors, data, noise, 0, lower)
    ones, white = np.ones(warped.latent.shape), warped.latent.copy()
    log_determinant, squares = _whiten(lower, ones, white), noise.squares.copy()
    precision, level = np.full(len(squares), 0.0 if n else 1.0), np.zeros(len(squares))
    for j in range(n):
        for p in range(len(level)):
            precision[p] += ones[j, p] ** 2
            level[p] += ones[j, p] * white[j, p]
    level /= precision
    for j in range(n):
        for p in range(len(level)):
            white[j, p] -= level[p] * ones[j, p]
            squares[p] += white[j, p] ** 2
    return Factorised(noise, lower, ones, white, level, precision, squares, log_determinant)


@kernel
def log_likelihoods(priors: Priors, terms: Terms, data: TrainingData, warped: Warped) -> Floats:
    """Return each particle's, up to a constant. Equal values favour none."""
    found, log_slopes = np.zeros(terms.values.shape[1]), warped.log_slopes
    if data.range == 0:
        return found
    noise, _, _, _, _, precision, squares, log_determinant = factorise(priors, terms, data, warped)
    dof, of_repeats = len(data.means) - 1 + data.dof.sum(), noise.cost
    for p in range(len(found)):
        cost = log_determinant[p] + of_repeats[p] + dof * np.log(squares[p]) + np.log(precision[p])
        found[p] = log_slopes[p] - cost / 2 if np.isfinite(cost) else IMPOSSIBLE
    return found
