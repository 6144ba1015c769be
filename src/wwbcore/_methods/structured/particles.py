"""Particles of the structured model as Gaussian processes in NumPy, to draw tables from.

The backends find the particles; ``structured_kernel.hpp`` and ``structured_fit.hpp`` state the same
model. Here a table is a sum over sets of factors, each with a weight times its members' features.
Arrays have the axes (particles, draws, masks), with a length of 1 where one does not apply.
"""

from __future__ import annotations

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks
from wwbcore._methods.structured.priors import PER_FACTOR, SHARED, Kind
from wwbcore._methods.structured.settings import settings

_GROUP = 4  # factors whose features are expanded by one matrix product
# With few measurements the model is too sure of itself on real tables, so the variance of a draw
# is raised by this many parts in the degrees of freedom.
DOUBT = 8


class Measurements:
    """One entry for each distinct mask, on the backends' scale from 0 to 1."""

    def __init__(self, masks: Masks, values: Floats, resolution: float) -> None:
        changes = values[values != values[0]]
        falls = changes.size and changes[0] < values[0]
        self.origin = float(values.max() if falls else values.min())
        self.range = float(-np.ptp(values) if falls else np.ptp(values))
        scaled = np.rint((values - self.origin) / (self.range or 1) / resolution) * resolution
        self.masks, self.group, self.counts = np.unique(
            masks, return_inverse=True, return_counts=True
        )
        self.means = np.bincount(self.group, scaled) / self.counts
        self.scatter = np.bincount(self.group, (scaled - self.means[self.group]) ** 2)
        self.repeated = len(self.masks) < len(masks)


class Particles:
    """Kernels and warps, conditioned on the measurements. Results are on their scale."""

    def __init__(self, levels: NDArray[np.int16], d: int, data: Measurements) -> None:
        self._d, self._data, self.count = d, data, len(levels)
        self._bits = 1 << np.arange(d)[::-1]
        self._decode(levels)
        at = self._at = self.settle(data.masks)
        n = len(data.masks)

        # The border integrates out the unknown level.
        self._system = np.ones((self.count, n + 1, n + 1))
        self._system[:, n, n] = 0
        kernel = self._system[:, :n, :n]
        features = np.where(at & self._bits[:, None], self._on.mT, self._off.mT)
        for f in range(d):
            kernel *= 1 + features[:, f, :, None] * features[:, f, None]
        kernel += (features.mT * self._extra) @ features - 1
        kernel += (at.mT == at) * self._own_variance(at)
        variances = kernel.diagonal(0, 1, 2)[:, None]
        self._errors = self._noise / data.counts + settings(d).jitter * variances
        kernel[:, range(n), range(n)] += self._errors[:, 0]

        up, down = data.means + self._below, 1 + self._above - data.means
        self._hidden, self._slopes = np.log(up / down), 1 / up + 1 / down
        self._solution = self._solve(self._hidden)
        centred = self._hidden - self._solution[..., n:]
        terms = self._solution[..., :n] * centred + self._slopes**2 * data.scatter / self._noise
        self._squares = abs(terms.sum(axis=2, keepdims=True))
        self._freedom = max(data.counts.sum() - 1, 1)

    def settle(self, masks: Masks) -> Masks:
        """Put every inactive factor at rest."""
        settled = np.tile(masks, (self.count, 1, 1))
        for particle, kind, factor in np.argwhere(self._gates):
            code, bit = self._gates[particle, kind, factor], self._bits[factor]
            guard = self._bits[(factor + (code >> 2)) % self._d]
            closed = masks & guard == guard * (code >> 1 & 1)
            settled[particle] ^= (settled[particle] ^ bit * (code & 1)) & bit * closed
        return settled & self._active

    def medians(self, masks: Masks) -> Floats:
        hidden = np.take_along_axis(self._interpolate(self._solution), self.settle(masks), 2)
        return self._unwarp(hidden)[:, 0]

    def draw(self, masks: Masks, each: int, noisy: bool, random: np.random.Generator) -> Floats:
        """Draw from the prior, and correct each draw by kriging what it gets wrong.

        With ``noisy``, each unmeasured mask also gets the noise of one run.
        """
        shape = self.count, each, 2**self._d
        weights, own = random.standard_normal((2, *shape))
        weights[..., self._bits] *= np.sqrt(1 + self._extra)
        own *= np.sqrt(self._own_variance(np.arange(shape[2])))
        prior = _expand(weights, self._blocks) + own
        misses = self._solve(
            random.normal(np.take_along_axis(prior, self._at, 2), np.sqrt(self._errors))
        )
        amplitudes = np.sqrt(self._squares / random.chisquare(self._freedom, (*shape[:2], 1)))
        amplitudes *= np.sqrt(1 + DOUBT / self._freedom)
        hidden = amplitudes * prior + self._interpolate(self._solution - amplitudes * misses)
        hidden = np.take_along_axis(hidden, self.settle(masks), 2)
        if noisy:
            errors = random.standard_normal(shape)
            errors[..., self._data.masks] = 0
            hidden += amplitudes * np.sqrt(self._noise) * errors[..., masks]
        return self._unwarp(hidden).reshape(-1, len(masks))

    def held_out(self) -> Floats:
        """Predict each measured mask from the others."""
        if len(self._data.masks) == 1:
            return self._unwarp(self._hidden)[:, 0]
        precisions = np.linalg.inv(self._system).diagonal(0, 1, 2)[:, None, :-1]
        return self._unwarp(self._hidden - self._solution[..., :-1] / precisions)[:, 0]

    def noises(self) -> Floats:
        """Return a measurement's standard deviation. Only repeats tell noise from roughness."""
        variances = self._noise + (0 if self._data.repeated else self._roughness)
        stretches = np.average(self._slopes**-2, 2, self._data.counts, keepdims=True)
        return np.sqrt(variances * stretches * self._squares / self._freedom).ravel()

    def _decode(self, levels: NDArray[np.int16]) -> None:
        d, chosen = self._d, settings(self._d)

        def value(kind: Kind) -> Floats:
            at = kind + PER_FACTOR * np.arange(1 if kind < SHARED else d)
            return chosen.priors[kind, levels[:, None, at]]

        sizes = np.maximum(1 + value(Kind.RELEVANCE) * value(Kind.SPREAD) / 64, 0) ** 64
        sizes *= value(Kind.COUPLING)
        centres = value(Kind.CENTRE)
        centres = np.where(centres < np.inf, centres, value(Kind.SHARED_CENTRE))
        excess, boost = 1 + sizes**2, 1 + value(Kind.BOOST)
        steps = 2 * sizes / np.sqrt(excess)
        self._off, self._on, self._extra = (
            -steps * centres,
            steps * (1 - centres),
            excess * boost - 1,
        )
        pairs = np.ones((d, self.count, 2, 2))
        pairs[:, :, 1, 0], pairs[:, :, 1, 1] = self._off[:, 0].T, self._on[:, 0].T
        self._blocks = [reduce(_kronecker, pairs[i : i + _GROUP]) for i in range(0, d, _GROUP)]

        total = chosen.least_scale + boost * (sizes**2).sum(axis=2, keepdims=True)
        self._roughness, self._empty_cell, self._noise = (
            total * value(kind) for kind in (Kind.ROUGHNESS, Kind.EMPTY_CELL, Kind.NOISE)
        )
        ends = np.divmod(value(Kind.WARP).astype(int), len(chosen.offsets))
        self._below, self._above = chosen.offsets[np.array(ends)]
        codes = np.hstack([value(Kind.GATE), value(Kind.SECOND_GATE)]) * value(Kind.GATING)
        self._gates = codes.astype(int)
        self._active = (self._bits * (sizes > 0)).sum(axis=2, keepdims=True)

    def _own_variance(self, settled: Masks) -> Floats:
        return self._roughness + self._empty_cell * (settled == 0)

    def _solve(self, values: Floats) -> Floats:
        """Return the kriging weights of values at the measured masks, followed by the level."""
        bordered: Floats = np.pad(values, ((0, 0), (0, 0), (0, 1)))
        return np.asarray(np.linalg.solve(self._system, bordered.mT), float).mT

    def _interpolate(self, solutions: Floats) -> Floats:
        """Turn what ``_solve`` returns into values by settled mask."""
        placed = np.zeros((*solutions.shape[:2], 2**self._d))
        particle, draw = np.indices((*placed.shape[:2], 1))[:2]
        np.add.at(placed, (particle, draw, self._at), solutions[..., :-1])
        weights = _expand(placed, [block.mT for block in self._blocks])
        weights[..., self._bits] *= 1 + self._extra
        weights[..., 0] = solutions[..., -1]
        return _expand(weights, self._blocks) + placed * self._own_variance(np.arange(2**self._d))

    def _unwarp(self, hidden: Floats) -> Floats:
        share: Floats = (1 + np.tanh(hidden / 2)) / 2
        return share * (1 + self._below + self._above) - self._below


def _kronecker(a: Floats, b: Floats) -> Floats:
    size = a.shape[1] * b.shape[1]
    return (a[:, :, None, :, None] * b[:, None, :, None, :]).reshape(-1, size, size)


def _expand(rows: Floats, blocks: list[Floats]) -> Floats:
    """Multiply each row by the Kronecker product of the blocks. Each step rotates the axes."""
    shape = rows.shape
    for block in blocks:
        rows = rows.reshape(*shape[:2], block.shape[1], -1).mT @ block[:, None]
    return rows.reshape(shape)
