"""Least squares as an estimator, and runs of greatest leverage as its design."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from wwbcore._checks import Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Traits
from wwbcore._designs.best import is_searching, most_promising
from wwbcore._designs.variance import most_informative
from wwbcore._models.linear.cell_means import CellMeans
from wwbcore._models.linear.coding import LinearModel, chunks
from wwbcore._models.linear.selection import regress
from wwbcore._models.linear.textbook import LinearFit

MAX_RUNS = 1_000_000
_CANDIDATES = 4096
_MOST_DESIGN_COLUMNS = 256
# Prior precisions. Pairs are expected to be the smaller, so the first runs go to main effects.
_CONSTANT, _MAIN, _PAIR = 0.01, 0.1, 10.0


@dataclass(frozen=True)
class LeastSquares:
    """Main effects and the pairs that the runs support, with blocks and counts."""

    traits = Traits(reads_values=False, max_runs=MAX_RUNS)

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> LinearFit:
        # Squares of the values could overflow or vanish. Dividing by a power of two rounds nothing.
        unit = 2.0 ** math.frexp(abs(evidence.values).max())[1]
        space, values = evidence.space, evidence.values / unit
        variances = None if evidence.variances is None else evidence.variances / unit / unit
        blocks = () if evidence.blocks is None else (evidence.blocks,)
        cells = CellMeans(space, evidence.runs, values, evidence.counts, variances, blocks)
        regression = regress(space, cells.weighted())
        return LinearFit(evidence, cells, regression, unit=unit, saturated=not regression.dof)

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        space, taken = evidence.space, evidence.taken_runs
        coding = LinearModel(space)
        mains = coding.width
        if fit is not None and is_searching(evidence) and len(evidence.values) > mains:
            return most_promising(fit, evidence, count)
        if (mains - 1) ** 2 <= 4 * _MOST_DESIGN_COLUMNS:
            paired = LinearModel(space, tuple(combinations(range(space.n_factors), 2)))
            coding = paired if paired.width <= _MOST_DESIGN_COLUMNS else coding
        precision = np.diag([_CONSTANT] + [_MAIN] * (mains - 1) + [_PAIR] * (coding.width - mains))
        for part in chunks(len(taken), coding.width):
            rows = coding.rows(taken[part])
            precision += rows.T @ rows
        candidates = evidence.rng.permutation(evidence.sample(max(_CANDIDATES, count)))
        candidates = evidence.likely(candidates, count)
        rows = coding.rows(candidates)
        solved = rows @ np.linalg.inv(precision)
        leverages = np.sum(solved * rows, axis=1)
        return candidates[most_informative(count, leverages, lambda pick: solved @ rows[pick], 1.0)]
