"""A design for any estimator that gives draws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wwbcore._checks import Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._designs.best import is_searching, most_promising
from wwbcore._designs.variance import by_draws
from wwbcore._space.panels import sampled_panel

_CANDIDATES, _FACES, _DRAWS = 256, 128, 512
_LARGEST_BATCH = 64  # each pick uses up one dimension of the draws


@dataclass(frozen=True)
class Adaptive:
    """Buys what most lowers the variance of sampled conditional effects, or else searches."""

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        if fit is not None and is_searching(evidence):
            return most_promising(fit, evidence, count)
        space, pending = evidence.space, evidence.pending_runs[-_LARGEST_BATCH:]
        candidates = evidence.rng.permutation(evidence.sample(max(count, _CANDIDATES)))
        candidates = evidence.likely(candidates, count)
        if fit is None or not np.ptp(evidence.values):
            return candidates[:count]
        panel = sampled_panel(space, _FACES, evidence.rng)
        runs = np.vstack([pending, space._canonical(candidates)])
        is_run = np.arange(len(runs) + len(panel.runs)) < len(runs)
        draws = fit._scaled_draws(np.vstack([runs, panel.runs]), _DRAWS, noisy=is_run)
        low, high = panel.edges.T + len(runs)
        effects = draws[:, high] - draws[:, low]
        picks = by_draws(min(count, _LARGEST_BATCH), draws[:, is_run], effects, len(pending))
        # A larger batch is filled up with random runs.
        chosen = candidates[np.array(picks, np.int64) - len(pending)]
        return evidence.purchasable(np.vstack([chosen, candidates]))[:count]
