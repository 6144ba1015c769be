"""Tell the settings among the open columns from the outcomes, or say which are in doubt."""

from itertools import compress

import numpy as np

from wwblab._text import first_few
from wwblab.studies.factors import MAX_FACTORS, Floats
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, cells_of, determines
from wwblab.studies.reading.cells.values import holds_readings
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.candidates import Candidates
from wwblab.studies.reading.roles.search import ranked
from wwblab.studies.reading.roles.weights import LEAD, WEIGHTS

_MOST_CANDIDATES = MAX_FACTORS + 20


def find_settings(table: Table, response: Floats, blocks: list[Column]) -> list[Column]:
    """Make each open column a factor, or ignore it. Return those of which nothing settles it."""
    if not table.having("") or not (columns := _distinct(table)):
        return []
    candidates = Candidates(table, response, blocks, columns)
    sets, odds = ranked(candidates, WEIGHTS)
    sweeps = (sets.sum(axis=1) == 1) & (sets @ [evidence.is_swept(c) for c in columns])
    if not sets[0].any() and sweeps.any():  # Where nothing else was varied, even 1, 2, 3 was.
        sets, odds = sets[sweeps], odds[sweeps]
    for column, settled in compress(zip(columns, candidates.settled, strict=True), sets[0]):
        guessed = column.incidental or (column.rounded and not settled)
        if not guessed or _tells_apart(column, [*blocks, *compress(columns, sets[0])]):
            column.role = "factor"
    # A heading such as "model" breaks a tie between its names and what describes them.
    systems = sets[0] & candidates.names & [vocabulary.is_system(c.name) for c in columns]
    rivals = (sets != sets[0]) & sets.any(axis=1, keepdims=True)
    rivals &= sets[:, systems].all(axis=1, keepdims=True)
    leads = np.where(rivals, odds[0] - odds[:, None], np.inf).min(axis=0)
    factors, unclear = table.having("factor"), []
    for at in np.flatnonzero(np.isfinite(leads)):
        if (column := columns[at]).role:
            signs = _against_taking(column, table, factors, candidates.shared[at, -1] > 0.85)
        else:
            signs = _against_leaving(column, table, factors)
        if leads[at] < LEAD * (1 + signs) and not column.incidental:
            unclear.append(column)
    for column in table.having(""):
        _leave_out(column, table, factors)
    return unclear


def _tells_apart(column: Column, others: list[Column]) -> bool:
    others = [other for other in others if other is not column]
    return not determines(cells_of(others, len(column.which)), column.codes)


def _against_taking(column: Column, table: Table, factors: list[Column], mirrors: bool) -> float:
    """Count the signs that a factor is an outcome. Each asks for a wider lead."""
    leaning, typed = evidence.leaning(column, table), evidence.looks_chosen(column)
    idle = evidence.has_levels(column) and not _tells_apart(column, factors)
    named = leaning == evidence.OUTCOME
    # Two settings would be crossed, so beside one, an uneven count was hardly chosen.
    counted = evidence.is_tally(column) and not (leaning or evidence.is_even(column))
    counted = counted and len(factors) == 2 and all(len(f.labels) <= 12 for f in factors)
    if counted or (named and (idle or evidence.is_switch(column))):
        return np.inf
    return sum(
        [
            named or (leaning < 0 and not typed),
            _is_narrow(column),
            idle and not typed,
            2 * (mirrors and not typed),
        ]
    )


def _against_leaving(column: Column, table: Table, factors: list[Column]) -> float:
    """Count the signs that a column is a setting, above all that it tells rows apart."""
    typed = evidence.looks_chosen(column)
    if evidence.leaning(column, table) < 0:
        return 0 if typed else -0.5  # Its name breaks a tie.
    if not (typed and _tells_apart(column, factors)):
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
    return bool(not typed and 4 * np.ptp(sizes) < abs(sizes).max())


def _distinct(table: Table) -> list[Column]:
    """Return the columns that may be settings. One stands for all that change with it."""

    def doubt(column: Column) -> tuple[object, ...]:
        leaning, given = evidence.leaning(column, table), column.role or column.marked
        unlike = column.incidental, column.rounded, not evidence.looks_chosen(column), leaning < 0
        ids = evidence.is_numbering(column) and not (leaning or evidence.is_switch(column))
        unnamed = not (leaning or vocabulary.is_system(column.name))
        digits = len("".join(column.labels[:9])) * column.numeric
        unround = not evidence.are_round(column.amounts).all()
        return not given, *unlike, unround, ids, column.numeric, unnamed, digits, column.name

    found: dict[object, Column] = {}
    for column in sorted(table.having("factor", ""), key=doubt):
        few = evidence.has_levels(column)
        if column.role or few or column.numeric or not holds_readings(column):
            twins = _partition(column) if few else column
            found.setdefault(column if column.role and twins in found else twins, column)
    return sorted([*found.values()][:_MOST_CANDIDATES], key=lambda column: column.name)


def _partition(column: Column) -> bytes:
    """Return what is the same for columns that change together."""
    _, first, which = np.unique(column.codes, return_index=True, return_inverse=True)
    return first[which].tobytes()


def _leave_out(column: Column, table: Table, factors: list[Column]) -> None:
    """Say why a column is no factor, unless it is a setting that only changes with one."""
    few = evidence.has_levels(column)
    holders = (f for f in factors if evidence.has_levels(f) or not f.numeric)
    if holder := next((f for f in holders if determines(f.codes, column.codes)), None):
        if few and _is_paired(column, holder, table):
            column.role = "factor"  # The analysis calls the two aliased.
            return
        reason = f"follows from {holder.name}"
    elif few and not _tells_apart(column, factors):
        reason = "follows from the other columns"
    else:
        reason = "looks measured" if column.numeric or few else "names the rows"
    values = first_few([label or "blank" for label in column.labels], 3)
    column.ignore(f"it {reason}, with {len(column.labels):,} values: {values}")


def _is_paired(column: Column, factor: Column, table: Table) -> bool:
    """Tell a second switch, or an amount with a setting's name, from a label or an outcome."""
    count, leaning = len(column.labels), evidence.leaning(column, table)
    twins = count == len(factor.labels) and not (column.rounded or column.incidental)
    own = vocabulary.words(factor.name) != vocabulary.words(column.name)
    named = leaning >= 0 if count == 2 else leaning > 0 and factor.numeric
    return twins and own and named and evidence.looks_chosen(column)
