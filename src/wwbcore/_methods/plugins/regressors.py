"""Any scikit-learn regressor as an estimator."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Runs, as_values
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.interpreted import Interpreted
from wwbcore._methods.lasso import MAX_COLUMNS, PairLasso
from wwbcore._methods.plugins.functions import PLUGIN_TRAITS, name_of
from wwbcore._methods.points import PointFit, Refitting
from wwbcore._methods.protocols import Traits
from wwbcore._space.space import Space


def is_regressor(estimator: object) -> bool:
    return hasattr(estimator, "fit") and hasattr(estimator, "predict")


@dataclass(frozen=True, eq=False)
class RegressorEstimator(Interpreted):
    """Fits a clone of the regressor to the runs' columns."""

    regressor: Any

    @property
    def traits(self) -> Traits:
        most = MAX_COLUMNS if isinstance(self.regressor, PairLasso) else None
        return replace(PLUGIN_TRAITS, max_cells=None, max_columns=most, cost=1e-3)

    def start(self, space: Space, seed: int) -> Refitting:
        return Refitting(self._fit, seed)

    def _fit(self, evidence: Evidence, seed: int) -> PointFit:
        from sklearn.base import clone

        model = clone(self.regressor, safe=False)
        if hasattr(model, "get_params"):
            # An unseeded forest would make sweeps unrepeatable.
            random = np.random.default_rng([seed, len(evidence.values)])
            unseeded = [
                key
                for key, value in model.get_params().items()
                if key.endswith("random_state") and value is None
            ]
            model.set_params(**{key: int(random.integers(2**31)) for key in unseeded})
        space = evidence.space
        model.fit(columns_of(space, evidence.runs), evidence.values.copy())
        return PointFit(space, partial(_predict, model, space), name_of(model))


def columns_of(space: Space, runs: Runs) -> Floats:
    """Code a two-level or an ordered factor as one column from 0 to 1, and any other one-hot."""
    if space._columns == space.n_factors:
        return runs / np.subtract(space.levels, 1.0)
    return np.hstack(
        [
            codes / (count - 1) if ordered or count == 2 else np.eye(count)[codes[:, 0]]
            for codes, count, ordered in zip(
                runs.T[..., None], space.levels, space.ordered, strict=True
            )
        ]
    )


def _predict(model: Any, space: Space, runs: Runs) -> Floats:
    if not len(runs):  # which scikit-learn refuses
        return np.empty(0)
    name = f"the predictions of {name_of(model)}"
    predicted = as_values(model.predict(columns_of(space, runs)), name).ravel()
    if len(predicted) != len(runs):
        raise ValueError(f"{name} must be {len(runs)} values, got {len(predicted)}")
    return predicted
