"""Runs that diverged. Their size says nothing, so they fail, as an infinite loss does."""

import re

import numpy as np

from wwblab.studies.factors import Flags, Floats
from wwblab.studies.inference.backgrounds import places_of
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Response, Schema

_LOSS = re.compile(r"(?i)loss|perplexity|(?<![a-z])(ppl|nll|r?mse|mae|err(or)?)(?![a-z])")
_SCORE = re.compile(r"(?i)score|reward|likelihood|(?<![a-z])(neg|r_?2|elbo)(?![a-z])")
_UNNAMED = re.compile(r"(?i)values?(_\d+)?|objective")
_ABOVE_QUARTILE = 100
_LEAST_EXTENT = 0.25
_GAP, _BEYOND_GAP, _LEAST_SOUND = 10, 1000, 4


def diverged(schema: Schema) -> Flags:
    """Find the losses that blew up, or scores that plunged, and that no repeat confirms."""
    found = schema.valued
    if found.any():
        found[schema.valued] = _blown(Sample.of(schema.at(found)), schema.responses[0])
    return found


def _blown(sample: Sample, response: Response) -> Flags:
    named = (_LOSS if response.minimize else _SCORE).search(response.name)
    # On a grid, a gap in an unnamed response may only be the step between two sizes.
    tuned = _UNNAMED.fullmatch(response.name) and not sample.space._has_levels
    if response.log or not (named or tuned) or not sample.values.any():
        return np.zeros(len(sample.values), dtype=bool)
    losses = sample.values if response.minimize else -sample.values
    losses = losses - 2 * min(losses.min(), 0)  # The best keeps its size, and none is negative.
    sizes = losses
    for block in sample.blocks:  # A data set may have larger units than the others.
        np.minimum.at(best := np.full(block.max() + 1, np.inf), block, losses)
        losses = losses / best[block] if best.min() > 1e-100 * losses.max() else losses
    high = losses > min(_below_gap(losses), _tail(losses) if named else np.inf)
    if not high.any() or _crowd(sample, ~high):
        return np.zeros(len(high), dtype=bool)
    cells = sample.cells
    return high & ((cells.counts[cells.cell] < 2) | (abs(cells.residuals) >= sizes / 10))


def _crowd(sample: Sample, sound: Flags) -> bool:
    """Tell whether the low values lie together, as around an optimum that a search has found."""
    ranges = [not factor.has_levels for factor in sample.space.factors]
    places = places_of(sample.space, sample.runs)[:, ranges]
    return bool((np.ptp(places[sound], axis=0) < _LEAST_EXTENT * np.ptp(places, axis=0)).any())


def _tail(values: Floats) -> float:
    """Return a bar for a few runs. It rises where errors span decades anyway, as a solver's do."""
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
    spread = (median / lower) ** 4 if lower > 1e-40 * median else 0
    return float(max(_ABOVE_QUARTILE, spread) * upper) if upper > 0 else np.inf


def _below_gap(values: Floats) -> float:
    """Return a bar for any number of runs: the start of a gap wider than all below it spans."""
    logs = np.log(ordered := np.sort(values[values > 0]))
    wide = np.diff(logs) > np.maximum(np.log(_GAP), logs[:-1] - logs[0])
    wide &= logs[-1] - logs[:-1] > np.log(_BEYOND_GAP)
    sound = max(_LEAST_SOUND, len(values) // 4) - 1
    return float(ordered[sound:-1][wide[sound:]].min(initial=np.inf))
