"""Mirrors ``structured_design.hpp``."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import allocating, inline, kernel
from wwbcore._backends.numba.lanes import LANES, load, store, total
from wwbcore._backends.numba.structured.data import Measurements, Particles, Random, below, shuffle
from wwbcore._backends.numba.structured.fit import (
    Fits,
    fit,
    new_rows,
    posterior_covariances,
    project,
)
from wwbcore._backends.numba.structured.kernel import NOISE
from wwbcore._checks import Floats, Masks

# In place of a point's number. KNOWN also indexes the covariance's last row, which is zeros.
KNOWN, UNUSED = -1, -2


@inline
def _number(numbers: Masks, points: Masks, count: int, mask: int) -> int:
    """Make the mask a point if it is not one yet. Return how many points there are."""
    if numbers[mask] != UNUSED:
        return count
    numbers[mask], points[count] = count, mask
    return count + 1


@allocating
def lay_out(
    settings: Any,
    d: int,
    representative: Masks,
    measured: Masks,
    open_masks: NDArray[np.uint8],
    pending: Masks,
    random: Random,
) -> tuple[Masks, Masks, int, int]:
    """Return the points, the edges between them, and how many are candidates and columns."""
    size, left = 1 << d, 0
    numbers, points, pool = (
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    for mask in range(size):
        numbers[mask] = UNUSED
    for mask in measured:
        numbers[mask] = KNOWN
    for mask in range(size):
        if open_masks[mask] and numbers[mask] == UNUSED:
            pool[left], left = mask, left + 1
    sampled = size > settings.whole_cube
    candidates = min(left, settings.candidates) if sampled else left
    if candidates < left:
        shuffle(random, pool, np.intp(0), candidates, left)
    for i in range(candidates):
        _number(numbers, points, i, pool[i])
    count = candidates
    for i in range(max(len(pending) - settings.most_pending, 0), len(pending)):
        count = _number(numbers, points, count, pending[i])
    columns = count

    edges, kept = np.empty((4 * settings.faces if sampled else d * size // 2, 2), np.int64), 0
    few, corner, a, b = 2 * len(measured) > size and candidates > 0, 0, 0, 0
    for e in range(len(edges)):
        if not sampled:
            bit, background = 1 << (e >> (d - 1)), e % (size // 2)
            off = background + (background & -bit)
        else:
            if e % 4 == 0:
                first = e // 4 % d
                a, b = 1 << first, 1 << (first + 1 + below(random, d - 1)) % d
                corner = pool[e // 4 % candidates] if few else below(random, size)
            bit, off = b if e & 1 else a, corner ^ (a ^ b if e & 2 else 0)
        on = off ^ bit
        if len(representative):
            off, on = representative[off], representative[on]
        count = _number(numbers, points, _number(numbers, points, count, off), on)
        edges[kept, 0], edges[kept, 1] = (
            min(numbers[off], numbers[on]),
            max(numbers[off], numbers[on]),
        )
        kept += numbers[off] != numbers[on]
    return points[:count], edges[:kept], candidates, columns


@allocating
def mix(
    settings: Any,
    fits: Fits,
    voters: Particles,
    data: Measurements,
    points: Masks,
    edges: Masks,
    columns: int,
) -> tuple[Floats, Floats]:
    """Sum over the voters the covariance of points with columns, and each edge's variance."""
    n, count, blocks = len(data.masks), len(points), len(voters) // LANES
    covariance, variances = np.zeros((count + 1, columns + 1)), np.zeros(len(edges))
    rows, medians = new_rows(fits.d, count, n + 1), np.zeros((blocks, count + 1, LANES))
    scales, own = np.zeros((count + 1, LANES)), np.zeros((count + 1, LANES))
    for block in range(blocks):
        fit(settings, fits, voters[block * LANES :], data, n)
        project(fits, n, points, rows, medians[block], scales, own)
        for i in range(count):
            scale = load(scales, i * LANES)
            for c in range(0, min(i + 1, columns), 2):
                first, second = posterior_covariances(fits, n, rows, i, c)
                covariance[i, c] += total(first * scale * load(scales, c * LANES))
                covariance[i, c + 1] += total(second * scale * load(scales, (c + 1) * LANES))
            store(own, i * LANES, load(own, i * LANES) * scale * scale)
            if i < columns:
                covariance[i, i] += total(load(fits.state, NOISE * LANES) * scale * scale)
        for e in range(len(edges)):
            off, on = edges[e, 0], edges[e, 1]
            variance = load(own, on * LANES)
            if off != KNOWN:
                shared = posterior_covariances(fits, n, rows, off, on)[0]
                shared *= 2.0 * load(scales, off * LANES) * load(scales, on * LANES)
                variance += load(own, off * LANES) - shared
            variances[e] += total(variance)
    _add_disagreement(medians, edges, covariance, variances)
    return covariance, variances


@kernel
def _add_disagreement(medians: Floats, edges: Masks, covariance: Floats, variances: Floats) -> None:
    blocks, count, columns = len(medians), len(covariance) - 1, covariance.shape[1] - 1
    for i in range(count):
        mean = 0.0
        for block in range(blocks):
            mean += total(load(medians[block], i * LANES)) / (blocks * LANES)
        for block in range(blocks):
            store(medians[block], i * LANES, load(medians[block], i * LANES) - mean)
    for block in range(blocks):
        deviations = medians[block]
        for i in range(count):
            for c in range(min(i + 1, columns)):
                covariance[i, c] += total(load(deviations, i * LANES) * load(deviations, c * LANES))
        for e in range(len(edges)):
            off = count if edges[e, 0] == KNOWN else edges[e, 0]
            step = load(deviations, edges[e, 1] * LANES) - load(deviations, off * LANES)
            variances[e] += total(step * step)
    for i in range(columns):
        for c in range(i):
            covariance[c, i] = covariance[i, c]


@allocating
def best_column(
    settings: Any, covariance: Floats, variances: Floats, edges: Masks, candidates: int
) -> int:
    """Condition on the pending columns, then find the candidate that leaves the least doubt."""
    columns, least = covariance.shape[1] - 1, settings.resolution * settings.resolution
    for column in range(candidates, columns):
        pivot = covariance[column].copy()
        weight = 1 / (pivot[column] + least) if pivot[column] > 0 else 0.0
        for e in range(len(edges)):
            shared = covariance[edges[e, 1], column] - covariance[edges[e, 0], column]
            variances[e] -= shared * shared * weight
        for i in range(len(covariance)):
            slope = covariance[i, column] * weight
            for c in range(columns):
                covariance[i, c] -= slope * pivot[c]
    best, lowest = 0, math.inf
    for c in range(candidates):
        precision, remaining = 1 / (covariance[c, c] + least) if covariance[c, c] > 0 else 0.0, 0.0
        for e in range(len(edges)):
            shared = covariance[edges[e, 1], c] - covariance[edges[e, 0], c]
            remaining += math.sqrt(max(variances[e] - shared * shared * precision, 0.0))
        if remaining < lowest:
            best, lowest = c, remaining
    return best
