"""Gross outliers, such as a slipped decimal point.

The most suspect runs are taken out one by one, and then judged against the rest together, so that
two cannot hide each other. The bar is far above a test of significance: heavy tails and real
interactions give large residuals too.
"""

from dataclasses import replace

import numpy as np

from wwbcore._internal import LinearModel, Regression, WeightedRuns
from wwblab.studies.factors import Flags, Floats
from wwblab.studies.inference.estimates import t_quantile
from wwblab.studies.inference.noise import repeats_in_unit
from wwblab.studies.inference.sample import Sample

_LEAST_RUNS = 7
_MOST_OUTLIERS = 3
_RUNS_PER_OUTLIER = 12
_MANY_RUNS = 500
# A miss is gross if it is this many times the range of the other values and of the other misses,
_VALUE_RANGES, _MISS_RANGES = 0.5, 2.5
# or, where no regression can tell, this many times the range of the other values alone.
_VALUE_RANGES_ALONE = 5


def gross_outliers(sample: Sample) -> dict[int, float]:
    """Map each outlying row to the value that the other rows lead one to expect."""
    count = len(sample.values)
    if count < _LEAST_RUNS:
        return {}
    kept, found = np.ones(count, dtype=bool), dict[int, float]()
    for row in _suspects(sample, int(np.clip(count // _RUNS_PER_OUTLIER, 1, _MOST_OUTLIERS))):
        kept[row] = False
        expected, gross = _judged(sample, kept)
        # What is wild as a difference may be ordinary as a ratio.
        if gross and sample.values.min() > 0 and np.ptp(np.log(sample.values[kept])) > 1:
            logs = replace(sample, values=np.log(sample.values), variances=None)
            gross = _judged(logs, kept, strictness=0.4)[1]
        if gross:
            found = dict(zip(np.flatnonzero(~kept).tolist(), expected.tolist(), strict=True))
    return found


def _suspects(sample: Sample, most: int) -> list[int]:
    """Take out the run that main effects explain worst, ``most`` times. Drop the last mild ones."""
    rows, suspects, misses = np.arange(len(sample.values)), [], []
    for _ in range(most):
        values, blocks = sample.values[rows], [codes[rows] for codes in sample.blocks]
        data = WeightedRuns(sample.runs[rows], values, np.ones(len(rows)), blocks)
        fit = Regression(LinearModel(sample.space), data)
        level = values - fit.offsets
        distances = np.abs(level - np.median(level))
        scores = np.abs(fit.residuals) / np.sqrt(np.maximum(1 - fit.leverages, 1e-8))
        # In a small fraction, several runs have the same residual.
        worst = int(np.argmax(scores + 1e-6 * distances if fit.dof > 2 else distances))
        suspects.append(int(rows[worst]))
        misses.append(
            max(abs(fit.held_out_errors()[worst]), distances[worst] if fit.dof <= 2 else 0)
        )
        rows, level = np.delete(rows, worst), np.delete(level, worst)
    # Judging takes a fit for each, so those that are sure to fail are spared it.
    mild = _VALUE_RANGES / 2 * np.ptp(level)
    if len(rows) > _MANY_RUNS:
        mild = max(mild, np.ptp(np.delete(fit.residuals, worst)))
    while misses and misses[-1] <= mild:
        del misses[-1], suspects[-1]
    return suspects


def _judged(sample: Sample, kept: Flags, strictness: float = 1.0) -> tuple[Floats, bool]:
    """Predict the rows that are not kept from the others, and say whether all miss grossly."""
    rest, runs = sample.at(kept), sample.runs[~kept]
    fit, cells, distinct = rest.regression, rest.unshifted, np.unique(rest.values)
    shifts = rest.shifts_at([codes[~kept] for codes in sample.blocks]) if sample.blocks else 0.0
    cell, rows = cells.holding(runs), fit.coding.rows(runs)
    known = (cell >= 0) | (fit.determines(rows) & (fit.dof > 0))
    modelled = np.where(known, fit.predict(runs), np.median(cells.adjusted))
    expected = np.where(cell >= 0, cells.means[cell], modelled) + shifts
    misses = np.abs(sample.values[~kept] - expected) / strictness
    spread = np.ptp(cells.adjusted)
    # A level that few other runs have may truly be that different.
    support = np.array([np.sum(rest.runs == run, axis=0).min() for run in runs])
    if len(distinct) < 2 or (misses <= 3 * np.diff(distinct).min()).any():
        return expected, False
    if cells.dof >= len(cells) and (cell >= 0).all():
        residuals, dof = cells.residuals, cells.dof
        errors = np.sqrt(cells.scatter / dof * (1 + 1 / cells.counts[cell]))
    else:
        residuals, dof = cells.adjusted - fit.predict(rest.runs), max(fit.dof, 1)
        errors = np.sqrt(
            fit.variance * (repeats_in_unit(rest) + fit.contrast_variance(rows).within)
        )
    # Residuals are smaller than errors by as much as the model has fitted.
    scatter = np.ptp(residuals) * np.sqrt(len(residuals) / max(dof, cells.dof))
    beyond = np.maximum(t_quantile(dof, 5 * len(sample.values)) * errors, _MISS_RANGES * scatter)
    gross = known & (misses > np.maximum(beyond, _VALUE_RANGES * spread))
    gross |= misses > _VALUE_RANGES_ALONE * spread
    return expected, bool(np.all(gross & ((support >= 2) | (cell >= 0))))
