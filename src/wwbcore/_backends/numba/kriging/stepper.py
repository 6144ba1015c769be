"""Kriging with an unknown constant mean, tuned by leave-one-out over a grid.

The Hamming GP and both ridges are this estimator: a ridge with an unpenalised intercept is kriging
with the inner product of its features as the kernel and its penalty as the nugget.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.episodes import Model
from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.kriging.contrasts import Contrasts, leave_one_out, row_start
from wwbcore._backends.numba.kriging.hamming_gp import VarianceGain
from wwbcore._backends.numba.kriging.pool import position_in
from wwbcore._backends.numba.tables.masks import factors_on
from wwbcore._backends.numba.tables.transforms import convolve
from wwbcore._backends.numba.threads import checkpoint
from wwbcore._checks import Floats, Masks


class Tuned(NamedTuple):
    """The grid point that leave-one-out picks, and its fit to y."""

    point: int
    unit: float
    y: Floats  # the values less the first, in units of their range, so that no square overflows
    weights: Floats  # P y
    loss: float


class KrigingStepper:
    def __init__(self, factors: int, representative: Masks, settings: Any) -> None:
        self._factors, self._representative, self._settings = factors, representative, settings
        self._contrasts = Contrasts(settings)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._values: list[float] = []
        self._positions: list[int] = []
        self._gains: dict[int, VarianceGain] = {}
        self._contrasts.size = 0

    def observe(self, mask: int, value: float) -> None:
        self._values.append(value)
        self._contrasts.push(mask)

    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        if not self._values and not len(pending):
            return int(np.argmax(open_masks))
        point = self._tune().point if self._values else 0
        if not len(pending):
            if point not in self._gains:
                self._gains[point] = self._new_gain(point)
            return self._best(self._gains[point], open_masks)
        # Variances need no values, so pending masks count in full.
        try:
            for mask in pending.tolist():
                self._contrasts.push(mask)
            return self._best(self._new_gain(point), open_masks)
        finally:
            self._contrasts.size = len(self._values)
            del self._positions[len(self._values) :]

    def predict(self) -> Floats:
        if not self._values:
            raise ValueError("nothing has been measured")
        tuned = self._tune()
        return self._values[0] + tuned.unit * self._interpolate(tuned.point, tuned.weights)

    def describe(self, with_variance: bool) -> tuple[int, float, float, Floats]:
        """Return the grid point, its leave-one-out error, the amplitude, and C(z, z) if asked."""
        tuned, count = self._tune(), len(self._values)
        energy = max(float(tuned.weights @ tuned.y), 0.0)
        return (
            tuned.point,
            tuned.unit * math.sqrt(tuned.loss / count),
            tuned.unit * math.sqrt(energy / max(count - 1, 1)),
            self._variance(tuned.point) if with_variance else np.empty(0),
        )

    def _tune(self) -> Tuned:
        contrasts, settings = self._contrasts, self._settings
        contrasts.catch_up()
        unit = max(self._values) - min(self._values) or 1.0
        y = (np.array(self._values) - self._values[0]) / unit
        weights, losses = leave_one_out(contrasts.u, contrasts.precisions, y)
        point = _first_least(losses, settings.loss_tie, settings.loss_floor * len(y))
        return Tuned(point, unit, y, weights[:, point], losses[point])

    def _new_gain(self, point: int) -> VarianceGain:
        return VarianceGain(self._factors, self._representative, self._settings, point)

    def _best(self, gain: VarianceGain, open_masks: NDArray[np.uint8]) -> int:
        contrasts = self._contrasts
        contrasts.catch_up()
        for mask in contrasts.masks[len(self._positions) : contrasts.size].tolist():
            self._positions.append(position_in(self._settings.pool, mask))
        return gain.best(contrasts, np.array(self._positions, np.int64), open_masks)

    def _interpolate(self, point: int, weights: Floats) -> Floats:
        settings = self._settings
        which, nugget = divmod(point, len(settings.nuggets))
        return _interpolate(
            self._contrasts.masks,
            np.ascontiguousarray(weights),
            settings.profiles[which],
            settings.spectra[which],
            settings.nuggets[nugget],
        )

    def _variance(self, point: int) -> Floats:
        contrasts = self._contrasts
        profile = contrasts.profiles[:, point]
        distances = np.bitwise_count(np.arange(2**self._factors) ^ contrasts.masks[0])
        variance: Floats = 2 * (profile[0] - profile[distances]) + contrasts.nuggets[point]
        for n in range(1, contrasts.size):
            checkpoint()
            g = self._interpolate(point, contrasts.u[row_start(n) : row_start(n + 1), point])
            variance -= g * g * contrasts.precisions[n, point]
        return variance


@kernel
def _first_least(losses: Floats, tie: float, floor: float) -> int:
    least = np.inf
    for loss in losses:
        least = min(least, loss)
    point = 0
    while point < len(losses) - 1 and not losses[point] <= least * (1 + tie) + floor:
        point += 1
    return point


@kernel
def _interpolate(
    masks: Masks, weights: Floats, profile: Floats, spectrum: Floats, nugget: float
) -> Floats:
    """Return the sum of weight i times k(., mask i), less its covariance with the first."""
    table, level = np.zeros(1 << (len(profile) - 1)), weights[0] * nugget
    for i in range(len(weights)):
        table[masks[i]] += weights[i]
        level += weights[i] * profile[factors_on(masks[i] ^ masks[0])]
    convolve(table, spectrum)
    for mask in range(len(table)):
        table[mask] -= level
    return table


def kriging(factors: int, representative: Masks, settings: Any) -> Model:
    return Model(factors, representative, lambda: KrigingStepper(factors, representative, settings))


def kriging_fit(
    factors: int, settings: Any, masks: Masks, values: Floats, with_variance: bool
) -> tuple[int, float, float, Floats]:
    model = KrigingStepper(factors, np.empty(0, np.int64), settings)
    for mask, value in zip(masks.tolist(), values.tolist(), strict=True):
        model.observe(mask, value)
    return model.describe(with_variance)
