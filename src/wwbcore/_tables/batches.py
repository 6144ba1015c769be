"""Applies a backend's kernel to every table of a batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from numpy.typing import ArrayLike

from wwbcore._backends import backend
from wwbcore._checks import (
    Floats,
    as_reals,
    as_table_array,
    as_threads,
    as_values,
    check_size,
    factors_in,
)
from wwbcore._space.masks import as_measurements
from wwbcore._space.rules import Rule, mean_by_mask, representatives

VALUES = "a table's values"


def checked_tables(tables: ArrayLike) -> tuple[Floats, int]:
    """Return the tables and their number of factors, after one quick pass over the values."""
    array = as_table_array(tables, VALUES)
    d, reals = factors_in(array), as_reals(array, VALUES)
    if not backend.is_plausible(reals.reshape(-1, 2**d)):
        as_values(reals, VALUES)
    return reals, d


def per_table(
    kernel: Callable[[Floats, int, int], tuple[Floats, bool]],
    tables: ArrayLike,
    shape: Callable[[int], tuple[int, ...]],
    threads: int,
    name: str = VALUES,
) -> Floats:
    """Check the tables, and return each one's result in the shape ``shape(d)``."""
    array = as_table_array(tables, name)
    d = factors_in(array)
    reals, result_shape = as_reals(array, name), (*array.shape[:-1], *shape(d))
    check_size(math.prod(result_shape), "the result")
    # Searching for a bad value would take longer than most kernels, which notice one as they read.
    rows, needs_check = kernel(reals.reshape(-1, 2**d), d, as_threads(threads))
    if needs_check:
        as_values(reals, name)
    return rows.reshape(result_shape)


def project(
    tables: ArrayLike, rules: Iterable[Rule], masks: ArrayLike = (), values: ArrayLike = ()
) -> Floats:
    """Make tables obey the rules: a measured class takes its measurement, any other its mean.

    >>> project([1.0, 3.0, 5.0, 7.0], [Rule(1, when={0: 0})])
    array([2., 2., 5., 7.])
    """
    checked, d = checked_tables(tables)
    lowest = representatives(d, rules)
    masks, values = as_measurements(masks, values, d)
    projected = backend.class_means(checked.reshape(-1, 2**d), d, lowest)
    if masks.size:
        classes, means = mean_by_mask(lowest[masks], values)
        projected[:, classes] = means
        projected = projected[:, lowest]
    return projected.reshape(checked.shape)
