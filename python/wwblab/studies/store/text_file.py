"""A study's file as bytes: no crash, full disk or rewrite may leave a wrong value in it."""

import csv
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from wwblab._files import atomic_path
from wwblab.studies.reading.declaration import END

MARKS = {"queued": "queue", "pending": "suggest", "done": "run"}
"""What a row holds in the declaration's column, unless it holds a revision."""

_LONGEST_LINE = 2**20


class Stamp(NamedTuple):
    """What shows that a file has changed. The time alone is too coarse."""

    size: int = 0
    time: int = 0
    start: bytes = b""
    end: bytes = b""

    @classmethod
    def of(cls, path: Path, size: int | None = None, kept: int = 4096) -> "Stamp":
        """Stamp a file's first ``size`` bytes, or all of them, by those ``kept`` of each end."""
        if not path.is_file():
            return cls()
        with path.open("rb") as file:  # Opening makes a network disk look again.
            status = os.fstat(file.fileno())
            size = status.st_size if size is None else size
            start = file.read(min(size, kept))
            file.seek(size - len(start))
            return cls(size, status.st_mtime_ns, start, file.read(len(start)))

    def continues_in(self, path: Path) -> bool:
        """Tell whether the file has at most been appended to."""
        return bool(self.size) and Stamp.of(path, self.size)._replace(time=self.time) == self

    @property
    def lacks_newline(self) -> bool:
        """Whether an appended line would join the last one. UTF-16 pads with zeros."""
        return bool(self.size) and not self.end.rstrip(b"\0").endswith((b"\n", b"\r"))


def is_empty(path: Path) -> bool:
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def is_log(path: Path) -> bool:
    """Tell a saved study of any version from a table of results."""
    start = Stamp.of(path, kept=_LONGEST_LINE).start.lstrip(b"\xef\xbb\xbf \t\r\n")
    return start.startswith(b"{") and bool(re.search(rb'"format"\s*:\s*"wwb-study"', start))


def is_declared(path: Path) -> bool:
    """Tell, before its response is known, whether a file says what its columns are."""
    start = Stamp.of(path, kept=_LONGEST_LINE).start
    return is_log(path) or bool(re.search(rb"(?i)wwb=\d+&", start))


def rewrite(path: Path, content: bytes) -> None:
    """Replace a file atomically. Those who could write it still can."""
    linked = path.exists() and path.stat().st_nlink > 1
    with atomic_path(target := path.with_name(f"{path.name}.new") if linked else path) as scratch:
        scratch.write_bytes(content)
        if path.exists():
            shutil.copymode(path, scratch)
    if linked:  # Hard links would keep the old file, so it is overwritten once a copy is safe.
        shutil.copyfile(target, path)
        target.unlink()


def drop_cut_row(path: Path) -> str | None:
    """Remove and return a last row of ``wwb run`` that a crash cut short.

    Its rows end in the declaration's column, so a missing newline alone proves nothing: that may
    be a spreadsheet's doing. Files that ``wwb run`` did not start are left as they are.
    """
    stamp = Stamp.of(path, kept=_LONGEST_LINE)
    header = stamp.start.partition(b"\n")[0].decode(errors="replace")
    _, newline, last = stamp.end.rpartition(b"\n")
    declared = re.search(r'([,;\t])"?wwb=\d+&\S*&records=', header)
    if not (declared and newline and last.strip()) or b"\r" in last:
        return None
    lines = header[: declared.start()], last.decode(errors="replace")
    try:
        names, cells = (next(csv.reader([line], delimiter=declared[1]), []) for line in lines)
    except csv.Error:
        return None  # The reader says what is wrong with it.
    mark = "".join(cells[len(names) :][:1]).strip()
    if mark in MARKS.values() or mark.endswith(END):
        return None
    os.truncate(path, stamp.size - len(last))
    return lines[1]
