"""The Hamming GP's design: buy the mask whose measurement removes the most variance.

A candidate c gains N(c) / (C(c, c) + nugget), where N(c) = C(., c)' L C(., c). A measurement
subtracts g g' / var from C, with g = C(., measured). N and the diagonal follow that step using only
the rows of K and of Q = K L K at measured masks, so C itself is never formed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.kriging.contrasts import Contrasts, row_start
from wwbcore._backends.numba.kriging.pool import first_best
from wwbcore._backends.numba.tables.masks import factors_on
from wwbcore._backends.numba.tables.transforms import WALSH, convolve, transform
from wwbcore._backends.numba.threads import checkpoint
from wwbcore._checks import Floats, Masks

TRUSTED, ROUNDING = 1e-5, 1e-12  # as shares of the prior's N


class VarianceGain:
    """The candidates' gains at one grid point."""

    def __init__(self, factors: int, representative: Masks, settings: Any, point: int) -> None:
        self._factors, self._representative = factors, representative
        self._settings, self._point = settings, point
        self._kernel, nugget = divmod(point, len(settings.nuggets))
        self._nugget, self._profile = settings.nuggets[nugget], settings.profiles[self._kernel]
        # Q is a matrix over the pool where classes merge masks, and else a function of distance.
        self._merged = settings.gain_matrices.size > 0
        self._q_matrix = settings.gain_matrices[self._kernel] if self._merged else np.empty((0, 0))
        self._q_profile = settings.gain_profiles[self._kernel]
        self._size = 0

    def best(self, contrasts: Contrasts, positions: Masks, open_masks: NDArray[np.uint8]) -> int:
        """Choose a mask. ``positions`` are those of the measured masks in the pool."""
        settings, pool = self._settings, self._settings.pool
        u, precisions = contrasts.u[:, self._point], contrasts.precisions[:, self._point]
        matrices = pool, self._profile, self._q_profile, self._q_matrix, self._nugget
        if self._size == 0:
            means = settings.kernel_means[self._kernel]
            self._moments, self._size = _start(*matrices, means, positions[0]), 1
        while self._size < len(positions):
            checkpoint()
            _advance(*matrices, u, precisions, positions[: self._size + 1], self._moments)
            self._size += 1

        spread, mean, variance = self._moments
        constant = settings.order_weights[0] * mean * mean
        noisy = np.maximum(variance + self._nugget, settings.variance_floor)
        first = first_best(pool, open_masks, (spread + constant) / noisy, settings.gain_tie)
        scale = self._q_matrix[positions[0], positions[0]] if self._merged else self._q_profile[0]
        if settings.sampled or spread[first] > TRUSTED * scale:
            return int(pool[first])

        # As the cube fills, N is what is left of a long subtraction. Recompute those that may win.
        rounding = ROUNDING * scale
        rival = (
            (spread[first] - rounding + constant[first]) / noisy[first] * (1 - settings.gain_tie)
        )
        contends = ((spread + rounding + constant) / noisy >= rival) & (open_masks[pool] != 0)
        gains = np.full(len(pool), -np.inf)
        for c in np.flatnonzero(contends):
            checkpoint()
            exact = self._exact_spread(u, precisions, pool[positions], pool[c])
            gains[c] = (exact + constant[c]) / noisy[c]
        return int(pool[first_best(pool, open_masks, gains, settings.gain_tie)])

    def _exact_spread(self, u: Floats, precisions: Floats, masks: Masks, candidate: int) -> float:
        """Return N(c) without its constant term, from the Walsh coefficients of C(., c)."""
        cross = self._profile[np.bitwise_count(masks ^ candidate)]
        cross -= self._profile[np.bitwise_count(masks ^ masks[0])]
        cross[0] -= self._nugget
        column = np.zeros(2**self._factors)
        column[candidate] = 1
        column[masks[0]] -= 1
        np.subtract.at(column, masks, _solve(u, precisions, cross))
        convolve(column, self._settings.spectra[self._kernel])
        if self._merged:
            column = column[self._representative]
        transform(column, WALSH)
        weights = self._settings.order_weights[np.bitwise_count(np.arange(1, len(column)))]
        return float(np.sum(weights * (column[1:] / len(column)) ** 2))


@kernel
def _solve(u: Floats, precisions: Floats, x: Floats) -> Floats:
    """Return P x at one grid point, where P is that of the first ``len(x)`` masks."""
    out = np.zeros(len(x))
    for n in range(1, len(x)):
        start, slope = row_start(n), 0.0
        for i in range(n + 1):
            slope += u[start + i] * x[i]
        for i in range(n + 1):
            out[i] += slope * precisions[n] * u[start + i]
    return out


@kernel
def _combine(
    pool: Masks, profile: Floats, matrix: Floats, positions: Masks, weights: Floats
) -> Floats:
    """Sum the rows at ``positions`` of ``matrix`` or, if it is empty, of a kernel by distance."""
    total = np.zeros(len(pool))
    for i in range(len(weights)):
        at, weight = positions[i], weights[i]
        if len(matrix):
            for c in range(len(pool)):
                total[c] += weight * matrix[at, c]
        else:
            for c in range(len(pool)):
                total[c] += weight * profile[factors_on(pool[at] ^ pool[c])]
    return total


@kernel
def _start(
    pool: Masks,
    profile: Floats,
    q_profile: Floats,
    q_matrix: Floats,
    nugget: float,
    means: Floats,
    first: int,
) -> Floats:
    """Return N without its constant term, the mean of C(., c), and C(c, c).

    After one measurement, C is the covariance of differences from it.
    """
    moments = np.empty((3, len(pool)))
    for c in range(len(pool)):
        distance = factors_on(pool[first] ^ pool[c])
        if len(q_matrix):
            moments[0, c] = q_matrix[c, c] - 2 * q_matrix[first, c] + q_matrix[first, first]
        else:
            moments[0, c] = 2 * (q_profile[0] - q_profile[distance])
        moments[1, c] = means[c] - means[first] - profile[distance] + profile[0] + nugget
        moments[2, c] = 2 * (profile[0] - profile[distance]) + nugget
    return moments


@kernel
def _advance(
    pool: Masks,
    profile: Floats,
    q_profile: Floats,
    q_matrix: Floats,
    nugget: float,
    u: Floats,
    precisions: Floats,
    positions: Masks,
    moments: Floats,
) -> None:
    """Take the last of ``positions`` into account."""
    n, first, no_matrix = len(positions) - 1, positions[0], q_matrix[:0]
    contrast = u[row_start(n) : row_start(n + 1)].copy()
    g = _combine(pool, profile, no_matrix, positions, contrast)
    # b = K L g. Then C L g is b less what kriging would predict for it from the earlier masks.
    b = _combine(pool, q_profile, q_matrix, positions, contrast)
    at_measured, g_spread = np.empty(n + 1), 0.0
    for i in range(n + 1):
        at_measured[i] = b[positions[i]]
        g_spread += contrast[i] * at_measured[i]
    weights = _solve(u, precisions, at_measured[:n])
    fit = _combine(pool, profile, no_matrix, positions, weights)

    # Both are differences from the first measurement, whose own noise counts.
    g_level, b_level = g[first] + contrast[0] * nugget, b[first] - fit[first] - weights[0] * nugget
    g_mean = moments[1, positions[n]]
    for c in range(len(pool)):
        covariance = g[c] - g_level
        slope = covariance * precisions[n]
        moments[0, c] -= slope * (2 * (b[c] - fit[c] - b_level) - slope * g_spread)
        moments[1, c] -= slope * g_mean
        moments[2, c] -= slope * covariance
