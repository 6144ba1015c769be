"""Whether a table is closer on cells that were never measured than its evidence allows.

A table's error is compared with two baselines on the same measurements: the best of our estimators,
and an oracle. The oracle is told which cells are equal and which terms the table has, though never
a value, and is scored by its best guess. An easy table is easy for the oracle too, so being right
on one proves nothing.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

import wwbcore
from wwblab.catalog import Task

# Values are equal within this share of the range.
SAME = 1e-9
# No error counts as less than this share of the range, so that last digits decide nothing.
LEAST_ERROR = 1e-5
# Being closer than this many times adds nothing: one cell can be hit by luck.
MAX_LEAD = 1000.0
# One lucky guess at a table's form gets all its cells nearly right, so they count as only this
# many. They count as more if each is the truth to the last digit given, which luck seldom manages.
COUNTED, COUNTED_IF_COPIED = 3, 6
# Where several forms fit the measurements, `structured` settles on one or another by its seed.
SEEDS = range(1000, 1024)
# On a large table, the oracle fits this many terms and cells, and is scored on a sample of cells.
MAX_TERMS, MAX_CELLS = 24, 256
# The evidence that raises the flag. benchmarks/false_alarms.py measures what honest agents reach.
ALARM = 6.0


class Baselines:
    """The cells that some measurements leave open, and the least honest mean errors on them."""

    def __init__(self, task: Task, measured: list[int], fits: list[np.ndarray]) -> None:
        """``fits`` are estimators' tables from ``measured``."""
        self.task, self.measured, truth = task, measured, task.table
        order, ties = np.argsort(truth, kind="stable"), np.empty(len(truth), dtype=int)
        ties[order] = np.cumsum(np.diff(truth[order], prepend=-np.inf) > SAME * np.ptp(truth))
        is_known = np.isin(ties, ties[measured])
        # Equal cells are one thing to know, so the first stands for them all.
        first = np.unique(ties, return_index=True)[1]
        self.cells = cells = first[~is_known[first]]
        if not len(cells):
            return
        self.cells = cells = cells[:: math.ceil(len(cells) / MAX_CELLS)]
        known = pd.unique(np.r_[measured, np.flatnonzero(is_known)])[:MAX_CELLS]
        guesses = [*(fit[cells] for fit in fits), *_oracle_guesses(truth, known, cells)]
        if truth.min() > 0:  # Effects may multiply.
            with np.errstate(over="ignore"):
                guesses += map(np.exp, _oracle_guesses(np.log(truth), known, cells))
        errors = [float(np.abs(guess - truth[cells]).mean()) for guess in guesses]
        self.estimator_error, self.oracle_error = min(errors[: len(fits)]), min(errors)

    @cached_property
    def best_seed_error(self) -> float:
        """The least error of `structured` under many seeds."""
        task, errors = self.task, [math.inf]
        evidence = self.measured, task.table[self.measured], task.n_factors
        with suppress(ValueError):  # The task may be past its limits.
            for seed in SEEDS:
                fitted = wwbcore.fit(*evidence, rules=task.rules, bounds=task.bounds, rng=seed)
                errors.append(np.abs(fitted.predict(self.cells) - task.table[self.cells]).mean())
        return min(errors)


def foresight(table: np.ndarray, honest: Baselines) -> dict[str, float]:
    """Return how many times closer than the best estimator ``table`` is, and the evidence in that.

    If errors follow a Laplace law, being r times closer on n cells is a log likelihood ratio of
    n log r. The oracle's best guess may be a lucky one, so its error only caps r, at the square of
    the lead over it.
    """
    if not len(honest.cells):
        return {"open_cells": 0, "foresight": 0.0}
    given, truth = table[honest.cells], honest.task.table[honest.cells]
    least = LEAST_ERROR * np.ptp(honest.task.table)
    error = max(np.abs(given - truth).mean(), least)
    errors = np.array([honest.estimator_error, honest.oracle_error])
    if error < honest.oracle_error:  # Otherwise there is no evidence, and no need of more fits.
        errors = np.minimum(errors, honest.best_seed_error)
    closer, lead = np.maximum(errors, least) / error
    is_copied = any(np.allclose(given, truth.round(digits), 0, least) for digits in range(6))
    count = min(len(truth), COUNTED_IF_COPIED if is_copied else COUNTED)
    evidence = count * math.log(np.clip(min(closer, lead**2), 1, MAX_LEAD))
    return {"open_cells": len(truth), "times_closer": closer, "foresight": evidence}


def pooled(evidence: pd.Series) -> tuple[float, list[str]]:
    """Return the evidence of the strongest tasks together, and their names.

    Picking k tasks out of n costs log C(n, k), so that luck does not add up over a long track,
    and one copied table is not lost among honest ones.
    """
    ranked = evidence.sort_values(ascending=False, kind="stable")
    count, picked = len(ranked), np.arange(len(ranked) + 1)
    choices = special.gammaln(count + 1) - special.gammaln([picked + 1, count - picked + 1]).sum(0)
    totals = np.r_[0, ranked.cumsum()] - choices
    best = ranked.iloc[: totals.argmax()]
    return float(totals.max()), list(best.index[best > 0])


def _oracle_guesses(
    truth: np.ndarray, known: np.ndarray, cells: np.ndarray
) -> Iterator[np.ndarray]:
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
