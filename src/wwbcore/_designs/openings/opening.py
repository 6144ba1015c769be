"""The first batch of an experiment, chosen to tell all main effects apart."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import Runs
from wwbcore._designs.openings.arrays import is_orthogonal, orthogonal_array
from wwbcore._designs.openings.exchange import exchanged
from wwbcore._space.runs import first_of_each
from wwbcore._space.space import Space

_MOST_ARRAYS = 200
_SWAP_STEPS, _MOST_SWAPPED = 600, 512  # more runs than that are nearly uncorrelated as they are
_COMPARED_PAIRS = 2**18  # of runs, over all the arrays that are compared


def opening(space: Space, count: int, seed: int, excluding: ArrayLike = ()) -> Runs:
    """Return ``count`` allowed runs from distinct classes, or all that there are, shuffled.

    They form an orthogonal array where one is found, and are otherwise D-optimal for main effects
    as far as a local search can tell. With a range, they form a Latin hypercube. No run is in the
    class of one of ``excluding``.
    """
    random, taken = np.random.default_rng(seed), space.canonical(excluding)
    spare = space.sample(count + 1, random, taken)
    if len(spare) <= count or count < 2:
        return random.permutation(spare)[:count]

    if not space._has_levels:
        spread = np.vstack([_latin_hypercube(space, count, random), spare])
        return random.permutation(space._distinct(spread[space._allows(spread)], taken)[:count])

    def keeps(runs: Runs, row: int) -> bool:
        lowest = space.canonical(runs) if space.rules else runs
        twins = (np.vstack([lowest, taken]) == lowest[row]).all(axis=1)
        return twins.sum() == 1 and bool(space._allows(runs[row]))

    runs = _least_aliased_array(space, count, random)
    if runs is None:
        balanced = [random.permutation(np.arange(count) % size) for size in space.levels]
        runs = np.column_stack(balanced)
    runs = np.vstack([runs[space.allows(runs)], spare])
    runs = runs[first_of_each(space.canonical(runs), taken)[:count]]
    if not is_orthogonal(runs, space.levels):
        runs = exchanged(runs, space, random, keeps)
    return random.permutation(runs)


def _latin_hypercube(space: Space, count: int, random: np.random.Generator) -> Runs:
    """Spread each factor evenly, and swap entries within columns to decorrelate them."""
    shares = (np.arange(count) + 0.5) / count
    strata = [random.permutation((shares * f.strata).astype(np.int64)) for f in space.factors]
    runs = np.column_stack([f.entries(own) for f, own in zip(space.factors, strata, strict=True)])
    parts = [f.contrasts(column) for f, column in zip(space.factors, runs.T, strict=True)]
    model, ends = np.hstack(parts), np.cumsum([0, *(part.shape[1] for part in parts)])
    for step in range(_SWAP_STEPS if count <= _MOST_SWAPPED else 0):
        factor, row = step % space.n_factors, random.integers(count)
        own = slice(ends[factor], ends[factor + 1])
        others = np.delete(model, own, axis=1)
        # Swapping two rows changes this factor's products with the others by an outer product.
        ours, theirs = model[:, own] - model[row, own], others[row] - others
        linear = np.sum(ours @ (model[:, own].T @ others) * theirs, axis=1)
        partner = np.argmin(2 * linear + np.sum(ours**2, axis=1) * np.sum(theirs**2, axis=1))
        model[[row, partner], own] = model[[partner, row], own]
        runs[[row, partner], factor] = runs[[partner, row], factor]
    return runs


def _least_aliased_array(space: Space, count: int, random: np.random.Generator) -> Runs | None:
    """Draw arrays, and keep the one that least mixes main effects up with interactions.

    By Xu's minimum moment aberration, that is the one whose runs share the fewest levels.
    """
    best, least = None, (np.inf,) * 3
    for _ in range(min(_MOST_ARRAYS, 1 + _COMPARED_PAIRS // count**2)):
        runs = orthogonal_array(space.levels, count, random)
        if runs is None:
            break
        runs = (runs + random.integers(space.levels)) % space.levels
        shared = np.zeros((count, count))
        for size, codes in zip(space.levels, runs.T, strict=True):
            shared += np.where(codes[:, None] == codes, size, 0)
        usable = len(first_of_each(space.canonical(runs[space.allows(runs)])))
        if (aliasing := (count - usable, (shared**3).sum(), (shared**4).sum())) < least:
            best, least = runs, aliasing
    return best
