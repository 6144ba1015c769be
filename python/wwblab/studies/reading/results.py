"""Turn a table into a schema: which rows are runs, what was measured, and what was varied."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wwblab._text import first_few
from wwblab.studies.factors import NamedRange
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.assembly import schema_of
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.masks import masks_in
from wwblab.studies.reading.cells.merged import as_above
from wwblab.studies.reading.cells.response import Readings, read_responses
from wwblab.studies.reading.cells.table import Table, cells_of, determines
from wwblab.studies.reading.cells.unfolding import unfold
from wwblab.studies.reading.declaration import Declaration, declaration_in, declare
from wwblab.studies.reading.formats.sheet import Sheet
from wwblab.studies.reading.roles import designs, rows
from wwblab.studies.reading.roles.casting import cast
from wwblab.studies.reading.roles.status import statuses_of
from wwblab.studies.reading.roles.where import keep_where
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.tools import apply_adapter
from wwblab.studies.schema import Schema


class Results(NamedTuple):
    """A table's schema, with what is needed to add rows in the table's own layout."""

    schema: Schema
    sheet: Sheet
    decimal: str
    columns: list[Column]
    """Each factor's."""
    declaration: Declaration | None = None

    @property
    def places(self) -> list[tuple[int, int | None]]:
        """Each factor's column and, in a column of masks, its position."""
        inside = [column.name for column in self.columns if column.place is None]
        if self.sheet.unwritable or inside:
            problem = f"has no column {inside[0]!r}" if inside else f"is {self.sheet.unwritable}"
            raise ValueError(
                f"{self.sheet.source} {problem}, so rows cannot be added to it. "
                "Save it as .csv, with a column for each factor"
            )
        return [column.place for column in self.columns if column.place is not None]


def read_results(sheet: Sheet, stated: Stated) -> Results:
    """Give each column a role and code the rows. What is ``stated`` beats the file's own word."""
    table, declaration = Table.of(sheet, stated.decimal), None
    if found := declaration_in(sheet.header, sheet.rows, sheet.source):
        stated = declare(table, declaration := found[1], stated)
    if stated.landmark is None:
        raise ValueError(f"{sheet.source} has {first_few(table.names, 40)}; pass one as --response")
    if isinstance(stated.n, str) and stated.n.isdecimal() and stated.n not in table.names:
        stated = replace(stated, n=int(stated.n))
    _prepare(table, stated, guess=declaration is None)
    given = _state_factors(table, stated)
    table, values = _judged(table, stated)
    # A file that declares its study holds only that one.
    parts = np.searchsorted([] if declaration else sheet.restarts, table.lines, side="right")
    cells = cells_of(table.having("factor", "block"), len(table)) if parts.any() else parts
    if not (determines(cells, parts) or rows.has_ids(table.columns, len(table))):
        raise ValueError(
            f"{table.source} starts the same settings again in row {sheet.restarts[0]}, so it may "
            "hold several experiments. Pass --sheet with the number of one table, --sheet all to "
            "compare them, or --sheet all --block table if they are repeats"
        )
    factors = [table[name] for name in given] if stated.factors else table.having("factor")
    schema = replace(schema_of(table, factors, stated, values), planned=declaration is not None)
    template = declaration and declaration.definition.template
    if template and schema.space.names == template.space.names:
        schema = replace(schema, template=replace(template, space=schema.space))
    return Results(schema, sheet, values.decimal, factors, declaration)


def _state(column: Column, role: str) -> None:
    if column.stated and column.role:
        raise ValueError(f"{column.name!r} cannot be both a {column.role} and a {role}")
    column.note = "" if column.role else column.note
    column.stated, column.role = True, role


def _prepare(table: Table, stated: Stated, guess: bool) -> None:
    """Leave the rows that are runs, and a column for each setting."""
    for name in (*stated.replicates, *list(stated.responses)[bool(stated.replicates) :]):
        _state(table[name], "replicates" if name in stated.replicates else "response")
    for role, other in [("sd", stated.sd), ("n", stated.n)]:
        if isinstance(other, str) and not table[other].stated:
            _state(table[other], role)
    # No tool merges cells, and its blanks mean None.
    if guess and not any(map(vocabulary.has_prefix, table.names)):
        blank = [name for name, factor in stated.levels.items() if {"", None} & {*factor.levels}]
        as_above(table, blank)
    for column in table.named(*stated.chosen):
        column.stated = True
    later = [condition for condition in stated.where if not table.named(condition.column)]
    for condition in (condition for condition in stated.where if condition not in later):
        keep_where(table, condition)
    if guess:
        apply_adapter(table)
        rows.drop_non_runs(table)
        rows.drop_copies(table)
        for name, factor in stated.levels.items():
            for column in table.named(name) if not isinstance(factor, NamedRange) else ():
                table.put(column, designs.at_set_points(column, factor.levels))
        if later or not stated.factors or not all(map(table.named, stated.chosen)):
            unfold(table, stated.steps)
    for condition in later:
        keep_where(table, condition)


def _state_factors(table: Table, stated: Stated) -> list[str]:
    """Mark the blocks and factors that the user named, and return the latter's names."""
    for column in dict.fromkeys(table[name] for name in stated.blocks):
        _state(column, "block")
    for name, factor in stated.levels.items():
        table[name].declared = factor
    for name, log in stated.log_scales.items():
        table[name].log = log
    names = []
    for column in dict.fromkeys(table[name] for name in (*(stated.factors or ()), *stated.levels)):
        _state(column, "factor")
        parts = [] if column.declared else masks_in(column)
        if column.role != "factor":
            raise table.error(f"{column.name} is no column of masks, since {column.note}")
        table.put(column, *parts or [column])
        names += [part.name for part in parts or [column]]
    return names


def _judged(table: Table, stated: Stated) -> tuple[Table, Readings]:
    """Read the responses and guess the other roles; again, if these show rows that are no runs."""
    values = read_responses(table, stated, statuses_of(table))
    response = np.full(len(table), np.nan)
    np.fmax.at(response, values.rows, values.responses[0].values)
    # A tool's own measure of progress comes first, and then the coarsest.
    named = [column for column in table.columns if rows.is_progress(column, response)]
    clocks = [*table.having("progress"), *sorted(named, key=lambda c: (len(c.labels), c.name))]
    for column in clocks:
        column.role, column.note = "progress", "it tells how far a run had come"
    judged = table.at(np.ones(len(table), dtype=bool))
    if not len(table):
        return judged, values
    if clocks and not (stated.chosen or stated.unequal_lengths):
        rows.refuse_one_run(judged, clocks[0])
    cast(judged, response, stated.factors is not None)
    table.keep(~rows.warm_up_rows(judged), "Warm-up runs by warmup, so not counted")
    for clock in dict.fromkeys(clocks):
        if len(table) == len(judged):
            unequal = stated.unequal_lengths or clock is not clocks[0]
            table.keep(rows.last_rows(judged, clock, response, unequal))
    return _judged(table, stated) if len(table) < len(judged) else (judged, values)
