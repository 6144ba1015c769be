"""The evidence that a set of columns are the settings, in the terms that `weights` multiplies.

Settings are crossed with each other or drawn independently, and together they tell the rows apart.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, compress

import numpy as np
from scipy import special

from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, cells_of, determines
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.clues import Clues, clues_of
from wwblab.studies.reading.roles.context import Context

_SURELY_PLANNED = -np.log(1e-7)


class Candidates:
    """Columns that may be settings. Each has recurring ``levels``, ``names``, or else a range.

    Those that are ``settled`` are in every set. ``shared`` has what each two predict of each
    other beyond chance, with the response last.
    """

    def __init__(
        self, table: Table, response: Floats, blocks: list[Column], columns: list[Column]
    ) -> None:
        def each(test: Callable[[Column], bool]) -> Flags:
            return np.array(list(map(test, columns)))

        self.columns, self._rows, context = columns, len(table), Context(columns, response)
        self.levels, self.names = each(evidence.has_levels), each(evidence.holds_names)
        self._dependence = found = context.dependence
        self.shared = (found.shares - found.chance).clip(max=1)
        among = zip(columns, context.clues(), strict=True)
        own = [clues_of(column, table, context.runs) | clues for column, clues in among]
        self.clue_names = [*dict.fromkeys(name for clues in own for name in clues)]
        self.clues = np.array([[x.get(name, 0) for name in self.clue_names] for x in own], float)
        self._cross(context.guards)

        # A sum of random keys stands for a row's levels in any set of columns.
        keys = np.random.default_rng(0).integers(2**56, size=(len(columns) + 1, len(table) + 1))
        codes = [*(column.codes for column in columns), cells_of(blocks, len(table))]
        self._keys = np.take_along_axis(keys, np.array(codes), axis=1)

        given = each(lambda c: c.role == "factor") | (each(lambda c: c.marked) & ~self.names)
        self._systems = self.names & [not clues.get("ids") for clues in own]
        self._descriptive = ~(given | each(evidence.is_switch))
        self._swept = each(evidence.is_swept)
        # No clue counts against a star of axial runs, words that turn a setting off, or a balance
        # that chance would all but never give.
        even = np.flatnonzero(self.levels & each(evidence.is_even) & (len(table) >= 8))
        axial = each(evidence.is_axial)
        turning = compress(context.guards, each(evidence.looks_chosen))
        words = {c for c in turning if c and not (c.numeric or evidence.leaning(c, table) < 0)}
        self._star = axial.sum() > 1
        self.settled = given | (axial & self._star) | each(words.__contains__)
        self.settled[even] |= self._balance(even, 1e-4) > _SURELY_PLANNED

    def _cross(self, guards: list[Column | None]) -> None:
        """Tabulate each two columns of levels, unless they have to do with one guard."""
        self._chi_squared, self._dof, self._nested = np.zeros((3, len(guards), len(guards)))
        few = [(at, column) for at, column in enumerate(self.columns) if self.levels[at]]
        for (i, coarse), (j, fine) in combinations(sorted(few, key=lambda x: len(x[1].labels)), 2):
            if (guards[i] or coarse) is not (guards[j] or fine):
                pair = [i, j], [j, i]
                self._chi_squared[pair], self._dof[pair] = evidence.chi_squared(coarse, fine)
                self._nested[pair] = determines(fine.codes, coarse.codes)

    def is_redundant(self, chosen: Flags) -> bool:
        """Tell whether some names among the columns leave another of them nothing to say."""
        taken, names = [*compress(self.columns, chosen)], chosen & self.names
        return any(evidence.held_by(column, taken) for column in compress(self.columns, names))

    def terms(self, chosen: Flags) -> Clues:
        """Return the sum of some columns' clues, and what they show together."""
        terms = dict(zip(self.clue_names, chosen @ self.clues, strict=True))
        at = np.flatnonzero(chosen)
        terms["rows told apart"] = len(self._repeats([*at, -1])) / self._rows
        if not len(at):
            return terms | {"no column": 1}
        levels, ranges = self.levels[at], ~(self.levels | self.names)[at]
        shared, both = self.shared[np.ix_(at, at)].clip(0), np.outer(levels, levels)
        total, predicted = self._dependence.among(at)
        # Among nearly as many columns as runs, chance hides any dependence.
        room = max(1 - 1.5 * len(chosen) / self._dependence.runs, 0)
        counted, own = len(at) == 1 and terms.get("row numbers", 0), self.shared[at[0]]
        described = max(self._descriptive[at].sum(), len(at) == 1)
        terms |= {
            "lone column": len(at) == 1,
            "lone sweep": len(at) == 1 and self._swept[at[0]] and not counted,
            "lone count that matters": counted * max(own[-1], own.sum() / len(chosen)),
            "every column": chosen.all() * min(len(at) / 5, 1),
            "any range": ranges.any(),
            "beside names": self.names[at].any() * (len(at) - 1),
            "in place of names": self._systems[~chosen].any() * described,
            "dependence": np.sum(shared[~both] ** 2) / 2,
            "dependence of levels": room * np.sum((shared * both).max(axis=1) ** 2),
            "total correlation": room * total * ranges.any(),
            "predicted by the rest": room * np.clip((predicted - 0.3) / 0.6, 0, 1),
        }
        if levels.any():
            terms |= self._of_plan(at[levels], len(at), self._repeats(at))
        return terms

    def _of_plan(self, at: Integers, count: int, repeats: Integers) -> Clues:
        """Say how planned the columns of levels look, and how much they leave to the others."""
        others, sizes = count - len(at), np.log([len(self.columns[i].labels) for i in at])
        cells, settings = self._repeats([*at, -1]), len(self._repeats(at))
        filled = (np.log(settings) - sizes.max()) / (sizes.sum() - sizes.max() or np.inf)
        grid, apart = np.clip(filled, 0, 1) * _evenness(cells), len(cells) / self._rows
        # Small counts often balance exactly, so the statistic has a floor.
        crossed, pairs = self._balance(at, 0.2 / self._rows**0.5), np.ix_(at, at)
        exact = (self._chi_squared[pairs].sum(axis=1) < 1e-9) & self._dof[pairs].any(axis=1)
        orthogonal = np.sum((abs(self._dependence.correlations[pairs]) > 1e-9).sum(axis=1) == 1)
        planned = 1 if repeats.min() > 1 else exact.mean() * (not others)
        return {
            "crossed": np.clip((crossed - 1) / 4, 0, 1).sum(),
            "orthogonal": orthogonal * (len(at) > 1) * min(self._rows / 12, 1),
            "nested": self._nested[pairs].any(axis=1).sum() / 2,
            "grid": grid,
            "whole grid": grid**4,
            "even repeats": planned * _evenness(repeats) ** 3 * min((len(repeats) - 1) / 4, 1),
            "others beside crossed levels": others * np.clip((crossed.max() - 2) / 6, 0, 1),
            "others beside a whole grid": others * max(grid**4 * min(settings / 6, 1), self._star),
            "others beside levels that tell": others * apart**2 / len(at) ** 0.5,
        }

    def _balance(self, at: Integers, floor: float) -> Floats:
        """Return -log of the chance that each column is crossed so evenly with the others."""
        dof, off = (each[np.ix_(at, at)].sum(axis=1) for each in (self._dof, self._chi_squared))
        return -np.log(special.chdtr(np.fmax(dof, 1), off + floor * dof) + 1e-30) * (dof > 0)

    def _repeats(self, places: Sequence[int] | Integers) -> Integers:
        """Count the rows of each combination of levels. The blocks have the place -1."""
        return np.unique(self._keys[places].sum(axis=0), return_counts=True)[1]


def _evenness(repeats: Integers) -> float:
    return np.bincount(repeats).max() / len(repeats)
