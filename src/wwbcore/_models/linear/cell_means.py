"""Runs grouped into cells: the model with a mean for each cell, and a shift for each block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Masks, Runs
from wwbcore._models.linear.blocks import BlockShifts, indicators
from wwbcore._models.linear.regression import Regression, WeightedRuns
from wwbcore._space.runs import keys_of
from wwbcore._space.space import Space


class CellMeans:
    """The distinct runs in ascending order. Runs that the rules make equal are one cell.

    Parameters
    ----------
    counts, variances : arrays, optional
        Where values are means: the repeats behind each, and the variance of each mean.
    blocks : list of arrays
        Each kind of block, as a number for each run.

    Attributes
    ----------
    runs, means, counts : arrays
        For each cell: the lowest run that was made, its mean free of shifts, and its repeats.
    cell, adjusted, weights : arrays
        For each of the given runs: its cell, its value free of shifts, and its repeats.
    scatter, dof : numbers
        The sum of squares that is pure error, and its degrees of freedom.
    """

    def __init__(
        self,
        space: Space,
        runs: Runs,
        values: Floats,
        counts: Masks | None = None,
        variances: Floats | None = None,
        blocks: Sequence[Masks] = (),
    ) -> None:
        self.space, self._given = space, (runs, values, counts, variances, blocks)
        self.weights = np.ones(len(values)) if counts is None else counts.astype(float)
        order = np.argsort(keys_of(runs), kind="stable")
        self._keys, first, cell = np.unique(
            keys_of(space.canonical(runs))[order], return_index=True, return_inverse=True
        )
        self._first = order[first]
        self.cell = cell[np.argsort(order)]
        self.runs, self.counts = runs[self._first], np.bincount(self.cell, self.weights)
        self.adjusted, self.shifts = values, None
        self.means, residuals = self._centred(values)
        self.dof = len(values) - len(self)
        if len(blocks):
            self.shifts = self._fit_blocks(blocks, residuals)
            shifts = indicators(blocks) @ self.shifts.values
            self.adjusted = values - (shifts - np.average(shifts, weights=self.weights))
            self.means, residuals = self._centred(self.adjusted)
            self.dof -= self.shifts.rank
        self.residuals = residuals
        self.scatter = float(self.weights @ residuals**2)
        if counts is not None and variances is not None:
            self.scatter += float(np.sum((counts - 1) * counts * variances))
            self.dof += int(np.sum(counts - 1))

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def connected(self) -> bool:
        """Whether no difference between cells is confounded with blocks."""
        return self.shifts is None or self.shifts.connected

    def holding(self, runs: Runs) -> Masks:
        """Return the cell that holds each run, or -1 where none does."""
        wanted = keys_of(self.space.canonical(runs))
        found = np.searchsorted(self._keys, wanted).clip(max=len(self) - 1)
        return np.where(self._keys[found] == wanted, found, -1)

    def contrast_variance(self, contrasts: Any) -> Floats:
        """Return the variance of sparse weighted sums of connected means, in the mean block."""
        unblocked = contrasts.power(2) @ (1 / self.counts)
        if self.shifts is None:
            return unblocked
        mean_block = self.counts @ self._shares / self.counts.sum()
        loads = (contrasts @ self._shares).toarray() - np.outer(contrasts.sum(axis=1), mean_block)
        return self.shifts.contrast_variance(unblocked, loads).within

    def weighted(self) -> WeightedRuns:
        """Return the means where blocks can be taken out of them, else the runs themselves."""
        if self.connected:
            return WeightedRuns(self.runs, self.means, self.counts.astype(float))
        runs, values, _, _, blocks = self._given
        return WeightedRuns(runs, values, self.weights, blocks)

    def unshifted(self, regression: Regression) -> CellMeans:
        """Where cells cannot tell the shifts, take them out as a regression on `weighted` does."""
        if self.connected:
            return self
        runs, values, counts, variances, _ = self._given
        return CellMeans(self.space, runs, values - regression.offsets, counts, variances)

    def _centred(self, values: Floats) -> tuple[Floats, Floats]:
        # Measured from a run of the cell, so that equal repeats have no scatter at all.
        offsets = values - values[self._first][self.cell]
        steps = np.bincount(self.cell, self.weights * offsets) / self.counts
        return values[self._first] + steps, offsets - steps[self.cell]

    def _fit_blocks(self, blocks: Sequence[Masks], residuals: Floats) -> BlockShifts:
        from scipy import sparse

        marks = indicators(blocks)
        members = sparse.csr_array((self.weights, (self.cell, np.arange(len(self.cell)))))
        together = members @ marks
        self._shares = sparse.csr_array(together.multiply(1 / self.counts[:, None]))
        return BlockShifts(
            blocks,
            (marks.T @ marks.multiply(self.weights[:, None])).tocsr(),
            together.T.tocsr(),
            self._shares,
            (self.weights * residuals) @ marks,
        )
