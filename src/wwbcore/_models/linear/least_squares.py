"""Least squares as an estimator, and runs of greatest leverage as its design."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Traits
from wwbcore._designs.best import is_searching, most_promising
from wwbcore._designs.variance import most_informative
from wwbcore._models.linear.cell_means import CellMeans
from wwbcore._models.linear.coding import LinearModel, chunks
from wwbcore._models.linear.regression import Regression
from wwbcore._models.linear.selection import regress, weighted_runs

MAX_RUNS = 1_000_000
_CANDIDATES = 4096
_MOST_DESIGN_COLUMNS = 256
# Prior precisions. Pairs are expected to be the smaller, so the first runs go to main effects.
_CONSTANT, _MAIN, _PAIR = 0.01, 0.1, 10.0


class LinearFit(Fit):
    """A regression on the cells' means. Its uncertainty includes what the model lacks."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        # Squares of the values could overflow or vanish. Dividing by a power of two rounds nothing.
        self._unit = 2.0 ** math.frexp(abs(evidence.values).max())[1]

    def means_at(self, runs: Runs) -> Floats:
        return self._unit * self._regression.predict(runs)

    def stds_at(self, runs: Runs) -> Floats:
        coding = self._regression.coding
        parts = (coding.rows(runs[part]) for part in chunks(len(runs), coding.width))
        stds = [np.linalg.norm(rows @ self._root, axis=1) for rows in parts]
        return self._unit * np.concatenate(stds)

    def intervals_at(self, runs: Runs, level: float, noisy: Any) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        of_one_run = np.where(noisy, max(self._unit * self._variance**0.5, self.noise), 0)
        multiple = stdtrit(max(self._regression.dof, 1), (1 + level) / 2)
        means, half_widths = (
            self.means_at(runs),
            multiple * np.hypot(self.stds_at(runs), of_one_run),
        )
        return means - half_widths, means + half_widths

    def draws_at(self, runs: Runs, count: int) -> Floats:
        random, regression = np.random.default_rng(self.evidence.seed), self._regression
        errors = self._root @ random.normal(size=(self._root.shape[1], count))
        return self._unit * regression.predict(runs, regression.coefficients[:, None] + errors).T

    @property
    def noise(self) -> float:
        cells = self._fitted[0]
        return self._unit * float(
            np.sqrt(cells.scatter / cells.dof if cells.dof else self._variance)
        )

    @cached_property
    def held_out(self) -> Floats:
        cells, regression = self._fitted
        if not cells.connected:
            unshifted = regression.data.values - regression.offsets
            return self._unit * (unshifted - regression.held_out_errors())
        return self._unit * (cells.means - regression.held_out_errors())[cells.cell]

    @property
    def parameters(self) -> dict[str, Any]:
        return {"noise": self.noise, "pairs": list(map(list, self._regression.coding.pairs))}

    @cached_property
    def _fitted(self) -> tuple[CellMeans, Regression]:
        known, space = self.evidence, self.space
        blocks = () if known.blocks is None else (known.blocks,)
        values, unit = known.values / self._unit, self._unit
        variances = None if known.variances is None else known.variances / unit / unit
        cells = CellMeans(space, known.runs, values, known.counts, variances, blocks)
        return cells, regress(space, weighted_runs(cells))

    @property
    def _regression(self) -> Regression:
        return self._fitted[1]

    @cached_property
    def _variance(self) -> float:
        # A fit that leaves nothing over says nothing of its errors, so all the spread stands in.
        regression = self._regression
        return regression.variance if regression.dof else float(np.var(regression.data.values))

    @cached_property
    def _root(self) -> Floats:
        """A root of the coefficients' covariance. Undetermined ones may be as large as any."""
        within, _, unknown = self._regression.roots
        spread = np.std(self._regression.data.values)
        return np.hstack([within * self._variance**0.5, unknown * spread])


@dataclass(frozen=True)
class LeastSquares:
    """Main effects and the pairs that the runs support, with blocks and counts."""

    traits = Traits(reads_values=False, max_runs=MAX_RUNS)

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> LinearFit:
        return LinearFit(evidence)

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
