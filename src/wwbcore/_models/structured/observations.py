"""Evidence as the backends read it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._space.factors import Factor
from wwbcore._space.space import Space

KNOTS, LAST_PLACE = 16, 2**16 - 1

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


def is_spline(factor: Factor) -> bool:
    """Tell whether the model reads a factor through a spline, and not by its levels."""
    return not factor.has_levels and factor.size > KNOTS


def knots_of(factor: Factor) -> Floats:
    """Return the places of a factor's levels, or of its spline's coefficients."""
    if not is_spline(factor):
        return factor.places(factor.low + np.arange(factor.size))
    return np.r_[0, (np.arange(KNOTS - 2) + 0.5) / (KNOTS - 2), 1]


def as_codes(space: Space, runs: Runs) -> NDArray[np.uint16]:
    """Return each level's code, and each place on a spline as a share of ``LAST_PLACE``."""
    if space._has_levels:
        return np.ascontiguousarray(runs, dtype=np.uint16)
    columns = [
        factor.places(column) * LAST_PLACE if is_spline(factor) else column - factor.low
        for factor, column in zip(space.factors, np.moveaxis(runs, -1, 0), strict=True)
    ]
    return np.rint(np.stack(columns, axis=-1)).astype(np.uint16)
