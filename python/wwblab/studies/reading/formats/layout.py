"""Find the tables among rows of text, whichever way round they stand, and choose one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, takewhile

from wwblab._text import first_few
from wwblab.studies.reading.formats.body import RULE, Part, sheet_of
from wwblab.studies.reading.formats.sheet import (
    HEADER_SEARCH_ROWS,
    RawRows,
    Row,
    Sheet,
    check_size,
    header_index,
    is_declaration,
    is_value,
    matches,
)
from wwblab.studies.spelling import is_number, status_of, tidy

ALL_TABLES = "all"
MAX_TABLES = 1_000


def sheets_in(grid: RawRows, source: str, response: str | None) -> list[Sheet]:
    """Return each table of ``grid`` that has the response."""
    rows = iter(grid.rows)
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    start = header_index(top, response)
    if start is None:
        return []
    if response is not None and (turned := _transposed(top, start, response)):
        sheet = sheet_of(turned, replace(grid, separator="", numbered=False), source, response)
        sheet.notes.append("Each run is a column, so 'row' here means a column of the file.")
        sheet.unwritable = "a table with one run a column"
        return [sheet]
    title = (_title(top[start - 1][1]) if start else "") or grid.title
    parts = _parts(chain(top[start:], rows), title, grid, source, response)
    return [sheet_of(part, grid, source, response) for part in parts]


def chosen_sheet(sheets: Sequence[Sheet], wanted: str | None, response: str | None) -> Sheet:
    """Return the only table, or the one that the user names or numbers, or all as one."""
    if wanted is None:
        filled = [sheet for sheet in sheets if sheet.rows] or sheets[:1]
        sheets = [_joined(filled)] if all(sheet.continues for sheet in filled[1:]) else filled
    named = [sheet for sheet in sheets if sheet.title.casefold() == str(wanted).casefold()]
    if len(named) == 1 or len(sheets) == 1:
        return (named or sheets)[0]
    if wanted is not None and wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    if wanted == ALL_TABLES:
        return _stacked(sheets)
    listed = [
        f"{i} ({sheet.title[:40] or f'from row {min(sheet.lines, default=1)}'})"
        for i, sheet in enumerate(sheets, 1)
    ]
    raise ValueError(
        f"{sheets[0].source} has several tables with {response!r}; of these {len(sheets)} tables, "
        f"{first_few(listed)}, pass --sheet with the number or title of one, "
        f"or --sheet {ALL_TABLES}"
    )


def _joined(sheets: Sequence[Sheet]) -> Sheet:
    """Put tables that have one header under each other."""
    whole, *later = sheets
    for sheet in later:
        whole.restarts.append(sheet.lines[0])
        for name in ("rows", "lines", "sections", "notes", "set_aside"):
            getattr(whole, name).extend(getattr(sheet, name))
    check_size(whole.source, len(whole.rows), len(whole.header))
    return whole


def _stacked(sheets: Sequence[Sheet]) -> Sheet:
    """Put any tables under each other. A further column tells them apart."""
    header = list(dict.fromkeys(name for sheet in sheets for name in sheet.header if name))
    check_size(sheets[0].source, sum(len(sheet.rows) for sheet in sheets), len(header) + 1)
    for number, sheet in enumerate(sheets, 1):
        places = [sheet.find(name) if name in sheet.header else None for name in header]
        label = f"{number} {sheet.title}".strip()
        sheet.rows = [[*("" if p is None else row[p] for p in places), label] for row in sheet.rows]
    whole = _joined([sheets[0], *(sheet for sheet in sheets[1:] if sheet.rows)])
    return replace(whole, header=[*header, "table"], restarts=[], unwritable="several tables")


def _title(cells: Sequence[str]) -> str:
    """Return a row's text, unless it looks like a run or a rule."""
    filled = [text for cell in cells if (text := tidy(cell))]
    if not filled or (is_value(filled[-1]) and len(filled) == len(cells) > 2 and filled[0] != "#"):
        return ""
    return "" if all(map(RULE.fullmatch, filled)) else " ".join(filled).lstrip("# ")


def _transposed(top: Sequence[Row], start: int, response: str) -> Part | None:
    """Turn a table round if the response names a row of numbers, and the other rows have names."""
    cells = top[start][1]
    at = matches(cells, response)[:1]
    values = [cell for cell in cells[at[0] + 1 :] if cell.strip()] if at else []
    if sum(map(is_value, values)) < max(2, 0.7 * len(values)) or any(map(is_value, cells[: at[0]])):
        return None

    def belongs(row: Row) -> bool:
        return len(row[1]) > at[0] + 1 and not is_number(tidy(row[1][at[0]]))

    above, below = (list(takewhile(belongs, side)) for side in (top[:start][::-1], top[start:]))
    rows = [row for row in (*above[::-1], *below) if any(map(str.strip, row[1][at[0] + 1 :]))]
    rows = [row for row in rows if not all(RULE.fullmatch(c.strip()) for c in row[1] if c.strip())]
    if len(rows) < 2:
        return None
    lines = [row + [""] * (len(cells) - len(row)) for _, row in rows]
    names, *runs = map(list, zip(*(line[at[0] : len(cells)] for line in lines), strict=True))
    return Part("", list(map(tidy, names)), list(enumerate(runs, 2)))


def _parts(
    rows: Iterator[Row], title: str, grid: RawRows, source: str, response: str | None
) -> list[Part]:
    """Split rows at each further header. One that only repeats, as in a log, starts no table."""
    line, cells = next(rows)
    names = [tidy(cell) for cell in cells]
    found = matches(names, response) if response else []
    name = names[found[0]] if found else next(filter(is_declaration, names))
    parts, ours, titled = [Part(title, names)], True, False
    for count, (number, cells) in enumerate(rows):
        part, column = parts[-1], names.index(name) + grid.numbered
        check_size(source, count, len(names))
        after_gap, line = titled or number > line + 1, number
        titled = after_gap and not any(cells[1:])
        if name in map(str.strip, cells) and _heads(cells, part):
            names, title = [tidy(cell) for cell in cells], _taken_title(part) if ours else ""
            if sorted(names) != sorted(part.names) or title not in ("", part.title) or not ours:
                parts.append(Part(title, names))
            elif after_gap and part.rows:
                parts.append(Part(part.title, part.names, continues=True))
            ours = True
        elif not ours or (after_gap and part.rows and _heads_another(cells, column)):
            ours = False
            part.others.append(number)
        elif names != part.names and len(cells) == len(names):  # Appended in another order.
            part.rows.append((number, [cells[names.index(each)] for each in part.names]))
        else:
            part.rows.append((number, cells))
        if len(parts) > MAX_TABLES:
            raise ValueError(f"{source} is above the limit of {MAX_TABLES:,} tables")
    return parts


def _taken_title(part: Part) -> str:
    """Remove a part's last row if it is the title of the next, and return it."""
    cells = part.rows[-1][1] if part.rows else []
    filled = [cell for cell in cells if cell.strip()]
    is_run = (
        len(filled) > 1
        and filled[0] != "#"
        and len(cells) in (len(part.names), len(part.names) + 1)
    )
    if title := "" if is_run else _title(cells):
        part.rows.pop()
    return title


def _heads(cells: list[str], last: Part) -> bool:
    names = [tidy(cell) for cell in cells]
    return names == last.names or (sum(map(bool, names)) > 1 and not any(map(is_value, names)))


def _heads_another(cells: Sequence[str], column: int) -> bool:
    """Tell whether a row after an empty one is the header of a table without the response."""
    names = [text for cell in cells if (text := tidy(cell))]
    if len(set(names)) < max(2, len(cells) - 1) or names[0].startswith("#"):
        return False
    wordy = all(re.search(r"[^\W\d]", text) and not is_value(text) for text in names)
    return wordy and column < len(cells) and not any(map(status_of, [*names, cells[column]]))
