"""Where a particle holds each parameter, as in ``structured/settings.hpp``."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Particles: TypeAlias = NDArray[np.int64]  # (slots, particles)
Codes: TypeAlias = NDArray[np.uint16]  # (runs, factors)

GROUP, QUANTILES, LAST_PLACE = 16, 256, 65535

COUPLING, SPREAD, BOOST, SHARED_CENTRE, GATING, ROUGHNESS, EMPTY_CELL = range(7)
NOISE, PLAIN_NOISE, BLOCK_SHIFT, FLOOR, CEILING, SHARED = range(7, 13)

# Factor f has its own of these, from the slot SHARED + f * PER_FACTOR on.
RELEVANCE, GATE, SECOND_GATE, CENTRE, CENTRE_LEVEL, ODD_LEVEL, ODD_VARIANCE = range(7)
OWN_PART, LENGTH, BEND, PER_FACTOR = range(7, 11)


def in_groups(particles: Particles) -> NDArray[np.uint32]:
    """Return particles as the backends exchange them: ``(groups, slots, GROUP)``."""
    grouped = particles.reshape(len(particles), -1, GROUP).swapaxes(0, 1)
    return np.ascontiguousarray(grouped, np.uint32)


def from_groups(groups: NDArray[np.uint32]) -> Particles:
    return np.concatenate(list(groups), axis=1, dtype=np.int64)
