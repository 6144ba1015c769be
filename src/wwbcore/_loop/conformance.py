"""A conformance check for plug-ins."""

from __future__ import annotations

from typing import Any

import numpy as np

from wwbcore._checks import Floats, as_values
from wwbcore._contract.fit import Fit
from wwbcore._loop.explore import explore
from wwbcore._methods.registry import Method
from wwbcore._tables.synthetic import synthetic_tables


def check_method(method: Any) -> None:
    """Raise ``AssertionError``, naming the promise, if a method breaks one that sweeps rely on.

    A method must give a finite table and distinct purchases at every budget from 0 to the whole
    cube, on 1 to 6 factors and on constant tables; and its episode must follow from the seed and
    its own measurements, whatever ran before.

    >>> check_method(Method("random", lambda evidence: np.zeros(2**evidence.n_factors)))
    """
    method = Method.of(method)
    first, second = synthetic_tables(2, 4, rng=1)
    before = _episode(method, first, 6, "4 factors")

    _episode(method, first[:2], 0, "1 factor")
    _episode(method, first, 0, "the anchors alone")
    _episode(method, np.full(16, 0.5), 6, "a constant table")
    _episode(method, second * 1e6 - 1e7, 6, "large negative values")
    _episode(method, second[:8], 20, "more budget than masks")
    _episode(method, synthetic_tables(1, 6, rng=2)[0], 12, "6 factors")

    after = _episode(method, first, 6, "4 factors")
    if not (
        np.array_equal(before.masks, after.masks) and np.array_equal(before.table, after.table)
    ):
        raise AssertionError(
            f"{method.name} gave two results for one table and seed: "
            "draw from evidence.rng, and keep nothing between calls"
        )


def _episode(method: Method, table: Floats, budget: int, case: str) -> Fit:
    try:
        fit = explore(table.__getitem__, len(table).bit_length() - 1, budget, method)
        as_values(fit.table, "its estimates")
        return fit
    except Exception as error:
        raise AssertionError(f"{method.name} failed with {case}: {error}") from error
