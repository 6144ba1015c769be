"""A table of results, before it takes a format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from wwblab._text import printable
from wwblab.studies.factors import label

if TYPE_CHECKING:
    import pandas as pd

GAP = 2
"""Spaces between the columns of a table in plain text."""


class Number(str):
    """Figures that we spelled, as opposed to a user's text."""


class ClearNumber(Number):
    """An effect whose interval leaves out zero."""


@dataclass(frozen=True)
class Column:
    """What a reader sees under one heading, and the DataFrame's columns that stand behind it."""

    heading: str
    cells: list[str]
    data: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    numeric: bool = False

    @property
    def width(self) -> int:
        """The characters that it takes if its heading may be broken between words."""
        texts = [*self.heading.split(), *self.cells]
        return max((cell_len(printable(text)) for text in texts), default=0)


def words(key: str, heading: str, values: Iterable[object]) -> Column:
    """Return a column of names or levels."""
    listed = list(values)
    return Column(heading, [label(value) for value in listed], {key: listed})


def numbers(
    key: str, heading: str, values: Iterable[float | None], spell: Callable[[Any], str]
) -> Column:
    """Return a column of figures, with an empty cell for None."""
    listed = list(values)
    cells: list[str] = ["" if value is None else Number(spell(value)) for value in listed]
    data = [float("nan") if value is None else value for value in listed]
    return Column(heading, cells, {key: data}, numeric=True)


def without_repeats(column: Column) -> Column:
    """Show a name only in the first of the rows that it heads."""
    above = [None, *column.cells]
    return replace(column, cells=["" if c == above[i] else c for i, c in enumerate(column.cells)])


def width_of(columns: Sequence[Column]) -> int:
    return sum(column.width + GAP for column in columns) - GAP


@dataclass(frozen=True)
class Table:
    """Columns of words, then columns of figures."""

    caption: str
    columns: list[Column]
    whole: Callable[[], "pd.DataFrame"] | None = None
    """Gives the data, where the columns only abridge them."""

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def marks_effects(self) -> bool:
        return any(isinstance(c, ClearNumber) for column in self.columns for c in column.cells)

    def head(self, most: int) -> "Table":
        """Show only the first rows, and say so."""
        if len(self) <= most:
            return self
        columns = [replace(column, cells=column.cells[:most]) for column in self.columns]
        caption = f"{self.caption} These are the first {most:,} rows of {len(self):,}."
        return replace(self, caption=caption, columns=columns)

    def frame(self) -> "pd.DataFrame":
        return self.whole() if self.whole else frame_of(self.columns)


def frame_of(columns: Iterable[Column]) -> "pd.DataFrame":
    """Return the columns' data. Levels keep their types, so that 1 stays 1 beside 0.5."""
    import pandas as pd

    return pd.DataFrame(
        {
            key: pd.Series(values, dtype=None if column.numeric else object)
            for column in columns
            for key, values in column.data.items()
        }
    )
