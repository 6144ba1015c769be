"""Classes of masks that rules declare equal, by union-find in which the lower root wins."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._checks import Floats, Masks


@kernel
def _root(lowest: Masks, mask: int) -> int:
    while lowest[mask] != mask:
        lowest[mask] = lowest[lowest[mask]]
        mask = lowest[mask]
    return mask


@kernel
def representatives(factors: int, rules: Masks) -> Masks:
    lowest = np.arange(1 << factors)
    for i in range(len(rules)):
        bit, guards, levels = rules[i, 0], rules[i, 1], rules[i, 2]
        for mask in range(len(lowest)):
            if mask & (guards | bit) == levels:
                off, on = _root(lowest, mask), _root(lowest, mask | bit)
                lowest[max(off, on)] = min(off, on)
    for mask in range(len(lowest)):
        lowest[mask] = lowest[lowest[mask]]
    return lowest


@kernel
def class_means(tables: Floats, factors: int, lowest: Masks) -> Floats:
    members = np.zeros(len(lowest), np.int32)
    for first in lowest:
        members[first] += 1
    out = np.zeros(tables.shape)
    for i in range(len(tables)):
        table, means = tables[i], out[i]
        for mask, first in enumerate(lowest):
            means[first] += table[mask] - table[first]
        for mask, first in enumerate(lowest):
            means[mask] = (
                table[mask] + means[mask] / members[mask] if first == mask else means[first]
            )
    return out
