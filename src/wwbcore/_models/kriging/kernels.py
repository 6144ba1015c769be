"""The ridges' and the GP's kernels between runs. On two levels, they are the paper's."""

from __future__ import annotations

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._space.factors import Factor
from wwbcore._space.space import Space


def hamming_kernel(space: Space, first: Runs, second: Runs, length: float) -> Floats:
    left, right = (np.hstack(_embedded(space, runs)) for runs in (first, second))
    distances = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.exp(distances / -length)


def ridge_kernel(space: Space, first: Runs, second: Runs, degree: int) -> Floats:
    """Return the inner products of the factors' codes, and at degree 2 of their pair products."""
    left, right = _codes(space, first), _codes(space, second)
    mains = np.hstack(left) @ np.hstack(right).T
    if degree == 1:
        return mains
    # The square of the sum holds each pair twice, and each factor with itself once.
    single = [
        np.hstack([codes[:, : codes.shape[1] == 1] for codes in side]) for side in (left, right)
    ]
    squares = single[0] ** 2 @ (single[1] ** 2).T
    for ours, theirs in zip(left, right, strict=True):
        if ours.shape[1] > 1:
            squares += (ours @ theirs.T) ** 2
    return mains + (mains**2 - squares) / 2


def _embedded(space: Space, runs: Runs) -> list[Floats]:
    return [factor.embedding(column) for factor, column in zip(space.factors, runs.T, strict=True)]


def ridge_codes(factor: Factor, column: Runs) -> Floats:
    """Centre a factor's embedding on its grid, and scale it to a mean square of 1."""
    grid = factor.embedding(factor.grid)
    return (factor.embedding(column) - grid.mean(axis=0)) / np.sqrt(grid.var(axis=0).sum())


def _codes(space: Space, runs: Runs) -> list[Floats]:
    return list(map(ridge_codes, space.factors, runs.T))
