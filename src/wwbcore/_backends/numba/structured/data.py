"""Mirrors ``structured_data.hpp``."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import allocating, inline
from wwbcore._checks import Floats, Masks

Random: TypeAlias = NDArray[np.uint64]  # one word of SplitMix64 state
Particles: TypeAlias = NDArray[np.int16]


@inline
def next_word(random: Random) -> np.uint64:
    z = random[0] = random[0] + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


@inline
def uniform(random: Random) -> float:
    return float(np.int64(next_word(random) >> np.uint64(11))) * 2.0**-53


@inline
def below(random: Random, count: int) -> int:
    return int(np.int64(next_word(random) >> np.uint64(32)) * count >> 32)


@inline
def shuffle(random: Random, items: Masks, first: int, last: int, end: int) -> None:
    """Fill ``items[first:last]`` with an even sample of ``items[first:end]``."""
    for i in range(first, last):
        other = i + below(random, end - i)
        items[i], items[other] = items[other], items[i]


class Measurements(NamedTuple):
    masks: Masks
    counts: Floats
    means: Floats
    scatter: Floats
    above_floor: Floats
    below_ceiling: Floats
    origin: float
    range: float


@allocating
def measurements(settings: Any, masks: Masks, values: Floats, order: Masks) -> Measurements:
    n, offsets = len(order), settings.offsets
    counts, means, scatter = np.zeros(n), np.zeros(n), np.zeros(n)
    low = high = values[0] if n else 0.0
    falls = False
    for value in values:
        falls = value < low if low == high else falls
        low, high = min(low, value), max(high, value)
    origin, span = (high, low - high) if falls else (low, high - low)
    for k in range(len(masks)):
        exact = (values[k] - origin) / span if span else 0.0
        value = np.rint(exact / settings.resolution) * settings.resolution
        i = 0
        while order[i] != masks[k]:
            i += 1
        step = value - means[i]
        counts[i] += 1
        means[i] += step / counts[i]
        scatter[i] += step * (value - means[i])
    above_floor, below_ceiling = np.empty((n, len(offsets))), np.empty((n, len(offsets)))
    for i in range(n):
        for k in range(len(offsets)):
            above_floor[i, k] = math.log(means[i] + offsets[k])
            below_ceiling[i, k] = math.log(1 - means[i] + offsets[k])
    return Measurements(order, counts, means, scatter, above_floor, below_ceiling, origin, span)
