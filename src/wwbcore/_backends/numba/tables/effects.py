"""Mirrors ``effects.hpp``. Each entry point fills one row of ``out`` for each row it is given."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from wwbcore._backends.numba.jit import entry, kernel
from wwbcore._backends.numba.lanes import factors_on
from wwbcore._backends.numba.tables.masks import with_gap
from wwbcore._backends.numba.tables.walsh import walsh
from wwbcore._backends.numba.threads import over_rows
from wwbcore._checks import Floats


def _batched(width: Callable[[int], int]) -> Callable[[Any], Callable[[Floats, int, int], Floats]]:
    def decorate(function: Any) -> Callable[[Floats, int, int], Floats]:
        compiled = entry(function)

        def run(rows: Floats, factors: int, threads: int) -> Floats:
            out = np.empty((len(rows), width(factors)))
            over_rows(len(rows), threads, lambda a, b: compiled(rows[a:b], factors, out[a:b]))
            return out

        return run

    return decorate


@kernel
def _summed_effects(
    table: Floats, factors: int, scale: float, scratch: Floats, out: Floats
) -> None:
    for factor in range(factors):
        half = 1 << (factors - 1 - factor)
        effect, upper = 0.0, table[half:]
        for i in range(half):
            off, on = table[i], upper[i]
            effect += on - off
            scratch[i] = on + off
        out[factor] = effect * scale
        table = scratch


@kernel
def interactions_of(table: Floats, factors: int, scratch: Floats, out: Floats) -> None:
    for others in range(factors - 1, 0, -1):
        half = 1 << others
        upper, effects = table[half:], scratch[half:]
        for i in range(half):
            off, on = table[i], upper[i]
            scratch[i], effects[i] = on + off, on - off
        _summed_effects(effects, others, 4.0 / (1 << factors), effects, out)
        table, out = scratch, out[others:]


@_batched(lambda d: d * 2 ** (d - 1))
def conditional_effects(tables: Floats, factors: int, out: Floats) -> None:
    half = 1 << (factors - 1)
    for i in range(len(tables)):
        for factor in range(factors):
            table, effects, bit = tables[i], out[i, factor * half :], half >> factor
            for background in range(half):
                off = with_gap(background, bit)
                effects[background] = table[np.uint64(off + bit)] - table[np.uint64(off)]


@_batched(lambda d: 2 * d)
def effect_extremes(tables: Floats, factors: int, out: Floats) -> None:
    half = 1 << (factors - 1)
    for i in range(len(tables)):
        for factor in range(factors):
            least, greatest, bit = np.inf, -np.inf, half >> factor
            for background in range(half):
                off = with_gap(background, bit)
                effect = tables[i, off + bit] - tables[i, off]
                least, greatest = min(least, effect), max(greatest, effect)
            out[i, 2 * factor], out[i, 2 * factor + 1] = least, greatest


@_batched(lambda d: 2**d)
def table_from_effects(effects: Floats, factors: int, out: Floats) -> None:
    half = 1 << (factors - 1)
    for i in range(len(effects)):
        out[i, 0] = 0
        for factor in range(factors - 1, -1, -1):
            bit = half >> factor
            for off in range(bit):
                out[i, off + bit] = out[i, off] + effects[i, factor * half + off]


@_batched(lambda d: d)
def main_effects(tables: Floats, factors: int, out: Floats) -> None:
    scratch = np.empty(tables.shape[1] // 2)
    for i in range(len(tables)):
        _summed_effects(tables[i], factors, 2.0 / tables.shape[1], scratch, out[i])


@_batched(lambda d: math.comb(d, 2))
def pair_interactions(tables: Floats, factors: int, out: Floats) -> None:
    scratch = np.empty(tables.shape[1])
    for i in range(len(tables)):
        interactions_of(tables[i], factors, scratch, out[i])


@_batched(lambda d: 2**d)
def walsh_transform(tables: Floats, factors: int, out: Floats) -> None:
    size = tables.shape[1]
    for i in range(len(tables)):
        for mask in range(size):
            out[i, mask] = tables[i, size - 1 - mask] * (1.0 / size)
        walsh(out[i])


@_batched(lambda d: d)
def variance_by_order(tables: Floats, factors: int, out: Floats) -> None:
    scratch = np.empty(tables.shape[1])
    for i in range(len(tables)):
        table, shares, spread = tables[i], out[i], 0.0
        shares[:] = 0
        for value in table:
            spread = max(spread, abs(value - table[0]))
        if spread == 0:
            continue
        for mask, value in enumerate(table):
            scratch[mask] = (value - table[0]) / spread
        walsh(scratch)
        for s in range(1, len(scratch)):
            shares[factors_on(s) - 1] += scratch[s] * scratch[s]
        shares /= shares.sum()
