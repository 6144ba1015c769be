"""When to ask: the best set of settings must lead, and by more where signs are against it."""

from collections.abc import Iterator

import numpy as np

from wwblab.studies.factors import Flags, Floats
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.candidates import Candidates
from wwblab.studies.reading.roles.weights import LEAD


def in_doubt(table: Table, candidates: Candidates, sets: Flags, odds: Floats) -> Iterator[Column]:
    """Yield the columns that have another role in a set which is nearly as likely as the first."""
    columns, factors = candidates.columns, table.having("factor")
    # A heading such as "model" breaks a tie between its names and what describes them.
    systems = sets[0] & candidates.names & [vocabulary.is_system(c.name) for c in columns]
    rivals = (sets != sets[0]) & sets.any(axis=1, keepdims=True)
    rivals &= sets[:, systems].all(axis=1, keepdims=True)
    leads = np.where(rivals, odds[0] - odds[:, None], np.inf).min(axis=0)
    for at in np.flatnonzero(np.isfinite(leads)):
        if (column := columns[at]).role:
            signs = _against_taking(column, table, factors, candidates.shared[at, -1] > 0.85)
        else:
            signs = _against_leaving(column, table, factors)
        if leads[at] < LEAD * (1 + signs) and not column.incidental:
            yield column


def _against_taking(column: Column, table: Table, factors: list[Column], mirrors: bool) -> float:
    """Count the signs that a factor is an outcome. Each asks for a wider lead."""
    leaning, typed = evidence.leaning(column, table), evidence.looks_chosen(column)
    idle = evidence.has_levels(column) and not evidence.tells_apart(column, factors)
    named = leaning == evidence.OUTCOME
    # Two settings would be crossed, so beside one, an uneven count was hardly chosen.
    counted = evidence.is_tally(column) and not (leaning or evidence.is_even(column))
    counted = counted and len(factors) == 2 and all(len(f.labels) <= 12 for f in factors)
    if counted or (named and (idle or evidence.is_switch(column))):
        return np.inf
    return named if typed else sum([leaning < 0, _is_narrow(column), idle, 2 * mirrors])


def _against_leaving(column: Column, table: Table, factors: list[Column]) -> float:
    """Count the signs that a column is a setting, above all that it tells rows apart."""
    typed = evidence.looks_chosen(column)
    if evidence.leaning(column, table) < 0:
        return 0 if typed else -0.5  # Its name breaks a tie.
    if not (typed and evidence.tells_apart(column, factors)):
        return _is_narrow(column) and not all(map(evidence.has_levels, factors))
    if not evidence.has_levels(column):
        swept = evidence.is_swept(column) and not evidence.is_tally(column)
        return np.inf if swept and len(column.labels) > 3 else 0
    # No outcome keeps to words in equal shares, or to a few round amounts that lie far apart.
    steady = column.counts.min() > 1 if column.numeric else evidence.is_even(column)
    flag = evidence.is_switch(column) or evidence.is_tally(column) or column.rounded
    return np.inf if steady and not flag else 1


def _is_narrow(column: Column) -> bool:
    """Within a quarter of their size, readings and draws are hard to tell apart."""
    typed, sizes = evidence.looks_chosen(column), column.amounts
    return bool(not typed and np.ptp(sizes) < abs(sizes).max() / 4)
