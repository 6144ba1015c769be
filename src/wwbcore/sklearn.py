"""The estimators as scikit-learn regressors. Each row of ``X`` is a run, one level code a factor.

``OrdinalEncoder`` turns named levels into such codes. Two levels may also be coded -1 and +1.
Where ``X`` holds other numbers, such as learning rates, a column's distinct values are its levels.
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
    levels: Sequence[int] | None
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
        self._signed = bool(coded and (columns == -1).any())
        self._known = None if coded else [np.unique(column) for column in columns.T]
        runs = self._runs(columns)
        seen = np.maximum(runs.max(axis=0) + 1, 2).astype(int)
        space = Space(seen if self.levels is None else self.levels, self.ordered, self.rules)
        self.fit_ = fit(runs, values, space, **self._options())
        self._levels = space.levels
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict rows of level codes. Measured runs are shown as ``wwbcore.Fit`` says."""
        check_is_fitted(self)
        columns = validate_data(self, X, reset=False)
        # OrdinalEncoder may give -1 for a level that it has not seen, which is not level 0.
        if self._known is None and max(self._levels) > 2 and (columns == -1).any():
            raise ValueError("level codes count from 0, got -1, which is off only on two levels")
        runs = self._runs(columns)
        if self.levels is None and (unseen := np.argwhere(runs >= self._levels)).size:
            row, factor = unseen[0]
            raise ValueError(
                f"factor {factor} was fitted with the level codes 0 to {self._levels[factor] - 1}, "
                f"got {runs[row, factor]:g}: pass levels= to say how many each factor has"
            )
        return self.fit_.predict(runs, return_std=return_std)

    def _runs(self, columns: Floats) -> Floats:
        if self._known is not None:
            return np.column_stack(list(map(_codes, columns.T, self._known, count())))
        if not self._signed and not (columns == -1).any():
            return columns.astype(float)
        # Between -1 and 1, a 0 is a centre point and not a level.
        if (stray := columns[abs(columns) != 1]).size:
            raise ValueError(f"where -1 is off, levels must be -1 or 1, got {stray[0]:g}")
        return (columns == 1).astype(float)


def _codes(column: Floats, known: Floats, factor: int) -> Floats:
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
        levels: Sequence[int] | None = None,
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
        levels: Sequence[int] | None = None,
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
        levels: Sequence[int] | None = None,
        ordered: Sequence[int] = (),
    ) -> None:
        self.random_state = random_state
        self.rules, self.levels, self.ordered = rules, levels, ordered

    def _options(self) -> dict[str, Any]:
        return {"estimator": "structured", "rng": as_seed(self.random_state)}
