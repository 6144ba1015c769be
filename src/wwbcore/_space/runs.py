"""Comparing runs, which are rows with an entry for each factor."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Flags, Runs


def keys_of(runs: Runs) -> NDArray[np.bytes_]:
    """Return one value for each run that sorts and compares as the run does, at any width."""
    if runs.dtype.kind == "f":
        # The bits of floats sort as the floats do once the sign, or all of a negative, is flipped.
        bits = (runs + 0.0).view(np.int64)
        codes = np.ascontiguousarray(bits ^ (bits >> 63 | np.int64(-(2**63))), dtype=">i8")
    else:
        codes = np.ascontiguousarray(runs, dtype=np.uint8)
    return codes.view(f"S{codes.shape[-1] * codes.itemsize}")[..., 0]


def among(runs: Runs, others: Runs) -> Flags:
    """Say which of ``runs`` are in ``others``."""
    keys, known = keys_of(runs), np.sort(keys_of(others), axis=None)
    if not len(known):
        return np.zeros(keys.shape, dtype=bool)
    return known.take(known.searchsorted(keys), mode="clip") == keys


def first_of_each(runs: Runs, excluding: Runs | None = None) -> NDArray[np.intp]:
    """Return the position at which each distinct run first appears, but for those excluded."""
    seen = set() if excluding is None else set(keys_of(excluding).tolist())
    first = []
    for position, key in enumerate(keys_of(runs).tolist()):
        if key not in seen:
            seen.add(key)
            first.append(position)
    return np.array(first, np.intp)


def matching(runs: Runs, pattern: Sequence[tuple[int, float]]) -> Flags:
    """Say which runs have every ``(factor, level)`` of a pattern."""
    found = np.ones(runs.shape[:-1], dtype=bool)
    for factor, level in pattern:
        found &= runs[..., factor] == level
    return found
