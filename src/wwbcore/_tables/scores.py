"""How well predicted tables reconstruct true ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._checks import (
    MAX_FACTORS,
    MAX_LEVELS,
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
from wwbcore._space.space import Space, two_level_space
from wwbcore._tables.scorer import SETTINGS, Scorer

# Stored beside every kept score. It rises when a definition below changes.
SCORER_VERSION = 1

TOLERANCE = 0.1
NEAR = 0.02

# The rows that a scorer writes, which are also the first fields of Scores.
KERNEL_ROWS, BEST_RUN_ROW = 12, 10
_GRID_LEVELS = 8  # a longer last axis is a table, and not a factor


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
    """The best predicted mask. Ties go to fewer factors on (on two levels), then the lower."""
    mean_effect: Floats
    """The mean absolute true effect."""
    range: Floats
    """The largest true value less the smallest."""
    best_run_regret: Floats
    """The best true value less that of the best measured run; with none, the range."""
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
        """Return the scores of the predictions by name."""
        stored = [field.name for field in fields(Scores)[:BEST_RUN_ROW]]
        return {name: getattr(self, name) for name in (*stored, "exact", "near", "strict")}


def score_fields(rows: Floats | list[Floats]) -> dict[str, Any]:
    """Name the rows that a kernel wrote."""
    named = {
        field.name: row for field, row in zip(fields(Scores), rows[:KERNEL_ROWS], strict=False)
    }
    return {**named, "selected": named["selected"].astype(np.int64)}


def score(
    truth: ArrayLike,
    predicted: ArrayLike,
    measured: ArrayLike | None = None,
    tolerance: float = TOLERANCE,
    *,
    threads: int = 1,
    space: Space | None = None,
) -> Scores:
    """Score predicted tables against true ones. Leading axes broadcast.

    Without a ``space``, the last axis is a two-level table, and every other axis counts tables:
    the shape ``(4, 4, 4)`` is 16 tables of two factors. With one, a table is its cells in C order,
    or a grid with an axis for each factor.

    ``measured`` is a list of masks, or booleans shaped like the tables. Those cells are taken
    from the truth before anything is scored.

    >>> float(score([0.0, 1.0, 2.0, 5.0], [0.0, 2.0, 3.0, 5.0]).recovery)
    0.6
    >>> float(score([0, 1, 4], [0, 2, 4], space=Space([3])).recovery)
    0.75
    """
    tolerance = as_number(tolerance, "tolerance", 0)
    names = "the true values", "the predicted values"
    if space is None:
        true, guess = map(as_table_array, (truth, predicted), names)
        d, _ = factors_in(true), factors_in(guess)
        true, guess = map(as_reals, (true, guess), names)
        refuse_a_grid(true.shape)
    else:
        true, guess = map(space_tables, (truth, predicted), (space, space), names)
        d = space.n_factors
    size = true.shape[-1]
    known = _as_flags(measured, space or two_level_space(d))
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
        return np.ascontiguousarray(whole).reshape(-1, size)

    flags = rows(known) if known.ndim > 1 or space else known[None][: int(known.any())]
    scorer, threads = Scorer(space or two_level_space(d)), as_threads(threads)
    scored = scorer(rows(true), rows(guess), np.ascontiguousarray(flags), False, threads)
    scores = Scores(**score_fields(scored.reshape(KERNEL_ROWS, *shape[:-1])), tolerance=tolerance)
    # Searching the input would take as long as scoring it. A bad value shows in these two scores,
    # unless its cell was measured.
    largest = np.max(scores._magnitude, initial=0), np.max(scores.grid_mae, initial=0)
    if len(flags) or not float(largest[0]) + float(largest[1]) * size <= MAX_MAGNITUDE:
        as_values(true, names[0])
        as_values(guess, names[1])
    if not (np.isfinite(scores.mean_effect).all() and np.isfinite(scores.effect_mae).all()):
        raise ValueError(f"the effects of {d} factors overflow when summed; scale the values down")
    return scores


def refuse_a_grid(shape: tuple[int, ...], budget: int = 0) -> None:
    """Refuse what could be one grid, and is pointless as a batch of tables.

    Those would have one factor each, or fewer cells than a sweep's smallest ``budget``.
    """
    pointless = shape[-1] == 2 or shape[-1] < min(budget, _GRID_LEVELS + 1)
    if pointless and len(shape) > 2 and min(shape) > 1 and max(shape) <= MAX_LEVELS:
        raise ValueError(
            f"the shape {shape} would be read as {math.prod(shape[:-1]):,} two-level tables of "
            f"{shape[-1]} values. If it is one grid, give space=Space({list(shape)}); "
            "if not, put the tables on one axis"
        )


def as_space(space: Any) -> Space:
    if not isinstance(space, Space):
        raise ValueError(f"space must be a Space, such as Space([3, 4, 2]), got {space!r:.60}")
    return space


def space_tables(tables: ArrayLike, space: Space, name: str) -> Floats:
    """Return tables as ``(..., cells)``. A forbidden cell may hold anything, and is overwritten."""
    if as_space(space).size > 2**MAX_FACTORS:
        raise ValueError(
            f"a space of {space.size:.3g} cells has no table; a sweep takes a function"
        )
    array = _flat(tables, space, name)
    if space.forbidden:
        allowed = Scorer(space).allowed
        if not allowed.any():
            raise ValueError("the space forbids every run")
        array = np.where(allowed, array, array[..., [allowed.argmax()]])
    return as_values(array, name)


def _flat(tables: ArrayLike, space: Space, name: str) -> NDArray[Any]:
    array = as_array(tables, name)
    if array.shape[-1:] == (space.size,):
        return as_table_array(tables, name) if space._cube else array
    if array.shape[-space.n_factors :] != space.levels:
        raise ValueError(
            f"{name} must end in the space's {space.size:,} cells, or in the axes {space.levels}, "
            f"got the shape {array.shape}"
        )
    return array.reshape(*array.shape[: -space.n_factors], space.size)


def _as_flags(measured: Any, space: Space) -> Flags:
    flags = np.zeros(space.size, dtype=bool)
    if measured is None:
        return flags
    given = as_array(measured, "measured")
    if given.dtype == bool:
        if flags.shape != given.shape[-1:] and space.levels != given.shape[-space.n_factors :]:
            raise ValueError(f"measured must have {flags.size} booleans a table, got {given.shape}")
        return _flat(measured, space, "measured")
    masks = as_masks(measured, space.n_factors) if space._cube else space._index(space.at(given))
    if masks.ndim > 1:
        raise ValueError("measured must be one list of masks, or booleans shaped like the tables")
    if flags.size > 2 and masks.shape == flags.shape and masks.max() <= 1:
        raise ValueError(
            "measured has a 0 or 1 for every cell, which would be read as masks: "
            "give it the dtype bool, or list each measured mask once"
        )
    flags[masks] = True
    return flags
