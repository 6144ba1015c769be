"""Estimates and intervals for any runs."""

import numpy as np

from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference.model import Surface
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema


def predict(
    schema: Schema, method: str, seed: int, runs: Runs, level: float, noisy: bool
) -> tuple[Floats, Floats, Floats]:
    """Return each run's estimate of the first response, and the ends of its interval.

    With ``noisy``, the interval is for the value of one more run, in a block of its own if there
    are blocks. Otherwise it is for the setting's mean.
    """
    response = schema.responses[0]
    known = schema.at(schema.done & ~schema.centre & ~np.isnan(response.values))
    if len(known.runs) < 2:
        raise ValueError(
            f"a prediction needs at least two values of {response.name}, got {len(known.runs)}"
        )
    if not len(runs):
        return np.empty(0), np.empty(0), np.empty(0)
    known = known.at(np.lexsort((known.responses[0].values, *known.runs.T[::-1])))
    sample = Sample.of(known, schema.space.core, known.runs)
    estimate, low, high = Surface(sample, method, seed).interval(runs, level, noisy)
    if response.log:
        return np.exp(estimate), np.exp(low), np.exp(high)
    return estimate, low, high
