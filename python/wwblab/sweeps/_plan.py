"""From a request to a manifest: which episodes to run, in shards of what size."""

import logging
import math
import platform
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

import wwbcore
from wwbcore._internal import as_integer
from wwblab.catalog import Task
from wwblab.sweeps._budgets import Budget, read_budgets, runs_for
from wwblab.sweeps._identity import identify, traits_of
from wwblab.sweeps._manifest import (
    MAX_COUNT,
    MAX_SHARDS,
    SYNTHETIC,
    Grid,
    Manifest,
    SyntheticEntry,
    TaskEntry,
)
from wwblab.sweeps._names import resolve
from wwblab.sweeps._synthetic import Synthetic, block_size, digest

BOUNDS = (0.0, 1.0)
TOLERANCE = 0.1
MAX_METHOD_BUDGETS = 10_000

# A shard is the unit of memory, of a cluster's work and of what a crash loses.
SHARD_ROWS = 2**17
SHARD_CELLS = 2**21  # values in its tables, and also masks in its purchases
SHARD_WORK = 2**27  # purchases times cells, summed over its episodes: about two seconds
SHARD_EPISODES = 16  # however slow they are, so that threads have some to share
QUICK_SECONDS = 1e-5  # the most that a purchase costs with a control
SLOW = 2**9  # what it costs with any slower method, against a control

_PLAIN = ("ridge-main", "ridge-pair", "random-pair", "gp-grid", "gp-effect")
DEFAULT_METHODS = (*_PLAIN, "structured")
# track -> (methods, budgets)
_PAPER = {
    "four": (_PLAIN, (0, 4, 8, 14)),
    "paired": (
        (*_PLAIN, "ridge-main-equiv", "ridge-pair-equiv", "gp-effect-equiv"),
        (0, 4, 8, 14, 20, 32, 62),
    ),
    "added": (_PLAIN, (0, 8, 20, 32, 62)),
}
_PAPER_SEEDS = 20


def plan(
    tasks: Sequence[Task] | Synthetic,
    methods: Iterable[Any] | None,
    budgets: Iterable[Budget] | None,
    seeds: int | None,
    preset: str | None,
    purchases: bool,
    noise: float,
    stored: Sequence[str],
) -> tuple[Manifest, dict[str, wwbcore.Method]]:
    """Check a request, and return its manifest with the methods that it names.

    ``stored`` holds the methods' names in the folder that the request would resume.
    """
    if preset not in (None, "paper"):
        raise ValueError(f"unknown preset {preset!r}: the only one is paper")
    if not isinstance(noise, int | float | np.integer | np.floating) or not 0 <= noise < math.inf:
        raise ValueError(f"noise must be a finite number from 0 up, got {noise!r:.60}")
    chosen = None if methods is None else resolve(methods, stored)
    runs, shares = ((), ()) if budgets is None else read_budgets(budgets)
    if seeds is None:
        seeds = _PAPER_SEEDS if preset else 1
    seeds = as_integer(seeds, "seeds", 1, MAX_COUNT)

    synthetic, entries = None, []
    groups: dict[tuple[str, int, tuple[Any, ...], bool], list[str]] = defaultdict(list)
    if isinstance(tasks, Synthetic):
        if preset:
            raise ValueError("the paper preset runs the catalog's tasks, not synthetic tables")
        synthetic = SyntheticEntry(**asdict(tasks), digest=digest(tasks))
        groups[SYNTHETIC, tasks.n_factors, (), True] = []
    else:
        entries = [_entry(task) for task in (_on_paper_tracks(tasks) if preset else tasks)]
        for entry in entries:
            groups[entry.track, entry.n_factors, entry.rules, entry.bounded].append(entry.name)

    grids, used = [], {}
    for (track, d, rules, _), names in groups.items():
        defaults = _PAPER[track] if preset else (DEFAULT_METHODS, _default_budgets(d))
        stops = runs or runs_for(shares, d) or defaults[1]
        by_seeds = defaultdict(list)
        for method in chosen or resolve(defaults[0]):
            # Now, and not after hours on other tables, in a folder that bars the corrected call.
            wwbcore.sweep(
                np.empty((0, 2**d)), [method], stops, rules=[wwbcore.Rule(*rule) for rule in rules]
            )
            used[method.name] = method
            # The paper records a method once where the seed cannot matter.
            by_seeds[1 if preset and not (method.seeded or noise) else seeds].append(method)
        tables = synthetic.count if synthetic else len(names)
        grids += [
            _grid(names, tables, d, members, stops, count, purchases)
            for count, members in by_seeds.items()
        ]
    if (shards := sum(grid.shard_count for grid in grids)) > MAX_SHARDS:
        raise ValueError(f"this sweep needs {shards:,} shards; the limit is {MAX_SHARDS:,}")
    manifest = Manifest(
        scorer=wwbcore.SCORER_VERSION,
        versions={
            "wwbcore": wwbcore.__version__,
            "backend": wwbcore.backend_name(),
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        bounds=BOUNDS,
        tolerance=TOLERANCE,
        purchases=purchases,
        synthetic=synthetic,
        grids=tuple(grids),
        tasks=tuple(entries),
        noise=abs(float(noise)),
        shares=shares,
        identities={name: identify(method) for name, method in used.items()},
    )
    return manifest, used


def _default_budgets(n_factors: int) -> tuple[int, ...]:
    return (2 ** (n_factors - 1),) if n_factors < 6 else (20, 32)


def _on_paper_tracks(tasks: Sequence[Task]) -> list[Task]:
    kept = [task for task in tasks if task.track in _PAPER]
    if not kept:
        raise ValueError(f"the paper preset needs a task on the tracks {', '.join(_PAPER)}")
    if left := len(tasks) - len(kept):
        logging.getLogger(__name__).warning("the paper preset leaves out %d custom task(s)", left)
    return kept


def _entry(task: Task) -> TaskEntry:
    return TaskEntry(
        name=task.name,
        family=task.family,
        source=task.source,
        track=task.track,
        n_factors=task.n_factors,
        digest=task.digest,
        rules=tuple((rule.factor, rule.when) for rule in task.rules),
        bounded=task.bounds is not None,
    )


def _grid(
    names: Sequence[str],
    tables: int,
    n_factors: int,
    methods: Sequence[wwbcore.Method],
    budgets: tuple[int, ...],
    seeds: int,
    purchases: bool,
) -> Grid:
    """Cut a grid into shards, from its settings alone: never by the threads or by a clock."""
    rows = len(methods) * len(budgets)  # for each pair of a table and a seed
    if rows > MAX_METHOD_BUDGETS:
        raise ValueError(f"methods times budgets is {rows:,}; the limit is {MAX_METHOD_BUDGETS:,}")
    steps = max(1, min(budgets[-1], 2**n_factors))
    costs = (traits_of(method).cost for method in methods)
    work = sum(SLOW if cost > QUICK_SECONDS else 1 for cost in costs) * steps * 2**n_factors
    limits = [SHARD_ROWS // rows, max(SHARD_WORK // work, SHARD_EPISODES)]
    if purchases:
        limits.append(SHARD_CELLS // (rows * steps))
    pairs = max(1, min(limits))
    # Each shard draws its tables and its seeds' designs anew, so it takes many of both. A power
    # of two keeps it from straddling blocks of generated tables.
    wanted = min(pairs, max(pairs // seeds, block_size(n_factors)), SHARD_CELLS >> n_factors)
    tables_per_shard = tables if tables <= wanted else 1 << max(0, wanted.bit_length() - 1)
    return Grid(
        tasks=tuple(names),
        tables=tables,
        methods=tuple(method.name for method in methods),
        budgets=budgets,
        seeds=seeds,
        tables_per_shard=tables_per_shard,
        seeds_per_shard=min(seeds, pairs // tables_per_shard),
    )
