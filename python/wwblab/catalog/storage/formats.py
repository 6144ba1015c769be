"""The two files of a task: the reference, which holds the answers, and the public card."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from wwblab._stored import check_version, validate

FORMAT_VERSION = 1
REFERENCES = Path("evaluator", "references")
PROGRESS = Path("evaluator", "progress")
CARDS = Path("public", "tasks")


class Versioned(BaseModel):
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


class StoredSpace(BaseModel):
    levels: list[int]
    ordered: list[bool]


class Reference(Versioned):
    instance: str
    family: Annotated[str, Field(min_length=1)]
    truth: dict[str, FiniteFloat]
    space: StoredSpace | None = None
    source: Any = None
    native_measurements: dict[str, NativeMeasurement] | None = None
    declared_rules: list[StoredRule] = []
    provenance: Any = None


class Card(Versioned):
    instance: str | None = None
    factor_order: list[str] | str | None = None
    factors: dict[str, str] = {}
    factor_names: dict[str, str] = {}
    source_name: str | None = None
    utility: Any = None
    data: Any = None
    source_code: str | None = None


Model = TypeVar("Model", bound=Versioned)


def parse(model: type[Model], document: Any, source: object) -> Model:
    """Check a document that came from ``source``."""
    if not isinstance(document, dict):
        raise ValueError(f"{source} must hold a JSON object, not a {type(document).__name__}")
    check_version(document.get("format_version"), FORMAT_VERSION, source)
    return validate(model, document, source)
