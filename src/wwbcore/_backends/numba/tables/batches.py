"""The backend's table functions: each applies one table's kernel to every row of a batch."""

import math
from collections.abc import Callable

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables import attribution, effects, transforms
from wwbcore._backends.numba.tables.transforms import Butterfly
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


def _batched(width: Callable[[int], int]) -> Callable[[RowsKernel], TableFunction]:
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


@_batched(lambda d: d * 2 ** (d - 1))
@kernel
def conditional_effects(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.conditional_effects(rows[i], factors, out[i])


@_batched(lambda d: 2 * d)
@kernel
def effect_extremes(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.effect_extremes(rows[i], factors, out[i])


@_batched(lambda d: 2**d)
@kernel
def table_from_effects(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.table_from_effects(rows[i], factors, out[i])


@_batched(lambda d: d)
@kernel
def main_effects(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.main_effects(rows[i], factors, out[i])


@_batched(lambda d: math.comb(d, 2))
@kernel
def pair_interactions(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        effects.pair_interactions(rows[i], factors, out[i])


@_batched(lambda d: d)
@kernel
def shapley_values(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        attribution.shapley_values(rows[i], factors, out[i])


@_batched(lambda d: 2 * d)
@kernel
def sobol_indices(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        attribution.sobol_indices(rows[i], factors, out[i])


@_batched(lambda d: d)
@kernel
def variance_by_order(rows: Floats, factors: int, out: Floats) -> None:
    for i in range(len(rows)):
        attribution.variance_by_order(rows[i], factors, out[i])


@kernel
def _transform_rows(butterfly: Butterfly, scale: float, rows: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        for mask in range(rows.shape[1]):
            out[i, mask] = rows[i, mask] * scale
        transforms.transform(out[i], butterfly)


def _whole_transform(butterfly: Butterfly, mean: bool = False) -> TableFunction:
    @_batched(lambda d: 2**d)
    def run(rows: Floats, factors: int, out: Floats) -> None:
        _transform_rows(butterfly, 0.5**factors if mean else 1.0, rows, out)

    return run


walsh_transform = _whole_transform(transforms.WALSH, mean=True)
inverse_walsh_transform = _whole_transform(transforms.INVERSE_WALSH)
moebius_transform = _whole_transform(transforms.MOEBIUS)
subset_sums = _whole_transform(transforms.SUBSET_SUMS)
superset_sums = _whole_transform(transforms.SUPERSET_SUMS)
