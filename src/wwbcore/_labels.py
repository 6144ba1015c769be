"""Values that pandas labels by their masks, and which position alone would misread."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MASK_NAMES = ("mask", "masks")
_DIGITS = {-1: "0", 0: "0", 1: "1"}


def is_labelled(values: object) -> bool:
    return hasattr(values, "iloc") and hasattr(values, "axes")


def label_order(values: Any, masks: NDArray[np.int64], name: str) -> NDArray[np.intp] | None:
    """Return where each mask lies along the last axis, or None if it is to be read by position."""
    index = values.axes[-1]
    named = str(index.name).lower() in _MASK_NAMES
    labels, plain = _as_masks(index)
    if (labels < 0).any() or np.array_equal(labels, masks):
        return None
    if plain and not named and np.array_equal(labels, np.arange(len(labels))):
        return None
    same = np.array_equal(np.sort(labels), np.sort(masks))
    if same and (named or not plain):
        return np.argsort(labels, kind="stable")[np.argsort(np.argsort(masks, kind="stable"))]
    if same:
        raise ValueError(
            f"{name} have an index in another order than the masks, and it may hold masks or old "
            "row numbers: call .rename_axis('mask') if it holds masks, and .to_numpy() if not"
        )
    if named or not plain:
        raise ValueError(f"{name} are labelled by masks, but not by each of the masks once")
    return None


def _as_masks(index: Any) -> tuple[NDArray[Any], bool]:
    """Return each label as a mask or -1, and whether they are numbers, as row numbers are too."""
    labels = index.to_numpy()
    if labels.dtype.kind in "iuf":
        return labels, True
    if all(isinstance(label, numbers.Real) for label in labels):
        return labels.astype(float), True
    return np.array([_as_mask(label) for label in labels]), False


def _as_mask(label: Any) -> int:
    """Read text such as '0110', or a tuple of levels. Any other label gives -1."""
    if isinstance(label, tuple):
        label = "".join(_DIGITS.get(part, "?") for part in label)
    if isinstance(label, str) and 0 < len(label) < 63 and not label.strip("01"):
        return int(label, 2)
    return -1
