"""A results file as bytes: no crash, full disk or rewrite may leave a wrong value in it."""

import csv
import io
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wwblab._files import atomic_path
from wwblab.studies.reading.declaration import END

MARKS = {"queued": "queue", "pending": "suggest", "done": "run"}
"""What a row holds in the declaration's column, unless it holds a revision."""

_LONGEST_LINE = 2**20


class Stamp(NamedTuple):
    """What shows that a file has changed. The time alone is too coarse."""

    inode: int = 0
    size: int = 0
    time: int = 0
    start: bytes = b""

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        if not path.is_file():
            return cls()
        with path.open("rb") as file:  # Opening makes a network disk look again.
            status = os.fstat(file.fileno())
            return cls(status.st_ino, status.st_size, status.st_mtime_ns, file.read(4096))

    def extends(self, old: "Stamp") -> bool:
        return self.inode == old.inode and self.size > old.size and self.start.startswith(old.start)


def is_empty(path: Path) -> bool:
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def lacks_newline(path: Path) -> bool:
    """Tell whether a row appended to the file would join its last one."""
    if is_empty(path) or not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))  # UTF-16 pads with zeros.


def rewrite(
    path: Path, separator: str, encoding: str | None, change: Callable[[list[str]], list[str]]
) -> None:
    """Replace the file atomically, with each row changed."""
    if not separator.strip(" "):
        raise ValueError(f"{path} has spaces between its columns, so none can be added to it")
    text = path.read_bytes().decode(encoding or "utf-8-sig")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    with atomic_path(path) as scratch:
        with scratch.open("w", encoding=encoding or "utf-8", newline="") as file:
            csv.writer(file, delimiter=separator, lineterminator="\n").writerows(map(change, rows))
        shutil.copymode(path, scratch)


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
        if mark in MARKS.values() or mark.endswith(END):
            return None
        file.truncate(start + len(tail) - len(last))
    return text


def is_declared(path: Path) -> bool:
    """Tell, before its response is known, whether a file says what its columns are."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb"(?i)wwb=\d+&", file.read(_LONGEST_LINE)) is not None
