"""The estimators as scikit-learn regressors. Each row of ``X`` is a run.

A column holds level codes, such as ``OrdinalEncoder`` gives, or the numbers themselves. Up to 32
distinct numbers are ordered levels, and more are a range.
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
        """Fit to rows of runs. The whole fit is kept as ``fit_``."""
        columns, values = validate_data(self, X, y, y_numeric=True)
        # In a design coded -1 and 1, a fold may hold only one level of a factor.
        self._signed = bool(np.isin(columns, (-1, 1)).all() and columns.min() < 0)
        if self.levels is not None or self._signed:
            levels: Any = [2] * columns.shape[1] if self.levels is None else self.levels
            self._numbers: list[Floats | None] = [None] * columns.shape[1]
        else:
            levels, self._numbers = map(list, zip(*map(_factor_of, columns.T), strict=True))
        self._space = Space(levels, self.ordered, self.rules)
        self.fit_ = fit(self._runs(columns), values, self._space, **self._options())
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict rows of runs. Measured runs are shown as ``wwbcore.Fit`` says."""
        check_is_fitted(self)
        runs = self._runs(validate_data(self, X, reset=False))
        try:
            self._space.allows(runs)
        except ValueError as error:
            advice = ": pass levels= to say how many each factor has" * (self.levels is None)
            raise ValueError(f"{error}{advice}") from None
        return self.fit_.predict(runs, return_std=return_std)

    def _runs(self, columns: Floats) -> Floats:
        coded = all(numbers is None for numbers in self._numbers)
        if coded and set(self._space.levels) == {2} and (self._signed or (columns == -1).any()):
            if (stray := columns[abs(columns) != 1]).size:
                raise ValueError(f"where -1 is off, levels must be -1 or 1, got {stray[0]:g}")
            return (columns == 1).astype(float)
        return np.column_stack(list(map(_entries, columns.T, self._numbers, count())))


def _factor_of(column: Floats) -> tuple[int | Range | Floats, Floats | None]:
    """Return a column's factor and, unless it holds codes, its distinct numbers."""
    numbers = np.unique(column).astype(float)
    # A fold may lack some codes, but 8, 16 and 24 are not three of 25 levels.
    if np.isin(numbers, range(min(2 * len(numbers) + 1, MAX_LEVELS))).all():
        return max(int(numbers[-1]) + 1, 2), None
    if len(numbers) > MAX_LEVELS:
        return Range(numbers[0], numbers[-1], log=on_log_scale(numbers)), numbers
    return numbers if len(numbers) > 2 else 2, numbers


def _entries(column: Floats, numbers: Floats | None, factor: int) -> Floats:
    if numbers is None:
        return column
    if len(numbers) > MAX_LEVELS:  # as a forest does, it predicts for the nearer end beyond them
        return column.clip(numbers[0], numbers[-1])
    if (stray := column[~np.isin(column, numbers)]).size:
        raise ValueError(f"factor {factor} was not fitted with the level {stray[0]:g}")
    return np.searchsorted(numbers, column).astype(float)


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
