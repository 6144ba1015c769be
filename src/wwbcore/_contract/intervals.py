"""Estimates with their central intervals."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, as_number


class Interval(NamedTuple):
    """Estimates, and the ends of their central credible intervals; all have one shape."""

    estimate: Floats
    low: Floats
    high: Floats

    @classmethod
    def around(cls, estimate: Floats, ends: Floats) -> Interval:
        """Return the interval from the least to the greatest of ``ends`` and the estimate."""
        low, high = ends.min(axis=0), ends.max(axis=0)
        return cls(estimate, np.minimum(low, estimate), np.maximum(high, estimate))


def as_level(level: Any) -> float:
    if isinstance(level, bool):
        raise ValueError("level is a probability, such as 0.9: give return_std by its name")
    checked = as_number(level, "level")
    if not 0 < checked < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9, got {checked:g}")
    return checked


def central(level: float) -> list[float]:
    """Return the shares that lie below the two ends of a central interval."""
    return [(1 - level) / 2, (1 + level) / 2]


def quantiles(values: NDArray[Any], shares: list[float]) -> Floats:
    """Return quantiles along the last axis, which become the first. Sorting beats selecting."""
    ordered, count = np.sort(values), values.shape[-1]
    places = np.clip(np.array(shares) * count - 0.5, 0, count - 1)
    below, above = ordered[..., places.astype(int)], ordered[..., np.ceil(places).astype(int)]
    return np.moveaxis(below + (above - below) * (places % 1), -1, 0)
