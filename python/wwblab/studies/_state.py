"""The file that holds a `Study`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from wwblab._files import read_json
from wwblab._stored import check_format, validate
from wwblab.studies._cells import Status
from wwblab.studies._space import Level

FORMAT, VERSION = "wwb-study", 1
MAX_STATE_BYTES = 64 * 2**20


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class StoredRun(_Strict):
    mask: str
    status: Status
    value: float | None = None


class State(_Strict):
    format: Literal["wwb-study"] = "wwb-study"
    version: Literal[1] = 1
    factors: dict[str, Annotated[list[Level], Field(min_length=2, max_length=2)]]
    response: str
    minimize: bool
    method: str
    seed: int
    invalid: list[dict[str, Level]]
    inactive_unless: dict[str, dict[str, Level]]
    runs: list[StoredRun]


def read_state(path: Path) -> State:
    document = read_json(path, MAX_STATE_BYTES)
    check_format(document, FORMAT, VERSION, path)
    return validate(State, document, path)
