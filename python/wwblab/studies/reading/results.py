"""Turn a table into a schema: which rows are runs, what was measured, and what was varied."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wwblab._text import first_few
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.assembly import reference_of, schema_of
from wwblab.studies.reading.cells.merged import as_above
from wwblab.studies.reading.cells.response import Readings, measured_columns, read_responses
from wwblab.studies.reading.cells.unfolding import unfold
from wwblab.studies.reading.declaration import Declaration, declaration_in, declare
from wwblab.studies.reading.formats.sheet import Sheet
from wwblab.studies.reading.roles import rows
from wwblab.studies.reading.roles.casting import cast
from wwblab.studies.reading.roles.state import Roles
from wwblab.studies.reading.roles.status import statuses_of
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.table import Column, Export, Table, determines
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
    table, declaration = Table.of(sheet), None
    if found := declaration_in(sheet.header, sheet.rows, sheet.source):
        declaration = found[1]
        stated = declare(table, declaration, stated)
    if stated.landmark is None:
        raise ValueError(f"{sheet.source} has {first_few(table.names, 40)}; pass one as --response")
    if isinstance(stated.n, str) and stated.n.isdecimal() and stated.n not in table.names:
        stated = replace(stated, n=int(stated.n))
    if declaration:
        rows.keep_where(table, stated.where, stated.decimal or ".")
        export, reference = Export("wwb"), None
        table.units = dict(declaration.definition.units)
    else:
        export, reference = _prepare(table, stated)
    values, roles = _read(table, stated, export)
    _check_restarts(roles, sheet)
    schema = schema_of(roles, stated, values)
    schema = replace(schema, reference=reference_of(schema, reference))
    if declaration is not None:
        schema = replace(schema, planned=True)
        template = declaration.definition.template
        if template and schema.space.names == template.space.names:
            schema = replace(schema, template=replace(template, space=schema.space))
    return Results(schema, sheet, values.decimal, [f.column for f in roles.factors], declaration)


def _prepare(table: Table, stated: Stated) -> tuple[Export, dict[str, str] | None]:
    """Leave the rows that are runs, and a column for each setting. See `unfold` for the result."""
    measured, decimal = measured_columns(table, stated), stated.decimal or "."
    filtered = [condition.column for condition in stated.where]
    early = [condition for condition in stated.where if table.named([condition.column])]
    blank = [name for name, factor in stated.levels.items() if {"", None} & {*factor.levels}]
    # No tool merges cells, and its blanks mean None.
    if not any(map(vocabulary.has_prefix, table.names)):
        as_above(table, table.named([*measured, *blank]))
    rows.keep_where(table, early, decimal)
    table.pinned = table.named([*measured, *stated.chosen])
    export = apply_adapter(table)
    spared = table.named([*measured, *stated.chosen, *filtered])
    rows.drop_non_runs(table, spared)
    rows.drop_copies(table, measured)
    wanted = all(table.named([name]) for name in (*stated.chosen, *filtered))
    spared = table.named([*measured, *stated.chosen]) | set(table.ignored)
    reference = None if stated.factors and wanted else unfold(table, spared, stated.steps)
    rows.keep_where(table, [each for each in stated.where if each not in early], decimal)
    return export, reference


def _read(table: Table, stated: Stated, export: Export) -> tuple[Readings, Roles]:
    """Read the responses and assign the roles; again, if the roles show rows that are no runs."""
    measured, chosen = measured_columns(table, stated), table.named(stated.chosen)
    spared = {*measured, *chosen}
    table.ignored = {name: why for name, why in table.ignored.items() if name not in spared}
    values = read_responses(table, stated, statuses_of(table, spared), spared)
    response = np.full(len(table.lines), np.nan)
    np.fmax.at(response, values.rows, values.responses[0].values)
    progress = rows.progress_columns(table, export.progress, spared, response)
    table.ignored |= {column.name: "it tells how far a run had come" for column in progress}
    # Until the settings are known, it tells a log's rows apart as a block would.
    logged = [c for c in progress if 2 * len(c.labels) <= len(response) and c.counts.min() > 1][-1:]
    roles = Roles(table, response, values.responses[0].name, blocks=list(logged))
    cast(roles, stated, {*measured, *table.ignored}, values.decimal)
    roles.blocks = [block for block in roles.blocks if block not in logged]
    count = len(table.lines)
    for column in progress:
        rows.drop_earlier_rows(roles, column, stated.unequal_lengths, column is progress[0])
        if len(table.lines) < count:
            return _read(table, stated, export)
    if rows.drop_warm_up_switch(roles, chosen):
        return _read(table, stated, export)
    return values, roles


def _check_restarts(roles: Roles, sheet: Sheet) -> None:
    """Refuse to pool tables that start the same settings again, unless ids tell the rows apart."""
    table = roles.table
    parts = np.searchsorted(sheet.restarts, table.lines, side="right")
    if not (determines(roles.cells, parts) or rows.has_ids(table.columns, roles.rows)):
        raise ValueError(
            f"{table.source} starts the same settings again in row {sheet.restarts[0]}, so it may "
            "hold several experiments. Pass --sheet with the number of one table, --sheet all to "
            "compare them, or --sheet all --block table if they are repeats"
        )
