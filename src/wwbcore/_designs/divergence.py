"""What a search is shown of runs that diverged."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wwbcore._contract.evidence import Evidence
from wwbcore._designs.best import is_searching

_DIVERGED, _LEAST_SOUND = 100, 4


def without_divergence(evidence: Evidence) -> Evidence:
    """Put values that lie far beyond all the better ones just beyond them.

    How badly a run diverged says nothing of where the best one is.
    """
    if not is_searching(evidence):
        return evidence
    sign = 1 if evidence.goal == "min" else -1
    losses = np.unique(sign * evidence.values)
    spans, least = losses - losses[0], max(_LEAST_SOUND, len(losses) // 4)
    if not len(gaps := np.flatnonzero(spans[least:] > _DIVERGED * spans[least - 1 : -1])):
        return evidence
    # A power of two changes seldom, so that a model can go on from its last fit.
    last = least - 1 + gaps[0]
    cap = losses[last] + 2 ** np.ceil(np.log2(spans[last]))
    values = sign * np.minimum(sign * evidence.values, cap)
    return replace(evidence, values=values, variances=None)
