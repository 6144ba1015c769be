"""The conditional effects and the candidates that a purchase weighs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wwbcore._checks import Floats, Masks, Runs
from wwbcore._space.cube import Cube
from wwbcore._space.space import Space

_GOLDEN = 0x9E3779B97F4A7C15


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
        starts = np.flatnonzero(cells[:, factor] == 0) if count == 2 else np.arange(space.size)
        ends = space.index(_changed(space, cells[starts], np.full(len(starts), factor), random))
        parts.append(np.column_stack([starts, ends, np.full(len(starts), factor)]))
    rows = np.concatenate(parts)
    weights = 1 / np.bincount(rows[:, 2])[rows[:, 2]]
    return Panel(space.canonical(cells), rows[:, :2], weights, rows[:, 2])


def sampled_panel(space: Space, faces: int, random: np.random.Generator) -> Panel:
    """Draw square faces, which give four effects for four runs. Factors take turns."""
    d = space.n_factors
    first = random.permutation(d)[np.arange(faces) % d]
    second = (first + random.integers(1, d, faces)) % d
    corner = random.integers(space.levels, size=(faces, d))
    along, across = (_changed(space, corner, factors, random) for factors in (first, second))
    runs = np.stack([corner, along, across, along + across - corner], axis=1).reshape(-1, d)
    edges = 4 * np.arange(faces)[:, None, None] + np.array([[0, 1], [2, 3], [0, 2], [1, 3]])
    factors = np.column_stack([first, first, second, second]).ravel()
    return Panel(space.canonical(runs), edges.reshape(-1, 2), np.ones(4 * faces), factors)


def _changed(space: Space, runs: Runs, factors: Masks, random: np.random.Generator) -> Runs:
    """Put one factor of each run at another level."""
    counts, at = np.take(space.levels, factors), (np.arange(len(runs)), factors)
    changed = runs.copy()
    changed[at] = (runs[at] + random.integers(1, counts)) % counts
    return changed


def mask_candidates(cube: Cube, taken: Masks, turn: int, count: int) -> Masks:
    """Return the first open masks of a walk that visits all, as the backends' steppers do."""
    stride = _GOLDEN >> (64 - cube.n_factors) | 1
    walk = (turn * (count + 1) % cube.size + np.arange(cube.size)) * stride % cube.size
    return walk[cube.open_masks(taken, taken[:0])[walk] == 1][:count]
