"""Choose the pairs of a regression: all of them where the runs allow it, else those that show."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np

from wwbcore._models.linear.coding import LinearModel, Pair, chunks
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
_FEW_SPARE_RUNS = 12


def regress(space: Space, data: WeightedRuns) -> Regression:
    """Fit every main effect, and the pairs that these runs support."""
    # A rule is itself an interaction of its factor with its guards.
    ruled = {(min(r.factor, g), max(r.factor, g)) for r in space.rules for g, _ in r.when}
    fit = Regression(LinearModel(space), data)
    counts, every = fit.coding.interacting, combinations(range(space.n_factors), 2)
    widths = {(i, j): counts[i] * counts[j] for i, j in every if (i, j) not in ruled}
    if 0 < (added := sum(widths.values())) <= min(MAX_PAIR_COLUMNS, fit.dof - ENOUGH_DOF):
        full = Regression(LinearModel(space, tuple(widths)), data)
        mains = np.eye(fit.coding.width, full.coding.width)[1:]
        inflated = full.contrast_variance(mains).within.sum()
        plain = fit.contrast_variance(mains[:, :-added]).within.sum()
        if full.dof == fit.dof - added and inflated <= _INFLATION * plain:
            return full
    return _forward(fit, widths)


def _forward(fit: Regression, widths: dict[Pair, int]) -> Regression:
    """Add the pairs that follow the residuals most, and keep the last fit that passes an F test."""
    from scipy.special import fdtrc

    # A long search through few runs finds pairs that fit by chance, above all among tied values.
    room = min(MAX_PAIR_COLUMNS, fit.dof - ENOUGH_DOF)
    room = min(room, fit.dof // (2 if fit.dof > _FEW_SPARE_RUNS else 4))
    kept, dull, level = fit, 0, _FALSE_ALARM / max(len(widths), 1)
    exact = 1e-20 * np.var(fit.data.values)
    while dull < _PATIENCE and fit.variance > exact:
        if not (left := [p for p in widths if widths[p] <= room and p not in fit.coding.pairs]):
            break
        sizes = np.array([widths[pair] for pair in left])
        ratios = _gains(fit)[tuple(np.transpose(left))] / sizes / fit.variance
        order = np.argsort((1 - ratios) * np.sqrt(sizes), kind="stable")
        # Pairs that stand out by themselves come in together, which saves a fit for each.
        order = order[: max(np.sum(fdtrc(sizes, fit.dof, ratios) < level), 1)]
        order = order[np.cumsum(sizes[order]) <= room]
        pairs = (*fit.coding.pairs, *(left[at] for at in order))
        wider = Regression(replace(fit.coding, pairs=pairs), fit.data)
        gain, rank = fit.variance * fit.dof - wider.variance * wider.dof, fit.dof - wider.dof
        fit, room, dull = wider, room - sizes[order].sum(), dull + 1
        if rank and fdtrc(rank, fit.dof, gain / rank / max(fit.variance, exact)) < level / dull**2:
            kept, dull = fit, 0
    return kept


def _gains(fit: Regression) -> np.ndarray:
    """Return the sum of squares that each pair would explain, if its columns were orthogonal."""
    coding, data = fit.coding, fit.data
    products = np.zeros((coding.starts[-1],) * 2)
    for part in chunks(len(data.runs), len(products)):
        mains = coding.main_rows(data.runs[part])
        products += mains.T @ (mains * (data.weights * fit.residuals)[part, None])
    starts = coding.starts[:-1]
    return np.add.reduceat(np.add.reduceat(products**2, starts), starts, 1) / data.weights.sum()
