"""Any scikit-learn regressor as an estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Runs, as_values, name_of
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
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
        model.fit(columns_of(evidence.space, evidence.runs), evidence.values.copy())
        return RegressorFit(evidence, model)


class RegressorFit(Fit):
    def __init__(self, evidence: Evidence, model: Any) -> None:
        self.evidence, self._model = evidence, model

    def means_at(self, runs: Runs) -> Floats:
        name = f"the predictions of {name_of(self._model)}"
        predicted = as_values(self._model.predict(columns_of(self.space, runs)), name).ravel()
        if len(predicted) != len(runs):
            raise ValueError(f"{name} must be {len(runs)} values, got {len(predicted)}")
        return predicted
