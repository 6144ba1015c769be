"""The columns of a linear model: a constant, each factor's contrasts, and products of two."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from wwbcore._checks import Flags, Floats, Masks, Runs
from wwbcore._space.factors import Factor, Ordered
from wwbcore._space.space import Space

Pair: TypeAlias = tuple[int, int]

_CHUNK_VALUES = 2**18


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces whose matrices stay small."""
    step = max(_CHUNK_VALUES // max(width, 1), 1024)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


@dataclass(frozen=True)
class Quadratic(Ordered):
    """Numeric levels that are fitted as a range is: by a line and a parabola."""

    contrasts = Factor.contrasts


@dataclass(frozen=True)
class LinearModel:
    """Every main effect of a space, and the interactions of ``pairs``.

    A factor that a rule makes inactive is coded as averaged, so a class of runs has one row.

    >>> LinearModel(Space([2, 2]), pairs=((0, 1),)).rows(np.array([[0, 1], [1, 1]]))
    array([[ 1., -1.,  1., -1.],
           [ 1.,  1.,  1.,  1.]])
    """

    space: Space
    pairs: tuple[Pair, ...] = ()

    @cached_property
    def starts(self) -> Masks:
        """The first column of each factor, and the end of the last."""
        return np.cumsum([1, *(f.contrasts(f.grid[:1]).shape[1] for f in self.space.factors)])

    @cached_property
    def interacting(self) -> list[int]:
        """How many of each factor's columns take part in pairs."""
        curved = (isinstance(f, Quadratic) or not f.has_levels for f in self.space.factors)
        return np.where(list(curved), 1, np.diff(self.starts)).tolist()

    @property
    def width(self) -> int:
        return int(self.starts[-1]) + self._products.shape[1]

    @property
    def terms(self) -> list[tuple[int, ...]]:
        """The factor or the pair behind each column but the constant."""
        mains = [(f,) for f, count in enumerate(np.diff(self.starts)) for _ in range(count)]
        return [*mains, *(pair for pair in self.pairs for _ in self.products([pair])[0])]

    def rows(self, runs: Runs) -> Floats:
        """Return the model's matrix, as ``(len(runs), width)``."""
        # Built column by column, since whole rows of the transpose are quick to pick and multiply.
        columns, (first, second) = np.empty((self.width, len(runs))), self._products
        columns[: self.starts[-1]] = self.main_rows(runs).T
        np.multiply(columns[first], columns[second], out=columns[self.starts[-1] :])
        return columns.T

    def summed_rows(self, runs: Runs, weights: Any) -> Floats:
        """Return ``weights @ rows(runs)``, without holding the whole matrix."""
        parts = chunks(len(runs), self.width)
        return np.asarray(sum(weights[:, part] @ self.rows(runs[part]) for part in parts))

    def main_rows(self, runs: Runs) -> Floats:
        """Return the columns of the constant and the main effects."""
        columns, starts = np.ones((self.starts[-1], len(runs))), self.starts
        averaged = inactive(self.space, runs)
        for f, factor in enumerate(self.space.factors):
            columns[starts[f] : starts[f + 1]] = factor.contrasts(runs[:, f]).T * ~averaged[:, f]
        return columns.T

    def products(self, pairs: Sequence[Pair]) -> Masks:
        """Return the two main columns behind each column of these pairs, as ``(2, columns)``."""
        starts, counts = self.starts.tolist(), self.interacting
        both = [
            (first, second)
            for i, j in pairs
            for first in range(starts[i], starts[i] + counts[i])
            for second in range(starts[j], starts[j] + counts[j])
        ]
        return np.array(both, dtype=np.int64).reshape(-1, 2).T

    @cached_property
    def _products(self) -> Masks:
        return self.products(self.pairs)


def inactive(space: Space, runs: Runs) -> Flags:
    """Say which factors of each run change nothing under the rules."""
    found = np.zeros(runs.shape, dtype=bool)
    for factor in {rule.factor for rule in space.rules}:
        off, on = runs.copy(), runs.copy()
        off[:, factor], on[:, factor] = space.factors[factor].low, space.factors[factor].high
        found[:, factor] = (space.canonical(off) == space.canonical(on)).all(axis=1)
    return found


def sightings(levels: Sequence[int], runs: Runs) -> Floats:
    """Count the runs that have each two levels together. Levels are numbered factor by factor."""
    starts = np.cumsum([0, *levels])
    counts = np.zeros((starts[-1], starts[-1]))
    for part in chunks(len(runs), starts[-1]):
        marks = np.zeros((len(runs[part]), starts[-1]))
        np.put_along_axis(marks, runs[part] + starts[:-1], 1.0, axis=1)
        counts += marks.T @ marks
    return counts
