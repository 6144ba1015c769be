"""Split text into rows of cells, by the separator that fits it best."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from wwblab.studies.reading.formats.sheet import (
    HEADER_SEARCH_ROWS,
    MAX_ROWS,
    RawRows,
    Row,
    check_size,
    header_index,
)

MAX_LINE = 2**21
csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
# One space splits at every run of blanks; two leave names such as "feed rate" whole.
_SEPARATORS = (",", ";", "\t", "|", " ", "  ")
_COUNTER = re.compile(
    r"(run|order|std|trial|exp(t|eriment)?|obs(ervation)?|row|index|num(ber)?|id|no|nr|#)\W?$|^[in]$",
    re.I,
)


def check_lines(text: str, source: str) -> None:
    """Refuse a line that is too long to be a row."""
    if len(text) > MAX_LINE and any(
        line.end() - line.start() > MAX_LINE for line in re.finditer(r"[^\r\n]+", text)
    ):
        raise ValueError(f"{source} has a line above the limit of {MAX_LINE:,} characters")


def separated(text: str, source: str, response: str | None) -> RawRows | None:
    """Split text so that most rows fit a header with the response. None if no row names it."""
    layouts = []
    for separator in _SEPARATORS:
        top = _top(text, separator)
        if (start := header_index(top, response)) is not None:
            numbered = _has_row_names(text, separator, top[start:])
            width = len(top[start][1]) + numbered
            others = top[start + 1 :] or top[:start]
            fitting = sum(len(cells) == width for _, cells in others)
            rank = fitting, separator.strip(" ") != "", width
            layouts.append((rank, separator, start, numbered))
    if not layouts:
        return None
    (*_, width), separator, start, numbered = max(layouts, key=lambda layout: layout[0])
    # Counting lines is far quicker than splitting them, so a file too large is refused now.
    filled = sum(1 for _ in islice(re.finditer(r"\w[^\r\n]*", text), 2 * MAX_ROWS))
    check_size(source, filled - start - 1, width - numbered)
    return RawRows(_split(text, separator, source), separator, numbered=numbered)


def column_of_dicts(text: str, response: str | None) -> str | None:
    """Return the name of the column whose cells are dicts, if only they hold the response."""
    keys = f"'{response}':", f'"{response}":'
    for separator in _SEPARATORS[:3] if "{" in text and f"{response}" in text else ():
        top = _top(text, separator)
        for _, cells in top[1:] if header_index(top, response) is None else ():
            for name, cell in zip(top[0][1], cells, strict=False):
                if cell[:1] + cell[-1:] == "{}" and any(key in cell for key in keys):
                    return name
    return None


def first_rows(text: str) -> Iterator[Row]:
    """Yield the rows that may have been meant as a header, by each separator."""
    return chain.from_iterable(_top(text, separator)[:20] for separator in _SEPARATORS[:-1])


def _has_row_names(text: str, separator: str, rows: Sequence[Row]) -> bool:
    """Tell whether rows start with a cell that has no name, as R and pandas print them."""
    (_, header), *below = rows
    longer = [c for _, c in below if len(c) == len(header) + 1 and "".join(c).strip("-= ")]
    firsts = {cells[0] for cells in longer}
    if len(firsts) <= max(2, len(below) / 2) or not any(cells[-1].strip() for cells in longer[:3]):
        return False
    lines = re.split(r"\r\n?|\n", text[: 2 * MAX_LINE], maxsplit=below[0][0])
    if all(lines[line - 1].startswith('"') for line, _ in rows[:2]):
        return True  # R quotes its names.
    # Under a name such as "run", it may be the last column that has none.
    return separator != "," and all(map(str.isdecimal, firsts)) and not _COUNTER.search(header[0])


def _top(text: str, separator: str) -> list[Row]:
    """Return the first rows. A wrong separator may fail where the right one will not."""
    rows: list[Row] = []
    with suppress(ValueError):
        rows.extend(islice(_split(text[: 2 * MAX_LINE], separator, ""), HEADER_SEARCH_ROWS))
    return rows


def _split(text: str, separator: str, source: str) -> Iterator[Row]:
    """Yield the rows that hold anything, each with the line on which it starts."""
    lines: Iterable[str] = (match[0] for match in re.finditer(r"[^\r\n]*(\r\n?|\n)|.+", text))
    if separator == " ":
        # JMH prints a sign between its columns Score and Error.
        lines = (" ".join(line.replace(" \xb1", " ").split()) for line in lines)
    elif separator == "  ":
        lines = (re.sub(r"\s{2,}", "\t", line.strip()) for line in lines)
    reader = csv.reader(lines, delimiter=separator.replace("  ", "\t"), skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{source}, row {line}: {error}; is a quote left open?") from None
