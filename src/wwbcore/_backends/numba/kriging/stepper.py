"""Mirrors ``kriging.hpp``."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.episodes import Model
from wwbcore._backends.numba.jit import counters, entry, inline, kernel, method
from wwbcore._backends.numba.kriging.contrasts import (
    NONE,
    Contrasts,
    clear,
    copy_contrast,
    new_contrasts,
    push,
    step_start,
)
from wwbcore._backends.numba.kriging.hamming_gp import (
    VarianceGain,
    best_candidate,
    forget,
    new_variance_gain,
)
from wwbcore._backends.numba.lanes import LANES, factors_on, load, splat, store
from wwbcore._backends.numba.tables.walsh import convolve
from wwbcore._checks import Floats, Masks

HEADROOM = 1e30


class Kriging(NamedTuple):
    settings: Any
    contrasts: Contrasts
    design: VarianceGain
    values: Floats
    weights: Floats  # P y, as (groups, capacity, lanes)
    losses: Floats
    at: Any

    @method
    def reset(self, seed: int) -> None:
        clear(self.contrasts)
        forget(self.design)
        self.at.count = 0

    @method
    def observe(self, mask: int, value: float) -> None:
        at = self.at
        if at.count == 0:
            at.origin, at.lowest, at.highest, at.unit, at.fitted = value, 0.0, 0.0, 0.0, 0
        value -= at.origin
        if abs(value) > at.unit * HEADROOM:
            ratio = at.unit / abs(value)
            for i in range(at.count):
                self.values[i] *= ratio
            at.lowest, at.highest, at.unit, at.fitted = (
                at.lowest * ratio,
                at.highest * ratio,
                abs(value),
                0,
            )
        value = self.values[at.count] = value / at.unit if value else 0.0
        at.lowest, at.highest = min(at.lowest, value), max(at.highest, value)
        at.count += 1
        push(self.contrasts, mask)

    @method
    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        contrasts = self.contrasts
        if self.at.count == 0 and len(pending) == 0:
            return int(np.argmax(open_masks))
        point, step = _best_point(self), NONE if len(pending) else contrasts.at.last_kept
        if step != NONE and contrasts.choices[step, point] != NONE:
            return contrasts.choices[step, point]
        for mask in pending:
            push(contrasts, mask)
        choice = best_candidate(self.design, self.settings, contrasts, point, open_masks)
        if step != NONE:
            contrasts.choices[step, point] = choice
        if len(pending):
            contrasts.at.size, contrasts.at.last_kept = self.at.count, NONE
            forget(self.design)
        return choice

    @method
    def predict(self, table: Floats) -> None:
        point = _best_point(self)
        weights = self.weights[point // LANES, : self.at.count, point % LANES]
        _interpolate(self.settings, self.contrasts.masks, point, weights, table)
        origin, unit = self.at.origin, self.at.unit
        for mask in range(len(table)):
            table[mask] = origin + table[mask] * unit


@kernel
def _leave_one_out(
    contrasts: Contrasts, y: Floats, fitted: int, weights: Floats, losses: Floats
) -> None:
    data, count = contrasts.data, len(y)
    for group in range(len(weights)):
        own, loss = weights[group], splat(0.0)
        if fitted == 0:
            store(own, 0, splat(0.0))
        for n in range(max(fitted, 1), count):
            u, surprise = step_start(contrasts, n, group) + LANES, splat(y[n])
            for i in range(n):
                surprise += load(data, u + i * LANES) * y[i]
            slope = surprise * load(data, u - LANES)
            store(own, n * LANES, slope)
            for i in range(n):
                store(own, i * LANES, load(own, i * LANES) + slope * load(data, u + i * LANES))
        inverse = step_start(contrasts, count - 1, group) + (count + 1) * LANES
        for i in range(count if count > 1 else 0):
            residual = load(own, i * LANES) * load(data, inverse + i * LANES)
            loss += residual * residual
        store(losses, group * LANES, loss)


@inline
def _best_point(self: Kriging) -> int:
    at, losses = self.at, self.losses
    if at.count == 0:
        return 0
    _leave_one_out(self.contrasts, self.values[: at.count], at.fitted, self.weights, losses)
    at.fitted = at.count
    least = np.inf
    for point in range(self.contrasts.points):
        least = min(least, losses[point])
    floor = self.settings.loss_floor * (at.highest - at.lowest) ** 2 * at.count
    threshold, point = least * (1 + self.settings.loss_tie) + floor, 0
    while point < self.contrasts.points - 1 and not losses[point] <= threshold:
        point += 1
    return point


@kernel
def _interpolate(settings: Any, masks: Masks, point: int, weights: Floats, table: Floats) -> None:
    kernel, nugget = divmod(point, len(settings.nuggets))
    level = weights[0] * settings.nuggets[nugget]
    table[:] = 0
    for i in range(len(weights)):
        table[masks[i]] += weights[i]
        level += weights[i] * settings.profiles[kernel, factors_on(masks[i] ^ masks[0])]
    convolve(table, settings.spectra[kernel])
    for mask in range(len(table)):
        table[mask] -= level


@entry
def _describe(self: Kriging, variance: Floats) -> tuple[int, float, float]:
    point, n, masks = _best_point(self), self.at.count, self.contrasts.masks
    energy = 0.0
    for i in range(n):
        energy += self.weights[point // LANES, i, point % LANES] * self.values[i]
    kernel, nugget = divmod(point, len(self.settings.nuggets))
    profile, u, g = self.settings.profiles[kernel], np.empty(n), np.empty(len(variance))
    for mask in range(len(variance)):
        variance[mask] = (
            2 * (profile[0] - profile[factors_on(mask ^ masks[0])]) + self.settings.nuggets[nugget]
        )
    for step in range(1, n if len(variance) else 0):
        precision = copy_contrast(self.contrasts, step, point, u)
        _interpolate(self.settings, masks, point, u[: step + 1], g)
        for mask in range(len(variance)):
            variance[mask] -= g[mask] * g[mask] * precision
    error, amplitude = (
        math.sqrt(self.losses[point] / n),
        math.sqrt(max(energy, 0.0) / max(n - 1, 1)),
    )
    return point, self.at.unit * error, self.at.unit * amplitude


def kriging(factors: int, representative: Masks, settings: Any) -> Model:
    def allocate(capacity: int, in_batch: bool) -> Kriging:
        contrasts = new_contrasts(settings, capacity, in_batch)
        return Kriging(
            settings,
            contrasts,
            new_variance_gain(representative, settings, contrasts.points, capacity),
            np.empty(capacity),
            np.empty((len(contrasts.nugget), capacity, LANES)),
            np.empty(contrasts.nugget.size),
            counters(count=int, fitted=int, origin=float, unit=float, lowest=float, highest=float),
        )

    return Model(factors, representative, allocate)


def kriging_fit(
    factors: int, settings: Any, masks: Masks, values: Floats, with_variance: bool
) -> tuple[int, float, float, Floats]:
    model = kriging(factors, np.empty(0, np.int64), settings).allocate(len(masks), False)
    model.reset(np.uint64(0))
    for mask, value in zip(masks.tolist(), values.tolist(), strict=True):
        model.observe(mask, value)
    variance = np.empty(2**factors if with_variance else 0)
    point, error, amplitude = _describe(model, variance)
    return point, error, amplitude, variance
