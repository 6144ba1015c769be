"""A task: a complete table of outcomes, and what is known about it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore import Rule, Space, representatives
from wwblab.catalog._builtin import track_of

# Utilities this close count as equal: another BLAS moves the last digits.
ROUNDING = 1e-9


class Factor(NamedTuple):
    """A choice. ``name`` is what the workflow's code calls it."""

    name: str
    description: str


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A utility for each of the ``2**n_factors`` masks. In a catalog, each lies in [0, 1].

    ``source`` names the data, which several tasks may share. ``card`` holds what an agent may be
    shown (``source_name``, ``utility``, ``data``, ``source_code``), and ``provenance`` what it
    may not (library versions, the recipe of a generated task). ``file`` is the reference it was
    read from.

    With a ``space``, the table has that space's cells in C order. Agents cannot play such a task.
    """

    name: str
    family: str
    source: str
    table: NDArray[np.float64]
    factors: tuple[Factor, ...]
    rules: tuple[Rule, ...] = ()
    native_metric: str | None = None
    native_values: NDArray[np.float64] | None = None
    prediction_hashes: tuple[str, ...] | None = None
    card: Mapping[str, Any] = field(default_factory=dict)
    provenance: Mapping[str, Any] = field(default_factory=dict)
    file: Path | None = None
    space: Space | None = None

    @property
    def n_factors(self) -> int:
        return len(self.factors)

    @property
    def track(self) -> str:
        """``four``, ``paired`` or ``added`` for the benchmark's tasks, else ``custom``."""
        return "custom" if self.space else track_of(self.name, self.n_factors)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """What a method may assume of every value, and so what its estimates are clipped to.

        It is None if the table leaves [0, 1]. It is also None if the table was scaled by its own
        extremes, as ``provenance["bounded"] = False`` says: bounds would give those away.
        """
        table = np.asarray(self.table)
        within = table.min() >= -ROUNDING and table.max() <= 1 + ROUNDING
        return (0.0, 1.0) if within and self.provenance.get("bounded") is not False else None

    @property
    def digest(self) -> str:
        """A SHA-256 of the name and the table, whatever the layout of the file they came from."""
        values = np.asarray(self.table, dtype="<f8").tobytes()
        if space := self.space:
            factors = [
                (f.low, f.high, f.ordered, f.integer, getattr(f, "log", None))
                for f in space.factors
            ]
            rules = [(rule.factor, rule.when) for rule in space.rules]
            values += json.dumps([factors, rules, space.forbidden]).encode()
        return hashlib.sha256(self.name.encode() + b"\0" + values).hexdigest()

    def __repr__(self) -> str:
        return f"<Task {self.name}: {self.family}, {self.n_factors} factors>"


def each_task(tasks: Iterable[Task] | Mapping[str, Task]) -> Iterable[Task]:
    """Accept a whole catalog where tasks are wanted: iterating over it would give their names."""
    if isinstance(tasks, Task):
        raise ValueError("tasks must be a list, such as [task]")
    return tasks.values() if isinstance(tasks, Mapping) else tasks


def obeys(table: NDArray[np.float64], rule: Rule) -> bool:
    """Tell whether the masks that ``rule`` makes equivalent have the same utility."""
    classes = representatives(len(table).bit_length() - 1, [rule])
    return bool(np.abs(table - table[classes]).max() <= ROUNDING)


def mask_texts(n_factors: int, space: Space | None = None) -> list[str]:
    """Return every mask as text, in table order. In a space, commas part the level codes."""
    if space:
        return [",".join(map(str, run)) for run in product(*map(range, space.levels))]
    return [format(mask, f"0{n_factors}b") for mask in range(2**n_factors)]
