"""Joint draws at any runs: a function from the prior, corrected by kriging what it gets wrong.

Let h be a random function of one factor whose covariance is its term t. Then
prod(1 + ih) - 1 - i sum(h) has the covariance of the interactions, prod(1 + t) - 1 - sum(t).
"""

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.conditioned import Conditioned
from wwbcore._backends.numba.structured.kernel import Priors, Terms, own_variances
from wwbcore._backends.numba.structured.levels import blend
from wwbcore._backends.numba.structured.measurements import hashes_of, scramble
from wwbcore._checks import Flags, Floats

RIDGE = 1e-5  # a centred table is singular


def table_roots(fitted: Conditioned) -> dict[int, Floats]:
    """Return the Cholesky factors of the level tables, by factor."""
    roots, priors = {}, fitted.priors
    for f in np.flatnonzero(priors.levels > 2).tolist():
        count, first = priors.levels[f], priors.first_level[f]
        tables = fitted.terms.tables[first : first + count, :count].transpose(2, 0, 1)
        roots[f] = np.linalg.cholesky(tables + RIDGE * np.eye(count))
    return roots  # type: ignore[return-value]


class PathDraw:
    """One draw for each particle."""

    def __init__(
        self,
        fitted: Conditioned,
        roots: dict[int, Floats],
        features: int,
        amplitudes: Floats,
        random: np.random.Generator,
    ) -> None:
        priors, data, count = fitted.priors, fitted.data, len(amplitudes)
        self._fitted, self._amplitude = fitted, fitted.amplitude * amplitudes[:, None]
        # Each feature has a value for each level of each factor; the last holds the main effects.
        shapes = random.standard_normal((features + 1, len(priors.factor_of), count))
        shapes[:-1] = np.sign(shapes[:-1])
        shapes[-1] *= np.sqrt(1 + fitted.terms.extra)[priors.factor_of]
        plain = priors.first_level[priors.levels == 2]
        shapes[:, plain + 1] = shapes[:, plain]
        for f, root in roots.items():
            own = priors.factor_of == f
            shapes[:, own] = (root @ shapes[:, own].T).T
        self._shapes = shapes
        self._mix = random.standard_normal((features, 2, count)) / np.sqrt(features)
        self._seeds = random.integers(2**63, size=(3, count), dtype=np.uint64)

        errors = random.normal(0, np.sqrt(fitted.noise.errors))
        shifts = random.normal(0, np.sqrt(fitted.noise.block_shift), (data.blocks.max() + 1, count))
        drawn = self._prior(fitted.terms) + (errors + (shifts - shifts.mean(axis=0))[data.blocks]).T
        self._level, white = fitted.less_level(fitted.warped.latent.T - self._amplitude * drawn)
        self._weights = fitted.weights(white).T

    def values(self, terms: Terms, with_measured: Floats, noisy: Flags) -> Floats:
        """Return ``(particles, runs)``. ``with_measured`` has the kernel, particles last."""
        noise, amplitude = self._fitted.noise, self._amplitude
        latent = (
            self._level
            + weighted_sums(with_measured, self._weights).T
            + amplitude * self._prior(terms)
        )
        if not noisy.any():
            return self._fitted.value(latent)
        keys = np.repeat(hashes_of(terms.runs).astype(np.uint32)[:, None], len(amplitude), axis=1)
        first, second = (
            np.where(noisy, _normals(keys, seeds).T, 0) * amplitude for seeds in self._seeds[1:]
        )
        latent += first * np.sqrt(noise.latent)[:, None]
        return self._fitted.value(latent) + second * np.sqrt(noise.plain)[:, None]

    def _prior(self, terms: Terms) -> Floats:
        priors, keys = self._fitted.priors, terms.keys
        own = _normals(keys, self._seeds[0]) * np.sqrt(own_variances(priors, terms))
        return (own + _smooth(priors, terms, self._shapes, self._mix)).T


@kernel
def weighted_sums(with_measured: Floats, weights: Floats) -> Floats:
    """Equal rows give exactly equal sums, which a matrix product does not promise."""
    sums = np.zeros((len(with_measured), weights.shape[1]))
    for i in range(len(sums)):
        for j in range(len(weights)):
            for p in range(weights.shape[1]):
                sums[i, p] += with_measured[i, j, p] * weights[j, p]
    return sums


@kernel
def _normals(keys: NDArray[np.uint32], seeds: NDArray[np.uint64]) -> Floats:
    """Return a normal number that each key and seed fix, by Box and Muller's method."""
    normals = np.empty(keys.shape)
    for i, p in np.ndindex(keys.shape):
        word = scramble(np.uint64(seeds[p] + scramble(np.uint64(keys[i, p]))))
        radius, angle = ((word >> np.uint64(32)) + 0.5) / 2**32, np.uint32(word) / 2**32
        normals[i, p] = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
    return normals


@kernel
def _smooth(priors: Priors, terms: Terms, shapes: Floats, mix: Floats) -> Floats:
    phi, count = terms.phi, terms.phi.shape[2]
    total = np.zeros((len(phi), count))
    real, imaginary, linear = np.empty(count), np.empty(count), np.empty(count)
    for i in range(len(phi)):
        for feature in range(len(shapes)):
            real[:], imaginary[:], linear[:] = 1, 0, 0
            for f in range(phi.shape[1]):
                code, level, weights = terms.runs[i, f], priors.first_level[f], (1.0, 0.0, 0.0)
                if priors.splines[f]:
                    code, weights = blend(code, priors.levels[f])
                level += code
                for p in range(count):
                    h = 0.0
                    for k in range(3 if priors.splines[f] else 1):
                        h += phi[i, f, p] * weights[k] * shapes[feature, level + k, p]
                    real[p], imaginary[p] = real[p] - imaginary[p] * h, imaginary[p] + real[p] * h
                    linear[p] += h
            for p in range(count):
                if feature == len(mix):
                    total[i, p] += linear[p]
                else:
                    total[i, p] += mix[feature, 0, p] * (real[p] - 1)
                    total[i, p] += mix[feature, 1, p] * (imaginary[p] - linear[p])
    return total
