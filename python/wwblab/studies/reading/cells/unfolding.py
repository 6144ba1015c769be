"""Give a column to each setting that is spelled inside the names of runs."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from wwblab.studies import spelling
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.names import settings_in, without_seed
from wwblab.studies.reading.cells.variants import variants_in
from wwblab.studies.reading.formats.sheet import matches
from wwblab.studies.reading.table import Column, Table, crossed, determines


def unfold(table: Table, spared: Collection[str], steps: str | None) -> dict[str, str] | None:
    """Replace each column whose names spell settings by those settings, unless they have columns.

    For a leave-one-out table, return the levels of the system that the variants change.
    """
    reference = None
    prefixed = any(column.marked and len(column.texts) > 1 for column in table.columns)
    for column in [] if prefixed else list(table.columns):
        split = [] if column.name in spared else without_seed(column)
        if split and not matches(table.names, split[1].name):
            table.put(column, *split)
    for column in sorted(table.columns, key=lambda column: column.name):
        if column.name in spared or not _may_hold_names(column):
            continue
        others = [c for c in table.columns if c is not column and c.name not in spared]
        if _spelled_out(column, others):
            continue
        if variants := variants_in(column, steps, table.source):
            parts = variants.columns
        else:
            parts = [] if prefixed else _new_settings(column, others)
        if not parts:
            continue
        taken = {other.name.casefold() for other in table.columns if other is not column}
        prefixes = {part: f"{column.name}:" * (part.name.casefold() in taken) for part in parts}
        parts = [replace(part, name=prefix + part.name) for part, prefix in prefixes.items()]
        table.put(column, *parts)
        if variants is not None:
            row = int(np.argmax(variants.reference))
            reference = {part.name: part.texts[part.which[row]] for part in parts}
    return reference


def _may_hold_names(column: Column) -> bool:
    kinds = (vocabulary.is_remark, vocabulary.is_block)
    numeric = any(spelling.is_number(text) for text in column.texts[:20] if len(text) > 1)
    return not numeric and not any(is_kind(column.name) for is_kind in kinds)


def _new_settings(column: Column, others: Sequence[Column]) -> list[Column]:
    """Return the settings inside a column's names, less those that have a column already."""
    parts = settings_in(column)
    varying = [part for part in parts if len(part.texts) > 1 and not part.incidental]
    twins = {
        part: [
            o for o in others if len(o.texts) == len(part.texts) and determines(o.which, part.which)
        ]
        for part in varying
    }
    named = any(re.search("[=:]", text) for text in column.texts[:9])
    if (len(varying) > 1 and all(twins.values())) or len(varying) < (1 if named else 2):
        return []

    def same(part: Column, twin: Column) -> bool:
        return bool(matches([twin.name], part.name)) or set(twin.texts) == set(part.texts)

    fresh = [part for part in varying if not any(same(part, twin) for twin in twins[part])]
    return [part for part in parts if part in fresh or (fresh and part.incidental)]


def _spelled_out(names: Column, others: Sequence[Column]) -> bool:
    """Tell whether columns of ticks beside the names already say what each one has."""
    ticks = [c.which for c in others if len(c.texts) == 2 and determines(names.which, c.which)]
    return len(ticks) > 1 and determines(crossed(ticks, len(names.which)), names.which)
