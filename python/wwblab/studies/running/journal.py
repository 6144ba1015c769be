"""Append to a results file so that neither a crash nor a full disk leaves a wrong value in it."""

import codecs
import contextlib
import csv
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from wwblab import _files
from wwblab._files import write_text
from wwblab.studies.reading.declaration import END

WRITERS = ("run", "suggest")
"""What a row holds in the declaration's column, unless it holds a revision."""

_LONGEST_LINE = 2**20


@contextlib.contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    with _files.sole_writer(lock, f"another wwb run is writing {path}"):
        yield


def is_empty(path: Path) -> bool:
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def lacks_newline(path: Path) -> bool:
    """Tell whether a row appended to the file would join its last one."""
    if is_empty(path) or not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))  # UTF-16 pads with zeros.


def append(path: Path, header: str, line: str) -> None:
    """Add one row in a single write, and return once it is on disk."""
    if is_empty(path):
        return write_text(path, header + line)
    row = b"\n" + line.encode() if lacks_newline(path) else line.encode()
    with path.open("ab", buffering=0) as file:
        end = file.seek(0, os.SEEK_END)
        if file.write(row) != len(row):
            file.truncate(end)  # Half a row could read as another value.
            raise OSError(f"{path}: the disk is full")
        os.fsync(file.fileno())


def drop_cut_row(path: Path) -> str | None:
    """Remove and return a last row of ``wwb run`` that a crash cut short.

    Its rows end in the declaration's column, so a missing newline alone proves nothing: that may
    be a spreadsheet's doing. Files that ``wwb run`` did not start are left as they are.
    """
    if not lacks_newline(path):
        return None
    with path.open("rb+") as file:
        header = file.readline(_LONGEST_LINE).decode(errors="replace")
        start = file.seek(max(file.tell(), path.stat().st_size - _LONGEST_LINE))
        tail = file.read()
        last = tail[tail.rfind(b"\n") + 1 :]
        declared = re.search(r'([,;\t])"?wwb=\d+&\S*&records=', header)
        if not declared or not last.strip() or b"\r" in last:
            return None
        text, before = last.decode(errors="replace"), header[: declared.start()]
        try:
            names, cells = (
                next(csv.reader([x], delimiter=declared[1]), []) for x in (before, text)
            )
        except csv.Error:
            return None  # The reader says what is wrong with it.
        mark = "".join(cells[len(names) :][:1]).strip()
        if mark in WRITERS or mark.endswith(END):
            return None
        file.truncate(start + len(tail) - len(last))
    return text


def is_declared(path: Path) -> bool:
    """Tell, before its response is known, whether a file says what its columns are."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb"(?i)wwb=\d+&", file.read(_LONGEST_LINE)) is not None


def addition(path: Path, header: str, rows: str, encoding: str | None) -> bytes:
    """Return what to print so that ``>> path`` adds these rows."""
    text, encoder = header + rows, codecs.getincrementalencoder(encoding or "utf-8")()
    if not is_empty(path) and _is_standard_output(path):
        text = rows
        encoder.encode("")  # The file has its byte order mark already.
    return encoder.encode("\n" + text if lacks_newline(path) else text, final=True)


def _is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdout.fileno()), path.stat())
    except OSError:
        return False
