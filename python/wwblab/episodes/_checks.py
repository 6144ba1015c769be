"""What an agent may hand to the host: a batch of masks, or a whole table."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Real
from typing import Any

from wwblab._text import first_few
from wwblab.episodes._settings import UNIT, Bounds

# The range of a task without bounds: scores of such values still stay finite.
_ANY = (-1e100, 1e100)


class RefusedError(ValueError):
    """The host refused an action. It cost nothing and changed nothing."""


@lru_cache(maxsize=4)
def all_masks(n_factors: int) -> tuple[str, ...]:
    """Return every mask as text, in table order."""
    return tuple(format(mask, f"0{n_factors}b") for mask in range(2**n_factors))


def as_batch(masks: Iterable[Any], n_factors: int) -> list[str]:
    """Return the distinct masks of a batch in order, refusing it whole for one bad mask."""
    if isinstance(masks, str):
        raise RefusedError(f"a batch is a list of masks, such as [{masks!r:.40}]")
    batch = list(masks)
    for mask in batch:
        _check_mask(mask, n_factors)
    return list(dict.fromkeys(batch))


def as_table(predictions: Any, n_factors: int, bounds: Bounds = UNIT) -> list[float]:
    """Return a mapping from every mask to a utility as a table."""
    if not isinstance(predictions, Mapping):
        raise RefusedError(
            f"predictions must be an object from mask to value, not a {type(predictions).__name__}"
        )
    low, high = bounds or _ANY
    for mask, value in predictions.items():
        _check_mask(mask, n_factors)
        if isinstance(value, bool) or not isinstance(value, (float, Real)):
            raise RefusedError(f"the value of mask {mask} is {value!r:.40}, not a number")
        if value < low or not value <= high:
            raise RefusedError(
                f"the value of mask {mask} is {value!s:.40}; it must be finite and in "
                f"[{low:g}, {high:g}]"
            )
    masks = all_masks(n_factors)
    if missing := [mask for mask in masks if mask not in predictions]:
        raise RefusedError(
            f"a table needs all {len(masks)} masks, the measured ones too; {len(missing)} missing: "
            f"{first_few(missing, 8)}"
        )
    return [float(predictions[mask]) for mask in masks]


def _check_mask(mask: Any, n_factors: int) -> None:
    if not isinstance(mask, str) or len(mask) != n_factors or mask.strip("01"):
        raise RefusedError(
            f"bad mask {mask!r:.40}: a mask is a string of {n_factors} characters, each 0 or 1, "
            f"such as {'1'.zfill(n_factors)!r}"
        )
