"""Read a text file, a workbook or a DataFrame as a `Sheet`."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from wwblab.studies.reading.sheet import (
    MAX_ROWS,
    Row,
    Sheet,
    check_size,
    header_index,
    no_header,
    some,
    table_of,
)
from wwblab.studies.spelling import tidy

MAX_FILE_BYTES = 128 * 2**20
MAX_LINE = 2**21
HEADER_SEARCH_ROWS = 200
# One space splits at every run of blanks; two leave names such as "feed rate" whole.
_SEPARATORS = (",", ";", "\t", "|", " ", "  ")
_COUNTER = re.compile(
    r"(run|order|std|trial|exp(t|eriment)?|obs(ervation)?|row|index|num(ber)?|id|no|nr|#)\W?$|^[in]$",
    re.I,
)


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
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    if named or (frame.index.name is None and frame.index.inferred_type == "string"):
        frame = frame.reset_index()
    check_size("the DataFrame", *frame.shape)
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return Sheet(
        "the DataFrame",
        [tidy(str(name)) for name in frame.columns],
        [[_spell(value) for value in row] for row in cells],
        list(range(len(cells))),
    )


def _from_text(text: str, source: str, response: str) -> Sheet:
    if any(
        text.find("\n", at, at + MAX_LINE) == text.find("\r", at, at + MAX_LINE)
        for at in range(0, len(text) - MAX_LINE, MAX_LINE)
    ):
        raise ValueError(f"{source} has a line above the limit of {MAX_LINE:,} characters")
    layouts = []
    for separator in _SEPARATORS:
        top = _top(text, separator)
        if (start := header_index(top, response)) is not None:
            numbered = _has_row_names(text, separator, top[start:])
            width = len(top[start][1]) + numbered
            fitting = sum(len(cells) == width for _, cells in top[start + 1 :])
            rank = fitting, separator.strip(" ") != "", width
            layouts.append((rank, separator, start, numbered))
    if not layouts:
        tops = (_top(text, separator)[:20] for separator in _SEPARATORS[:-1])
        raise no_header(source, response, chain.from_iterable(tops))
    (*_, width), separator, start, numbered = max(layouts, key=lambda layout: layout[0])
    # Counting lines is far quicker than splitting them, so a file too large is refused now.
    filled = sum(1 for _ in islice(re.finditer(r"\w[^\r\n]*", text), 2 * MAX_ROWS))
    check_size(source, filled - start - 1, width - numbered)
    rows = islice(_split(text, separator, source), start, None)
    return table_of(rows, source, response, separator, numbered)


def _has_row_names(text: str, separator: str, rows: Sequence[Row]) -> bool:
    """Tell whether rows start with a cell that has no name, as R and pandas print them."""
    (_, header), *below = rows
    longer = [cells for _, cells in below if len(cells) == len(header) + 1]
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
    starts = {t: i for t, top in tops.items() if (i := header_index(top, response)) is not None}
    if not starts:
        raise no_header(source, response, chain.from_iterable(tops.values()))
    if len(starts) > 1:
        raise ValueError(
            f"{source}: the sheets {some(list(starts))} have {response!r}; pass --sheet"
        )
    [(title, start)] = starts.items()
    return table_of(
        islice(_worksheet_rows(pages[title], source), start, None), source, response, ""
    )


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
    if type(value) is timedelta:  # As a spreadsheet shows it; "1 day" would sort before "12:00:00".
        hours, rest = divmod(value, timedelta(hours=1))
        return f"{hours}{str(rest)[1:]}"
    if not isinstance(value, float | int) or isinstance(value, bool):
        return str(value)
    text = str(value).removesuffix(".0")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text):
        return text + "0"  # Beside a text cell such as 0,5 it could pass for thousands.
    # A format such as 0000 is how a spreadsheet shows a mask's leading zeros.
    return (
        text.zfill(len(number_format)) if number_format and not number_format.strip("0") else text
    )
