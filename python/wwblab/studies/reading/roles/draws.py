"""Tell settings that were drawn, as in a search or a hypercube, from the outcomes beside them.

Settings are independent of each other, and an outcome depends on them. So a set of columns scores
the log-odds of each one's own clues, less the dependence of each pair, and the best set is taken.
The weights are a logistic regression's, which ``python -m benchmarks.roles --fit`` repeats.
"""

from collections.abc import Sequence

import numpy as np

from wwblab.studies.factors import MAX_FACTORS, Flags, Floats, Integers
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.clues import clues_of
from wwblab.studies.reading.roles.plan import Plan

WEIGHTS = {
    "named as a setting": 3.2,
    "named as an outcome": -3.4,
    "named as a statistic": -3.1,
    "fits the plan": 2.5,
    "mirrors the response": -3.6,
    "differs between repeats": -3.2,
    "levels": 0.6,
    "uneven counts": -1.8,
    "many values": 0.9,
    "same in repeats": 2.6,
    "even spread": 2.0,
    "one to a stratum": 2.9,
    "round ends": 0.7,
    "spans decades": 0.5,
    "narrow and uneven": -3.6,
    "levels that matter": 3.7,
    "large count": -1.5,
    "goes with nothing": -0.2,
    "moves the response": 1.9,
    "uniform among draws": 1.2,
    "round values": 1.4,
    "beside a complete plan": -5.1,
    "beside a replicated plan": -2.6,
    "beside a balanced plan": -2.1,
    "beside marked draws": -4.5,
}
PAIR_WEIGHTS = {
    "dependence": -1.3,
    "its square": -3.1,
    "between levels": 1.7,
    "total correlation": -4.8,
}
_LEAD, _WIDE_LEAD = 1.0, 2.0
_FEW_RUNS, _OF_FEW_RUNS, _MANY_RUNS = 30, 1.3, 40
_RIDGE = 0.02


class Search:
    """The ``clues`` of each column, and the ``pairs``' dependence, in the order of the weights."""

    def __init__(self, plan: Plan, columns: Sequence[Column]) -> None:
        own, shared, ranks = clues_of(plan, columns)
        levels = np.array(["levels" in clues for clues in own])
        self.clues = np.array([[clues.get(name, 0) for name in WEIGHTS] for clues in own], float)
        self.pairs = np.dstack([shared, shared.clip(0) ** 2, shared * np.outer(levels, levels)])
        self._correlations, self._runs = ranks.T @ ranks / (1 + _RIDGE), len(ranks)
        np.fill_diagonal(self._correlations, 1)
        flags = [evidence.may_be_flag(c) and not evidence.is_even(c) for c in columns]
        odd = [max(x["mirrors the response"], x.get("narrow", 0)) > 0.5 for x in own]
        self._suspect = np.array(odd) | flags

    def is_clear(self, chosen: Flags, lead: Floats) -> Flags:
        """It takes a wide lead to drop a column, or to take one that has an outcome's look.

        A few runs need a wider one still. Many need none if they show no outcome at all.
        """
        bare = chosen.all() and len(chosen) > 3 and self._runs >= _MANY_RUNS
        least = np.where(chosen & ~self._suspect, 0 if bare else _LEAD, _WIDE_LEAD)
        return lead >= least * (_OF_FEW_RUNS if self._runs < _FEW_RUNS else 1)

    def total_correlation(self, chosen: Flags) -> float:
        """Return by how much the ranks of some columns predict each other, beyond chance."""
        by_chance = sum(map(self._by_chance, range(chosen.sum())))
        return float(-np.linalg.slogdet(self._correlations[np.ix_(chosen, chosen)])[1] - by_chance)

    def best(self, fixed: Flags) -> tuple[Flags, Floats]:
        """Return the best set that has the ``fixed`` columns, and what it leads by in each column.

        It is climbed to by taking a column in or out, or by swapping two.
        """
        *weights, total = PAIR_WEIGHTS.values()
        own, pairs = np.where(fixed, 1e6, self.clues @ [*WEIGHTS.values()]), self.pairs @ weights
        chosen = fixed.copy()
        while True:
            inside, outside = np.flatnonzero(chosen), np.flatnonzero(~chosen)
            drops, takes, swaps = (total * change for change in self._changes(inside, outside))
            field, block = own + pairs @ chosen, np.ix_(inside, outside)
            drops, takes = drops - field[inside], takes + field[outside]
            swaps += field[outside] - field[inside, None] - pairs[block]
            gains = np.empty(len(chosen))
            gains[inside] = np.maximum(drops, swaps.max(axis=1, initial=-np.inf))
            gains[outside] = np.maximum(takes, swaps.max(axis=0, initial=-np.inf))
            if not gains.max() > 1e-9 or len(inside) > MAX_FACTORS:
                return chosen, -gains
            if swaps.size and swaps.max() == gains.max():
                leaving, entering = np.unravel_index(swaps.argmax(), swaps.shape)
                chosen[[inside[leaving], outside[entering]]] ^= True
            else:
                chosen[gains.argmax()] ^= True

    def _changes(self, inside: Integers, outside: Integers) -> tuple[Floats, Floats, Floats]:
        """Return how `total_correlation` changes with each drop, addition and swap of a column.

        A determinant changes by the column's residual variance, given the others.
        """
        across = self._correlations[np.ix_(inside, outside)]
        precision = np.linalg.inv(self._correlations[np.ix_(inside, inside)])
        slopes, diagonal = precision @ across, np.diag(precision)
        residual = 1 - np.sum(slopes * across, axis=0)
        return (
            self._by_chance(len(inside) - 1) - np.log(diagonal),
            -self._by_chance(len(inside)) - np.log(residual),
            -np.log(residual * diagonal[:, None] + slopes**2),
        )

    def _by_chance(self, others: int) -> float:
        return float(-np.log(max(1 - others / (self._runs - 1), _RIDGE)))
