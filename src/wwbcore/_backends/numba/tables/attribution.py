"""Shares of one table's change and of its variance. Each kernel fills ``out``."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.masks import factors_on, with_gap
from wwbcore._backends.numba.tables.transforms import WALSH, transform
from wwbcore._checks import Floats


@kernel
def shapley_values(table: Floats, factors: int, out: Floats) -> None:
    """An effect in a background of k other factors weighs k! (d - 1 - k)! / d!."""
    weights = np.full(factors, 1 / factors)
    for k in range(1, factors):
        weights[k] = weights[k - 1] * k / (factors - k)
    half = len(table) // 2
    for factor in range(factors):
        total, bit = 0.0, half >> factor
        for background in range(half):
            off = with_gap(background, bit)
            total += weights[factors_on(background)] * (table[off + bit] - table[off])
        out[factor] = total


@kernel
def _variance_shares(table: Floats) -> Floats:
    """Return each Walsh coefficient's share of the variance; all 0 for a constant table."""
    shares, spread = table - table[0], 0.0
    for value in shares:
        spread = max(spread, abs(value))
    if spread == 0:
        return shares
    shares /= spread  # a unit in which no square overflows
    transform(shares, WALSH)
    shares[0] = 0
    shares *= shares
    shares /= shares.sum()
    return shares


@kernel
def sobol_indices(table: Floats, factors: int, out: Floats) -> None:
    """Write the first-order indices, and then the total ones."""
    shares, half = _variance_shares(table), len(table) // 2
    for factor in range(factors):
        total, bit = 0.0, half >> factor
        for background in range(half):
            total += shares[with_gap(background, bit) + bit]
        out[factor], out[factors + factor] = shares[bit], total


@kernel
def variance_by_order(table: Floats, factors: int, out: Floats) -> None:
    shares = _variance_shares(table)
    out[:] = 0
    for s in range(1, len(table)):
        out[factors_on(s) - 1] += shares[s]
