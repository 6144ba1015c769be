"""Runs and their values, as the structured model reads them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.slots import Codes
from wwbcore._checks import Floats, Masks

WIDEST_SPREAD = 1e6
LEAST_BULK = 2.0**-40  # closer values differ by rounding errors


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
    bulk: float  # under a long tail, most values lie within about this share of the range from 0
    turned: bool  # whether the scale was turned around to put them there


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


def read_entries(runs: Codes, table: Floats, settings: Any, most: int) -> TrainingData:
    """Merge repeats, and keep ``most`` entries at most. ``table`` has the observations."""
    hashes, scale = hashes_of(runs), _scale(table[:, 0], settings.tail_ratio)
    order, step = np.lexsort((table[:, 4], hashes)), settings.resolution * scale[2]
    first, *merged = _merge(hashes, table, order, *scale[:2], step, most)
    blocks = table[first, 4].astype(np.int64)
    return TrainingData._make((runs[first], hashes[first], blocks, *merged, *scale))


def _scale(values: Floats, tail_ratio: float) -> tuple[float, float, float, bool]:
    """The first change always counts as a rise, so negating the values negates the answer."""
    if not len(changed := values[values != values[:1]]):
        return float(values[0]) if len(values) else 0.0, 0.0, 1.0, False
    ends = [float(values.min()), float(values.max())][:: 1 if changed[0] > values[0] else -1]
    near, far = (_bulk(abs(values - end) * (tail_ratio / np.ptp(values))) for end in ends)
    origin, end = ends[::-1] if far < near else ends
    return origin, end - origin, min(near, far), far < near


def _bulk(distances: Floats) -> float:
    """A power of two, so that a change of units leaves it alone. Values at the end do not count."""
    apart = np.sort(distances[distances > LEAST_BULK])
    return min(float(2 ** np.ceil(np.log2(apart[len(apart) // 2]))), 1.0)


@kernel
def _merge(
    hashes: NDArray[np.uint64],
    table: Floats,
    order: Masks,
    origin: float,
    span: float,
    resolution: float,
    most: int,
) -> tuple[Masks, Floats, Floats, Floats, Floats, Masks]:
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
    return first[:n], means[:n], weights[:n], dof[:n], scatter[:n], entry_of
