"""The estimators as scikit-learn regressors. Each row of ``X`` is a mask, one level a factor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from wwbcore._checks import Floats, Masks, Seed, as_seed
from wwbcore._loop.fit import fit
from wwbcore._methods.kriging.models import HammingGP, Ridge
from wwbcore._space.masks import bits_to_masks
from wwbcore._space.rules import Rule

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

    def _options(self) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows of 0/1 or -1/+1 levels. The whole fit is kept as ``fit_``."""
        levels, values = validate_data(self, X, y, y_numeric=True)
        self._signed = bool((levels == -1).any())
        masks = _masks(levels, self._signed)
        self.fit_ = fit(masks, values, levels.shape[1], rules=self.rules, **self._options())
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict rows of levels. A mask that was measured gives its mean measurement."""
        check_is_fitted(self)
        masks = _masks(validate_data(self, X, reset=False), self._signed)
        table = self.fit_.table
        return (table[masks], self.fit_.std[masks]) if return_std else table[masks]


def _masks(levels: Floats, signed: bool) -> Masks:
    if not signed and not (levels == -1).any():
        return bits_to_masks(levels)
    # Between -1 and 1, a 0 is a centre point and not a level.
    if (stray := levels[abs(levels) != 1]).size:
        raise ValueError(f"where -1 is off, levels must be -1 or 1, got {stray[0]:g}")
    return bits_to_masks(levels == 1)


class RidgeRegressor(_Regressor):
    """``wwbcore.Ridge`` as a regressor."""

    def __init__(
        self,
        degree: int = Ridge.degree,
        penalties: Sequence[float] = Ridge.penalties,
        rules: Sequence[Rule] = (),
    ) -> None:
        self.degree, self.penalties, self.rules = degree, penalties, rules

    def _options(self) -> dict[str, Any]:
        return {"estimator": Ridge(self.degree, self.penalties)}


class HammingGPRegressor(_Regressor):
    """``wwbcore.HammingGP`` as a regressor."""

    def __init__(
        self,
        lengths: Sequence[float] = HammingGP.lengths,
        nuggets: Sequence[float] = HammingGP.nuggets,
        rules: Sequence[Rule] = (),
    ) -> None:
        self.lengths, self.nuggets, self.rules = lengths, nuggets, rules

    def _options(self) -> dict[str, Any]:
        return {"estimator": HammingGP(lengths=self.lengths, nuggets=self.nuggets)}


class StructuredRegressor(_Regressor):
    """``wwbcore.Structured`` as a regressor."""

    def __init__(self, rules: Sequence[Rule] = (), random_state: Seed = 0) -> None:
        self.rules, self.random_state = rules, random_state

    def _options(self) -> dict[str, Any]:
        return {"estimator": "structured", "rng": as_seed(self.random_state)}
