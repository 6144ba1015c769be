"""What the rest of a table says of each column, whichever of the others are settings."""

from collections.abc import Iterator

import numpy as np

from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import determines
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.clues import Clues
from wwblab.studies.reading.roles.dependence import Dependence

_MOST_RUNS = 2_000


def runs_in(columns: list[Column], response: Floats) -> Integers:
    """Return a row for each of some runs, whatever the order of the file."""
    rows = np.lexsort([*(column.codes for column in columns), response])
    if draws := _repeated_draws(columns):
        rows = rows[np.unique(draws.codes[rows], return_index=True)[1]]
    return rows[:: len(rows) // _MOST_RUNS + 1]


def clues_among(columns: list[Column], response: Floats, found: Dependence) -> Iterator[Clues]:
    """``found`` is the dependence of the columns and, last, the response."""
    marked = [column.marked or vocabulary.has_prefix(column.name) for column in columns]
    draws = _repeated_draws(columns)
    for at, (column, clues) in enumerate(zip(columns, _of_gaps(columns, response), strict=True)):
        shares, few = found.shares[at], evidence.has_levels(column)
        clues["beside marked ones"] = any(marked) and not marked[at]
        if found.runs >= 8 and not evidence.is_swept(column):
            clues["mirrors the response"] = np.clip((shares[-1] - 0.7) / 0.3, 0, 1)
        if draws:
            steady = (few and evidence.is_even(column)) or determines(draws.codes, column.codes)
            clues["same in repeats" if steady else "differs between repeats"] = 1
        if few:
            alike = sum(other.labels == column.labels for other in columns) - 1
            clues |= {"spelt like others": min(alike / 3, 1), "matters": min(shares.max(), 1)}
        else:
            clues["moves the response"] = shares[-1] > 3 * found.chance[at, -1]
        yield clues


def guard_of(column: Column, columns: list[Column]) -> Column | None:
    """Return the column of fewest levels, some of which have just the blanks of another."""
    blank = _blanks(column)
    able = (c for c in columns if blank.sum() > 1 and c is not column and evidence.has_levels(c))
    guards = [c for c in able if determines(c.codes, blank * 1) and not _blanks(c).any()]
    return min(guards, key=lambda guard: len(guard.labels), default=None)


def _blanks(column: Column) -> Flags:
    return np.isnan(column.values) if column.numeric else column.each(lambda text: not text)


def _of_gaps(columns: list[Column], response: Floats) -> Iterator[Clues]:
    """A setting is known before its run fails, and is blank only where another turns it off."""
    lost, blanks = np.isnan(response), list(map(_blanks, columns))
    absent = [bool(lost.any() and blank[lost].all()) for blank in blanks]
    for column, blank, gone in zip(columns, blanks, absent, strict=True):
        yield {
            "blank where runs failed": gone,
            "known where runs failed": any(absent) and not blank[lost].any(),
            "conditional": guard_of(column, columns) is not None,
        }


def _repeated_draws(columns: list[Column]) -> Column | None:
    """Return a column of draws that were each run the same few times, if there is one."""

    def is_repeated(column: Column) -> bool:
        usual, count = np.median(column.counts), len(column.labels)
        drawn = column.numeric and count >= 8 and (count > 12 or not evidence.looks_chosen(column))
        return bool(drawn and usual > 1 and np.mean(column.counts == usual) > 0.7)

    return max(filter(is_repeated, columns), key=lambda c: len(c.labels), default=None)
