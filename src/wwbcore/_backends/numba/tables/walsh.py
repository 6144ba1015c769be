"""Mirrors ``walsh.hpp``."""

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.lanes import LANES, factors_on, load, store
from wwbcore._backends.numba.tables.masks import with_gap
from wwbcore._checks import Floats


@kernel
def walsh(x: Floats) -> None:
    size = len(x)
    if size == 2:
        x[0], x[1] = x[0] + x[1], x[0] - x[1]
    for i in range(0, size - 3, 4):
        a, b, c, d = x[i] + x[i + 1], x[i] - x[i + 1], x[i + 2] + x[i + 3], x[i + 2] - x[i + 3]
        x[i], x[i + 1], x[i + 2], x[i + 3] = a + c, b + d, a - c, b - d
    for block in range(0, size - 7, 8):
        for i in range(block, block + 4):
            x[i], x[i + 4] = x[i] + x[i + 4], x[i] - x[i + 4]
    walsh_across_vectors(x)


@kernel
def walsh_across_vectors(x: Floats) -> None:
    bit = LANES
    while bit < len(x):
        for background in range(0, len(x) // 2, LANES):
            i = with_gap(background, bit)
            off, on = load(x, i), load(x, i + bit)
            store(x, i, off + on)
            store(x, i + bit, off - on)
        bit *= 2


@kernel
def convolve(x: Floats, spectrum: Floats) -> None:
    walsh(x)
    for s in range(len(x)):
        x[s] *= spectrum[factors_on(s)]
    walsh(x)
