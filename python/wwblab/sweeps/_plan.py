"""From a request to a manifest: which episodes to run, in shards of what size."""

import logging
import math
import platform
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

import wwbcore
from wwbcore._internal import as_integer
from wwblab._lists import as_list
from wwblab.catalog import Task
from wwblab.sweeps._names import resolve
from wwblab.sweeps._synthetic import MAX_COUNT, Synthetic, block_size, digest
from wwblab.sweeps._tables import FunctionTask
from wwblab.sweeps.budgets import Budget, read_budgets, runs_for
from wwblab.sweeps.identity import identify
from wwblab.sweeps.manifest import (
    MAX_SHARDS,
    SYNTHETIC,
    Grid,
    Manifest,
    SyntheticEntry,
    TaskEntry,
)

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


class _Kind(NamedTuple):
    """What the tables of one grid have in common."""

    track: str
    n_factors: int
    rules: tuple[wwbcore.Rule, ...] = ()
    bounded: bool = True
    space: wwbcore.Space | None = None
    sampled: bool = False


def plan(
    tasks: Sequence[Task] | Synthetic,
    methods: Iterable[Any] | None,
    budgets: Iterable[Budget] | None,
    seeds: int | None,
    preset: str | None,
    noise: float | Iterable[float],
    stored: Sequence[str],
    **settings: Any,
) -> tuple[Manifest, dict[str, wwbcore.Method]]:
    """Check a request, and return its manifest with the methods that it names.

    ``stored`` holds the methods' names in the folder that the request would resume. ``settings``
    are the manifest's ``purchases``, ``goal``, ``batch``, ``intervals`` and ``timed``.
    """
    if preset not in (None, "paper"):
        raise ValueError(f"unknown preset {preset!r}: the only one is paper")
    noises: list[float] = as_list(noise)
    if not (noises and all(isinstance(n, Real) and 0 <= n < math.inf for n in noises)):
        raise ValueError(f"noise must be a finite number from 0 up, got {noise!r:.60}")
    chosen = None if methods is None else resolve(methods, stored)
    runs, shares = ((), ()) if budgets is None else read_budgets(budgets)
    if seeds is None:
        seeds = _PAPER_SEEDS if preset else 1
    seeds = as_integer(seeds, "seeds", 1, MAX_COUNT)
    options = {name: settings[name] for name in ("goal", "batch", "intervals")}

    synthetic, entries = None, []
    groups: dict[_Kind, list[str]] = defaultdict(list)
    if isinstance(tasks, Synthetic):
        if preset:
            raise ValueError("the paper preset runs the catalog's tasks, not synthetic tables")
        synthetic = SyntheticEntry(**asdict(tasks), digest=digest(tasks))
        groups[_Kind(SYNTHETIC, tasks.n_factors)] = []
    else:
        for task in _on_paper_tracks(tasks) if preset else tasks:
            entries.append(entry := _entry(task))
            sampled = isinstance(task, FunctionTask)
            kind = _Kind(
                task.track, task.n_factors, tuple(task.rules), entry.bounded, task.space, sampled
            )
            groups[kind].append(task.name)

    grids, used = [], dict[str, wwbcore.Method]()
    for (track, d, rules, _, space, sampled), names in groups.items():
        cells = space.size if space else 2**d
        if sampled and (shares or settings["purchases"]):
            raise ValueError("shares and purchases need tables; on functions, use wwbcore.sweep")
        defaults = _PAPER[track] if preset else (DEFAULT_METHODS, _default_budgets(d, space))
        stops = runs or tuple(max(n, bool(space)) for n in runs_for(shares, cells)) or defaults[1]
        members = chosen or resolve(defaults[0])
        # Now, and not after hours on other tables, in a folder that bars the corrected call.
        none: Any = [] if sampled else np.empty((0, cells))
        wwbcore.sweep(none, members, stops, rules=rules, space=space, **options)
        used |= {method.name: method for method in members}
        by_seeds = defaultdict(list)
        for level, method in product(sorted({abs(float(n)) for n in noises}), members):
            # The paper records a method once where the seed cannot matter.
            seeded = method.seeded or level or settings["goal"] != "effects"
            by_seeds[1 if preset and not seeded else seeds, level].append(method)
        looped = space is not None or tuple(options.values()) != ("effects", 1, None)
        size = synthetic.count if synthetic else len(names), min(cells, SHARD_CELLS)
        grids += [
            _grid(names, *size, own, stops, count, settings["purchases"], level, looped)
            for (count, level), own in by_seeds.items()
        ]
    if (shards := sum(grid.shard_count for grid in grids)) > MAX_SHARDS:
        raise ValueError(f"this sweep needs {shards:,} shards; the limit is {MAX_SHARDS:,}")
    manifest = Manifest(
        scorer=wwbcore.SCORER_VERSION,
        versions=_versions(used.values()),
        synthetic=synthetic,
        grids=tuple(grids),
        tasks=tuple(entries),
        shares=shares,
        identities={name: identify(method) for name, method in used.items()},
        **settings,
    )
    return manifest, used


def _versions(methods: Iterable[wwbcore.Method]) -> dict[str, str]:
    """Name the software that the rows depend on, with the packages that the methods come from."""
    modules = ["wwbcore", "numpy"]
    for method in methods:
        parts = (getattr(part, "func", part) for part in (method.design, method.estimator))
        modules += [*(str(getattr(part, "__module__", "")) for part in parts), *method._load()]
    packages = {name: sys.modules.get(name) for name in (m.partition(".")[0] for m in modules)}
    versions = {n: str(v) for n, p in packages.items() if (v := getattr(p, "__version__", None))}
    return versions | {"backend": wwbcore.backend_name(), "python": platform.python_version()}


def _default_budgets(n_factors: int, space: wwbcore.Space | None) -> tuple[int, ...]:
    if space is None:
        return (2 ** (n_factors - 1),) if n_factors < 6 else (20, 32)
    # Three runs for each coefficient of the main effects, where a range has two.
    coefficients = 1 + sum(f.size - 1 if f.has_levels else 2 for f in space.factors)
    return (int(min(3 * coefficients, space.size / 2, 100)),)


def _on_paper_tracks(tasks: Sequence[Task]) -> list[Task]:
    kept = [task for task in tasks if task.track in _PAPER]
    if not kept:
        raise ValueError(f"the paper preset needs a task on the tracks {', '.join(_PAPER)}")
    if left := len(tasks) - len(kept):
        logging.getLogger(__name__).warning("the paper preset leaves out %d custom task(s)", left)
    return kept


def _entry(task: Task) -> TaskEntry:
    size = min(task.space.size, MAX_COUNT + 1) if task.space else None
    return TaskEntry(
        name=task.name,
        family=task.family,
        source=task.source,
        track=task.track,
        n_factors=task.n_factors,
        digest=task.digest,
        rules=tuple((rule.factor, rule.when) for rule in task.rules),
        bounded=task.bounds is not None,
        cells=None if size is None else size * (size <= MAX_COUNT),
    )


def _grid(
    names: Sequence[str],
    tables: int,
    cells: int,
    methods: Sequence[wwbcore.Method],
    budgets: tuple[int, ...],
    seeds: int,
    purchases: bool,
    noise: float,
    looped: bool,
) -> Grid:
    """Cut a grid into shards, from its settings alone: never by the threads or by a clock."""
    rows = len(methods) * len(budgets)  # for each pair of a table and a seed
    if rows > MAX_METHOD_BUDGETS:
        raise ValueError(f"methods times budgets is {rows:,}; the limit is {MAX_METHOD_BUDGETS:,}")
    steps = max(1, min(budgets[-1], cells))
    costs = (method.traits.cost for method in methods)
    work = sum(SLOW if looped or cost > QUICK_SECONDS else 1 for cost in costs) * steps * cells
    limits = [SHARD_ROWS // rows, max(SHARD_WORK // work, SHARD_EPISODES)]
    if purchases:
        limits.append(SHARD_CELLS // (rows * steps))
    pairs = max(1, min(limits))
    # Each shard draws its tables and its seeds' designs anew, so it takes many of both. A power
    # of two keeps it from straddling blocks of generated tables.
    wanted = min(pairs, max(pairs // seeds, block_size(cells)), SHARD_CELLS // cells)
    tables_per_shard = tables if tables <= wanted else 1 << max(0, wanted.bit_length() - 1)
    return Grid(
        tasks=tuple(names),
        tables=tables,
        methods=tuple(method.name for method in methods),
        budgets=budgets,
        seeds=seeds,
        tables_per_shard=tables_per_shard,
        seeds_per_shard=min(seeds, pairs // tables_per_shard),
        noise=noise,
    )
