"""The structured model, as a design and an estimator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wwbcore._backends import backend
from wwbcore._checks import Floats, Runs
from wwbcore._methods.compiled import BuiltIn, Compiled, Stepping
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.points import TableFit
from wwbcore._methods.protocols import Design, Estimator, Goal, Traits
from wwbcore._methods.structured.posterior import Posterior
from wwbcore._methods.structured.settings import MAX_FACTORS, settings
from wwbcore._space.cube import Cube, cube_of, is_cube
from wwbcore._space.space import Space

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel


@dataclass(frozen=True)
class Structured(BuiltIn):
    """A Bayesian average over Gaussian processes, with nothing to tune.

    It learns which factors matter, which are inactive while another has some level, whether the
    values meet a floor or a ceiling, and how noisy they are. As a design it buys the mask that
    most lowers the summed standard deviation of all conditional effects.
    """

    def _parts(self) -> tuple[Design, Estimator]:
        return StructuredPart(), StructuredPart()


@dataclass(frozen=True)
class StructuredPart(Compiled):
    traits = Traits(
        seeded=True,
        uncertain=True,
        max_factors=MAX_FACTORS,
        max_mask_factors=MAX_FACTORS,
        cost=1e-3,
    )

    def model(self, cube: Cube) -> BackendModel:
        d = cube.n_factors
        return backend().structured(d, cube.representative, settings(d))

    def start(self, space: Space, seed: int) -> StructuredState:
        if not is_cube(space):
            raise ValueError("structured takes factors of two levels")
        return StructuredState(Stepping(self.model, cube_of(space), seed), seed)

    def propose(self, state: StructuredState, evidence: Evidence, count: int, goal: Goal) -> Runs:
        return state.stepping.propose(evidence, count)


@dataclass
class StructuredState:
    stepping: Stepping
    seed: int

    def observe(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def fitted(self) -> StructuredFit:
        table = self.stepping.caught_up(self._evidence).predict()
        return StructuredFit(self._evidence, table, self.seed)


class StructuredFit(TableFit):
    def __init__(self, evidence: Evidence, table: Floats, seed: int) -> None:
        super().__init__(evidence.space, table, "structured")
        self._evidence, self._seed = evidence, seed

    @cached_property
    def _posterior(self) -> Posterior:
        evidence = self._evidence
        return Posterior(cube_of(self.space), evidence.masks, evidence.values, self._seed)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"noise": self.noise, "relevance": self._posterior.relevance.tolist()}

    @property
    def noise(self) -> float:
        return self._posterior.noise

    def std(self, runs: Runs, noisy: bool = False) -> Floats:
        return self._posterior.std[self.space.index(runs)]

    def draws(self, runs: Runs, count: int) -> Floats:
        return self._posterior.sample(count)[:, self.space.index(runs)]

    def held_out(self) -> Floats:
        return self._posterior.held_out
