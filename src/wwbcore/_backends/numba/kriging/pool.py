"""The candidates of a design: an ascending list of masks."""

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._checks import Floats, Masks


def position_in(pool: Masks, mask: int) -> int:
    position = int(pool.searchsorted(mask))
    if position == len(pool) or pool.item(position) != mask:
        raise ValueError("a mask is not in the pool")
    return position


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
