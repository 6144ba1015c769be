"""Gross outliers, which their repeats or all the other runs contradict.

The most suspect runs are taken out one by one, and then judged against the rest together, so that
two cannot hide each other. The bar is far above a test of significance: heavy tails and real
interactions give large residuals too. Values above 0 are judged as ratios.
"""

import re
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
_BY_CHANCE = 0.2  # Wild runs that share a level more rarely than this have their cause in it.
_UNLIKE = re.compile(r"(?i)data.?set|corp(us|ora)|test.?set|subject|task|instance|benchmark")


def gross_outliers(sample: Sample, schema: Schema) -> dict[int, float]:
    """Map each outlying row of a sample to the value that the others suggest."""
    response = schema.responses[0]
    # A system may really fail on one data set, so the others are no repeats of that run.
    alike = not any(_UNLIKE.search(block.name) for block in schema.blocks)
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
        expected = np.exp(expected) if logs else expected
        # A count that differs by one or two is not wild.
        step = np.diff(np.unique(values[kept])).min(initial=span or np.inf)
        least = np.maximum(max(_OF_RANGE * span, 3 * step), _MISSES * usual * expected * logs)
        gross &= abs(values[rows] - expected) > least
        alone = rows[~repeated]
        worse = ((values[rows] > expected) == response.minimize)[~repeated]
        if not gross.all() or _recur(sample, rows) or _explained(sample, kept, alone, worse):
            continue
        if not _plausible(sample, response, kept, alone, worse):
            possible = expected.clip(*bounds_of(response.at(kept)))
            found = dict(zip(rows.tolist(), possible.tolist(), strict=True))
    return found


def _recur(sample: Sample, rows: Integers) -> bool:
    """Tell whether wild runs share a setting, or a level beyond chance, which is then unstable."""
    same = sample.runs == sample.runs[rows[0]]
    chances = same.mean(axis=0)[same[rows].all(axis=0)] ** (len(rows) - 1) * same.shape[1]
    return len(set(sample.cells.cell[rows])) < len(rows) or bool((chances < _BY_CHANCE).any())


def _plausible(
    sample: Sample, response: Response, kept: Flags, rows: Integers, worse: Flags
) -> bool:
    """Tell whether a run may be a cliff at a factor's highest level, or the one that worked."""
    graded = [f.ordered and f.has_levels and f.size > 2 for f in sample.space.factors]
    highest = (sample.runs[rows] == sample.runs.max(axis=0))[:, graded].any(axis=1)
    cliff = worse & highest & (response.is_time or not response.minimize)
    ceiling = np.inf if response.minimize else bounds_of(response.at(kept))[1]
    return bool((cliff | (~worse & (sample.values[rows] <= ceiling) & (ceiling < np.inf))).any())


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


def _explained(sample: Sample, kept: Flags, rows: Integers, worse: Flags) -> bool:
    """Tell whether wild runs have a level, or several a region, that no other run has.

    A system may also collapse with every part off.
    """
    runs, alike = sample.runs[rows], []
    if not len(rows) or (set(sample.space.levels) == {2} and (worse & ~runs.any(axis=1)).any()):
        return bool(len(rows))
    for factor, own, column in zip(sample.space.factors, runs.T, sample.runs[kept].T, strict=True):
        further = column >= own.min() if own.min() > np.median(column) else column <= own.max()
        # One run cannot vouch for the end of a range: neither a wild one, nor an ordinary one.
        further = (len(rows) == 1) | (further & (further.sum() > 1))
        alike.append(np.isin(column, own) if factor.has_levels else further)
    pairs = combinations(alike, 2) if len(rows) > 1 else []
    return not all(same.any() for same in [*alike, *(a & b for a, b in pairs)])
