"""Mirrors ``scores.hpp``."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.effects import interactions_of
from wwbcore._backends.numba.jit import entry, inline, kernel
from wwbcore._backends.numba.lanes import factors_on
from wwbcore._backends.numba.masks import with_gap
from wwbcore._backends.numba.threads import over_rows
from wwbcore._checks import Floats

SCORE_COUNT = 11


class Scorer(NamedTuple):
    factors: int
    zero: float
    tie: float
    unmeasured: Floats
    error: Floats
    pairs: Floats


def new_scorer(factors: int, settings: Any) -> Scorer:
    size, pairs = 2**factors, factors * (factors - 1) // 2
    return Scorer(
        factors, settings.zero, settings.tie, np.ones(size), np.empty(size), np.empty(pairs)
    )


@inline
def _relative(error: float, mean_effect: float, zero: float) -> float:
    return error / mean_effect if mean_effect > zero else 1.0 * (error > zero)


@kernel
def score_table(scorer: Scorer, truth: Floats, predicted: Floats, out: Floats) -> None:
    size, unmeasured, error = len(truth), scorer.unmeasured, scorer.error
    cell_error, worst, best, low, top = 0.0, np.inf, -np.inf, np.inf, -np.inf
    for mask in range(size):
        value = truth[mask]
        guess = predicted[mask] if unmeasured[mask] else value
        error[mask] = guess - value
        cell_error += abs(guess - value)
        worst, best, low, top = (
            min(worst, value),
            max(best, value),
            min(low, guess),
            max(top, guess),
        )
    threshold, selected = top - scorer.tie * (top - low), -1
    for mask in range(size):
        guess = predicted[mask] if unmeasured[mask] else truth[mask]
        if guess >= threshold and factors_on(mask) < factors_on(selected):
            selected = mask

    effect = unmeasured_effect = effect_error = max_error = 0.0
    for factor in range(scorer.factors):
        for background in range(size // 2):
            off = np.uint64(with_gap(background, 1 << factor))
            on = off + np.uint64(1 << factor)
            change, miss = abs(truth[on] - truth[off]), abs(error[on] - error[off])
            effect += change
            unmeasured_effect += change * max(unmeasured[off], unmeasured[on])
            effect_error += miss
            max_error = max(max_error, miss)
    interactions_of(error, scorer.factors, error, scorer.pairs)
    pair_error = 0.0
    for pair in scorer.pairs:
        pair_error += abs(pair)

    per_edge, magnitude = 2.0 / (size * scorer.factors), max(abs(best), abs(worst))
    effect_mae, zero = effect_error * per_edge, scorer.zero * magnitude
    scores = (
        max(0.0, 1 - _relative(effect_mae, effect * per_edge, zero)),
        effect_mae,
        pair_error / max(len(scorer.pairs), 1),
        cell_error / size,
        max_error,
        _relative(effect_mae, unmeasured_effect * per_edge, zero),
        best - truth[selected],
        float(selected),
        effect * per_edge,
        best - worst,
        magnitude,
    )
    for row in range(SCORE_COUNT):
        out[row] = scores[row]


@entry
def _score_rows(
    scorer: Scorer,
    truth: Floats,
    predicted: Floats,
    measured: NDArray[np.uint8],
    out: Floats,
    first: int,
    last: int,
) -> None:
    for i in range(first, last):
        if i == first or len(measured) > 1:
            for mask, known in enumerate(measured[i % len(measured)]):
                scorer.unmeasured[mask] = known == 0
        score_table(scorer, truth[i], predicted[i], out[:, i])


def score(
    truth: Floats,
    predicted: Floats,
    measured: NDArray[np.uint8],
    factors: int,
    settings: Any,
    threads: int,
) -> Floats:
    out = np.empty((SCORE_COUNT, len(truth)))

    def worker(first: int, last: int) -> None:
        _score_rows(new_scorer(factors, settings), truth, predicted, measured, out, first, last)

    over_rows(len(truth), threads, worker)
    return out
