"""Walsh and Moebius coefficients, and the way back. Every call is batched over leading axes."""

from __future__ import annotations

from numpy.typing import ArrayLike

from wwbcore._backends import backend
from wwbcore._checks import Floats
from wwbcore._tables.batches import per_table

COEFFICIENTS = "the coefficients"


def _same_shape(d: int) -> tuple[int]:
    return (2**d,)


def walsh_transform(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Return the regression coefficient of every product of factors, coded -1 off and +1 on.

    Parameters
    ----------
    tables : array
        As ``(..., 2**d)``.
    threads : int

    Returns
    -------
    array
        Of the same shape. Entry ``s`` belongs to the factors that are on in mask ``s``; 0 is the
        mean.

    Examples
    --------
    >>> walsh_transform([0.0, 1.0, 2.0, 5.0])
    array([2. , 1. , 1.5, 0.5])
    """
    return per_table(backend.walsh_transform, tables, _same_shape, threads)


def inverse_walsh_transform(coefficients: ArrayLike, *, threads: int = 1) -> Floats:
    """Return the tables that have these Walsh coefficients.

    Parameters
    ----------
    coefficients : array
        As ``walsh_transform`` returns them.
    threads : int

    Examples
    --------
    >>> inverse_walsh_transform([2.0, 1.0, 1.5, 0.5])
    array([0., 1., 2., 5.])
    """
    kernel = backend.inverse_walsh_transform
    return per_table(kernel, coefficients, _same_shape, threads, COEFFICIENTS)


def moebius_transform(tables: ArrayLike, *, threads: int = 1) -> Floats:
    """Return the regression coefficient of every product of factors, coded 0 off and 1 on.

    A mask's value is the sum of the coefficients of its subsets. Game theory calls them Harsanyi
    dividends.

    Parameters
    ----------
    tables : array
        As ``(..., 2**d)``.
    threads : int

    Returns
    -------
    array
        Of the same shape. Entry ``s`` belongs to the factors that are on in mask ``s``; 0 is the
        value with all off.

    Examples
    --------
    >>> moebius_transform([0.0, 1.0, 2.0, 5.0])
    array([0., 1., 2., 2.])
    """
    return per_table(backend.moebius_transform, tables, _same_shape, threads)


def inverse_moebius_transform(coefficients: ArrayLike, *, threads: int = 1) -> Floats:
    """Return the tables that have these Moebius coefficients.

    Parameters
    ----------
    coefficients : array
        As ``moebius_transform`` returns them.
    threads : int

    Examples
    --------
    >>> inverse_moebius_transform([0.0, 1.0, 2.0, 2.0])
    array([0., 1., 2., 5.])
    """
    return per_table(backend.subset_sums, coefficients, _same_shape, threads, COEFFICIENTS)
