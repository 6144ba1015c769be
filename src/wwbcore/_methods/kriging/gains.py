"""The controls' designs in spaces that the backends do not list."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._methods.evidence import Evidence, taken_runs
from wwbcore._methods.kriging.conditioned import Covariance, Kernel
from wwbcore._methods.protocols import Fitted, Goal
from wwbcore._methods.ranking import (
    CANDIDATES,
    expected_improvement,
    first_best,
    neighbours,
    open_candidates,
)
from wwbcore._space.runs import among, first_of_each

Target: TypeAlias = Literal["effect", "grid", "leverage"]


class Shortlist:
    """Candidates, and their covariance as each one that is chosen counts as measured."""

    def __init__(self, evidence: Evidence, kernel: Kernel, nugget: float, runs: Runs) -> None:
        taken = taken_runs(evidence)
        self.posterior = Covariance(kernel, taken, nugget * np.eye(len(taken)))
        self.lowest = evidence.space.canonical(runs)
        self.covariance = self.posterior.between(self.lowest, self.lowest)
        self._runs, self._nugget = runs, nugget
        self._chosen: list[int] = []

    def choose(self, gains: Floats) -> tuple[int, Floats]:
        """Take the best that is left. Return it, and the slope of every candidate on its value."""
        left = gains.copy()
        left[self._chosen] = -np.inf
        self._chosen.append(best := first_best(left))
        slopes = self.covariance[best] / (self.variances()[best] + self._nugget)
        self.covariance -= np.outer(self.covariance[best], slopes)
        return best, slopes

    def variances(self) -> Floats:
        return self.covariance.diagonal().clip(min=0)

    def chosen(self) -> Runs:
        return self._runs[self._chosen]


def by_variance(
    evidence: Evidence, count: int, kernel: Kernel, nugget: float, target: Target
) -> Runs:
    """Buy what most lowers the variance of sampled effects or cells, or has the most itself."""
    # Samples follow from the number of runs alone, so that these designs stay free of the seed.
    space, random = evidence.space, np.random.default_rng(len(taken_runs(evidence)))
    runs = open_candidates(evidence, count, random)
    shortlist = Shortlist(evidence, kernel, nugget, runs)
    if target == "leverage":
        for _ in range(min(count, len(runs))):
            shortlist.choose(shortlist.variances())
        return shortlist.chosen()
    cells = np.resize(space.sample(CANDIDATES, random), (CANDIDATES, space.n_factors))
    shared = shortlist.posterior.between(space.canonical(cells), shortlist.lowest)
    if target == "effect":
        others = space.canonical(neighbours(space, cells, random))
        shared -= shortlist.posterior.between(others, shortlist.lowest)
    for _ in range(min(count, len(runs))):
        best, slopes = shortlist.choose((shared**2).sum(axis=0) / (shortlist.variances() + nugget))
        shared -= np.outer(shared[:, best], slopes)
    return shortlist.chosen()


def by_improvement(
    evidence: Evidence, count: int, kernel: Kernel, nugget: float, fitted: Fitted, goal: Goal
) -> Runs:
    """Buy what is expected to improve most on the best value so far."""
    space, random = evidence.space, np.random.default_rng(len(taken_runs(evidence)))
    sign = 1 if goal == "max" else -1
    leader = evidence.runs[np.argmax(sign * evidence.values)]
    near = neighbours(space, np.tile(leader, (CANDIDATES // 2, 1)), random)
    near = near[space.allows(near) & ~among(space.canonical(near), taken_runs(evidence))]
    runs = np.vstack([near, open_candidates(evidence, count, random)])
    runs = runs[first_of_each(space.canonical(runs))]
    shortlist = Shortlist(evidence, kernel, nugget, runs)
    amplitude = fitted.parameters["amplitude"]
    margins = sign * fitted.predict(runs) - np.max(sign * evidence.values)
    margins = margins / amplitude if amplitude else np.zeros(len(runs))
    for _ in range(min(count, len(runs))):
        shortlist.choose(expected_improvement(margins, np.sqrt(shortlist.variances())))
    return shortlist.chosen()
