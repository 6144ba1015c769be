"""The noise of a sweep's measurements."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wwbcore._checks import MAX_MAGNITUDE, Flags, Floats, Masks

_STARTS = 2**18
_CACHED_CELLS = 2**15
_KEY_STEPS = 2**16  # a table's key reads its shape to about this share of its spread


class Noise:
    """Gaussian noise of ``level`` times each table's standard deviation, with a seed for each.

    It follows from the seed, the table's shape and how often a cell was measured before, so methods
    meet the same noise in any batch and in any units. Drawing it would take a third as long as a
    compiled episode, so each table takes a stretch of one long list of draws.
    """

    def __init__(
        self, tables: Floats, allowed: Flags, level: float, seeds: NDArray[np.uint64]
    ) -> None:
        self._tables, self._stretches = tables, _stretches(tables.shape[1])
        values = tables if allowed.all() else tables.compress(allowed, axis=1)
        parts = np.array_split(values, min(len(values), values.size // _CACHED_CELLS + 1))
        spreads, shapes = np.hstack([self._spreads_and_shapes(part) for part in parts])
        if level * float(spreads.max()) > MAX_MAGNITUDE:
            raise ValueError(f"a noise of {level:g} takes the values beyond ±{MAX_MAGNITUDE:g}")
        self._sizes = level * spreads
        keys = np.rint(_KEY_STEPS * shapes).astype(np.int64).view(np.uint64)
        self._keys = _mixed(keys + _mixed(seeds))

    def _spreads_and_shapes(self, tables: Floats) -> Floats:
        """Return each table's standard deviation, and a number for its shape in any units."""
        # Sums are by einsum, which is quick on short rows and, unlike BLAS, rounds them all alike.
        scaled, count = tables - tables[:, :1], tables.shape[1]
        units = np.einsum("ij->i", abs(scaled)) / count
        scaled /= np.where(units > 0, units, 1)[:, None]
        means = np.einsum("ij->i", scaled) / count
        spreads = units * np.sqrt(np.einsum("ij,ij->i", scaled, scaled) / count - means**2)
        return np.array([spreads, np.einsum("ij,j->i", scaled, self._stretches[0, :count])])

    def measurements(self) -> Floats:
        """Return what every cell gives when it is first measured."""
        values = self._stretches[self._starts(0, slice(None))]
        values *= self._sizes[:, None]
        values += self._tables
        return values

    def error(self, repeat: int, row: int, places: int | Masks) -> Any:
        """Return the error of cells of one table that were measured ``repeat`` times before."""
        start = self._starts(repeat, slice(row, row + 1)).item()
        return self._stretches[start, places] * self._sizes[row]

    def _starts(self, repeat: int, rows: slice) -> NDArray[np.uint64]:
        return _mixed(self._keys[rows] + np.uint64(repeat)) % _STARTS


@lru_cache(maxsize=4)
def _stretches(cells: int) -> Floats:
    return sliding_window_view(np.random.default_rng(0).standard_normal(_STARTS + cells), cells)


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output for each state."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)
