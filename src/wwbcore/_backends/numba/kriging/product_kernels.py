"""Kernels between cells, as ``ProductKernels`` in ``settings.hpp`` defines them."""

from typing import Any

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.masks import factors_on
from wwbcore._checks import Floats, Masks


@kernel
def kernel_row(levels: Masks, kernels: Any, which: int, mask: int, cells: Masks) -> Floats:
    """Return k(mask, cell) for each of some cells."""
    row = np.empty(len(cells))
    if kernels.profiles.size:
        for c in range(len(cells)):
            row[c] = kernels.profiles[which, factors_on(mask ^ cells[c])]
        return row
    blocks = kernels.blocks[which]
    column = np.empty(blocks.shape[-1])  # the last of the product, from the last factor backwards
    for c in range(len(cells)):
        column[:], a, b = 0, mask, cells[c]
        column[-1] = 1
        for f in range(len(levels) - 1, -1, -1):
            (a, a_level), (b, b_level) = divmod(a, levels[f]), divmod(b, levels[f])
            for i in range(len(column)):
                total = 0.0
                for j in range(i, len(column)):
                    total += blocks[f, a_level, b_level, i, j] * column[j]
                column[i] = total
        row[c] = column[0]
    return row


@kernel
def kernel_diagonal(levels: Masks, kernels: Any, which: int, cells: Masks) -> Floats:
    diagonal = np.empty(len(cells))
    for c in range(len(cells)):
        alike = c > 0 and kernels.profiles.size  # on two levels, all cells are
        diagonal[c] = (
            diagonal[0]
            if alike
            else kernel_row(levels, kernels, which, cells[c], cells[c : c + 1])[0]
        )
    return diagonal


@kernel
def convolve(levels: Masks, blocks: Floats, x: Floats) -> Floats:
    """Return the sum of k(., z) x[z], a factor at a time, for the kernel that has these blocks."""
    states, stride = blocks.shape[-1], len(x)
    rows = np.zeros((states, len(x)))  # the top row of the product so far
    for cell in range(len(x)):
        rows[0, cell] = x[cell]
    for f in range(len(levels)):
        count, added = levels[f], np.zeros((states, len(x)))
        stride //= count
        for (a, b, i, j), entry in np.ndenumerate(blocks[f, :count, :count]):
            for start in range(0, len(x) if entry else 0, stride * count):
                for at in range(start, start + stride):
                    added[j, at + a * stride] += entry * rows[i, at + b * stride]
        rows = added
    return rows[states - 1]
