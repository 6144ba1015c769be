"""Difference schemes, from which orthogonal arrays are built.

A scheme over a group of s elements is a matrix in which the difference of any two columns holds
each element equally often. Over two elements it is a Hadamard matrix.
"""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from wwbcore._checks import Runs

MAX_FIELD = 256


class FiniteField(NamedTuple):
    """Tables of a finite field. An element's digits are the coefficients of a polynomial."""

    prime: int
    sums: Runs
    products: Runs


@cache
def finite_field(size: int) -> FiniteField | None:
    """Return the field of this size, or None where there is none or it is too large to hold."""
    if not 2 <= size <= MAX_FIELD:
        return None
    prime = next(p for p in range(2, size + 1) if size % p == 0)
    degree = round(np.log(size) / np.log(prime))
    if prime**degree != size:
        return None
    places = prime ** np.arange(degree)
    digits = np.arange(size)[:, None] // places % prime
    sums = (digits[:, None] + digits) % prime @ places
    for remainder in product(range(prime), repeat=degree):
        times_x = np.vstack([np.eye(degree, dtype=np.int64)[1:], remainder])
        powers = [digits]
        for _ in range(degree - 1):
            powers.append(powers[-1] @ times_x % prime)
        products = np.einsum("ak,kbj->abj", digits, np.array(powers)) % prime @ places
        # With no divisors of zero, the polynomial that x^degree was reduced by is irreducible.
        if products[1:, 1:].all():
            break
    return FiniteField(prime, sums, products)


@cache
def difference_scheme(rows: int, size: int) -> Runs:
    """Return the widest scheme that is known here, whose first column is 0."""
    field, larger = finite_field(size), finite_field(rows)
    if field is None or rows % size:
        return np.zeros((rows, 1), np.int64)
    if larger is not None:
        return larger.products % size
    found = [_from_squares(rows, size)]
    # The Kronecker sum of two schemes is a scheme.
    for part in range(2, rows):
        if rows % part == 0:
            outer, inner = difference_scheme(part, size), difference_scheme(rows // part, size)
            found.append(field.sums[outer[:, None, :, None], inner[:, None]].reshape(rows, -1))
    return max(found, key=lambda scheme: scheme.shape[1])


def _from_squares(rows: int, size: int) -> Runs:
    """Paley's two constructions of Hadamard matrices, and their one ternary relative."""
    if (rows, size) == (6, 3):
        return np.pad(_characters(5) % 3, (1, 0))
    if size == 2 and rows % 4 == 0 and finite_field(rows - 1):
        signs = np.pad(
            _characters(rows - 1) - np.eye(rows - 1, dtype=np.int64), (1, 0), constant_values=1
        )
    elif size == 2 and rows % 8 == 4 and finite_field(rows // 2 - 1):
        conference = np.pad(_characters(rows // 2 - 1), (1, 0), constant_values=1)
        conference[0, 0] = 0
        signs = np.kron(conference, [[1, 1], [1, -1]])
        signs += np.kron(np.eye(rows // 2, dtype=np.int64), [[1, -1], [-1, -1]])
    else:
        return np.zeros((rows, 1), np.int64)
    return (signs != signs[:, :1]).astype(np.int64)


def _characters(size: int) -> Runs:
    """Entry (a, b) is 1 where a - b is a square, 0 where it is zero, and otherwise -1."""
    field = finite_field(size)
    assert field is not None
    character = np.where(np.isin(np.arange(size), field.products.diagonal()), 1, -1)
    character[0] = 0
    return character[field.sums[:, field.sums.argmin(axis=1)]]
