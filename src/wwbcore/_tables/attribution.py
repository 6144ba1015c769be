"""Exact Shapley values and Sobol indices, read off the Walsh coefficients."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import Floats, as_tables
from wwbcore._tables.effects import walsh_transform


class SobolIndices(NamedTuple):
    """Shares of a table's variance, each of shape ``(..., d)``."""

    first_order: Floats
    total: Floats


def shapley_values(tables: ArrayLike) -> Floats:
    """Split the change from all off to all on among the factors.

    Shapes: ``(..., 2**d)`` to ``(..., d)``.

    >>> shapley_values([0.0, 1.0, 2.0, 5.0])
    array([3., 2.])
    """
    coefficients = walsh_transform(tables)
    order = np.bitwise_count(np.arange(coefficients.shape[-1]))
    # A product of odd order rises by 2 between the anchors, and its factors share that equally.
    return _sum_by_factor(coefficients * (2 * (order % 2) / np.maximum(order, 1)))


def sobol_indices(tables: ArrayLike) -> SobolIndices:
    """Return the variance share of each factor alone, and with all its interactions.

    Every mask is taken as equally likely. A constant table has shares of 0.

    >>> sobol_indices([0.0, 0.0, 0.0, 1.0]).total.round(2)
    array([0.67, 0.67])
    """
    checked, d = as_tables(tables)
    spread = np.ptp(checked, axis=-1, keepdims=True)
    power = walsh_transform((checked - checked[..., :1]) / np.where(spread > 0, spread, 1)) ** 2
    variance = power[..., 1:].sum(axis=-1, keepdims=True)
    shares = power / np.where(variance > 0, variance, 1)
    return SobolIndices(shares[..., 1 << np.arange(d)[::-1]], _sum_by_factor(shares))


def _sum_by_factor(terms: Floats) -> Floats:
    """Sum, for each factor, the terms whose mask has it on."""
    sums = []
    while terms.shape[-1] > 1:
        off, on = np.split(terms, 2, axis=-1)
        sums.append(on.sum(axis=-1))
        terms = off + on
    return np.stack(sums, axis=-1)
