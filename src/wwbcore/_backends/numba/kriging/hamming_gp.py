"""Mirrors ``hamming_gp.hpp``."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import counters, inline, kernel
from wwbcore._backends.numba.kriging.contrasts import NONE, Contrasts, copy_contrast
from wwbcore._backends.numba.kriging.pool import first_best, position_in
from wwbcore._backends.numba.lanes import LANES, factors_on, load, splat, store, total
from wwbcore._backends.numba.tables.walsh import convolve, walsh
from wwbcore._checks import Floats, Masks

KEPT_ROWS = 256
TRUSTED, ROUNDING = 1e-5, 1e-12
SPREAD, MEAN, VARIANCE = range(3)


class VarianceGain(NamedTuple):
    representative: Masks
    sizes: Masks  # by grid point, as are the next three
    states: Floats  # (points, 3, padded pool)
    contrasts: Floats
    precisions: Floats
    rows: Floats  # (slots, 2, padded pool): K's row, then Q's
    slot_of: Masks  # (kernels, pool)
    positions: Masks  # by measurement, as are the next three
    slots: Masks
    at_measured: Floats
    weights: Floats
    gain: Floats
    work: Floats
    column: Floats
    at: Any


def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


def new_variance_gain(
    representative: Masks, settings: Any, points: int, capacity: int
) -> VarianceGain:
    kernels, count = settings.kernel_means.shape
    capacity = capacity if count else 0
    slots = kernels * (count if count <= KEPT_ROWS else capacity)
    return VarianceGain(
        representative,
        np.zeros(points, np.int64),
        np.zeros((points, 3, _padded(count))),
        np.zeros((points, _contrast_start.py_func(capacity))),
        np.empty((points, capacity)),
        np.zeros((slots, 2, _padded(count))),
        np.full((kernels, count), NONE),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.zeros(_padded(capacity)),
        np.zeros(_padded(capacity)),
        np.empty(_padded(count)),
        np.empty(_padded(count)),
        np.empty(0 if settings.sampled or not count else 2 ** (len(settings.order_weights) - 1)),
        counters(used_slots=int, kernel=int, nugget=float),
    )


@inline
def _contrast_start(n: int) -> int:
    whole = n // LANES
    return (whole + 1) * LANES * (whole * LANES // 2 + n % LANES)


@inline
def forget(self: VarianceGain) -> None:
    self.sizes[:] = 0
    if self.slot_of.shape[1] > KEPT_ROWS:
        self.slot_of[:] = NONE
        self.at.used_slots = 0


@inline
def _gain_kernel(self: VarianceGain, settings: Any, a: int, b: int) -> float:
    if settings.gain_matrices.size:
        return settings.gain_matrices[self.at.kernel, a, b]
    return settings.gain_profiles[self.at.kernel, factors_on(settings.pool[a] ^ settings.pool[b])]


@inline
def _gain(self: VarianceGain, settings: Any, state: Floats, c: int, spread: float) -> float:
    constant = settings.order_weights[0] * state[MEAN, c] * state[MEAN, c]
    return (spread + constant) / max(state[VARIANCE, c] + self.at.nugget, settings.variance_floor)


@inline
def _select(self: VarianceGain, settings: Any, contrasts: Contrasts, point: int) -> None:
    pool, (kernel, nugget) = settings.pool, divmod(point, len(settings.nuggets))
    self.at.kernel, self.at.nugget = kernel, settings.nuggets[nugget]
    for i in range(contrasts.at.size):
        position = self.positions[i] = position_in(pool, contrasts.masks[i])
        if self.slot_of[kernel, position] == NONE:
            slot = self.slot_of[kernel, position] = self.at.used_slots
            self.at.used_slots += 1
            for c in range(len(pool)):
                self.rows[slot, 0, c] = settings.profiles[
                    kernel, factors_on(pool[position] ^ pool[c])
                ]
                self.rows[slot, 1, c] = _gain_kernel(self, settings, position, c)
        self.slots[i] = self.slot_of[kernel, position]


@inline
def _start(self: VarianceGain, settings: Any, state: Floats) -> None:
    first, k, q = self.positions[0], self.rows[self.slots[0], 0], self.rows[self.slots[0], 1]
    means, nugget = settings.kernel_means[self.at.kernel], self.at.nugget
    for c in range(len(means)):
        state[SPREAD, c] = _gain_kernel(self, settings, c, c) - 2 * q[c] + q[first]
        state[MEAN, c] = means[c] - means[first] - k[c] + k[first] + nugget
        state[VARIANCE, c] = 2 * (k[first] - k[c]) + nugget


@kernel
def _solve(contrasts: Floats, precisions: Floats, n: int, x: Floats, weights: Floats) -> None:
    """Set ``weights`` to P x, over the first n measurements."""
    for i in range(0, n, LANES):
        store(weights, i, splat(0.0))
    for j in range(1, n):
        u, product = _contrast_start(j), splat(0.0)
        for i in range(0, j + 1, LANES):
            product += load(contrasts, u + i) * load(x, i)
        slope = total(product) * precisions[j]
        for i in range(0, j + 1, LANES):
            store(weights, i, load(weights, i) + load(contrasts, u + i) * slope)


@kernel
def _combine(rows: Floats, which: int, slots: Masks, weights: Floats, n: int, out: Floats) -> None:
    """Write the weighted sum of the first n measured rows of K (0) or of Q (1)."""
    width = len(out)
    paired = width - width % (2 * LANES)
    for c in range(0, paired, 2 * LANES):
        left = right = splat(0.0)
        for i in range(n):
            start = (2 * slots[i] + which) * width + c
            left += load(rows, start) * weights[i]
            right += load(rows, start + LANES) * weights[i]
        store(out, c, left)
        store(out, c + LANES, right)
    if paired < width:
        last = splat(0.0)
        for i in range(n):
            last += load(rows, (2 * slots[i] + which) * width + paired) * weights[i]
        store(out, paired, last)


@inline
def _with_first(self: VarianceGain, weights: Floats, n: int) -> float:
    covariance, k = weights[0] * self.at.nugget, self.rows[self.slots[0], 0]
    for i in range(n):
        covariance += weights[i] * k[np.uint64(self.positions[i])]
    return covariance


@inline
def _advance(self: VarianceGain, contrasts: Contrasts, point: int, n: int) -> None:
    u, state = self.contrasts[point, _contrast_start(n) :], self.states[point]
    precision = self.precisions[point, n] = copy_contrast(contrasts, n, point, u)
    b, work, g_spread = self.gain, self.work, 0.0
    _combine(self.rows, 1, self.slots, u, n + 1, b)
    for i in range(n + 1):
        self.at_measured[i] = b[np.uint64(self.positions[i])]
        g_spread += u[i] * self.at_measured[i]
    _solve(self.contrasts[point], self.precisions[point], n, self.at_measured, self.weights)
    b_level = self.at_measured[0] - _with_first(self, self.weights, n)
    _combine(self.rows, 0, self.slots, self.weights, n, work)
    for c in range(0, len(b), LANES):
        store(b, c, load(b, c) - load(work, c) - b_level)

    g_level, g_mean = _with_first(self, u, n + 1), state[MEAN, self.positions[n]]
    spread, mean, variance = state[SPREAD], state[MEAN], state[VARIANCE]
    _combine(self.rows, 0, self.slots, u, n + 1, work)
    for c in range(0, len(b), LANES):
        g = load(work, c) - g_level
        slope = g * precision
        store(spread, c, load(spread, c) - slope * (2.0 * load(b, c) - slope * g_spread))
        store(mean, c, load(mean, c) - slope * g_mean)
        store(variance, c, load(variance, c) - slope * g)


@kernel
def _exact_spread(self: VarianceGain, settings: Any, point: int, c: int) -> float:
    n, column, pool = self.sizes[point], self.column, settings.pool
    for i in range(n):
        k = self.rows[self.slots[i], 0]
        self.at_measured[i] = k[c] - k[self.positions[0]]
    self.at_measured[0] -= self.at.nugget
    _solve(self.contrasts[point], self.precisions[point], n, self.at_measured, self.weights)
    self.weights[0] += 1
    column[:] = 0
    column[pool[c]] = 1
    for i in range(n):
        column[pool[self.positions[i]]] -= self.weights[i]
    convolve(column, settings.spectra[self.at.kernel])
    if settings.gain_matrices.size:
        for mask in range(len(column)):
            column[mask] = column[self.representative[mask]]
    walsh(column)
    spread = 0.0
    for s in range(1, len(column)):
        spread += settings.order_weights[factors_on(s)] * column[s] * column[s]
    return spread / (len(column) * len(column))


@kernel
def best_candidate(
    self: VarianceGain,
    settings: Any,
    contrasts: Contrasts,
    point: int,
    open_masks: NDArray[np.uint8],
) -> int:
    _select(self, settings, contrasts, point)
    pool, state, gain = settings.pool, self.states[point], self.gain
    if self.sizes[point] == 0:
        _start(self, settings, state)
    for n in range(max(self.sizes[point], 1), contrasts.at.size):
        _advance(self, contrasts, point, n)
    self.sizes[point] = contrasts.at.size

    for c in range(len(pool)):
        gain[c] = _gain(self, settings, state, c, state[SPREAD, c])
    first = first_best(pool, open_masks, gain, settings.gain_tie)
    scale = self.rows[self.slots[0], 1, self.positions[0]]
    if settings.sampled or state[SPREAD, first] > TRUSTED * scale:
        return pool[first]

    doubt = ROUNDING * scale
    rival = _gain(self, settings, state, first, state[SPREAD, first] - doubt) * (
        1 - settings.gain_tie
    )
    for c in range(len(pool)):
        gain[c] = -np.inf
        if (
            open_masks[pool[c]]
            and _gain(self, settings, state, c, state[SPREAD, c] + doubt) >= rival
        ):
            gain[c] = _gain(self, settings, state, c, _exact_spread(self, settings, point, c))
    return pool[first_best(pool, open_masks, gain, settings.gain_tie)]
