"""Shapley values from a few evaluations: buy for them, and read them off the structured model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import (
    MAX_FACTORS,
    MAX_MEASUREMENTS,
    MAX_SPACE_FACTORS,
    Floats,
    Masks,
    Runs,
    Seed,
    as_integer,
    as_number,
    as_seed,
)
from wwbcore._methods.evidence import evidence_of
from wwbcore._methods.structured.fitted import StructuredFit, quantiles
from wwbcore._methods.structured.method import StructuredPart
from wwbcore._methods.structured.posterior import Interval, as_level
from wwbcore._space.cube import two_level_space
from wwbcore._space.runs import among, first_of_each, keys_of
from wwbcore._space.space import Space
from wwbcore._tables.attribution import shapley_values

_DRAWN_RUNS, _READING_RUNS = 2**12, 2**15  # the runs at which the model is drawn, and estimated
_CANDIDATES = 1024  # where they cannot all be weighed
_BUYING_DRAWS, _READING_DRAWS = 384, 512
_LARGEST_BATCH = 64  # each purchase uses up one dimension of the draws
_WIDENING = 1.3  # runs bought for the Shapley values leave the model too sure of them
_OWN_DOUBT = 0.02  # the share of a run's variance that a batch's other runs cannot explain


class Probe(NamedTuple):
    """Runs whose values give Shapley values: every cell, or those along some orders of joining."""

    runs: Runs
    ranks: Masks | None
    """As ``(orders, d)``: when each player joins. The second half reverses the first."""

    @classmethod
    def of(cls, space: Space, most: int, random: np.random.Generator) -> Probe:
        d = space.n_factors
        if space.size <= most:
            return cls(space.at(np.arange(space.size)), None)
        ranks = random.random((most // (d + 1) // 2, d)).argsort(axis=1)
        ranks = np.vstack([ranks, d - 1 - ranks])
        return cls(
            (ranks[:, None] < np.arange(d + 1)[:, None]).reshape(-1, d).astype(np.int64), ranks
        )

    def samples(self, values: NDArray[Any]) -> Floats:
        """Turn ``(games, runs)`` into ``(games, samples, d)``, whose mean is the Shapley values."""
        if self.ranks is None:
            return shapley_values(values)[:, None]
        orders, d = self.ranks.shape
        steps = np.diff(values.reshape(len(values), orders, d + 1))
        gains = np.take_along_axis(steps, self.ranks[None], axis=2)
        return (gains[:, : orders // 2] + gains[:, orders // 2 :]) / 2


def estimate_shapley(
    measure: Callable[[int], float],
    n_factors: int,
    budget: int,
    rng: Seed = 0,
    level: float = 0.9,
) -> Interval:
    """Estimate each player's Shapley value from a few evaluations of a game.

    It measures the empty and the full coalition, and then those that most lower the variance of
    the Shapley values under the structured model. The estimates sum to the change from empty to
    full. A budget that covers every coalition gives the exact values.

    Parameters
    ----------
    measure : function
        Takes a coalition as an integer mask, with player 0 as the highest bit. It is called at
        most once for each.
    n_factors : int
        The number of players, up to 100.
    budget : int
        The most calls of ``measure``: from 2 to 2,048, or enough for every coalition.
    rng : int or Generator
        The seed.
    level : float
        The probability of the intervals.

    Returns
    -------
    Interval
        ``estimate``, ``low`` and ``high``, each with one value for each player.

    Examples
    --------
    >>> found = estimate_shapley(lambda mask: mask % 8, 8, budget=32)
    >>> abs(found.estimate).round(1)
    array([0., 0., 0., 0., 0., 4., 2., 1.])
    """
    if not callable(measure):
        raise ValueError(f"measure must be a function of a mask, got {type(measure).__name__}")
    d = as_integer(n_factors, "the number of factors", 1, MAX_SPACE_FACTORS)
    budget, seed, level = as_integer(budget, "the budget", 2), as_seed(rng), as_level(level)

    def value_of(mask: int) -> float:
        return as_number(measure(mask), f"the value of mask {mask:0{d}b}")

    if d <= MAX_FACTORS and budget >= 2**d:
        exact = shapley_values([value_of(mask) for mask in range(2**d)])
        return Interval(exact, exact.copy(), exact.copy())
    if budget > MAX_MEASUREMENTS:
        raise ValueError(
            f"the budget may be at most {MAX_MEASUREMENTS:,}, unless it covers every coalition; "
            f"got {budget:,}"
        )

    space, random = two_level_space(d), np.random.default_rng(seed)
    state, runs = StructuredPart().start(space, seed), np.repeat([[0], [1]], d, axis=1)
    values: list[float] = []
    while True:
        values += [value_of(int("".join(map(str, run)), 2)) for run in runs[len(values) :]]
        state.observe(evidence_of(space, runs, values))
        if len(runs) == budget:
            return _read(state.fitted(), runs, np.array(values), level, random)
        count = min(max(len(runs) // 5, 2), _LARGEST_BATCH, budget - len(runs))
        runs = np.vstack([runs, _buy(state.fitted(final=False), runs, count, random)])


def _buy(fit: StructuredFit, measured: Runs, count: int, random: np.random.Generator) -> Runs:
    """Pick runs in turn, each explaining most of what those before it leave of the variance."""
    listed = fit.space.size <= _DRAWN_RUNS
    probe = Probe.of(fit.space, _DRAWN_RUNS if listed else _CANDIDATES, random)
    at_probe = doubts = _doubts(fit, probe.runs, measured, _BUYING_DRAWS)
    candidates = probe.runs
    if not listed:
        # A run of the probe would seem to explain the error of sampling orders, so take others.
        sizes = random.integers(1, fit.space.n_factors, (_CANDIDATES, 1))
        candidates = (
            random.random((_CANDIDATES, fit.space.n_factors)).argsort(axis=1) < sizes
        ).astype(np.int64)
        candidates = candidates[first_of_each(candidates)]
        doubts = _doubts(fit, candidates, measured, _BUYING_DRAWS)
    targets = probe.samples(at_probe).mean(axis=1).astype(np.float32)
    targets -= targets.mean(axis=0)
    # Draws have about the same say, or a few wild ones would prevail.
    squares = np.sum(targets**2, axis=1, keepdims=True)
    weights = 1 / np.sqrt(squares + np.median(squares) + 1e-20)
    doubts, targets = (doubts - doubts.mean(axis=0)) * weights, targets * weights
    doubts -= doubts.mean(axis=0)

    variances, shared = np.sum(doubts**2, axis=0), targets.T @ doubts
    floors, taken = _OWN_DOUBT * variances + 1e-20, among(candidates, measured)
    chosen: list[int] = []
    basis = np.empty((0, len(doubts)), np.float32)
    for _ in range(min(count, int(np.count_nonzero(~taken)))):
        chosen.append(
            int(np.where(taken, -1, np.sum(shared**2, axis=0) / (variances + floors)).argmax())
        )
        taken[chosen[-1]] = True
        news = doubts[:, chosen[-1]] - basis @ doubts[:, chosen[-1]] @ basis
        basis = np.vstack([basis, news / (np.linalg.norm(news) + 1e-20)])
        explained = basis[-1] @ doubts
        shared -= np.outer(basis[-1] @ targets, explained)
        variances = np.maximum(variances - explained**2, 0)
    return candidates[chosen]


def _doubts(fit: StructuredFit, runs: Runs, measured: Runs, count: int) -> NDArray[np.float32]:
    """Draw what runs may be worth, on the model's scale, with 0 for those that are known.

    What the model takes for noise is part of the game, so it counts.
    """
    return np.where(among(runs, measured), 0, fit.scaled_draws(runs, count, noisy=True))


def _read(
    fit: StructuredFit, runs: Runs, values: Floats, level: float, random: np.random.Generator
) -> Interval:
    probe = Probe.of(fit.space, _READING_RUNS, random)
    game, known = fit.predict(probe.runs), among(probe.runs, runs)
    order = np.argsort(keys_of(runs))
    game[known] = values[order[np.searchsorted(keys_of(runs)[order], keys_of(probe.runs[known]))]]
    (samples,) = probe.samples(game[None])
    estimate = samples.mean(axis=0)

    if probe.ranks is not None:
        probe = Probe.of(fit.space, _DRAWN_RUNS, random)  # fewer orders can only widen intervals
    centre = np.where(among(probe.runs, runs), 0, fit.predict(probe.runs) - fit.origin)
    doubts = _doubts(fit, probe.runs, runs, _READING_DRAWS) - (centre / (fit.range or 1)).astype(
        np.float32
    )
    misses = probe.samples(doubts).mean(axis=1, dtype=float) * (fit.range * _WIDENING)
    # Where orders were sampled, their mean has an error of its own.
    misses += random.standard_normal((len(misses), len(samples))) @ (
        (samples - estimate) / len(samples)
    )
    low, high = quantiles(misses.T, [(1 - level) / 2, (1 + level) / 2])
    return Interval(estimate, estimate + np.minimum(low, 0), estimate + np.maximum(high, 0))
