"""Tell the settings among the open columns from the outcomes, or say which are in doubt."""

from itertools import compress

import numpy as np

from wwblab._text import first_few
from wwblab.studies.factors import MAX_FACTORS, Floats
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, determines
from wwblab.studies.reading.cells.values import holds_readings
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.candidates import Candidates
from wwblab.studies.reading.roles.doubts import in_doubt
from wwblab.studies.reading.roles.search import ranked
from wwblab.studies.reading.roles.weights import WEIGHTS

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
        if not guessed or evidence.tells_apart(column, [*blocks, *compress(columns, sets[0])]):
            column.role = "factor"
    unclear = list(in_doubt(table, candidates, sets, odds))
    factors = table.having("factor")
    for column in table.having(""):
        _leave_out(column, table, factors)
    return unclear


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
    elif few and not evidence.tells_apart(column, factors):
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
