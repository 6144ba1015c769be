"""The columns of a linear model: a constant, each factor's contrasts, and products of two."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from wwbcore._checks import Flags, Floats, Masks, Runs
from wwbcore._space.space import Space

Pair: TypeAlias = tuple[int, int]

AVERAGED = -1
"""In place of a level code: the mean over the factor's levels."""

_CHUNK_VALUES = 2**18


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces whose matrices stay small."""
    step = max(_CHUNK_VALUES // max(width, 1), 1024)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


@cache
def _helmert(levels: int) -> Floats:
    """Orthogonal contrasts with mean square 1, and a last row of zeros for ``AVERAGED``."""
    table = np.zeros((levels + 1, levels - 1))
    for level in range(1, levels):
        table[:level, level - 1], table[level, level - 1] = -1, level
    return table / np.sqrt(np.sum(table**2, axis=0) / levels)


@dataclass(frozen=True)
class LinearModel:
    """Every main effect of a space, and the interactions of ``pairs``.

    A factor that a rule makes inactive is coded as averaged, so a class of runs has one row.

    >>> LinearModel(Space([2, 2]), pairs=((0, 1),)).rows(np.array([[0, 1], [1, AVERAGED]])) + 0
    array([[ 1., -1.,  1., -1.],
           [ 1.,  1.,  0.,  0.]])
    """

    space: Space
    pairs: tuple[Pair, ...] = ()

    @cached_property
    def starts(self) -> Masks:
        """The first column of each factor, and the end of the last."""
        return np.cumsum([1, *(count - 1 for count in self.space.levels)])

    @property
    def width(self) -> int:
        return int(self.starts[-1]) + self._products.shape[1]

    def rows(self, runs: Runs) -> Floats:
        """Return the model's matrix, as ``(len(runs), width)``."""
        # Built column by column, since whole rows of the transpose are quick to pick and multiply.
        columns, (first, second) = np.empty((self.width, len(runs))), self._products
        columns[: self.starts[-1]] = self.main_rows(runs).T
        np.multiply(columns[first], columns[second], out=columns[self.starts[-1] :])
        return columns.T

    def main_rows(self, runs: Runs) -> Floats:
        """Return the columns of the constant and the main effects."""
        if self.space.rules:
            runs = np.where(inactive(self.space, runs), AVERAGED, runs)
        columns = np.ones((self.starts[-1], len(runs)))
        for codes, count, start in zip(runs.T, self.space.levels, self.starts, strict=False):
            columns[start : start + count - 1] = _helmert(count).T[:, codes]
        return columns.T

    def products(self, pairs: Sequence[Pair]) -> Masks:
        """Return the two main columns behind each column of these pairs, as ``(2, columns)``."""
        starts = self.starts.tolist()
        both = [
            (first, second)
            for i, j in pairs
            for first in range(starts[i], starts[i + 1])
            for second in range(starts[j], starts[j + 1])
        ]
        return np.array(both, dtype=np.int64).reshape(-1, 2).T

    @cached_property
    def _products(self) -> Masks:
        return self.products(self.pairs)


def inactive(space: Space, runs: Runs) -> Flags:
    """Say which factors of each run change nothing under the rules."""
    found, plain = np.zeros(runs.shape, dtype=bool), np.maximum(runs, 0)
    for factor in {rule.factor for rule in space.rules}:
        off, on = plain.copy(), plain.copy()
        off[:, factor], on[:, factor] = 0, 1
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


def crossed_pairs(levels: Sequence[int], runs: Runs) -> list[Pair]:
    """List the pairs of factors that were run in every combination of their levels."""
    starts = np.cumsum([0, *levels[:-1]])
    fewest = np.minimum.reduceat(np.minimum.reduceat(sightings(levels, runs), starts), starts, 1)
    return [(i, j) for i, j in np.argwhere(np.triu(fewest > 0, 1)).tolist()]
