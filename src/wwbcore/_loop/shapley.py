"""Shapley values from a few evaluations: buy for them, and read them off the structured model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from wwbcore._checks import (
    MAX_FACTORS,
    MAX_MEASUREMENTS,
    MAX_SPACE_FACTORS,
    Runs,
    Seed,
    as_integer,
    as_number,
    as_seed,
)
from wwbcore._contract.episodes import ANCHORS
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.intervals import Interval, as_level
from wwbcore._designs.shapley import for_shapley, shapley_interval
from wwbcore._loop.explorer import Explorer
from wwbcore._methods.registry import Method
from wwbcore._models.structured.posterior import Posterior
from wwbcore._space.space import two_level_space
from wwbcore._tables.attribution import shapley_values

_LARGEST_BATCH = 64  # each purchase uses up one dimension of the draws
_CALLS_PER_PLAYER, _FEW_CALLS, _FEWEST_DRAWS = 11, 128, 0.55


@dataclass(frozen=True)
class _ShapleyDesign:
    """Buys a fifth more runs at a time, since a fit costs more than a choice.

    With many calls for each player no one choice matters, so it buys more at once, by fewer draws.
    The sampler keeps its full effort: with less, it misses gates that make some games exact.
    """

    budget: int

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        assert isinstance(fit, Posterior)
        plenty = max(_CALLS_PER_PLAYER * evidence.n_factors, _FEW_CALLS)
        count = min(max(len(evidence.runs) // 5, (self.budget - plenty) // 6, 2), count)
        share = min(max((plenty / self.budget) ** 0.5, _FEWEST_DRAWS), 1)
        return for_shapley(fit._provisional(), evidence, count, share)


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

    explorer = Explorer(two_level_space(d), Method(_ShapleyDesign(budget), "structured"), rng=seed)
    explorer._play(
        lambda run: value_of(int("".join(map(str, run)), 2)),
        budget - ANCHORS,
        anchored=True,
        batch=_LARGEST_BATCH,
    )
    return shapley_interval(explorer.fit(), level)
