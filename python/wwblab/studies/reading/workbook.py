"""Read the sheets of an xlsx workbook."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from wwblab.studies.phrases import some
from wwblab.studies.reading.frames import spell
from wwblab.studies.reading.layout import ALL_TABLES
from wwblab.studies.reading.sheet import HEADER_SEARCH_ROWS, MAX_ROWS, RawRows, Row, check_bytes


def worksheets(content: bytes, source: str, wanted: str | None) -> list[RawRows]:
    """Return the sheet that has the title ``wanted`` or, without one, every sheet."""
    import openpyxl

    check_bytes(source, sum(e.file_size for e in zipfile.ZipFile(io.BytesIO(content)).infolist()))
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles, which we do not read.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
    except Exception as error:  # openpyxl lets every zip and XML error through.
        raise ValueError(f"{source} is not a readable xlsx workbook: {error}") from None
    if wanted in pages:
        pages = {wanted: pages[wanted]}
    elif wanted is not None and wanted != ALL_TABLES and not wanted.isdecimal():
        raise ValueError(f"{source} has no sheet {wanted!r}; it has {some(list(pages))}")
    return [RawRows(_rows(page, source), "", title) for title, page in pages.items()]


def _rows(page: Any, source: str) -> Iterator[Row]:
    page.reset_dimensions()  # Some writers state a wrong size, which would cut the table short.
    try:
        for line, row in enumerate(page.iter_rows(max_row=MAX_ROWS + HEADER_SEARCH_ROWS), 1):
            cells = [_shown(cell.value, cell.number_format) for cell in row]
            if "".join(cells).strip():
                yield line, cells
    except Exception as error:
        raise ValueError(f"{source} is not a readable xlsx workbook: {error}") from None


def _shown(value: object, number_format: str | None) -> str:
    """Spell a cell. A format such as 0000 is how a spreadsheet shows a mask's leading zeros."""
    text = spell(value)
    padded = number_format and not number_format.strip("0") and type(value) in (int, float)
    return text.zfill(len(number_format or "")) if padded else text
