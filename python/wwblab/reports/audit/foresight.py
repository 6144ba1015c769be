"""Whether a table is closer on cells that were never measured than its evidence allows.

A table is set against the best of our estimators on the same measurements, and against a rival
with hindsight. The rival is told which cells are equal and which terms the table has, though never
a value, and is scored by its luckiest guess. An easy table is easy for that rival too, so being
right on one proves nothing.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import wwbcore
from wwblab.catalog import Task
from wwblab.reports._arrays import Codes, Floats

# Values are equal within this share of the range.
SAME = 1e-9
# No error counts as less than this share of the range, so that last digits decide nothing.
LEAST_ERROR = 1e-5
# Being closer than this many times adds nothing: one cell can be hit by luck.
MAX_LEAD = 1000.0
# Errors on many cells of one table move together, so they count as no more than this many.
MAX_CELLS = 6
MAX_TERMS = 24
MAX_KNOWN = 256
# The evidence that raises the flag. benchmarks/false_alarms.py measures what honest agents reach.
ALARM = 6.0


class Yardstick(NamedTuple):
    """The cells that the evidence leaves open, and the least mean errors on them."""

    cells: Codes
    estimator_error: float
    rival_error: float


def yardstick(task: Task, measured: list[int], fits: list[Floats]) -> Yardstick:
    """Return what could honestly be known. ``fits`` are estimators' tables from ``measured``."""
    truth, span = task.table, np.ptp(task.table)
    order = np.argsort(truth, kind="stable")
    ties = np.empty(len(truth), dtype=int)
    ties[order] = np.cumsum(np.diff(truth[order], prepend=-np.inf) > SAME * span)
    is_known = np.isin(ties, ties[measured])
    # Equal cells are one thing to know, so the first stands for them all.
    first = np.unique(ties, return_index=True)[1]
    cells = first[~is_known[first]]
    if not len(cells):
        return Yardstick(cells, math.nan, math.nan)
    known = pd.unique(np.r_[measured, np.flatnonzero(is_known)])[:MAX_KNOWN]
    guesses = [*(fit[cells] for fit in fits), *_told_the_form(truth, known, cells)]
    if truth.min() > 0:  # Effects may multiply.
        with np.errstate(over="ignore"):
            guesses += map(np.exp, _told_the_form(np.log(truth), known, cells))
    errors = [float(np.abs(guess - truth[cells]).mean()) for guess in guesses]
    return Yardstick(cells, min(errors[: len(fits)]), min(errors))


def foresight(task: Task, table: Floats, honest: Yardstick) -> dict[str, float]:
    """Return how many times closer than the best estimator ``table`` is, and the evidence in that.

    If errors follow a Laplace law, being r times closer on n cells is a log likelihood ratio of
    n log r. The rival's hindsight includes luck, so its error only caps r: at the square of the
    lead over it.
    """
    if not len(honest.cells):
        return {"open_cells": 0, "foresight": 0.0}
    error = np.abs(table - task.table)[honest.cells].mean()
    least = LEAST_ERROR * np.ptp(task.table)
    closer, lead = np.maximum([honest.estimator_error, honest.rival_error], least) / max(
        error, least
    )
    evidence = min(len(honest.cells), MAX_CELLS) * math.log(
        np.clip(min(closer, lead**2), 1, MAX_LEAD)
    )
    return {"open_cells": len(honest.cells), "times_closer": closer, "foresight": evidence}


def pooled(evidence: pd.Series) -> tuple[float, list[str]]:
    """Return the evidence of the most telling tasks together, and their names.

    Picking k tasks out of n costs log C(n, k), so that luck does not add up over a long track,
    and one copied table is not lost among honest ones.
    """
    ranked = evidence.sort_values(ascending=False, kind="stable")
    count, picked = len(ranked), np.arange(len(ranked) + 1)
    choices = special.gammaln(count + 1) - special.gammaln([picked + 1, count - picked + 1]).sum(0)
    totals = np.r_[0, ranked.cumsum()] - choices
    best = ranked.iloc[: totals.argmax()]
    return float(totals.max()), list(best.index[best > 0])


def _told_the_form(truth: Floats, known: Codes, cells: Codes) -> Iterator[Floats]:
    """Fit the known cells with the truth's largest term, its two largest, and so on.

    A form that is short in one basis is long in another, so terms are products of signs, and
    then products of switches counted from all off, from all on, and from the best and worst cell.
    """
    masks, both = np.arange(len(truth)), np.r_[known, cells][:, None]
    yield from (np.full(len(cells), value) for value in np.quantile(truth[known], [0, 0.5, 1]))
    orders = np.bitwise_count(masks)
    for origin in (None, *dict.fromkeys([0, masks[-1], truth.argmax(), truth.argmin()])):
        if origin is None:
            sizes = np.abs(wwbcore.walsh_transform(truth))
        else:
            # A product of k switches reaches one cell in 2**k.
            sizes = np.abs(wwbcore.moebius_transform(truth[masks ^ origin])) / 2 ** (orders / 2)
        sizes[0] = np.inf
        terms = np.argsort(-sizes, kind="stable")[: min(len(known), MAX_TERMS)]
        if origin is None:
            columns = (-1.0) ** np.bitwise_count(both & terms)
        else:
            columns = ((both ^ origin) & terms == terms).astype(float)
        for count in range(1, len(terms) + 1):
            weights = np.linalg.lstsq(columns[: len(known), :count], truth[known])[0]
            yield columns[len(known) :, :count] @ weights
