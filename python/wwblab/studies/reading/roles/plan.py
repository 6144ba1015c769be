"""The plan that some factors make: whether they are crossed, complete or replicated."""

import math

import numpy as np

from wwblab.studies.factors import Floats
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, cells_of, crossed, determines
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.evidence import CROSSED, has_levels


class Plan:
    """The factors so far, and the cells of rows that neither they nor the blocks tell apart."""

    def __init__(
        self, table: Table, response: Floats, blocks: list[Column], factors: list[Column]
    ) -> None:
        self.table, self.response, self.blocks = table, response, blocks
        self.factors: list[Column] = []
        self.levels: list[int] = []
        self.settings, self.cells = cells_of([], len(table)), cells_of(blocks, len(table))
        self.crossed, self.complete, self.replicated = True, False, False
        self.leanings = {c: evidence.leaning(c, table) for c in table.having("", "factor")}
        for factor in factors:
            self.add(factor)

    def add(self, column: Column) -> None:
        """A plan is complete with a row to a cell, and replicated with as many in each."""
        column.role, rows = "factor", len(self.table)
        twin = any(has_levels(f) and determines(f.codes, column.codes) for f in self.factors)
        self.factors.append(column)
        if twin:  # It makes no new cell, so the plan is as whole as it was.
            return
        self.levels = levels = [*self.levels, len(column.labels)]
        self.settings = crossed([self.settings, column.codes], rows)
        self.cells = crossed([self.cells, column.codes], rows)
        repeats, first = np.bincount(self.cells), np.unique(self.settings, return_index=True)[1]
        # In an ablation, each of a few settings has a neighbour that is one change away.
        few = 2 <= len(first) <= min(300, 1.5 * (sum(levels) - len(levels)) + 1)
        if planned := few and all(map(has_levels, self.factors)):
            runs = np.transpose([factor.codes[first] for factor in self.factors])
            planned = ((runs[:, None] != runs).sum(axis=2) == 1).any(axis=1).all()
        planned = (planned or 4 * len(first) >= 3 * math.prod(levels)) and has_levels(column)
        self.crossed &= len(levels) == 1 or evidence.imbalance(column, self.factors[:-1]) < CROSSED
        fraction = self.crossed and len(levels) > 2
        self.complete = (planned or fraction) and len(repeats) >= 0.95 * rows
        self.complete |= len(levels) > 1 and all(map(evidence.is_axial, self.factors))
        even = len(repeats) > 2 and 1 < repeats.min() == repeats.max()
        self.replicated = even and (self.crossed or planned)

    @property
    def whole(self) -> bool:
        """Whether it leaves no room for a further setting. One factor is often even by chance."""
        return self.complete or (self.replicated and len(self.levels) > 1)

    def explains(self, column: Column) -> bool:
        """Tell whether a column differs between rows that would otherwise be repeats."""
        return not determines(self.cells[column.codes >= 0], column.codes[column.codes >= 0])


def held_by(column: Column, others: list[Column]) -> list[Column]:
    """Return those that never change while a column stays the same."""
    return [each for each in others if each is not column and determines(column.codes, each.codes)]
