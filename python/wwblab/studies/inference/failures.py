"""Runs that gave no value: where they lie, what they stand for, and which runs are like them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc, entr, expit, log_expit

from wwbcore import Evidence, Space
from wwbcore._internal import MethodState, among
from wwblab.studies.factors import Flags, Floats, Integers, Level, NamedFactor, Runs
from wwblab.studies.inference.backgrounds import places_of, spread
from wwblab.studies.inference.findings import LEVEL, LevelFailures
from wwblab.studies.inference.model import DEFAULT
from wwblab.studies.schema import Schema

_PARTS_OF_A_RANGE = 4
_MOST_MODELLED_RUNS = 256
_SLOPE_SD, _NEWTON_STEPS = 5, 12  # The prior on the log-odds across a factor.


def failures_of(
    schema: Schema, diverged: Integers
) -> tuple[Flags, Flags, dict[str, list[LevelFailures]]]:
    """Return the failed rows that no later try made good, the censored ones, and their levels.

    A censored row counts as the worst value, lest survivors speak for it. It is a time-out of a
    time, or a repeat that ``diverged`` or is at a level where runs fail beyond chance.
    """
    runs, done, by_level = schema.runs, schema.done & ~schema.centre, {}
    failed = (schema.statuses == "failed") & ~schema.centre
    if failed.any() and (schema.planned or schema.blocks):
        tries = np.column_stack([runs, *(block.codes for block in schema.blocks)]).astype(float)
        failed &= ~among(tries, tries[done])
    failed[diverged] = True
    if not failed.any():
        return failed, failed, {}
    from scipy.stats import hypergeom

    tried, prone = done | failed, np.zeros(len(runs), dtype=bool)
    grouped = [
        _grouped(f, runs[tried, i], failed[tried]) for i, f in enumerate(schema.space.factors)
    ]
    comparisons = sum(len(labels) - 1 for labels, _ in grouped)
    for name, (labels, group) in zip(schema.space.names, grouped, strict=True):
        counts, bad = (np.bincount(x, minlength=len(labels)) for x in (group, group[failed[tried]]))
        often = hypergeom.sf(bad - 1, counts.sum(), bad.sum(), counts) * comparisons < 1 - LEVEL
        prone[tried] |= often[group]
        rows = zip(labels, bad.tolist(), counts.tolist(), often.tolist(), strict=True)
        by_level[name] = [LevelFailures(*row) for row in rows if row[2]]
    prone[diverged] = True
    censored = prone & among(runs, runs[done])
    if (response := schema.responses[0]).time_outs is not None and response.is_time:
        censored |= ~np.isnan(response.time_outs)
    return failed, failed & censored, by_level


def _grouped(factor: NamedFactor, column: Runs, failed: Flags) -> tuple[list[Level], Integers]:
    """Name a factor's levels, or parts of its range, and say in which each entry lies."""
    core, bad, good = factor.core, column[failed], column[~failed]
    if core.has_levels or core.size <= 2 * _PARTS_OF_A_RANGE:
        return list(map(factor.level, core.grid)), (column - core.low).astype(np.int64)
    edges = np.unique(spread(factor, np.linspace(0, 1, _PARTS_OF_A_RANGE + 1)))
    if len(good) and (bad.min() > good.max() or bad.max() < good.min()):  # One threshold tells all.
        edges = np.array([core.low, max(bad.min(), good.min()), core.high])
    labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    return [*labels], np.searchsorted(edges[1:-1], column, side="right")


def shortfalls(cell: Integers, margins: Floats) -> Floats:
    """Return by how many spreads each cell's means miss their limits. An unknown misses by far."""
    total = np.zeros(cell.max() + 1)
    for column, known in zip(np.nan_to_num(margins).T, ~np.isnan(margins).T, strict=True):
        sums, counts = np.bincount(cell, column), np.bincount(cell, known)
        missed = np.maximum(-sums / counts.clip(min=1) / (column.std() or 1), 1e-9)
        total += np.where(counts == 0, 1e9, missed * (sums < 0))
    return total


def chances(space: Space, done: Runs, failed: Runs, margins: Floats | None) -> Callable:
    """Return the chance that runs give a value and meet requirements, from a sample of these."""
    step = 1 + (len(done) + len(failed)) // _MOST_MODELLED_RUNS
    rows = np.sort(np.random.default_rng(0).permutation(len(done))[::step])
    kept = None if margins is None else margins[rows]
    evidence = Evidence.of(space, done[rows], 0 * rows, failed_runs=failed[::step], margins=kept)
    model = MethodState(DEFAULT).feasibility(evidence)
    # Failures that strike anywhere rule nothing out, so a chance is relative to the usual one.
    usual = np.median(model(evidence.runs)) if len(failed) else 1.0
    trend = _trend(space, done[rows], failed[::step])
    return lambda runs: np.minimum(model(space.canonical(runs)) / usual, trend(runs))


def _trend(space: Space, done: Runs, failed: Runs) -> Callable:
    """Return the chance of a value by logistic regression, if that tells the failures apart.

    Memory runs out past some size, and a model that falls back on its mean would not know that
    the corner beyond the failures is no better.
    """

    def rows(runs: Runs) -> Floats:
        places = places_of(space, space.canonical(runs)).T
        columns = [
            place if factor.ordered or factor.size == 2 else column[:, None] == factor.grid
            for factor, column, place in zip(space.factors, runs.T, places, strict=True)
        ]
        return np.column_stack([np.ones(len(runs)), np.column_stack(columns) - 0.5])

    if not len(failed):
        return lambda _: np.inf
    x, y = rows(np.vstack([done, failed])), np.repeat([1, 0], [len(done), len(failed)])
    slopes, ridge = np.zeros(x.shape[1]), np.eye(x.shape[1]) / _SLOPE_SD**2
    for _ in range(_NEWTON_STEPS):
        p = expit(x @ slopes)
        slopes += np.linalg.solve(x.T * p * (1 - p) @ x + ridge, x.T @ (y - p) - ridge @ slopes)
    null = -len(y) * entr([y.mean(), 1 - y.mean()]).sum()
    likelihood = log_expit((2 * y - 1) * (x @ slopes)).sum()
    if chdtrc(x.shape[1] - 1, 2 * max(likelihood - null, 0)) > 1 - LEVEL:
        return lambda _: np.inf
    usual = np.median(p[y == 1])
    return lambda runs: expit(rows(runs) @ slopes) / usual
