"""Runs that may beat the best value so far."""

from __future__ import annotations

import numpy as np

from wwbcore._checks import Runs
from wwbcore._methods.evidence import Evidence, taken_runs
from wwbcore._methods.structured.fitted import StructuredFit
from wwbcore._space.runs import among, first_of_each
from wwbcore._space.space import Space

_SAMPLED, _STRAYED, _LEADERS, _DRAWS = 512, 512, 4, 256
_BLUR = 0.02  # as a share of the values' range


def promising(
    fit: StructuredFit, evidence: Evidence, count: int, sign: int, random: np.random.Generator
) -> Runs:
    """Pick runs in turn, each with the highest expected root of its gain on those before it.

    The gain itself would let a few wild draws send the search to far corners.
    """
    candidates = _candidates(evidence, count, sign, random)
    draws = fit.scaled_draws(np.vstack([candidates, evidence.pending_runs]), _DRAWS, noisy=True)
    draws = draws * np.float32(sign * np.sign(fit.range))
    best = np.max(sign * (evidence.values - fit.origin)) / abs(fit.range)
    # Blurring the mark keeps runs ranked where the model doubts that any can beat it.
    marks = random.normal(best, _BLUR, _DRAWS).astype(np.float32)
    to_beat = np.column_stack([marks, draws[:, len(candidates) :]]).max(axis=1)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.sqrt(np.maximum(draws[:, : len(candidates)] - to_beat[:, None], 0)).mean(axis=0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        to_beat = np.maximum(to_beat, draws[:, chosen[-1]])
    return candidates[chosen]


def _candidates(evidence: Evidence, count: int, sign: int, random: np.random.Generator) -> Runs:
    """Sample the space, and add the neighbours of the best runs."""
    space, taken = evidence.space, taken_runs(evidence)
    leaders = evidence.runs[np.argsort(-sign * evidence.values, kind="stable")[:_LEADERS]]
    factors = np.repeat(np.arange(space.n_factors), space.levels)
    near = np.repeat(leaders[:, None], len(factors), axis=1)
    near[:, np.arange(len(factors)), factors] = np.concatenate([np.arange(n) for n in space.levels])
    near = np.vstack([near.reshape(-1, space.n_factors), _strayed(space, leaders, random)])
    runs = np.vstack([space.sample(max(count, _SAMPLED), random, taken), near[space.allows(near)]])
    classes = space.canonical(runs)
    first = first_of_each(classes)
    return runs[first[~among(classes[first], taken)]]


def _strayed(space: Space, leaders: Runs, random: np.random.Generator) -> Runs:
    """Change a few factors of the best runs at once: ordered ones by a short step."""
    levels, shape = np.array(space.levels), (_STRAYED, space.n_factors)
    starts = leaders[np.minimum(random.geometric(0.5, _STRAYED), len(leaders)) - 1]
    steps = np.rint(random.normal(0, 0.6 + levels / 16, shape)).astype(np.int64)
    moved = np.where(
        space.ordered, (starts + steps).clip(0, levels - 1), random.integers(levels, size=shape)
    )
    return np.where(random.random(shape) < 4 / space.n_factors, moved, starts)
