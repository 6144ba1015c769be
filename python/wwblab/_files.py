"""Writes that survive a crash, and JSON reads with limits."""

import errno
import json
import os
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

MAX_JSON_BYTES = 256 * 2**20
MAX_JSON_DEPTH = 64

_NOT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` once the block has written it whole."""
    scratch = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        # Users know the destination; the scratch name would only puzzle them.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def sole_writer(lock: Path, refusal: str, wait_seconds: float = 0) -> Iterator[None]:
    """Hold the file ``lock`` for the block, or raise ``refusal`` if another process holds it."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock).acquire(timeout=wait_seconds)
    except Timeout:
        raise ValueError(refusal) from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise OSError(
            f"cannot lock {lock} ({error.strerror}): use a folder on a local disk, or mount this "
            "one with locking turned on"
        ) from None
    with held:
        yield


def write_text(path: Path, text: str) -> None:
    """Replace ``path`` atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, document: Any) -> None:
    """Replace ``path`` atomically with a JSON document."""
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def append_json_line(path: Path, document: Any, *, sync: bool = True) -> None:
    """Add one line to a JSON Lines file. It survives a kill, and with ``sync`` a power cut too."""
    line = json.dumps(document, allow_nan=False).encode() + b"\n"
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            # A crash cut the last line, so it was never acknowledged.
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)
        file.write(line)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def append_bytes(path: Path, content: bytes) -> None:
    """Add to a file in a single write, and return once it is on disk."""
    with path.open("ab", buffering=0) as file:
        end = file.seek(0, os.SEEK_END)
        if file.write(content) != len(content):
            file.truncate(end)  # Half a row could read as another value.
            raise OSError(f"{path}: the disk is full")
        os.fsync(file.fileno())


def parse_json(text: str, source: object) -> Any:
    """Parse JSON, refusing deep nesting and repeated keys. Errors name ``source``."""
    brackets = _NOT_BRACKETS.sub("", text)
    if any(
        depth > MAX_JSON_DEPTH for depth in accumulate(1 if b in "[{" else -1 for b in brackets)
    ):
        raise ValueError(f"{source} nests deeper than {MAX_JSON_DEPTH} levels")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise ValueError(f"{source} is not valid JSON: {error}") from None


def read_text(path: Path, max_bytes: int = MAX_JSON_BYTES) -> str:
    """Read UTF-8 text, refusing a file above ``max_bytes`` before loading it."""
    if (size := path.stat().st_size) > max_bytes:
        raise ValueError(f"{path} has {size:,} bytes; the limit is {max_bytes:,}")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text (byte {error.start}): save it so") from None


def read_json(path: Path, max_bytes: int = MAX_JSON_BYTES) -> Any:
    """Read one JSON document."""
    return parse_json(read_text(path, max_bytes), path)


def read_json_lines(path: Path) -> list[Any]:
    """Read a JSON Lines file, leaving out a last line that a crash cut short."""
    *lines, last = read_text(path).split("\n")
    documents = [
        parse_json(line, f"{path}, line {number},")
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]
    try:
        return [*documents, parse_json(last, path)]
    except ValueError:
        return documents


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is repeated")
    return document
