"""Evidence as the backends read it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Runs
from wwbcore._contract.evidence import Evidence

# The amplitude is integrated out, so a known variance enters as the scatter of this many repeats.
_KNOWN_DOF = 8
_LEAST_VARIANCE = 1e-4  # as a share of the mean known variance


def observations_of(evidence: Evidence) -> Floats:
    """Return a row for each run, as ``Observation`` in ``structured/settings.hpp``."""
    table = np.zeros((len(evidence.values), 5))
    values, weights, dof, spread, blocks = table.T
    values[:], weights[:] = evidence.values, 1 if evidence.counts is None else evidence.counts
    if evidence.variances is not None and len(table):
        one_run = np.mean(evidence.variances * weights)
        dof[:], spread[:] = _KNOWN_DOF, np.sqrt(one_run)
        if one_run > 0:
            weights[:] = 1 / np.maximum(evidence.variances / one_run, _LEAST_VARIANCE)
    if evidence.blocks is not None:
        # Numbered as they first appear, so that later runs do not renumber earlier ones.
        _, first, group = np.unique(evidence.blocks, return_index=True, return_inverse=True)
        blocks[:] = np.argsort(np.argsort(first))[group]
    return table


def as_codes(runs: Runs) -> NDArray[np.uint8]:
    return np.ascontiguousarray(runs, dtype=np.uint8)
