"""Enumeration of bit masks. Factor 0 is the highest bit."""

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._checks import Masks


@kernel
def factors_on(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@kernel
def with_gap(background: int, bit: int) -> int:
    """Return the mask with ``bit`` off whose other bits spell ``background``."""
    return background + (background & -bit)


@kernel
def _edges_along(bit: int, out: Masks) -> None:
    for background in range(len(out)):
        off = with_gap(background, bit)
        out[background, 0], out[background, 1] = off, off | bit


def edges(factors: int) -> Masks:
    half = 1 << (factors - 1)
    out = np.empty((factors, half, 2), np.int64)
    for factor in range(factors):
        _edges_along(half >> factor, out[factor])
    return out


@kernel
def subcube(on: int, free: int) -> Masks:
    out = np.empty(1 << factors_on(free), np.int64)
    part = 0
    for i in range(len(out)):
        out[i] = on | part
        part = (part - free) & free
    return out


@kernel
def masks_to_bits(masks: Masks, factors: int) -> NDArray[np.uint8]:
    bits = np.empty((len(masks), factors), np.uint8)
    for i in range(len(masks)):
        for factor in range(factors):
            bits[i, factor] = masks[i] >> (factors - 1 - factor) & 1
    return bits


@kernel
def bits_to_masks(bits: NDArray[np.uint8]) -> Masks:
    masks = np.zeros(len(bits), np.int64)
    for i in range(len(bits)):
        for factor in range(bits.shape[1]):
            masks[i] = masks[i] << 1 | bits[i, factor]
    return masks
