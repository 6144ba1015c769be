"""Estimates from the structured model's posterior, for runs in any design."""

import numpy as np

import wwbcore
from wwblab.studies._design import Cells, edges, effect_weights
from wwblab.studies._estimates import Conditional, Estimates, Noise, Prediction
from wwblab.studies._space import Floats, Space

MAX_MODEL_FACTORS = 16
# The model's time grows with the cube of the runs; beyond this, least squares takes over.
MAX_MODEL_RUNS = 300

_DRAWS = 256
_MOST_DRAWN_CELLS = 2**22


def takes(space: Space, runs: int) -> bool:
    """Tell whether the structured model can answer in seconds."""
    return space.size <= MAX_MODEL_FACTORS and runs <= MAX_MODEL_RUNS


def _posterior(space: Space, cells: Cells, seed: int) -> "wwbcore.Posterior":
    # Means only: a repeat left in the fit would give away the run that is held out.
    return wwbcore.posterior(cells.masks, cells.means, space.size, rules=space.rules, rng=seed)


def prediction(space: Space, cells: Cells, seed: int) -> Prediction:
    return _prediction(space, _posterior(space, cells, seed))


def _prediction(space: Space, posterior: "wwbcore.Posterior") -> Prediction:
    masks = space.all_valid()
    return Prediction("structured", posterior.held_out, masks, posterior.table[masks])


def estimates(space: Space, cells: Cells, seed: int) -> Estimates:
    """Average effects over valid backgrounds only, which the posterior itself knows nothing of."""
    posterior = _posterior(space, cells, seed)
    best = _prediction(space, posterior)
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
