"""The structured model, as a design and an estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from wwbcore._backends import backend
from wwbcore._checks import Floats, Masks
from wwbcore._methods.structured.posterior import Posterior
from wwbcore._methods.structured.settings import MAX_FACTORS, settings
from wwbcore._space.cube import Model, Space

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel


@dataclass(frozen=True)
class Structured(Model):
    """A Bayesian average over Gaussian processes, with nothing to tune.

    It learns which factors matter, which are inactive while another has some level, whether the
    values meet a floor or a ceiling, and how noisy they are. As a design it buys the mask that
    most lowers the summed standard deviation of all conditional effects.
    """

    _max_factors: ClassVar[int] = MAX_FACTORS
    _seeded: ClassVar[bool] = True

    def _design(self, space: Space) -> BackendModel:
        d = space.n_factors
        return backend().structured(d, space.representative, settings(d))

    def _parameters(self, space: Space, masks: Masks, values: Floats, seed: int) -> dict[str, Any]:
        fitted = Posterior(space, masks, values, seed)
        return {"noise": fitted.noise, "relevance": fitted.relevance.tolist()}

    def _std(self, space: Space, masks: Masks, values: Floats, seed: int) -> Floats:
        return Posterior(space, masks, values, seed).std
