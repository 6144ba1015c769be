"""The search for the best value, by expected improvement under any fit's draws."""

from __future__ import annotations

import numpy as np

from wwbcore._checks import Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._space.space import Space

_OPENING = 7  # a search learns the effects until it has this many values
_SAMPLED, _PERTURBED, _LEADERS, _DRAWS = 512, 512, 4, 256
_BLUR = 0.02  # as a share of the values' range


def is_searching(evidence: Evidence) -> bool:
    """Tell whether the goal is the best value, and the values so far can guide a search."""
    values = evidence.values
    return evidence.goal != "effects" and len(values) >= _OPENING and bool(np.ptp(values))


def most_promising(fit: Fit, evidence: Evidence, count: int) -> Runs:
    """Pick runs in turn, each with the highest expected root of its gain on those before it.

    The gain itself would let a few extreme draws send the search to far corners.
    """
    sign, random = (1 if evidence.goal == "max" else -1), evidence.rng
    candidates = _candidates(evidence, count, sign)
    runs = np.vstack([evidence.space._canonical(candidates), evidence.pending_runs])
    draws, pending = np.hsplit(sign * fit._scaled_draws(runs, _DRAWS, True), [len(candidates)])
    best = np.max(sign * evidence._standardized(evidence.values))
    # Blurring the best value keeps runs ranked where the model expects none to beat it.
    blurred = random.normal(best, _BLUR, _DRAWS).astype(np.float32)
    to_beat = np.column_stack([blurred, pending]).max(axis=1)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.sqrt(np.maximum(draws - to_beat[:, None], 0)).mean(axis=0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        to_beat = np.maximum(to_beat, draws[:, chosen[-1]])
    return candidates[chosen]


def _candidates(evidence: Evidence, count: int, sign: int) -> Runs:
    """Sample the space, and add runs near the best ones."""
    space = evidence.space
    leaders = evidence.runs[np.argsort(-sign * evidence.values, kind="stable")[:_LEADERS]]
    near = space._neighbours(leaders), _perturbed(space, leaders, evidence.rng)
    return evidence.purchasable(np.vstack([evidence.sample(max(count, _SAMPLED)), *near]))


def _perturbed(space: Space, leaders: Runs, random: np.random.Generator) -> Runs:
    """Change a few factors of the best runs at once, each to an entry nearby."""
    starts = leaders[np.minimum(random.geometric(0.5, _PERTURBED), len(leaders)) - 1]
    moved = np.column_stack([f.nearby(starts[:, i], random) for i, f in enumerate(space.factors)])
    return np.where(random.random(starts.shape) < 4 / space.n_factors, moved, starts)
