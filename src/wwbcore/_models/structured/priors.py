"""The structured model's priors.

A particle has a slot for each parameter. Gates are sampled directly, from the chances below. Any
other prior reaches the backends as ``QUANTILES`` equally likely values, so that they need to know
no distribution. Variances are relative to that of the main effects.
"""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import Floats

QUANTILES = 256


GATE_CHANCES = (0.15, 0.02)  # that a factor has a first gate, and a second; any guard is as likely
CLOSES_WHEN_OFF = 0.64  # for a guard with two levels; with more, any level is as likely
RESTS_ON = 0.18  # that a closed gate leaves a two-level factor acting as on

# With so many factors, the priors also hold a sum of effects of like size. With fewer, the sampler
# finds that unaided. With more, particles would settle there before the few large effects show.
DENSE = range(13, 33)
MANY = 16  # with more factors, their sizes spread further and more of them do nothing
NO_BOUND = 100.0  # a floor or a ceiling this far away bends nothing


class SharedSlot(IntEnum):
    """The parameters that all factors share, as in ``structured/settings.hpp``."""

    COUPLING = 0  # the size of a typical factor; larger ones interact more
    SPREAD = 1  # how unequal the factors' sizes are
    BOOST = 2  # extra variance of main effects over interactions
    SHARED_CENTRE = 3
    GATING = 4  # 0 switches every gate off
    ROUGHNESS = 5  # the variance of each cell's own part
    EMPTY_CELL = 6  # more of that for the run with everything off
    NOISE = 7  # the variance of a measurement on the latent scale
    PLAIN_NOISE = 8  # and on the scale of the values
    BLOCK_SHIFT = 9
    FLOOR = 10  # how far it lies below the values, in units of their range
    CEILING = 11


class FactorSlot(IntEnum):
    """The parameters of each factor. Those after ``CENTRE`` need more than two levels."""

    RELEVANCE = 0  # log size over the spread; minus infinity for a factor that does nothing
    GATE = 1
    SECOND_GATE = 2
    # Where the other factors act least. On two levels it lies between off (0) and on (1), and
    # infinity takes the shared one. On more, it is the pull from their mean to CENTRE_LEVEL.
    CENTRE = 3
    CENTRE_LEVEL = 4
    ODD_LEVEL = 5  # one that stands apart from the rest, or -1
    ODD_VARIANCE = 6
    OWN_PART = 7  # the share of each level's variance that its neighbours do not have
    LENGTH = 8  # over which ordered levels are alike, where all of them span 1
    BEND = 9  # the power that crowds them at one end; a negative one counts from the other end


def shared_priors(d: int) -> dict[SharedSlot, ArrayLike]:
    z = normal_scores(QUANTILES)
    bound = _mixture((0.66, np.exp(-0.85 + 1.7 * z).clip(0.003)), (0.34, NO_BOUND))
    spread = np.exp(0.3 * z) * (1 if d <= MANY else 1.6)
    # Some tables are all but additive.
    additive = (0.12, np.exp(2.6 + 0.7 * z))
    if d in DENSE:
        spread, additive = _mixture((0.15, 0.25), (0.85, spread)), (0.2, np.exp(3.5 + 1.2 * z))
    return {
        # Interactions multiply in number with the factors, so each must be weaker.
        SharedSlot.COUPLING: np.exp(-0.5 + 0.6 * z) * min(1, 6 / d) ** 0.5,
        SharedSlot.SPREAD: spread,
        SharedSlot.BOOST: _mixture((1 - additive[0], np.exp(-1.4 + 1.45 * z)), additive),
        SharedSlot.SHARED_CENTRE: _mixture((0.2, 0), (0.47, 0.5), (0.33, 1)),
        SharedSlot.GATING: _mixture((0.28, 0), (0.72, 1)),
        SharedSlot.ROUGHNESS: _mixture((0.38, 0), (0.62, np.exp(-5 + 1.55 * z))),
        # With every feature or part off, a workflow may fall to chance.
        SharedSlot.EMPTY_CELL: _mixture((0.96, 0), (0.04, np.exp(1 + 2 * z))),
        SharedSlot.NOISE: _mixture((0.52, np.exp(-16 + 2.1 * z)), (0.48, np.exp(-4 + 1.6 * z))),
        SharedSlot.PLAIN_NOISE: _mixture((0.65, 0), (0.35, np.exp(-4.6 + 1.3 * z))),
        # Now and then, a fold or a machine shifts the values by far more than any factor does.
        SharedSlot.BLOCK_SHIFT: _mixture((0.85, np.exp(-2 + 3 * z)), (0.15, np.exp(7 + 2 * z))),
        SharedSlot.FLOOR: bound,
        SharedSlot.CEILING: bound,
    }


def factor_priors(count: int, ordered: bool, spline: bool, d: int) -> dict[FactorSlot, ArrayLike]:
    """Return those of a factor with ``count`` levels or spline coefficients, among ``d``."""
    z, idle = normal_scores(QUANTILES), 0.05 if d <= MANY else 0.33
    # The left tail is the longer: factors are more often negligible than overwhelming.
    relevance = _mixture((idle, -np.inf), (1 - idle, z - 0.12 * np.minimum(z, 0) ** 2))
    if count == 2:
        centre = _mixture((0.085, 0), (0.27, 0.5 + 0.2 * z), (0.085, 1), (0.56, np.inf))
        return {FactorSlot.RELEVANCE: relevance, FactorSlot.CENTRE: centre}
    any_level = _choices(np.arange(count), np.ones(count))
    priors: dict[FactorSlot, ArrayLike] = {
        FactorSlot.RELEVANCE: relevance,
        FactorSlot.CENTRE: _mixture((0.55, 0), (0.45, 0.85)),
        FactorSlot.CENTRE_LEVEL: any_level,
        FactorSlot.ODD_LEVEL: _mixture((0.6, -1), (0.4, any_level)),
        FactorSlot.ODD_VARIANCE: np.exp(1.8 + 0.7 * z),
        FactorSlot.OWN_PART: 1,
    }
    if ordered:
        priors[FactorSlot.OWN_PART] = _mixture((0.92, np.exp(-3 + 1.3 * z).clip(max=1)), (0.08, 1))
        # Whoever lists many levels expects finer detail.
        priors[FactorSlot.LENGTH] = np.exp(0.1 + 0.8 * z) * min(1, 8 / count) ** 0.6
        priors[FactorSlot.BEND] = np.exp(0.55 * z)
    if spline:
        power = np.exp(-0.7 * abs(z))
        priors[FactorSlot.BEND] = _mixture(
            (0.3, np.sort(-power)), (0.4, 1), (0.3, np.sort(power)[::-1])
        )
        priors[FactorSlot.LENGTH] = np.exp(-0.3 + 0.8 * z)
        priors[FactorSlot.OWN_PART] = np.exp(-5.5 + 1.5 * z).clip(max=1)
        odd = 0.15
        priors[FactorSlot.ODD_LEVEL] = _mixture((1 - odd, -1), (odd / 2, 0), (odd / 2, count - 1))
    return priors


def typical_values(d: int) -> tuple[dict[SharedSlot, float], dict[FactorSlot, float]]:
    """Return a kernel that treats all factors and levels alike, and expects main effects first."""
    shared = dict.fromkeys(SharedSlot, 0.0) | {
        SharedSlot.COUPLING: 0.35 * min(1, 6 / d) ** 0.5,
        SharedSlot.BOOST: 1.0,
        SharedSlot.ROUGHNESS: 0.01,
        SharedSlot.FLOOR: NO_BOUND,
        SharedSlot.CEILING: NO_BOUND,
    }
    own = dict.fromkeys(FactorSlot, 0.0) | {
        FactorSlot.ODD_LEVEL: -1.0,
        FactorSlot.OWN_PART: 0.2,
        FactorSlot.LENGTH: 0.7,
        FactorSlot.BEND: 1.0,
    }
    return shared, own


def closing_chances(count: int, spline: bool) -> Floats:
    """Return the chance that a gate closes on each level of its guard. A spline guards nothing."""
    if spline:
        return np.full(count, 1e-5)
    if count == 2:
        return np.array([CLOSES_WHEN_OFF, 1 - CLOSES_WHEN_OFF])
    return np.full(count, 1 / count)


@cache
def normal_scores(count: int) -> Floats:
    """Return equally likely values of a standard normal variable, ascending."""
    return np.array([NormalDist().inv_cdf(share) for share in _middles(count)])


def _choices(values: ArrayLike, weights: ArrayLike) -> Floats:
    """Return the quantiles of a discrete distribution."""
    ends = np.cumsum(weights)
    return np.asarray(values, float)[np.searchsorted(ends / ends[-1], _middles(QUANTILES))]


def _mixture(*parts: tuple[float, ArrayLike]) -> Floats:
    """Join weighted parts, each one value or the quantiles of a distribution."""
    chosen = _choices(range(len(parts)), [weight for weight, _ in parts])
    counts = np.bincount(chosen.astype(int), minlength=len(parts))
    return np.concatenate(
        [
            np.broadcast_to(values, QUANTILES)[(_middles(count) * QUANTILES).astype(int)]
            for count, (_, values) in zip(counts, parts, strict=True)
        ],
        dtype=float,
    )


def _middles(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count
