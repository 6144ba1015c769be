"""Shared inference: any estimator on any measurements."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, cast

from numpy.typing import ArrayLike

from wwbcore._checks import Bounds, Seed, as_bounds, as_seed
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit, Handover
from wwbcore._loop.notation import Notation
from wwbcore._loop.state import MethodState
from wwbcore._methods.registry import DEFAULT, estimating
from wwbcore._models.structured.posterior import Posterior
from wwbcore._space.masks import as_measurements
from wwbcore._space.rules import Rule
from wwbcore._space.space import Space


def fit(
    masks: ArrayLike,
    values: ArrayLike,
    n_factors: int | Space,
    estimator: Any = DEFAULT,
    *,
    rules: Iterable[Rule] = (),
    blocks: ArrayLike | None = None,
    bounds: Bounds = None,
    rng: Seed = 0,
) -> Fit:
    """Fit an estimator to any measurements, which may repeat.

    Parameters
    ----------
    masks : array
        Masks, as integers or text. With a ``Space``, a row for each run.
    values : array
        One value for each of them.
    n_factors : int or Space
        The number of two-level factors, or any space.
    estimator : str, Estimator, regressor or function
        As for ``Method``.
    rules : list of Rule
        They are always used.
    blocks : array of int
        The seed, fold or day of each run, where that shifts its value.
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
    method = estimating(estimator)
    notation = Notation.of(n_factors, method, rules)
    if notation.as_masks:
        masks, values = as_measurements(masks, values, notation.space.n_factors)
    runs, seed, limits = notation.read(masks), as_seed(rng), as_bounds(bounds)
    evidence = Evidence.of(notation.space, runs, values, blocks=blocks, seed=seed, bounds=limits)
    return MethodState(method).fit(evidence)._handed_over(Handover(runs, notation.as_masks))


def posterior(
    masks: ArrayLike,
    values: ArrayLike,
    n_factors: int | Space,
    *,
    rules: Iterable[Rule] = (),
    rng: Seed = 0,
) -> Posterior:
    """As ``fit`` with the structured model, for a caller who wants intervals.

    It is the same fit, but its ``predict`` gives a 90% ``Interval`` unless it is given a level.

    Examples
    --------
    >>> fitted = posterior(range(8), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], 3)
    >>> fitted.main_effects().estimate.round(1)
    array([4., 2., 1.])
    """
    fitted = cast(Posterior, fit(masks, values, n_factors, "structured", rules=rules, rng=rng))
    return fitted._handed_over(fitted._handover._replace(level=0.9))
