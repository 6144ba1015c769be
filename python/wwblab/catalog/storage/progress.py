"""The finished configurations of a task that is still being computed."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from wwblab._files import append_json_line, read_json_lines
from wwblab.catalog.storage.formats import PROGRESS, Versioned, parse


class Cell(BaseModel):
    """The outcome of one configuration."""

    native_value: FiniteFloat
    utility: FiniteFloat | None = None  # a user's score is put on a scale only at the end
    second_opinion: FiniteFloat | None = None  # the native value, computed by other code
    prediction_sha256: str | None = None
    wall_seconds: float = 0.0
    warnings: list[str] = []


class ProgressLine(Versioned):
    """One line of a progress file: some cells by mask, and what computed them."""

    # JSON has no integer keys, so the masks need converting.
    model_config = ConfigDict(strict=False)

    cells: dict[int, Cell]
    libraries: dict[str, str] = Field(default_factory=dict)
    code_sha256: str | None = None


class Progress:
    """Cells by mask, also kept in ``folder`` if there is one.

    ``identity`` is whatever gives the masks their meaning. It is part of the file's name, so a
    task that was redefined starts afresh and overwrites nothing.
    """

    def __init__(self, name: str, n_factors: int, folder: Path | None, identity: str) -> None:
        tag = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.name, self.n_factors = name, n_factors
        self.path = folder / PROGRESS / f"{name}.{tag}.jsonl" if folder else None
        self.cells: dict[int, Cell] = {}
        self.latest = ProgressLine(cells={})
        if self.path and self.path.exists():
            for line in read_json_lines(self.path):
                self._remember(parse(ProgressLine, line, self.path))

    @property
    def pending(self) -> list[int]:
        return [mask for mask in range(2**self.n_factors) if mask not in self.cells]

    @property
    def complete(self) -> bool:
        return len(self.cells) == 2**self.n_factors

    def in_order(self) -> list[Cell]:
        return [self.cells[mask] for mask in range(2**self.n_factors)]

    def add(self, entry: ProgressLine) -> None:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            append_json_line(self.path, entry.model_dump(mode="json", exclude_none=True))
        self._remember(entry)

    def discard(self) -> None:
        self.cells = {}
        if self.path:
            self.path.unlink(missing_ok=True)

    def _remember(self, entry: ProgressLine) -> None:
        if stray := [mask for mask in entry.cells if not 0 <= mask < 2**self.n_factors]:
            raise ValueError(f"{self.path} holds the mask {stray[0]}, which the task does not have")
        self.cells |= entry.cells
        self.latest = entry
