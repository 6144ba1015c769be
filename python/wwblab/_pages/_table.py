"""A table of results, before it takes a format."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from wwblab._text import printable

if TYPE_CHECKING:
    import pandas as pd

MISSING = "\N{EN DASH}"
GAP = 2  # Spaces between columns in plain text.
# A table for reading stops here. One for a program, as CSV or a DataFrame, has no limit.
MAX_PRINTED_ROWS = 1000


class Number(str):
    """Figures that we spelled, as opposed to a user's text."""


class Significant(Number):
    """An estimate whose interval leaves out zero. It is set in bold, or gets a star."""


@dataclass(frozen=True)
class Column:
    """What a reader sees under one heading, and the DataFrame's columns that stand behind it."""

    heading: str
    cells: Sequence[str]
    data: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    numeric: bool = False
    shades: Sequence[str] = ()
    """On a page, the background colour of each cell."""

    @property
    def width(self) -> int:
        """The characters that it takes if its heading may be broken between words."""
        texts = [*self.heading.split(), *self.cells]
        return max((cell_len(printable(text)) for text in texts), default=0)

    def without_repeats(self) -> "Column":
        """Show a name only in the first of the rows that it heads."""
        above = [None, *self.cells]
        return replace(self, cells=["" if c == above[i] else c for i, c in enumerate(self.cells)])


def words(key: str, heading: str, values: Iterable[Any], spell: Callable = str) -> Column:
    """Return a column of names or levels, whose data are called ``key``."""
    listed = list(values)
    return Column(heading, [spell(value) for value in listed], {key: listed})


def numbers(key: str, heading: str, values: Iterable[float | None], spell: Callable) -> Column:
    """Return a column of figures, with an empty cell for None."""
    listed = list(values)
    cells = ["" if value is None else Number(spell(value)) for value in listed]
    data = [math.nan if value is None else value for value in listed]
    return Column(heading, cells, {key: data}, numeric=True)


def number(value: float | None, spec: str = ".3f") -> Number:
    """Format a figure, or give a dash where there is none."""
    return Number(MISSING if value is None or math.isnan(value) else format(value, spec))


@dataclass(frozen=True)
class Table:
    """Columns of words, then columns of figures. The title and the caption stand above them."""

    caption: str
    columns: list[Column]
    full_frame: Callable[[], "pd.DataFrame"] | None = None
    """Gives the data, where the columns only abridge them."""
    title: str = ""

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def width(self) -> int:
        return sum(column.width + GAP for column in self.columns) - GAP

    @property
    def has_significant(self) -> bool:
        return any(isinstance(c, Significant) for column in self.columns for c in column.cells)

    @property
    def caption_with_key(self) -> str:
        """The caption for a format that has bold type."""
        key = " Bold marks an interval that leaves out zero."
        return self.caption + key if self.has_significant else self.caption

    def head(self, most: int = MAX_PRINTED_ROWS) -> "Table":
        """Show only the first rows, and say so."""
        if len(self) <= most:
            return self
        columns = [replace(column, cells=column.cells[:most]) for column in self.columns]
        caption = f"{self.caption} These are the first {most:,} rows of {len(self):,}."
        return replace(self, caption=caption, columns=columns)

    def split(self, width: int) -> list["Table"]:
        """Return it whole, or else as two tables that each have the names and half the figures."""
        names = [column for column in self.columns if not column.numeric]
        figures = self.columns[len(names) :]
        if self.width + GAP <= width or len(figures) < 2:
            return [self]
        half = len(figures) // 2
        return [replace(self, columns=names + figures[:half]), Table("", names + figures[half:])]

    def frame(self) -> "pd.DataFrame":
        """Return the data, unrounded. Levels keep their types, so that 1 stays 1 beside 0.5."""
        import pandas as pd

        if self.full_frame:
            return self.full_frame()
        return pd.DataFrame(
            {
                key: pd.Series(values, dtype=None if column.numeric else object)
                for column in self.columns
                for key, values in column.data.items()
            }
        )
