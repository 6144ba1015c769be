"""The structured model, as a design and an estimator."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import Runs, as_number
from wwbcore._methods.compiled import BuiltIn, Compiled
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.protocols import Design, Estimator, Goal, Traits
from wwbcore._methods.structured.fitted import StructuredFit
from wwbcore._methods.structured.observations import CodedEvidence, as_codes
from wwbcore._methods.structured.panels import mask_candidates
from wwbcore._methods.structured.search import promising
from wwbcore._methods.structured.settings import settings
from wwbcore._space.cube import Cube, cube_of, is_cube
from wwbcore._space.space import Space

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel

MAX_MASK_FACTORS = 20
LEAST_EFFORT, MOST_EFFORT = 0.01, 100
_TRAITS = Traits(seeded=True, uncertain=True, max_mask_factors=MAX_MASK_FACTORS, cost=2.5e-4)
_BATCH = 16  # runs that are chosen from one sample of candidates
_OPENING = 7  # a search learns the effects until it has this many values


@dataclass(frozen=True, repr=False)
class Structured(BuiltIn):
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

    def _parts(self) -> tuple[Design, Estimator]:
        part = StructuredPart(self.effort)
        return part, part


@dataclass(frozen=True)
class StructuredPart(Compiled):
    effort: float = 1.0

    @property
    def traits(self) -> Traits:
        return replace(_TRAITS, cost=_TRAITS.cost * self.effort)

    def model(self, cube: Cube) -> BackendModel:
        chosen = settings(cube.space, self.effort)
        return backend().structured(cube.n_factors, cube.representative, chosen)

    def start(self, space: Space, seed: int) -> StructuredState:
        return StructuredState(space, self.effort, seed)

    def propose(self, state: StructuredState, evidence: Evidence, count: int, goal: Goal) -> Runs:
        values = evidence.values
        if goal == "effects" or len(values) < _OPENING or values.min() == values.max():
            return state.informative(evidence, count)
        random = np.random.default_rng([state.seed, len(values), len(evidence.pending_runs)])
        return promising(
            state.fitted(final=False), evidence, count, 1 if goal == "max" else -1, random
        )


class StructuredState:
    """Keeps a sampler from call to call. Answers depend on the seed and the evidence alone."""

    def __init__(self, space: Space, effort: float, seed: int) -> None:
        self.space, self.seed, self._settings = space, seed, settings(space, effort)
        self._seen = CodedEvidence(np.empty((0, space.n_factors), np.uint8), np.empty((0, 5)))
        self._kept: tuple[Any, CodedEvidence] | None = None

    def observe(self, evidence: Evidence) -> None:
        self._seen = CodedEvidence.of(evidence)

    def fitted(self, final: bool = True) -> StructuredFit:
        """Without ``final``, it takes the population as it stands, which is quicker."""
        particles = self._ask(lambda sampler: sampler.particles(final))
        return StructuredFit(self.space, self._settings, self._seen, particles, self.seed)

    def informative(self, evidence: Evidence, count: int) -> Runs:
        """Pick the runs that teach most about the conditional effects."""
        space, pending = self.space, evidence.pending_runs
        chosen = np.empty((0, space.n_factors), np.int64)
        while len(chosen) < count:
            waiting = np.vstack([pending, space.canonical(chosen)])
            candidates = self._candidates(np.vstack([evidence.runs, waiting]))
            if not len(candidates):
                break
            codes = (
                as_codes(space.canonical(candidates)),
                as_codes(waiting[-self._settings.most_pending :]),
            )
            wanted = min(count - len(chosen), _BATCH)
            picks = self._ask(lambda sampler: sampler.choose(*codes, wanted))  # noqa: B023
            chosen = np.vstack([chosen, candidates[picks]])
        return chosen

    def _candidates(self, taken: Runs) -> Runs:
        space, count = self.space, self._settings.candidates
        if not is_cube(space, MAX_MASK_FACTORS):
            return space.sample(count, np.random.default_rng([self.seed, len(taken)]), taken)
        cube = cube_of(space)
        masks = mask_candidates(cube, space.index(taken), self.seed + len(taken), count)
        return cube.allowed_runs(masks.tolist())

    def _ask(self, question: Any) -> Any:
        # The sampler is taken out meanwhile, so that Ctrl-C cannot leave a half-moved one behind.
        kept, self._kept, seen = self._kept, None, self._seen
        if kept is not None and seen.extends(kept[1]):
            sampler, told = kept[0], len(kept[1].table)
        else:
            sampler, told = backend().StructuredSampler(self._settings, self.seed), 0
        sampler.observe(seen.codes[told:], seen.table[told:])
        answer = question(sampler)
        self._kept = sampler, seen
        return answer
