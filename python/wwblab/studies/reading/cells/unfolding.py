"""Give a column to each setting that is spelled inside the names of runs."""

import re

from wwblab.studies import spelling
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.masks import masks_in
from wwblab.studies.reading.cells.names import settings_in, without_seed
from wwblab.studies.reading.cells.table import Table, crossed, determines
from wwblab.studies.reading.cells.variants import variants_in
from wwblab.studies.reading.formats.sheet import matches


def unfold(table: Table, steps: str | None) -> None:
    """Replace each column of names by the settings that they spell, unless these have columns."""

    def still_open() -> list[Column]:
        return sorted((c for c in table.having("") if not c.stated), key=lambda c: c.name)

    prefixed = any(column.marked and len(column.texts) > 1 for column in table.columns)
    for column in [] if prefixed else still_open():
        if (parts := without_seed(column)) and not table.named(parts[1].name):
            table.put(column, *parts)
    for column in still_open():
        if vocabulary.is_remark(column.name) or vocabulary.is_block(column.name):
            continue
        others = [other for other in table.having("") if other is not column]
        ticks = [c.which for c in others if len(c.texts) == 2 and determines(column.which, c.which)]
        if len(ticks) > 1 and determines(crossed(ticks, len(table)), column.which):
            if masks_in(column):
                column.ignore("its masks repeat the other factor columns")
            continue  # Columns of ticks beside the names already say what each one has.
        parts = []
        if not any(spelling.is_number(text) for text in column.texts[:20] if len(text) > 1):
            parts = variants_in(column, table, steps)
            parts = parts or ([] if prefixed else _new_settings(column, others))
        for part in (parts := parts or masks_in(column)):
            if any(c.name.casefold() == part.name.casefold() for c in {*table.columns} - {column}):
                part.name = f"{column.name}:{part.name}"
        table.put(column, *parts or [column])


def _new_settings(column: Column, others: list[Column]) -> list[Column]:
    """Return the settings inside a column's names, less those that have a column already."""
    parts = settings_in(column)
    varying = [part for part in parts if len(part.texts) > 1 and not part.incidental]
    fresh, twinned = [], 0
    for part in varying:
        alike = (other for other in others if len(other.texts) == len(part.texts))
        twins = [other for other in alike if determines(other.which, part.which)]
        twinned += bool(twins)
        if not any(matches([t.name], part.name) or {*t.texts} == {*part.texts} for t in twins):
            fresh.append(part)
    fewest = 1 if any(re.search("[=:]", text) for text in column.texts[:9]) else 2
    if not fresh or len(varying) < fewest or 1 < len(varying) == twinned:
        return []
    return [part for part in parts if part in fresh or part.incidental]
