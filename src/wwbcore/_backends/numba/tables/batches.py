"""The backend's table functions: each applies one table's kernel to every row of a batch."""

import math
from collections.abc import Callable

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables import effects
from wwbcore._backends.numba.threads import in_parallel
from wwbcore._checks import Floats

RowsKernel = Callable[[Floats, int, Floats], None]
TableFunction = Callable[[Floats, int, int], Floats]


def _batched(width: Callable[[int], int]) -> Callable[[RowsKernel], TableFunction]:
    """Allocate ``width(factors)`` outputs a row, and share the rows between threads."""

    def decorate(function: RowsKernel) -> TableFunction:
        compiled = kernel(function)

        def run(rows: Floats, factors: int, threads: int) -> Floats:
            out = np.empty((len(rows), width(factors)))

            def worker(first: int, last: int) -> None:
                compiled(rows[first:last], factors, out[first:last])

            in_parallel(len(rows), threads, lambda: worker)
            return out

        return run

    return decorate


@_batched(lambda d: d * 2 ** (d - 1))
def conditional_effects(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.conditional_effects(rows[i], factors, out[i])


@_batched(lambda d: 2 * d)
def effect_extremes(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.effect_extremes(rows[i], factors, out[i])


@_batched(lambda d: 2**d)
def table_from_effects(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.table_from_effects(rows[i], factors, out[i])


@_batched(lambda d: d)
def main_effects(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.main_effects(rows[i], factors, out[i])


@_batched(lambda d: math.comb(d, 2))
def pair_interactions(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.pair_interactions(rows[i], factors, out[i])


@_batched(lambda d: 2**d)
def walsh_transform(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.walsh_transform(rows[i], factors, out[i])


@_batched(lambda d: d)
def variance_by_order(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.variance_by_order(rows[i], factors, out[i])
