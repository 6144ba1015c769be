"""Choose the pairs of a regression: all of them where the runs allow it, else those that show."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from wwbcore._checks import Floats
from wwbcore._models.linear.cell_means import CellMeans
from wwbcore._models.linear.coding import LinearModel, Pair, chunks, crossed_pairs
from wwbcore._models.linear.regression import Regression, WeightedRuns
from wwbcore._space.space import Space

# With fewer degrees of freedom than this, an estimate of the noise is too loose to prefer.
ENOUGH_DOF = 4
MAX_PAIR_COLUMNS = 600
# All pairs are fitted unless that multiplies the variance of main effects by more than this.
_INFLATION = 2.0
# The chance that noise alone brings a pair into the model.
_FALSE_ALARM = 0.01
# Pairs of one size hide each other, so the search goes on for a few steps after a dull one.
_PATIENCE = 3
_SHORTLIST_VALUES = 2**22
_ROUNDS = 4
_FEW_SPARE_RUNS = 12
# Weights are not worth a second fit unless ignoring them multiplies variances by this much.
_UNEVEN = 1.02


def weighted_runs(cells: CellMeans) -> WeightedRuns:
    """As ``cells.weighted``, but repeats do not shrink the part that the model lacks."""
    if not cells.connected:
        return cells.weighted()
    even = WeightedRuns(cells.runs, cells.means, np.ones(len(cells)))
    if np.mean(cells.counts) * np.mean(1 / cells.counts) < _UNEVEN:
        return even
    weights = cells.counts.astype(float)
    if cells.dof:
        errors = cells.scatter / cells.dof / cells.counts
        lacking = max(regress(cells.space, even).variance - errors.mean(), 0.0)
        weights = 1 / (lacking + errors) if lacking + errors.min() > 0 else even.weights
    return WeightedRuns(cells.runs, cells.means, weights / weights.mean())


def regress(space: Space, data: WeightedRuns) -> Regression:
    """Fit every main effect, and the pairs that these runs support."""
    crossed = crossed_pairs(space, data.runs)
    # A rule is itself an interaction of its factor with its guards.
    ruled = {(min(r.factor, g), max(r.factor, g)) for r in space.rules for g, _ in r.when}
    crossed = [pair for pair in crossed if pair not in ruled]
    # A pair that lacks a combination is a candidate too, or others would be taken in its place.
    candidates = set(combinations(range(space.n_factors), 2)) - ruled
    fit, whole = Regression(LinearModel(space), data), LinearModel(space, tuple(crossed))
    added = sum(_columns(whole, pair) for pair in crossed)
    if 0 < added <= min(MAX_PAIR_COLUMNS, fit.dof - ENOUGH_DOF):
        full = Regression(whole, data)
        mains = np.eye(fit.coding.width, whole.width)[1:]
        same_rank = full.dof == fit.dof - added
        if same_rank and _mean_variance(full, mains) <= _INFLATION * _mean_variance(
            fit, mains[:, :-added]
        ):
            fit = full
    for _ in range(_ROUNDS):
        left = sorted(candidates - set(fit.coding.pairs))
        shortlist = _shortlist(fit, left)
        if not (found := _forward(fit, shortlist, len(candidates))):
            break
        fit = Regression(LinearModel(space, (*fit.coding.pairs, *found)), data)
        if len(shortlist) == len(left):
            break
    return fit


def _columns(coding: LinearModel, pair: Pair) -> int:
    return coding.interacting[pair[0]] * coding.interacting[pair[1]]


def _mean_variance(fit: Regression, contrasts: Floats) -> float:
    return float(np.mean(fit.contrast_variance(contrasts).within))


def _shortlist(fit: Regression, pairs: list[Pair]) -> list[Pair]:
    """Keep as many pairs as fit in memory: those whose columns follow the residuals most."""
    coding, data = fit.coding, fit.data
    sizes = np.array([_columns(coding, pair) for pair in pairs], dtype=np.int64)
    room = min(max(_SHORTLIST_VALUES // len(data.runs), 64), 8 * MAX_PAIR_COLUMNS)
    if sizes.sum() <= room:
        return pairs
    pulls = np.zeros((coding.starts[-1],) * 2)
    for part in chunks(len(data.runs), len(pulls)):
        mains = coding.main_rows(data.runs[part])
        pulls += mains.T @ (mains * (data.weights * fit.residuals)[part, None])
    starts = coding.starts[:-1]
    by_pair = np.add.reduceat(np.add.reduceat(pulls**2, starts), starts, axis=1)
    order = np.argsort(-by_pair[tuple(np.transpose(pairs))] / sizes, kind="stable")
    order = order[sizes[order] <= room]
    return [pairs[k] for k in order[np.cumsum(sizes[order]) <= room]]


def _forward(fit: Regression, pairs: list[Pair], comparisons: int) -> list[Pair]:
    """Add pairs one by one, and keep them up to the last that passes an F test."""
    from scipy.special import fdtrc

    coding, data, root = fit.coding, fit.data, np.sqrt(fit.data.weights)
    residuals, dof = fit.residuals * root, fit.dof
    exact = 1e-20 * data.weights @ (data.values - data.values.mean()) ** 2
    if not pairs or dof <= ENOUGH_DOF or residuals @ residuals <= exact:
        return []
    mains, (first, second) = coding.main_rows(data.runs), coding.products(pairs)
    columns = fit.solve(mains[:, first] * mains[:, second])[2] * root[:, None]
    sizes = np.array([_columns(coding, pair) for pair in pairs])
    starts, least = np.cumsum(sizes) - sizes, 1e-8 * data.weights.sum()
    room = MAX_PAIR_COLUMNS - (coding.width - int(coding.starts[-1]))
    # A long search through few runs finds pairs that fit by chance, above all among tied values.
    room = min(room, dof // 2 if dof > _FEW_SPARE_RUNS else dof // 4)
    path: list[Pair] = []
    kept = 0
    while len(path) - kept < _PATIENCE and residuals @ residuals > exact:
        norms = np.sum(columns**2, axis=0)
        gains = np.where(norms > least, (residuals @ columns) ** 2 / np.maximum(norms, least), 0.0)
        # A pair's columns are nearly orthogonal, which is good enough to rank pairs.
        merits = (np.add.reduceat(gains, starts) - sizes * (residuals @ residuals) / dof) / (
            np.sqrt(sizes)
        )
        usable = (sizes <= min(room, dof - ENOUGH_DOF)) & (
            np.maximum.reduceat(norms, starts) > least
        )
        if not usable.any():
            break
        best = int(np.argmax(np.where(usable, merits, -np.inf)))
        own = columns[:, starts[best] : starts[best] + sizes[best]]
        vectors, lengths, _ = np.linalg.svd(own, full_matrices=False)
        basis = vectors[:, lengths**2 > least]
        explained, rank = basis.T @ residuals, basis.shape[1]
        residuals, columns = residuals - basis @ explained, columns - basis @ (basis.T @ columns)
        dof, room = dof - rank, room - sizes[best]
        path.append(pairs[best])
        ratio = explained @ explained / rank / (max(residuals @ residuals, exact) / dof)
        if fdtrc(rank, dof, ratio) < _FALSE_ALARM / comparisons / (len(path) - kept) ** 2:
            kept = len(path)
    return path[:kept]
