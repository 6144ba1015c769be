"""Batches of episodes: tables x methods x budgets x seeds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._checks import (
    MAX_SEED,
    Bounds,
    Floats,
    Masks,
    as_bounds,
    as_integer,
    as_number,
    as_threads,
    check_size,
)
from wwbcore._contract.episodes import NO_MASK, Episodes, Outputs
from wwbcore._loop.batch import play
from wwbcore._loop.explore import spendable
from wwbcore._loop.noise import play_with_noise
from wwbcore._loop.notation import mask_space
from wwbcore._methods.registry import DEFAULT, Method
from wwbcore._space.rules import Rule, as_rules
from wwbcore._tables.batches import checked_tables
from wwbcore._tables.scores import KERNEL_ROWS, TOLERANCE, Scores, score_fields

# Their scores take 2 GB. Larger sweeps stream to disk through `wwb sweep --out`.
MAX_EPISODES = 20_000_000


@dataclass(frozen=True, eq=False)
class SweepResult(Scores):
    """Every score of a sweep, each of shape ``(tables, methods, budgets, seeds)``."""

    bought: NDArray[np.int16]
    """How much of the budget each episode spent."""
    purchases: Masks | None
    """On request, the masks bought, as ``(tables, methods, seeds, most bought)``; -1 pads."""
    methods: tuple[str, ...]
    budgets: tuple[int, ...]
    seeds: tuple[int, ...]


def sweep(
    tables: ArrayLike,
    methods: Iterable[Any] = (DEFAULT,),
    budgets: Iterable[int] = (8,),
    seeds: Iterable[int] = (0,),
    bounds: Bounds = None,
    threads: int = 1,
    *,
    rules: Iterable[Rule] = (),
    tolerance: float = TOLERANCE,
    purchases: bool = False,
    noise: float = 0.0,
) -> SweepResult:
    """Run and score an episode for every table, method, budget and seed.

    Each episode is the one that ``explore`` gives for its seed, whatever the batch and the
    thread count.

    Parameters
    ----------
    tables : array
        As ``(..., 2**d)``. A single table counts as a batch of one.
    methods : list
        Each as for ``Method.of``.
    budgets, seeds : list of int
    bounds : (low, high)
        Estimates are clipped to them.
    threads : int
    rules : list of Rule
        Only ``-equiv`` methods use them.
    tolerance : float
        The share of a table's range within which ``strict`` wants every effect.
    purchases : bool
        Keep the masks bought under the largest budget.
    noise : float
        Each measurement, the anchors too, gets seeded Gaussian noise of this many times its
        table's standard deviation. Scores are against the clean table, and a measured cell is
        scored at its noisy value.

    Examples
    --------
    >>> result = sweep([[0.1, 0.2, 0.4, 0.9]], ["gp-effect", "ridge-main"], budgets=[0, 2])
    >>> result.recovery.shape, float(result.recovery[0, 0, 1, 0])
    ((1, 2, 2, 1), 1.0)
    """
    grid = tables, methods, budgets, seeds
    return named_sweep(str, *grid, bounds, threads, rules, tolerance, purchases, noise)


def named_sweep(
    name_table: Callable[[int], str],
    tables: ArrayLike,
    methods: Iterable[Any],
    budgets: Iterable[int],
    seeds: Iterable[int],
    bounds: Bounds = None,
    threads: int = 1,
    rules: Iterable[Rule] = (),
    tolerance: float = TOLERANCE,
    purchases: bool = False,
    noise: float = 0.0,
) -> SweepResult:
    """As ``sweep``. A plug-in's error names its table by ``name_table(row)``."""
    checked, d = checked_tables(tables)
    rows, batch = checked.reshape(-1, 2**d), checked.shape[:-1] or (1,)
    if isinstance(seeds, int | np.integer):
        raise ValueError(f"seeds must be a list, such as [{seeds}] or range({seeds})")
    method_list, budget_list, seed_list = _sized(methods), _sized(budgets), _sized(seeds)
    shape = len(method_list), len(budget_list), len(seed_list), len(rows)
    if (count := math.prod(shape[:3]) * max(len(rows), 1)) > MAX_EPISODES:
        raise ValueError(f"one call runs at most {MAX_EPISODES:,} episodes, got {count:,}")
    if 0 in shape[:3]:
        raise ValueError("a sweep needs at least one method, one budget and one seed")
    resolved = [Method.of(method) for method in method_list]
    asked = tuple(as_integer(budget, "a budget") for budget in budget_list)
    seed_list = tuple(as_integer(seed, "a seed", 0, MAX_SEED) for seed in seed_list)
    tolerance, rules = as_number(tolerance, "tolerance", 0), as_rules(rules, d)
    limits, threads, noise = as_bounds(bounds), as_threads(threads), as_number(noise, "noise", 0)

    plans = [(method, mask_space(d, method, rules, method.equivalence)) for method in resolved]
    spent = np.array([[spendable(*pair, budget) for budget in asked] for pair in plans])
    bought_masks = None
    if purchases:
        check_size(len(resolved) * len(seed_list) * len(rows) * spent.max(), "the purchases")
        bought_masks = np.full((shape[0], *shape[2:], spent.max()), NO_MASK)
    scores = np.empty((shape[0], KERNEL_ROWS, *shape[1:]))
    bought = np.empty(shape, dtype=np.int16)
    for index, (method, space) in enumerate(plans):
        # One run serves every budget, and every seed too where the method has no use for them.
        stops, stop_of = np.unique(spent[index], return_inverse=True)
        seeded = method.traits.seeded or noise > 0
        played = np.array(seed_list if seeded else seed_list[:1], dtype=np.uint64)
        direct = len(played) == len(seed_list) and np.array_equal(stops, spent[index])
        out = (
            scores[index] if direct else np.empty((KERNEL_ROWS, len(stops), len(played), len(rows)))
        )
        describe = partial(_describe, method.name, name_table)
        episodes = Episodes(space, rows, played, stops, limits, threads, describe)
        orders = _scored(method, episodes, out, purchases, noise)
        if not direct:
            scores[index] = out[:, stop_of]
        most = stops[-1] if orders is None else (orders != NO_MASK).sum(axis=-1)
        bought[index] = np.minimum(spent[index][:, None, None], most)
        if bought_masks is not None:
            bought_masks[index, ..., : stops[-1]] = orders

    final = (*batch, *shape[:3])
    if bought_masks is not None:
        bought_masks = np.moveaxis(bought_masks, 2, 0).reshape(
            *batch, shape[0], shape[2], spent.max()
        )
    return SweepResult(
        **score_fields(scores.transpose(1, 4, 0, 2, 3).reshape(KERNEL_ROWS, *final)),
        tolerance=tolerance,
        bought=np.moveaxis(bought, 3, 0).reshape(final),
        purchases=bought_masks,
        methods=tuple(method.name for method in resolved),
        budgets=asked,
        seeds=seed_list,
    )


def _sized(items: Any) -> Any:
    if isinstance(items, str) or not np.iterable(items) or hasattr(items, "fit"):
        return [items]
    return items if isinstance(items, Sized) else list(items)


def _scored(
    method: Method, episodes: Episodes, scores: Floats, purchases: bool, noise: float
) -> Masks | None:
    """Fill ``scores``. Return the orders of the last budget, if they were wanted or needed."""
    if method.traits.reads_budget and len(episodes.budgets) > 1:
        for b in range(len(episodes.budgets)):
            alone = replace(episodes, budgets=episodes.budgets[b : b + 1])
            own = np.empty_like(scores[:, :1])
            orders = _scored(method, alone, own, purchases, noise)
            scores[:, b : b + 1] = own
        return orders
    if noise:
        return play_with_noise(method, episodes, scores, noise)
    kept = episodes.blank_orders() if purchases else None
    return play(method, episodes, Outputs(scores, purchases=kept))


def _describe(
    method: str, name_table: Callable[[int], str], table: int | None, budget: int, seed: int
) -> str:
    where = "a batch of tables" if table is None else f"table {name_table(table)}"
    return f"Raised by the method {method}, on {where}, at budget {budget} and seed {seed}."
