"""Find the table in a text file, a workbook or a DataFrame: its header row and its rows."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from wwblab.studies._cells import is_number, plain, status_of, tidy

MAX_FILE_BYTES = 128 * 2**20
MAX_CELLS = 10_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
HEADER_SEARCH_ROWS = 200

# One space splits at every run of blanks; two leave names such as "feed rate" whole.
_SEPARATORS = (",", ";", "\t", "|", " ", "  ")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|std|sd):?", re.IGNORECASE)
_RULE = re.compile(r":?[-=]{2,}:?")

Row = tuple[int, list[str]]


@dataclass
class Sheet:
    """A table of text. ``lines`` holds the number by which the user knows each row."""

    source: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    separator: str = ","
    notes: list[str] = field(default_factory=list)

    def find(self, name: str) -> int:
        """Return the position of the one column with this name."""
        matches = _matches(self.header, name)
        if not matches:
            raise ValueError(f"{self.source} has no column {name!r}; it has {some(self.header)}")
        if len(matches) > 1:
            places = " and ".join(str(match + 1) for match in matches[:2])
            raise ValueError(f"{self.source}: columns {places} are both {name!r}; rename one")
        return matches[0]


def some(items: Sequence[object], most: int = 12) -> str:
    """List items in a message, cutting long lists and long items short."""
    shown = ", ".join(str(item)[:60] for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def rows_named(lines: Sequence[int]) -> str:
    """Name rows in a message."""
    return f"row{'s' * (len(lines) > 1)} {some(lines)}"


def read_sheet(path: Path, response: str, encoding: str | None, worksheet: str | None) -> Sheet:
    """Read the table whose header has the column ``response``."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path}: save it as .xlsx or .csv; this format is not read")
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is above the limit of {MAX_FILE_BYTES:,} bytes")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _from_workbook(content, str(path), response, worksheet)
    try:
        text = content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text: save it as UTF-8, "
            "or pass its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from None
    return _from_text(text, str(path), response)


def sheet_from_frame(frame: Any) -> Sheet:
    """Spell a DataFrame as text, so that it is read by the same rules as a file."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    _check_size("the DataFrame", *frame.shape)
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return Sheet(
        "the DataFrame",
        [tidy(str(name)) for name in frame.columns],
        [[_spell(value) for value in row] for row in cells],
        list(range(len(cells))),
    )


def _from_text(text: str, source: str, response: str) -> Sheet:
    layouts = []
    for separator in _SEPARATORS:
        top = _top(text, separator)
        if (start := _header_index(top, response)) is not None:
            width = len(top[start][1])
            fitting = sum(len(cells) == width for _, cells in top[start + 1 :])
            layouts.append(((fitting, separator.strip(" ") != "", width), separator, start))
    if not layouts:
        tops = (_top(text, separator)[:20] for separator in _SEPARATORS[:-1])
        raise _no_header(source, response, chain.from_iterable(tops))
    _, separator, start = max(layouts, key=lambda layout: layout[0])
    return _table(islice(_split(text, separator, source), start, None), source, response, separator)


def _top(text: str, separator: str) -> list[Row]:
    """Return the first rows. A wrong separator may fail where the right one will not."""
    rows: list[Row] = []
    with suppress(ValueError):
        rows.extend(islice(_split(text, separator, ""), HEADER_SEARCH_ROWS))
    return rows


def _split(text: str, separator: str, source: str) -> Iterator[Row]:
    """Yield the rows that hold anything, each with the line on which it starts."""
    lines: Iterable[str] = (match[0] for match in re.finditer(r"[^\r\n]*(\r\n?|\n)|.+", text))
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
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


def _from_workbook(content: bytes, source: str, response: str, worksheet: str | None) -> Sheet:
    import openpyxl

    try:
        if (
            sum(e.file_size for e in zipfile.ZipFile(io.BytesIO(content)).infolist())
            > MAX_FILE_BYTES
        ):
            raise ValueError(f"it unpacks to more than {MAX_FILE_BYTES:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # About styles, which we do not read.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
    except Exception as error:  # openpyxl lets every zip and XML error through.
        raise ValueError(f"{source} is not a readable xlsx workbook: {error}") from None
    if worksheet is not None and worksheet not in pages:
        raise ValueError(f"{source} has no sheet {worksheet!r}; it has {some(list(pages))}")
    tops = {
        title: list(islice(_worksheet_rows(page, source), HEADER_SEARCH_ROWS))
        for title, page in pages.items()
        if worksheet in (None, title)
    }
    starts = {t: i for t, top in tops.items() if (i := _header_index(top, response)) is not None}
    if not starts:
        raise _no_header(source, response, chain.from_iterable(tops.values()))
    if len(starts) > 1:
        raise ValueError(
            f"{source}: the sheets {some(list(starts))} have {response!r}; pass --sheet"
        )
    [(title, start)] = starts.items()
    return _table(islice(_worksheet_rows(pages[title], source), start, None), source, response, "")


def _worksheet_rows(page: Any, source: str) -> Iterator[Row]:
    page.reset_dimensions()  # Some writers state a wrong size, which would cut the table short.
    try:
        for line, row in enumerate(page.iter_rows(max_row=MAX_ROWS + HEADER_SEARCH_ROWS), 1):
            cells = [_spell(cell.value, cell.number_format) for cell in row]
            if "".join(cells).strip():
                yield line, cells
    except Exception as error:
        raise ValueError(f"{source} is not a readable xlsx workbook: {error}") from None


def _spell(value: object, number_format: str | None = None) -> str:
    if value is None:
        return ""
    if not isinstance(value, float | int) or isinstance(value, bool):
        return str(value)
    text = str(value).removesuffix(".0")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text):
        return text + "0"  # Beside a text cell such as 0,5 it could pass for thousands.
    # A format such as 0000 is how a spreadsheet shows a mask's leading zeros.
    return (
        text.zfill(len(number_format)) if number_format and not number_format.strip("0") else text
    )


def _matches(cells: Sequence[str], name: str) -> list[int]:
    """Find a name exactly, else in any letter case, else without its punctuation."""
    for form in (tidy, _folded, lambda text: re.sub(r"[\W_]+", "", _folded(text))):
        wanted = form(name)
        if wanted and (found := [i for i, cell in enumerate(cells) if form(cell) == wanted]):
            return found
    return []


def _folded(text: str) -> str:
    return plain(tidy(text)).casefold()


def _header_index(top: Sequence[Row], response: str) -> int | None:
    """Of the rows that hold the response's name, as a title may, pick the likeliest header.

    It is as wide as most rows, then the richest in names, then right above a number.
    """
    candidates = []
    widths = Counter(len(cells) for _, cells in top)
    for index, (_, cells) in enumerate(top):
        if len(cells) > 1 and (found := _matches(cells[: MAX_COLUMNS + 1], response)):
            below = top[index + 1][1][found[0] :] if index + 1 < len(top) else []
            usual = 2 * widths[len(cells)] > len(top) - index
            above_number = bool(below) and is_number(tidy(below[0]))
            candidates.append((usual, _names(cells), above_number, -index))
    if not candidates:
        return None
    best = top[-max(candidates)[-1]][1]
    return next(index for index, (_, cells) in enumerate(top) if cells == best)


def _names(cells: Sequence[str]) -> int:
    return sum(not is_number(text) for text in set(map(tidy, cells[: MAX_COLUMNS + 1])) if text)


def _no_header(source: str, response: str, rows: Iterable[Row]) -> ValueError:
    likeliest = max(rows, key=lambda row: _names(row[1]), default=None)
    if likeliest is None:
        return ValueError(f"{source} is empty, or holds no table")
    names = some([repr(tidy(cell)) for cell in likeliest[1] if cell.strip()], 30)
    return ValueError(
        f"{source} has no header row with a column {response!r} beside the factors; "
        f"row {likeliest[0]} has {names}. Pass the measured column as --response"
    )


def _table(rows: Iterator[Row], source: str, response: str, separator: str) -> Sheet:
    """Take the first row as the header, and keep those of the others that are runs."""
    aligned = separator in (" ", "  ")
    header = [tidy(cell) for cell in next(rows)[1]]
    if aligned and header[0] == "#":
        del header[0]
    _check_size(source, 0, len(header))
    sheet = Sheet(source, header, separator=separator or ",")
    first, column, skipped = header[0], sheet.find(response), []
    for line, cells in rows:
        if tidy(cells[0]) == first and [tidy(cell) for cell in cells] == header:
            continue  # Rows were appended together with their header.
        if _is_remark(cells, ragged=aligned and len(cells) != len(header)):
            skipped.append(line)
            continue
        if aligned and len(cells) != len(header):
            raise ValueError(
                f"{source}, row {line}: {len(cells)} cells under {len(header)} names. With spaces "
                "between columns, every column needs a name and every empty cell an NA"
            )
        if separator and "".join(cells[len(header) :]).strip():
            raise ValueError(
                f"{source}, row {line}: {len(cells)} cells under {len(header)} names. "
                f"Name every column, and quote any cell that holds {separator!r}"
            )
        broken = [cell for cell in cells if "\n" in cell and separator]
        if any(cell.count("\n") > 1 and cell.count(separator) > 2 for cell in broken):
            raise ValueError(f"{source}, row {line}: a quote is left open and swallows later rows")
        if not "".join(cells[: len(header)]).strip():
            continue  # A worksheet's notes, off to the right of the table.
        sheet.rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
        sheet.lines.append(line)
        _check_size(source, len(sheet.rows), len(header))
    if skipped := sorted(skipped + _drop_margins(sheet, column)):
        sheet.notes.append(f"Skipped as units, totals or remarks: {rows_named(skipped)}.")
    return sheet


def _is_remark(cells: Sequence[str], ragged: bool) -> bool:
    """Tell a comment, a ruled line or a sentence from a run."""
    filled = [text for cell in cells if (text := cell.strip())]
    if filled[0] == "#" or filled[0].startswith(("# ", "```")):
        return True
    if len(filled) > 1 and all(map(_RULE.fullmatch, filled)):
        return True
    if ragged:
        return bool(_SUMMARY.fullmatch(filled[0])) or not any(map(is_number, filled[-3:]))
    return len(filled) == 1 and " " in filled[0] and not is_number(filled[0])


def _drop_margins(sheet: Sheet, response: int) -> list[int]:
    """Drop a row of units from the top and rows of totals from the end; return their numbers."""
    rows, dropped = sheet.rows, []
    if len(rows) > 1 and not any(is_number(tidy(cell)) for cell in rows[0]):
        value = tidy(rows[0][response])
        above_numbers = [
            i for i, cell in enumerate(rows[0]) if cell.strip() and is_number(tidy(rows[1][i]))
        ]
        is_unit = status_of(value) is None and not re.match(r"\W?\d", value)
        if above_numbers and (above_numbers != [response] or is_unit):
            del rows[0]
            dropped.append(sheet.lines.pop(0))
    for _ in range(len(rows) // 4)[:8]:
        at, word = next((i, cell) for i, cell in enumerate(rows[-1]) if cell.strip())
        # "mean" can be a level too, as of an imputer, but then other rows have it.
        if not _SUMMARY.fullmatch(tidy(word)) or any(row[at] == word for row in rows[:-1]):
            break
        del rows[-1]
        dropped.append(sheet.lines.pop())
    return dropped


def _check_size(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} is above the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells"
        )
