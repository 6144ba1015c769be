"""The data behind the tasks: where it comes from, and how each family prepares it."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

# The seed of every split and all noise in the built-in tasks.
SEED = 20260907


class File(NamedTuple):
    """A file to download. ``path`` is its place in a data folder."""

    path: str
    sha256: str
    url: str
    member: str | None = None  # set if the URL gives a zip, and the file is this one in it
    texts_sha256: str | None = None  # set if any archive that holds these texts will do


class Source(NamedTuple):
    name: str
    title: str
    licence: str
    credit: str
    origin: str
    family: str | None = None
    package: str | None = None
    split_seed: int | None = None
    files: tuple[File, ...] = ()


class Prepared(NamedTuple):
    """What a workflow predicts from, what it is scored against, and what the task card says."""

    inputs: Any
    answers: Any
    summary: dict[str, Any]


@cache
def sources() -> dict[str, Source]:
    """Return every source by name."""
    entries = tomllib.loads(Path(__file__).with_name("sources.toml").read_text(encoding="utf-8"))
    return {
        name: Source(name, files=tuple(File(**file) for file in entry.pop("files", ())), **entry)
        for name, entry in entries.items()
    }
