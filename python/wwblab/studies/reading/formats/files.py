"""Read a file in any format that we know as a `Sheet`."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from pathlib import Path, PurePath
from typing import Any

from wwblab._text import first_few
from wwblab.studies.phrases import rows_named
from wwblab.studies.reading.formats import sheet as limits
from wwblab.studies.reading.formats.documents import json_sheets
from wwblab.studies.reading.formats.frames import parquet_sheet
from wwblab.studies.reading.formats.layout import chosen_sheet
from wwblab.studies.reading.formats.sheet import Sheet, blaming, is_declaration, matches, no_header
from wwblab.studies.reading.formats.text import text_sheets
from wwblab.studies.reading.formats.workbook import UNCALCULATED, workbook_sheets
from wwblab.studies.spelling import without_colours

_ZIP, _GZIP, _ZSTD = b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_DECODERS: dict[bytes, Any] = {b"\xfd7zXZ\x00": lzma.LZMADecompressor}
_DECODERS |= {b"BZh%d1AY" % level: bz2.BZ2Decompressor for level in range(1, 10)}
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_WORKBOOKS = (".xlsx", ".xlsm")
_JSON = re.compile(r'(?:\s+|(?:#|//|```).*)*+(\{\s*["}]|\[\s*(\{\s*["}]|\]|\[\s*[\["\d]))')


def read_sheet(path: Path, response: str | None, encoding: str | None, wanted: str | None) -> Sheet:
    """Read the table whose header has the column ``response``, or that declares its own.

    ``wanted`` chooses among several, by title or number.
    """
    source, packed = str(path), b""
    if not path.is_dir():
        with path.open("rb") as file:
            limits.check_bytes(source, len(packed := file.read(limits.MAX_FILE_BYTES + 1)))
    with blaming(source, "is compressed, and cannot be unpacked"):
        content, suffix = _unpacked(packed, path, wanted)
    limits.check_bytes(source, len(content))
    if path.is_dir() or suffix == ".parquet" or (content[:4] == b"PAR1" and b"\x00" in content):
        sheets = [parquet_sheet(content or path, source)]
    elif content.startswith(_ZIP) or suffix in _WORKBOOKS:
        sheets = workbook_sheets(content, source, response, wanted)
    else:
        text = without_colours(_decoded(content, source, encoding).removeprefix("\ufeff"))
        sheets = (json_sheets if _JSON.match(text) else text_sheets)(text, source, response)
    having = [
        s for s in sheets if any(map(is_declaration, s.header)) or matches(s.header, response or "")
    ]
    if not having:
        raise no_header(source, response, (sheet.header for sheet in sheets))
    sheet = chosen_sheet(having, wanted, response)
    if stale := [n for n, row in zip(sheet.lines, sheet.rows, strict=True) if UNCALCULATED in row]:
        raise ValueError(
            f"{source}, {rows_named(stale)}: formulas were never calculated. Open the workbook in "
            "a spreadsheet, and save it"
        )
    sheet.unwritable = sheet.unwritable if content is packed else "compressed"
    return sheet


def _unpacked(content: bytes, name: PurePath, wanted: str | None) -> tuple[bytes, str]:
    """Return what a compressed file holds, and its suffix. No more than the limit is unpacked."""
    file, inner = io.BytesIO(content), name.stem
    if decoder := next((d for start, d in _DECODERS.items() if content.startswith(start)), None):
        return _streams(file, decoder), PurePath(inner).suffix.lower()
    if content.startswith(_GZIP):
        stream: Any = gzip.GzipFile(fileobj=file)
    elif content.startswith(_ZSTD):
        import pyarrow as pa

        stream = pa.CompressedInputStream(file, "zstd")
    elif content.startswith(_ZIP) and name.suffix.lower() not in _WORKBOOKS:
        archive = zipfile.ZipFile(file)
        files = [f for f in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", f)]
        if {"xl/workbook.xml", "[Content_Types].xml", "mimetype"} & {*files}:
            return content, ""  # An office document, which is no archive of tables.
        if len(files) != 1 and wanted not in files:
            raise ValueError(f"{name} holds the files {first_few(files)}; pass one as --sheet")
        stream = archive.open(inner := wanted if wanted in files else files[0])
    elif name.suffix.lower() in _PACKED and re.search(rb"[\0-\x08]", content):
        raise ValueError("its first bytes are damaged")
    else:
        return content, name.suffix.lower()
    unpacked, piece = bytearray(), bytearray(2**20)
    with stream:
        # pyarrow's `read` never frees its buffer if the stream is cut, so we bring our own.
        while len(unpacked) <= limits.MAX_FILE_BYTES and (size := stream.readinto(piece)):
            unpacked += piece[:size]
    return bytes(unpacked), PurePath(inner).suffix.lower()


def _streams(file: io.BytesIO, decoder: Any) -> bytes:
    """Unpack bzip2 or xz. Their modules' ``open`` ends in silence at a later, damaged stream."""
    unpacked, stream, held, most = bytearray(), None, b"", limits.MAX_FILE_BYTES + 1
    while len(unpacked) < most and (held := held or file.read(2**14)):
        if stream or (held := held.lstrip(b"\0")):  # Zeros may pad a stream.
            stream = stream or decoder()
            unpacked += stream.decompress(held, most - len(unpacked))
            held, stream = (stream.unused_data, None) if stream.eof else (b"", stream)
    if stream and len(unpacked) < most:
        raise EOFError("it is cut short")
    return bytes(unpacked)


def _decoded(content: bytes, source: str, encoding: str | None) -> str:
    try:
        return content.decode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError:
        raise ValueError(
            f"{source} is not {encoding or 'UTF-8'} text. If it is text, pass its encoding, such "
            f"as --encoding cp1252 or --encoding utf-16. {limits.FORMATS}"
        ) from None
