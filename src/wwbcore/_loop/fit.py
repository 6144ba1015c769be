"""Shared inference: any estimator on any measurements."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from wwbcore._checks import Bounds, Floats, Masks, Seed, as_factor_count
from wwbcore._loop.explorer import Explorer
from wwbcore._methods.plugins import name_of
from wwbcore._methods.registry import DEFAULT, EQUIV, Method, as_estimator
from wwbcore._space.cube import Model, Space
from wwbcore._space.masks import as_measurements
from wwbcore._space.rules import Rule


class Fit:
    """An estimator fitted to measurements, as ``fit`` returns it."""

    table: Floats
    """The estimate of every mask; measured ones hold the mean of their measurements."""

    def __init__(self, explorer: Explorer) -> None:
        self.table = explorer.predict()
        self._estimator = explorer._method.estimator
        space = explorer._space
        self._data: tuple[Space, Masks, Floats, int]
        self._data = space, space.canonical(explorer.masks), explorer.values, explorer._seed

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """What the estimator chose, such as a ridge's ``penalty`` and its ``loo_mse``."""
        is_model = isinstance(self._estimator, Model)
        return self._estimator._parameters(*self._data) if is_model else {}

    @cached_property
    def std(self) -> Floats:
        """The posterior standard deviation of every mask, in the values' units."""
        if not isinstance(self._estimator, Model):
            raise ValueError(f"{name_of(self._estimator)} gives no standard deviation")
        space, std = self._data[0], self._estimator._std(*self._data)
        return std[space.representative] if space.rules else std


def fit(
    masks: ArrayLike,
    values: ArrayLike,
    n_factors: int,
    estimator: Any = DEFAULT,
    *,
    rules: Iterable[Rule] = (),
    bounds: Bounds = None,
    rng: Seed = 0,
) -> Fit:
    """Estimate a whole table from any measurements. Masks may repeat; ``rules`` are always used.

    >>> fit(["00", "01", "10"], [1.0, 2.0, 4.0], 2, Ridge(1, penalties=[1e-9])).table.round(2)
    array([1., 2., 4., 5.])
    """
    masks, values = as_measurements(masks, values, as_factor_count(n_factors))
    name = estimator.removesuffix(EQUIV) if isinstance(estimator, str) else None
    estimator = as_estimator(name or estimator)
    method = Method((), estimator, equivalence=True, name=name or name_of(estimator))
    explorer = Explorer(n_factors, method, rules=rules, bounds=bounds, rng=rng)
    for mask, value in zip(masks.tolist(), values.tolist(), strict=True):
        explorer.observe(mask, value)
    return Fit(explorer)
