"""The estimators as scikit-learn regressors. Each row of ``X`` is a run, one level code a factor.

``OrdinalEncoder`` turns named levels into such codes. Two levels may also be coded -1 and +1.
Where ``X`` holds other numbers, such as learning rates, a column's distinct values are its levels,
unless it has more than 32 of them: then it is a range. ``levels`` may also hold a ``Range``.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import MAX_LEVELS, Floats, Seed, as_seed
from wwbcore._loop.fit import fit
from wwbcore._models.kriging.models import HammingGP, Ridge
from wwbcore._space.factors import Range, on_log_scale
from wwbcore._space.rules import Rule
from wwbcore._space.space import Space

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ImportError(
        'wwbcore.sklearn needs scikit-learn: in the wwbcore folder, run pip install ".[sklearn]"'
    ) from error

__all__ = ["HammingGPRegressor", "RidgeRegressor", "StructuredRegressor"]


class _Regressor(RegressorMixin, BaseEstimator):
    rules: Sequence[Rule]
    levels: Sequence[int | Range] | None
    ordered: Sequence[int]

    def _options(self) -> dict[str, Any]:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows of level codes. The whole fit is kept as ``fit_``.

        Without ``levels``, each factor has the levels from 0 to its highest code in ``X``.
        """
        columns, values = validate_data(self, X, y, y_numeric=True)
        coded = self.levels is not None or np.isin(columns, range(-1, MAX_LEVELS)).all()
        self._known = None if coded else [np.unique(column) for column in columns.T]
        if self._known is not None:
            kinds = Space([2] * columns.shape[1], self.ordered).ordered
            levels: Any = list(map(_factor_of, self._known, kinds))
        elif self.levels is None:
            levels = np.maximum(columns.max(axis=0) + 1, 2).astype(int)
        else:
            levels = self.levels
        self._space = Space(levels, self.ordered, self.rules)
        self._signed = self._may_be_signed and bool((columns == -1).any())
        self.fit_ = fit(self._runs(columns), values, self._space, **self._options())
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict rows of level codes. Measured runs are shown as ``wwbcore.Fit`` says."""
        check_is_fitted(self)
        columns, counts = validate_data(self, X, reset=False), self._space.levels
        # OrdinalEncoder may give -1 for a level that it has not seen, which is not level 0.
        if self._may_be_signed and max(counts) > 2 and (columns == -1).any():
            raise ValueError("level codes count from 0, got -1, which is off only on two levels")
        runs = self._runs(columns)
        inferred = self.levels is None and self._known is None
        if inferred and (unseen := np.argwhere(runs >= counts)).size:
            row, factor = unseen[0]
            raise ValueError(
                f"factor {factor} was fitted with the level codes 0 to {counts[factor] - 1}, "
                f"got {runs[row, factor]:g}: pass levels= to say how many each factor has"
            )
        return self.fit_.predict(runs, return_std=return_std)

    @property
    def _may_be_signed(self) -> bool:
        return self._known is None and self._space._has_levels

    def _runs(self, columns: Floats) -> Floats:
        if self._known is not None:
            return np.column_stack(list(map(_entries, columns.T, self._known, count())))
        if not (self._signed or (self._may_be_signed and (columns == -1).any())):
            return columns.astype(float)
        # Between -1 and 1, a 0 is a centre point and not a level.
        if (stray := columns[abs(columns) != 1]).size:
            raise ValueError(f"where -1 is off, levels must be -1 or 1, got {stray[0]:g}")
        return (columns == 1).astype(float)


def _factor_of(known: Floats, ordered: bool) -> int | Range | Floats:
    if len(known) > MAX_LEVELS:
        return Range(known[0], known[-1], log=on_log_scale(known))
    return known if ordered and len(known) > 2 else max(len(known), 2)


def _entries(column: Floats, known: Floats, factor: int) -> Floats:
    if len(known) > MAX_LEVELS:  # as a forest does, it predicts for the nearer end beyond them
        return column.clip(known[0], known[-1])
    if (stray := column[~np.isin(column, known)]).size:
        raise ValueError(f"factor {factor} was not fitted with the level {stray[0]:g}")
    return np.searchsorted(known, column).astype(float)


class RidgeRegressor(_Regressor):
    """``wwbcore.Ridge`` as a regressor. ``rules``, ``levels`` and ``ordered`` are a ``Space``'s."""

    def __init__(
        self,
        degree: int = Ridge.degree,
        penalties: Sequence[float] = Ridge.penalties,
        rules: Sequence[Rule] = (),
        levels: Sequence[int | Range] | None = None,
        ordered: Sequence[int] = (),
    ) -> None:
        self.degree, self.penalties = degree, penalties
        self.rules, self.levels, self.ordered = rules, levels, ordered

    def _options(self) -> dict[str, Any]:
        return {"estimator": Ridge(self.degree, self.penalties)}


class HammingGPRegressor(_Regressor):
    """``wwbcore.HammingGP`` as a regressor. The last three arguments are a ``Space``'s."""

    def __init__(
        self,
        lengths: Sequence[float] = HammingGP.lengths,
        nuggets: Sequence[float] = HammingGP.nuggets,
        rules: Sequence[Rule] = (),
        levels: Sequence[int | Range] | None = None,
        ordered: Sequence[int] = (),
    ) -> None:
        self.lengths, self.nuggets = lengths, nuggets
        self.rules, self.levels, self.ordered = rules, levels, ordered

    def _options(self) -> dict[str, Any]:
        return {"estimator": HammingGP(lengths=self.lengths, nuggets=self.nuggets)}


class StructuredRegressor(_Regressor):
    """``wwbcore.Structured`` as a regressor. All but the seed are a ``Space``'s."""

    def __init__(
        self,
        rules: Sequence[Rule] = (),
        random_state: Seed = 0,
        levels: Sequence[int | Range] | None = None,
        ordered: Sequence[int] = (),
    ) -> None:
        self.random_state = random_state
        self.rules, self.levels, self.ordered = rules, levels, ordered

    def _options(self) -> dict[str, Any]:
        return {"estimator": "structured", "rng": as_seed(self.random_state)}
