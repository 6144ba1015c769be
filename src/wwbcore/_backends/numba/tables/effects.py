"""Effects of tables of 2^d values. Each kernel fills a row of ``out`` for each table."""

import math

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.batches import batched
from wwbcore._backends.numba.tables.masks import with_gap
from wwbcore._checks import Floats


@batched(lambda d: d * 2 ** (d - 1))
@kernel
def conditional_effects(tables: Floats, factors: int, out: Floats) -> None:
    half = tables.shape[1] // 2
    for i, factor in np.ndindex(len(tables), factors):
        bit = half >> factor
        for background in range(half):
            off = with_gap(background, bit)
            out[i, factor * half + background] = tables[i, off + bit] - tables[i, off]


@batched(lambda d: 2 * d)
@kernel
def effect_extremes(tables: Floats, factors: int, out: Floats) -> None:
    half = tables.shape[1] // 2
    for i, factor in np.ndindex(len(tables), factors):
        least, greatest, bit = np.inf, -np.inf, half >> factor
        for background in range(half):
            off = with_gap(background, bit)
            effect = tables[i, off + bit] - tables[i, off]
            least, greatest = min(least, effect), max(greatest, effect)
        out[i, 2 * factor], out[i, 2 * factor + 1] = least, greatest


@batched(lambda d: 2**d)
@kernel
def table_from_effects(effects: Floats, factors: int, out: Floats) -> None:
    """Start at 0 with all off, and switch factors on from the last to the first."""
    half = out.shape[1] // 2
    out[:, 0] = 0
    for i, shift in np.ndindex(len(effects), factors):
        factor, bit = factors - 1 - shift, 1 << shift
        for off in range(bit):
            out[i, off + bit] = out[i, off] + effects[i, factor * half + off]


@batched(lambda d: d)
@kernel
def main_effects(tables: Floats, factors: int, out: Floats) -> None:
    for i in range(len(tables)):
        _main_effects_of(tables[i], factors, out[i])


@batched(lambda d: math.comb(d, 2))
@kernel
def pair_interactions(tables: Floats, factors: int, out: Floats) -> None:
    for i in range(len(tables)):
        pair_interactions_of(tables[i], factors, out[i])


@kernel
def _main_effects_of(table: Floats, factors: int, out: Floats) -> None:
    """Averaging a table's two halves leaves the table of the other factors."""
    folded = table.copy()
    for factor in range(factors):
        half = len(table) >> (factor + 1)
        total = 0.0
        for off in range(half):
            total += folded[off + half] - folded[off]
            folded[off] = (folded[off + half] + folded[off]) / 2
        out[factor] = total / half


@kernel
def pair_interactions_of(table: Floats, factors: int, out: Floats) -> None:
    """A factor's interactions with later ones are the main effects of its conditional effects."""
    folded, effects, done = table.copy(), np.empty(len(table) // 2), 0
    for later in range(factors - 1, 0, -1):
        half = 1 << later
        for off in range(half):
            effects[off] = folded[off + half] - folded[off]
            folded[off] = (folded[off + half] + folded[off]) / 2
        _main_effects_of(effects[:half], later, out[done:])
        done += later
