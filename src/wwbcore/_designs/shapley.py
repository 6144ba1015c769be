"""The coalitions that say most about the Shapley values, and those values from a fit."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.intervals import Interval, central, quantiles
from wwbcore._designs.variance import by_draws
from wwbcore._space.space import Space
from wwbcore._tables.attribution import shapley_values

_DRAWN_RUNS, _ESTIMATED_RUNS = 2**12, 2**15
_CANDIDATES = 1024  # where they cannot all be weighed
_BUYING_DRAWS, _INTERVAL_DRAWS = 384, 512
_WIDENING = 1.3  # runs bought for the Shapley values leave the model too sure of them


class Coalitions(NamedTuple):
    """Runs whose values give Shapley values: every cell, or those along sampled permutations."""

    runs: Runs
    ranks: Masks | None
    """As ``(permutations, d)``: when each player joins. The second half reverses the first."""

    @classmethod
    def of(cls, space: Space, most: int, random: np.random.Generator) -> Coalitions:
        d = space.n_factors
        if space.size <= most:
            return cls(space.at(np.arange(space.size)), None)
        ranks = random.random((most // (d + 1) // 2, d)).argsort(axis=1)
        ranks = np.vstack([ranks, d - 1 - ranks])
        joined = ranks[:, None] < np.arange(d + 1)[:, None]
        return cls(joined.reshape(-1, d).astype(np.int64), ranks)

    def contributions(self, values: NDArray[Any]) -> Floats:
        """Turn ``(games, runs)`` into ``(games, samples, d)``, whose mean is the Shapley values."""
        if self.ranks is None:
            return shapley_values(values)[:, None]
        permutations, d = self.ranks.shape
        steps = np.diff(values.reshape(len(values), permutations, d + 1))
        gains = np.take_along_axis(steps, self.ranks[None], axis=2)
        return (gains[:, : permutations // 2] + gains[:, permutations // 2 :]) / 2


def for_shapley(fit: Fit, evidence: Evidence, count: int, share: float) -> Runs:
    """Pick the runs that most lower the summed variance of the Shapley values.

    It goes by this ``share`` of the usual number of draws.
    """
    space, random, draws = evidence.space, evidence.rng, round(_BUYING_DRAWS * share)
    if space.size <= _DRAWN_RUNS:
        candidates = space._at(evidence.candidates)
        values = fit._scaled_draws(candidates, draws, noisy=True)
        targets = values @ _shapley_weights(candidates)
    else:
        coalitions = Coalitions.of(space, _CANDIDATES, random)
        games = _game_draws(fit, coalitions.runs, draws)
        targets = coalitions.contributions(games).mean(axis=1).astype(np.float32)
        # One of the permutations' own runs would seem to explain the error of sampling them.
        sizes = random.integers(1, space.n_factors, (_CANDIDATES, 1))
        ranks = random.random((_CANDIDATES, space.n_factors)).argsort(axis=1)
        candidates = evidence.purchasable((ranks < sizes).astype(np.int64))
        values = _game_draws(fit, candidates, draws)
    return candidates[by_draws(count, values, targets)]


def shapley_interval(fit: Fit, level: float) -> Interval:
    """Return the Shapley values of a fit's estimates, with intervals from its draws."""
    evidence, random = fit.evidence, np.random.default_rng(fit.evidence.seed)
    coalitions = Coalitions.of(fit.space, _ESTIMATED_RUNS, random)
    game = fit.predict(coalitions.runs)
    (samples,) = coalitions.contributions(game[None])
    estimate = samples.mean(axis=0)

    if coalitions.ranks is not None:  # fewer permutations can only widen the intervals
        coalitions = Coalitions.of(fit.space, _DRAWN_RUNS, random)
        game = fit.predict(coalitions.runs)
    centre = np.where(evidence._measured(coalitions.runs), 0, evidence._standardized(game))
    deviations = _game_draws(fit, coalitions.runs, _INTERVAL_DRAWS) - centre.astype(np.float32)
    errors = coalitions.contributions(deviations).mean(axis=1, dtype=float)
    errors *= evidence._unit * _WIDENING
    # Where permutations were sampled, their mean has an error of its own.
    normals = random.standard_normal((len(errors), len(samples)))
    errors += normals @ ((samples - estimate) / len(samples))
    return Interval.around(estimate, estimate + quantiles(errors.T, central(level)))


def _shapley_weights(runs: Runs) -> NDArray[np.float32]:
    """Return what each run's value counts for in each player's Shapley value."""
    d = runs.shape[1]
    by_others = np.array([1 / (d * math.comb(d - 1, k)) for k in range(d)], np.float32)
    weights = by_others[runs.sum(axis=1, keepdims=True) - runs]
    return np.where(runs, weights, -weights)


def _game_draws(fit: Fit, runs: Runs, count: int) -> NDArray[np.float32]:
    """Draw what runs may be worth, with 0 for the measured ones, which cannot vary.

    What the model takes for noise is part of the game, so it counts.
    """
    return np.where(fit.evidence._measured(runs), 0, fit._scaled_draws(runs, count, noisy=True))
