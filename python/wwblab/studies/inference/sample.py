"""The runs that count, grouped into cells, and what a method is shown of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import fdtrc

from wwbcore import Evidence, Space
from wwbcore._internal import CellMeans, LinearModel, Regression, regress
from wwblab.studies.factors import Flags, Floats, Integers, Runs
from wwblab.studies.schema import Schema

# A model's time grows with the cube of its runs, and repeats in other blocks count as other runs.
_MOST_BLOCKED_RUNS = 256


@dataclass(frozen=True, eq=False)
class Sample:
    """Finished runs of one response, on level codes.

    ``cells`` has the blocks in its model. Where they are confounded with some cells, a mean for
    every cell cannot tell the two apart, and ``unshifted`` takes the regression's word for it.
    """

    space: Space
    runs: Runs
    values: Floats
    counts: Integers | None = None
    variances: Floats | None = None
    blocks: tuple[Integers, ...] = ()
    centre: "Sample | None" = None
    """Centre points, which lend their pure error."""

    @classmethod
    def of(cls, schema: Schema, log: bool = False) -> "Sample":
        """Take every row of a schema."""
        response, space, runs = schema.responses[0], schema.space.core, schema.runs
        values, counts, log = response.values, response.counts, log or response.log
        squares = None if response.sds is None else np.nan_to_num(response.sds) ** 2
        if log and (wrong := values <= 0).any():
            raise ValueError(
                f"the logarithm needs values above 0, but {response.name} is "
                f"{values[wrong][0]:g} in row {schema.rows[wrong][0]}"
            )
        if log:  # The mean and variance of the logarithm of a log-normal.
            squares = None if squares is None else np.log1p(squares / values**2)
            values = np.log(values) - (0 if squares is None else squares / 2)
        variances = None if squares is None or counts is None else squares / counts
        return cls(space, runs, values, counts, variances, tuple(b.codes for b in schema.blocks))

    def at(self, chosen: Flags) -> "Sample":
        return replace(
            self,
            runs=self.runs[chosen],
            values=self.values[chosen],
            counts=None if self.counts is None else self.counts[chosen],
            variances=None if self.variances is None else self.variances[chosen],
            blocks=tuple(codes[chosen] for codes in self.blocks),
        )

    @cached_property
    def cells(self) -> CellMeans:
        return CellMeans(
            self.space, self.runs, self.values, self.counts, self.variances, self.blocks
        )

    @cached_property
    def regression(self) -> Regression:
        return regress(self.space, self.cells.weighted())

    @cached_property
    def main_effects(self) -> Regression:
        return Regression(LinearModel(self.space), self.cells.weighted())

    @cached_property
    def unshifted(self) -> CellMeans:
        """The cells, with the blocks' shifts taken out as far as they can be."""
        return self.cells if self.cells.connected else self.cells.unshifted(self.regression)

    @property
    def spans_blocks(self) -> bool:
        """Whether single runs of settings can be compared across blocks."""
        return bool(self.blocks and self.variances is None and self.cells.connected)

    @cached_property
    def lacks_blocks(self) -> bool:
        """Whether settings span blocks, but some were not run in all."""
        if not self.spans_blocks:
            return False
        tried = np.unique([self.cells.cell, *self.blocks], axis=1).shape[1]
        return bool(tried < len(self.cells) * len(self._block_rows))

    def scaled_by_blocks(self, logs: "Sample") -> "Sample":
        """Give each value as in the mean block, by the ratios that the same runs' logs show."""
        return replace(self, values=np.exp(logs.unshifted.adjusted) * logs.mean_ratio)

    @cached_property
    def unstretched(self) -> "Sample | None":
        """The same means with the scatter that is left, if blocks clearly stretch the effects.

        Each block is a line in the settings' means, as in Finlay and Wilkinson's regression.
        """
        if not self.spans_blocks or self.counts is not None or np.isin(self.values, [0, 1]).all():
            return None
        cells, block = self.cells, np.unique(self.blocks, return_inverse=True, axis=1)[1]
        size, dof = np.ptp(cells.means), len(block) - len(cells) - 2 * block.max()
        if not 0 < dof < cells.dof or size <= self.resolution:
            return None

        def centred(values: Floats, groups: Integers) -> Floats:
            return values - (np.bincount(groups, values) / np.bincount(groups))[groups]

        means = cells.means[cells.cell]
        x, y = (centred(values, block) / size for values in (means, self.values))
        slopes = np.bincount(block, x * y) / np.bincount(block, x * x).clip(1e-300)
        left = centred(y - slopes[block] * x, cells.cell)
        rest, before = max(float(left @ left), 1e-20), np.sum((cells.residuals / size) ** 2)
        gain = (before - rest) / (cells.dof - dof) / (rest / dof)
        if 2 * rest > before or fdtrc(cells.dof - dof, dof, gain) > 1e-3:
            return None
        return replace(self, values=means + size * left)

    @cached_property
    def mean_ratio(self) -> float:
        """Where the values are logarithms, the mean of the ratios by which the blocks multiply."""
        shifts = (self.values - self.unshifted.adjusted)[self._block_rows] if self.blocks else 0
        return float(np.mean(np.exp(shifts)))

    @cached_property
    def _block_rows(self) -> Integers:
        """A row of each combination of blocks."""
        return np.unique(self.blocks, return_index=True, axis=1)[1]

    @property
    def pure_error(self) -> tuple[float, int]:
        """The variance of repeats, and its degrees of freedom."""
        parts = [part.cells for part in (self, self.centre) if part]
        dof = sum(cells.dof for cells in parts)
        return sum(cells.scatter for cells in parts) / max(dof, 1), dof

    def evidence(self, most: int | None, margins: Floats | None = None, **fields: Any) -> Evidence:
        """Return what a method is shown. Past ``most`` runs, that is the mean of each setting."""
        runs, values, count = self.runs, self.values, len(self.runs)
        fields |= {"counts": self.counts, "variances": self.variances}
        if most is not None and count > (min(most, _MOST_BLOCKED_RUNS) if self.blocks else most):
            cells = self.unshifted
            order = np.argsort(np.unique(cells.cell, return_index=True)[1])
            runs, values, counts = cells.runs[order], cells.means[order], cells.counts[order]
            variances = cells.scatter / cells.dof / counts if cells.dof else None
            fields |= {"counts": counts, "variances": variances}
            if margins is not None:
                sums = [np.bincount(cells.cell, column) for column in margins.T]
                margins = (np.array(sums) / np.bincount(cells.cell)).T[order]
        elif self.blocks:  # With several kinds of block, each combination is one.
            _, first, group = np.unique(self.blocks, True, True, axis=1)
            fields["blocks"] = np.argsort(np.argsort(first))[group]  # Later rows renumber none.
        return Evidence.of(self.space, runs, values, margins=margins, **fields)

    def shifts_at(self, blocks: Sequence[Integers]) -> Floats | float:
        """Return the shift of other rows from their blocks, or 0 where no run here shares them."""
        if not blocks:
            return 0.0
        shifts = self.values - self.unshifted.adjusted
        both = np.hstack([self.blocks, blocks])
        ours, theirs = np.split(np.unique(both, axis=1, return_inverse=True)[1], [len(shifts)])
        size = both.shape[1]
        means = np.bincount(ours, shifts, size) / np.maximum(np.bincount(ours, minlength=size), 1)
        return np.asarray(means[theirs])

    @cached_property
    def resolution(self) -> float:
        """Differences below this are rounding errors of the arithmetic."""
        return float(1e-10 * np.ptp(self.values) + 1e-14 * np.abs(self.values).max())
