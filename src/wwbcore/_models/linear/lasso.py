"""The lasso baseline, by scikit-learn."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from wwbcore._checks import Floats
from wwbcore._contract.protocols import Traits

_FOLDS = 5


@dataclass
class PairLasso:
    """A lasso on the factors' -1/+1 codes and their pair products.

    Cross-validation on up to five folds picks the penalty. It is a regressor on columns from 0
    to 1, as ``RegressorEstimator`` makes them.
    """

    _coefficients: Floats = field(init=False, repr=False, compare=False)
    _level: float = field(init=False, repr=False, compare=False)

    __name__, _needs = "lasso", ("sklearn.linear_model",)
    traits = Traits(max_columns=128)  # before their pairs, of which there are then 8,128

    def fit(self, columns: Floats, values: Floats) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LassoCV

        terms, unit = _terms(columns), float(np.ptp(values))
        self._coefficients, self._level = np.zeros(terms.shape[1]), float(values.mean())
        if unit and len(values) > 2:
            # Runs often come sorted, so each fold takes every fifth.
            fold = np.arange(len(values)) % _FOLDS
            folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in set(fold)]
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = LassoCV(cv=folds).fit(terms, (values - self._level) / unit)
            self._coefficients = unit * model.coef_
            self._level += unit * model.intercept_
        return self

    def predict(self, columns: Floats) -> Floats:
        # As a quadratic form, since a column for each pair would cost far more over a whole table.
        codes, count = 2 * columns - 1, columns.shape[1]
        pairs = np.zeros((count, count))
        pairs[np.triu_indices(count, 1)] = self._coefficients[count:]
        return self._level + ((codes @ pairs + self._coefficients[:count]) * codes).sum(axis=1)


def _terms(columns: Floats) -> Floats:
    codes = 2 * columns - 1
    first, second = np.triu_indices(codes.shape[1], 1)
    return np.hstack([codes, codes[:, first] * codes[:, second]])
