"""Least squares as an estimator, and runs of greatest leverage as its design."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._methods.compiled import BuiltIn
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.interpreted import Interpreted
from wwbcore._methods.least_squares.cell_means import CellMeans
from wwbcore._methods.least_squares.coding import LinearModel, chunks
from wwbcore._methods.least_squares.regression import Regression
from wwbcore._methods.least_squares.selection import observations_of, regress
from wwbcore._methods.protocols import Design, Estimator, Fitted, Goal, Traits, WeightedSums
from wwbcore._space.runs import among, first_of_each
from wwbcore._space.space import Space

MAX_RUNS = 1_000_000
_POOL = 4096
_MOST_DESIGN_COLUMNS = 256
# Prior precisions. Pairs are expected to be the smaller, so the first runs go to main effects.
_CONSTANT, _MAIN, _PAIR = 0.01, 0.1, 10.0


class LeastSquaresFitted(Fitted):
    """A regression on the cells' means. Its uncertainty includes what the model lacks."""

    def __init__(self, cells: CellMeans, fit: Regression, seed: int) -> None:
        self.space, self._cells, self._fit, self._seed = cells.space, cells, fit, seed
        self._spread = float(np.std(fit.data.values))
        # A fit that leaves nothing over says nothing of its errors, so all the spread stands in.
        self._variance = fit.variance if fit.freedom else self._spread**2

    @property
    def parameters(self) -> dict[str, Any]:
        return {"noise": self.noise, "pairs": [list(pair) for pair in self._fit.coding.pairs]}

    @property
    def noise(self) -> float:
        cells = self._cells
        return float(np.sqrt(cells.scatter / cells.freedom if cells.freedom else self._variance))

    def predict(self, runs: Runs) -> Floats:
        return self._fit.predict(runs)

    def std(self, runs: Runs, noisy: bool = False) -> Floats:
        coding = self._fit.coding
        parts = (coding.rows(runs[part]) for part in chunks(len(runs), coding.width))
        variances = np.concatenate([np.sum((rows @ self._root) ** 2, axis=1) for rows in parts])
        if noisy:
            variances += max(self._variance, self.noise**2)
        return np.sqrt(variances)

    def draws(self, runs: Runs, count: int) -> Floats:
        normals = np.random.default_rng(self._seed).normal(size=(self._root.shape[1], count))
        return self._fit.predict(runs, self._fit.coefficients[:, None] + self._root @ normals).T

    def contrasts(self, runs: Runs, weights: Floats) -> WeightedSums:
        coding = self._fit.coding
        parts = chunks(len(runs), coding.width)
        rows = np.asarray(sum(weights[:, part] @ coding.rows(runs[part]) for part in parts))
        return WeightedSums(
            rows @ self._fit.coefficients, np.linalg.norm(rows @ self._root, axis=1)
        )

    def held_out(self) -> Floats:
        cells = self._cells
        if not cells.connected:
            return self._fit.data.values - self._fit.offsets - self._fit.misses()
        return (cells.means - self._fit.misses())[cells.cell]

    @cached_property
    def _root(self) -> Floats:
        """A root of the coefficients' covariance. Undetermined ones may be as large as any."""
        sizes, vectors = np.linalg.eigh(self._fit.covariance)
        unknown = self._fit.undetermined(np.eye(len(sizes))) * self._spread
        return np.hstack([vectors * np.sqrt(self._variance * sizes.clip(min=0)), unknown])


class LeastSquaresState:
    """A regression is cheap, so the state only keeps the evidence and fits when asked."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def observe(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def fitted(self) -> LeastSquaresFitted:
        known = self._evidence
        blocks = () if known.blocks is None else (known.blocks,)
        cells = CellMeans(
            known.space, known.runs, known.values, known.counts, known.variances, blocks
        )
        fit = regress(known.space, observations_of(cells, known.runs, known.values, blocks))
        return LeastSquaresFitted(cells, fit, self.seed)


@dataclass(frozen=True)
class LeastSquares(BuiltIn, Interpreted):
    """Main effects and the pairs that the runs support, with blocks and counts."""

    traits = Traits(seeded=True, reads_values=False, uncertain=True, max_runs=MAX_RUNS, cost=1e-3)

    def _parts(self) -> tuple[Design, Estimator]:
        return self, self

    def start(self, space: Space, seed: int) -> LeastSquaresState:
        return LeastSquaresState(seed)

    def propose(self, state: LeastSquaresState, evidence: Evidence, count: int, goal: Goal) -> Runs:
        space, taken = evidence.space, np.vstack([evidence.runs, evidence.pending_runs])
        random = np.random.default_rng([state.seed, len(taken)])
        pool = random.permutation(space.sample(max(_POOL, count), random, excluding=taken))
        if goal == "effects" or len(evidence.values) <= LinearModel(space).width or not len(pool):
            return _by_leverage(space, taken, pool, count)
        sign = 1 if goal == "max" else -1
        near = _neighbours(space, evidence.runs[np.argsort(-sign * evidence.values)[:8]])
        pool = np.vstack([pool, near[space.allows(near) & ~among(space.canonical(near), taken)]])
        pool, fitted = pool[first_of_each(space.canonical(pool))], state.fitted()
        hopes = sign * fitted.predict(pool) + fitted.std(pool)
        return pool[np.argsort(-hopes, kind="stable")[:count]]


def _neighbours(space: Space, runs: Runs) -> Runs:
    """Return every run that differs from one of ``runs`` in at most one factor."""
    changed = np.arange(space.n_factors)
    return np.vstack(
        [
            np.where(changed == factor, level, runs)
            for factor, count in enumerate(space.levels)
            for level in range(count)
        ]
    )


def _by_leverage(space: Space, taken: Runs, pool: Runs, count: int) -> Runs:
    """Pick, one after another, the run of the pool that a fit would be least sure of."""
    coding = LinearModel(space)
    mains = coding.width
    if (mains - 1) ** 2 <= 4 * _MOST_DESIGN_COLUMNS:
        paired = LinearModel(space, tuple(combinations(range(space.n_factors), 2)))
        coding = paired if paired.width <= _MOST_DESIGN_COLUMNS else coding
    precision = np.diag([_CONSTANT] + [_MAIN] * (mains - 1) + [_PAIR] * (coding.width - mains))
    for part in chunks(len(taken), coding.width):
        rows = coding.rows(taken[part])
        precision += rows.T @ rows
    candidates = coding.rows(pool)
    spread = candidates @ np.linalg.inv(precision)
    leverage, chosen = np.sum(spread * candidates, axis=1), []
    for _ in range(min(count, len(pool))):
        best = int(np.argmax(leverage >= leverage.max() * (1 - 1e-9)))
        chosen.append(best)
        # Sherman and Morrison's update of the inverse, applied to every candidate.
        shared = spread @ candidates[best]
        spread -= np.outer(shared / (1 + shared[best]), spread[best])
        leverage -= shared**2 / (1 + shared[best])
        leverage[best] = -np.inf
    return pool[chosen]
