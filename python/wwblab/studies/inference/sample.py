"""The runs that count, grouped into cells, with the regression that every analysis leans on."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wwbcore import Space
from wwbcore._internal import CellMeans, Regression, observations_of, regress
from wwblab.studies.factors import Floats, Integers, Runs


class Sample:
    """Finished runs of one response, on level codes.

    ``cells`` has the blocks in its model. Where they are confounded with some cells, a mean for
    every cell cannot tell the two apart, and ``unshifted`` takes the regression's word for it.
    """

    def __init__(
        self,
        space: Space,
        runs: Runs,
        values: Floats,
        counts: Integers | None = None,
        variances: Floats | None = None,
        blocks: Sequence[Integers] = (),
    ) -> None:
        self.space, self.runs, self.values, self.blocks = space, runs, values, blocks
        self.counts, self.variances = counts, variances
        self.cells = CellMeans(space, runs, values, counts, variances, blocks)

    @property
    def constrained(self) -> bool:
        return bool(self.space.forbidden or self.space.rules)

    @cached_property
    def regression(self) -> Regression:
        return regress(self.space, observations_of(self.cells, self.runs, self.values, self.blocks))

    @cached_property
    def unshifted(self) -> CellMeans:
        """The cells, with the blocks' shifts taken out as far as they can be."""
        if self.cells.connected:
            return self.cells
        values = self.values - self.regression.offsets
        return CellMeans(self.space, self.runs, values, self.counts, self.variances)

    @cached_property
    def resolution(self) -> float:
        """Differences below this are rounding errors of the arithmetic."""
        return float(1e-11 * np.ptp(self.values) + 1e-15 * np.abs(self.values).max())
