"""How well predicted tables reconstruct true ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._backends import backend
from wwbcore._checks import (
    MAX_MAGNITUDE,
    Flags,
    Floats,
    Masks,
    as_array,
    as_number,
    as_reals,
    as_table_array,
    as_threads,
    as_values,
    check_size,
    factors_in,
)
from wwbcore._space.masks import as_masks

# Stored beside every kept score. It rises when a definition below changes.
SCORER_VERSION = 1

TOLERANCE = 0.1
NEAR = 0.02


class ScoreSettings(NamedTuple):
    zero: float = 1e-12  # times the largest absolute true value, so that units do not matter
    tie: float = 1e-9  # times the predicted range


SETTINGS = ScoreSettings()
# The rows that the kernels write, which are also the first fields of Scores.
KERNEL_ROWS = 11


@dataclass(frozen=True, eq=False)
class Scores:
    """Every score of a batch of predictions. Each attribute has the batch's shape."""

    recovery: Floats
    """1 less the effect error over the mean absolute true effect, and at least 0."""
    effect_mae: Floats
    interaction_mae: Floats
    grid_mae: Floats
    max_effect_error: Floats
    unmeasured_error: Floats
    """The effect error over the true effects' size, on edges that touch an unmeasured mask."""
    regret: Floats
    """The best true value less that of ``selected``."""
    selected: Masks
    """The best predicted mask. Ties go to fewer factors on, then to the lower mask."""
    mean_effect: Floats
    """The mean absolute true effect."""
    range: Floats
    """The largest true value less the smallest."""
    _magnitude: Floats
    tolerance: float

    @property
    def exact(self) -> Flags:
        """Whether the selected mask is a best one."""
        return self.regret <= SETTINGS.zero * self._magnitude

    @property
    def near(self) -> Flags:
        """Whether the regret is at most 0.02."""
        return self.regret <= NEAR

    @property
    def strict(self) -> Flags:
        """Whether every effect is within ``tolerance`` times the true range."""
        return self.strict_at(self.tolerance)

    def strict_at(self, tolerance: float) -> Flags:
        """Say whether every effect is within another share of the true range."""
        allowed = as_number(tolerance, "tolerance", 0) * self.range
        return self.max_effect_error <= np.maximum(SETTINGS.zero * self._magnitude, allowed)

    def as_dict(self) -> dict[str, NDArray[Any]]:
        """Return every score by name."""
        stored = [field.name for field in fields(Scores)[: KERNEL_ROWS - 1]]
        return {name: getattr(self, name) for name in (*stored, "exact", "near", "strict")}


def score_fields(rows: Floats) -> dict[str, Any]:
    """Name the rows that a kernel wrote."""
    named = dict(zip((field.name for field in fields(Scores)), rows, strict=False))
    return {**named, "selected": named["selected"].astype(np.int64)}


def score(
    truth: ArrayLike,
    predicted: ArrayLike,
    measured: ArrayLike | None = None,
    tolerance: float = TOLERANCE,
    *,
    threads: int = 1,
) -> Scores:
    """Score predicted tables against true ones. Leading axes broadcast.

    ``measured`` is a list of masks, or booleans shaped like the tables. Those cells are taken
    from the truth before anything is scored.

    >>> float(score([0.0, 1.0, 2.0, 5.0], [0.0, 2.0, 3.0, 5.0]).recovery)
    0.6
    """
    tolerance = as_number(tolerance, "tolerance", 0)
    names = "the true values", "the predicted values"
    true, guess = map(as_table_array, (truth, predicted), names)
    d, _ = factors_in(true), factors_in(guess)
    true, guess = map(as_reals, (true, guess), names)
    known = _as_flags(measured, d)
    shapes = true.shape, guess.shape, known.shape
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            "truth, predicted and measured must have matching shapes, got {}, {} and {}".format(
                *shapes
            )
        ) from None
    check_size(math.prod(shape), "the batch")

    def rows(array: NDArray[Any]) -> NDArray[Any]:
        whole = array if array.shape == shape else np.broadcast_to(array, shape)
        return np.ascontiguousarray(whole).reshape(-1, 2**d)

    flags = rows(known) if known.ndim > 1 else known[None][: int(known.any())]
    flags = np.ascontiguousarray(flags).view(np.uint8)
    scored = backend().score(rows(true), rows(guess), flags, d, SETTINGS, as_threads(threads))
    scores = Scores(**score_fields(scored.reshape(KERNEL_ROWS, *shape[:-1])), tolerance=tolerance)
    # Searching the input would take as long as scoring it. A bad value shows in these two scores,
    # unless its cell was measured.
    largest = np.max(scores._magnitude, initial=0), np.max(scores.grid_mae, initial=0)
    if len(flags) or not float(largest[0]) + float(largest[1]) * 2**d <= MAX_MAGNITUDE:
        as_values(true, names[0])
        as_values(guess, names[1])
    if not (np.isfinite(scores.mean_effect).all() and np.isfinite(scores.effect_mae).all()):
        raise ValueError(f"the effects of {d} factors overflow when summed; scale the values down")
    return scores


def _as_flags(measured: Any, n_factors: int) -> Flags:
    flags = np.zeros(2**n_factors, dtype=bool)
    if measured is None:
        return flags
    given = as_array(measured, "measured")
    if given.dtype == bool:
        if given.shape[-1:] != flags.shape:
            raise ValueError(f"measured must have {flags.size} booleans a table, got {given.shape}")
        return as_table_array(measured, "measured")
    masks = as_masks(measured, n_factors)
    if masks.ndim > 1:
        raise ValueError("measured must be one list of masks, or booleans shaped like the tables")
    if n_factors > 1 and masks.shape == flags.shape and masks.max() <= 1:
        raise ValueError(
            "measured has a 0 or 1 for every cell, which would be read as masks: "
            "give it the dtype bool, or list each measured mask once"
        )
    flags[masks] = True
    return flags
