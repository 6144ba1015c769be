"""Designs and estimators that both backends implement, as they work on masks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import Masks, Runs
from wwbcore._methods.episodes import Episodes, Outputs
from wwbcore._methods.evidence import Evidence
from wwbcore._space.cube import Cube
from wwbcore._tables.scores import SETTINGS

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel, Stepper
    from wwbcore._methods.protocols import Design, Estimator


class BuiltIn(ABC):
    """The settings of a built-in method, which users hold. They stand for two parts."""

    @abstractmethod
    def _parts(self) -> tuple[Design, Estimator]:
        """Return the design and the estimator. If they are equal, they share one state."""


class Compiled(ABC):
    """The fast path of a part, through its backend's episode loop. A part must be hashable."""

    @abstractmethod
    def model(self, cube: Cube) -> BackendModel:
        """Hand the settings for this cube to the backend."""

    def estimator_model(self, cube: Cube) -> BackendModel:
        """As ``model``, for episodes in which another part buys."""
        return self.model(cube)

    def kept_model(self, cube: Cube) -> BackendModel:
        """As ``model``. On a small cube its settings cost more than an episode, so it is kept."""
        return self.model(cube) if cube.sampled else _kept_model(self, cube, backend())

    def buy(self, episodes: Episodes) -> Masks:
        orders = episodes.blank_orders()
        self.estimate(episodes, None, Outputs(purchases=orders))
        return orders

    def estimate(self, episodes: Episodes, orders: Masks | None, outputs: Outputs) -> None:
        """Without ``orders``, it buys for itself."""
        cube = episodes.cube
        model = self.kept_model(cube) if orders is None else self.estimator_model(cube)
        model.run(
            episodes.tables,
            episodes.seeds,
            episodes.budgets,
            orders,
            episodes.bounds,
            SETTINGS,
            outputs.scores,
            outputs.purchases,
            episodes.threads,
            outputs.estimates,
        )


@lru_cache(maxsize=8)
def _kept_model(part: Compiled, cube: Cube, kernels: object) -> BackendModel:
    return part.model(cube)


class Stepping:
    """A backend's stepper, started when it is first needed and then told only what is new."""

    def __init__(self, model: Callable[[Cube], BackendModel], cube: Cube, seed: int) -> None:
        self._model, self._cube, self._seed = model, cube, seed
        self._stepper: Stepper | None = None
        self._told = 0

    @property
    def started(self) -> bool:
        return self._stepper is not None

    def caught_up(self, evidence: Evidence) -> Stepper:
        if self._stepper is None:
            self._stepper, self._told = self._model(self._cube).start(self._seed), 0
        masks, values = evidence.masks[self._told :], evidence.values[self._told :]
        for mask, value in zip(masks.tolist(), values.tolist(), strict=True):
            self._stepper.observe(mask, value)
        self._told = len(evidence.values)
        return self._stepper

    def widen_pool(self, evidence: Evidence) -> None:
        """Start again if the cube's sample of candidates lacks a measured or a pending mask."""
        wider = self._cube.with_pool_holding(evidence.masks, evidence.pending)
        if wider is not self._cube:
            self._cube, self._stepper = wider, None

    def propose(self, evidence: Evidence, count: int) -> Runs:
        cube, stepper = self._cube, self.caught_up(evidence)
        still_open = cube.open_masks(evidence.masks, evidence.pending)
        waiting = evidence.pending.tolist()
        for _ in range(min(count, int(np.count_nonzero(still_open)))):
            waiting.append(stepper.propose(still_open, np.array(waiting, np.int64)))
            still_open[waiting[-1]] = 0
        return cube.allowed_runs(waiting[len(evidence.pending) :])
