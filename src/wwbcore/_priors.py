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
H = dict(cm=-.7,cs=.55,spm=.2,sps=.4,bm=-1.4,bs=1.2,pgating=.7,prough=.5,rm=-5,rs=2,poff=.15,am=1,pdet=.5,detm=-16,dets=3,nm=-4.8,ns=1.6,pwarp=.6,wm=-1.5,ws=1.5,pboth=.25,pinert=.05,skew=.15,pedge=.3,csd=.3,pshared=.3,pgate=.2,pg2=.06,goff=.6,rest=.75,dpow=.5,scm=.3)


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
    g = type("H", (), H)
    by_kind = {
        Kind.COUPLING: np.exp(g.cm + g.cs * z) * min(1, 6 / d) ** g.dpow,
        Kind.SPREAD: np.exp(g.spm + g.sps * z).clip(0, 3),
        Kind.BOOST: np.exp(g.bm + g.bs * z),
        Kind.SHARED_CENTRE: _mixture(((1-g.scm)/2, 0), (g.scm, 0.5), ((1-g.scm)/2, 1)),
        Kind.GATING: _mixture((1 - g.pgating, 0), (g.pgating, 1)),
        Kind.ROUGHNESS: _mixture((1 - g.prough, 0), (g.prough, np.exp(g.rm + g.rs * z))),
        Kind.EMPTY_CELL: _mixture((1 - g.poff, 0), (g.poff, np.exp(g.am + 2 * z))),
        Kind.NOISE: np.sort(_mixture((g.pdet, np.exp(g.detm + g.dets * z)), (1 - g.pdet, np.exp(g.nm + g.ns * z)))) + 1e-10,
        Kind.WARP: _warps(g),
        Kind.RELEVANCE: _mixture((g.pinert, -np.inf), (1 - g.pinert, z - g.skew * np.minimum(z, 0) ** 2)),
        Kind.CENTRE: _mixture((g.pedge / 2, 0), (1 - g.pedge, 0.5 + g.csd * z), (g.pedge / 2, 1), (g.pshared/(1-g.pshared), np.inf)),
        Kind.GATE: _gates(d, g.pgate, g),
        Kind.SECOND_GATE: _gates(d, g.pg2, g),
    }
    return np.array([by_kind[kind] for kind in Kind])


def _warps(g) -> Floats:
    near = np.append(np.exp(-0.5 * ((np.log(OFFSETS[:-1]) - g.wm) / g.ws) ** 2), 0)
    near /= near.sum()
    none = np.eye(len(OFFSETS))[-1]
    one_end = (np.outer(near, none) + np.outer(none, near)) / 2
    chances = (1-g.pwarp) * np.outer(none, none) + g.pwarp*(1-g.pboth) * one_end + g.pwarp*g.pboth * np.outer(near, near)
    return choices(np.arange(chances.size), chances.ravel())


def _gates(d: int, chance: float, g) -> Floats:
    level, rest, onward = np.indices((2, 2, d - 1)).reshape(3, -1)
    chances = chance * np.where(level, 1-g.goff, g.goff) * np.where(rest, 1-g.rest, g.rest) / max(d - 1, 1)
    return choices([0, *(4 * (onward + 1) + 2 * level + rest)], [1 - chance, *chances])


def choices(values: ArrayLike, weights: ArrayLike) -> Floats:
    """Return the levels of a discrete distribution."""
    ends = np.cumsum(weights)
    return np.asarray(values, float)[np.searchsorted(ends / ends[-1], _middles(LEVELS))]


def _mixture(*parts: tuple[float, ArrayLike]) -> Floats:
    """Join weighted parts, each one value or the levels of a distribution."""
    counts = np.bincount(choices(range(len(parts)), [part[0] for part in parts]).astype(int), minlength=len(parts))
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
