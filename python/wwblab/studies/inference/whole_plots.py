"""The uncertainty that blocks leave in single runs, where some effects lie between blocks.

The model sees values whose shifts are taken out, and would be as sure of those effects as of any.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference.estimates import LEVEL, Estimates, Term
from wwblab.studies.inference.sample import Sample


def block_error_draws(estimates: Estimates, sample: Sample, runs: Runs, draws: int) -> Floats:
    """Return joint draws of the runs' errors that are due to blocks, as ``(runs, draws)``."""
    errors = _errors(estimates, sample)
    normals = np.random.default_rng(1).normal(size=(len(errors), draws))
    error_draws = np.zeros((len(runs), draws))
    for (term, error), normal in zip(errors.items(), normals, strict=True):
        error_draws += np.outer(_column(sample, term, runs), error * normal / normal.std())
    return error_draws


def with_block_errors(estimates: Estimates, sample: Sample) -> Estimates:
    """Widen the errors of conditional effects in the same way."""
    errors = _errors(estimates, sample)
    if not errors:
        return estimates
    widened = []
    for effect in estimates.conditionals:
        low, high = effect.backgrounds, effect.backgrounds.copy()
        high[:, effect.factor] = effect.level
        squares = sum(
            (error * (_column(sample, term, high) - _column(sample, term, low))) ** 2
            for term, error in errors.items()
        )
        widened.append(replace(effect, errors=np.sqrt(effect.errors**2 + squares)))
    return replace(estimates, conditionals=widened)


def _errors(estimates: Estimates, sample: Sample) -> dict[Term, float]:
    """Return normal errors that give each term's margin. A confounded one may be of any size."""
    normal = float(ndtri((1 + LEVEL) / 2))
    errors = {term: estimates.effects[term].margin() / normal for term in estimates.between_blocks}
    return errors | dict.fromkeys(estimates.confounded, float(np.ptp(sample.values)))


def _column(sample: Sample, term: Term, runs: Runs) -> Floats:
    """Return what each run's value gains as the term's effect grows by 1."""
    parts = [(runs[:, i] == level) - 1 / sample.space.levels[i] for i, level in term]
    return np.asarray(np.prod(parts, axis=0))
