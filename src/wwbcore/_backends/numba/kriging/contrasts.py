"""The part of kriging that depends on which masks were measured, and not on their values.

Measurement n, less its prediction from the earlier ones, is a contrast u_n . y. The contrasts are
independent and free of the unknown mean, so P = sum of u_n u_n' / var_n. Adding a measurement adds
one contrast, and nothing is ever inverted.
"""

from typing import Any

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.masks import factors_on
from wwbcore._backends.numba.threads import checkpoint
from wwbcore._checks import Floats, Masks

FIRST_CAPACITY = 32
# A step costs the square of the measurements, so only the early ones are taken together.
QUICK_STEPS = 128


class Contrasts:
    """The contrasts of a sequence of masks. The last axis of each array is the grid point."""

    def __init__(self, settings: Any) -> None:
        self.profiles = np.repeat(settings.profiles.T, len(settings.nuggets), axis=1)
        self.nuggets = np.tile(settings.nuggets, len(settings.profiles))
        self.size = self._computed = 0
        self.masks = np.empty(FIRST_CAPACITY, np.int64)
        self.u = np.empty((row_start(FIRST_CAPACITY), len(self.nuggets)))  # u_0, u_1, ... in turn
        self.precisions = np.empty((FIRST_CAPACITY, len(self.nuggets)))  # 1 / var_n

    def push(self, mask: int) -> None:
        if self.size == len(self.masks):
            self._grow(self.size * 3 // 2)
        # What was computed for an earlier episode holds for as long as the masks are the same.
        if self.size < self._computed and self.masks[self.size] != mask:
            self._computed = self.size
        self.masks[self.size] = mask
        self.size += 1

    def catch_up(self) -> None:
        while self._computed < self.size:
            checkpoint()
            last = min(max(self._computed + 1, QUICK_STEPS), self.size)
            _extend(
                self.u,
                self.precisions,
                self.masks,
                self.profiles,
                self.nuggets,
                self._computed,
                last,
            )
            self._computed = last

    def _grow(self, capacity: int) -> None:
        self.u = _lengthened(self.u, row_start(capacity))
        self.precisions = _lengthened(self.precisions, capacity)
        self.masks = _lengthened(self.masks, capacity)


def _lengthened(array: Any, length: int) -> Any:
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


@kernel
def row_start(n: int) -> int:
    """Say where u_n begins. It has n + 1 entries."""
    return n * (n + 1) // 2


@kernel
def add_product(u: Floats, precisions: Floats, x: Floats, out: Floats) -> Floats:
    """Add P x to ``out`` and return x' P x, where P is that of the first ``len(x)`` masks."""
    points = u.shape[1]
    energy, slope = np.zeros(points), np.empty(points)
    for n in range(1, len(x)):
        contrast = u[row_start(n) :]
        slope[:] = 0
        for i in range(n + 1):
            for p in range(points):
                slope[p] += contrast[i, p] * x[i, p]
        for p in range(points):
            energy[p] += slope[p] * slope[p] * precisions[n, p]
            slope[p] *= precisions[n, p]
        for i in range(n + 1):
            for p in range(points):
                out[i, p] += slope[p] * contrast[i, p]
    return energy


@kernel
def _extend(
    u: Floats,
    precisions: Floats,
    masks: Masks,
    profiles: Floats,
    nuggets: Floats,
    first: int,
    last: int,
) -> None:
    """Krige on differences from the first measurement, which removes the unknown mean."""
    points = len(nuggets)
    for n in range(max(first, 1), last):
        cross = np.empty((n, points))
        for i in range(n):
            to_first, to_new = factors_on(masks[i] ^ masks[0]), factors_on(masks[i] ^ masks[n])
            for p in range(points):
                cross[i, p] = profiles[to_first, p] - profiles[to_new, p]
        contrast = u[row_start(n) : row_start(n + 1)]
        contrast[:] = 0
        for p in range(points):
            cross[0, p] += nuggets[p]
            contrast[0, p], contrast[n, p] = -1, 1
        explained = add_product(u, precisions, cross, contrast)
        for p in range(points):
            # In exact arithmetic the nugget alone keeps the variance above the floor.
            precisions[n, p] = 1 / max(2 * cross[0, p] - explained[p], nuggets[p])


@kernel
def leave_one_out(u: Floats, precisions: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return P y and the summed squared misses. Leaving out i misses it by (P y)_i / P_ii."""
    count, points = len(y), u.shape[1]
    weights, diagonal = np.zeros((count, points)), np.zeros((count, points))
    losses, x = np.zeros(points), np.empty((count, points))
    if count == 1:
        return weights, losses
    for i in range(count):
        x[i] = y[i]
    add_product(u, precisions, x, weights)
    for n in range(1, count):
        contrast = u[row_start(n) :]
        for i in range(n + 1):
            for p in range(points):
                diagonal[i, p] += contrast[i, p] ** 2 * precisions[n, p]
    for i in range(count):
        for p in range(points):
            losses[p] += (weights[i, p] / diagonal[i, p]) ** 2
    return weights, losses
