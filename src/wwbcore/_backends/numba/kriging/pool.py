"""The candidates of a design: an ascending list of masks."""

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._checks import Floats, Masks


@kernel
def position_in(pool: Masks, mask: int) -> int:
    if mask < len(pool) and pool[mask] == mask:
        return mask
    for position in range(len(pool)):
        if pool[position] == mask:
            return position
    raise ValueError("a mask is not in the pool")


@kernel
def first_best(pool: Masks, open_masks: NDArray[np.uint8], gain: Floats, tie: float) -> int:
    """Find the first open candidate within ``tie`` of the best, so that rounding never picks."""
    best = -np.inf
    for c in range(len(pool)):
        if open_masks[pool[c]]:
            best = max(best, gain[c])
    for c in range(len(pool)):
        if open_masks[pool[c]] and not gain[c] < best - tie * abs(best):
            return c
    raise ValueError("no candidate is open")
