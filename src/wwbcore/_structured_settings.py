"""How the structured model samples, and how much work it may spend."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks
from wwbcore._priors import OFFSETS, SHARED, Kind, choices, priors

MAX_FACTORS = 16
# Kernels are learned from this many distinct masks at most. Predictions use every mask.
MAX_LEARNED = 512
E = dict(P=64, moves=50, wrel=6, wcen=2, wgate=6, wg2=3, wglob=1.4, wnug=2, wwarp=3, voters=32)


class StructuredSettings(NamedTuple):
    """See ``cpp/include/wwb/structured_settings.hpp``."""

    priors: Floats
    offsets: Floats
    move_kinds: Masks
    efforts: NDArray[np.int32]
    resolution: float = 2.0**-20
    least_scale: float = 1e-4
    jitter: float = 1e-12
    growth: float = 1.25
    resample_power: float = 0.7
    walk_chance: float = 0.4
    further_chance: float = 0.3
    walk_reach: int = 150
    whole_cube: int = 256
    candidates: int = 128
    faces: int = 64
    most_pending: int = 256


@cache
def settings(d: int) -> StructuredSettings:
    G = E["wglob"]
    weights = np.array([G, G, G, G / 2, G / 2, E["wnug"], G, E["wnug"], E["wwarp"], E["wrel"], E["wcen"], E["wgate"], E["wg2"]])
    weights[SHARED:] *= d / 6
    return StructuredSettings(priors(d), OFFSETS, choices(list(Kind), weights).astype(np.int64), _efforts(d))


def _efforts(d: int) -> NDArray[np.int32]:
    n = np.arange(MAX_LEARNED + 1)
    cost = 500 + n**2 * (1.5 * d + 4) + n**3 / 5
    fits = 1e8 / cost
    wanted = E["moves"] * (d + 3) / 9
    particles = np.clip(fits / wanted // 8 * 8, 8, E["P"] // 8 * 8)
    moves = np.clip(fits / particles, 2, wanted)
    cold = np.maximum(2 * moves, 24)
    voters = np.clip(fits / 100 // 4 * 4, 4, E["voters"] // 4 * 4)
    rounds = np.where((n <= 256) & (d <= 13), 3, 1)
    return np.stack([particles, moves, cold, voters, rounds], axis=1).astype(np.int32)
