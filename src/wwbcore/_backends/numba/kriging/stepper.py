"""Kriging for one episode, advanced from Python."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.kriging.contrasts import (
    Fit,
    interpolate,
    predict,
    row_start,
    tune,
    unit_of,
)
from wwbcore._backends.numba.kriging.hamming_gp import Gains, choose, set_mask
from wwbcore._backends.numba.kriging.product_kernels import kernel_diagonal, kernel_row
from wwbcore._backends.numba.threads import on_a_thread, stop_flag
from wwbcore._checks import Floats, Masks

FIRST_CAPACITY = 40


def is_slow(settings: Any, count: int) -> bool:
    """Say whether so many measurements may take long enough to keep Ctrl-C waiting."""
    points = len(settings.kernels.blocks) * len(settings.nuggets)
    return bool(count * count * (count * points + settings.levels.prod()) > 1e7)


class KrigingStepper:
    def __init__(self, representative: Masks, settings: Any) -> None:
        self._representative, self._settings = representative, settings
        self._count, self._fit = 0, Fit.empty(settings, FIRST_CAPACITY)
        self._gains = Gains.empty(settings, self._fit)

    def observe(self, mask: int, value: float) -> None:
        self._set_mask(self._count, mask)
        self._fit.values[self._count] = value
        self._count += 1

    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        # Variances need no values, so pending masks count in full.
        for n, mask in enumerate(pending.tolist(), self._count):
            self._set_mask(n, mask)
        point, count = (
            self._call(tune, self._count, self._fit, self._count),
            self._count + len(pending),
        )
        state = self._representative, self._fit, self._gains
        return int(self._call(choose, count, *state, count, point, open_masks))

    def predict(self) -> Floats:
        return self._call(predict, self._count, self._fit, self._count)

    def describe(self, with_variance: bool) -> tuple[int, float, float, Floats]:
        """Return the grid point, its leave-one-out error, the amplitude, and C(z, z) if asked."""
        fit, count = self._fit, self._count
        point, unit = self._call(tune, count, fit, count), unit_of(fit.values[:count])
        energy = fit.weights[:count, point] @ ((fit.values[:count] - fit.values[0]) / unit)
        return (
            point,
            unit * math.sqrt(fit.losses[point] / count),
            unit * math.sqrt(max(energy, 0.0) / max(count - 1, 1)),
            self._variance(point) if with_variance else np.empty(0),
        )

    def _call(self, kernel: Callable[..., Any], count: int, *arguments: Any) -> Any:
        def work() -> Any:
            return kernel(self._settings, *arguments, stop_flag())

        return on_a_thread(work)() if is_slow(self._settings, count) else work()

    def _set_mask(self, n: int, mask: int) -> None:
        if n == len(self._fit.masks):
            # What was worked out is not copied, since it costs less than the steps to come.
            full, self._fit = self._fit, Fit.empty(self._settings, n * 3 // 2)
            self._fit.masks[:n], self._fit.values[:n] = full.masks, full.values
            self._gains = Gains.empty(self._settings, self._fit)
        set_mask(self._fit, self._gains, n, mask)

    def _variance(self, point: int) -> Floats:
        settings, fit = self._settings, self._fit
        (which, index), cells = (
            divmod(point, len(settings.nuggets)),
            np.arange(settings.levels.prod()),
        )
        first = kernel_row(settings.levels, settings.kernels, which, fit.masks[0], cells)
        own = kernel_diagonal(settings.levels, settings.kernels, which, cells)
        variance: Floats = own - 2 * first + own[fit.masks[0]] + settings.nuggets[index]
        for n in range(1, self._count):
            g = interpolate(
                settings, fit.masks, fit.u[row_start(n) : row_start(n + 1), point], point
            )
            variance -= g * g * fit.precisions[n, point]
        return variance


def kriging_fit(
    settings: Any, masks: Masks, values: Floats, with_variance: bool
) -> tuple[int, float, float, Floats]:
    model = KrigingStepper(np.empty(0, np.int64), settings)
    for mask, value in zip(masks.tolist(), values.tolist(), strict=True):
        model.observe(mask, value)
    return model.describe(with_variance)
