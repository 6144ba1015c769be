"""Mirrors ``ridge.hpp``."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.episodes import Model
from wwbcore._backends.numba.jit import kernel, method
from wwbcore._backends.numba.kriging.pool import first_best, position_in
from wwbcore._checks import Floats, Masks


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for feature in range(len(source)):
        for c in range(source.shape[1]):
            target[feature, c] = source[feature, c]


@kernel
def _condition(whitened: Floats, measured: int, work: Floats) -> None:
    work[:] = 0
    variance = 1.0
    for row in range(len(whitened)):
        feature = whitened[row]
        value = feature[measured]
        grown = variance + value * value
        keep, remove = math.sqrt(variance / grown), value / math.sqrt(variance * grown)
        for c in range(len(work)):
            before = feature[c]
            feature[c] = keep * before - remove * work[c]
            work[c] += value * before
        variance = grown


class LeverageDesign(NamedTuple):
    settings: Any
    whitened: Floats
    ahead: Floats
    work: Floats

    @method
    def reset(self, seed: int) -> None:
        _copy(self.settings.features, self.whitened)

    @method
    def observe(self, mask: int, value: float) -> None:
        _condition(self.whitened, position_in(self.settings.pool, mask), self.work)

    @method
    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        pool, ahead, leverage = self.settings.pool, self.ahead, self.work
        _copy(self.whitened, ahead)
        for mask in pending:
            _condition(ahead, position_in(pool, mask), self.work)
        leverage[:] = 0
        for row in range(len(ahead)):
            for c in range(len(pool)):
                leverage[c] += ahead[row, c] * ahead[row, c]
        return pool[first_best(pool, open_masks, leverage, self.settings.tie)]

    @method
    def predict(self, table: Floats) -> None:
        raise ValueError("a design makes no prediction")


def leverage(factors: int, representative: Masks, settings: Any) -> Model:
    def allocate(capacity: int, in_batch: bool) -> LeverageDesign:
        shape = settings.features.shape
        return LeverageDesign(settings, np.empty(shape), np.empty(shape), np.empty(shape[1]))

    return Model(factors, representative, allocate)
