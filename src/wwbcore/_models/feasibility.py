"""Where runs give a value and meet their requirements, as the structured model learns it."""

from __future__ import annotations

from functools import cached_property
from typing import cast

import numpy as np

from wwbcore._checks import MAX_MEASUREMENTS, Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.protocols import estimate_from
from wwbcore._models.structured.method import Structured
from wwbcore._models.structured.posterior import Posterior

_DRAWS = 64
_SUCCESS = -1  # in place of a requirement's number


class Feasibility:
    """One fit of success against failure, and one of each requirement's margin.

    ``previous`` serves to save work.
    """

    def __init__(self, evidence: Evidence, previous: Feasibility | None = None) -> None:
        self._evidence = evidence
        self._last: dict[int, Posterior] = {} if previous is None else previous._last

    def __call__(self, runs: Runs) -> Floats:
        """Return the chance that each run gives a value and meets every requirement."""
        chances = np.ones(len(runs))
        for fit in self._fits.values():
            chances *= _chances(fit, runs)
        return chances

    def by_chance(self) -> Floats:
        """Return, for each failure, the chance of a value that all the other runs give its run."""
        count = len(self._evidence.failed_runs)
        if _SUCCESS not in self._fits:
            return np.zeros(count)
        held_out = self._fits[_SUCCESS].held_out[: min(count, MAX_MEASUREMENTS // 2)]
        return np.pad(held_out + 0.5, (count - len(held_out), 0)).clip(0, 1)

    @cached_property
    def _fits(self) -> dict[int, Posterior]:
        """Each fit predicts a number that is at least 0 where all is well."""
        evidence, outcomes = self._evidence, {}
        if len(evidence.failed_runs) and len(evidence.runs):
            # Failures come first, so that a success extends the evidence of the last fit.
            failed = evidence.failed_runs[-MAX_MEASUREMENTS // 2 :]
            runs = np.vstack([failed, evidence.runs[len(failed) - MAX_MEASUREMENTS :]])
            outcomes[_SUCCESS] = runs, np.where(np.arange(len(runs)) < len(failed), -0.5, 0.5)
        for place, margins in enumerate(() if evidence.margins is None else evidence.margins.T):
            if len(known := np.flatnonzero(~np.isnan(margins))[-MAX_MEASUREMENTS:]) > 1:
                outcomes[place] = evidence.runs[known], margins[known]
        none, fits = evidence.space._no_runs, {}
        for key, (runs, values) in outcomes.items():
            known_now = Evidence(evidence.space, runs, values, none, none, evidence.seed)
            fits[key] = cast(Posterior, estimate_from(self._last.get(key), Structured(), known_now))
        self._last = fits
        return fits


def _chances(fit: Posterior, runs: Runs) -> Floats:
    # Half a success is added, so that runs stay ranked by their gain where none seems feasible.
    successes = (fit._provisional()._noisy_draws(runs, _DRAWS, True) >= 0).sum(axis=0)
    return (successes + 0.5) / (_DRAWS + 0.5)
