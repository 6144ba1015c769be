"""The files of a task: the reference with the answers, the public card, and any progress."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat

from wwblab._stored import check_version, validate

FORMAT_VERSION = 1
REFERENCES = Path("evaluator", "references")
PROGRESS = Path("evaluator", "progress")
CARDS = Path("public", "tasks")
MAX_NAME_LENGTH = 100


def check_name(name: str) -> str:
    """Return a task's name, unless it could not be a file's name."""
    if len(name) <= MAX_NAME_LENGTH and re.fullmatch(r"\w[^/\\]*", name) and name.isprintable():
        return name
    raise ValueError(
        f"the task name {name!r:.120} must start with a letter or digit, hold no slash, "
        f"and have at most {MAX_NAME_LENGTH} printable characters"
    )


class Versioned(BaseModel, strict=True):
    """A file that may hold more keys than we read. Those of the release have no version."""

    format_version: int = FORMAT_VERSION


class NativeMeasurement(BaseModel, strict=True):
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
    instance: Annotated[str, AfterValidator(check_name)]
    family: Annotated[str, Field(min_length=1)]
    truth: Annotated[dict[str, FiniteFloat], Field(min_length=1)]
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


class Cell(BaseModel):
    """The outcome of one configuration."""

    native_value: FiniteFloat
    utility: FiniteFloat | None = None  # a user's score is put on a scale only at the end
    second_opinion: FiniteFloat | None = None  # the native value, computed by other code
    prediction_sha256: str | None = None
    wall_seconds: float = 0.0
    warnings: list[str] = []


class ProgressLine(Versioned, strict=False):
    """One line of a progress file: some cells by mask, and what computed them."""

    cells: dict[int, Cell]
    libraries: dict[str, str] = {}
    code_sha256: str | None = None


Model = TypeVar("Model", bound=Versioned)


def parse(model: type[Model], document: Any, source: object) -> Model:
    """Check a document that came from ``source``."""
    if not isinstance(document, dict):
        raise ValueError(f"{source} must hold a JSON object, not a {type(document).__name__}")
    check_version(document.get("format_version"), FORMAT_VERSION, source)
    return validate(model, document, source)
