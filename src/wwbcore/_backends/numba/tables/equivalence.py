"""Classes of masks that rules declare equal, by union-find in which the lower root wins."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.threads import over_tables
from wwbcore._checks import Floats, Masks


@kernel
def _root(lowest: Masks, mask: int) -> int:
    while lowest[mask] != mask:
        lowest[mask] = lowest[lowest[mask]]
        mask = lowest[mask]
    return mask


@kernel
def _merge(lowest: Masks, bit: int, guards: int, levels: int) -> None:
    for mask in range(len(lowest)):
        if mask & (guards | bit) == levels:
            off, on = _root(lowest, mask), _root(lowest, mask | bit)
            lowest[max(off, on)] = min(off, on)


@kernel
def _flatten(lowest: Masks) -> None:
    for mask in range(len(lowest)):
        lowest[mask] = lowest[lowest[mask]]


def representatives(factors: int, rules: Masks) -> Masks:
    lowest = np.arange(1 << factors)
    for rule in rules.tolist():
        _merge(lowest, *rule)
    _flatten(lowest)
    return lowest


@kernel
def _average(tables: Floats, lowest: Masks, members: Masks, out: Floats) -> None:
    """Summing offsets from the representative leaves a class that already agrees unchanged."""
    for i in range(len(tables)):
        table, means = tables[i], out[i]
        for mask, first in enumerate(lowest):
            means[first] += table[mask] - table[first]
        for mask, first in enumerate(lowest):
            means[mask] = (
                table[mask] + means[mask] / members[mask] if first == mask else means[first]
            )


def class_means(tables: Floats, factors: int, lowest: Masks) -> Floats:
    members, out = np.bincount(lowest), np.zeros(tables.shape)

    def worker(first: int, last: int) -> None:
        _average(tables[first:last], lowest, members, out[first:last])

    over_tables(len(tables), factors, 1, worker)
    return out
