"""What the rest of a table says of each column, whichever of the others are settings."""

from collections.abc import Iterator

import numpy as np

from wwblab.studies.factors import Floats, Integers
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import determines
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.clues import Clues
from wwblab.studies.reading.roles.dependence import MOST_RUNS, Dependence


class Context:
    """``runs`` has a row for each of some runs, whatever the order of the file.

    ``dependence`` is that of the columns and, last, the response.
    """

    def __init__(self, columns: list[Column], response: Floats) -> None:
        self._columns, self._lost = columns, np.isnan(response)
        self._draws = max(filter(_is_repeated, columns), key=lambda c: len(c.labels), default=None)
        rows = np.lexsort([*(column.codes for column in columns), response])
        if self._draws:
            rows = rows[np.unique(self._draws.codes[rows], return_index=True)[1]]
        self.runs: Integers = rows[:: len(rows) // MOST_RUNS + 1]
        self.dependence = Dependence([*columns, response], self.runs)
        # One blank says nothing, since any column of levels may have a level of one row.
        self.guards = [
            evidence.guard_of(c, columns) if c.blank.sum() > 1 else None for c in columns
        ]

    def clues(self) -> Iterator[Clues]:
        """Yield the clues of each column."""
        columns, found, lost = self._columns, self.dependence, self._lost
        marked = [column.marked or vocabulary.has_prefix(column.name) for column in columns]
        # A setting is known before its run fails.
        gaps = [(np.isnan(c.values) if c.numeric else c.blank)[lost] for c in columns]
        absent = [bool(gap.size and gap.all()) for gap in gaps]
        for at, column in enumerate(columns):
            shares, few = found.shares[at], evidence.has_levels(column)
            clues: Clues = {
                "blank where runs failed": absent[at],
                "known where runs failed": any(absent) and not gaps[at].any(),
                "conditional": self.guards[at] is not None,
                "beside marked ones": any(marked) and not marked[at],
            }
            if found.runs >= 8 and not evidence.is_swept(column):
                clues["mirrors the response"] = np.clip((shares[-1] - 0.7) / 0.3, 0, 1)
            if draws := self._draws:
                steady = (few and evidence.is_even(column)) or determines(draws.codes, column.codes)
                clues["same in repeats" if steady else "differs between repeats"] = 1
            if few:
                alike = sum(other.labels == column.labels for other in columns) - 1
                clues |= {"spelt like others": min(alike / 3, 1), "matters": min(shares.max(), 1)}
            else:
                clues["moves the response"] = shares[-1] > 3 * found.chance[at, -1]
            yield clues


def _is_repeated(column: Column) -> bool:
    """Tell whether a column holds draws that were each run the same few times."""
    usual, count = np.median(column.counts), len(column.labels)
    drawn = column.numeric and count >= 8 and (count > 12 or not evidence.looks_chosen(column))
    return bool(drawn and usual > 1 and np.mean(column.counts == usual) > 0.7)
