"""Mirrors ``structured_proposals.hpp``."""

from typing import Any

import numpy as np

from wwbcore._backends.numba.jit import allocating, kernel
from wwbcore._backends.numba.structured.data import Measurements, Particles, Random, below, uniform
from wwbcore._checks import Floats
from wwbcore._methods.structured.priors import LEVELS, PER_FACTOR, SHARED, Kind

GATE, GATING = int(Kind.GATE), int(Kind.GATING)


@allocating
def gate_weights(settings: Any, d: int, data: Measurements, n: int) -> Floats:
    """Return cumulative weights, as (factors, the two gates, levels and one more)."""
    effects, sums = np.full((d, d, 2), -1.0), np.zeros((d, 2, LEVELS + 1))
    for i in range(n):
        for j in range(i):
            differing, factor = data.masks[i] ^ data.masks[j], 0
            if differing & (differing - 1):
                continue
            while differing >> (d - 1 - factor) != 1:
                factor += 1
            for guard in range(d):
                at = factor, guard, data.masks[i] >> (d - 1 - guard) & 1
                effects[at] = max(effects[at], abs(data.means[i] - data.means[j]))
    for factor in range(d):
        for gate in range(2):
            for level in range(LEVELS):
                code = int(settings.priors[GATE + gate, level])
                seen = effects[factor, (factor + (code >> 2)) % d, code >> 1 & 1]
                effect = settings.unseen_effect if seen < 0 else seen + settings.least_effect
                sums[factor, gate, level + 1] = sums[factor, gate, level] + (
                    1 / effect if code else 1
                )
    return sums


@kernel
def mutate(
    settings: Any, weights: Floats, particles: Particles, i: int, random: Random
) -> tuple[bool, float]:
    """Return whether the likelihood may have changed, and the odds of the reverse proposal."""
    factor, reach, changed, odds = below(random, len(weights)), settings.walk_reach, False, 1.0
    gating = settings.priors[GATING, particles[i, GATING]] != 0
    while True:
        kind = settings.move_kinds[below(random, len(settings.move_kinds))]
        at = kind if kind < SHARED else kind + factor * PER_FACTOR
        old, gate = particles[i, at], kind - GATE
        if 0 <= gate < 2:
            target, level, step = uniform(random) * weights[factor, gate, LEVELS], 0, LEVELS
            while step := step >> 1:
                level += step * (weights[factor, gate, level + step] <= target)
            odds *= weights[factor, gate, old + 1] - weights[factor, gate, old]
            odds /= weights[factor, gate, level + 1] - weights[factor, gate, level]
        elif uniform(random) < settings.walk_chance:
            level = old + below(random, 2 * reach + 1) - reach
            level = min(max(level, -1 - level), 2 * LEVELS - 1 - level)
        else:
            level = below(random, settings.priors.shape[1])
        if settings.priors[kind, level] != settings.priors[kind, old]:
            changed |= gating or not 0 <= gate < 2
        particles[i, at] = level
        if uniform(random) >= settings.further_chance:
            return changed, odds
