"""The ridges' and the GP's kernels between runs. On two levels, they are the paper's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._space.space import Space


def distances(space: Space) -> list[Floats]:
    """Return each factor's distances between levels: 1 between any two, or between the ends."""
    tables = []
    for count, ordered in zip(space.levels, space.ordered, strict=True):
        apart = np.abs(np.arange(count)[:, None] - np.arange(count))
        tables.append(apart / (count - 1) if ordered else np.minimum(apart, 1.0))
    return tables


def summed(tables: Sequence[Floats], first: Runs, second: Runs) -> Floats:
    """Sum each factor's table at the levels of every two runs, as one matrix product."""
    rows = np.hstack([table[codes] for table, codes in zip(tables, first.T, strict=True)])
    marks = [np.eye(len(table))[codes] for table, codes in zip(tables, second.T, strict=True)]
    return rows @ np.hstack(marks).T


def hamming_kernel(space: Space, first: Runs, second: Runs, length: float) -> Floats:
    return np.exp(summed(distances(space), first, second) / -length)


def ridge_kernel(space: Space, first: Runs, second: Runs, degree: int) -> Floats:
    """Return the inner products of the factors' codes, and at degree 2 of their pair products.

    A factor's codes are centred, have a mean square of 1, and lie as far apart as its levels do.
    """
    tables = []
    for apart in distances(space):
        products = apart.mean(axis=0) + apart.mean(axis=1)[:, None] - apart.mean() - apart
        tables.append(products / products.diagonal().mean())
    mains = summed(tables, first, second)
    if degree == 1:
        return mains
    return mains + (mains**2 - summed([table**2 for table in tables], first, second)) / 2
