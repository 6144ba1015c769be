"""The roles that have been given so far."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies.factors import Floats, Integers
from wwblab.studies.phrases import flag
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.levels import Levels
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.table import Table, crossed, determines
from wwblab.studies.schema import CENTRE


@dataclass
class Roles:
    """The factors and blocks among some columns, and why the others are neither."""

    table: Table
    response: Floats
    """Each row's value of the first response, or NaN."""
    response_name: str
    factors: list[Levels] = field(default_factory=list)
    blocks: list[Levels] = field(default_factory=list)
    ignored: dict[Levels, str] = field(default_factory=dict)
    unclear: list[Levels] = field(default_factory=list)
    """Columns of which nothing settles whether they were chosen or measured."""
    notes: list[str] = field(default_factory=list)
    _cells: tuple[list[Levels], Integers] | None = None

    @property
    def rows(self) -> int:
        return len(self.table.lines)

    @property
    def cells(self) -> Integers:
        """The groups of rows that the factors and blocks do not tell apart."""
        columns = [*self.blocks, *self.factors]
        if self._cells is None or self._cells[0] != columns:
            grown = self._cells is not None and self._cells[0] == columns[:-1]
            parts = [self._cells[1], columns[-1].codes] if self._cells and grown else None
            self._cells = columns, crossed(parts or [c.codes for c in columns], self.rows)
        return self._cells[1]

    def explains(self, column: Levels) -> bool:
        """Tell whether a column differs between rows that would otherwise be repeats."""
        known = column.codes >= 0
        return not determines(self.cells[known], column.codes[known])

    def repeats(self) -> Integers:
        """Count the rows in each cell, without the centre points."""
        centre = np.any([np.zeros(self.rows), *(f.codes == CENTRE for f in self.factors)], axis=0)
        return np.unique(self.cells[~centre | centre.all()], return_counts=True)[1]

    def is_complete(self) -> bool:
        """Tell whether the factors make most of a grid, or an ablation, with a row to a cell."""
        repeats = self.repeats()
        if not self.factors or len(repeats) < 0.95 * repeats.sum():
            return False
        settings = crossed([factor.codes for factor in self.factors], self.rows).max() + 1
        grid = math.prod(len(factor.labels) for factor in self.factors)
        return 4 * int(settings) >= 3 * grid or self.is_ablation()

    def is_ablation(self) -> bool:
        """Tell whether a few settings, equally repeated, each have a neighbour one change away."""
        codes = [factor.codes for factor in self.factors]
        first = np.unique(crossed(codes, self.rows), return_index=True)[1]
        most = min(300, 1.5 * sum(len(factor.labels) - 1 for factor in self.factors) + 1)
        if not 2 <= len(first) <= most or np.ptp(self.repeats()) > 1 or self.repeats().max() > 5:
            return False
        runs = np.array(codes).T[first]
        return bool(((runs[:, None] != runs).sum(axis=2) == 1).any(axis=1).all())

    def is_replicated(self) -> bool:
        """Tell whether crossed factors have as many repeats each, which no block tells apart."""
        if self.blocks or len(repeats := self.repeats()) < 3 or np.ptp(repeats):
            return False
        pairs = combinations(self.factors, 2)
        return bool(repeats[0] > 1) and all(evidence.are_crossed(*pair, 0) for pair in pairs)

    def held_by(self, column: Levels) -> list[Levels]:
        """Return the other factors that never change while a column stays the same."""
        return [f for f in self.factors if f is not column and determines(column.codes, f.codes)]

    def note_repeats(self, column: Levels) -> None:
        self.notes.append(
            f"{column.name} differs between rows that count as repeats. If it matters, name it in "
            f"--factors, or pass {flag('block', column.name)} or --where."
        )

    def leaning(self, column: Levels) -> int:
        """Return 1 if a column is marked or named as a setting, -1 if as an outcome, or else 0."""
        name = column.name
        if column.column.marked or (vocabulary.is_setting(name) and column.numeric):
            return 1
        if not column.numeric and not evidence.is_switch(column):
            return 0
        if evidence.is_switch(column):  # Such as aux_loss.
            return -(vocabulary.words(name) in ("converged", "correct", "passed"))
        stem = _stem(name)
        if stem == _stem(self.response_name):
            return -1
        # Among f0 to f5, f1 is no score.
        alike = [other for other in self.table.names if other != name and _stem(other) == stem]
        return -(vocabulary.is_outcome(name) and all(map(vocabulary.is_outcome, alike)))

    def spare(self) -> list[Levels]:
        """Return the ignored columns that could be settings, so that the analysis checks them."""
        most = min(MAX_LEVELS, self.rows / 2)
        return [c for c in self.ignored if 1 < len(c.labels) <= most and self.leaning(c) >= 0]

    def refusal(self, columns: Sequence[Levels], problem: str) -> ValueError:
        """Ask for the role of some columns."""
        names, others = [c.name for c in columns], [factor.name for factor in self.factors]
        choices = []
        if all(column.numeric or len(column.labels) <= MAX_LEVELS for column in columns):
            choices.append(flag("factors", ",".join([*others, *names])) + " if it was chosen")
        if others:
            choices.append(flag("factors", ",".join(others)) + " if not")
        if evidence.recurs(first := columns[0]):
            kept = flag("where", f"{first.name}={first.labels[0]}")
            choices += [f"{kept} to keep some rows", flag("block", first.name)]
        advice = ", or ".join(choices)
        return ValueError(f"{self.table.source}: {first_few(names)} {problem}. Pass {advice}")


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return re.sub(r"\d+", "#", name.casefold())


def its_values(column: Levels) -> str:
    if (count := len(column.labels)) > 12:
        return f"it has {count:,} different values"
    return f"it has {count} values: {first_few([label or 'blank' for label in column.labels], 5)}"
