"""Shared inference: any estimator on any measurements."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import Bounds, Floats, Runs, Seed, as_bounds, as_seed
from wwbcore._loop.coding import Coding
from wwbcore._loop.state import MethodState
from wwbcore._methods.evidence import evidence_of
from wwbcore._methods.protocols import Fitted
from wwbcore._methods.registry import DEFAULT, estimator_parts
from wwbcore._space.cube import at_every_cell, lowest_cells
from wwbcore._space.masks import as_measurements
from wwbcore._space.rules import Rule, mean_by_mask
from wwbcore._space.runs import keys_of
from wwbcore._space.space import Space


class Fit:
    """An estimator fitted to measurements, as ``fit`` returns it. It never changes."""

    runs: Runs
    """The measured runs, as a row of level codes each."""
    values: Floats
    """The measured values."""

    def __init__(
        self,
        fitted: Fitted,
        coding: Coding,
        runs: Runs,
        values: Floats,
        bounds: tuple[float, float],
    ) -> None:
        self.runs, self.values = runs, values
        self._fitted, self._coding, self._bounds = fitted, coding, bounds
        lowest = coding.space.canonical(runs)
        self._measured, first, group = np.unique(
            keys_of(lowest), return_index=True, return_inverse=True
        )
        self._classes, self._means = lowest[first], mean_by_mask(group, values)[1]

    @cached_property
    def table(self) -> Floats:
        """The estimate of every cell, in C order; measured ones hold their mean measurement."""
        space, table = self._coding.space, np.clip(self._fitted.table(), *self._bounds)
        table[space.index(self._classes)] = self._means
        return table[lowest_cells(space)] if space.rules else table

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """What the estimator chose, such as a ridge's ``penalty`` and its ``loo_mse``."""
        return self._fitted.parameters

    @cached_property
    def std(self) -> Floats:
        """The posterior standard deviation of every cell, in the values' units."""
        return at_every_cell(self._coding.space, self._fitted.std)

    def predict(self, runs: ArrayLike, return_std: bool = False) -> Any:
        """Return what ``table`` holds for some runs, without making the table.

        Parameters
        ----------
        runs : array
            Masks if the fit was given a number of factors, and otherwise rows of level codes.
        return_std : bool
            Return the estimates and their standard deviations.
        """
        checked = self._coding.read(runs)
        shape, rows = checked.shape[:-1], checked.reshape(-1, checked.shape[-1])
        keys = keys_of(self._coding.space.canonical(rows))
        place = np.searchsorted(self._measured, keys).clip(max=len(self._measured) - 1)
        estimates = np.clip(self._fitted.predict(rows), *self._bounds)
        estimates = np.where(self._measured[place] == keys, self._means[place], estimates)
        if return_std:
            return estimates.reshape(shape), self._fitted.std(rows).reshape(shape)
        return estimates.reshape(shape)


def fit(
    masks: ArrayLike,
    values: ArrayLike,
    n_factors: int | Space,
    estimator: Any = DEFAULT,
    *,
    rules: Iterable[Rule] = (),
    bounds: Bounds = None,
    rng: Seed = 0,
) -> Fit:
    """Fit an estimator to any measurements, which may repeat.

    Parameters
    ----------
    masks : array
        Masks, as integers or text. With a ``Space``, rows of level codes.
    values : array
        One value for each of them.
    n_factors : int or Space
        The number of two-level factors, or any space.
    estimator : str, model, regressor or function
        As for ``Method``.
    rules : list of Rule
        They are always used.
    bounds : (low, high)
        Estimates are clipped to them.
    rng : int or Generator
        The seed.

    Examples
    --------
    >>> fit(["00", "01", "10"], [1.0, 2.0, 4.0], 2, Ridge(1, penalties=[1e-9])).table.round(2)
    array([1., 2., 4., 5.])
    >>> runs, model = [[0, 0], [1, 0], [2, 0], [0, 1]], Ridge(1, penalties=[1e-9])
    >>> fit(runs, [1.0, 2.0, 4.0, 11.0], Space([3, 2]), model).predict([[2, 1]]).round(2)
    array([14.])
    """
    parts = estimator_parts(estimator)
    coding, limits = Coding.of(n_factors, parts, rules), as_bounds(bounds)
    if coding.as_masks:
        masks, values = as_measurements(masks, values, coding.space.n_factors, limit=None)
    runs = coding.read(masks)
    evidence = evidence_of(coding.space, runs, values)
    fitted = MethodState(parts, coding.space, as_seed(rng)).fitted(evidence)
    return Fit(fitted, coding, runs, evidence.values.copy(), limits)
