"""Mirrors ``structured_fit.hpp``."""

import math
from typing import Any, NamedTuple

import numpy as np

from wwbcore._backends.numba.jit import allocating, inline, kernel
from wwbcore._backends.numba.lanes import LANES, load, maximum, splat, store
from wwbcore._backends.numba.structured.data import Measurements, Particles
from wwbcore._backends.numba.structured.kernel import (
    CEILING,
    FLOOR,
    KERNEL_ROWS,
    MOST_GATES,
    NOISE,
    covariances,
    decode,
    interpolate,
    place,
    settle,
)
from wwbcore._checks import Floats, Masks

# More rows of `state`.
BELOW, ABOVE, BASE, LEVEL, PRECISION, AMPLITUDE, LIKELIHOOD, STATE_ROWS = range(
    KERNEL_ROWS, KERNEL_ROWS + 8
)
FLAT_AMPLITUDE = 1e-3
IMPOSSIBLE = -1e300
PIVOTS_PER_LOG = 16


class Fits(NamedTuple):
    d: int
    state: Floats
    gates: Masks
    rows: Floats
    inverse: Floats  # of the Cholesky factor's diagonal
    ones: Floats
    white: Floats


@allocating
def new_rows(d: int, count: int, solved: int) -> Floats:
    return np.zeros((count + 1, d + 1 + solved | 1, LANES))


@allocating
def new_fits(d: int, n: int) -> Fits:
    return Fits(
        d,
        np.empty((STATE_ROWS, LANES)),
        np.empty((LANES, MOST_GATES, 4), np.int64),
        new_rows(d, n, n),
        np.empty((n, LANES)),
        np.empty((n, LANES)),
        np.empty((n, LANES)),
    )


@kernel
def fit(settings: Any, fits: Fits, particles: Particles, data: Measurements, n: int) -> None:
    """Condition on the first n masks, and leave the log likelihoods in ``state``."""
    d, state, gates, rows, inverse, ones, white = fits
    decode(settings, d, particles, state, gates)
    place(d, state, gates, data.masks, n, rows)
    stride = rows.shape[1] * LANES
    for lane in range(LANES):
        floor, ceiling = int(state[FLOOR, lane]), int(state[CEILING, lane])
        state[BELOW, lane], state[ABOVE, lane] = settings.offsets[floor], settings.offsets[ceiling]
        base = data.above_floor[0, floor] - data.below_ceiling[0, ceiling] if n else 0.0
        state[BASE, lane] = base
        for j in range(n):
            white[j, lane] = data.above_floor[j, floor] - data.below_ceiling[j, ceiling] - base

    precision, cross = splat(n == 0), splat(0.0)
    for j in range(n):
        least = load(state, NOISE * LANES) / data.counts[j]
        least += settings.jitter * covariances(d, state, rows, j, rows, j, np.intp(0))[0]
        for i in range(j, n, 2):
            first, second = covariances(d, state, rows, j, rows, i, j)
            if i == j:
                store(inverse, j * LANES, maximum(first, splat(0.0)) + least)
                for lane in range(LANES):
                    inverse[j, lane] = 1 / math.sqrt(inverse[j, lane])
            at = i * stride + (d + 1 + j) * LANES
            store(rows, at, first * load(inverse, j * LANES))
            store(rows, at + stride, second * load(inverse, j * LANES))
        one, value = splat(1.0), load(white, j * LANES)
        for k in range(j):
            solved = load(rows, j * stride + (d + 1 + k) * LANES)
            one -= solved * load(ones, k * LANES)
            value -= solved * load(white, k * LANES)
        one, value = one * load(inverse, j * LANES), value * load(inverse, j * LANES)
        store(ones, j * LANES, one)
        store(white, j * LANES, value)
        precision += one * one
        cross += one * value
    store(state, PRECISION * LANES, precision)
    store(state, LEVEL * LANES, cross / precision)
    for lane in range(LANES):
        _weigh(fits, data, n, lane)


@inline
def _weigh(fits: Fits, data: Measurements, n: int, lane: int) -> None:
    """Centre one lane's values, and find its amplitude and likelihood."""
    state = fits.state
    below, above, noise = state[BELOW, lane], state[ABOVE, lane], state[NOISE, lane]
    floor, ceiling, width = int(state[FLOOR, lane]), int(state[CEILING, lane]), 1 + below + above
    found, product, squares, count = 0.0, 1.0, 0.0, 0.0
    for j in range(n):
        fits.white[j, lane] -= state[LEVEL, lane] * fits.ones[j, lane]
        squares += fits.white[j, lane] * fits.white[j, lane]
        count += data.counts[j]
        found -= (data.above_floor[j, floor] + data.below_ceiling[j, ceiling]) * data.counts[j]
        if data.scatter[j] > 0:
            slope = width / ((data.means[j] + below) * (1 - data.means[j] + above))
            squares += slope * slope * data.scatter[j] / noise
        product *= fits.inverse[j, lane]
        if (j + 1) % PIVOTS_PER_LOG == 0:
            found, product = found + math.log(product), 1.0
    if squares == 0:
        state[AMPLITUDE, lane], state[LIKELIHOOD, lane] = FLAT_AMPLITUDE, 0.0
        return
    ends = below * (1 + below) * above * (1 + above)
    found += math.log(product * math.sqrt(ends / state[PRECISION, lane]))
    found -= 0.5 * (count - 1) * math.log(squares / (width * width))
    if count > n:
        found -= 0.5 * (count - n) * math.log(noise)
    state[AMPLITUDE, lane] = math.sqrt(squares / (count - 1))
    state[LIKELIHOOD, lane] = found if abs(found) < math.inf else IMPOSSIBLE


@inline
def _unwarp(state: Floats, lane: int, t: float) -> float:
    width = 1 + state[BELOW, lane] + state[ABOVE, lane]
    return width / (1 + math.exp(-t - state[BASE, lane])) - state[BELOW, lane]


@inline
def posterior_covariances(fits: Fits, n: int, points: Floats, i: int, j: int) -> tuple[Any, Any]:
    first, second = covariances(fits.d, fits.state, points, i, points, j, n)
    stride, slack = points.shape[1] * LANES, (fits.d + 1 + n) * LANES
    own = load(points, i * stride + slack)
    first += own * load(points, j * stride + slack)
    return first, second + own * load(points, (j + 1) * stride + slack)


@kernel
def project(
    fits: Fits, n: int, masks: Masks, points: Floats, medians: Floats, scales: Floats, own: Floats
) -> None:
    """``own`` gets each point's variance, with noise and before its scale."""
    d, state, gates, rows, inverse, ones, white = fits
    count, stride = len(points) - 1, points.shape[1] * LANES
    place(d, state, gates, masks, count, points)
    for i in range(0, count, 2):
        for j in range(n):
            first, second = covariances(d, state, rows, j, points, i, j)
            at = i * stride + (d + 1 + j) * LANES
            store(points, at, first * load(inverse, j * LANES))
            store(points, at + stride, second * load(inverse, j * LANES))
    for i in range(count):
        mean, slack = load(state, LEVEL * LANES), splat(1.0)
        for j in range(n):
            solved = load(points, i * stride + (d + 1 + j) * LANES)
            mean += solved * load(white, j * LANES)
            slack -= solved * load(ones, j * LANES)
        store(medians, i * LANES, mean)
        store(points, i * stride + (d + 1 + n) * LANES, slack)
        for lane in range(LANES):
            points[i, d + 1 + n, lane] /= math.sqrt(state[PRECISION, lane])
        variance = maximum(posterior_covariances(fits, n, points, i, i)[0], splat(0.0))
        store(own, i * LANES, variance + load(state, NOISE * LANES))
        for lane in range(LANES):
            unit, t = math.sqrt(own[i, lane]), medians[i, lane]
            reach = unit * state[AMPLITUDE, lane]
            medians[i, lane] = _unwarp(state, lane, t)
            rise = _unwarp(state, lane, t + reach) - _unwarp(state, lane, t - reach)
            scales[i, lane] = rise / (2 * unit)


@kernel
def predict(fits: Fits, n: int, representative: Masks, cubes: Floats, out: Floats) -> None:
    """Write each lane's medians to a row of ``out``. This uses up the fit."""
    d, state, gates, rows, inverse, _, weights = fits
    for j in range(n - 1, -1, -1):
        weight = load(weights, j * LANES) * load(inverse, j * LANES)
        store(weights, j * LANES, weight)
        for k in range(j):
            solved = load(rows, (j * rows.shape[1] + d + 1 + k) * LANES)
            store(weights, k * LANES, load(weights, k * LANES) - solved * weight)
    for lane in range(LANES):
        interpolate(d, state, rows, weights, n, lane, cubes)
        for mask in range(1 << d):
            z = settle(state, gates, lane, representative[mask] if len(representative) else mask)
            out[lane, mask] = _unwarp(state, lane, state[LEVEL, lane] + cubes[0, z])
