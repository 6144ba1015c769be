"""The structured model, as a design and an estimator."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import Runs, as_number
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Traits
from wwbcore._designs.best import is_searching, most_promising
from wwbcore._models.compiled import MAX_COMPILED_FACTORS, Compiled, Incremental
from wwbcore._models.structured.observations import as_codes
from wwbcore._models.structured.posterior import Posterior
from wwbcore._models.structured.settings import settings
from wwbcore._space.cube import Cube
from wwbcore._space.space import two_level_space

LEAST_EFFORT, MOST_EFFORT = 0.01, 100
_BATCH = 16  # runs that are chosen from one sample of candidates
_CAREFUL_EVERY, _SHORTLIST = 4, 6
_GOLDEN = 0x9E3779B97F4A7C15


@dataclass(frozen=True, repr=False)
class Structured(Compiled):
    """A Bayesian average over Gaussian processes, with nothing to tune.

    It learns which factors matter, which are inactive while another has some level, whether the
    values meet a floor or a ceiling, and how noisy they are. As a design it buys the run that
    most lowers the summed standard deviation of all conditional effects.

    Parameters
    ----------
    effort : float
        Roughly the time that it takes, as a multiple of the default's; from 0.01 to 100.
    """

    effort: float = 1.0

    def __post_init__(self) -> None:
        effort = as_number(self.effort, "effort")
        if not LEAST_EFFORT <= effort <= MOST_EFFORT:
            raise ValueError(f"effort must be from {LEAST_EFFORT} to {MOST_EFFORT}, got {effort:g}")
        object.__setattr__(self, "effort", effort)

    def __repr__(self) -> str:
        # Sweep folders know a method by this text.
        return "Structured()" if self.effort == 1 else f"Structured(effort={self.effort!r})"

    @cached_property
    def traits(self) -> Traits:
        """Its limits and its rough cost."""
        return Traits(max_mask_factors=MAX_COMPILED_FACTORS, cost=2.5e-4 * self.effort)

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> Posterior:
        """Fit the evidence, as an ``Estimator``."""
        sampler = previous._sampler if isinstance(previous, Posterior) else Incremental()
        return Posterior(evidence, self.effort, sampler)

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        """Choose runs, as a ``Design``."""
        own = fit if isinstance(fit, Posterior) else self.estimate(evidence)
        if is_searching(evidence):
            return most_promising(own._provisional(), evidence, count)
        space, chosen, limits = evidence.space, evidence.space._no_runs, own._settings
        balanced = _balanced(evidence, count)
        while len(chosen) < count:
            balance = len(chosen) < balanced
            left = min((balanced if balance else count) - len(chosen), _BATCH)
            pending = np.vstack([evidence.pending_runs, space._canonical(chosen)])
            candidates = _candidates(replace(evidence, pending_runs=pending), limits.candidates)
            if not len(candidates := evidence.likely(candidates, left)):
                break
            waiting = np.vstack([evidence.failed_runs, pending])[-limits.most_pending :]
            codes, waiting = as_codes(space, space._canonical(candidates)), as_codes(space, waiting)
            with own._sampling() as sampler:
                kept = np.arange(len(candidates))
                if not balance and _takes_care(evidence):
                    kept = sampler.choose(codes, waiting, _SHORTLIST * left, True)
                picks = kept[sampler.choose(codes[kept], waiting, left, balance)]
            chosen = np.vstack([chosen, candidates[picks]])
        return chosen

    def _design_model(self, cube: Cube) -> backend.Model:
        chosen = settings(two_level_space(cube.n_factors, cube.rules), self.effort)
        return backend.structured(cube.n_factors, cube.representative, chosen)


def _balanced(evidence: Evidence, count: int) -> int:
    """Return how many of ``count`` runs are to balance the design, and not to follow the model.

    A model that has seen little would crowd a whole batch into one corner.
    """
    trusted = max(len(evidence.runs) // 2, 1) - len(evidence.pending_runs)
    return max(count - max(count // 3, trusted), 0)


def _takes_care(evidence: Evidence) -> bool:
    """Tell whether the model must now choose among the few runs that best balance the design.

    Among many levels, it may otherwise neglect a region for good, and be sure of wrong effects.
    """
    return not evidence.space._cube and (len(evidence.taken_runs) + 1) % _CAREFUL_EVERY == 0


def _candidates(evidence: Evidence, count: int) -> Runs:
    space, cube, taken = evidence.space, evidence._cube, evidence.taken_runs
    if cube is None or cube.n_factors > MAX_COMPILED_FACTORS:
        return evidence.sample(count)
    # The first open masks of a walk that visits all, as in the backends' episodes.
    start, stride = (evidence.seed + len(taken)) * (count + 1), _GOLDEN >> (64 - cube.n_factors) | 1
    walk = (start % cube.size + np.arange(cube.size)) * stride % cube.size
    masks = walk[cube.open_masks(evidence._taken)[walk] == 1][:count]
    return space._at(cube.allowed_masks(masks.tolist()))
