"""The scores in any space. On a cube, the backend's kernel gives the same ones faster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import Flags, Floats, Masks
from wwbcore._space.panels import Panel
from wwbcore._space.space import Space


class ScoreSettings(NamedTuple):
    zero: float = 1e-12  # times the largest absolute true value, so that units do not matter
    tie: float = 1e-9  # times the predicted range
    noisy: bool = False  # measured cells count as they were estimated, and not at their true values


SETTINGS = ScoreSettings()


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores tables of every cell of a space, or of the runs of a panel. Every factor counts alike.

    Forbidden cells do not count, and a true table must have no extreme of its own in them.
    """

    space: Space
    panel: Panel | None = None

    @cached_property
    def allowed(self) -> Flags:
        space = self.space
        if self.panel:
            return space._allows(self.panel.runs)
        if space.forbidden:
            return space._allows(space._at(np.arange(space.size)))
        return np.ones(space.size, bool)

    def __call__(
        self, truth: Floats, predicted: Floats, measured: Flags, noisy: bool, threads: int
    ) -> Floats:
        """Return a row for each field of ``Scores``. All three arrays are ``(tables, cells)``."""
        space = self.space
        if space._cube and not (space.forbidden or self.panel):
            flags, settings = measured.view(np.uint8), ScoreSettings(noisy=noisy)
            return backend.score(truth, predicted, flags, space.n_factors, settings, threads)
        guess = predicted if noisy else np.where(measured, truth, predicted)
        error = np.where(self.allowed, guess - truth, 0)
        means, largest = self._effect_means(truth, error, measured)
        best, worst, magnitude = truth.max(axis=1), truth.min(axis=1), abs(truth).max(axis=1)
        errors, effects, zero = means[:2], means[2:], SETTINGS.zero * magnitude
        relative = np.divide(errors, effects, out=1.0 * (errors > zero), where=effects > zero)
        choices = guess[:, self.allowed]
        tied = choices.max(axis=1) - SETTINGS.tie * np.ptp(choices, axis=1) <= choices.T
        selected = np.flatnonzero(self.allowed)[tied.argmax(axis=0)]
        return np.array(
            [
                np.maximum(1 - relative[0], 0),
                errors[0],
                self._interaction_mae(error),
                abs(error).sum(axis=1) / self.allowed.sum(),
                largest,
                relative[1],
                best - truth[np.arange(len(truth)), selected],
                selected,
                effects[0],
                best - worst,
                best - np.where(measured, truth, worst[:, None]).max(axis=1),
                magnitude,
            ]
        )

    def _effect_means(self, truth: Floats, error: Floats, measured: Flags) -> tuple[Floats, Floats]:
        """Return the mean errors and sizes, of all effects and unmeasured ones; and the worst."""
        d, largest = self.space.n_factors, np.zeros(len(truth))
        sums, counts = np.zeros((d, 4, len(truth))), np.zeros(d)
        for factor, edges in self._edges():
            low, high = edges[:, self.allowed[edges].all(axis=0)]
            miss, size = (abs(t.take(high, axis=1) - t.take(low, axis=1)) for t in (error, truth))
            unknown = ~(measured.take(low, axis=1) & measured.take(high, axis=1))
            sums[factor] += [x.sum(axis=1) for x in (miss, miss * unknown, size, size * unknown)]
            counts[factor] += len(low)
            largest = np.maximum(largest, miss.max(axis=1, initial=0))
        means = [sums[f] / counts[f] / np.count_nonzero(counts) for f in np.flatnonzero(counts)]
        return sum(means, np.zeros(sums.shape[1:])), largest

    def _edges(self) -> Iterator[tuple[int, Masks]]:
        """Yield each factor's conditional effects in parts, as the places of their two ends."""
        for factor, count in enumerate(self.space.levels):
            if self.panel:
                yield factor, self.panel.edges[self.panel.factors == factor].T
                continue
            cells = np.arange(self.space.size).reshape(-1, count, self.space._strides[factor])
            for step in range(1, count):
                yield factor, np.array([cells[:, :-step].ravel(), cells[:, step:].ravel()])

    def _interaction_mae(self, error: Floats) -> Floats:
        """Average over pairs of factors, and of their levels. It needs every background."""
        if self.panel or self.space.forbidden:
            return np.full(len(error), np.nan)
        levels, total = self.space.levels, np.zeros(len(error))
        pairs = list(combinations(range(len(levels)), 2))
        for i, j in pairs:
            grid = np.moveaxis(error.reshape(len(error), *levels), (i + 1, j + 1), (1, 2))
            means = (
                np.ascontiguousarray(grid)
                .reshape(*grid.shape[:3], self.space.size // levels[i] // levels[j])
                .mean(axis=3)
            )
            low, high = np.triu_indices(levels[j], 1)
            effects = means.take(high, axis=2) - means.take(low, axis=2)
            changes = [
                abs(effects[:, b] - effects[:, a]).mean(axis=1)
                for a, b in combinations(range(levels[i]), 2)
            ]
            total += sum(changes) / len(changes) / len(pairs)
        return total
