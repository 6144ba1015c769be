"""Estimates, quantiles, draws and held-out predictions. ``structured/entry.hpp`` has the shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.structured import slots
from wwbcore._backends.numba.structured.conditioned import ROWS, Conditioned
from wwbcore._backends.numba.structured.draws import PathDraw, table_roots, weighted_sums
from wwbcore._backends.numba.structured.kernel import Priors, main_variance
from wwbcore._backends.numba.structured.likelihood import log_likelihoods
from wwbcore._backends.numba.structured.measurements import read_entries
from wwbcore._backends.numba.structured.slots import Codes
from wwbcore._backends.numba.threads import checkpoint, on_a_thread
from wwbcore._checks import Floats

Singles = NDArray[np.float32]
SHAPES_AT_ONCE = 2**21  # draws share their kernel rows, as far as their features fit in this


class StructuredMixture:
    """Particles conditioned on observations. Values are on the scale of the entries."""

    @on_a_thread
    def __init__(
        self, settings: Any, runs: Codes, table: Floats, particles: NDArray[np.uint32]
    ) -> None:
        self._features, self._count = settings.features, len(particles) * slots.GROUP
        self._data = read_entries(runs, table, settings, len(runs))
        self.origin, self.range = self._data.origin, self._data.range
        self._fitted = Conditioned(Priors.of(settings), slots.from_groups(particles), self._data)
        self._weights = self._fitted.weights(self._fitted.white).T.copy()

    @on_a_thread
    def likelihoods(self) -> Floats:
        fitted = self._fitted
        return log_likelihoods(fitted.priors, fitted.terms, self._data, fitted.warped)

    @on_a_thread
    def noises(self) -> Floats:
        """Only repeats tell noise from a run's own part, so without any both count."""
        fitted, data = self._fitted, self._data
        variance = fitted.noise.latent
        if not data.dof.any() and len(np.unique(data.hashes)) == len(data.hashes):
            variance = variance + fitted.terms.values[slots.ROUGHNESS] * main_variance(
                fitted.priors, fitted.terms
            )
        variance = np.mean(variance / fitted.warped.slopes**2, axis=0) + fitted.noise.plain
        return np.sqrt(variance) * fitted.amplitude[:, 0]

    @on_a_thread
    def keys(self, runs: Codes) -> NDArray[np.uint32]:
        out = np.empty((len(runs), self._count), np.uint32)
        return _in_parts(out, lambda rows: self._fitted.at(runs[rows]).keys)

    @on_a_thread
    def predict(self, runs: Codes) -> Floats:
        """Return the mean of the middle half of the particles."""
        fitted = self._fitted

        def middle_means(rows: slice) -> Floats:
            kernel = fitted.with_measured(fitted.at(runs[rows])).transpose(1, 2, 0)
            votes = np.sort(fitted.value(fitted.level + weighted_sums(kernel, self._weights).T), 0)
            return votes[self._count // 4 : -self._count // 4].mean(axis=0)

        return self.origin + self.range * _in_parts(np.empty(len(runs)), middle_means)

    @on_a_thread
    def quantiles(self, runs: Codes, scores: Singles, noise_scores: Singles) -> Singles:
        fitted, noisy = self._fitted, len(noise_scores) > 0
        noise = fitted.noise.latent[:, None] if noisy else 0

        def values(rows: slice) -> Floats:
            seen = fitted.project(runs[rows])
            spread = np.sqrt(seen.variances + noise) * fitted.amplitude
            found = fitted.value(seen.means + spread * self._by_particle(scores)[..., None])
            if noisy:
                plain = np.sqrt(fitted.noise.plain)[:, None] * fitted.amplitude
                found += plain * self._by_particle(noise_scores)[..., None]
            return found.reshape(-1, found.shape[-1])[: len(scores)].T

        return _in_parts(np.empty((len(runs), len(scores)), np.float32), values)

    @on_a_thread
    def draws(
        self, runs: Codes, noisy: NDArray[np.uint8], amplitudes: Singles, seed: int
    ) -> Singles:
        fitted, roots, by_particle = (
            self._fitted,
            table_roots(self._fitted),
            self._by_particle(amplitudes),
        )
        together = (
            SHAPES_AT_ONCE // ((self._features + 1) * len(fitted.priors.factor_of) * self._count)
            + 1
        )
        out = np.empty((len(runs), len(amplitudes)), np.float32)
        for first in range(0, len(by_particle), together):
            paths = [
                PathDraw(
                    fitted, roots, self._features, by_particle[i], np.random.default_rng([seed, i])
                )
                for i in range(first, min(first + together, len(by_particle)))
            ]
            columns = out[:, first * self._count : (first + together) * self._count]
            for start in range(0, len(runs), ROWS):
                rows = slice(start, start + ROWS)
                terms = fitted.at(runs[rows])
                kernel = fitted.with_measured(terms).transpose(1, 2, 0)
                drawn = np.vstack([path.values(terms, kernel, noisy[rows] > 0) for path in paths])
                columns[rows] = drawn[: columns.shape[1]].T
        return out

    @on_a_thread
    def held_out(self) -> Floats:
        """Leaving out the entries G of one run misses them by solve(Q[G, G], weights[G]).

        Q is the precision matrix, with the level integrated out.
        """
        fitted, hashes = self._fitted, self._data.hashes
        latent = fitted.warped.latent.T.copy()
        runs = np.split(np.arange(len(hashes)), np.flatnonzero(hashes[1:] != hashes[:-1]) + 1)
        for own in runs if len(runs) > 1 else ():
            checkpoint()
            columns = fitted.whitener[:, :, own].astype(float)
            columns -= fitted.ones[..., None] * (
                (fitted.ones / fitted.precision)[:, None] @ columns
            )
            latent[:, own] -= np.linalg.solve(
                columns.mT @ columns, self._weights[own].T[..., None]
            )[..., 0]
        return fitted.value(latent).T[self._data.entry_of]

    def _by_particle(self, numbers: Singles) -> Floats:
        """Deal numbers to the particles in turn, as ``(each, particles)``, padded with ones."""
        padding = np.ones(-len(numbers) % self._count)
        return np.concatenate([numbers, padding]).reshape(-1, self._count)


def _in_parts(out: NDArray[Any], fill: Callable[[slice], NDArray[Any]]) -> NDArray[Any]:
    for first in range(0, len(out), ROWS):
        out[first : first + ROWS] = fill(slice(first, first + ROWS))
    return out
