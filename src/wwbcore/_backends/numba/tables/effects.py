"""Effects of one table of 2^d values. Each kernel fills ``out``."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.masks import with_gap
from wwbcore._checks import Floats


@kernel
def conditional_effects(table: Floats, factors: int, out: Floats) -> None:
    half = len(table) // 2
    for factor in range(factors):
        bit = half >> factor
        for background in range(half):
            off = with_gap(background, bit)
            out[factor * half + background] = table[off + bit] - table[off]


@kernel
def effect_extremes(table: Floats, factors: int, out: Floats) -> None:
    half = len(table) // 2
    for factor in range(factors):
        least, greatest, bit = np.inf, -np.inf, half >> factor
        for background in range(half):
            off = with_gap(background, bit)
            effect = table[off + bit] - table[off]
            least, greatest = min(least, effect), max(greatest, effect)
        out[2 * factor], out[2 * factor + 1] = least, greatest


@kernel
def table_from_effects(effects: Floats, factors: int, out: Floats) -> None:
    """Start at 0 with all off, and switch factors on from the last to the first."""
    half = len(out) // 2
    out[0] = 0
    for factor in range(factors - 1, -1, -1):
        bit = half >> factor
        for off in range(bit):
            out[off + bit] = out[off] + effects[factor * half + off]


@kernel
def main_effects(table: Floats, factors: int, out: Floats) -> None:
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
def pair_interactions(table: Floats, factors: int, out: Floats) -> None:
    """A factor's interactions with later ones are the main effects of its conditional effects."""
    folded, effects, done = table.copy(), np.empty(len(table) // 2), 0
    for later in range(factors - 1, 0, -1):
        half = 1 << later
        for off in range(half):
            effects[off] = folded[off + half] - folded[off]
            folded[off] = (folded[off + half] + folded[off]) / 2
        main_effects(effects[:half], later, out[done:])
        done += later
