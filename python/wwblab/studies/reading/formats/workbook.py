"""Read the sheets of an xlsx workbook as a spreadsheet shows them."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, repeat
from typing import Any

from wwblab._text import first_few
from wwblab.studies.reading.formats import sheet as limits
from wwblab.studies.reading.formats.frames import spell
from wwblab.studies.reading.formats.layout import sheets_in
from wwblab.studies.reading.formats.sheet import Row, Sheet, blaming, no_header

UNCALCULATED = "#UNCALCULATED!"
"""In a cell whose formula has no value yet."""
_DAMAGED = "is not a readable xlsx workbook"


def workbook_sheets(
    content: bytes, source: str, response: str | None, wanted: str | None
) -> list[Sheet]:
    """Return the tables of the sheet with the title ``wanted``, or of all that are not hidden."""
    import openpyxl

    with blaming(source, _DAMAGED), warnings.catch_warnings(action="ignore"):  # About styles.
        archive = zipfile.ZipFile(io.BytesIO(content))
        limits.check_bytes(source, sum(entry.file_size for entry in archive.infolist()))
        xml = b"".join(archive.read(n) for n in archive.namelist() if n.startswith("xl/work"))
        book, formulas = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values)
            for values in (True, False)
        )
        pages = {page.title: page for page in book.worksheets}
    if wanted not in (None, "all", *pages) and not str(wanted).isdecimal():
        raise ValueError(f"{source} has no sheet {wanted!r}; it has {first_few(list(pages))}")
    visible = [title for title, page in pages.items() if page.sheet_state == "visible"]
    shown: list[str] = [title for title in pages if title == wanted] or visible
    stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', xml))
    has_formulas = re.search(rb"<(\w+:)?f[ >]", xml)

    def rows(title: str) -> Iterator[Row]:
        with blaming(source, _DAMAGED):
            sources = _cells(formulas[title]) if has_formulas else repeat(repeat(None))
            for line, pair in enumerate(zip(_cells(pages[title]), sources, strict=False), 1):
                cells = [_shown(*both, stale) for both in zip(*pair, strict=False)]
                if "".join(cells).strip():
                    yield line, cells

    sheets = []
    for title in shown:
        blank = Sheet(source, [], separator="", title=title)
        if re.search(rb'<row [^<>]*hidden="(1|true)"', xml):
            blank.notes.append("The workbook has hidden rows, and they count as others do.")
        found = sheets_in(blank, rows(title), response)
        sheets += [replace(found[0], title=title)] if len(found) == 1 else found
    if not sheets:
        raise no_header(source, response, (row for t in shown for _, row in islice(rows(t), 20)))
    return sheets


def _cells(page: Any) -> Any:
    page.reset_dimensions()  # Some writers state a wrong size, which would cut the table short.
    return page.iter_rows(max_row=limits.MAX_ROWS + limits.HEADER_SEARCH_ROWS + 1)


def _shown(cell: Any, formula: Any, stale: bool) -> str:
    """Spell a cell. In place of a formula's value, openpyxl writes nothing and XlsxWriter 0."""
    value, style = cell.value, cell.number_format or ""
    unknown = cell.data_type == "n" and (value is None or (stale and value == 0))
    if unknown and formula is not None and formula.data_type == "f":
        return UNCALCULATED
    if type(value) in (int, float) and style.endswith("%"):
        return spell(float(f"{100 * value:.12g}")) + "%"
    padded = type(value) in (int, float) and not style.strip("0")  # A mask's leading zeros.
    return spell(value).zfill(len(style) * padded)
