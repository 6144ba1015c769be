"""Batches of episodes: tables x methods x budgets x seeds."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._checks import (
    MAX_MEASUREMENTS,
    MAX_SEED,
    Bounds,
    Floats,
    Masks,
    as_bounds,
    as_integer,
    as_number,
    as_threads,
)
from wwbcore._contract.episodes import ANCHORS, Episodes
from wwbcore._contract.evidence import Goal, as_goal
from wwbcore._contract.intervals import as_level
from wwbcore._loop.batch import INTERVAL_SCORES, Player
from wwbcore._loop.explore import spendable
from wwbcore._loop.notation import Notation
from wwbcore._loop.truth import Function, truth_of
from wwbcore._methods.registry import DEFAULT, Method
from wwbcore._models.compiled import Compiled
from wwbcore._space.rules import Rule, as_rules
from wwbcore._space.space import Space
from wwbcore._tables.scores import KERNEL_ROWS, TOLERANCE, Scores, refuse_a_grid, score_fields

# Their scores take 2 GB. Larger sweeps stream to disk through `wwb sweep --out`.
MAX_EPISODES = 20_000_000


@dataclass(frozen=True, eq=False)
class SweepResult(Scores):
    """Every score of a sweep, each of shape ``(tables, methods, budgets, seeds)``.

    With a list of noise levels, an axis for them follows the seeds.
    """

    bought: NDArray[np.int16]
    """How much of the budget each episode spent."""
    purchases: NDArray[Any] | None
    """On request, the masks bought, as ``(tables, methods, seeds, most bought)``; -1 pads. Where
    a function's space is not listed, they are runs, with a last axis of factors; NaN pads."""
    cpu_seconds: Floats
    """Each method's mean processor time for one table and seed, at all budgets, with scoring."""
    methods: tuple[str, ...]
    budgets: tuple[int, ...]
    seeds: tuple[int, ...]
    coverage: Floats | None = None
    """With ``intervals``, the share of new measurements that lie in them; NaN where a method
    gives none."""
    interval_width: Floats | None = None
    interval_score: Floats | None = None
    """The mean width, plus 2 / (1 - level) times the mean miss. It is a proper score."""

    def as_dict(self) -> dict[str, NDArray[Any]]:
        """Return every score by name."""
        added = {name: getattr(self, name) for name in ("best_run_regret", *INTERVAL_SCORES)}
        return super().as_dict() | {name: one for name, one in added.items() if one is not None}


def sweep(
    tables: ArrayLike | Function | Sequence[Function],
    methods: Iterable[Any] = (DEFAULT,),
    budgets: Iterable[int] = (8,),
    seeds: Iterable[int] = (0,),
    bounds: Bounds = None,
    threads: int = 1,
    *,
    rules: Iterable[Rule] = (),
    tolerance: float = TOLERANCE,
    purchases: bool = False,
    noise: float | Sequence[float] = 0.0,
    space: Space | None = None,
    goal: Goal = "effects",
    batch: int = 1,
    intervals: float | None = None,
    names: Sequence[object] | None = None,
) -> SweepResult:
    """Run and score an episode for every table, method, budget and seed.

    Each episode is the one that an ``Explorer`` gives for its seed, whatever else the sweep holds
    and whatever the thread count.

    Parameters
    ----------
    tables : array, function or list of functions
        As ``(..., 2**d)``; with a ``space``, as for ``score``. A single table counts as a batch of
        one. A function takes a run of the space, and must give it the same value each time.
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
    noise : float or list of float
        Each measurement gets seeded Gaussian noise of this many times its table's standard
        deviation. A design may then repeat a run, and a measured cell is scored at its estimate.
    space : Space
        With one, there are no anchors, so the budget counts every run.
    goal : "effects", "max" or "min"
        What the designs buy for. Regrets take higher to be better, unless it is ``"min"``.
    batch : int
        How many runs are bought at a time.
    intervals : float
        Also score each method's intervals of this probability, such as 0.9.
    names : list
        What a plug-in's error calls each table.

    Examples
    --------
    >>> result = sweep([[0.1, 0.2, 0.4, 0.9]], ["gp-effect", "ridge-main"], budgets=[0, 2])
    >>> result.recovery.shape, float(result.recovery[0, 0, 1, 0])
    ((1, 2, 2, 1), 1.0)
    >>> sweep(sum, ["gp-effect"], [12], space=Space([3, 4, 5]), goal="max").best_run_regret.item()
    0.0
    """
    if isinstance(seeds, int | np.integer):
        raise ValueError(f"seeds must be a list, such as [{seeds}] or range({seeds})")
    truth = truth_of(tables, space, -1 if as_goal(goal) == "min" else 1)
    count, d = len(truth.tables), truth.scorer.space.n_factors
    lists = [_sized(items) for items in (noise, methods, budgets, seeds)]
    if (total := math.prod(map(len, lists)) * max(count, 1)) > MAX_EPISODES:
        raise ValueError(f"one call runs at most {MAX_EPISODES:,} episodes, got {total:,}")
    if not total:
        raise ValueError("a sweep needs at least one method, one budget, one seed and one noise")
    if len(names := range(count) if names is None else names) != count:
        raise ValueError(f"names must have one entry for each of {count:,} tables")
    noises = [as_number(level, "noise", 0) for level in lists[0]]
    resolved = [Method.of(method) for method in lists[1]]
    asked = tuple(as_integer(budget, "a budget", 1 if space else 0) for budget in lists[2])
    if space is None:
        refuse_a_grid((*truth.shape, 2**d), min(asked))
    seed_list = tuple(as_integer(seed, "a seed", 0, MAX_SEED) for seed in lists[3])
    tolerance, rules = (
        as_number(tolerance, "tolerance", 0),
        as_rules(rules, space.factors if space else d),
    )
    limits, threads, batch = as_bounds(bounds), as_threads(threads), as_integer(batch, "batch", 1)
    level = None if intervals is None else as_level(intervals)

    plans = []
    for size, method in product(noises, resolved):
        player = Player(method, truth, goal, batch, size, level)
        own = Notation.of(space or d, method, rules, method.equivalence).space
        spent = np.array([_spendable(player, own, budget, not space) for budget in asked])
        played = np.array(seed_list if player.seeded or size else seed_list[:1], np.uint64)
        describe = partial(_describe, method.name, names)
        common = truth.tables, played, np.unique(spent), limits, threads, describe
        plans.append((player, Episodes(own, *common, anchored=not space), spent))

    shape = len(asked), len(seed_list), count
    scores = np.empty((len(plans), KERNEL_ROWS + len(INTERVAL_SCORES) * bool(level), *shape))
    bought, seconds = np.empty((len(plans), *shape), np.int16), np.zeros(len(plans))
    most = max(spent.max() for *_, spent in plans)
    kept = truth.blank_purchases(len(plans), *shape[1:], most) if purchases else None
    for index, (player, episodes, spent) in enumerate(plans if count else ()):
        player.method._load()  # or its first episode would be charged for the import
        start, last = time.process_time(), episodes.budgets[-1]
        orders = _played(player, episodes, spent, scores[index], purchases)
        seconds[index] = (time.process_time() - start) / (len(episodes.seeds) * count)
        bought[index] = np.minimum(
            spent[:, None, None], last if orders is None else truth.bought(orders)
        )
        if kept is not None:
            kept[index, :, :, :last] = orders

    def arranged(array: NDArray[Any], table_axis: int) -> NDArray[Any]:
        """Put the tables first, and the noise levels in their place."""
        array = array.reshape(len(noises), len(resolved), *array.shape[1:])
        array = array.swapaxes(0, table_axis + 1)
        array = array if np.iterable(noise) else array.squeeze(table_axis + 1)
        return array.reshape(*truth.shape, *array.shape[1:])

    named = [arranged(row, 3) for row in scores.swapaxes(0, 1)]
    return SweepResult(
        **score_fields(named),
        **dict(zip(INTERVAL_SCORES, named[KERNEL_ROWS:], strict=False)),
        tolerance=tolerance,
        bought=arranged(bought, 3),
        purchases=None if kept is None else arranged(kept, 2),
        cpu_seconds=seconds.reshape(len(noises), -1).mean(axis=0),
        methods=tuple(method.name for method in resolved),
        budgets=asked,
        seeds=seed_list,
    )


def plays_anew(method: Method, budgets: Iterable[int], batch: int) -> bool:
    """Tell whether an episode of a smaller budget may be no beginning of one of a larger."""
    return method.traits.reads_budget or any(budget % batch for budget in sorted(budgets)[:-1])


def _sized(items: Any) -> Any:
    if isinstance(items, str) or not np.iterable(items) or hasattr(items, "fit"):
        return [items]
    return items if isinstance(items, Sized) else list(items)


def _spendable(player: Player, space: Space, budget: int, anchored: bool) -> int:
    """Return how much of a budget an episode can spend. With repeats, it may be more than all."""
    method = player.method
    if anchored:
        usable = spendable(method, space, budget)
    else:
        merged = (space.rules or space.forbidden) and not player.truth.scorer.panel
        usable = min(budget, len(space._listed[1]) if merged else space.size)
        method._check_limits(space, usable)
    if player.noise and not method.design_name and not isinstance(method.design, Compiled):
        return max(usable, min(budget, min(method.traits.max_runs, MAX_MEASUREMENTS) - ANCHORS))
    return usable


def _played(player: Player, episodes: Episodes, spent: Masks, scores: Floats, keep: bool) -> Any:
    """Fill ``scores``. Return the purchases of the last budget, if they were wanted or needed.

    One episode serves every budget if it can, and every seed that would change nothing.
    """
    stops, anew = episodes.budgets, plays_anew(player.method, episodes.budgets, player.batch)
    if not anew and len(episodes.seeds) == scores.shape[2] and np.array_equal(stops, spent):
        return player.play(episodes, scores, keep)
    for budgets in stops[:, None] if anew else [stops]:
        own = np.empty((len(scores), len(budgets), len(episodes.seeds), scores.shape[3]))
        orders = player.play(replace(episodes, budgets=budgets), own, keep)
        places = np.isin(spent, budgets)
        scores[:, places] = own[:, np.searchsorted(budgets, spent[places])]
    return orders


def _describe(
    method: str, names: Sequence[object], table: int | None, budget: int, seed: int
) -> str:
    where = "a batch of tables" if table is None else f"table {names[table]}"
    return f"Raised by the method {method}, on {where}, at budget {budget} and seed {seed}."
