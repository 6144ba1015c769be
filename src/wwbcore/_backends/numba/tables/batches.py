"""Turns a kernel that fills a row for each table into one of the backend's table functions."""

from collections.abc import Callable

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.threads import over_tables
from wwbcore._checks import MAX_MAGNITUDE, Floats

RowsKernel = Callable[[Floats, int, Floats], None]
TableFunction = Callable[[Floats, int, int], tuple[Floats, bool]]


@kernel
def is_plausible(values: Floats) -> bool:
    """Say whether the values are surely finite, and within the largest magnitude."""
    total = 0.0
    for value in values.ravel():
        total += abs(value)
    return total <= MAX_MAGNITUDE


def batched(width: Callable[[int], int]) -> Callable[[RowsKernel], TableFunction]:
    """Allocate ``width(factors)`` outputs a row, and share the rows between threads."""

    def decorate(function: RowsKernel) -> TableFunction:
        def run(rows: Floats, factors: int, threads: int) -> tuple[Floats, bool]:
            out, plausible = np.empty((len(rows), width(factors))), []

            def worker(first: int, last: int) -> None:
                plausible.append(is_plausible(rows[first:last]))
                function(rows[first:last], factors, out[first:last])

            over_tables(len(rows), factors, threads, worker)
            return out, not all(plausible)

        return run

    return decorate
