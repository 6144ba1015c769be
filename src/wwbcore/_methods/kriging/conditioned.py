"""Kriging on runs, in NumPy: any kernel, an unknown constant mean, and leave-one-out.

With A = K + nugget and the mean integrated out, all follows from P = A⁻¹ - A⁻¹11'A⁻¹ / 1'A⁻¹1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.kriging.settings import LOSS_FLOOR, LOSS_TIE
from wwbcore._methods.protocols import Fitted
from wwbcore._space.runs import keys_of

Kernel: TypeAlias = Callable[[Runs, Runs], Floats]

# A block's shift has this many times a run's prior variance, which leaves it nearly free.
BLOCK_VARIANCE = 10.0
# Joint draws are exact among this many runs. At others, what those leave open is independent.
JOINT_RUNS = 1024
_ROWS = 2048
_DIAGONAL_ROWS = 64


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
        slack = np.outer(1 - left @ self._ones, 1 - right @ self._ones) / self._total
        return self.kernel(first, second) - left @ (self._inverse @ right.T) + slack

    def variances(self, runs: Runs) -> Floats:
        parts = np.array_split(runs, len(runs) // _DIAGONAL_ROWS + 1)
        return np.concatenate([self.between(part, part).diagonal() for part in parts]).clip(min=0)


def block_covariance(evidence: Evidence, kernel_matrix: Floats) -> Floats | float:
    if evidence.blocks is None:
        return 0.0
    same = evidence.blocks[:, None] == evidence.blocks
    return np.where(same, BLOCK_VARIANCE * kernel_matrix.diagonal().mean(), 0.0)


def in_units(values: Floats) -> tuple[Floats, float, float]:
    """Return values near 1 in size, so that no square overflows, with their origin and unit."""
    unit = float(np.ptp(values)) or 1.0
    return (values - values[0]) / unit, float(values[0]), unit


def best_point(evidence: Evidence, kernels: Sequence[Kernel], nuggets: Sequence[float]) -> int:
    """Return the first of kernels x nuggets whose leave-one-out error ties with the least."""
    values, runs = in_units(evidence.values)[0], evidence.runs
    if len(values) < 2:
        return 0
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


class KrigedFit(Fitted):
    """One kernel and one nugget, conditioned on the evidence."""

    def __init__(
        self, evidence: Evidence, kernel: Kernel, nugget: float, chosen: dict[str, Any], seed: int
    ) -> None:
        self.space, self.nugget, self._chosen, self._seed = evidence.space, nugget, chosen, seed
        runs, counts = evidence.runs, evidence.counts
        self._values, self._origin, self._unit = in_units(evidence.values)
        errors = np.diag(np.full(len(runs), nugget) if counts is None else nugget / counts)
        shifts = block_covariance(evidence, kernel(runs, runs))
        self.covariance = Covariance(kernel, runs, errors + shifts)
        self._weights = self.covariance.projection @ self._values
        energy = max(float(self._weights @ self._values), 0.0)
        self._amplitude = self._unit * (energy / max(len(runs) - 1, 1)) ** 0.5

    @property
    def parameters(self) -> dict[str, Any]:
        misses = np.zeros(1)
        if len(self._values) > 1:
            misses = self._unit * self._weights / self.covariance.projection.diagonal()
        return {**self._chosen, "loo_mse": float(np.mean(misses**2)), "amplitude": self._amplitude}

    @property
    def noise(self) -> float:
        return self._amplitude * self.nugget**0.5

    def predict(self, runs: Runs) -> Floats:
        kernel, measured = self.covariance.kernel, self.covariance.runs
        parts = np.array_split(self.space.canonical(runs), len(runs) // _ROWS + 1)
        offsets = np.concatenate([kernel(part, measured) @ self._weights for part in parts])
        return self._origin + self._unit * (self.covariance.level(self._values) + offsets)

    def std(self, runs: Runs, noisy: bool = False) -> Floats:
        variances = self.covariance.variances(self.space.canonical(runs))
        return self._amplitude * np.sqrt(variances + self.nugget if noisy else variances)

    def draws(self, runs: Runs, count: int) -> Floats:
        random, lowest = np.random.default_rng(self._seed), self.space.canonical(runs)
        _, first, place = np.unique(keys_of(lowest), return_index=True, return_inverse=True)
        distinct = lowest[first]
        joint = random.permutation(distinct)[:JOINT_RUNS]
        spectrum, basis = np.linalg.eigh(self.covariance.between(joint, joint))
        kept = spectrum > 1e-12 * spectrum.max(initial=0)
        whitening = basis[:, kept] / np.sqrt(spectrum[kept])
        shared, deviations = random.standard_normal((count, whitening.shape[1])), []
        for part in np.array_split(distinct, len(distinct) // _ROWS + 1):
            loadings = self.covariance.between(part, joint) @ whitening
            rest = (self.covariance.variances(part) - (loadings**2).sum(axis=1)).clip(min=0)
            own = random.standard_normal((count, len(part))) * np.sqrt(rest)
            deviations.append(shared @ loadings.T + own)
        return (self.predict(distinct) + self._amplitude * np.hstack(deviations))[:, place]

    def held_out(self) -> Floats:
        keys, predicted = keys_of(self.covariance.runs), self._values.copy()
        for key in np.unique(keys) if (keys != keys[0]).any() else ():
            rows = np.flatnonzero(keys == key)
            block = self.covariance.projection[np.ix_(rows, rows)]
            predicted[rows] -= np.linalg.solve(block, self._weights[rows])
        return self._origin + self._unit * predicted
