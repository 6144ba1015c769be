"""The fit of a grid of kernels and nuggets, and the runs that it would buy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._designs.best import is_searching, most_promising
from wwbcore._designs.variance import most_informative
from wwbcore._models.kriging.covariance import Covariance, Kernel, best_point, block_covariance
from wwbcore._space.runs import keys_of
from wwbcore._space.space import Space

# Joint draws are exact among this many runs. At others, what those leave open is independent.
JOINT_RUNS = 1024
CANDIDATES = 512
_ROWS = 2048


class KernelGrid(ABC):
    """Kernels times nuggets, of which leave-one-out picks one pair, a point of the grid."""

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> KrigedFit:
        """Fit the evidence, as an ``Estimator``."""
        return KrigedFit(evidence, self)

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        """Choose runs, as a ``Design``."""
        own = fit if isinstance(fit, KrigedFit) else self.estimate(evidence)
        if is_searching(evidence):
            return most_promising(own, evidence, count)
        return own.informative(evidence, count)

    @abstractmethod
    def _kernels(self, space: Space) -> list[Kernel]: ...

    @property
    @abstractmethod
    def _nuggets(self) -> Sequence[float]: ...

    @abstractmethod
    def _named(self, kernel: int, nugget: float) -> dict[str, Any]:
        """Name a point of the grid."""

    @abstractmethod
    def _buying(self, fit: KrigedFit) -> tuple[str, Kernel, float]:
        """Return what a purchase lowers the variance of, and under which kernel and nugget."""


class KrigedFit(Fit):
    """The point of a grid that leave-one-out picks, conditioned on the evidence in NumPy."""

    def __init__(self, evidence: Evidence, grid: KernelGrid) -> None:
        self.evidence, self._grid = evidence, grid

    def means_at(self, runs: Runs) -> Floats:
        evidence, parts = self.evidence, np.array_split(runs, len(runs) // _ROWS + 1)
        offsets = np.concatenate(
            [self.kernel(part, evidence.runs) @ self._weights for part in parts]
        )
        level = self._covariance.level(self._values)
        return evidence.values.min() + evidence._unit * (level + offsets)

    def stds_at(self, runs: Runs) -> Floats:
        return self._amplitude * np.sqrt(self._covariance.variances(runs))

    def draws_at(self, runs: Runs, count: int) -> Floats:
        from scipy.linalg import lapack, solve_triangular

        random, covariance = np.random.default_rng(self.evidence.seed), self._covariance
        _, first, place = np.unique(keys_of(runs), return_index=True, return_inverse=True)
        distinct = runs[first]
        joint = random.permutation(distinct)[:JOINT_RUNS]
        # A pivoted Cholesky factor, since the covariance may be singular.
        matrix = covariance.between(joint, joint)
        root, pivots, rank, _ = lapack.dpstrf(matrix, tol=1e-10 * matrix.max(initial=0), lower=True)
        basis, root = joint[pivots[:rank] - 1], root[:rank, :rank]
        shared, deviations = random.standard_normal((count, rank)), []
        for part in np.array_split(distinct, len(distinct) // _ROWS + 1):
            loadings = solve_triangular(root, covariance.between(basis, part), lower=True)
            rest = (covariance.variances(part) - (loadings**2).sum(axis=0)).clip(min=0)
            own = random.standard_normal((count, len(part))) * np.sqrt(rest)
            deviations.append(shared @ loadings + own)
        return (self.means_at(distinct) + self._amplitude * np.hstack(deviations))[:, place]

    @property
    def noise(self) -> float:
        return self._amplitude * self.nugget**0.5

    @cached_property
    def held_out(self) -> Floats:
        keys, errors = keys_of(self.evidence.runs), np.zeros(len(self._values))
        for key in np.unique(keys) if (keys != keys[0]).any() else ():
            rows = np.flatnonzero(keys == key)
            block = self._covariance.projection[np.ix_(rows, rows)]
            errors[rows] = np.linalg.solve(block, self._weights[rows])
        return self.evidence.values - self.evidence._unit * errors

    @property
    def parameters(self) -> dict[str, Any]:
        chosen = self._grid._named(self._point // len(self._grid._nuggets), self.nugget)
        return {
            **chosen,
            "loo_mse": self._loo_error * self._loo_error,
            "amplitude": self._amplitude,
        }

    @cached_property
    def kernel(self) -> Kernel:
        return self._grid._kernels(self.space)[self._point // len(self._grid._nuggets)]

    @property
    def nugget(self) -> float:
        return self._grid._nuggets[self._point % len(self._grid._nuggets)]

    def informative(self, evidence: Evidence, count: int) -> Runs:
        """Buy what most lowers the variance of sampled effects or cells, or has the most itself."""
        space, taken = evidence.space, evidence.taken_runs
        target, kernel, nugget = self._grid._buying(self)
        # Samples follow from the number of runs alone, so that these designs stay free of the seed.
        random = np.random.default_rng(len(taken))
        candidates = evidence.sample(max(CANDIDATES, count + CANDIDATES // 2), random)
        posterior = Covariance(kernel, taken, nugget * np.eye(len(taken)))
        lowest, with_targets = space._canonical(candidates), None
        if target != "leverage":
            cells = np.resize(space.sample(CANDIDATES, random), (CANDIDATES, space.n_factors))
            with_targets = posterior.between(space._canonical(cells), lowest)
            if target == "effect":
                others = space._changed(cells, np.arange(CANDIDATES) % space.n_factors, random)
                with_targets -= posterior.between(space._canonical(others), lowest)
        matrix = posterior.between(lowest, lowest)
        return candidates[
            most_informative(count, matrix.diagonal(), matrix.__getitem__, nugget, with_targets)
        ]

    @cached_property
    def _point(self) -> int:
        return best_point(self.evidence, self._grid._kernels(self.space), self._grid._nuggets)

    @cached_property
    def _values(self) -> Floats:
        return self.evidence._standardized(self.evidence.values)

    @cached_property
    def _covariance(self) -> Covariance:
        runs, counts = self.evidence.runs, self.evidence.counts
        errors = np.diag(self.nugget / (np.ones(len(runs)) if counts is None else counts))
        shifts = block_covariance(self.evidence, self.kernel(runs, runs))
        return Covariance(self.kernel, runs, errors + shifts)

    @cached_property
    def _weights(self) -> Floats:
        return self._covariance.projection @ self._values

    @cached_property
    def _amplitude(self) -> float:
        energy = max(float(self._weights @ self._values), 0.0)
        return self.evidence._unit * (energy / max(len(self._values) - 1, 1)) ** 0.5

    @cached_property
    def _loo_error(self) -> float:
        if len(self._values) < 2:
            return 0.0
        errors = self._weights / self._covariance.projection.diagonal()
        return self.evidence._unit * float(np.sqrt(np.mean(errors**2)))
