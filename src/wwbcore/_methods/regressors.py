"""Any scikit-learn regressor as an estimator."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Runs, as_values, name_of
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import PROBED_CELLS, Fit
from wwbcore._contract.protocols import Traits, traits_of
from wwbcore._space.space import Space


def is_regressor(estimator: object) -> bool:
    return hasattr(estimator, "fit") and hasattr(estimator, "predict")


def columns_of(space: Space, runs: Runs) -> Floats:
    return np.hstack([f.columns(column) for f, column in zip(space.factors, runs.T, strict=True)])


@dataclass(frozen=True, eq=False)
class RegressorEstimator:
    """Fits a clone of the regressor to the runs' columns."""

    regressor: Any

    @property
    def traits(self) -> Traits:
        return traits_of(self.regressor)

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> RegressorFit:
        from sklearn.base import clone

        model = clone(self.regressor, safe=False)
        if hasattr(model, "get_params"):
            # An unseeded forest would make sweeps unrepeatable.
            random = np.random.default_rng([evidence.seed, len(evidence.values)])
            unseeded = [
                key
                for key, value in model.get_params().items()
                if key.endswith("random_state") and value is None
            ]
            model.set_params(**{key: int(random.integers(2**31)) for key in unseeded})
        kind = UncertainRegressorFit if _predict_takes(model, "return_std") else RegressorFit
        return kind(evidence, model)


def _predict_takes(model: Any, option: str) -> bool:
    last = model[-1] if hasattr(model, "named_steps") else model  # a pipeline passes options on
    return option in inspect.signature(last.predict).parameters


class RegressorFit(Fit):
    def __init__(self, evidence: Evidence, model: Any, standardized: bool = False) -> None:
        """Fit the model, to the values themselves or to those scaled from 0 to 1."""
        self.evidence, self._model = evidence, model
        self._origin = float(evidence.values.min()) if standardized else 0.0
        self._unit = evidence._unit if standardized else 1.0
        model.fit(
            columns_of(self.space, evidence.runs), (evidence.values - self._origin) / self._unit
        )

    def means_at(self, runs: Runs) -> Floats:
        predicted = self._model.predict(columns_of(self.space, runs))
        return self._origin + self._unit * self._checked(predicted, runs, "predictions")

    def _checked(self, answer: Any, runs: Runs, what: str) -> Floats:
        name = f"the {what} of {name_of(self._model)}"
        values = as_values(answer, name).ravel()
        if len(values) != len(runs):
            raise ValueError(f"{name} must be {len(runs)} values, got {len(values)}")
        return values


class UncertainRegressorFit(RegressorFit):
    """The fit of a regressor whose ``predict`` takes ``return_std``, and perhaps ``return_cov``."""

    def stds_at(self, runs: Runs) -> Floats:
        stds = self._model.predict(columns_of(self.space, runs), return_std=True)[1]
        return self._unit * self._checked(stds, runs, "standard deviations")

    def draws_at(self, runs: Runs, count: int) -> Floats:
        if len(runs) > PROBED_CELLS or not _predict_takes(self._model, "return_cov"):
            return super().draws_at(runs, count)
        covariance = self._model.predict(columns_of(self.space, runs), return_cov=True)[1]
        variances, axes = np.linalg.eigh(covariance)
        errors = np.random.default_rng(self.evidence.seed).standard_normal((count, len(runs)))
        return self.means_at(runs) + self._unit * (errors * np.sqrt(variances.clip(min=0)) @ axes.T)
