"""Kriging with an unknown constant mean, tuned by leave-one-out over a grid.

Measurement n, less its prediction from the earlier ones, is a contrast u_n . y. The contrasts are
independent and free of the unknown mean, so P = sum of u_n u_n' / var_n. Adding a measurement adds
one contrast, and nothing is ever inverted.

The Hamming GP and both ridges are this estimator: a ridge with an unpenalised intercept is kriging
with the inner product of its features as the kernel and its penalty as the nugget.
"""

from typing import Any, NamedTuple

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.kriging.product_kernels import convolve, kernel_row
from wwbcore._checks import Flags, Floats, Masks

CONTRASTS, VALUES = 0, 1


class Fit(NamedTuple):
    """Room for some measurements. The last axis of each matrix is the grid point."""

    masks: Masks
    values: Floats
    counts: Masks  # how many CONTRASTS are worked out, and how many VALUES are taken in
    u: Floats  # u_0, u_1, ... in turn
    precisions: Floats  # 1 / var_n
    diagonal: Floats  # of P
    weights: Floats  # P y, where y is the values less the first, in units of their range
    losses: Floats  # the summed squares of the leave-one-out errors in y

    @classmethod
    def empty(cls, settings: Any, capacity: int) -> "Fit":
        points = len(settings.kernels.blocks) * len(settings.nuggets)
        u = np.empty((capacity * (capacity + 1) // 2, points))
        by_measurement = (np.empty((capacity, points)) for _ in range(3))
        masks, counts = np.full(capacity, -1), np.zeros(2, np.int64)
        return cls(masks, np.empty(capacity), counts, u, *by_measurement, np.zeros(points))  # type: ignore[call-arg]


@kernel
def row_start(n: int) -> int:
    """Say where u_n begins. It has n + 1 entries."""
    return n * (n + 1) // 2


@kernel
def unit_of(values: Floats) -> float:
    """Return the range, in units of which no square overflows."""
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    return high - low if high > low else 1.0


@kernel
def extend(settings: Any, fit: Fit, count: int, stop: Flags) -> None:
    """Work out the contrasts, by kriging on differences from the first measurement."""
    u, precisions, nuggets, points = fit.u, fit.precisions, settings.nuggets, len(fit.losses)
    for n in range(max(fit.counts[CONTRASTS], 1), count):
        if stop[0]:
            raise InterruptedError
        # Minus the covariance of each measurement with y_n - y_0, and the variance of that.
        cross, variance, slope = np.empty((n, points)), np.empty(points), np.empty(points)
        masks, own = fit.masks[: n + 1], row_start(n)
        for which in range(len(settings.kernels.blocks)):
            first = kernel_row(settings.levels, settings.kernels, which, masks[0], masks)
            added = kernel_row(settings.levels, settings.kernels, which, masks[n], masks)
            for p, nugget in enumerate(nuggets, which * len(nuggets)):
                for i in range(n):
                    cross[i, p], u[own + i, p] = first[i] - added[i], 0
                cross[0, p] += nugget
                variance[p] = cross[0, p] + added[n] - first[n] + nugget
                u[own, p], u[own + n, p] = -1, 1
        contrast = u[own:]
        for j in range(1, n):
            earlier = u[row_start(j) :]
            for p in range(points):
                slope[p] = cross[j, p]  # each contrast ends in a 1
            for i in range(j):
                for p in range(points):
                    slope[p] += earlier[i, p] * cross[i, p]
            for p in range(points):
                variance[p] -= slope[p] * slope[p] * precisions[j, p]
                slope[p] *= precisions[j, p]
            for i in range(j + 1):
                for p in range(points):
                    contrast[i, p] += slope[p] * earlier[i, p]
        for p in range(points):
            # In exact arithmetic the nugget alone keeps the variance above the floor.
            precisions[n, p] = 1 / max(variance[p], nuggets[p % len(nuggets)])
        fit.counts[CONTRASTS] = n + 1


@kernel
def tune(settings: Any, fit: Fit, count: int, stop: Flags) -> int:
    """Take in the values, and return the first grid point whose loss ties with the least."""
    extend(settings, fit, count, stop)
    values, weights, diagonal, losses = fit.values, fit.weights, fit.diagonal, fit.losses
    points, slope = len(losses), np.empty(len(losses))
    for n in range(fit.counts[VALUES], count):
        weights[n], diagonal[n], slope[:] = 0, 0, 0
        contrast, precision = fit.u[row_start(n) :], fit.precisions[n]
        unit = unit_of(values[: n + 1])
        # While all values are equal, the weights are 0 in any unit.
        shrink = min(unit_of(values[: max(n, 1)]) / unit, 1.0)
        for i in range(1, n + 1):
            y = (values[i] - values[0]) / unit
            for p in range(points):
                slope[p] += contrast[i, p] * y
        for i in range(n + 1 if n else 0):
            for p in range(points):
                weights[i, p] = weights[i, p] * shrink + contrast[i, p] * precision[p] * slope[p]
                diagonal[i, p] += contrast[i, p] * precision[p] * contrast[i, p]
    fit.counts[VALUES], losses[:] = count, 0
    for i in range(count if count > 1 else 0):
        for p in range(points):
            # Leaving out measurement i misses it by (P y)_i / P_ii.
            losses[p] += (weights[i, p] / diagonal[i, p]) ** 2
    least, point = np.inf, 0
    for loss in losses:
        least = min(least, loss)
    threshold = least * (1 + settings.loss_tie) + settings.loss_floor * count
    while point < points - 1 and not losses[point] <= threshold:
        point += 1
    return point


@kernel
def interpolate(settings: Any, masks: Masks, weights: Floats, point: int) -> Floats:
    """Return the sum of weight i times k(., mask i), less its covariance with the first."""
    which, nugget = divmod(point, len(settings.nuggets))
    table = np.zeros(settings.levels.prod())
    for i in range(len(weights)):
        table[masks[i]] += weights[i]
    table = convolve(settings.levels, settings.kernels.blocks[which], table)
    level = table[masks[0]] + weights[0] * settings.nuggets[nugget]
    for mask in range(len(table)):
        table[mask] -= level
    return table


@kernel
def predict(settings: Any, fit: Fit, count: int, stop: Flags) -> Floats:
    if count == 0:
        raise ValueError("nothing has been measured")
    point, unit = tune(settings, fit, count, stop), unit_of(fit.values[:count])
    table = interpolate(settings, fit.masks, fit.weights[:count, point], point)
    for mask in range(len(table)):
        table[mask] = fit.values[0] + unit * table[mask]
    return table
