"""Designs and estimators written in Python, and all that they are shown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks, as_values
from wwbcore._space.masks import as_masks, masks_to_bits

# A regressor predicts this many masks at a time, which bounds a kernel method's memory.
PREDICTION_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a plug-in knows. A design returns one of ``candidates``; an estimator returns a table.

    The arrays are the plug-in's own copies. Under an ``-equiv`` method all masks are
    representatives.
    """

    n_factors: int
    masks: Masks
    values: Floats
    candidates: Masks
    """The masks that can still be bought, ascending; empty for an estimator."""
    pending: Masks
    """Masks that are chosen but have no value yet."""
    rng: np.random.Generator
    """Fresh at each call, from the episode's seed and the number of masks so far."""


def is_regressor(estimator: object) -> bool:
    return hasattr(estimator, "fit") and hasattr(estimator, "predict")


def name_of(plugin: object) -> str:
    return getattr(plugin, "__name__", type(plugin).__name__)


class PluginStepper:
    """A Python function or a scikit-learn regressor, behind the compiled steppers' interface."""

    def __init__(self, plugin: Any, n_factors: int, seed: int) -> None:
        self._plugin: Callable[[Evidence], Any] = plugin
        self._n_factors, self._seed = n_factors, seed
        self._masks: list[int] = []
        self._values: list[float] = []

    def observe(self, mask: int, value: float) -> None:
        self._masks.append(mask)
        self._values.append(value)

    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        choice = self._plugin(self._evidence(np.flatnonzero(open_masks), pending))
        design = f"the design {name_of(self._plugin)}"
        try:
            mask = as_masks(choice, self._n_factors)
        except ValueError as error:
            raise ValueError(f"{design} must return a mask: {error}") from None
        if mask.ndim or not open_masks[mask]:
            raise ValueError(f"{design} must return one of evidence.candidates, got {mask}")
        return int(mask)

    def predict(self) -> Floats:
        evidence = self._evidence((), ())
        if is_regressor(self._plugin):
            predicted = _regress(self._plugin, evidence)
        else:
            predicted = self._plugin(evidence)
        name = f"the predictions of {name_of(self._plugin)}"
        table = as_values(predicted, name)
        if table.shape != (2**self._n_factors,):
            raise ValueError(f"{name} must be {2**self._n_factors} values, got shape {table.shape}")
        return table.copy()

    def _evidence(
        self, candidates: Masks | Sequence[int], pending: Masks | Sequence[int]
    ) -> Evidence:
        return Evidence(
            self._n_factors,
            np.array(self._masks, dtype=np.int64),
            np.array(self._values),
            np.array(candidates, dtype=np.int64),
            np.array(pending, dtype=np.int64),
            np.random.default_rng([self._seed, len(self._masks) + len(pending)]),
        )


def _regress(regressor: Any, evidence: Evidence) -> Floats:
    from sklearn.base import clone

    model = clone(regressor, safe=False)
    if hasattr(model, "get_params"):
        # An unseeded forest would make sweeps unrepeatable.
        unseeded = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        model.set_params(**{key: int(evidence.rng.integers(2**31)) for key in unseeded})
    d = evidence.n_factors
    model.fit(masks_to_bits(evidence.masks, d).astype(float), evidence.values)
    parts = np.split(np.arange(2**d), max(1, 2**d // PREDICTION_ROWS))
    return np.concatenate(
        [np.ravel(model.predict(masks_to_bits(p, d).astype(float))) for p in parts]
    )
