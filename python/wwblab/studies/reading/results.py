"""Turn a table into a schema: which rows are runs, what was measured, and what was varied."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wwblab.studies import spelling
from wwblab.studies.phrases import some
from wwblab.studies.reading import rows, vocabulary
from wwblab.studies.reading.assembly import reference_of, schema_of
from wwblab.studies.reading.casting import cast, named_in, unfold
from wwblab.studies.reading.declaration import Declaration, declaration_in
from wwblab.studies.reading.levels import Levels
from wwblab.studies.reading.merged import as_above
from wwblab.studies.reading.response import (
    Readings,
    applies_to,
    measured_columns,
    read_responses,
    unit_columns,
)
from wwblab.studies.reading.roles import Roles, warm_up_rows
from wwblab.studies.reading.rows import TELLS_STATUS
from wwblab.studies.reading.sheet import Sheet
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.table import CodedColumn, CodedTable
from wwblab.studies.reading.variants import if_they_add_up
from wwblab.studies.schema import Schema

__all__ = ["TELLS_STATUS", "Results", "read_results"]

_PROGRESS = "it tells how far a run had come"


class Results(NamedTuple):
    """A table's schema, with what is needed to add rows in the table's own layout."""

    schema: Schema
    sheet: Sheet
    decimal: str
    columns: list[CodedColumn]
    """Each factor's."""
    declaration: Declaration | None = None

    @property
    def places(self) -> list[tuple[int, int | None]]:
        """Each factor's column and, in a column of masks, its position."""
        inside = [column.name for column in self.columns if column.place is None]
        if self.sheet.unwritable or inside:
            problem = (
                f"is {self.sheet.unwritable}" if not inside else f"has no column {inside[0]!r}"
            )
            raise ValueError(
                f"{self.sheet.source} {problem}, so rows cannot be added to it. "
                "Save it as .csv, with a column for each factor"
            )
        return [column.place for column in self.columns if column.place is not None]


def read_results(sheet: Sheet, stated: Stated) -> Results:
    """Give each column a role and code the rows. What is ``stated`` beats the file's own word."""
    table = CodedTable.of(sheet)
    declaration = None
    if found := declaration_in(sheet.header, sheet.rows, sheet.source):
        declaration = found[1]
        stated = _declared(table, found[0], declaration, stated)
    if stated.landmark is None:
        raise ValueError(f"{sheet.source} has {some(table.names, 40)}; pass one as --response")
    records = named_in(table, stated.records) - named_in(table, _mentioned(stated))
    if isinstance(stated.n, str) and stated.n.isdecimal() and stated.n not in table.names:
        stated = replace(stated, n=int(stated.n))
    table.columns = [column for column in table.columns if column.name not in records]
    measured = measured_columns(table, stated)
    reference = _prepare(table, stated, measured, declared=declaration is not None)
    units = declaration.units if declaration else {}
    values, roles = _read(table, stated, measured, dict(units), sheet.separator)
    schema = schema_of(table, stated, values, roles)
    schema = replace(schema, reference=reference_of(schema, reference))
    schema = replace(schema, notes=[*schema.notes, *if_they_add_up(schema)])
    if declaration is not None:
        schema = replace(schema, planned=True)
        if declaration.template and schema.space.names == declaration.space.names:
            schema = replace(schema, template=replace(declaration.template, space=schema.space))
    return Results(schema, sheet, values.decimal, [f.column for f in roles.factors], declaration)


def _mentioned(stated: Stated) -> list[str]:
    """The columns that the user gave a role."""
    roles = (stated.factors or (), stated.levels, stated.blocks, stated.where, stated.responses)
    return [name for names in roles for name in names]


def _declared(table: CodedTable, column: int, declaration: Declaration, stated: Stated) -> Stated:
    table.columns = [c for c in table.columns if c.place != (column, None)]
    stated = stated.over(declaration)
    others = [
        name for name in declaration.responses if name not in named_in(table, stated.responses)
    ]
    stated = replace(stated, records=[*stated.records, *others])
    block = declaration.block
    if block not in table.names or block in named_in(table, _mentioned(stated)):
        return stated
    at = table.names.index(block)
    table.columns[at] = seeds = table.columns[at].respelled(
        t or "0" for t in table.columns[at].texts
    )
    if len(seeds.texts) > 1:
        return replace(stated, blocks=[*stated.blocks, block])
    return replace(stated, records=[*stated.records, block])


def _prepare(
    table: CodedTable, stated: Stated, measured: list[str], declared: bool
) -> dict[str, str] | None:
    """Leave the rows that are runs, and a column for each setting. See `unfold` for the result."""
    spared = {*measured, *named_in(table, _mentioned(stated))}
    with_blank = [name for name, factor in stated.levels.items() if {"", None} & {*factor.levels}]
    if not declared:
        as_above(table, [table[name] for name in (*measured, *named_in(table, with_blank))])
    early = {name: values for name, values in stated.where.items() if named_in(table, [name])}
    rows.keep_where(table, early)
    if declared:
        rows.keep_where(table, {n: v for n, v in stated.where.items() if n not in early})
        return None
    rows.drop_non_runs(table, spared)
    rows.drop_copies(table, measured)
    wanted = all(named_in(table, [name]) for name in _mentioned(replace(stated, responses={})))
    reference = None if stated.factors is not None and wanted else unfold(table, spared)
    rows.keep_where(table, {n: values for n, values in stated.where.items() if n not in early})
    return reference


def _read(
    table: CodedTable, stated: Stated, measured: list[str], units: dict[str, str], separator: str
) -> tuple[Readings, Roles]:
    """Read the responses and assign the roles; again, if the roles show rows that are no runs."""
    notes = len(table.notes)
    chosen = named_in(table, [*(stated.factors or ()), *stated.levels, *stated.blocks])
    spared = {*measured, *chosen}
    statuses, telling = rows.unfinished(table, spared)
    unit_of = [
        column
        for column in unit_columns(table, spared)
        if any(applies_to(column, name) for name in (*measured, *stated.responses))
        or vocabulary.words(column.name) == "time_unit"
    ]
    values = read_responses(table, stated, statuses, unit_of, units, separator)
    response = np.full(len(table.lines), np.nan)
    np.fmax.at(response, values.rows, values.responses[0].values)
    progress = [
        c for c in table.columns if c.name not in spared and _is_progress(c, values.decimal)
    ]
    reasons = dict.fromkeys((column.name for column in telling), TELLS_STATUS)
    reasons |= dict.fromkeys((column.name for column in unit_of), "it gives the unit")
    reasons |= dict.fromkeys((column.name for column in progress), _PROGRESS)
    table.ignored |= reasons
    table.roles = {c.name: "status" for c in telling} | {c.name: "unit" for c in unit_of}
    table.roles |= {table[name].name: "replicates" for name in stated.replicates}
    for role, name in [("sd", stated.sd), ("n", stated.n)]:
        if isinstance(name, str):
            table.roles[table[name].name] = role
    roles = cast(table, stated, {*measured, *table.ignored}, values.decimal, response)
    said, table.notes[notes:] = table.notes[notes:], []
    for block in [b for b in roles.blocks if b.name not in chosen and _trends(b, values)]:
        table.ignored[block.name] = _PROGRESS
        roles = cast(table, stated, {*measured, *table.ignored}, values.decimal, response)
        progress.append(block.column)
    if _drop_by_roles(table, roles, progress, chosen, values.decimal):
        return _read(table, stated, measured, units, separator)
    table.notes += dict.fromkeys(said)
    return values, roles


def _is_progress(column: CodedColumn, decimal: str) -> bool:
    if column.marked or not vocabulary.is_progress(column.name) or len(column.texts) < 3:
        return False
    steps = [spelling.number(text, decimal) for text in column.texts if text]
    if None in steps or len(steps) < 3:
        return False
    gaps = np.diff(np.sort(np.array(steps, dtype=float)))
    # A step of 1, 2, 4 or 8 is a setting.
    regular = len(steps) > 12 or ((gaps[1:-1] == gaps[len(gaps) // 2]).all() and gaps.min() >= 1)
    return vocabulary.words(column.name) != "step" or bool(
        regular and (len(steps) > 4 or not np.ptp(gaps))
    )


def _trends(block: Levels, values: Readings) -> bool:
    """Tell whether an iteration is a run's progress, and no repeat: the response follows it."""
    if not vocabulary.is_iteration(block.name) or not block.numeric or len(block.labels) < 5:
        return False
    done = (values.statuses == "done") & (block.codes[values.rows] >= 0)
    codes, response = block.codes[values.rows][done], values.responses[0].values[done]
    steps, codes = np.unique(codes, return_inverse=True)
    means = np.bincount(codes, response) / np.bincount(codes)
    if len(steps) < 5 or not np.ptp(means):
        return False
    ranks = np.searchsorted(np.sort(means), means)
    least = 0.99 if len(steps) < 7 else 0.85 if len(steps) < 20 else 0.7  # Rare by chance.
    return bool(abs(np.corrcoef(ranks, np.arange(len(steps)))[0, 1]) > least)


def _drop_by_roles(
    table: CodedTable, roles: Roles, progress: Sequence[CodedColumn], chosen: set[str], decimal: str
) -> bool:
    """Drop all but the last row of each run in a log, or else warm-up rows. Tell if there were."""
    for column in sorted(progress, key=lambda column: (-len(column.texts), column.name)):
        earlier = rows.earlier_rows(table, column, roles.cells, decimal)
        if earlier is not None and earlier.any():
            table.columns = [other for other in table.columns if other not in progress]
            table.keep(~earlier)
            return True
    if (warm := warm_up_rows(roles)) and warm[0].name not in chosen:
        table.keep(~warm[1], f"Warm-up runs by {warm[0].name}, so not counted")
        return True
    return False
