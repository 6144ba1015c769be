"""Runs and their values, as the structured model reads them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.slots import Codes
from wwbcore._checks import Floats, Masks

WIDEST_SPREAD = 1e6


class TrainingData(NamedTuple):
    """One for each distinct run in each block, on a scale from 0 to 1, in the order of a hash."""

    runs: Codes
    hashes: NDArray[np.uint64]
    blocks: Masks
    means: Floats
    weights: Floats
    dof: Floats  # of each one's repeats
    scatter: Floats  # their squared deviations
    entry_of: Masks  # for each observation
    origin: float
    range: float


@kernel
def scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@kernel
def hashes_of(runs: Codes) -> NDArray[np.uint64]:
    hashes = np.zeros(len(runs), np.uint64)
    for i in range(len(runs)):
        for code in runs[i]:
            hashes[i] = (hashes[i] + np.uint64(code + 1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes[i] = scramble(hashes[i])
    return hashes


def read_entries(runs: Codes, table: Floats, resolution: float, most: int) -> TrainingData:
    """Merge repeats, and keep ``most`` entries at most. ``table`` has the observations."""
    hashes = hashes_of(runs)
    merged = _merge(hashes, table, np.lexsort((table[:, 4], hashes)), resolution, most)
    first = merged[0]
    return TrainingData(runs[first], hashes[first], table[first, 4].astype(np.int64), *merged[1:])


@kernel
def _scale(values: Floats) -> tuple[float, float]:
    """The first change always counts as a rise, so negating the values negates the answer."""
    for value in values:
        if value < values[0]:
            return values.max(), values.min() - values.max()
        if value > values[0]:
            return values.min(), values.max() - values.min()
    return (values[0] if len(values) else 0.0), 0.0


@kernel
def _merge(
    hashes: NDArray[np.uint64], table: Floats, order: Masks, resolution: float, most: int
) -> tuple[Masks, Floats, Floats, Floats, Floats, Masks, float, float]:
    origin, span = _scale(table[:, 0])
    first, entry_of = np.zeros(len(order), np.int64), np.zeros(len(order), np.int64)
    means, weights = np.zeros(len(order)), np.zeros(len(order))
    dof, scatter = np.full(len(order), -1.0), np.zeros(len(order))
    j = -1
    for i in order:
        if j < 0 or hashes[i] != hashes[first[j]] or table[i, 4] != table[first[j], 4]:
            j += 1
            first[j] = i
        value, weight, spare, spread = 0.0, table[i, 1], table[i, 2], 0.0
        if span != 0:
            # Rounding hides the last digits, which a change of units alters, from the sampler.
            value = np.rint((table[i, 0] - origin) / span / resolution) * resolution
            spread = min(np.rint(abs(table[i, 3] / span) / resolution) * resolution, WIDEST_SPREAD)
        entry_of[i], step = j, value - means[j]
        weights[j] += weight
        dof[j] += 1 + spare
        means[j] += step * weight / weights[j]
        scatter[j] += weight * step * (value - means[j]) + spare * spread**2
    n = min(j + 1, most)
    return first[:n], means[:n], weights[:n], dof[:n], scatter[:n], entry_of, origin, span
