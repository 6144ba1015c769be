"""D-optimal designs for main effects, by a tabu search that changes one level of one run a step."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._space.space import Space

_MOST_STEPS = 3000
_MOST_WORK = 1e10  # multiply-adds over all steps
_PATIENCE = 600  # steps with no better design
_TABU_STEPS = (3, 10)
_TRIES = 32  # at each step, of changes that may turn out not to be allowed


def level_codes(levels: Sequence[int]) -> Floats:
    """Return a row for each level of each factor. A run's row of the model matrix is their sum.

    Each factor has orthogonal contrasts with a mean square of 1, and the first holds the constant.
    """
    codes = np.zeros((sum(levels), 1 + sum(levels) - len(levels)))
    codes[: levels[0], 0] = 1
    for factor, size in enumerate(levels):
        row = sum(levels[:factor])
        basis = np.linalg.qr(np.tri(size))[0][:, 1:] * np.sqrt(size)
        codes[row : row + size, row - factor + 1 : row - factor + size] = basis
    return codes


def exchanged(
    runs: Runs, space: Space, random: np.random.Generator, keeps: Callable[[Runs, int], bool]
) -> Runs:
    """Return the best design that is met. ``keeps(runs, row)`` says if a changed run may stay."""
    count, total = len(runs), sum(space.levels)
    terms = 1 + total - space.n_factors
    steps = min(_MOST_STEPS, int(_MOST_WORK / (total * terms * (count + total + terms))))
    if not steps:
        return runs
    codes, starts = level_codes(space.levels), np.cumsum([0, *space.levels[:-1]])
    factor_of = np.repeat(np.arange(space.n_factors), space.levels)
    # With fewer runs than terms, a prior on the effects makes designs comparable.
    prior = np.eye(terms) * (1e-3 if count >= terms else 1.0)
    ideal = np.linalg.slogdet(count * np.eye(terms) + prior)[1]
    runs, rows, free_at = runs.copy(), np.arange(count)[:, None], np.zeros(runs.shape)
    best, best_runs, best_step = -np.inf, runs, 0
    for step in range(steps):
        marks = np.zeros((count, total))
        marks[rows, runs + starts] = 1
        model = marks @ codes
        information = model.T @ model + prior
        if (volume := np.linalg.slogdet(information)[1]) > best + 1e-9:
            best, best_runs, best_step = volume, runs.copy(), step
        if best > ideal - 1e-9 or step - best_step > _PATIENCE:
            break
        # Moving a row x by v multiplies the determinant by (1 + v'Mx)² + v'Mv (1 - x'Mx).
        shared = codes @ np.linalg.inv(information) @ codes.T
        pulls, now = marks @ shared, (runs + starts)[:, factor_of]
        moves = shared.diagonal() + shared[now, now] - 2 * shared[now, np.arange(total)]
        slack = 1 - (pulls * marks).sum(axis=1, keepdims=True)
        ratios = (1 + pulls - pulls[rows, now]) ** 2 + moves * slack
        ratios *= 1 + 1e-6 * random.random(ratios.shape)  # so that rounding does not break ties
        record = ratios > np.exp(min(best - volume, 30)) * (1 + 1e-5)
        ratios[(marks == 1) | ((free_at[:, factor_of] > step) & ~record)] = -np.inf
        for _ in range(_TRIES):
            row, level = divmod(int(ratios.argmax()), total)
            factor = factor_of[level]
            before, runs[row, factor] = runs[row, factor], level - starts[factor]
            if keeps(runs, row):
                free_at[row, factor] = step + random.integers(*_TABU_STEPS)
                break
            runs[row, factor], ratios[row, level] = before, -np.inf
        else:
            break
    return best_runs
