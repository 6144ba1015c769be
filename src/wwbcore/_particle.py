"""One particle of the structured model as a Gaussian process in NumPy, to draw tables from.

The backends find the particles; ``structured_kernel.hpp`` and ``structured_fit.hpp`` state the same
model. Here a table is a sum over sets of factors, each with a weight times its members' features.
"""

from __future__ import annotations

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks
from wwbcore._priors import PER_FACTOR, SHARED, Kind
from wwbcore._structured_settings import StructuredSettings

_GROUP = 4  # factors whose features are expanded by one matrix product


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


class Particle:
    """A kernel and a warp, conditioned on the measurements. Results are on their scale."""

    def __init__(
        self, levels: NDArray[np.int16], d: int, settings: StructuredSettings, data: Measurements
    ) -> None:
        self._d, self._data = d, data
        self._decode(levels, settings)
        self._at = self.settle(data.masks)
        n = len(self._at)
        features = np.where(
            self._at & self._bits[:, None], self._features[:, 1:], self._features[:, :1]
        )
        product = np.ones((n, n))
        for feature in features:
            product *= 1 + np.outer(feature, feature)
        kernel = product - 1 + (features.T * self._extra) @ features
        kernel += (self._at[:, None] == self._at) * self._own_variance(self._at)
        self._errors = self._noise / data.counts + settings.jitter * kernel.diagonal()

        # The border integrates out the unknown level.
        self._system = np.pad(kernel + np.diag(self._errors), (0, 1), constant_values=1)
        self._system[n, n] = 0
        self._hidden = np.log((data.means + self._below) / (1 + self._above - data.means))
        self._solution = np.linalg.solve(self._system, np.append(self._hidden, 0))
        self._slopes = 1 / (data.means + self._below) + 1 / (1 + self._above - data.means)
        self._squares = abs(self._solution[:n] @ (self._hidden - self._solution[n]))
        self._squares += self._slopes**2 @ data.scatter / self._noise
        self._freedom = max(data.counts.sum() - 1, 1)

    def settle(self, masks: Masks) -> Masks:
        """Put every inactive factor at rest."""
        settled = masks
        for guard, level, bit, rest in self._gates:
            settled = np.where(masks & guard == level, settled & ~bit | rest, settled)
        return settled

    def median(self, masks: Masks) -> Floats:
        return self._unwarp(self._interpolate(self._solution[None])[0, self.settle(masks)])

    def draw(self, masks: Masks, count: int, noisy: bool, random: np.random.Generator) -> Floats:
        """Draw from the prior, and correct each draw by kriging what it gets wrong.

        With ``noisy``, each unmeasured mask also gets the noise of one run.
        """
        size = 2**self._d
        weights, own = random.standard_normal((2, count, size))
        weights[:, self._bits] *= np.sqrt(1 + self._extra)
        prior = _expand(weights, self._blocks) + own * np.sqrt(self._own_variance(np.arange(size)))
        seen = prior[:, self._at] + random.normal(0, np.sqrt(self._errors), (count, len(self._at)))
        misses = np.linalg.solve(self._system, np.pad(seen, ((0, 0), (0, 1))).T).T
        amplitudes = np.sqrt(self._squares / random.chisquare(self._freedom, (count, 1)))
        hidden = amplitudes * prior + self._interpolate(self._solution - amplitudes * misses)
        hidden = hidden[:, self.settle(masks)]
        if noisy:
            errors = random.normal(0, np.sqrt(self._noise), (count, size))
            errors[:, self._data.masks] = 0
            hidden += amplitudes * errors[:, masks]
        return self._unwarp(hidden)

    def held_out(self) -> Floats:
        """Predict each measured mask from the others."""
        if len(self._at) == 1:
            return self._data.means
        precisions = np.linalg.inv(self._system).diagonal()
        return self._unwarp(self._hidden - self._solution[:-1] / precisions[:-1])

    def noise(self) -> float:
        """Return a measurement's standard deviation. Only repeats tell noise from roughness."""
        variance = self._noise + (0 if self._data.repeated else self._roughness)
        stretch = np.average(self._slopes**-2, weights=self._data.counts)
        return float(np.sqrt(variance * stretch * self._squares / self._freedom))

    def _decode(self, levels: NDArray[np.int16], settings: StructuredSettings) -> None:
        d = self._d

        def value(kind: Kind) -> Floats:
            at = kind if kind < SHARED else kind + PER_FACTOR * np.arange(d)
            return settings.priors[kind, levels[at]]

        sizes = np.maximum(1 + value(Kind.RELEVANCE) * value(Kind.SPREAD) / 64, 0) ** 64
        sizes *= value(Kind.COUPLING)
        centres = value(Kind.CENTRE)
        centres = np.where(centres < np.inf, centres, value(Kind.SHARED_CENTRE))
        excess, boost = 1 + sizes**2, 1 + value(Kind.BOOST)
        self._bits = 1 << np.arange(d)[::-1]
        self._features = ((np.array([[0], [1]]) - centres) * 2 * sizes / np.sqrt(excess)).T
        self._extra = excess * boost - 1
        pairs = np.stack([np.ones((d, 2)), self._features], axis=1)
        self._blocks = [reduce(np.kron, pairs[i : i + _GROUP]) for i in range(0, d, _GROUP)]

        total = settings.least_scale + sizes @ sizes * boost
        self._roughness, self._empty_cell, self._noise = (
            total * value(kind) for kind in (Kind.ROUGHNESS, Kind.EMPTY_CELL, Kind.NOISE)
        )
        ends = divmod(int(value(Kind.WARP)), len(settings.offsets))
        self._below, self._above = settings.offsets[list(ends)]

        codes = np.stack([value(Kind.GATE), value(Kind.SECOND_GATE)], 1) * value(Kind.GATING)
        self._gates = []
        for factor, bit in enumerate(self._bits):
            for code in codes[factor][codes[factor] > 0].astype(int):
                guard = self._bits[(factor + (code >> 2)) % d]
                self._gates.append((guard, guard * (code >> 1 & 1), bit, bit * (code & 1)))
            if sizes[factor] == 0:
                self._gates.append((0, 0, bit, 0))

    def _own_variance(self, settled: Masks) -> Floats:
        return self._roughness + self._empty_cell * (settled == 0)

    def _interpolate(self, solutions: Floats) -> Floats:
        """Turn rows of kriging weights, each followed by its level, into values by settled mask."""
        placed = np.zeros((len(solutions), 2**self._d))
        np.add.at(placed, (slice(None), self._at), solutions[:, :-1])
        weights = _expand(placed, [block.T for block in self._blocks])
        weights[:, self._bits] *= 1 + self._extra
        weights[:, 0] = solutions[:, -1]
        return _expand(weights, self._blocks) + placed * self._own_variance(np.arange(2**self._d))

    def _unwarp(self, hidden: Floats) -> Floats:
        return (1 + self._below + self._above) * (1 + np.tanh(hidden / 2)) / 2 - self._below


def _expand(rows: Floats, blocks: list[Floats]) -> Floats:
    """Multiply each row by the Kronecker product of the blocks. Each step rotates the axes."""
    for block in blocks:
        rows = rows.reshape(len(rows), len(block), -1).swapaxes(1, 2) @ block
    return rows.reshape(len(rows), -1)
