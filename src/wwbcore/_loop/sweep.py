"""Batches of episodes: tables x methods x budgets x seeds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sized
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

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
    as_tables,
    as_threads,
    check_size,
)
from wwbcore._loop.explorer import Explorer, spendable
from wwbcore._methods.orders import Order
from wwbcore._methods.registry import DEFAULT, Method, is_seeded
from wwbcore._space.cube import Model, Space
from wwbcore._space.rules import Rule, as_rules
from wwbcore._tables.scores import KERNEL_ROWS, SETTINGS, TOLERANCE, Scores, score, score_fields

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel

# Their scores take 2 GB. Larger sweeps stream to disk through `wwb sweep --out`.
MAX_EPISODES = 20_000_000
NO_MASK = -1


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
) -> SweepResult:
    """Run and score an episode for every table, method, budget and seed.

    ``tables`` has shape ``(..., 2**d)``; a single table counts as a batch of one. Each episode is
    the one that ``explore`` gives for that seed, whatever the batch and the thread count.

    >>> result = sweep([[0.1, 0.2, 0.4, 0.9]], ["gp-effect", "ridge-main"], budgets=[0, 2])
    >>> result.recovery.shape, float(result.recovery[0, 0, 1, 0])
    ((1, 2, 2, 1), 1.0)
    """
    checked, d = as_tables(tables)
    rows, batch = checked.reshape(-1, 2**d), checked.shape[:-1] or (1,)
    if isinstance(seeds, int | np.integer):
        raise ValueError(f"seeds must be a list, such as [{seeds}] or range({seeds})")
    method_list, budget_list, seed_list = _sized(methods), _sized(budgets), _sized(seeds)
    shape = len(method_list), len(budget_list), len(seed_list), len(rows)
    if (episodes := math.prod(shape[:3]) * max(len(rows), 1)) > MAX_EPISODES:
        raise ValueError(f"one call runs at most {MAX_EPISODES:,} episodes, got {episodes:,}")
    if 0 in shape[:3]:
        raise ValueError("a sweep needs at least one method, one budget and one seed")
    resolved = [Method.of(method) for method in method_list]
    asked = tuple(as_integer(budget, "a budget") for budget in budget_list)
    seed_list = tuple(as_integer(seed, "a seed", 0, MAX_SEED) for seed in seed_list)
    tolerance, rules = as_number(tolerance, "tolerance", 0), as_rules(rules, d)
    limits, threads = as_bounds(bounds), as_threads(threads)

    plans = [(method, method._space(d, rules)) for method in resolved]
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
        played = np.array(seed_list if method.seeded else seed_list[:1], dtype=np.uint64)
        direct = len(played) == len(seed_list) and np.array_equal(stops, spent[index])
        out = (
            scores[index] if direct else np.empty((KERNEL_ROWS, len(stops), len(played), len(rows)))
        )
        orders = _Batch(method, space, rows, played, stops, limits, threads).play(out, purchases)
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


@dataclass(frozen=True, eq=False)
class _Batch:
    """One method's episodes. Compiled parts run in a single call; plug-ins step in Python."""

    method: Method
    space: Space
    tables: Floats
    seeds: NDArray[np.uint64]
    budgets: Masks
    bounds: tuple[float, float]
    threads: int

    def play(self, scores: Floats, keep_purchases: bool) -> Masks | None:
        """Fill ``scores``, and return the purchases if they were wanted or needed."""
        estimator = self.method.estimator
        if self.method._one_stepper:
            orders = self._blank_orders() if keep_purchases else None
            self._run(estimator._design(self.space), scores=scores, purchases=orders)
            return orders
        orders = self._orders()
        if isinstance(estimator, Model):
            self._run(estimator._estimator(self.space), orders=orders, scores=scores)
        else:
            self._score_plugin(orders, scores)
        return orders

    def _run(
        self,
        model: BackendModel,
        orders: Masks | None = None,
        scores: Floats | None = None,
        purchases: Masks | None = None,
    ) -> None:
        arguments = self.tables, self.seeds, self.budgets, orders, self.bounds, SETTINGS
        model.run(*arguments, scores, purchases, self.threads)

    def _blank_orders(self) -> Masks:
        shape = len(self.seeds), len(self.tables), int(self.budgets[-1])
        check_size(math.prod(shape), "the purchases")
        return np.full(shape, NO_MASK)

    def _orders(self) -> Masks:
        """Return the design's purchases as (seeds, tables or 1, largest budget)."""
        design, budget = self.method.design, int(self.budgets[-1])
        batch = self if is_seeded(design) else replace(self, seeds=self.seeds[:1])
        if isinstance(design, Order) or (isinstance(design, Model) and not design._adaptive):
            batch = replace(batch, tables=np.zeros((1, self.space.size)))
        orders = batch._blank_orders()
        if isinstance(design, Model):
            batch._run(design._design(self.space), purchases=orders)
        else:
            for seed, rows in zip(batch.seeds.tolist(), orders, strict=True):
                for truth, row in zip(batch.tables, rows, strict=True):
                    if isinstance(design, Order):
                        masks = design.purchases(self.space, seed, budget)
                    else:
                        explorer = self._explorer(seed)
                        explorer._play(truth.__getitem__, budget)
                        masks = explorer.masks[2:]
                    row[: len(masks)] = masks
        return orders if is_seeded(design) else np.repeat(orders, len(self.seeds), axis=0)

    def _explorer(self, seed: int) -> Explorer:
        space = self.space
        return Explorer(
            space.n_factors, self.method, rules=space.rules, bounds=self.bounds, rng=seed
        )

    def _score_plugin(self, orders: Masks, scores: Floats) -> None:
        for s, t in np.ndindex(len(self.seeds), len(self.tables)):
            truth, order = self.tables[t], orders[s, t % orders.shape[1]]
            masks = [0, self.space.size - 1, *order[order != NO_MASK].tolist()]
            explorer = self._explorer(int(self.seeds[s]))
            for b, budget in enumerate(self.budgets):
                for mask in masks[len(explorer.masks) : budget + 2]:
                    explorer.observe(mask, truth[mask])
                scored = score(truth, explorer.predict(), explorer.masks)
                scores[:, b, s, t] = list(vars(scored).values())[:KERNEL_ROWS]
