"""Gross outliers: single runs that their repeats, or all the other runs, contradict.

The most suspect runs are taken out one by one, and then judged against the rest together, so that
two cannot hide each other. The bar is far above a test of significance: heavy tails and real
interactions give large residuals too.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from wwbcore._internal import LinearModel, Regression
from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.inference.sample import Sample

_LEAST_RUNS = 7
_MOST_OUTLIERS, _RUNS_PER_OUTLIER = 3, 12
# A gross miss is so many times the largest of the other runs', as a difference and as a ratio,
_MISSES, _LOG_MISSES = 5, 2.5
# and this share of their values' range.
_OF_RANGE = 0.5
# A run with no repeat must also be so many times what is expected, or so many ranges from it.
_RATIO, _RANGES = 5, 20


def gross_outliers(sample: Sample, sign: int) -> dict[int, float]:
    """Map each outlying row to the value that the other rows lead one to expect.

    ``sign`` makes higher better.
    """
    count, found = len(sample.values), dict[int, float]()
    if count < _LEAST_RUNS or len(np.unique(sample.values)) < 3:
        return {}
    kept = np.ones(count, dtype=bool)
    for _ in range(int(np.clip(count // _RUNS_PER_OUTLIER, 1, _MOST_OUTLIERS))):
        kept[np.flatnonzero(kept)[_suspect(sample.at(kept))]] = False
        if (expected := _contradicted(sample, kept)) is not None:
            found = dict(zip(np.flatnonzero(~kept).tolist(), expected.tolist(), strict=True))
    # With every part off, a system may well collapse.
    alone = np.bincount(sample.cells.cell)[sample.cells.cell] == 1
    empty = alone & ~sample.runs.any(axis=1) & (set(sample.space.levels) == {2})
    return {
        at: x for at, x in found.items() if not (empty[at] and sign * (x - sample.values[at]) > 0)
    }


def _suspect(sample: Sample) -> int:
    """Return the run that its repeats or, without any, the main effects predict worst."""
    cells, values = sample.cells, sample.cells.adjusted
    repeats = np.bincount(cells.cell)[cells.cell]
    misses = abs(cells.residuals) * repeats / np.maximum(repeats - 1, 1)
    # Two repeats miss each other equally, and so do several runs of a small fraction.
    distances = abs(sample.values - np.median(sample.values))
    if (repeats == 1).any():
        fit = Regression(LinearModel(sample.space), cells.weighted())
        errors = abs(fit.residuals) / np.sqrt(np.maximum(1 - fit.leverages, 1e-8))
        alone = errors[cells.cell] if len(errors) < len(values) or cells.connected else errors
        misses = np.where(repeats > 1, misses, alone if fit.dof > 2 else distances)
    return int(np.argmax(misses + 0.25 * distances))


def _contradicted(sample: Sample, kept: Flags) -> Floats | None:
    """Return what is expected of the rows that are not kept, if all of them miss it grossly."""
    values, others = sample.values[~kept], sample.values[kept]
    expected, usual, repeated = _predicted(sample, kept)
    misses, span = abs(values - expected), np.ptp(others)
    steps = np.diff(np.unique(others))  # A count that differs by one or two is not wild.
    least = max(_MISSES * usual, _OF_RANGE * span, 3 * steps.min() if len(steps) else np.inf)
    far = misses > _RANGES * span
    if (misses <= least).any() or _explained(sample, kept, np.flatnonzero(~kept)[~repeated]):
        return None
    if others.min() <= 0 or values.min() <= 0:
        return expected if (repeated | (misses > _RATIO * span)).all() else None
    logs = replace(sample, values=np.log(sample.values), variances=None)
    expected_logs, usual, _ = _predicted(logs, kept)
    ratios = abs(np.log(values) - expected_logs)
    gross = (ratios > _LOG_MISSES * usual) & (repeated | (ratios > np.log(_RATIO)))
    return expected if (gross | (far & (ratios > np.log(_RATIO)))).all() else None


def _predicted(sample: Sample, kept: Flags) -> tuple[Floats, float, Flags]:
    """Return predictions of the other rows, the kept ones' largest miss, and which have repeats."""
    rest, runs = sample.at(kept), sample.runs[~kept]
    cells = rest.unshifted
    shifts = rest.shifts_at([codes[~kept] for codes in sample.blocks]) if sample.blocks else 0.0
    cell = cells.holding(runs)
    if (cell >= 0).all() and cells.dof >= _LEAST_RUNS // 2:
        return cells.means[cell] + shifts, abs(cells.residuals).max(), cell >= 0
    fit = Regression(LinearModel(sample.space), rest.cells.weighted())
    middle = np.median(cells.adjusted)
    if fit.dof <= 2:
        expected, residuals = np.full(len(runs), middle), cells.adjusted - middle
    else:
        expected = fit.predict(runs).clip(cells.adjusted.min(), cells.adjusted.max())
        residuals = cells.adjusted - fit.predict(rest.runs)
    return (
        np.where(cell >= 0, cells.means[cell], expected) + shifts,
        abs(residuals).max(),
        cell >= 0,
    )


def _explained(sample: Sample, kept: Flags, rows: Integers) -> bool:
    """Tell whether wild runs have a level, or two runs a pair of levels, that few others have."""
    if not len(rows):
        return False
    runs, others, alike = sample.runs[rows], sample.runs[kept], []
    for factor, own, column in zip(sample.space.factors, runs.T, others.T, strict=True):
        if factor.has_levels:
            alike.append(np.isin(column, own))
        else:  # In a range, it is all that lies further out.
            alike.append(
                column >= own.min() if own.min() > np.median(column) else column <= own.max()
            )
    if any(same.sum() < 2 for same in alike):
        return True
    return len(rows) > 1 and any(not (a & b).any() for a, b in combinations(alike, 2))
