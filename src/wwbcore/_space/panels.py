"""Conditional effects that stand for all those of a space."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wwbcore._checks import Floats, Masks, Runs
from wwbcore._space.space import Space


class Panel(NamedTuple):
    """Conditional effects, whose weighted sum counts every factor alike."""

    runs: Runs
    """As ``(points, d)``. Each stands for its class."""
    edges: Masks
    """As ``(effects, 2)``: positions in ``runs``."""
    weights: Floats
    factors: Masks
    """The factor that each effect changes."""


def whole_panel(space: Space, random: np.random.Generator) -> Panel:
    """Join every cell, along each factor, to one of its neighbours."""
    cells, parts = space.at(np.arange(space.size)), []
    for factor, count in enumerate(space.levels):
        starts = np.flatnonzero((cells[:, factor] == cells[0, factor]) | (count > 2))
        ends = space.index(space._changed(cells[starts], np.full(len(starts), factor), random))
        parts.append(np.column_stack([starts, ends, np.full(len(starts), factor)]))
    rows = np.concatenate(parts)
    weights = 1 / np.bincount(rows[:, 2])[rows[:, 2]]
    return Panel(space.canonical(cells), rows[:, :2], weights, rows[:, 2])


def sampled_panel(space: Space, faces: int, random: np.random.Generator) -> Panel:
    """Draw square faces, which give four effects for four runs. Factors take turns."""
    d = space.n_factors
    if d == 1:
        edges = np.arange(4 * faces).reshape(-1, 2)
        return Panel(
            space._uniform(edges.size, random), edges, np.ones(len(edges)), 0 * edges[:, 0]
        )
    first = random.permutation(d)[np.arange(faces) % d]
    second = (first + random.integers(1, d, faces)) % d
    corner = space._uniform(faces, random)
    along, across = (space._changed(corner, factors, random) for factors in (first, second))
    opposite = np.where(along == corner, across, along)
    runs = np.stack([corner, along, across, opposite], axis=1).reshape(-1, d)
    edges = 4 * np.arange(faces)[:, None, None] + np.array([[0, 1], [2, 3], [0, 2], [1, 3]])
    factors = np.column_stack([first, first, second, second]).ravel()
    return Panel(space.canonical(runs), edges.reshape(-1, 2), np.ones(4 * faces), factors)
