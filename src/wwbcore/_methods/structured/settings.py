"""How the structured model samples, and how much work it may spend."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks
from wwbcore._methods.structured.priors import OFFSETS, SHARED, Kind, choices, priors

MAX_FACTORS = 16
# Kernels are learned from this many distinct masks at most. Predictions use every mask.
MAX_LEARNED = 512

# How often a move picks each parameter, at six factors.
_MOVE_WEIGHTS = {
    Kind.COUPLING: 1.4,
    Kind.SPREAD: 1.4,
    Kind.BOOST: 1.4,
    Kind.SHARED_CENTRE: 0.7,
    Kind.GATING: 0.7,
    Kind.ROUGHNESS: 2,
    Kind.EMPTY_CELL: 1.4,
    Kind.NOISE: 2,
    Kind.WARP: 3,
    Kind.RELEVANCE: 9,
    Kind.CENTRE: 1.3,
    Kind.GATE: 9,
    Kind.SECOND_GATE: 3,
}
# The most multiply-adds that the moves after one measurement may take, and the most particles.
_WORK = 1e8
_PARTICLES = 64
_VOTERS = 32  # on a cube too large for every particle to weigh every candidate


class StructuredSettings(NamedTuple):
    """See ``cpp/include/wwb/structured/settings.hpp``."""

    priors: Floats
    offsets: Floats
    move_kinds: Masks
    efforts: NDArray[np.int32]
    resolution: float = 2.0**-20
    least_scale: float = 1e-4
    jitter: float = 1e-12
    growth: float = 1.25
    resample_power: float = 0.5
    walk_chance: float = 0.2
    further_chance: float = 0.38
    walk_reach: int = 220
    least_effect: float = 0.01
    unseen_effect: float = 0.08
    whole_cube: int = 256
    candidates: int = 128
    faces: int = 64
    most_pending: int = 256


@cache
def settings(d: int) -> StructuredSettings:
    weights = [_MOVE_WEIGHTS[kind] * (1 if kind < SHARED else d / 6) for kind in Kind]
    move_kinds = choices(list(Kind), weights).astype(np.int64)
    return StructuredSettings(priors(d), OFFSETS, move_kinds, _efforts(d))


def _efforts(d: int) -> NDArray[np.int32]:
    """As fits grow dear, give up particles first and moves last: a stuck particle is no use."""
    n = np.arange(MAX_LEARNED + 1)
    fits = _WORK / (500 + n**2 * (1.5 * d + 4) + n**3 / 5)
    wanted = 7 * (d + 3)
    particles = np.clip(fits / wanted // 8 * 8, 8, _PARTICLES)
    moves = np.clip(fits / particles, 2, wanted)
    cold_moves = np.maximum(2 * moves, 16)
    voters = np.clip(fits / 100 // 4 * 4, 4, _PARTICLES if d <= 5 else _VOTERS)
    rounds = np.where((n <= 256) & (d <= 13), 3, 1)
    return np.stack([particles, moves, cold_moves, voters, rounds], axis=1).astype(np.int32)
