"""The two files of a task: the reference, which holds the answers, and the public card."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from wwblab._files import read_json

FORMAT_VERSION = 1
REFERENCES = Path("evaluator", "references")
PROGRESS = Path("evaluator", "progress")
CARDS = Path("public", "tasks")


class Stored(BaseModel):
    """A file that may hold more keys than we read. Those of the release have no version."""

    model_config = ConfigDict(strict=True)

    format_version: int = FORMAT_VERSION


class NativeMeasurement(BaseModel):
    model_config = ConfigDict(strict=True)

    native_metric: str | None = None
    native_value: FiniteFloat | None = None
    prediction_sha256: str | None = None


class StoredRule(BaseModel):
    """``factor`` is inactive while each guard in ``when`` is at its level; both are letters."""

    factor: str
    when: dict[str, Literal[0, 1]]


class Reference(Stored):
    instance: str
    family: Annotated[str, Field(min_length=1)]
    truth: dict[str, FiniteFloat]
    source: Any = None
    native_measurements: dict[str, NativeMeasurement] | None = None
    declared_rules: list[StoredRule] = []
    provenance: Any = None


class Card(Stored):
    instance: str | None = None
    factor_order: list[str] | str | None = None
    factors: dict[str, str] = {}
    factor_names: dict[str, str] = {}
    source_name: str | None = None
    utility: Any = None
    data: Any = None
    source_code: str | None = None


Model = TypeVar("Model", bound=Stored)


def read(model: type[Model], path: Path) -> Model:
    """Read and check one file. The error names the file and the first key at fault."""
    return parse(model, read_json(path), path)


def parse(model: type[Model], document: Any, source: object, strict: bool = True) -> Model:
    """Check a document that came from ``source``."""
    if not isinstance(document, dict):
        raise ValueError(f"{source} must hold a JSON object, not a {type(document).__name__}")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, and this wwbcore reads up to "
            f"{FORMAT_VERSION}: upgrade it"
        )
    try:
        return model.model_validate(document, strict=strict)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise ValueError(f"{source} lacks the key {key!r}") from None
        raise ValueError(
            f"{source}: {key!r} is {first['input']!r:.60}, but {first['msg'].lower()}"
        ) from None
