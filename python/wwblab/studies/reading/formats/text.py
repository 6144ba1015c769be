"""Find the tables in text: drawn ones, or else those of the separator that fits it best."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice

from wwblab.studies.reading.formats.frames import dict_in, sheet_of
from wwblab.studies.reading.formats.latex import latex_tables
from wwblab.studies.reading.formats.layout import header_index, sheets_in
from wwblab.studies.reading.formats.markup import drawn_tables
from wwblab.studies.reading.formats.sheet import (
    HEADER_SEARCH_ROWS,
    MAX_ROWS,
    Row,
    Sheet,
    check_size,
    no_header,
)

MAX_LINE = 2**21
csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
# One space splits at every run of blanks; two leave names such as "feed rate" whole.
_SEPARATORS = (",", ";", "\t", "|", " ", "  ")
_COUNTER = re.compile(
    r"(run|order|std|trial|exp(t|eriment)?|obs(ervation)?|row|index|num(ber)?|id|no|nr|#)\W?$|^[in]$",
    re.I,
)


def text_sheets(text: str, source: str, response: str | None) -> list[Sheet]:
    """Return the tables that have the response."""
    lines = re.finditer(r"[^\r\n]+", text if len(text) > MAX_LINE else "")
    if any(line.end() - line.start() > MAX_LINE for line in lines):
        raise ValueError(f"{source} has a line above the limit of {MAX_LINE:,} characters")
    grids = []
    for title, rows in latex_tables(text) if "\\\\" in text and "&" in text else ():
        grids.append((Sheet(source, [], separator="&", title=title, unwritable="LaTeX"), rows))
    for title, rows in (
        drawn_tables(text, source) if re.search(r"[|\u2502\u2503\u2551]", text) else ()
    ):
        grids.append((Sheet(source, [], separator="|", title=title), rows))
    sheets = [sheet for blank, rows in grids for sheet in sheets_in(blank, rows, response)]
    if sheets := sheets or _of_dicts(text, source, response) or _separated(text, source, response):
        return sheets
    tops = [rows[:1] for _, rows in grids] or [_top(text, mark)[:20] for mark in _SEPARATORS[:-1]]
    raise no_header(source, response, (cells for top in tops for _, cells in top))


def _of_dicts(text: str, source: str, response: str | None) -> list[Sheet]:
    """Read a table whose response is no column, but may be a key of the dicts that one holds."""
    for top in (_top(text, mark) for mark in _SEPARATORS[:3] if "{" in text):
        cells = zip(top[0][1], top[1][1], strict=False) if len(top) > 1 else ()
        holders = [name for name, cell in cells if dict_in(cell)]
        if holders and header_index(top, response) is None:
            return list(map(_with_dicts_flattened, _separated(text, source, holders[0])))
    return []


def _with_dicts_flattened(sheet: Sheet) -> Sheet:
    cells = ([dict_in(r[i]) or r[i].replace("{}", "") or None for r in sheet.rows] for i in count())
    flat = sheet_of(zip(sheet.header, cells, strict=False), sheet.source)
    return replace(sheet, header=flat.header, rows=flat.rows, unwritable="a table of dicts")


def _separated(text: str, source: str, response: str | None) -> list[Sheet]:
    """Split text so that most rows fit a header with the response."""
    layouts = []
    for separator in _SEPARATORS:
        top = _top(text, separator)
        if (start := header_index(top, response)) is not None:
            numbered = _has_row_names(text, separator, top[start:])
            width = len(top[start][1]) + numbered
            fitting = sum(_fits(cells, width) for _, cells in top[start + 1 :] or top[:start])
            layouts.append(
                ((fitting, separator.strip(" ") != "", width), separator, start, numbered)
            )
    if not layouts:
        return []
    (*_, width), separator, start, numbered = max(layouts, key=lambda layout: layout[0])
    # Counting lines is far quicker than splitting them, so a file too large is refused now.
    filled = sum(1 for _ in islice(re.finditer(r"\w[^\r\n]*", text), 2 * MAX_ROWS))
    check_size(source, filled - start - 1, width - numbered)
    blank = Sheet(source, [], separator=separator, numbered=numbered)
    return sheets_in(blank, _split(text, separator, source), response)


def _fits(cells: list[str], width: int) -> bool:
    """A separator may end a row. Split by a wrong one, an empty row is all punctuation."""
    held = re.search(r"\w", "".join(cells))
    return bool(held) and len(cells) >= width and not "".join(cells[width:]).strip()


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
