"""Find the tables among rows of text, and tell their runs from titles, totals and remarks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice, takewhile

from wwblab.studies.phrases import rows_named, some
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.declaration import is_declaration
from wwblab.studies.reading.sheet import (
    HEADER_SEARCH_ROWS,
    Grid,
    Row,
    Sheet,
    check_size,
    header_index,
    is_value,
    matches,
)
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import is_missing, is_number, status_of, tidy

ALL_TABLES = "all"
MAX_TABLES = 1_000

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|std|sd):?", re.IGNORECASE)
# What a worksheet computes or cites under its runs. Such a row has no response.
_FOOTER = re.compile(
    r"(sum|total|mean|average|avg|(main )?effect|contrast|divisor|coef(ficient)?|source|note)s?\b",
    re.IGNORECASE,
)
_RULE = re.compile(r":?[-=\u2500-\u257f]{2,}:?|\.\.\.|\u2026")


@dataclass
class _Part:
    """A header and the rows under it."""

    title: str
    names: list[str]
    rows: list[Row] = field(default_factory=list)
    others: list[int] = field(default_factory=list)
    """The rows after it that belong to a table without the response."""


def sheets_in(grid: Grid, source: str, response: str | None) -> list[Sheet]:
    """Return each table of ``grid`` that has the response."""
    rows = iter(grid.rows)
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    start = header_index(top, response)
    if start is None:
        return []
    if response is not None and (turned := _transposed(top, start, response)):
        sheet = _sheet(turned, replace(grid, separator="", numbered=False), source, response)
        sheet.notes.append("Each run is a column, so 'row' here means a column of the file.")
        sheet.unwritable = "a table with one run a column"
        return [sheet]
    title = (_title(top[start - 1][1]) if start else "") or grid.title
    parts = _parts(chain(top[start:], rows), title, grid, source, response)
    return [_sheet(part, grid, source, response) for part in parts]


def chosen_sheet(sheets: Sequence[Sheet], wanted: str | None, response: str | None) -> Sheet:
    """Return the only table, or the one that the user names or numbers, or all as one."""
    if wanted is None:
        sheets = [sheet for sheet in sheets if sheet.rows] or sheets[:1]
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
        f"{some(listed)}, pass --sheet with the number or title of one, or --sheet {ALL_TABLES}"
    )


def _stacked(sheets: Sequence[Sheet]) -> Sheet:
    """Put tables under each other. A further column tells them apart."""
    header = list(dict.fromkeys(name for sheet in sheets for name in sheet.header if name))
    check_size(sheets[0].source, sum(len(sheet.rows) for sheet in sheets), len(header) + 1)
    whole = Sheet(sheets[0].source, [*header, "table"], unwritable="several tables")
    whole.separator, whole.settings = sheets[0].separator, sheets[0].settings
    for number, sheet in enumerate(sheets, 1):
        places = [sheet.find(name) if name in sheet.header else None for name in header]
        label = f"{number} {sheet.title}".strip()
        whole.rows += [
            [*("" if p is None else row[p] for p in places), label] for row in sheet.rows
        ]
        whole.lines += sheet.lines
        whole.notes += sheet.notes
        whole.set_aside += sheet.set_aside
    return whole


def _title(cells: Sequence[str]) -> str:
    """Return a row's text, unless it looks like a run or a rule."""
    filled = [text for cell in cells if (text := tidy(cell))]
    if not filled or (is_value(filled[-1]) and len(filled) == len(cells) > 2 and filled[0] != "#"):
        return ""
    return "" if all(map(_RULE.fullmatch, filled)) else " ".join(filled).lstrip("# ")


def _transposed(top: Sequence[Row], start: int, response: str) -> _Part | None:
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
    rows = [row for row in rows if not all(_RULE.fullmatch(c.strip()) for c in row[1] if c.strip())]
    if len(rows) < 2:
        return None
    lines = [row + [""] * (len(cells) - len(row)) for _, row in rows]
    names, *runs = map(list, zip(*(line[at[0] : len(cells)] for line in lines), strict=True))
    return _Part("", list(map(tidy, names)), list(enumerate(runs, 2)))


def _parts(
    rows: Iterator[Row], title: str, grid: Grid, source: str, response: str | None
) -> list[_Part]:
    """Split rows at each further header. One that only repeats, as in a log, starts no table."""
    line, cells = next(rows)
    names = [tidy(cell) for cell in cells]
    found = matches(names, response) if response else []
    name = names[found[0]] if found else next(filter(is_declaration, names))
    parts, ours, titled = [_Part(title, names)], True, False
    for count, (number, cells) in enumerate(rows):
        part, column = parts[-1], names.index(name) + grid.numbered
        check_size(source, count, len(names))
        after_gap, line = titled or number > line + 1, number
        titled = after_gap and not any(cells[1:])
        if name in map(str.strip, cells) and _heads(cells, part):
            names, title = [tidy(cell) for cell in cells], _taken_title(part) if ours else ""
            if sorted(names) != sorted(part.names) or title not in ("", part.title) or not ours:
                parts.append(_Part(title, names))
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


def _taken_title(part: _Part) -> str:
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


def _heads(cells: list[str], last: _Part) -> bool:
    names = [tidy(cell) for cell in cells]
    return names == last.names or (sum(map(bool, names)) > 1 and not any(map(is_value, names)))


def _heads_another(cells: Sequence[str], column: int) -> bool:
    """Tell whether a row after an empty one is the header of a table without the response."""
    names = [text for cell in cells if (text := tidy(cell))]
    if len(set(names)) < max(2, len(cells) - 1) or names[0].startswith("#"):
        return False
    wordy = all(re.search(r"[^\W\d]", text) and not is_value(text) for text in names)
    return wordy and column < len(cells) and not any(map(status_of, [*names, cells[column]]))


def _sheet(part: _Part, grid: Grid, source: str, response: str | None) -> Sheet:
    """Keep the rows that are runs."""
    separator, names, rows = grid.separator, part.names, part.rows
    aligned = separator in (" ", "  ")
    if aligned and names[0] == "#" and [len(cells) for _, cells in rows[:1]] != [len(names)]:
        del names[0]  # It marks a comment, and names no column.
    header = [""] * grid.numbered + names
    check_size(source, len(rows), len(header))
    sheet = Sheet(source, header, separator=separator or ",", numbered=grid.numbered)
    sheet.title, sheet.unwritable = part.title, grid.unwritable
    declared = any(map(is_declaration, header))
    found = [] if response is None else matches(header, response)
    skipped, short, section = [], {}, ""
    for line, cells in rows:
        filled = [text for cell in cells if (text := cell.strip())]
        if not filled or not "".join(cells[: len(header)]).strip():
            continue  # A worksheet's notes, off to the right of the table.
        if _is_remark(filled, aligned and len(cells) != len(header), len(header), declared):
            skipped.append(line)
            if len(filled) == 1 and not filled[0].startswith(("#", "`")) and filled[0][0].isalnum():
                section = tidy(filled[0])
            continue
        _check_row(cells, sheet, separator, line)
        if separator and len(cells) < len(header):
            short[len(sheet.rows)] = len(cells) - (separator == "|" and not header[-1])
        sheet.rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
        sheet.lines.append(line)
        sheet.sections.append(section)
    if part.others:
        sheet.notes.append(
            f"Skipped as another table, without {response}: {rows_named(part.others)}."
        )
    if grid.numbered:
        sheet.notes.append("The header is one name short, so the first column names the rows.")
    margins = set() if declared or not found else _commented(sheet) | _margins(sheet, found[0])
    shifted = _shifted(sheet, {r: n for r, n in short.items() if r not in margins}, found, declared)
    if skipped := sorted(skipped + [sheet.lines[row] for row in margins]):
        sheet.notes.append(f"Skipped as units, totals or remarks: {rows_named(skipped)}.")
    if lines := tuple(sheet.lines[row] for row in sorted(shifted)):
        sheet.set_aside.append(SetAside("Too short, so its cells may have shifted", lines))
    kept = [row not in margins and row not in shifted for row in range(len(sheet.rows))]
    sheet.rows, sheet.lines = list(compress(sheet.rows, kept)), list(compress(sheet.lines, kept))
    sheet.sections = list(compress(sheet.sections, kept))
    return sheet


def _check_row(cells: list[str], sheet: Sheet, separator: str, line: int) -> None:
    width = len(sheet.header)
    if separator in (" ", "  ") and len(cells) != width:
        advice = "With spaces between columns, every column needs a name and every empty cell an NA"
    elif separator and "".join(cells[width:]).strip():
        advice = f"Name every column, and quote any cell that holds {separator!r}"
    elif separator and any(c.count("\n") > 1 and _swallows(c, separator, width) for c in cells):
        raise ValueError(
            f"{sheet.source}, row {line}: a quote is left open and swallows later rows"
        )
    else:
        return
    raise ValueError(
        f"{sheet.source}, row {line}: {len(cells)} cells under {width} names. {advice}"
    )


def _swallows(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) == width - 1 for line in cell.splitlines()[1:])


def _is_remark(filled: Sequence[str], ragged: bool, width: int, declared: bool) -> bool:
    """Tell a comment, a ruled line, a heading or a sentence from a run."""
    first = filled[0]
    if first == "#" or first.startswith(("# ", "```")):
        return True
    if (len(filled) > 1 or ragged) and all(map(_RULE.fullmatch, filled)):
        return True
    if ragged:
        return bool(_SUMMARY.fullmatch(first)) or not any(map(is_number, filled[-3:]))
    if len(filled) > 1 or declared or is_number(first):
        return False
    return " " in first or (width > 2 and len(first) > 2 and not is_missing(first))


def _commented(sheet: Sheet) -> set[int]:
    """Find the few rows that start with #. Where many do, it is part of a label such as #4."""
    marked = {i for i, row in enumerate(sheet.rows) if row[0][:1] == "#" and not is_missing(row[0])}
    return marked if len(marked) * 4 <= len(sheet.rows) else set()


def _margins(sheet: Sheet, response: int) -> set[int]:
    """Find a row of units at the top, and rows of totals at the end."""
    rows, found = sheet.rows, set()
    if len(rows) > 1 and not any(is_number(tidy(cell)) for cell in rows[0]):
        value = tidy(rows[0][response])
        above_numbers = [
            i for i, cell in enumerate(rows[0]) if cell.strip() and is_number(tidy(rows[1][i]))
        ]
        is_unit = status_of(value) is None and not is_value(value)
        if (
            (above_numbers and above_numbers != [response] and not is_value(value))
            or (above_numbers and is_unit)
            or (
                not value
                and all(bool(a) != bool(b) for a, b in zip(sheet.header, rows[0], strict=True))
            )
        ):
            found.add(0)
        if found and not value:  # As pandas prints the names of an index: one row lower.
            sheet.header = [a or tidy(b) for a, b in zip(sheet.header, rows[0], strict=True)]
    for last in range(len(rows) - 1, (len(rows) - 1) // 2, -1)[:8]:
        at, word = next((i, cell) for i, cell in enumerate(rows[last]) if cell.strip())
        footer = _FOOTER.match(tidy(word)) and not rows[last][response].strip()
        if not (footer or _SUMMARY.fullmatch(tidy(word))):
            break
        # "mean" can be a level too, as of an imputer, but then other rows have it.
        if any(row[at] == word for row in rows[:last]):
            break
        found.add(last)
    return found


def _shifted(sheet: Sheet, short: dict[int, int], response: list[int], declared: bool) -> set[int]:
    """Of the rows with too few cells, find those that may lack others than their last ones."""
    if declared or not short:
        return set(short)
    header = sheet.header
    whole = [row for i, row in enumerate(sheet.rows) if i not in short]
    last = max(i for i, name in enumerate(header) if name)
    ends = {row[last].strip() for row in whole} - {""}
    # Had a remark moved left, it would stand where the short row ends in a number.
    wordy = (
        not any(map(is_value, ends)) if ends else bool(whole) or vocabulary.is_remark(header[last])
    )
    seen = {size: {row[size - 1] for row in whole} for size in set(short.values())}
    shifted = set()
    for row, size in short.items():
        end = sheet.rows[row][size - 1]
        unmeasured = size <= response[0] and (end in seen[size] or not whole)
        if not (size > last or unmeasured or (wordy and size == last and is_value(end))):
            shifted.add(row)
    if len(shifted) == len(sheet.rows):
        raise ValueError(
            f"{sheet.source}, row {sheet.lines[0]}: {short[0]} cells under {len(header)} names, "
            "and no row has them all. Remove the name of the column that is not there"
        )
    return shifted
