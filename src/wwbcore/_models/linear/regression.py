"""Weighted least squares on main effects, some pairs and blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Masks, Runs
from wwbcore._models.linear.blocks import (
    BlockShifts,
    ContrastVariance,
    indicators,
    root_of,
    split_range,
)
from wwbcore._models.linear.coding import LinearModel, chunks


@dataclass(frozen=True, eq=False)
class WeightedRuns:
    """What a regression is fitted to. A run's variance is inversely proportional to its weight."""

    runs: Runs
    values: Floats
    weights: Floats
    blocks: Sequence[Masks] = ()


class Regression:
    """The shortest least-squares fit. A *contrast* is a row of weights on its coefficients.

    Attributes
    ----------
    coefficients : array
        One for each column of the coding. The constant includes the blocks' mean shift.
    residuals, offsets : arrays
        For each run: what is left unexplained, and the shift of its blocks.
    dof, variance : numbers
        The residuals' degrees of freedom and mean square.
    """

    def __init__(self, coding: LinearModel, data: WeightedRuns) -> None:
        self.coding, self.data = coding, data
        self._marks: Any = indicators(data.blocks) if len(data.blocks) else np.empty((0, 0))
        gram = sum(rows.T @ (rows * data.weights[part, None]) for part, rows in self._rows())
        self._inverse, self._null = split_range(np.asarray(gram), data.weights.sum() / 10)
        self.dof = len(data.values) - coding.width + self._null.shape[1]
        self.shifts: BlockShifts | None = None
        if len(data.blocks):
            self.shifts = self._fit_blocks()
            self.dof -= self.shifts.rank
        # A large common part would cost the differences their precision.
        level = np.median(data.values)
        coefficients, offsets, residuals = self.solve((data.values - level)[:, None])
        self.coefficients, self.offsets = coefficients[:, 0], offsets[:, 0]
        self.coefficients[0] += level
        self.residuals = residuals[:, 0]
        self.variance = float(data.weights @ self.residuals**2) / max(self.dof, 1)

    def solve(self, columns: Floats) -> tuple[Floats, Floats, Floats]:
        """Fit ``(runs, k)`` other responses: return coefficients, blocks' shifts and residuals."""
        coefficients, residuals = self._without_blocks(columns)
        if self.shifts is None:
            return coefficients, np.zeros(columns.shape), residuals
        weights = self.data.weights
        offsets = self._marks @ (
            self.shifts.inverse @ (self._marks.T @ (weights[:, None] * residuals))
        )
        offsets -= np.average(offsets, axis=0, weights=weights)
        coefficients, residuals = self._without_blocks(columns - offsets)
        return coefficients, offsets, residuals

    def predict(self, runs: Runs, coefficients: Floats | None = None) -> Floats:
        """Return the fitted value of each run, free of shifts."""
        chosen = self.coefficients if coefficients is None else coefficients
        parts = chunks(len(runs), self.coding.width)
        return np.concatenate([self.coding.rows(runs[part]) @ chosen for part in parts])

    def unblocked(self, contrasts: Floats) -> Floats:
        """Return the variance that each of ``(k, width)`` contrasts would have without blocks."""
        return np.sum(contrasts @ self._inverse * contrasts, axis=1).clip(min=0)

    def contrast_variance(self, contrasts: Floats) -> ContrastVariance:
        """Return the variance of each contrast. The constant is that of the mean block."""
        if self.shifts is None:
            return ContrastVariance(self.unblocked(contrasts), np.zeros(len(contrasts)))
        return self.shifts.contrast_variance(self.unblocked(contrasts), contrasts @ self._loads)

    def undetermined(self, contrasts: Floats) -> Floats:
        """Return the squared length of each contrast's part on which the runs say nothing."""
        lost = np.sum((contrasts @ self._null) ** 2, axis=1)
        return lost * (lost > 1e-9 * np.sum(contrasts**2, axis=1))

    @cached_property
    def roots(self) -> tuple[Floats, Floats, Floats]:
        """Roots of the coefficients' covariance within blocks and between them, as multiples of
        those two standard deviations; and a basis of what the runs do not determine."""
        covariance, between = self._inverse, self._null[:, :0]
        if self.shifts is not None:
            covariance = covariance + self._loads @ self.shifts.inverse @ self._loads.T
            between = self._loads @ self.shifts.between_root
        return root_of(covariance), between, self._null

    @cached_property
    def leverages(self) -> Floats:
        """How much of its own fitted value each run decides."""
        found = []
        spread = None if self.shifts is None else self._spill @ self.shifts.inverse
        for part, rows in self._rows():
            own = np.sum(rows @ self._inverse * rows, axis=1)
            if self.shifts is not None and spread is not None:
                # The square of (marks - rows @ spill), expanded so that the marks stay sparse.
                marks = self._marks[part]
                own += self.shifts.inverse.squares(marks)
                own += np.sum(
                    (rows @ (spread @ self._spill.T) - 2 * marks @ spread.T) * rows, axis=1
                )
            found.append(own)
        return self.data.weights * np.concatenate(found)

    def held_out_errors(self) -> Floats:
        """Return each value less its prediction from the other runs."""
        slack, values = 1 - self.leverages, self.data.values - self.offsets
        # A run that alone decides a coefficient can only be predicted by the others' mean.
        alone = (values - values.mean()) * len(values) / max(len(values) - 1, 1)
        return np.where(slack > 1e-8, self.residuals / slack.clip(min=1e-8), alone)

    def _rows(self) -> Iterator[tuple[slice, Floats]]:
        parts = list(chunks(len(self.data.runs), self.coding.width + self._marks.shape[1]))
        if len(parts) == 1:
            return iter([(parts[0], self._matrix)])
        return ((part, self.coding.rows(self.data.runs[part])) for part in parts)

    @cached_property
    def _matrix(self) -> Floats:
        return self.coding.rows(self.data.runs)

    def _without_blocks(self, columns: Floats) -> tuple[Floats, Floats]:
        weighted = columns * self.data.weights[:, None]
        coefficients = self._inverse @ sum(rows.T @ weighted[part] for part, rows in self._rows())
        return coefficients, columns - np.vstack([rows @ coefficients for _, rows in self._rows()])

    def _fit_blocks(self) -> BlockShifts:
        data = self.data
        weighted = self._marks.multiply(data.weights[:, None]).tocsr()
        together = np.asarray(sum(weighted[part].T @ rows for part, rows in self._rows())).T
        self._spill = self._inverse @ together
        self._loads = self._spill.copy()
        self._loads[0] -= data.weights @ self._marks / data.weights.sum()
        residuals = self._without_blocks((data.values - np.median(data.values))[:, None])[1]
        gram = (self._marks.T @ weighted).tocsr()
        return BlockShifts(data.blocks, gram, together.T, self._spill, residuals[:, 0] @ weighted)
