"""Merged tables, in which a blank or a ditto mark means "as above"."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies.factors import Flags
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.table import Column, Table

_DITTO = ('"', "''", "\u3003", "\u201d", "ditto")


def as_above(table: Table, spared: Collection[str]) -> None:
    """Fill the blanks of a merged table, in which a value is written only where it changes."""
    filled = {
        column: column.each(lambda text: text != "" and text not in _DITTO)
        for column in table.columns
        if column.name not in spared and _may_be_merged(column)
    }
    even = [c for c in filled if "" not in c.texts or _heads_groups(c, filled[c], 1)]
    outer = even + [c for c in filled if c not in even and _heads_groups(c, filled[c], 4)]
    starts = min((filled[column] for column in outer), key=np.count_nonzero, default=None)
    for column, cells in filled.items():
        if column in outer or (starts is not None and _inside_groups(column, cells, starts)):
            heads = np.flatnonzero(cells)
            table.columns[table.columns.index(column)] = replace(
                column.at(np.repeat(heads, np.diff(heads, append=len(cells)))),
                note=f'A blank in {column.name} is read as "as above", as in a merged table.',
                incidental=column not in even,  # A few remarks look the same.
            )


def _heads_groups(column: Column, filled: Flags, unevenness: int) -> bool:
    """Tell whether each value heads a group of blanks. Uneven groups need a value each."""
    heads = np.flatnonzero(filled)
    lengths, held = np.diff(heads, append=len(filled)), column.which[heads]
    if unevenness > 1 and (len(set(held.tolist())) < len(held) or len(filled) < 1.5 * len(held)):
        return False
    return bool(lengths.max() <= unevenness * lengths.min() and np.diff(held).all())


def _inside_groups(column: Column, filled: Flags, starts: Flags) -> bool:
    """Tell whether a column is merged within the groups of another, which begin at ``starts``."""
    heads = np.flatnonzero(filled)
    written_twice = (np.diff(column.which[heads]) == 0) & ~starts[heads[1:]]
    return bool(filled[starts].all() and not written_twice.any())


def _may_be_merged(column: Column) -> bool:
    blanks = {"", *_DITTO}.intersection(column.texts)
    if not blanks or column.texts[column.which[0]] in blanks or vocabulary.is_remark(column.name):
        return False
    return 1 < len(column.texts) - len(blanks) <= MAX_LEVELS
