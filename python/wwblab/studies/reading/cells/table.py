"""A table by columns, with an account of the rows that it has lost."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from wwblab.studies.factors import Flags, Integers
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.formats.sheet import Sheet, find, matches
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import bare, decimal_marks, tidy


@dataclass
class Table:
    """``lines`` holds the number by which the user knows each row."""

    source: str
    columns: list[Column]
    lines: Integers
    notes: list[str]
    set_aside: list[SetAside]
    decimal: str | None
    """The decimal mark that the file shows, if it shows one."""

    @classmethod
    def of(cls, sheet: Sheet, decimal: str | None) -> "Table":
        columns = []
        for index, name in enumerate(sheet.header):
            cells, order = [row[index] for row in sheet.rows], sheet.orders.get(name, ())
            column = Column.of(name or f"column {index + 1}", cells, place=(index, None))
            if not re.fullmatch(r"[A-Za-z0-9.+-]*", "".join(column.texts)):
                column = column.respelled(bare(tidy(text)) for text in column.texts)
            columns += [replace(column, order=order)] if name or any(column.texts) else []
        if len(set(sheet.sections)) > 1:
            note = "The headings inside the table are read as a column, section."
            columns.append(Column.of("section", sheet.sections, incidental=True, note=note))
        shown = [*decimal_marks(text for column in columns for text in column.texts[:200])]
        for column in columns:
            column.decimal = decimal or ("," if shown == [","] else ".")
        lines, mark = np.array(sheet.lines, dtype=np.int64), shown[0] if len(shown) == 1 else None
        # Semicolons separate columns in the places where a stop groups thousands.
        mark = mark if shown or sheet.separator == ";" else "."
        return cls(sheet.source, columns, lines, [*sheet.notes], [*sheet.set_aside], mark)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        """Return the column that the user means by ``name``."""
        return self.columns[find(self.names, name, self.source)]

    def named(self, *names: str) -> list[Column]:
        """Return the columns that the user may mean by any of some names."""
        return [self.columns[place] for name in names for place in matches(self.names, name)]

    def matching(self, pattern: str) -> list[Column]:
        """Return the columns whose whole names match a regular expression, in any letter case."""
        return [c for c in self.columns if re.fullmatch(pattern, c.name, re.IGNORECASE)]

    def series(self, name: str) -> list[Column]:
        """Return the columns whose names differ from ``name`` only in their numbers."""
        return [column for column in self.columns if _stem(column.name) == _stem(name)]

    def has(self, *patterns: str) -> bool:
        return all(map(self.matching, patterns))

    def having(self, *roles: str) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    def put(self, old: Column, *new: Column) -> None:
        """Put some columns in the place of one."""
        at = self.columns.index(old)
        self.columns[at : at + 1] = new

    def at(self, rows: Flags) -> "Table":
        """Return a copy with some rows. What is said of it is said of this table too."""
        return replace(self, columns=[c.at(rows) for c in self.columns], lines=self.lines[rows])

    def keep(self, rows: Flags, reason: str = "") -> None:
        """Drop the other rows. With a reason, they are reported by their numbers."""
        if not rows.all():
            self.report(~rows & bool(reason), reason)
            self.columns, self.lines = self.at(rows).columns, self.lines[rows]

    def report(self, rows: Flags, reason: str) -> None:
        if rows.any():
            self.set_aside.append(SetAside(reason, tuple(self.lines[rows].tolist())))

    def mark(self, tool: str, settings: str = "", records: str = "", progress: str = "") -> bool:
        """Take a tool's word for the columns whose whole names match regular expressions.

        Records are outcomes and bookkeeping. The general rules judge the columns that are left.
        """
        for column in self.matching(settings):
            column.marked = True
        for column in self.matching(records):
            if not (column.marked or column.stated):
                column.ignore(f"it is no setting in an export of {tool}")
        for column in (column for column in self.matching(progress) if not column.stated):
            column.role = "progress"
        return True

    def measure(self, names: str, unit: str) -> None:
        """Give a unit to the columns of bare numbers whose names match."""
        for column in self.matching(names):
            column.unit = unit

    def error(self, problem: str, row: int | None = None) -> ValueError:
        where = "" if row is None else f", row {self.lines[row]}"
        return ValueError(f"{self.source}{where}: {problem}")


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return re.sub(r"\d+", "#", name.casefold())


def crossed(partitions: Iterable[Integers], rows: int) -> Integers:
    """Number the groups of rows that agree in every one of some columns of codes."""
    cells = np.zeros(rows, dtype=np.int64)
    for codes in partitions if rows else ():
        if cells.max() > 2**40:
            cells = np.unique(cells, return_inverse=True)[1]
        cells = cells * (np.ptp(codes) + 1) + codes - codes.min()
    return np.unique(cells, return_inverse=True)[1]


def cells_of(columns: Sequence[Column], rows: int) -> Integers:
    """Number the groups of rows that have the same levels in some columns."""
    return crossed((column.codes for column in columns), rows)


def determines(first: Integers, second: Integers) -> bool:
    """Tell whether rows that agree in ``first``, whose codes start at -1, agree in ``second``."""
    example = np.zeros(first.max(initial=0) + 2, dtype=np.int64)
    example[first] = second
    return bool((example[first] == second).all())
