"""The file that holds a `Study`. Format 2 added levels, the goal, seeds and further responses."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wwblab._files import parse_json, read_json, write_text
from wwblab._stored import check_format, validate
from wwblab.studies.factors import MAX_VALUE, Level, NamedFactor, mask_of
from wwblab.studies.planning import Planner, StudyGoal
from wwblab.studies.spelling import Status
from wwblab.studies.trials import Trial, Trials

FORMAT, VERSION = "wwb-study", 2
MAX_STATE_BYTES = 64 * 2**20

_Value = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]


class _StudyModel(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class StoredStudyRun(_StudyModel):
    mask: str
    status: Status
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    value: _Value | None = None
    others: list[_Value | None] = []
    """The values of the responses after the first."""


class StoredStudyFactor(_StudyModel):
    name: str
    levels: list[Level]
    ordered: bool


class StoredStudyResponse(_StudyModel):
    name: str
    minimize: bool


class StoredStudy(_StudyModel):
    format: Literal["wwb-study"]
    version: Literal[2]
    factors: list[StoredStudyFactor]
    """A list, since masks rest on this order, and tools sort the keys of an object."""
    responses: list[StoredStudyResponse]
    goal: StudyGoal
    repeats: int
    method: str
    seed: int
    invalid: list[dict[str, Level]]
    inactive_unless: dict[str, dict[str, Level]]
    runs: list[StoredStudyRun]

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of `Study`."""
        return {
            **self.model_dump(exclude={"format", "version", "factors", "responses", "runs"}),
            "factors": [NamedFactor(f.name, tuple(f.levels), f.ordered) for f in self.factors],
            "response": [response.name for response in self.responses],
            "minimize": [response.name for response in self.responses if response.minimize],
        }

    def trials(self, empty: Trials) -> Iterator[Trial]:
        for run in self.runs:
            values = [run.value, *run.others] if run.value is not None or run.others else []
            if (run.value is None) == (run.status == "done"):
                raise ValueError(f"the {run.status} run {run.mask} has the value {run.value}")
            if len(values) != (len(self.responses) if run.status == "done" else 0):
                raise ValueError(f"the {run.status} run {run.mask} has {len(values)} values")
            numbers = tuple(math.nan if value is None else value for value in values)
            yield Trial(empty.space.codes(run.mask), run.seed, run.status, numbers)


def read_state(path: Path) -> StoredStudy:
    return _checked(read_json(path, MAX_STATE_BYTES), path)


def write_state(path: Path, trials: Trials, planner: Planner) -> None:
    """Replace ``path``, unless what would be written could not be read back."""
    refusal = f"{path} was not written, since it could not be loaded"
    if not isinstance(planner.method, str):
        raise ValueError(f"{refusal}: a file can name only a built-in method")
    text = json.dumps(_document(trials, planner), indent=1, allow_nan=False) + "\n"
    if len(text) > MAX_STATE_BYTES:
        raise ValueError(
            f"{refusal}: it has {len(text):,} bytes, and the limit is {MAX_STATE_BYTES:,}"
        )
    _checked(parse_json(text, refusal), refusal)
    write_text(path, text)


def _checked(document: Any, source: object) -> StoredStudy:
    check_format(document, FORMAT, VERSION, source)
    if document.get("version") == 1:
        document = _from_version_1(document)
    state = validate(StoredStudy, document, source)
    if ":" in state.method:
        raise ValueError(f"{source}: a file cannot make wwbcore import a plug-in method")
    return state


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    kept = dict(document)
    response = {"name": kept.pop("response", None), "minimize": kept.pop("minimize", None)}
    if isinstance(factors := kept.get("factors"), dict):
        kept["factors"] = [{"name": n, "levels": x, "ordered": False} for n, x in factors.items()]
    return kept | {"version": 2, "responses": [response], "goal": "effects", "repeats": 1}


def _document(trials: Trials, planner: Planner) -> dict[str, Any]:
    space = trials.space
    return {
        "format": FORMAT,
        "version": VERSION,
        "factors": list(map(asdict, space.factors)),
        "responses": [{"name": n, "minimize": lower} for n, lower in trials.responses.items()],
        "goal": planner.goal,
        "repeats": planner.repeats,
        "method": planner.method,
        "seed": planner.seed,
        "invalid": [space.part(sorted(pattern)) for pattern in space.invalid],
        "inactive_unless": space.inactive_unless,
        "runs": list(map(_stored_run, trials)),
    }


def _stored_run(trial: Trial) -> dict[str, Any]:
    value, *others = [None if math.isnan(value) else value for value in trial.values] or [None]
    stored: dict[str, Any] = {"mask": mask_of(trial.run), "status": trial.status, "value": value}
    if trial.seed:
        stored["seed"] = trial.seed
    if others:
        stored["others"] = others
    return stored
