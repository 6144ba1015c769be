"""The structured model's priors.

Each is a list of ``LEVELS`` equally likely values, similar ones side by side. A particle holds one
position in each list, so the backends need to know no distribution.
"""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import Floats

LEVELS = 1024
# How far a floor or a ceiling lies beyond the values, in units of their range. The last is none.
OFFSETS = np.array([0.003, 0.006, 0.012, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 100.0])


class Kind(IntEnum):
    """The parameters, as in ``structured_settings.hpp``. Variances are relative to main effects."""

    COUPLING = 0  # the size of a typical factor; larger ones interact more
    SPREAD = 1  # how unequal the factors' sizes are
    BOOST = 2  # extra variance of main effects over interactions
    SHARED_CENTRE = 3
    GATING = 4  # 0 switches every gate off
    ROUGHNESS = 5  # the variance of each cell's own part
    EMPTY_CELL = 6  # more of that for the mask with everything off
    NOISE = 7  # the variance of a measurement
    WARP = 8  # floor * len(OFFSETS) + ceiling
    # Each factor has its own of the rest.
    RELEVANCE = 9  # log size over the spread; minus infinity for a factor that does nothing
    CENTRE = 10  # near 0, other effects vary more while this is on; infinity takes the shared one
    GATE = 11  # 4 * (factors on to the guard) + 2 * its closing level + the level acted as
    SECOND_GATE = 12


SHARED = int(Kind.RELEVANCE)
PER_FACTOR = len(Kind) - SHARED


def priors(d: int) -> Floats:
    """Return each parameter's values, as (kinds, levels)."""
    z = _normal()
    deterministic, noisy = np.exp(-16 + 2.1 * z), np.exp(-4.6 + 1.3 * z)
    by_kind = {
        # Interactions multiply in number with the factors, so each must be weaker.
        Kind.COUPLING: np.exp(-0.55 + 0.62 * z) * min(1, 6 / d) ** 0.5,
        Kind.SPREAD: np.exp(0.35 * z),
        Kind.BOOST: np.exp(-1.1 + 1.55 * z),
        Kind.SHARED_CENTRE: _mixture((0.275, 0), (0.45, 0.5), (0.275, 1)),
        Kind.GATING: _mixture((0.18, 0), (0.82, 1)),
        Kind.ROUGHNESS: _mixture((0.43, 0), (0.57, np.exp(-5 + 1.4 * z))),
        # With every feature or part off, a workflow may fall to chance.
        Kind.EMPTY_CELL: _mixture((0.96, 0), (0.04, np.exp(1 + 2 * z))),
        Kind.NOISE: np.sort(_mixture((0.62, deterministic), (0.38, noisy))) + 1e-10,
        Kind.WARP: _warps(),
        # The left tail is the longer: factors are more often negligible than overwhelming.
        Kind.RELEVANCE: _mixture((0.06, -np.inf), (0.94, z - 0.15 * np.minimum(z, 0) ** 2)),
        Kind.CENTRE: _mixture((0.07, 0), (0.28, 0.5 + 0.2 * z), (0.07, 1), (0.58, np.inf)),
        Kind.GATE: _gates(d, 0.18),
        Kind.SECOND_GATE: _gates(d, 0.03),
    }
    return np.array([by_kind[kind] for kind in Kind])


def _warps() -> Floats:
    """Most scales bend a little, at one end or at both; floors and ceilings are equally likely."""
    near = np.append(np.exp(-0.5 * ((np.log(OFFSETS[:-1]) + 0.8) / 1.6) ** 2), 0)
    near /= near.sum()
    none = np.eye(len(OFFSETS))[-1]
    one_end = (np.outer(near, none) + np.outer(none, near)) / 2
    chances = 0.2 * np.outer(none, none) + 0.4 * one_end + 0.4 * np.outer(near, near)
    return choices(np.arange(chances.size), chances.ravel())


def _gates(d: int, chance: float) -> Floats:
    """Most gates close while their guard is off, and then leave the factor acting as off."""
    level, rest, onward = np.indices((2, 2, d - 1)).reshape(3, -1)
    chances = chance * np.where(level, 0.36, 0.64) * np.where(rest, 0.18, 0.82) / max(d - 1, 1)
    return choices([0, *(4 * (onward + 1) + 2 * level + rest)], [1 - chance, *chances])


def choices(values: ArrayLike, weights: ArrayLike) -> Floats:
    """Return the levels of a discrete distribution."""
    ends = np.cumsum(weights)
    return np.asarray(values, float)[np.searchsorted(ends / ends[-1], _middles(LEVELS))]


def _mixture(*parts: tuple[float, ArrayLike]) -> Floats:
    """Join weighted parts, each one value or the levels of a distribution."""
    chosen = choices(range(len(parts)), [weight for weight, _ in parts])
    counts = np.bincount(chosen.astype(int), minlength=len(parts))
    return np.concatenate(
        [
            np.broadcast_to(levels, LEVELS)[(_middles(count) * LEVELS).astype(int)]
            for count, (_, levels) in zip(counts, parts, strict=True)
        ],
        dtype=float,
    )


def _middles(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


@cache
def _normal() -> Floats:
    return np.array([NormalDist().inv_cdf(share) for share in _middles(LEVELS)])
