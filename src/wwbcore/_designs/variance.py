"""Runs that most lower a variance, picked in turn by a pivoted Cholesky factorisation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats

_TIE = 1e-9
_NUGGET = 0.02  # the share of a drawn run's variance that other runs cannot explain


def most_informative(
    count: int,
    variances: Floats,
    covariances_with: Callable[[int], Floats],
    noise: Floats | float,
    with_targets: Floats | None = None,
    given: int = 0,
) -> list[int]:
    """Return the positions of ``count`` candidates. Each counts as measured for those after it.

    Parameters
    ----------
    variances : array
        Of each candidate's value.
    covariances_with : function
        Takes a position, and returns that candidate's covariance with every candidate.
    noise : array or float
        The variance of a measurement's error.
    with_targets : array
        The covariances of some targets with the candidates, as ``(targets, candidates)``. A pick
        most lowers the targets' summed variance. Without targets, it has the most variance itself.
    given : int
        So many of the first candidates are under way. They count as measured, and are not returned.
    """
    steps, chosen = min(given + count, len(variances)), list[int]()
    factor = np.empty((steps, len(variances)), variances.dtype)
    for step in range(steps):
        variances = variances.clip(min=0)
        totals = variances + noise
        gains = variances.copy() if with_targets is None else (with_targets**2).sum(0) / totals
        gains[chosen] = -np.inf
        chosen.append(pick := step if step < given else _first_best(gains))
        # What the earlier picks leave of this one's covariances.
        residual = covariances_with(pick) - factor[:step, pick] @ factor[:step]
        factor[step] = residual / np.sqrt(totals[pick])
        variances = variances - factor[step] ** 2
        if with_targets is not None:
            slopes = residual / totals[pick]
            with_targets = with_targets - np.outer(with_targets[:, pick], slopes)
    return chosen[given:]


def by_draws(count: int, values: NDArray[Any], targets: NDArray[Any], given: int = 0) -> list[int]:
    """As ``most_informative``, from joint draws of the candidates' values and of the targets."""
    targets = targets - targets.mean(axis=0)
    # Each draw gets about the same weight, or a few extreme ones would decide.
    squares = np.sum(targets**2, axis=1, keepdims=True)
    weights = 1 / np.sqrt(squares + np.median(squares) + 1e-20)
    values, targets = (values - values.mean(axis=0)) * weights, targets * weights
    values -= values.mean(axis=0)
    variances = np.sum(values**2, axis=0)
    noise = _NUGGET * variances + 1e-20
    return most_informative(
        count, variances, lambda pick: values[:, pick] @ values, noise, targets.T @ values, given
    )


def _first_best(gains: Floats) -> int:
    """Return the first position that ties with the greatest, so that rounding never picks."""
    return int(np.argmax(gains >= gains.max() - _TIE * abs(gains.max())))
