"""Limits, and the validation that every public call shares."""

from __future__ import annotations

import math
import numbers
import operator
from collections import deque
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._labels import is_labelled, label_order

Floats: TypeAlias = NDArray[np.float64]
Masks: TypeAlias = NDArray[np.int64]
Runs: TypeAlias = NDArray[Any]  # a column for each factor: integers, or floats if one is a range
Flags: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"
Bounds: TypeAlias = tuple[float | None, float | None] | None

MAX_FACTORS = 24  # of a mask, or of a whole table
MAX_SPACE_FACTORS = 100
MAX_LEVELS = 32
MAX_MEASUREMENTS = 2048
MAX_CELLS = 2**30
MAX_THREADS = 1024
MAX_SEED = 2**63 - 1
# Sums over a table of such values stay finite.
MAX_MAGNITUDE = 1e300

_LISTS = list, tuple, deque
_INTEGERS = int, numbers.Integral  # the first is many times as quick to check


def name_of(plugin: object) -> str:
    """Return what to call a user's function or object in a message."""
    return getattr(plugin, "__name__", type(plugin).__name__)


def as_integer(value: Any, name: str, lowest: int = 0, highest: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, _INTEGERS):
        raise ValueError(f"{name} must be a whole number, got {value!r}")
    number = operator.index(value)
    if number < lowest:
        rule = "must not be negative" if lowest == 0 else f"must be at least {lowest}"
        raise ValueError(f"{name} {rule}, got {number}")
    if highest is not None and number > highest:
        raise ValueError(f"{name} must be at most {highest:,}, got {number:,}")
    return number


def as_factor_count(n_factors: Any) -> int:
    return as_integer(n_factors, "n_factors", 1, MAX_FACTORS)


def as_threads(threads: Any) -> int:
    return as_integer(threads, "threads", 1, MAX_THREADS)


def as_seed(rng: Seed) -> int:
    """An integer is the seed itself; anything else that NumPy takes is asked for one."""
    random = np.random
    sources = random.Generator, random.SeedSequence, random.BitGenerator, random.RandomState
    if rng is None or isinstance(rng, sources):
        return int(as_generator(rng).integers(MAX_SEED))
    return as_integer(rng, "a seed", 0, MAX_SEED)


def as_generator(rng: Any) -> np.random.Generator:
    if isinstance(rng, np.random.RandomState):  # scikit-learn's kind; NumPy takes it from 2.2 only
        rng = rng.randint(MAX_SEED, dtype=np.int64)
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"a seed must be a whole number from 0, or a generator, got {rng!r:.60}"
        ) from None


def check_size(cells: int, name: str) -> None:
    if cells > MAX_CELLS:
        raise ValueError(
            f"{name} would hold {cells:,} values; the limit is {MAX_CELLS:,}, so split the batch"
        )


def _are_numbers(items: Iterable[Any]) -> bool:
    return set(map(type, items)) <= {float, int, np.float64}


def _has_masked_cells(values: Any, depth: int = 32) -> bool:
    """Look into lists too, since NumPy drops the masks of the arrays in them."""
    if not isinstance(values, _LISTS):
        return hasattr(values, "recordmask") and np.ma.is_masked(values)
    if not depth or _are_numbers(values):
        return False
    return any(_has_masked_cells(item, depth - 1) for item in values)


def as_array(values: Any, name: str) -> NDArray[Any]:
    if _has_masked_cells(values):
        raise ValueError(f"{name} must have no masked cells")
    if isinstance(values, range):
        check_size(len(values), name)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must have rows of one length") from None
    check_size(array.size, name)
    return array


def as_reals(values: ArrayLike, name: str) -> Floats:
    """Return real numbers as a contiguous, aligned float64 array."""
    array = as_array(values, name)
    if array.dtype.kind not in "biuf":
        for item in array.flat:
            if not isinstance(item, numbers.Real):
                shown = item.item() if isinstance(item, np.generic) else item
                raise ValueError(f"{name} must be real numbers, got {shown!r:.60}")
    try:
        return np.require(array, np.float64, ["C", "A", "E"])
    except OverflowError:
        raise ValueError(f"{name} must be within ±{MAX_MAGNITUDE:g}") from None


def as_values(values: ArrayLike, name: str) -> Floats:
    """As ``as_reals``, and refuse NaN, infinity and magnitudes whose sums would overflow."""
    array = as_reals(values, name)
    if array.size and not (array.min() >= -MAX_MAGNITUDE and array.max() <= MAX_MAGNITUDE):
        index = np.unravel_index(np.argmin(np.abs(array) <= MAX_MAGNITUDE), array.shape)
        value = float(array[index])
        where = f" at index {[int(i) for i in index]}" if index else ""
        if math.isfinite(value):
            raise ValueError(f"{name} must be within ±{MAX_MAGNITUDE:g}, got {value}{where}")
        kind = "NaN" if math.isnan(value) else "infinity"
        raise ValueError(f"{name} must be finite, got {kind}{where}")
    return array


def as_number(value: Any, name: str, lowest: float = -math.inf) -> float:
    if isinstance(value, float) and lowest <= value and abs(value) <= MAX_MAGNITUDE:
        return float(value)  # each measurement comes this way, and the full check is slow
    array = as_values(value, name)
    if array.ndim:
        raise ValueError(f"{name} must be one number, got shape {array.shape}")
    if array < lowest:
        raise ValueError(f"{name} must be at least {lowest:g}, got {float(array):g}")
    return float(array)


def factors_in(tables: NDArray[Any]) -> int:
    """Return d for tables of shape ``(..., 2**d)``."""
    if not tables.ndim:
        item = tables.item()
        got = "a single number" if isinstance(item, numbers.Number) else type(item).__name__
        raise ValueError(f"a table needs 2**d values in a list or an array, got {got}")
    size = tables.shape[-1]
    if size > 2**MAX_FACTORS:
        raise ValueError(f"a table may have at most {MAX_FACTORS} factors, got {size:,} values")
    if size < 2 or size & (size - 1):
        above = 2 ** size.bit_length()
        near = f"{above // 2} or {above}" if size > 2 else "2"
        raise ValueError(
            f"a table needs 2**d values, got {size} ({near} would do): "
            "its length must be a power of two, unless the call is given a Space"
        )
    return size.bit_length() - 1


def as_table_array(tables: ArrayLike, name: str) -> NDArray[Any]:
    """As ``as_array``, with the last axis in the order of the masks that pandas labels it by."""
    return as_array(_in_mask_order(tables, name), name)


def _in_mask_order(tables: Any, name: str, depth: int = 32) -> Any:
    if isinstance(tables, _LISTS) and depth and not _are_numbers(tables):
        return [_in_mask_order(item, name, depth - 1) for item in tables]
    if not is_labelled(tables):
        return tables
    array = as_array(tables, name)
    order = label_order(tables, np.arange(array.shape[-1]), name)
    return array if order is None else array[..., order]


def as_bounds(bounds: Bounds) -> tuple[float, float]:
    if bounds is None:
        return -math.inf, math.inf
    try:
        low, high = bounds
        pair = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"bounds must be (low, high) or None, got {bounds!r}") from None
    if not (pair[0] <= pair[1] and pair[0] <= MAX_MAGNITUDE and pair[1] >= -MAX_MAGNITUDE):
        raise ValueError(f"bounds must be (low, high) with low <= high, got {bounds!r}")
    return pair
