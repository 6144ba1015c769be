"""What stored documents share: a format and a version, checked fields, and software versions."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


@cache
def software_versions(*packages: str) -> dict[str, str]:
    """Return the versions of Python and of those ``packages`` that are installed."""
    from importlib import metadata

    versions = {"python": platform.python_version()}
    for name in packages:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def check_format(document: Any, name: str, known: int, source: object) -> None:
    """Refuse a document whose ``format`` is not ``name``, or whose ``version`` is too new."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise ValueError(f"{source} is not a {name} file")
    check_version(document.get("version"), known, source)


def check_version(version: object, known: int, source: object) -> None:
    """Refuse a version newer than ``known``. One that is no number is left to `validate`."""
    if isinstance(version, int) and version > known:
        raise ValueError(
            f"{source} has format version {version}, and this wwbcore reads up to {known}: "
            "upgrade wwbcore"
        )


def validate(model: type[Model], document: Any, source: object) -> Model:
    """Return ``document`` as a ``model``, or name ``source``, its first bad field and the cause."""
    with naming(source):
        return model.model_validate(document)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn pydantic's error into one line."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:100]
        cause = first["msg"].removeprefix("Value error, ")
        raise ValueError(": ".join(filter(None, [str(source), field, cause]))) from None
