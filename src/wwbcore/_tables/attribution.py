"""Each factor's exact share of a table's change, and of its variance."""

from __future__ import annotations

from typing import NamedTuple

from numpy.typing import ArrayLike

from wwbcore._backends import backend
from wwbcore._checks import Floats
from wwbcore._tables.batches import per_table
from wwbcore._tables.effects import main_effects


class SobolIndices(NamedTuple):
    """Shares of a table's variance, each of shape ``(..., d)``."""

    first_order: Floats
    total: Floats


def shapley_values(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Split the change from all off to all on among the factors.

    Parameters
    ----------
    tables : array
        As ``(..., 2**d)``.
    threads : int

    Returns
    -------
    array
        As ``(..., d)``.

    Examples
    --------
    >>> shapley_values([0.0, 1.0, 2.0, 5.0])
    array([3., 2.])
    """
    return per_table(backend.shapley_values, tables, lambda d: (d,), threads)


def banzhaf_values(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Return each factor's Banzhaf value, which is game theory's name for its main effect.

    Unlike Shapley values, they need not add up to the change from all off to all on.

    Parameters
    ----------
    tables : array
        As ``(..., 2**d)``.
    threads : int

    Returns
    -------
    array
        As ``(..., d)``.

    Examples
    --------
    >>> banzhaf_values([0, 0, 0, 0, 0, 0, 0, 1])
    array([0.25, 0.25, 0.25])
    """
    return main_effects(tables, threads=threads)


def sobol_indices(tables: ArrayLike, *, threads: int = 1) -> SobolIndices:
    """Return the variance share of each factor alone, and with all its interactions.

    Every mask is taken as equally likely. A constant table has shares of 0.

    Parameters
    ----------
    tables : array
        As ``(..., 2**d)``.
    threads : int

    Examples
    --------
    >>> sobol_indices([0.0, 0.0, 0.0, 1.0]).total.round(2)
    array([0.67, 0.67])
    """
    shares = per_table(backend.sobol_indices, tables, lambda d: (2, d), threads)
    return SobolIndices(shares[..., 0, :], shares[..., 1, :])
