"""Read a file in any form that we know as a `Sheet`, and name a form that we do not read."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any

from wwblab.studies.phrases import some
from wwblab.studies.reading import latex, markup, text
from wwblab.studies.reading.declaration import is_declaration
from wwblab.studies.reading.documents import json_sheets
from wwblab.studies.reading.frames import parquet_sheet
from wwblab.studies.reading.layout import chosen_sheet, sheets_in
from wwblab.studies.reading.sheet import (
    MAX_FILE_BYTES,
    RawRows,
    Sheet,
    check_bytes,
    matches,
    no_header,
)
from wwblab.studies.reading.workbook import worksheets
from wwblab.studies.spelling import without_colours

_ZIP = b"PK\x03\x04"
_BY_START = {
    b"\xd0\xcf\x11\xe0": "an old Office file (.xls)",
    b"%PDF-": "a PDF",
    b"SQLite format 3": "an SQLite database",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"ARROW1": "a Feather (Arrow) file",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
    b"{\\rtf": "an RTF document",
}
_BY_START |= {bytes([0x80, protocol]): "a Python pickle" for protocol in range(2, 6)}
_BY_SUFFIX = {
    suffix: form
    for form, suffixes in {
        "an OpenDocument spreadsheet (.ods)": ".ods",
        "an old Excel workbook (.xls)": ".xls .xlsb",
        "a Numbers spreadsheet": ".numbers",
        "a Word document": ".docx .doc",
        "a Jupyter notebook": ".ipynb",
        "a NumPy archive": ".npz",
        "a PyTorch file": ".pt .pth",
        "an R data file": ".rds .rdata .rda",
        "a MATLAB file": ".mat",
        "a Minitab file": ".mpx .mwx .mtw .mpj",
        "a JMP data table": ".jmp",
        "an SPSS file": ".sav",
        "a Stata file": ".dta",
        "a SAS file": ".sas7bdat",
        "a tar archive": ".tar .tgz",
    }.items()
    for suffix in suffixes.split()
}
# Tried only where no table was found, in this order.
_BY_TEXT = {
    "HTML": r"(?i)<(!doctype html|html|table)\b",
    "XML": r"\A\s{0,99}<[?\w]",
    "JSON with comments": r"\A\s{0,99}/[/*][^\n]{0,400}\n\s{0,99}[\[{]",
    "ARFF": r"(?im)^@attribute ",
    "the output of Go's benchmarks, which has no header": r"(?m)^Benchmark\S{1,200}\s{1,99}\d+\s",
    "a list of Python dicts, which is not JSON": r"\A[\s\[]{0,99}\{'",
    "TOML or INI": r"(?m)^\[\[?[\w. -]{1,99}\]\]?\r?\n[\w.]{1,99} ?=",
    "YAML": r"(?m)(^ {0,9}(- )?[\w.-]{1,99}:( [^\n]{0,200})?\r?\n){3}",
    "a log of name=value pairs": r"(?m)(^[^\n=]{0,200}=[^\n=]{1,99}=[^\n]{1,400}\n){2}",
}
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*["}]|\]|\[\s*["\d]))')


def read_sheet(
    path: Path, response: str | None, encoding: str | None, worksheet: str | None
) -> Sheet:
    """Read the table whose header has the column ``response``, or that declares its own.

    ``worksheet`` chooses among several, by title or number.
    """
    source = str(path)
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    check_bytes(source, len(content))
    _check_form(content, path, source)
    unpacked, name = _unpacked(content, path, source, worksheet)
    _check_form(unpacked, name, source)
    if unpacked.startswith(b"PAR1") and b"\x00" in unpacked:
        sheets = _having([parquet_sheet(unpacked, source)], "Parquet", source, response)
    elif unpacked.startswith(_ZIP) or name.suffix.lower() in (".xlsx", ".xlsm"):
        sheets = _from_workbook(unpacked, source, response, worksheet)
    else:
        sheets = _from_text(_decoded(unpacked, source, encoding), source, response)
    sheet = chosen_sheet(sheets, worksheet, response)
    if unpacked is not content:
        sheet.unwritable = "compressed"
    return sheet


def _check_form(content: bytes, name: PurePath, source: str) -> None:
    by_start = (form for start, form in _BY_START.items() if content.startswith(start))
    if form := _BY_SUFFIX.get(name.suffix.lower()) or next(by_start, None):
        raise _unread(source, form)
    if ".tfevents." in name.name:
        raise _unread(source, "a TensorBoard log")


def _unread(source: str, form: str) -> ValueError:
    return ValueError(
        f"{source} is {form}; this format is not read. "
        "Save its table as .csv or .xlsx, or as JSON or Parquet"
    )


def _zstd(packed: io.BytesIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(packed, "zstd")


_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": _zstd,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}


def _unpacked(
    content: bytes, name: PurePath, source: str, wanted: str | None
) -> tuple[bytes, PurePath]:
    """Return what a compressed file holds, and its name. No more than the limit is unpacked."""
    opener = next((o for start, o in _OPENERS.items() if content.startswith(start)), None)
    try:
        if opener is not None:
            stream, name = opener(io.BytesIO(content)), PurePath(name.stem)
        elif content.startswith(_ZIP) and name.suffix.lower() not in (".xlsx", ".xlsm"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            files = [f for f in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", f)]
            if "xl/workbook.xml" in files:
                return content, name
            if len(files) != 1 and wanted not in files:
                raise ValueError(f"{source} holds the files {some(files)}; pass one as --sheet")
            member = wanted if wanted in files else files[0]
            stream, name = archive.open(member), PurePath(member)
        else:
            return content, name
        with stream:
            unpacked = stream.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.error) as error:
        raise ValueError(f"{source} is compressed, and cannot be unpacked: {error}") from None
    check_bytes(source, len(unpacked))
    return unpacked, name


def _decoded(content: bytes, source: str, encoding: str | None) -> str:
    try:
        return content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError:
        raise ValueError(
            f"{source} is not {encoding or 'UTF-8'} text: save it as UTF-8, "
            "or pass its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from None


def _from_text(content: str, source: str, response: str | None) -> list[Sheet]:
    content = without_colours(content.removeprefix("\ufeff"))
    if content.startswith("```json"):
        content = content[content.find("\n") :].rstrip().removesuffix("```")
    if _JSON.match(content):
        return _having(json_sheets(content, source), "JSON", source, response)
    text.check_lines(content, source)
    drawn = latex.latex_tables(content) if "\\\\" in content and "&" in content else []
    if re.search(r"[|\u2502\u2503\u2551]", content):
        drawn += markup.drawn_tables(content, source)
    if sheets := _in_grids(drawn, source, response):
        return sheets
    grid = text.separated(content, source, response)
    form = next((f for f, sign in _BY_TEXT.items() if re.search(sign, content[:20_000])), None)
    if grid is not None and (form is None or grid.separator.strip(" ")):
        return sheets_in(grid, source, response)
    if grid is not None and (sheets := _aligned_or_none(grid, source, response)):
        return sheets
    if form is not None and not drawn:
        raise _unread(source, form)
    headers = chain.from_iterable(islice(table.rows, 1) for table in drawn)
    raise no_header(source, response, headers if drawn else text.first_rows(content))


def _aligned_or_none(grid: RawRows, source: str, response: str | None) -> list[Sheet]:
    """Read a table under lines that look like another format, as a program's settings do."""
    try:
        sheets = sheets_in(grid, source, response)
    except ValueError:
        return []
    return [s for s in sheets if len(s.rows) > 1 and not any(n[-1:] in ":=" for n in s.header if n)]


def _from_workbook(
    content: bytes, source: str, response: str | None, wanted: str | None
) -> list[Sheet]:
    try:
        pages = worksheets(content, source, wanted)
    except zipfile.error as error:
        raise ValueError(f"{source} is not a readable xlsx workbook: {error}") from None
    sheets = []
    for page in pages:
        found = sheets_in(page, source, response)
        if len(found) == 1:
            found[0].title = page.title
        sheets += found
    if not sheets:
        tops = (islice(page.rows, 20) for page in worksheets(content, source, wanted))
        raise no_header(source, response, chain.from_iterable(tops))
    return sheets


def _in_grids(grids: Iterable[RawRows], source: str, response: str | None) -> list[Sheet]:
    return [sheet for grid in grids for sheet in sheets_in(grid, source, response)]


def _having(sheets: list[Sheet], form: str, source: str, response: str | None) -> list[Sheet]:
    """Keep the tables that have the response."""
    found = [
        sheet
        for sheet in sheets
        if any(map(is_declaration, sheet.header)) or (response and matches(sheet.header, response))
    ]
    if not sheets:
        raise ValueError(f"{source} is {form}, but holds no list of runs")
    if not found:
        names = some(max((sheet.header for sheet in sheets), key=len), 40)
        problem = f"has no column {response!r}" if response else "does not say what was measured"
        raise ValueError(f"{source} {problem}; it has {names}. Pass the measured one as --response")
    for sheet in found:
        sheet.unwritable = form
    return found
