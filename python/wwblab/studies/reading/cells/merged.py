"""Merged tables, in which a blank or a ditto mark means "as above"."""

from dataclasses import replace

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.table import Table

_DITTO = {"", '"', "''", "\u3003", "\u201d", "ditto"}


def as_above(table: Table, spared: list[str]) -> None:
    """Fill the columns in which a value is written only where it, or an outer group, changes."""
    filled = {
        column: column.each(lambda text: text not in _DITTO)
        for column in table.columns
        if _DITTO & {*column.texts} and 1 < len({*column.texts} - _DITTO) <= MAX_LEVELS
    }
    outer = np.zeros(len(table), dtype=bool)
    for column, cells in sorted(filled.items(), key=lambda pair: pair[1].sum()):
        spare = column.stated or column in table.named(*spared) or vocabulary.is_remark(column.name)
        if spare or not cells[0]:
            continue
        heads = np.flatnonzero(cells)
        lengths, held = np.diff(heads, append=len(cells)), column.which[heads]
        changes = ((np.diff(held) != 0) | outer[heads[1:]]).all()
        even = "" not in column.texts or not np.ptp(lengths)
        # Uneven groups need a value each, or they may be a setting that is often None.
        once = len(set(held)) == len(held) <= min(len(cells) / 1.5, len(cells) - 2)
        once = once and max(lengths) <= 4 * min(lengths)
        if changes and (even or once or (outer.any() and cells[outer].all())):
            note = f'A blank in {column.name} is read as "as above", as in a merged table.'
            whole = column.at(np.repeat(heads, lengths))
            table.put(column, replace(whole, note=note, incidental=not even))
            outer = outer if outer.any() else cells
