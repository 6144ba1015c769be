"""The state of an episode, kept as JSON Lines: how it started, then a line for each change.

A line counts once its newline is written, so a change is atomic and readers need no lock. Adding a
line is several times quicker than replacing a file.
"""

from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from wwblab._files import parse_json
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

    def after(self, *changes: "Change") -> Self:
        """Return the state that these changes leave."""
        bought = [pair for change in changes for pair in change.bought.items()]
        tables = (change.submission for change in changes if change.submission is not None)
        fields = {
            "observations": self.observations | dict(bought),
            "credits_remaining": self.credits_remaining - len(bought),
            "submission": next(tables, self.submission),
        }
        return self.model_copy(update=fields)


class Change(Stored):
    bought: dict[str, float] = Field(default_factory=dict)
    submission: list[float] | None = None


@lru_cache(maxsize=4)
def parse_state(text: str, path: Path) -> State:
    """Return the state that the whole lines of a file add up to."""
    first, *lines = text.split("\n")[:-1] or ["null"]
    check_format(start := parse_json(first, path), "wwb-episode", 1, path)
    changes = (_change(line, path) for line in lines)
    state = validate(State, vars(validate(State, start, path).after(*changes)), path)
    # An episode on disk has a reference file, whose values are utilities.
    if not all(0 <= value <= 1 for value in state.observations.values()):
        raise ValueError(f"{path} holds a value outside [0, 1]")
    return state


@lru_cache(maxsize=4096)
def _change(line: str, path: Path) -> Change:
    return validate(Change, parse_json(line, path), path)
