"""Particles conditioned on measurements, in NumPy. Here the axis of particles comes first."""

from typing import NamedTuple

import numpy as np

from wwbcore._backends.numba.structured.kernel import (
    Priors,
    Terms,
    at_runs,
    covariances,
    decode,
)
from wwbcore._backends.numba.structured.likelihood import add_blocks_and_errors, warp, weigh_noise
from wwbcore._backends.numba.structured.measurements import TrainingData
from wwbcore._backends.numba.structured.slots import Codes, Particles
from wwbcore._backends.numba.structured.votes import FLAT_AMPLITUDE
from wwbcore._backends.numba.threads import checkpoint
from wwbcore._checks import Floats, Masks

ROWS = 64  # runs are worked on this many at a time
SMALL = 128  # matrices up to this size are inverted in one call
LARGE = 512  # above it, they are held in single precision


class Projection(NamedTuple):
    """Runs on the latent scale, as ``(particles, runs)``. Variances are before the amplitude."""

    means: Floats
    variances: Floats


class Conditioned:
    """What is one number for each particle has the shape ``(particles, 1)``."""

    def __init__(self, priors: Priors, particles: Particles, data: TrainingData) -> None:
        self.priors, self.particles, self.data = priors, particles, data
        self.terms = decode(priors, particles, data.runs)
        self.warped = warp(self.terms, data)
        self.noise = weigh_noise(priors, self.terms, data, self.warped)
        self.whitener = self._whitener()
        self.ones = self.whitener.sum(axis=2, dtype=float)
        self.precision = np.vecdot(self.ones, self.ones)[:, None]
        self.level, self.white = self.less_level(self.warped.latent.T)
        squares = np.vecdot(self.white, self.white) + self.noise.squares
        dof = len(data.means) - 1 + data.dof.sum()
        flat = np.full(len(squares), FLAT_AMPLITUDE)
        self.amplitude = (np.sqrt(squares / dof) if data.range else flat)[:, None]

    def less_level(self, latent: Floats) -> tuple[Floats, Floats]:
        """Return the level of values at the measurements, and what is left of them, whitened."""
        white = self.whiten(latent[:, None])[:, 0]
        level = np.vecdot(self.ones, white)[:, None] / self.precision
        return level, white - level * self.ones

    def whiten(self, rows: Floats) -> Floats:
        return np.asarray(rows.astype(self.whitener.dtype) @ self.whitener.mT, float)

    def weights(self, white: Floats) -> Floats:
        """Turn whitened values into the weights of the measurements' kernels."""
        return np.asarray(white[:, None].astype(self.whitener.dtype) @ self.whitener, float)[:, 0]

    def at(self, runs: Codes) -> Terms:
        checkpoint()
        return at_runs(self.priors, self.particles, self.terms.values, self.terms.tables, runs)

    def between(
        self, left: Terms, right: Terms, ends: Masks | int, starts: Masks | int = 0
    ) -> Floats:
        """As ``covariances``, with the particles first."""
        zeros = np.zeros(len(left.runs), np.int64)
        return covariances(self.priors, left, right, starts + zeros, ends + zeros).transpose(
            2, 0, 1
        )

    def with_measured(self, terms: Terms) -> Floats:
        return self.between(terms, self.terms, len(self.data.means))

    def project(self, runs: Codes) -> Projection:
        terms, every = self.at(runs), np.arange(len(runs))
        solved = self.whiten(np.ascontiguousarray(self.with_measured(terms)))
        level_loadings = (1 - np.vecdot(solved, self.ones[:, None])) / np.sqrt(self.precision)
        own = self.between(terms, terms, every + 1, every)[..., 0]
        variances = np.maximum(own - np.vecdot(solved, solved) + level_loadings**2, 0)
        return Projection(self.level + np.vecdot(solved, self.white[:, None]), variances)

    def value(self, latent: Floats) -> Floats:
        """Undo the warp of ``(..., particles, runs)``."""
        ratio, warped = np.exp(latent.clip(-60, 60)), self.warped
        return (ratio - 1) / (ratio * warped.ceiling[:, None] + warped.floor[:, None])

    def _whitener(self) -> Floats:
        """Return the inverse of each particle's Cholesky factor."""
        runs, n = self.data.runs, len(self.data.runs)
        lower = np.zeros((self.particles.shape[1], n, n), np.float32 if n > LARGE else float)
        for first in range(0, n, ROWS):
            last = min(first + ROWS, n)
            part = self.terms if n <= ROWS else self.at(runs[first:last])
            rows = self.between(part, self.terms, np.full(last - first, last))
            add_blocks_and_errors(
                self.priors, self.data, self.noise, first, rows.transpose(1, 2, 0)
            )
            lower[:, first:last, :last] = rows
        if n <= SMALL:
            return _inverse_factor(lower)
        for matrix in lower:
            matrix[:] = _inverse_factor(matrix.astype(float))
        return lower


def _inverse_factor(lower: Floats) -> Floats:
    """Work by halves, which saves arithmetic and lets Ctrl-C in. Only lower triangles are read."""
    checkpoint()
    if (n := lower.shape[-1]) <= SMALL:
        return np.linalg.inv(np.linalg.cholesky(lower))
    inverse, top, bottom = np.zeros_like(lower), slice(n // 2), slice(n // 2, n)
    inverse[top, top] = _inverse_factor(lower[top, top])
    below = lower[bottom, top] @ inverse[top, top].T
    inverse[bottom, bottom] = _inverse_factor(lower[bottom, bottom] - below @ below.T)
    inverse[bottom, top] = -inverse[bottom, bottom] @ below @ inverse[top, top]
    return inverse
