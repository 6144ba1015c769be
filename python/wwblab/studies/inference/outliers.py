"""Gross outliers: single runs that their repeats, or all the other runs, contradict.

The most suspect runs are taken out one by one, and then judged against the rest together, so that
two cannot hide each other. The bar is far above a test of significance: heavy tails and real
interactions give large residuals too. Values above 0 are judged as ratios.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.inference.sample import Sample

_LEAST_RUNS, _MOST_OUTLIERS, _RUNS_PER_OUTLIER = 7, 3, 12
# A gross miss is so many times the largest of the other runs', and this share of their range.
_MISSES, _OF_RANGE = 4, 0.5
# A run with no repeat must also be off by this factor or, if some are negative, so many ranges.
_RATIO = 5


def gross_outliers(sample: Sample, sign: int) -> dict[int, float]:
    """Map each outlying row to the value that the others suggest. ``sign`` makes higher better."""
    values, found, kept = sample.values, dict[int, float](), np.ones(len(sample.values), bool)
    if len(values) < _LEAST_RUNS or len(np.unique(values)) < 3:
        return {}
    logs = values.min() > 0
    scaled = replace(sample, values=np.log(values), variances=None) if logs else sample
    for _ in range(int(np.clip(len(values) // _RUNS_PER_OUTLIER, 1, _MOST_OUTLIERS))):
        kept[np.flatnonzero(kept)[_suspect(scaled.at(kept))]] = False
        (expected, usual, repeated), rows = _predicted(scaled, kept), np.flatnonzero(~kept)
        misses, span = abs(scaled.values[rows] - expected), np.ptp(values[kept])
        gross = misses > _MISSES * usual
        far = misses > (np.log(_RATIO) if logs else _RATIO * span)
        gross &= repeated | (far & (len(sample.cells) >= _LEAST_RUNS))
        expected = np.exp(expected) if logs else expected
        # A count that differs by one or two is not wild.
        step = np.diff(np.unique(values[kept])).min(initial=span or np.inf)
        least = np.maximum(max(_OF_RANGE * span, 3 * step), _MISSES * usual * expected * logs)
        gross &= abs(values[rows] - expected) > least
        worse = sign * (expected - values[rows]) > 0
        if gross.all() and not _explained(sample, kept, rows[~repeated], worse[~repeated]):
            found = dict(zip(rows.tolist(), expected.tolist(), strict=True))
    return found


def _suspect(sample: Sample) -> int:
    """Return the run that its repeats or, without any, the main effects predict worst."""
    cells, distances = sample.cells, abs(sample.values - np.median(sample.values))
    repeats = np.bincount(cells.cell)[cells.cell]
    misses = abs(cells.residuals) * repeats / np.maximum(repeats - 1, 1)
    if (repeats == 1).any():
        fit = sample.main_effects
        errors = abs(fit.residuals) / np.sqrt(np.maximum(1 - fit.leverages, 1e-8))
        alone = errors[cells.cell] if cells.connected else errors
        misses = np.where(repeats > 1, misses, alone if fit.dof > 2 else distances)
    # Two repeats miss each other equally, and so do several runs of a small fraction.
    return int(np.argmax(misses + 0.25 * distances))


def _predicted(sample: Sample, kept: Flags) -> tuple[Floats, float, Flags]:
    """Return predictions of the other rows, the kept ones' largest miss, and which have repeats."""
    rest, runs = sample.at(kept), sample.runs[~kept]
    cells, cell = rest.unshifted, rest.unshifted.holding(runs)
    shifts = rest.shifts_at([codes[~kept] for codes in sample.blocks]) if sample.blocks else 0.0
    expected, residuals = cells.means[cell], cells.residuals
    if (cell < 0).any() or cells.dof < _LEAST_RUNS // 2:
        fit = rest.main_effects
        fitted = fit.predict(sample.runs).clip(cells.adjusted.min(), cells.adjusted.max())
        fitted = fitted if fit.dof > 2 else np.full(len(kept), np.median(cells.adjusted))
        expected, residuals = (
            np.where(cell < 0, fitted[~kept], expected),
            cells.adjusted - fitted[kept],
        )
    return expected + shifts, abs(residuals).max(), cell >= 0


def _explained(sample: Sample, kept: Flags, rows: Integers, worse: Flags) -> bool:
    """Tell whether wild runs have a level, or two runs a pair of levels, that few others have.

    A system may also collapse with every part off.
    """
    runs, alike = sample.runs[rows], []
    if not len(rows) or (set(sample.space.levels) == {2} and (worse & ~runs.any(axis=1)).any()):
        return bool(len(rows))
    for factor, own, column in zip(sample.space.factors, runs.T, sample.runs[kept].T, strict=True):
        further = column >= own.min() if own.min() > np.median(column) else column <= own.max()
        alike.append(np.isin(column, own) if factor.has_levels else further)
    pairs = combinations(alike, 2) if len(rows) > 1 else []
    return any(same.sum() < 2 for same in alike) or any(not (a & b).any() for a, b in pairs)
