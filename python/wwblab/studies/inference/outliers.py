"""Gross outliers, which their repeats or all the other runs contradict.

The most suspect runs are taken out one by one, and then judged against the rest together, so that
two cannot hide each other. The bar is far above a test of significance: heavy tails and real
interactions give large residuals too. Values above 0 are judged as ratios.

A run without a repeat on the same data may be real however wild it is: the one setting that works,
a cliff at the end of a factor, or a system that fails on one data set. It is then an outlier only
if its value is impossible, or if moving its decimal point brings it into line.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.inference.model import bounds_of
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Response, Schema

_LEAST_RUNS, _MOST_OUTLIERS, _RUNS_PER_OUTLIER = 7, 3, 12
# A gross miss is so many times the largest of the other runs', and this share of their range.
_MISSES, _OF_RANGE = 4, 0.5
# A run with no repeat must also be off by this factor or, if some are negative, so many ranges.
_RATIO = 5
# A slip, once it is undone, is off by at most so many such misses and this share.
_NEAR, _NEAR_RATIO = 2, 0.05
_BY_CHANCE = 0.2  # Wild runs that share a level more rarely than this have their cause in it.
_SLIPS = 10.0 ** np.array([*range(-6, 0), *range(1, 7)])


def gross_outliers(whole: Schema) -> dict[int, float]:
    """Map each outlier's place to the value that the others suggest, on the analysed scale."""
    sample = Sample.of(schema := whole.at(places := whole.in_order(whole.valued)))
    response, alike = schema.responses[0], not any(block.is_data for block in schema.blocks)
    values, found, kept = sample.values, dict[int, float](), np.ones(len(sample.values), bool)
    if len(values) < _LEAST_RUNS or len(np.unique(values)) < 3:
        return {}
    logs = values.min() > 0
    scaled = replace(sample, values=np.log(values), variances=None) if logs else sample
    distances, guesses = abs(scaled.values - np.median(scaled.values)), _predicted(scaled, kept)
    for _ in range(int(np.clip(len(values) // _RUNS_PER_OUTLIER, 1, _MOST_OUTLIERS))):
        # Two repeats miss each other equally, and so do several runs of a small fraction.
        kept[np.argmax(kept * (abs(scaled.values - guesses[0]) + 0.25 * distances))] = False
        guesses, rows = _predicted(scaled, kept), np.flatnonzero(~kept)
        expected, usual, repeated = guesses[0][rows], guesses[1][rows], guesses[2][rows]
        misses, span = abs(scaled.values[rows] - expected), np.ptp(values[kept])
        gross = misses > _MISSES * usual
        far = misses > (np.log(_RATIO) if logs else _RATIO * span)
        gross &= (repeated & alike) | (far & (repeated | (len(sample.cells) >= _LEAST_RUNS)))
        moved = values[rows] * _SLIPS[:, None]
        left = abs((np.log(moved) if logs else moved) - expected).min(axis=0)
        slipped = left < _NEAR * usual + _NEAR_RATIO * (1 if logs else abs(expected))
        expected = np.exp(expected) if logs else expected
        # A count that differs by one or two is not wild.
        step = np.diff(np.unique(values[kept])).min(initial=span or np.inf)
        least = np.maximum(max(_OF_RANGE * span, 3 * step), _MISSES * usual * expected * logs)
        gross &= abs(values[rows] - expected) > least
        low, high = bounds_of(response.at(kept))
        # Any score is possible within its bounds, where 0.1 and 1 are both common.
        possible = (values[rows] >= low) & (values[rows] <= high) & ~(slipped & (high == np.inf))
        possible &= (values[rows] != 0) | (not response.is_time)
        better = (values[rows] < expected) == response.minimize
        real = possible & (better | _at_an_end(sample, response, rows) | (not alike))
        real &= ~(repeated & alike)
        if gross.all() and not real.any() and not _have_a_cause(sample, kept, rows, repeated):
            found = dict(zip(places[rows].tolist(), expected.clip(low, high).tolist(), strict=True))
    return found


def _at_an_end(sample: Sample, response: Response, rows: Integers) -> Flags:
    """Say which runs have every part off or, for a time or a score, a factor at its highest."""
    runs, factors = sample.runs[rows], sample.space.factors
    if all(factor.has_levels and factor.size == 2 for factor in factors):
        return np.asarray(~runs.any(axis=1))
    graded = [factor.ordered and factor.has_levels and factor.size > 2 for factor in factors]
    highest = (runs == sample.runs.max(axis=0))[:, graded].any(axis=1)
    return np.asarray(highest & (response.is_time or not response.minimize))


def _predicted(sample: Sample, kept: Flags) -> tuple[Floats, Floats, Flags]:
    """Predict each row from the kept ones: by its repeats or, without any, by the main effects.

    Also return the largest miss of a kept row by that method, and which rows have repeats.
    """
    rest = sample.at(kept)
    cells, fit, cell = rest.unshifted, rest.main_effects, rest.unshifted.holding(sample.runs)
    # A fit may overshoot the others' range, but so may a run: the far corner of a steep grid does.
    own = sample.values - rest.shifts_at(sample.blocks)
    ends = np.minimum(own, cells.adjusted.min()), np.maximum(own, cells.adjusted.max())
    fitted = fit.predict(sample.runs).clip(*ends)
    fitted = fitted if fit.dof > 2 else np.full(len(kept), np.median(cells.adjusted))
    repeated = (cell >= 0) & (np.bincount(cells.cell)[cell] > kept)
    # In a small grid, an interaction barely shows in the residuals. Held out, it does.
    held_out = abs(fit.held_out_errors()[fit.leverages < 0.99]).max(initial=0) / 2
    misses = abs(cells.residuals).max(), max(abs(cells.adjusted - fitted[kept]).max(), held_out)
    usual = np.where(repeated & (cells.dof >= _LEAST_RUNS // 2), *misses)
    expected = np.where(repeated, cells.means[cell], fitted) + rest.shifts_at(sample.blocks)
    return expected, usual, repeated


def _have_a_cause(sample: Sample, kept: Flags, rows: Integers, repeated: Flags) -> bool:
    """Tell whether the factors explain some wild runs.

    They do if the runs share a setting, or a level beyond chance, which is then unstable. So they
    do if those without a repeat have a level, or several a region, that no ordinary run has.
    """
    same = sample.runs == sample.runs[rows[0]]
    chances = same.mean(axis=0)[same[rows].all(axis=0)] ** (len(rows) - 1) * same.shape[1]
    if len(set(sample.cells.cell[rows])) < len(rows) or (chances < _BY_CHANCE).any():
        return True
    if not all(np.isin(codes[rows], codes[kept]).all() for codes in sample.blocks):
        return True  # Nothing else says how far their block is shifted.
    if not len(runs := sample.runs[rows[~repeated]]):
        return False
    alike = []
    for factor, own, column in zip(sample.space.factors, runs.T, sample.runs[kept].T, strict=True):
        further = column >= own.min() if own.min() > np.median(column) else column <= own.max()
        # One run cannot vouch for the end of a range: neither a wild one, nor an ordinary one.
        further = (len(runs) == 1) | (further & (further.sum() > 1))
        alike.append(np.isin(column, own) if factor.has_levels else further)
    pairs = combinations(alike, 2) if len(runs) > 1 else []
    return not all(same.any() for same in [*alike, *(a & b for a, b in pairs)])
