"""Getting a source's files, from a folder that the user names or by a checked download."""

import hashlib
import json
import logging
import os
import re
import tarfile
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from wwblab.catalog.building.sources import File

_ARGUMENT = re.compile(
    r"arguana-counterargs-corpus/02-extracted-arguments/(.+-(point|counter)\.txt)$"
)
_BAD_ARCHIVE = (EOFError, KeyError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def fetch(file: File, data: Path | None = None) -> Path:
    """Return the path of a checked copy: in ``data`` or ``WWB_DATA`` if set, else in the cache."""
    if folder := data or os.environ.get("WWB_DATA"):
        path = Path(folder, file.path)
        if not path.is_file():
            raise ValueError(f"{path} is missing: {_advice(file, path)}")
        if not _matches(file, path):
            raise ValueError(f"{path} has the wrong hash: {_advice(file, path)}")
        return path

    import pooch

    path = Path(os.environ.get("WWB_CACHE") or pooch.os_cache("wwbcore"), file.path)
    if not (path.is_file() and _matches(file, path)):
        _download(file, path)
    return path


def read_arguments(archive: Path) -> dict[str, str]:
    """Return the texts of the ArguAna corpus, by their path below its splits' common folder."""
    texts = {}
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            if (match := _ARGUMENT.search(member.name)) and (text := members.extractfile(member)):
                texts[match[1]] = text.read().decode()
    return texts


def texts_sha256(texts: dict[str, str]) -> str:
    """Return a hash of named texts that does not depend on how they were packed."""
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()


def _matches(file: File, path: Path) -> bool:
    with path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256:
            return True
    # GitHub packs an archive on request, and does not promise the same bytes twice.
    try:
        return bool(file.texts_sha256) and texts_sha256(read_arguments(path)) == file.texts_sha256
    except (*_BAD_ARCHIVE, UnicodeDecodeError):
        return False


def _download(file: File, path: Path) -> None:
    import pooch

    url, member = file.url, file.member
    if mirror := os.environ.get("WWB_MIRROR"):
        url, member = f"{mirror.rstrip('/')}/{file.path}", None
    logging.getLogger(__name__).warning("downloading %s", url)
    # Pooch would advise pinning the hash of each archive, whose contents we check instead.
    pooch.get_logger().setLevel(logging.WARNING)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(dir=path.parent) as scratch:
            copy = Path(pooch.retrieve(url, known_hash=None, fname="download", path=scratch))
            if member:
                with zipfile.ZipFile(copy) as archive:
                    copy = Path(archive.extract(member, scratch))
            if not _matches(file, copy):
                raise ValueError("what came has the wrong hash")
            copy.replace(path)
    except (OSError, ValueError, *_BAD_ARCHIVE) as error:
        raise OSError(
            f"could not download {url} ({error}). To go on, {_advice(file, path)}, "
            f"or pass --data with a folder that holds {file.path}"
        ) from error


def _advice(file: File, path: Path) -> str:
    what = f"{file.member} from {file.url}" if file.member else file.url
    check = "" if file.texts_sha256 else f" (SHA-256 {file.sha256})"
    return f"save {what}{check} as {path}"
