"""How alike the levels of one factor are, where it has more than two."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.slots import (
    BEND,
    CENTRE,
    CENTRE_LEVEL,
    LAST_PLACE,
    LENGTH,
    ODD_LEVEL,
    ODD_VARIANCE,
    OWN_PART,
)
from wwbcore._checks import Floats


@kernel
def _contrast_variance(table: Floats) -> float:
    """The mean squared distance of the levels from their mean."""
    return float(max(np.trace(table) / len(table) - table.mean(), 1e-6))


@kernel
def blend(code: int, count: int) -> tuple[int, tuple[float, float, float]]:
    """Return a clamped quadratic B-spline's first coefficient at a place, and three weights."""
    along = code * (count - 2) / LAST_PLACE
    first = min(int(along), count - 3)
    t = along - first
    before = (1 - t) ** 2 * (1 if first == 0 else 0.5)
    after = t**2 * (1 if first == count - 3 else 0.5)
    return first, (before, 1 - before - after, after)


@kernel
def level_table(places: Floats, own: Floats) -> Floats:
    """Return the levels' covariance for one particle, given the factor's own parameters."""
    count = len(places)
    table = np.zeros((count, count))
    if own[OWN_PART] < 1:
        places = (places if own[BEND] > 0 else 1 - places) ** abs(own[BEND])
        for a in range(count):
            for b in range(a + 1):
                r = np.sqrt(5) * abs(places[a] - places[b]) / own[LENGTH]
                table[a, b] = table[b, a] = (1 + r + r * r / 3) * np.exp(-r)  # Matérn 5/2
        table *= (1 - own[OWN_PART]) / _contrast_variance(table)
    for a in range(count):
        table[a, a] += own[OWN_PART] + (own[ODD_VARIANCE] if a == own[ODD_LEVEL] else 0)
    table /= _contrast_variance(table)

    # Centre it on the blend of levels at which the other factors act least.
    with_centre, of_centre = np.zeros(count), 0.0
    weights = np.full(count, (1 - own[CENTRE]) / count)
    weights[int(own[CENTRE_LEVEL])] += own[CENTRE]
    for a in range(count):
        for b in range(count):
            with_centre[a] += table[a, b] * weights[b]
        of_centre += weights[a] * with_centre[a]
    for a in range(count):
        for b in range(count):
            table[a, b] += of_centre - with_centre[a] - with_centre[b]
    return table
