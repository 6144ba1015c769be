"""Kriging on runs, in NumPy: any kernel, an unknown constant mean, and leave-one-out.

With A = K + nugget and the mean integrated out, all follows from P = A⁻¹ - A⁻¹11'A⁻¹ / 1'A⁻¹1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._models.kriging.settings import LOSS_FLOOR, LOSS_TIE

Kernel: TypeAlias = Callable[[Runs, Runs], Floats]

# A block's shift has this many times a run's prior variance, which leaves it nearly free.
BLOCK_VARIANCE = 10.0
_DIAGONAL_ROWS = 256


class Covariance:
    """The posterior covariance after some runs, which does not depend on their values."""

    def __init__(self, kernel: Kernel, runs: Runs, errors: Floats) -> None:
        """``errors`` is the covariance of the measurements' own errors."""
        self.kernel, self.runs = kernel, runs
        self._inverse = np.linalg.inv(kernel(runs, runs) + errors)
        self._ones = self._inverse.sum(axis=1)
        self._total = self._ones.sum()

    @cached_property
    def projection(self) -> Floats:
        return self._inverse - np.outer(self._ones, self._ones) / self._total

    def level(self, values: Floats) -> float:
        return float(self._ones @ values / self._total)

    def between(self, first: Runs, second: Runs) -> Floats:
        if not len(self.runs):
            return self.kernel(first, second)
        left, right = self.kernel(first, self.runs), self.kernel(second, self.runs)
        of_level = np.outer(1 - left @ self._ones, 1 - right @ self._ones) / self._total
        return self.kernel(first, second) - left @ (self._inverse @ right.T) + of_level

    def variances(self, runs: Runs) -> Floats:
        parts = np.array_split(runs, len(runs) // _DIAGONAL_ROWS + 1)
        return np.concatenate([self.between(part, part).diagonal() for part in parts]).clip(min=0)


def block_covariance(evidence: Evidence, kernel_matrix: Floats) -> Floats | float:
    if evidence.blocks is None:
        return 0.0
    same = evidence.blocks[:, None] == evidence.blocks
    return np.where(same, BLOCK_VARIANCE * kernel_matrix.diagonal().mean(), 0.0)


def best_point(evidence: Evidence, kernels: Sequence[Kernel], nuggets: Sequence[float]) -> int:
    """Return the first of kernels x nuggets whose leave-one-out error ties with the least."""
    if len(evidence.values) < 2:
        return 0
    values, runs = evidence._standardized(evidence.values), evidence.runs
    # Scaled by the root of its count, each mean has one nugget, and one eigenbasis serves all.
    scales = np.ones(len(values)) if evidence.counts is None else np.sqrt(evidence.counts)
    losses = []
    for kernel in kernels:
        matrix = kernel(runs, runs)
        matrix = (matrix + block_covariance(evidence, matrix)) * np.outer(scales, scales)
        spectrum, basis = np.linalg.eigh(matrix)
        for nugget in nuggets:
            halves = basis / (spectrum.clip(min=0) + nugget)
            ones, solved = halves @ (scales @ basis), halves @ (scales * values @ basis)
            total = ones @ scales
            weights = solved - ones * (solved @ scales) / total
            diagonal = (halves * basis).sum(axis=1) - ones**2 / total
            losses.append(np.mean((weights / diagonal) ** 2))
    return int(np.argmax(np.array(losses) <= np.nanmin(losses) * (1 + LOSS_TIE) + LOSS_FLOOR))
