"""The Hamming GP's design: buy the mask whose measurement removes the most variance.

A candidate c gains M(c, c) / (C(c, c) + nugget), where C is the posterior covariance and M = C L C.
Measuring m, whose value has the variance v, is a step of Cholesky's factorisation::

    e = C(., m) / sqrt(v)                         C becomes C - e e'
    t = M(., m) / sqrt(v) - e M(m, m) / (2 v)     M becomes M - e t' - t e'

Only the diagonals are kept up to date. Column m is made from the prior's and the earlier steps.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.kriging.contrasts import CONTRASTS, Fit, extend, row_start
from wwbcore._backends.numba.kriging.pool import first_best, position_in
from wwbcore._backends.numba.kriging.product_kernels import convolve, kernel_diagonal, kernel_row
from wwbcore._checks import Flags, Floats, Masks

TRUSTED, ROUNDING = 1e-5, 1e-12  # as shares of the prior's M
MOST_NUMBERS = 2**27  # beyond these, grid points have to share their slots


class Gains(NamedTuple):
    """What is followed at the grid points that have won. The first axis is a point's slot."""

    points: Masks
    counts: Masks  # of the measurements that are accounted for
    priors: Floats  # the size of M's rounding
    first: Floats  # the first measurement's rows of K and Q, and the means of C's columns after it
    steps: Floats  # e and t of each later measurement
    diagonals: Floats  # of M and of C

    @classmethod
    def empty(cls, settings: Any, fit: Fit) -> "Gains":
        step = len(fit.masks), 2, len(settings.pool)
        slots = min(MOST_NUMBERS // (math.prod(step) + 1) + 1, len(fit.losses))
        points, counts = np.zeros((2, slots), np.int64)
        first, diagonals = np.empty((slots, 3, step[2])), np.empty((slots, *step[1:]))
        return cls(points, counts, np.empty(slots), first, np.empty((slots, *step)), diagonals)


@kernel
def set_mask(fit: Fit, gains: Gains, n: int, mask: int) -> None:
    """What was worked out for an earlier sequence holds for as long as the masks are the same."""
    if fit.masks[n] != mask:
        fit.masks[n], fit.counts[CONTRASTS] = mask, min(fit.counts[CONTRASTS], n)
        for slot, count in enumerate(gains.counts):
            gains.counts[slot] = 0 if count > n else count


@kernel
def choose(
    settings: Any,
    classes: Masks,
    fit: Fit,
    gains: Gains,
    count: int,
    point: int,
    open_masks: NDArray[np.uint8],
    stop: Flags,
) -> int:
    """Return the mask to buy after ``count`` masks, of which the last may have no values yet."""
    pool, slot, tie = settings.pool, point % len(gains.points), settings.gain_tie
    gain, noisy = np.zeros(len(pool)), np.empty(len(pool))
    if count == 0:
        return pool[first_best(pool, open_masks, gain, tie)]
    extend(settings, fit, count, stop)
    if gains.points[slot] != point or not 0 < gains.counts[slot] <= count:
        _start(settings, gains, slot, point, fit.masks[0])
    for n in range(gains.counts[slot], count):
        if stop[0]:
            raise InterruptedError
        _advance(settings, gains, slot, fit.masks[0], fit.masks[n], fit.precisions[n, point])

    removed, nugget = gains.diagonals[slot, 0], settings.nuggets[point % len(settings.nuggets)]
    for c in range(len(pool)):
        noisy[c] = max(gains.diagonals[slot, 1, c] + nugget, settings.variance_floor)
        gain[c] = removed[c] / noisy[c]
    leader = first_best(pool, open_masks, gain, tie)
    if settings.sampled or removed[leader] > TRUSTED * gains.priors[slot]:
        return pool[leader]

    # As the cube fills, M is what is left of a long subtraction. Recompute those that may win.
    rounding = ROUNDING * gains.priors[slot]
    rival = (removed[leader] - rounding) / noisy[leader] * (1 - tie)
    for c in range(len(pool)):
        if stop[0]:
            raise InterruptedError
        gain[c] = -np.inf
        if open_masks[pool[c]] and (removed[c] + rounding) / noisy[c] >= rival:
            gain[c] = _exactly_removed(settings, classes, fit, count, point, pool[c]) / noisy[c]
    return pool[first_best(pool, open_masks, gain, tie)]


@kernel
def _q_row(settings: Any, which: int, position: int) -> Floats:
    """Return a row of Q = K L K over the pool. Where classes merge masks, it is given."""
    if settings.gain_matrices.size:
        return settings.gain_matrices[which, position].copy()
    return kernel_row(
        settings.levels, settings.gains, which, settings.pool[position], settings.pool
    )


@kernel
def _start(settings: Any, gains: Gains, slot: int, point: int, mask: int) -> None:
    """After one measurement, C is the covariance of differences from it."""
    pool, (which, index) = settings.pool, divmod(point, len(settings.nuggets))
    m, nugget, means = position_in(pool, mask), settings.nuggets[index], settings.kernel_means
    k = kernel_row(settings.levels, settings.kernels, which, mask, pool)
    q = _q_row(settings, which, m)
    q_diagonal = kernel_diagonal(settings.levels, settings.gains, which, pool)
    gains.points[slot], gains.counts[slot], gains.priors[slot] = point, 1, 0
    for c in range(len(pool)):
        mean = means[which, c] - means[which, m] + k[m] - k[c] + nugget
        own = settings.gain_matrices[which, c, c] if settings.gain_matrices.size else q_diagonal[c]
        own += settings.mean_weight * mean * mean
        gains.first[slot, 0, c], gains.first[slot, 1, c], gains.first[slot, 2, c] = k[c], q[c], mean
        gains.diagonals[slot, 0, c] = own - 2 * q[c] + q[m]
        gains.diagonals[slot, 1, c] = 2 * (k[m] - k[c]) + nugget
        gains.priors[slot] = max(gains.priors[slot], own)


@kernel
def _advance(
    settings: Any, gains: Gains, slot: int, first_mask: int, mask: int, precision: float
) -> None:
    pool, (which, index) = settings.pool, divmod(gains.points[slot], len(settings.nuggets))
    n, origin, m = gains.counts[slot], position_in(pool, first_mask), position_in(pool, mask)
    first, steps, diagonals = gains.first[slot], gains.steps[slot], gains.diagonals[slot]
    e = kernel_row(settings.levels, settings.kernels, which, mask, pool)
    t = _q_row(settings, which, m)
    k_level = first[0, origin] - first[0, m] + settings.nuggets[index]
    q_level, weighted_mean = first[1, origin] - first[1, m], settings.mean_weight * first[2, m]
    for c in range(len(pool)):
        e[c] += k_level - first[0, c]
        t[c] += q_level - first[1, c] + weighted_mean * first[2, c]
    for j in range(1, n):
        e_m, t_m = steps[j, 0, m], steps[j, 1, m]
        for c in range(len(pool)):
            e[c] -= steps[j, 0, c] * e_m
            t[c] -= steps[j, 0, c] * t_m + steps[j, 1, c] * e_m
    root, along_e = np.sqrt(precision), diagonals[0, m] * precision / 2
    for c in range(len(pool)):
        e[c], t[c] = e[c] * root, (t[c] - e[c] * along_e) * root
    for c in range(len(pool)):
        steps[n, 0, c], steps[n, 1, c] = e[c], t[c]
        diagonals[0, c] -= 2 * e[c] * t[c]
        diagonals[1, c] -= e[c] * e[c]
    gains.counts[slot] = n + 1


@kernel
def _exactly_removed(
    settings: Any, classes: Masks, fit: Fit, count: int, point: int, candidate: int
) -> float:
    """Return M(c, c) from the column C(., c): k(., c) less its prediction, plus a constant."""
    levels, masks, (which, index) = settings.levels, fit.masks, divmod(point, len(settings.nuggets))
    own = kernel_row(levels, settings.kernels, which, candidate, masks[:count])
    first = kernel_row(levels, settings.kernels, which, masks[0], masks[:count])
    first[0] += settings.nuggets[index]
    column, first_weight = np.zeros(levels.prod()), 1.0
    column[candidate] += 1
    column[masks[0]] -= 1
    for n in range(1, count):
        contrast, slope = fit.u[row_start(n) :, point], 0.0
        for i in range(n + 1):
            slope += contrast[i] * (own[i] - first[i]) * fit.precisions[n, point]
        for i in range(n + 1):
            column[masks[i]] -= slope * contrast[i]
        first_weight += slope * contrast[0]
    whole, merged = (
        convolve(levels, settings.kernels.blocks[which], column),
        settings.gain_matrices.size,
    )
    # At a measured mask, C is the nugget times that measurement's weight in the prediction.
    mean = settings.nuggets[index] * first_weight
    for mask in range(len(column)):
        column[mask] = whole[classes[mask] if merged else mask] - whole[masks[0]]
        mean += column[mask] / len(column)
    total = settings.mean_weight * mean * mean
    for mask, weighted in enumerate(convolve(levels, settings.weights.blocks[0], column)):
        total += column[mask] * weighted
    return total
