"""Mirrors ``pool.hpp``."""

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import inline, kernel
from wwbcore._checks import Floats, Masks


@inline
def position_in(pool: Masks, mask: int) -> int:
    if mask < len(pool) and pool[mask] == mask:
        return mask
    low, high = 0, len(pool) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if pool[middle] < mask else (low, middle)
    return low


@kernel
def first_best(pool: Masks, open_masks: NDArray[np.uint8], gain: Floats, tie: float) -> int:
    best = -np.inf
    for c in range(len(pool)):
        best = max(best, gain[c] if open_masks[pool[c]] else best)
    threshold = best - tie * abs(best)
    for c in range(len(pool)):
        if open_masks[pool[c]] and not gain[c] < threshold:
            return c
    raise ValueError("no candidate is open")
