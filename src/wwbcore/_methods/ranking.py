"""Helpers that designs share: choose among sampled candidates by a gain."""

from __future__ import annotations

import math

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._methods.evidence import Evidence, taken_runs
from wwbcore._space.space import Space

CANDIDATES = 512
_TIE = 1e-9


def open_candidates(evidence: Evidence, count: int, random: np.random.Generator) -> Runs:
    """Sample runs that may be bought, enough of them to choose ``count`` from."""
    return evidence.space.sample(
        max(CANDIDATES, count + CANDIDATES // 2), random, taken_runs(evidence)
    )


def neighbours(space: Space, runs: Runs, random: np.random.Generator) -> Runs:
    """Change one factor of each run to another of its levels. The factors take turns."""
    rows = np.arange(len(runs))
    factors = rows % space.n_factors
    counts = np.take(space.levels, factors)
    changed = runs.copy()
    changed[rows, factors] = (runs[rows, factors] + random.integers(1, counts)) % counts
    return changed


def first_best(gains: Floats) -> int:
    """Return the first position that ties with the greatest, so that rounding never picks."""
    return int(np.argmax(gains >= gains.max() - _TIE * abs(gains.max())))


def expected_improvement(margins: Floats, stds: Floats) -> Floats:
    """Return the mean of max(x, 0), for Gaussians with these means and standard deviations."""
    z = margins / np.maximum(stds, np.finfo(float).tiny ** 0.25)
    below = np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in z.tolist()])
    return margins * below + stds * np.exp(-(z.clip(-40, 40) ** 2) / 2) / math.sqrt(2 * math.pi)
