"""Read a file in any format that we know as a `Sheet`."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any

from wwblab._text import first_few
from wwblab.studies.phrases import rows_named
from wwblab.studies.reading.formats import latex, markup, text
from wwblab.studies.reading.formats.documents import json_sheets
from wwblab.studies.reading.formats.frames import parquet_sheet, with_dicts_flattened
from wwblab.studies.reading.formats.layout import chosen_sheet, sheets_in
from wwblab.studies.reading.formats.sheet import (
    FORMATS,
    MAX_FILE_BYTES,
    UNCALCULATED,
    Sheet,
    check_bytes,
    is_declaration,
    matches,
    no_header,
)
from wwblab.studies.reading.formats.workbook import workbook_sheets
from wwblab.studies.spelling import without_colours

_ZIP = b"PK\x03\x04"
_WORKBOOKS = (".xlsx", ".xlsm")
_JSON = re.compile(r'(?:\s+|(?:#|//).*)*+(\{\s*["}]|\[\s*(\{\s*["}]|\]|\[\s*["\d]))')


def read_sheet(path: Path, response: str | None, encoding: str | None, wanted: str | None) -> Sheet:
    """Read the table whose header has the column ``response``, or that declares its own.

    ``wanted`` chooses among several, by title or number.
    """
    source = str(path)
    if path.is_dir():
        return _having([parquet_sheet(path, source)], source, response)[0]
    with path.open("rb") as file:
        packed = file.read(MAX_FILE_BYTES + 1)
    check_bytes(source, len(packed))
    content, name = _unpacked(packed, path, source, wanted)
    if name.suffix.lower() == ".parquet" or (content.startswith(b"PAR1") and b"\x00" in content):
        sheets = _having([parquet_sheet(content, source)], source, response)
    elif content.startswith(_ZIP) or name.suffix.lower() in _WORKBOOKS:
        sheets = workbook_sheets(content, source, response, wanted)
    else:
        sheets = _from_text(_decoded(content, source, encoding), source, response)
    sheet = chosen_sheet(sheets, wanted, response)
    if stale := [n for n, row in zip(sheet.lines, sheet.rows, strict=True) if UNCALCULATED in row]:
        raise ValueError(
            f"{source}, {rows_named(stale)}: formulas were never calculated. Open the workbook in "
            "a spreadsheet, and save it"
        )
    if content is not packed:
        sheet.unwritable = "compressed"
    return sheet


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
    unpacked, piece = bytearray(), bytearray(2**20)
    try:
        if opener is not None:
            stream, name = opener(io.BytesIO(content)), PurePath(name.stem)
        elif content.startswith(_ZIP) and name.suffix.lower() not in _WORKBOOKS:
            archive = zipfile.ZipFile(io.BytesIO(content))
            files = [f for f in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", f)]
            if {"xl/workbook.xml", "[Content_Types].xml", "mimetype"} & {*files}:
                return content, name  # An office document, which is no archive of tables.
            if len(files) != 1 and wanted not in files:
                raise LookupError(f"it holds the files {first_few(files)}; pass one as --sheet")
            member = wanted if wanted in files else files[0]
            stream, name = archive.open(member), PurePath(member)
        else:
            return content, name
        with stream:
            # pyarrow's `read` never frees its buffer if the stream is cut, so we bring our own.
            while len(unpacked) <= MAX_FILE_BYTES and (size := stream.readinto(piece)):
                unpacked += piece[:size]
    except (
        *(OSError, EOFError, RuntimeError, ValueError, LookupError),
        *(zlib.error, lzma.LZMAError, zipfile.error),
    ) as error:
        raise ValueError(f"{source} is compressed, and cannot be unpacked: {error}") from None
    check_bytes(source, len(unpacked))
    return bytes(unpacked), name


def _decoded(content: bytes, source: str, encoding: str | None) -> str:
    try:
        return content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError:
        raise ValueError(
            f"{source} is not {encoding or 'UTF-8'} text. If it is text, pass its encoding, such "
            f"as --encoding cp1252 or --encoding utf-16. {FORMATS}"
        ) from None


def _from_text(content: str, source: str, response: str | None) -> list[Sheet]:
    content = without_colours(content.removeprefix("\ufeff"))
    if _JSON.match(content):
        return _having(json_sheets(content, source, response), source, response)
    text.check_lines(content, source)
    drawn = latex.latex_tables(content) if "\\\\" in content and "&" in content else []
    if re.search(r"[|\u2502\u2503\u2551]", content):
        drawn += markup.drawn_tables(content, source)
    if sheets := [sheet for grid in drawn for sheet in sheets_in(grid, source, response)]:
        return sheets
    holder = text.column_of_dicts(content, response)
    if (grid := text.separated(content, source, holder or response)) is None:
        headers = chain.from_iterable(islice(table.rows, 1) for table in drawn)
        raise no_header(source, response, headers if drawn else text.first_rows(content))
    sheets = sheets_in(grid, source, holder or response)
    return list(map(with_dicts_flattened, sheets)) if holder else sheets


def _having(sheets: list[Sheet], source: str, response: str | None) -> list[Sheet]:
    """Keep the tables that have the response."""
    if found := [
        sheet
        for sheet in sheets
        if any(map(is_declaration, sheet.header)) or (response and matches(sheet.header, response))
    ]:
        return found
    names = first_few(
        max((sheet.header for sheet in sheets), key=len, default=["no list of runs"]), 40
    )
    problem = f"has no column {response!r}" if response else "does not say what was measured"
    raise ValueError(f"{source} {problem}; it has {names}. Pass the measured one as --response")
