"""Gaussian processes on a hidden scale, each with its level and its amplitude integrated out.

The hidden scale of a value y is log((1 + y / below) / (1 - y / (1 + above))).
"""

from typing import NamedTuple

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured import slots
from wwbcore._backends.numba.structured.kernel import Priors, Terms, covariances, main_variance
from wwbcore._backends.numba.structured.measurements import Entries
from wwbcore._checks import Floats

IMPOSSIBLE = -1e30


class Warped(NamedTuple):
    hidden: Floats  # (entries, particles)
    slopes: Floats
    span: Floats  # of the hidden scale, between the values 0 and 1
    log_slopes: Floats  # what the change of scale adds to the log likelihood


class NoiseTerms(NamedTuple):
    """Variances before the amplitude, and what the repeats say."""

    hidden: Floats
    plain: Floats  # on the scale of the values
    block_shift: Floats
    errors: Floats  # of each entry, on the hidden scale
    squares: Floats
    cost: Floats


@kernel
def warp(terms: Terms, data: Entries) -> Warped:
    n, count = len(data.means), terms.values.shape[1]
    warped = Warped(np.empty((n, count)), np.empty((n, count)), np.empty(count), np.empty(count))
    for p in range(count):
        floor, ceiling = 1 / terms.values[slots.FLOOR, p], 1 / (1 + terms.values[slots.CEILING, p])
        warped.span[p] = np.log((1 + floor) / (1 - ceiling))
        # With the level unknown, n values take n - 1 slopes: the two ends count half each.
        total = -0.5 * np.log((floor + ceiling) ** 2 / ((1 + floor) * (1 - ceiling)))
        for j in range(n):
            up, down = 1 + data.means[j] * floor, 1 - data.means[j] * ceiling
            warped.hidden[j, p], warped.slopes[j, p] = (
                np.log(up / down),
                (floor + ceiling) / (up * down),
            )
            total += (1 + data.freedom[j]) * np.log(warped.slopes[j, p])
        warped.log_slopes[p] = total
    return warped


@kernel
def weigh_noise(priors: Priors, terms: Terms, data: Entries, warped: Warped) -> NoiseTerms:
    total, values, slopes = main_variance(priors, terms), terms.values, warped.slopes
    hidden, plain = values[slots.NOISE] * total, values[slots.PLAIN_NOISE] * total / warped.span**2
    errors, squares, cost = np.empty(slopes.shape), np.zeros(len(total)), np.zeros(len(total))
    for j in range(len(errors)):
        for p in range(len(total)):
            # Plain noise follows the slope only so far, or a tight bound would excuse any value.
            stretch = 1 / (1 / slopes[j, p] ** 2 + priors.plain_limit / warped.span[p] ** 2)
            errors[j, p] = (hidden[p] + plain[p] * stretch) / data.weights[j]
        if data.freedom[j] > 0:
            for p in range(len(total)):
                variance = errors[j, p] * data.weights[j]
                squares[p] += slopes[j, p] ** 2 * data.scatter[j] / variance
                cost[p] += data.freedom[j] * np.log(variance)
    return NoiseTerms(hidden, plain, values[slots.BLOCK_SHIFT] * total, errors, squares, cost)


@kernel
def add_blocks_and_errors(
    priors: Priors, data: Entries, noise: NoiseTerms, first: int, rows: Floats
) -> None:
    """Complete the kernel's rows, from row ``first`` on. The errors take in the jitter."""
    blocks = data.blocks.max() + 1
    jitter = priors.jitter * np.sqrt(len(data.means) * (len(priors.levels) + 6))
    for a in range(first, first + len(rows)):
        if blocks > 1:
            # The shifts sum to zero, so that the process describes the mean block.
            for b in range(a + 1):
                share = (1 if data.blocks[a] == data.blocks[b] else 0) - 1 / blocks
                for p in range(rows.shape[2]):
                    rows[a - first, b, p] += share * noise.block_shift[p]
        for p in range(rows.shape[2]):
            noise.errors[a, p] += jitter * (1 + rows[a - first, a, p])
            rows[a - first, a, p] += noise.errors[a, p]


@kernel
def _whiten(lower: Floats, ones: Floats, white: Floats) -> Floats:
    """Apply the inverse Cholesky factor to both columns, and return the log determinant."""
    count = lower.shape[2]
    log_determinant, left, inverse = np.zeros(count), np.empty(count), np.empty(ones.shape)
    for i in range(len(lower)):
        for j in range(i + 1):
            for p in range(count):
                left[p] = lower[i, j, p]
            for k in range(j):
                for p in range(count):
                    left[p] -= lower[i, k, p] * lower[j, k, p]
            if j < i:
                for p in range(count):
                    entry = left[p] * inverse[j, p]
                    lower[i, j, p] = entry
                for p in range(count):
                    ones[i, p] -= lower[i, j, p] * ones[j, p]
                for p in range(count):
                    white[i, p] -= lower[i, j, p] * white[j, p]
        for p in range(count):
            inverse[i, p] = 1 / np.sqrt(left[p])
            log_determinant[p] += np.log(left[p])
            ones[i, p] *= inverse[i, p]
            white[i, p] *= inverse[i, p]
    return log_determinant


@kernel
def log_likelihoods(priors: Priors, terms: Terms, data: Entries, warped: Warped) -> Floats:
    """Return each particle's, up to a constant. Equal values favour none."""
    n, found = len(data.means), np.zeros(terms.values.shape[1])
    if data.range == 0:
        return found
    noise = weigh_noise(priors, terms, data, warped)
    lower = covariances(priors, terms, terms, np.zeros(n, np.int64), np.arange(1, n + 1))
    add_blocks_and_errors(priors, data, noise, 0, lower)
    ones, white = np.ones(warped.hidden.shape), warped.hidden.copy()
    log_determinant, freedom = _whiten(lower, ones, white), n - 1 + data.freedom.sum()
    for p in range(len(found)):
        precision, cross, squares = 0.0, 0.0, noise.squares[p]
        for j in range(n):
            precision += ones[j, p] ** 2
            cross += ones[j, p] * white[j, p]
        for j in range(n):
            squares += (white[j, p] - cross / precision * ones[j, p]) ** 2
        cost = log_determinant[p] + noise.cost[p] + freedom * np.log(squares) + np.log(precision)
        found[p] = warped.log_slopes[p] - cost / 2 if np.isfinite(cost) else IMPOSSIBLE
    return found
