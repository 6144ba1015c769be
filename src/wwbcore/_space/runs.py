"""Runs: rows of level codes, one column a factor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Flags, Runs, as_array, as_values


def as_runs(runs: Any, levels: Sequence[int]) -> Runs:
    """Check rows of level codes, under any leading axes. An empty list is no runs."""
    if isinstance(runs, set | frozenset):
        raise ValueError("runs must be in a list or an array, since a set has no order")
    codes = as_array(runs, "runs")
    whole = codes.dtype.kind in "iu"
    if not whole:
        codes = as_values(codes, "runs")
    if codes.shape == (0,):
        codes = codes.reshape(0, len(levels))
    if codes.shape[-1:] != (len(levels),):
        raise ValueError(
            f"a run needs a level code for each of {len(levels)} factors, got shape {codes.shape}"
        )
    stray = (codes < 0) | (codes >= levels)
    if not whole:
        stray |= codes != np.floor(codes)
    if stray.any():
        place = tuple(np.argwhere(stray)[0])
        factor = place[-1]
        raise ValueError(
            f"factor {factor} has the level codes 0 to {levels[factor] - 1}, got {codes[place]:g}"
        )
    return codes.astype(np.int64, order="C")


def keys_of(runs: Runs) -> NDArray[np.bytes_]:
    """Return one value for each run that sorts and compares as the run does, at any width."""
    # NumPy drops the trailing zero bytes of a string, so codes count from 1.
    codes = np.ascontiguousarray(runs + 1, dtype=np.uint8)
    return codes.view(f"S{codes.shape[-1]}")[..., 0]


def among(runs: Runs, others: Runs) -> Flags:
    """Say which of ``runs`` are in ``others``."""
    return np.isin(keys_of(runs), keys_of(others))


def first_of_each(runs: Runs) -> NDArray[np.intp]:
    """Return the position at which each distinct run first appears, ascending."""
    return np.sort(np.unique(keys_of(runs), return_index=True)[1])


def matching(runs: Runs, pattern: Sequence[tuple[int, int]]) -> Flags:
    """Say which runs have every ``(factor, level)`` of a pattern."""
    found = np.ones(runs.shape[:-1], dtype=bool)
    for factor, level in pattern:
        found &= runs[..., factor] == level
    return found
