"""What each factor does in a table. Every call is batched over leading axes."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._backends import backend
from wwbcore._checks import (
    MAX_FACTORS,
    Flags,
    Floats,
    as_reals,
    as_threads,
    as_values,
)
from wwbcore._tables.batches import per_table


def conditional_effects(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Return the change from switching each factor on, in every background.

    Shapes: ``(..., 2**d)`` to ``(..., d, 2**(d - 1))``, backgrounds ascending.

    >>> conditional_effects([0.0, 1.0, 2.0, 5.0])
    array([[2., 4.],
           [1., 3.]])
    """
    return per_table(backend.conditional_effects, tables, lambda d: (d, 2 ** (d - 1)), threads)


def main_effects(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Return each factor's mean conditional effect. Shapes: ``(..., 2**d)`` to ``(..., d)``.

    >>> main_effects([0.0, 1.0, 2.0, 5.0])
    array([3., 2.])
    """
    return per_table(backend.main_effects, tables, lambda d: (d,), threads)


def pair_interactions(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Return each pair's difference of differences, averaged over backgrounds.

    Shapes: ``(..., 2**d)`` to ``(..., d * (d - 1) // 2)``, in ``itertools.combinations`` order.
    A textbook's pair effect is half of this.

    >>> pair_interactions([0.0, 1.0, 2.0, 5.0])
    array([2.])
    """
    return per_table(backend.pair_interactions, tables, lambda d: (math.comb(d, 2),), threads)


def variance_by_order(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Return the share of variance at orders 1 to d; all 0 for a constant table.

    >>> variance_by_order([0.0, 0.0, 0.0, 1.0]).round(2)
    array([0.67, 0.33])
    """
    return per_table(backend.variance_by_order, tables, lambda d: (d,), threads)


def sign_reversals(tables: ArrayLike, floor: ArrayLike = 0.0, *, threads: int = 1) -> Flags:
    """Say which factors have one effect above ``floor`` and another below ``-floor``.

    Shapes: ``(..., 2**d)`` to ``(..., d)``. ``floor`` is one number, or one per table.

    >>> sign_reversals([0.0, 1.0, 3.0, 2.0])
    array([False,  True])
    """
    extremes = per_table(backend.effect_extremes, tables, lambda d: (d, 2), threads)
    floors = _one_per_table(floor, "floor", extremes.shape[:-2])
    if (floors < 0).any():
        raise ValueError(f"floor must not be negative, got {floors.min():g}")
    return (extremes[..., 0] < -floors) & (extremes[..., 1] > floors)


def table_from_effects(effects: ArrayLike, origin: ArrayLike = 0.0, *, threads: int = 1) -> Floats:
    """Rebuild tables from their conditional effects and their all-off values.

    Shapes: ``(..., d, 2**(d - 1))`` to ``(..., 2**d)``. Each mask is reached by switching its
    factors on from last to first, so an error of e per effect moves it by at most e per factor.

    >>> table_from_effects([[2.0, 4.0], [1.0, 3.0]], origin=10)
    array([10., 11., 12., 15.])
    """
    checked = as_reals(effects, "effects")
    d = checked.shape[-2] if checked.ndim >= 2 else 0
    if not 1 <= d <= MAX_FACTORS or checked.shape[-1] != 2 ** (d - 1):
        raise ValueError(f"effects need the shape (..., d, 2**(d - 1)), got {checked.shape}")
    batch, rows = checked.shape[:-2], checked.reshape(-1, d * 2 ** (d - 1))
    built, needs_check = backend.table_from_effects(rows, d, as_threads(threads))
    if needs_check:
        as_values(checked, "effects")
    tables: Floats = built.reshape(*batch, 2**d)
    tables += _one_per_table(origin, "origin", batch)
    return tables


def _one_per_table(values: ArrayLike, name: str, batch: tuple[int, ...]) -> Floats:
    checked = as_values(values, name)
    try:
        return np.broadcast_to(checked, batch)[..., None]
    except ValueError:
        raise ValueError(
            f"{name} must be one number or one per table, {batch}; got shape {checked.shape}"
        ) from None
