"""Exact Shapley interaction indices.

Each index of a set S is a weighted sum of the Moebius coefficients of the sets that hold S, with
weights that depend on the two sizes alone. Those coefficients are large and cancel, so the weights
are carried over to the Walsh coefficients, in exact fractions.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import cache
from itertools import chain, combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._backends import backend
from wwbcore._checks import Floats, Masks, as_integer, factors_in
from wwbcore._tables.transforms import walsh_transform

# The weight of a Moebius coefficient of size t in the index of a subset of size s, at an order.
Weight = Callable[[int, int, int], Fraction]


def _shapley_interaction(s: int, t: int, order: int) -> Fraction:
    return Fraction(1, t - s + 1)


@cache
def _bernoulli(n: int) -> Fraction:
    if n == 0:
        return Fraction(1)
    return -sum((math.comb(n + 1, k) * _bernoulli(k) for k in range(n)), Fraction()) / (n + 1)


@cache
def _aggregated(s: int, t: int, order: int) -> Fraction:
    """Sum the Shapley interactions of the supersets up to the order, times Bernoulli numbers."""
    sizes = range(s, min(t, order) + 1)
    terms = (math.comb(t - s, u - s) * _bernoulli(u - s) / (t - u + 1) for u in sizes)
    return sum(terms, Fraction())


def _shapley_taylor(s: int, t: int, order: int) -> Fraction:
    return Fraction(1, math.comb(t, order)) if s == order else Fraction(s == t)


def _faithful(s: int, t: int, order: int) -> Fraction:
    if t <= order:
        return Fraction(s == t)
    own = (-1) ** (order - s) * Fraction(s, order + s) * math.comb(order, s)
    return own * Fraction(math.comb(t - 1, order), math.comb(t + order - 1, order + s))


WEIGHTS: dict[str, Weight] = {
    "SII": _shapley_interaction,
    "k-SII": _aggregated,
    "STII": _shapley_taylor,
    "FSII": _faithful,
}


@cache
def _walsh_weight(index: str, s: int, t: int, order: int) -> float:
    """A product of t codes has the Moebius coefficient 2^u (-1)^(t - u) at any u of them."""
    weight = WEIGHTS[index]
    return float(
        sum(
            math.comb(t - s, u - s) * 2**u * (-1) ** (t - u) * weight(s, u, order)
            for u in range(s, t + 1)
        )
    )


class InteractionIndices(Mapping[tuple[int, ...], Any]):
    """An index's value for every set of 1 to ``order`` factors, as ``found[0, 2]``.

    A key's factors may come in any order, and a single one needs no tuple. Keys are listed by
    size, and then as by ``itertools.combinations``. For a batch of tables, each value is an array
    of the batch's shape.

    Attributes
    ----------
    index : str
    order, n_factors : int
    """

    def __init__(self, index: str, order: int, n_factors: int, masks: Masks, values: Floats):
        self.index, self.order, self.n_factors = index, order, n_factors
        self._masks, self._values = masks, values  # the masks ascend

    def __getitem__(self, factors: int | tuple[int, ...]) -> Any:
        d = self.n_factors
        chosen = tuple(factors) if isinstance(factors, tuple | list | frozenset) else (factors,)
        known = all(isinstance(factor, numbers.Integral) and 0 <= factor < d for factor in chosen)
        if not (known and 1 <= len(set(chosen)) == len(chosen) <= self.order):
            raise KeyError(
                f"a key is 1 to {self.order} different factors from 0 to {d - 1}, got {factors!r}"
            )
        mask = sum(1 << (d - 1 - int(factor)) for factor in chosen)
        return self._values.take(self._masks.searchsorted(mask), axis=-1)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        sizes = range(1, self.order + 1)
        return chain.from_iterable(combinations(range(self.n_factors), size) for size in sizes)

    def __len__(self) -> int:
        return len(self._masks)

    def __repr__(self) -> str:
        return f"<{self.index} of {self.n_factors} factors to order {self.order}: {len(self)} sets>"


def interaction_indices(
    table: ArrayLike, index: str = "k-SII", order: int = 2, *, threads: int = 1
) -> InteractionIndices:
    """Return a Shapley interaction index of every set of up to ``order`` factors.

    Parameters
    ----------
    table : array
        As ``(2**d,)``, or a batch as ``(..., 2**d)``.
    index : {"SII", "k-SII", "STII", "FSII"}
        The Shapley interaction index, its aggregated form, the Shapley-Taylor index or the
        faithful one. The last three add up to the change from all off to all on.
    order : int
        The most factors in a set, from 1 to d. At 1, every index is the Shapley value.
    threads : int

    Examples
    --------
    >>> found = interaction_indices([0.0, 1.0, 2.0, 5.0], "k-SII", 2)
    >>> float(found[0]), float(found[1]), float(found[0, 1])
    (2.0, 1.0, 2.0)
    """
    if not isinstance(index, str) or index not in WEIGHTS:
        raise ValueError(f"index must be one of {', '.join(WEIGHTS)}, got {index!r:.60}")
    coefficients = walsh_transform(table, threads=threads)
    d = factors_in(coefficients)
    order = as_integer(order, "order", 1, d)
    rows, sizes = coefficients.reshape(-1, 2**d), np.bitwise_count(np.arange(2**d))
    masks = np.flatnonzero((sizes >= 1) & (sizes <= order))
    values = np.empty((len(rows), len(masks)))
    for s in range(1, order + 1):
        weights = np.array([_walsh_weight(index, s, t, order) for t in range(d + 1)])
        sums, _ = backend.superset_sums(rows * weights[sizes], d, threads)
        own = sizes[masks] == s
        values[:, own] = sums[:, masks[own]]
    shape = (*coefficients.shape[:-1], len(masks))
    return InteractionIndices(index, order, d, masks, values.reshape(shape))
