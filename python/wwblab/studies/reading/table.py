"""A table by columns, each held as its different texts and which of them each row has."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwblab.studies.factors import Flags, Integers
from wwblab.studies.phrases import rows_named
from wwblab.studies.reading.formats.sheet import Sheet, find, matches
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import bare, tidy

_CLEAN = re.compile(r"[A-Za-z0-9.+-]*")


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a file, or one that was spelled inside another's cells."""

    name: str
    texts: list[str]
    which: Integers
    place: tuple[int, int | None] | None = None
    """Its column in the file and, in a column of masks, its position. None if it has neither."""
    marked: bool = False
    """Whether the program that wrote the file marks it as a setting."""
    incidental: bool = False
    """Whether it counts only if it tells rows apart, as the headings inside a table do."""
    order: Sequence[str] = ()
    """Its levels, if the format holds their order."""
    note: str = ""
    """What to say of how it was read, if it is used."""

    @classmethod
    def of(cls, name: str, cells: Iterable[str], **fields: Any) -> "Column":
        listed = list(cells)
        seen = {text: code for code, text in enumerate(dict.fromkeys(listed))}
        which = np.fromiter(map(seen.__getitem__, listed), np.int64, len(listed))
        return cls(name, list(seen), which, **fields)

    def each(self, function: Callable[[str], Any], dtype: Any = bool) -> NDArray[Any]:
        """Apply a function to each row's text."""
        return np.array(list(map(function, self.texts)), dtype=dtype)[self.which]

    def respelled(self, texts: Iterable[str], **changes: Any) -> "Column":
        """Put another text in the place of each one. Those that become the same are joined."""
        new = Column.of("", texts)
        return replace(self, texts=new.texts, which=new.which[self.which], **changes)

    def at(self, rows: Flags | Integers) -> "Column":
        used, which = np.unique(self.which[rows], return_inverse=True)
        return replace(self, texts=[self.texts[i] for i in used], which=which)


@dataclass(frozen=True)
class Export:
    """What a tool's export says of its columns, by regular expressions for their whole names."""

    tool: str
    settings: str = "(?!)"
    records: str = "(?!)"
    """Outcomes and bookkeeping. The general rules judge the columns that are neither."""
    progress: str = "(?!)"
    """What tells how long a run was trained."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of columns that hold bare numbers."""


@dataclass
class Table:
    """The columns and rows that are still in play, and an account of those that are not."""

    source: str
    columns: list[Column]
    lines: Integers
    notes: list[str]
    set_aside: list[SetAside]
    separator: str
    ignored: dict[str, str] = field(default_factory=dict)
    """The columns that are neither settings nor blocks, each with the reason."""
    roles: dict[str, str] = field(default_factory=dict)
    """Of those, the ones that give a "status", a "unit", an "sd", an "n" or "replicates"."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit of each column of bare numbers, if the program that wrote it is known."""
    pinned: set[str] = field(default_factory=set)
    """The columns that the user gave a role, which are never split or renamed."""

    @classmethod
    def of(cls, sheet: Sheet) -> "Table":
        columns = []
        for index, name in enumerate(sheet.header):
            cells, order = [row[index] for row in sheet.rows], sheet.orders.get(name, ())
            raw = Column.of(name or f"column {index + 1}", cells, place=(index, None), order=order)
            column = raw
            if not _CLEAN.fullmatch("".join(raw.texts)):
                column = raw.respelled(bare(tidy(text)) for text in raw.texts)
            if name or any(column.texts):
                columns.append(column)
        if len(set(sheet.sections)) > 1:
            note = "The headings inside the table are read as a column, section."
            columns.append(Column.of("section", sheet.sections, incidental=True, note=note))
        lines = np.array(sheet.lines, dtype=np.int64)
        notes, set_aside = list(sheet.notes), list(sheet.set_aside)
        return cls(sheet.source, columns, lines, notes, set_aside, sheet.separator)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        """Return the column that the user means by ``name``."""
        return self.columns[find(self.names, name, self.source)]

    def named(self, names: Iterable[str]) -> set[str]:
        """Return the table's names for those of ``names`` that it has."""
        return {self.names[place] for name in names for place in matches(self.names, name)}

    def matching(self, pattern: str) -> list[str]:
        """Return the names that a regular expression matches whole, in any letter case."""
        return [name for name in self.names if re.fullmatch(pattern, name, re.IGNORECASE)]

    def has(self, *patterns: str) -> bool:
        return all(map(self.matching, patterns))

    def put(self, old: Column, *new: Column) -> None:
        """Put some columns in the place of one."""
        if old.name not in self.pinned:
            at = self.columns.index(old)
            self.columns[at : at + 1] = new

    def keep(self, rows: Flags, reason: str = "") -> None:
        """Drop the other rows. With a reason, they are reported by their numbers."""
        if rows.all():
            return
        if reason:
            self.report(~rows, reason)
        self.columns = [column.at(rows) for column in self.columns]
        self.lines = self.lines[rows]

    def report(self, rows: Flags, reason: str) -> None:
        if rows.any():
            self.set_aside.append(SetAside(reason, tuple(self.lines[rows].tolist())))

    def rows_named(self, rows: Flags) -> str:
        return rows_named(self.lines[rows].tolist())


def crossed(partitions: Sequence[Integers], rows: int) -> Integers:
    """Number the groups of rows that agree in every one of some columns of codes."""
    cells, size = np.zeros(rows, dtype=np.int64), 1
    for codes in partitions if rows else ():
        span = int(np.ptp(codes)) + 1
        if size * span > 2**62:
            cells, size = np.unique(cells, return_inverse=True)[1], rows
        cells, size = cells * span + (codes - codes.min()), size * span
    return np.unique(cells, return_inverse=True)[1]


def determines(first: Integers, second: Integers) -> bool:
    """Tell whether rows that agree in ``first`` always agree in ``second``."""
    if not len(first):
        return True
    groups = first - first.min()
    example = np.zeros(groups.max() + 1, dtype=np.int64)
    example[groups] = second
    return bool((example[groups] == second).all())
