"""The file that holds a `Study`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from wwblab._files import read_json
from wwblab._stored import check_format, validate
from wwblab.studies.factors import Level
from wwblab.studies.spelling import Status

FORMAT, VERSION = "wwb-study", 1
MAX_STATE_BYTES = 64 * 2**20


class _StudyModel(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class StoredStudyRun(_StudyModel):
    mask: str
    status: Status
    value: float | None = None


class StoredStudy(_StudyModel):
    format: Literal["wwb-study"] = "wwb-study"
    version: Literal[1] = 1
    factors: dict[str, Annotated[list[Level], Field(min_length=2, max_length=2)]]
    response: str
    minimize: bool
    method: str
    seed: int
    invalid: list[dict[str, Level]]
    inactive_unless: dict[str, dict[str, Level]]
    runs: list[StoredStudyRun]


def read_state(path: Path) -> StoredStudy:
    document = read_json(path, MAX_STATE_BYTES)
    check_format(document, FORMAT, VERSION, path)
    return validate(StoredStudy, document, path)
