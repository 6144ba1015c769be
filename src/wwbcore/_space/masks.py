"""Masks as integers, text and rows of bits. Factor 0 is leftmost, and the highest bit."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._backends import backend
from wwbcore._checks import (
    MAX_FACTORS,
    Floats,
    Masks,
    as_array,
    as_factor_count,
    as_values,
    check_size,
)
from wwbcore._labels import is_labelled, label_order


def as_masks(masks: Any, n_factors: int) -> Masks:
    """Return masks, given as integers or text, as an int64 array of the same shape."""
    if type(masks) is int and 0 <= masks < 2**n_factors:
        return np.array(masks, np.int64)
    whole = isinstance(masks, str | bytes | range) or hasattr(masks, "__array__")
    if isinstance(masks, Iterable) and not whole:
        # NumPy would turn the integers in a mixed list into text, and True into 1.
        masks = np.array(list(masks), dtype=object)
    array = as_array(masks, "masks")
    if array.dtype.kind not in "iu":
        cells = [_as_integer(mask, n_factors) for mask in array.ravel().tolist()]
        array = np.array(cells, dtype=object).reshape(array.shape)
    if array.size and not (array.min() >= 0 and array.max() < 2**n_factors):
        stray = array.min() if array.min() < 0 else array.max()
        raise ValueError(
            f"mask {stray} is out of range for {n_factors} factors (0 to {2**n_factors - 1})"
        )
    return np.require(array, np.int64, ["C", "A", "E"])


def _as_integer(mask: object, n_factors: int) -> int:
    if isinstance(mask, str):
        if len(mask) != n_factors or mask.strip("01"):
            raise ValueError(f"mask {mask!r:.60} must be {n_factors} characters, each 0 or 1")
        return int(mask, 2)
    if isinstance(mask, bool) or not isinstance(mask, numbers.Integral):
        raise ValueError(f"a mask must be an integer or text such as '0110', got {mask!r:.60}")
    return int(mask)


def as_measurements(masks: Any, values: Any, n_factors: int) -> tuple[Masks, Floats]:
    """Return checked masks, and one value for each."""
    if isinstance(masks, set | frozenset) and len(masks) > 1:
        raise ValueError(
            "masks must be in a list or an array: a set has no order to pair values by"
        )
    checked, measured = as_masks(masks, n_factors), as_values(values, "measured values")
    if checked.ndim != 1 or measured.shape != checked.shape:
        raise ValueError(
            f"each mask needs one value, got shapes {checked.shape} and {measured.shape}"
        )
    # Two columns of one frame are paired by position, whatever its rows are called.
    if is_labelled(values) and not (is_labelled(masks) and masks.index.equals(values.index)):
        order = label_order(values, checked, "measured values")
        measured = measured if order is None else measured[order]
    return checked, measured


@overload
def parse_masks(text: str, n_factors: int | None = None) -> int: ...  # type: ignore[overload-overlap]
@overload
def parse_masks(text: Iterable[str], n_factors: int | None = None) -> Masks: ...
def parse_masks(text: str | Iterable[str], n_factors: int | None = None) -> int | Masks:
    """Turn one mask's text, or several of one length, into integers.

    >>> parse_masks("0110")
    6
    """
    texts = list(text) if isinstance(text, Iterable) and not isinstance(text, str) else [text]
    for item in texts:
        if not isinstance(item, str) or not item:
            raise ValueError(f"a mask must be text such as '0110', got {item!r:.60}")
    if n_factors is None:
        n_factors = len(texts[0]) if texts else 1
    masks = as_masks(texts, as_factor_count(n_factors))
    return int(masks[0]) if isinstance(text, str) else masks


def format_masks(masks: ArrayLike | Iterable[int], n_factors: int) -> Any:
    """Write one mask as text, or several as a list of it.

    >>> format_masks([1, 6], 4)
    ['0001', '0110']
    """
    characters = masks_to_bits(masks, n_factors) + np.uint8(ord("0"))
    return characters.view(f"S{n_factors}")[..., 0].astype(str).tolist()


def masks_to_bits(masks: ArrayLike | Iterable[int], n_factors: int) -> NDArray[np.uint8]:
    """Return each mask as a row of levels. Shapes: ``(...)`` to ``(..., d)``.

    >>> masks_to_bits(6, 4)
    array([0, 1, 1, 0], dtype=uint8)
    """
    n_factors = as_factor_count(n_factors)
    checked = as_masks(masks, n_factors)
    check_size(checked.size * n_factors, "the bits")
    return backend.masks_to_bits(checked.ravel(), n_factors).reshape(*checked.shape, n_factors)


def bits_to_masks(bits: ArrayLike) -> Masks:
    """Return the mask of each row of levels. Shapes: ``(..., d)`` to ``(...)``.

    >>> bits_to_masks([[0, 1, 1, 0], [0, 0, 0, 1]])
    array([6, 1])
    """
    levels = as_values(bits, "bits")
    if levels.ndim == 0 or not 1 <= levels.shape[-1] <= MAX_FACTORS:
        raise ValueError(f"bits must be rows of 1 to {MAX_FACTORS} levels, got {levels.shape}")
    stray = levels[(levels != 0) & (levels != 1)]
    if stray.size:
        raise ValueError(f"bits must be 0 or 1, got {stray[0]:g}")
    rows = levels.astype(np.uint8).reshape(-1, levels.shape[-1])
    return backend.bits_to_masks(rows).reshape(levels.shape[:-1])[()]


def subcube(pattern: str) -> Masks:
    """Return, ascending, the masks that match a pattern in which ``?`` is either level.

    >>> subcube("?1?")
    array([2, 3, 6, 7])
    """
    if not isinstance(pattern, str) or pattern.strip("01?") or not 1 <= len(pattern) <= MAX_FACTORS:
        raise ValueError(
            f"a pattern must be 1 to {MAX_FACTORS} characters, each 0, 1 or ?, got {pattern!r:.60}"
        )
    on = int(pattern.replace("?", "0"), 2)
    return backend.subcube(on, int(pattern.replace("?", "1"), 2) - on)


def edges(n_factors: int) -> Masks:
    """Return the off and the on mask of every conditional effect, as ``(d, 2**(d - 1), 2)``.

    >>> edges(2)[0]
    array([[0, 2],
           [1, 3]])
    """
    return backend.edges(as_factor_count(n_factors))
