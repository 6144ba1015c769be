"""Mirrors ``scores.hpp``. Small tables are laid side by side, so that one tally serves both."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import entry, inline, kernel
from wwbcore._backends.numba.lanes import (
    LANES,
    absolute,
    factors_on,
    flipped,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_less,
)
from wwbcore._backends.numba.tables.effects import interactions_of
from wwbcore._backends.numba.tables.masks import with_gap
from wwbcore._backends.numba.tables.walsh import walsh_across_vectors
from wwbcore._backends.numba.threads import over_rows
from wwbcore._checks import Floats

SCORE_COUNT = 11
SMALL = 4
CELL_ERROR, EFFECT, UNMEASURED_EFFECT, EFFECT_ERROR, PAIR_ERROR, BEST, MAX_ERROR, WORST, RANK = (
    range(9)
)


class Scorer(NamedTuple):
    factors: int
    zero: float
    tie: float
    cells: Floats  # the truth, the estimate, 1 where measured, and the error
    lane_rank: Floats
    pairs: Floats
    tally: Floats  # a vector for each sum or extreme


def new_scorer(factors: int, settings: Any) -> Scorer:
    size, lanes = 2**factors, np.arange(LANES)
    alone = factors > SMALL
    return Scorer(
        factors,
        settings.zero,
        settings.tie,
        np.zeros((4, size if alone else size * LANES)),
        (np.bitwise_count(lanes) * float(size) + lanes) * alone,
        np.empty(factors * (factors - 1) // 2),
        np.empty((RANK + 1, LANES)),
    )


@inline
def _greatest(x: Any) -> Any:
    x = maximum(x, flipped(x, 1))
    x = maximum(x, flipped(x, 2))
    return maximum(x, flipped(x, 4))


@inline
def _least(x: Any) -> Any:
    return 0.0 - _greatest(0.0 - x)


@inline
def _add_edges(sums: Any, change: Any, miss: Any, known: Any) -> Any:
    effect, unmeasured, error, most = sums
    change, miss = absolute(change), absolute(miss)
    return effect + change, unmeasured + change * (1.0 - known), error + miss, maximum(most, miss)


@kernel
def _tally(scorer: Scorer) -> None:
    truth, guesses, known, error = (
        scorer.cells[0],
        scorer.cells[1],
        scorer.cells[2],
        scorer.cells[3],
    )
    length, size, alone = len(truth), 1 << scorer.factors, scorer.factors > SMALL
    zero = cell_error = pair_error = splat(0.0)
    worst = low = splat(np.inf)
    best = top = splat(-np.inf)
    for at in range(0, length, LANES):
        value, guess = load(truth, at), load(guesses, at)
        store(error, at, guess - value)
        cell_error += absolute(guess - value)
        worst, best = minimum(worst, value), maximum(best, value)
        low, top = minimum(low, guess), maximum(top, guess)
    if alone:
        worst, best, low, top = _least(worst), _greatest(best), _least(low), _greatest(top)
    threshold, rank = top - scorer.tie * (top - low), splat(2.0**30)
    for at in range(0, length, LANES):
        own = load(scorer.lane_rank, 0) + (factors_on(at) * size + (at if alone else at // LANES))
        rank = where_less(load(guesses, at), threshold, rank, minimum(rank, own))

    sums = zero, zero, zero, zero
    for at in range(0, length if alone else 0, LANES):
        x, e, k = load(truth, at), load(error, at), load(known, at)
        sums = _add_edges(sums, x - flipped(x, 1), e - flipped(e, 1), k * flipped(k, 1))
        sums = _add_edges(sums, x - flipped(x, 2), e - flipped(e, 2), k * flipped(k, 2))
        sums = _add_edges(sums, x - flipped(x, 4), e - flipped(e, 4), k * flipped(k, 4))
    # Edges within a vector were met from both ends.
    sums, bit = (sums[0] * 0.5, sums[1] * 0.5, sums[2] * 0.5, sums[3]), LANES
    while bit < length:
        for background in range(0, length // 2, LANES):
            off = with_gap(background, bit)
            change, miss = (
                load(truth, off + bit) - load(truth, off),
                load(error, off + bit) - load(error, off),
            )
            sums = _add_edges(sums, change, miss, load(known, off + bit) * load(known, off))
        bit *= 2
    effect, unmeasured, effect_error, max_error = sums

    if alone:
        interactions_of(error, scorer.factors, error, scorer.pairs)
        for pair in scorer.pairs:
            pair_error += abs(pair)
        cell_error, effect_error = splat(total(cell_error)), splat(total(effect_error))
        effect, unmeasured = splat(total(effect)), splat(total(unmeasured))
        max_error, rank = _greatest(max_error), _least(rank)
    else:
        walsh_across_vectors(error)
        for s in range(size):
            if factors_on(s) == 2:
                pair_error += absolute(load(error, s * LANES)) * (4.0 / size)
    rows = cell_error, effect, unmeasured, effect_error, pair_error, best, max_error, worst, rank
    for row in range(len(rows)):
        store(scorer.tally, row * LANES, rows[row])


@inline
def _relative(error: float, mean_effect: float, zero: float) -> float:
    return error / mean_effect if mean_effect > zero else 1.0 * (error > zero)


@inline
def _lay(
    scorer: Scorer, lane: int, truth: Floats, predicted: Floats, measured: NDArray[np.uint8]
) -> None:
    cells, step = scorer.cells, 1 if scorer.factors > SMALL else LANES
    for mask in range(len(truth)):
        at = np.uint64(mask * step + lane)
        cells[0, at], cells[2, at] = truth[mask], measured[mask]
        cells[1, at] = truth[mask] if measured[mask] else predicted[mask]


@inline
def _write(scorer: Scorer, lane: int, truth: Floats, out: Floats) -> None:
    tally, size = scorer.tally[:, lane], len(truth)
    per_edge, best, worst = 2.0 / (size * scorer.factors), tally[BEST], tally[WORST]
    magnitude, selected = max(abs(best), abs(worst)), int(tally[RANK]) & (size - 1)
    effect_mae, zero = tally[EFFECT_ERROR] * per_edge, scorer.zero * magnitude
    scores = (
        max(0.0, 1 - _relative(effect_mae, tally[EFFECT] * per_edge, zero)),
        effect_mae,
        tally[PAIR_ERROR] / max(len(scorer.pairs), 1),
        tally[CELL_ERROR] / size,
        tally[MAX_ERROR],
        _relative(effect_mae, tally[UNMEASURED_EFFECT] * per_edge, zero),
        best - truth[selected],
        float(selected),
        tally[EFFECT] * per_edge,
        best - worst,
        magnitude,
    )
    for row in range(SCORE_COUNT):
        out[row] = scores[row]


@kernel
def score_table(
    scorer: Scorer, truth: Floats, predicted: Floats, measured: NDArray[np.uint8], out: Floats
) -> None:
    _lay(scorer, 0, truth, predicted, measured)
    _tally(scorer)
    _write(scorer, 0, truth, out)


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
    together = 1 if scorer.factors > SMALL else LANES
    for start in range(first, last, together):
        rows = range(start, min(start + together, last))
        for i in rows:
            _lay(scorer, i - start, truth[i], predicted[i], measured[i if len(measured) > 1 else 0])
        _tally(scorer)
        for i in rows:
            _write(scorer, i - start, truth[i], out[:, i])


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
        _score_rows(new_scorer(factors, settings), truth, predicted, flags, out, first, last)

    over_rows(len(truth), threads, worker)
    return out
