"""The ridges' design: buy the mask of greatest leverage."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.episodes import Model
from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.kriging.pool import first_best, position_in
from wwbcore._checks import Floats, Masks


@kernel
def _condition(whitened: Floats, measured: int) -> None:
    """Carlson's square-root update, which never subtracts the intercept's huge prior."""
    features, count = whitened.shape
    covariance, variance = np.zeros(count), 1.0
    for feature in range(features):
        value = whitened[feature, measured]
        grown = variance + value * value
        keep, remove = math.sqrt(variance / grown), value / math.sqrt(variance * grown)
        for c in range(count):
            before = whitened[feature, c]
            whitened[feature, c] = keep * before - remove * covariance[c]
            covariance[c] += value * before
        variance = grown


class LeverageDesign:
    """Holds the candidates' features whitened by the posterior: leverage is a squared length."""

    def __init__(self, settings: Any) -> None:
        self._settings, self._whitened = settings, settings.features.copy()

    def observe(self, mask: int, value: float) -> None:
        _condition(self._whitened, position_in(self._settings.pool, mask))

    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        pool, ahead = self._settings.pool, self._whitened.copy()
        for mask in pending:
            _condition(ahead, position_in(pool, mask))
        leverages = np.einsum("fc,fc->c", ahead, ahead)
        return int(pool[first_best(pool, open_masks, leverages, self._settings.tie)])

    def predict(self) -> Floats:
        raise ValueError("a design makes no prediction")


def leverage(representative: Masks, settings: Any) -> Model:
    return Model(
        tuple(settings.levels.tolist()), representative, lambda _: LeverageDesign(settings)
    )
