"""A table by columns, each held as its different texts and which of them each row has."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwblab.studies.factors import Flags, Integers
from wwblab.studies.phrases import rows_named
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.sheet import Sheet, find
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import bare, tidy

_CLEAN = re.compile(r"[A-Za-z0-9.+-]*")


@dataclass(frozen=True, eq=False)
class CodedColumn:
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
    note: str = ""
    """What to say of how it was read, if it is used."""

    @classmethod
    def of(cls, name: str, cells: Iterable[str], **fields: Any) -> "CodedColumn":
        listed = list(cells)
        seen = {text: code for code, text in enumerate(dict.fromkeys(listed))}
        which = np.fromiter(map(seen.__getitem__, listed), np.int64, len(listed))
        return cls(name, list(seen), which, **fields)

    def each(self, function: Callable[[str], Any], dtype: Any = bool) -> NDArray[Any]:
        """Apply a function to each row's text."""
        return np.array(list(map(function, self.texts)), dtype=dtype)[self.which]

    def respelled(self, texts: Iterable[str], **changes: Any) -> "CodedColumn":
        """Put another text in the place of each one. Those that become the same are joined."""
        new = CodedColumn.of("", texts)
        return replace(self, texts=new.texts, which=new.which[self.which], **changes)

    def at(self, rows: Flags | Integers) -> "CodedColumn":
        used, which = np.unique(self.which[rows], return_inverse=True)
        return replace(self, texts=[self.texts[i] for i in used], which=which)


@dataclass
class CodedTable:
    """The columns and rows that are still in play, and an account of those that are not."""

    source: str
    columns: list[CodedColumn]
    lines: Integers
    notes: list[str]
    set_aside: list[SetAside]
    ignored: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, sheet: Sheet) -> "CodedTable":
        columns, settings = [], sheet.settings or vocabulary.marked_settings(sheet.header)
        for index, name in enumerate(sheet.header):
            marked = name in settings
            cells = [row[index] for row in sheet.rows]
            raw = CodedColumn.of(
                name or f"column {index + 1}", cells, place=(index, None), marked=marked
            )
            column = raw
            if not _CLEAN.fullmatch("".join(raw.texts)):
                column = raw.respelled(bare(tidy(text)) for text in raw.texts)
            if name or any(column.texts):
                columns.append(column)
        if len(set(sheet.sections)) > 1:
            note = "The headings inside the table are read as a column, section."
            columns.append(CodedColumn.of("section", sheet.sections, incidental=True, note=note))
        lines = np.array(sheet.lines, dtype=np.int64)
        return cls(sheet.source, columns, lines, list(sheet.notes), list(sheet.set_aside))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> CodedColumn:
        """Return the column that the user means by ``name``."""
        return self.columns[find(self.names, name, self.source)]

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
