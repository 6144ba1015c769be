"""The state of an episode, kept as JSON Lines: how it started, then a line for each change.

A line counts once its newline is written, so a change is atomic and readers need no lock. Adding a
line is several times quicker than replacing a file.
"""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from wwblab._files import append_json_line, parse_json, read_text, write_text
from wwblab._stored import check_format, validate
from wwblab.episodes._checks import as_batch
from wwblab.episodes._settings import Stored

STATE_FILE = "episode.jsonl"  # `wwb mcp` keeps a record beside it.


class State(Stored):
    """All that is kept of an episode. It points to the truth, and holds no unmeasured value."""

    format: Literal["wwb-episode"] = "wwb-episode"
    version: Literal[1] = 1
    instance: str
    n_factors: int = Field(ge=1, le=24)
    reference: str
    reference_sha256: str
    budget: int = Field(ge=0)
    credits_remaining: int = Field(ge=0)
    observations: dict[str, float]
    submission: list[float] | None = None

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        as_batch(self.observations, self.n_factors)
        if self.submission is not None and len(self.submission) != 2**self.n_factors:
            raise ValueError(f"the submission does not have {2**self.n_factors} values")
        return self

    def after(self, changes: "list[Change]") -> dict[str, Any]:
        """Return the fields as these changes leave them."""
        bought = [pair for change in changes for pair in change.bought.items()]
        tables = (change.submission for change in changes if change.submission is not None)
        return vars(self) | {
            "observations": self.observations | dict(bought),
            "credits_remaining": self.credits_remaining - len(bought),
            "submission": next(tables, self.submission),
        }


class Change(Stored):
    bought: dict[str, float] = Field(default_factory=dict)
    submission: list[float] | None = None


class Store:
    """The state's file, or with no path, memory. Hold the episode's lock to create or add."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._last: tuple[str, State] | None = None  # The file's whole lines, and their state.

    def exists(self) -> bool:
        return self._path.exists() if self._path else self._last is not None

    def create(self, state: State) -> None:
        text = json.dumps(vars(state)) + "\n"
        if self._path:
            write_text(self._path, text)
        self._last = text, state

    def read(self) -> State:
        last = self._last
        if self._path:
            text = read_text(self._path)
            text = text[: text.rfind("\n") + 1]
            if last is None or text != last[0]:
                self._last = last = text, _parse(text, self._path)
        assert last is not None
        return last[1]

    def add(self, state: State, **fields: Any) -> State:
        """Make a `Change` to the state just read, and return the new one once it is on disk."""
        changed, last = state.model_copy(update=state.after([Change(**fields)])), self._last
        if self._path:
            append_json_line(self._path, fields)
        if last and last[1] is state:  # Else a reader in another thread put an older one there.
            self._last = (last[0] + json.dumps(fields) + "\n" if self._path else ""), changed
        return changed


def _parse(text: str, path: Path) -> State:
    first, *lines = [parse_json(line, path) for line in text.splitlines()] or [None]
    check_format(first, "wwb-episode", 1, path)
    changes = [validate(Change, line, path) for line in lines]
    state = validate(State, validate(State, first, path).after(changes), path)
    # An episode on disk has a reference file, whose values are utilities.
    if not all(0 <= value <= 1 for value in state.observations.values()):
        raise ValueError(f"{path} holds a value outside [0, 1]")
    return state
