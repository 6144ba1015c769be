"""How well a predicted table reconstructs the true one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.effects import pair_interactions_of
from wwbcore._backends.numba.tables.masks import factors_on, with_gap
from wwbcore._backends.numba.threads import over_tables
from wwbcore._checks import Floats

SCORE_COUNT = 12


@kernel
def _relative(error: float, mean_effect: float, zero: float) -> float:
    if mean_effect > zero:
        return error / mean_effect
    return 1.0 if error > zero else 0.0


@kernel
def _extremes(table: Floats) -> tuple[float, float]:
    least, greatest = np.inf, -np.inf
    for value in table:
        least, greatest = min(least, value), max(greatest, value)
    return least, greatest


@kernel
def _selected(guess: Floats, tie: float) -> int:
    """Return the best mask. Ties go to fewer factors on, then to the lower mask."""
    low, top = _extremes(guess)
    selected = -1
    for mask in range(len(guess)):
        tied = guess[mask] >= top - tie * (top - low)
        if tied and (selected < 0 or factors_on(mask) < factors_on(selected)):
            selected = mask
    return selected


@kernel
def score_table(
    truth: Floats, predicted: Floats, measured: NDArray[np.uint8], factors: int, settings: Any
) -> tuple[float, ...]:
    """Return the scores in the order of ``Score`` in ``settings.hpp``."""
    size = len(truth)
    guess, error, cell_error = np.empty(size), np.empty(size), 0.0
    worst, best = _extremes(truth)
    best_run = worst
    for mask in range(size):
        if measured[mask]:
            best_run = max(best_run, truth[mask])
        guess[mask] = truth[mask] if measured[mask] and not settings.noisy else predicted[mask]
        error[mask] = guess[mask] - truth[mask]
        cell_error += abs(error[mask])

    effect = unmeasured_effect = effect_error = unmeasured_error = max_error = 0.0
    for factor in range(factors):
        bit = 1 << factor
        for background in range(size // 2):
            off = with_gap(background, bit)
            change, miss = abs(truth[off + bit] - truth[off]), abs(error[off + bit] - error[off])
            effect += change
            effect_error += miss
            max_error = max(max_error, miss)
            if not (measured[off] and measured[off + bit]):
                unmeasured_effect += change
                unmeasured_error += miss

    pairs, pair_error = np.empty(factors * (factors - 1) // 2), 0.0
    pair_interactions_of(error, factors, pairs)
    for pair in pairs:
        pair_error += abs(pair)

    edges, selected = factors * size // 2, _selected(guess, settings.tie)
    magnitude, effect_mae = max(abs(best), abs(worst)), effect_error / edges
    return (
        max(0.0, 1 - _relative(effect_mae, effect / edges, settings.zero * magnitude)),
        effect_mae,
        pair_error / max(len(pairs), 1),
        cell_error / size,
        max_error,
        _relative(unmeasured_error / edges, unmeasured_effect / edges, settings.zero * magnitude),
        best - truth[selected],
        float(selected),
        effect / edges,
        best - worst,
        best - best_run,
        magnitude,
    )


@kernel
def _score_rows(
    truth: Floats,
    predicted: Floats,
    measured: NDArray[np.uint8],
    factors: int,
    settings: Any,
    out: Floats,
    first: int,
    last: int,
) -> None:
    for i in range(first, last):
        scores = score_table(truth[i], predicted[i], measured[i % len(measured)], factors, settings)
        for row in range(SCORE_COUNT):
            out[row, i] = scores[row]


def score(
    truth: Floats,
    predicted: Floats,
    measured: NDArray[np.uint8],
    factors: int,
    settings: Any,
    threads: int,
) -> Floats:
    out = np.empty((SCORE_COUNT, len(truth)))
    flags = measured if len(measured) else np.zeros((1, 2**factors), np.uint8)

    def worker(first: int, last: int) -> None:
        _score_rows(truth, predicted, flags, factors, settings, out, first, last)

    over_tables(len(truth), factors, threads, worker)
    return out
