"""The contract of a method: a design that proposes runs, and an estimator that learns from them.

Runs are rows of level codes in a ``Space``. Small two-level spaces also have a fast path, on which
a part plays a whole batch of episodes on masks in one call. ``registry`` adapts names, functions,
regressors and lists of masks to these protocols, so nothing above it inspects a type.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from wwbcore._checks import (
    MAX_FACTORS,
    MAX_MEASUREMENTS,
    MAX_SPACE_FACTORS,
    Floats,
    Masks,
    Runs,
)
from wwbcore._methods.episodes import Episodes, Outputs
from wwbcore._methods.evidence import Evidence
from wwbcore._space.cube import at_every_cell
from wwbcore._space.space import Space

Goal: TypeAlias = Literal["effects", "max", "min"]

_CONTRAST_DRAWS = 256


@dataclass(frozen=True)
class Traits:
    """What a design or an estimator declares about itself."""

    seeded: bool = False
    """The seed can change what it does."""
    reads_values: bool = True
    """As a design, it may buy other runs on another table."""
    reads_budget: bool = False
    """As a design, it may buy other runs first under another budget."""
    uncertain: bool = False
    """As an estimator, it gives standard deviations, draws and held-out predictions."""
    max_factors: int = MAX_SPACE_FACTORS
    max_mask_factors: int = MAX_FACTORS
    """The most factors where runs are masks, and so the answer is a whole table."""
    max_cells: int | None = None
    """The largest space, for a part that has to list it."""
    max_columns: int | None = None
    """For a regressor, the most columns that the factors may be coded as."""
    max_runs: int = MAX_MEASUREMENTS
    cost: float = 1e-6
    """Roughly the seconds that one purchase takes at six factors, for planning work."""


class WeightedSums(NamedTuple):
    """Weighted sums of noise-free values."""

    estimate: Floats
    std: Floats


class Fitted(Protocol):
    """An immutable snapshot of what an estimator has learned. Later runs do not change it.

    Runs have the shape ``(m, d)``, are already checked, and need not stand for their class.
    Estimates are free of noise and of any block's shift, at measured runs too. Time and memory
    grow no faster than m. Without ``Traits.uncertain``, what needs it raises ``ValueError``.
    """

    space: Space

    @property
    def parameters(self) -> dict[str, Any]:
        """What the estimator chose or learned, by name."""

    @property
    def noise(self) -> float:
        """The standard deviation of one measurement."""

    def predict(self, runs: Runs) -> Floats:
        """Return each run's estimate, as ``(m,)``."""

    def std(self, runs: Runs, noisy: bool = False) -> Floats:
        """Return each estimate's standard deviation; with ``noisy``, that of a new measurement."""

    def draws(self, runs: Runs, count: int) -> Floats:
        """Draw jointly from the posterior, as ``(count, m)``. One call gives one result."""

    def held_out(self) -> Floats:
        """Predict each measurement from those of other runs."""

    def interval(self, runs: Runs, level: float, noisy: bool = False) -> tuple[Floats, Floats]:
        """Return the ends of each run's central interval."""
        estimate = self.predict(runs)
        reach = NormalDist().inv_cdf((1 + level) / 2) * self.std(runs, noisy)
        return estimate - reach, estimate + reach

    def contrasts(self, runs: Runs, weights: Floats) -> WeightedSums:
        """Return ``weights @ values``, for ``(k, m)`` weights, which may be a sparse array."""
        estimate = weights @ self.predict(runs)
        misses = weights @ self.draws(runs, _CONTRAST_DRAWS).T - estimate[:, None]
        return WeightedSums(estimate, np.sqrt(np.mean(misses**2, axis=1)))

    def table(self) -> Floats:
        """Return the estimate of every cell, in C order."""
        return at_every_cell(self.space, self.predict)


class Learner(Protocol):
    """The state of a design or an estimator in one episode. One thread uses it at a time."""

    def observe(self, evidence: Evidence) -> None:
        """Take in, in order, the runs that are new. Each evidence extends the one before."""


class EstimatorState(Learner, Protocol):
    def fitted(self) -> Fitted:
        """Take a snapshot. This must not change what later calls return."""


class Estimator(Protocol):
    """Learns the value of every run from a few."""

    @property
    def traits(self) -> Traits: ...

    def start(self, space: Space, seed: int) -> EstimatorState:
        """Return a state that knows nothing. All that follows depends on the seed and the runs."""

    def estimate(self, episodes: Episodes, orders: Masks, outputs: Outputs) -> None:
        """Fill ``outputs`` for a batch of episodes, each of which buys its row of ``orders``."""


class Design(Protocol):
    """Chooses runs. Where it equals the estimator, the two share one state."""

    @property
    def traits(self) -> Traits: ...

    def start(self, space: Space, seed: int) -> Learner:
        """Return a state that knows nothing."""

    def propose(self, state: Any, evidence: Evidence, count: int, goal: Goal) -> Runs:
        """Return ``count`` allowed runs from distinct classes that are not measured or pending.

        ``state`` is from ``start`` and has observed ``evidence``. There are fewer runs only where
        no more are left. ``goal`` is to learn the effects, or to find the highest or lowest value.
        """

    def buy(self, episodes: Episodes) -> Masks:
        """Return what each of a batch of episodes buys, as ``Episodes.blank_orders`` has it."""
