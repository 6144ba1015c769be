"""Shares of each table's change and of its variance. Each kernel fills a row of ``out``."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.batches import batched
from wwbcore._backends.numba.tables.masks import factors_on, with_gap
from wwbcore._backends.numba.tables.transforms import WALSH, transform
from wwbcore._checks import Floats


@batched(lambda d: d)
@kernel
def shapley_values(tables: Floats, factors: int, out: Floats) -> None:
    """An effect in a background of k other factors weighs k! (d - 1 - k)! / d!."""
    weights = np.full(factors, 1 / factors)
    for k in range(1, factors):
        weights[k] = weights[k - 1] * k / (factors - k)
    half = tables.shape[1] // 2
    for i, factor in np.ndindex(len(tables), factors):
        total, bit = 0.0, half >> factor
        for background in range(half):
            off = with_gap(background, bit)
            total += weights[factors_on(background)] * (tables[i, off + bit] - tables[i, off])
        out[i, factor] = total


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


@batched(lambda d: 2 * d)
@kernel
def sobol_indices(tables: Floats, factors: int, out: Floats) -> None:
    """Write the first-order indices, and then the total ones."""
    for i in range(len(tables)):
        shares, half = _variance_shares(tables[i]), tables.shape[1] // 2
        for factor in range(factors):
            total, bit = 0.0, half >> factor
            for background in range(half):
                total += shares[with_gap(background, bit) + bit]
            out[i, factor], out[i, factors + factor] = shares[bit], total


@batched(lambda d: d)
@kernel
def variance_by_order(tables: Floats, factors: int, out: Floats) -> None:
    out[:] = 0
    for i in range(len(tables)):
        shares = _variance_shares(tables[i])
        for s in range(1, len(shares)):
            out[i, factors_on(s) - 1] += shares[s]
