"""Estimates from the structured model's posterior, for runs in any design."""

from __future__ import annotations

import numpy as np

import wwbcore
from wwblab.studies._design import Cells, edges, effect_weights
from wwblab.studies._estimates import Conditional, Estimates, Noise, Prediction
from wwblab.studies._space import Floats, Space

MAX_MODEL_FACTORS = 16
# The model's time grows with the cube of the distinct runs; beyond this, least squares takes over.
MAX_MODEL_RUNS = 512
MAX_FIT_RUNS = 2048  # Repeats included. More are averaged first.

_DRAWS = 256
_MOST_DRAWN_CELLS = 2**22


def takes(space: Space, runs: int) -> bool:
    """Tell whether the structured model can answer in seconds."""
    return space.size <= MAX_MODEL_FACTORS and runs <= MAX_MODEL_RUNS


def _posterior(space: Space, cells: Cells, seed: int) -> wwbcore.Posterior:
    masks, values = cells.measurements(MAX_FIT_RUNS)
    return wwbcore.posterior(masks, values, space.size, rules=space.rules, rng=seed)


def prediction(space: Space, cells: Cells, seed: int) -> Prediction:
    return _prediction(space, cells, _posterior(space, cells, seed))


def _prediction(space: Space, cells: Cells, posterior: wwbcore.Posterior) -> Prediction:
    masks = space.all_valid()
    first_runs = np.searchsorted(cells.measurements(MAX_FIT_RUNS)[0], cells.masks)
    return Prediction("structured", posterior.held_out[first_runs], masks, posterior.table[masks])


def estimates(space: Space, cells: Cells, seed: int) -> Estimates:
    """Average effects over valid backgrounds only, which the posterior itself knows nothing of."""
    posterior = _posterior(space, cells, seed)
    best = _prediction(space, cells, posterior)
    masks, table = best.masks, best.values
    draws = posterior.sample(min(_DRAWS, _MOST_DRAWN_CELLS >> space.size))
    doubts = np.ascontiguousarray((draws[:, masks] - table).T)
    effects = {
        term: (float(weights @ (table - table[0])), float(_spread(weights @ doubts)))
        for term, weights in effect_weights(space, masks)
    }
    conditionals = []
    for factor in range(space.size):
        off, on = edges(masks, space.flag(factor))
        errors = _spread(doubts[on] - doubts[off])
        conditionals.append(Conditional(masks[off], table[on] - table[off], errors))
    noise = Noise(float(posterior.noise), np.inf, "the model")
    return Estimates("structured model", effects, conditionals, noise, best)


def _spread(deviations: Floats) -> Floats:
    return np.sqrt(np.mean(deviations**2, axis=-1))
