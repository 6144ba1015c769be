"""Sweep folders as entrants. Shards are read one at a time, and about 20 bytes a row are kept."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from wwblab._lists import grouped
from wwblab._text import counted
from wwblab.reports.inputs.attempts import summary_matches
from wwblab.reports.inputs.entrants import BoardTerms, Entrant, failed_tolerances, fingerprints
from wwblab.reports.inputs.measures import OPTIONS, Measure
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import Suite, SyntheticSuite
from wwblab.sweeps import SweepFolder
from wwblab.sweeps.manifest import TaskEntry

MAX_ROWS = 150_000_000
_READ = ("seed", "exact", "strict", "max_effect_error", "range", "mean_effect", "bought")


def synthetic_suites(folders: list[SweepFolder]) -> Iterator[tuple[SweepFolder, Suite]]:
    """A table depends on its generator and its number alone, so sweeps of any size share them."""
    made = [(folder, one) for folder in folders if (one := folder.manifest.synthetic)]
    for recipe, pairs in grouped(made, lambda one: one[1].model_copy(update={"count": 1})).items():
        own = [folder for folder, _ in pairs]
        count = max((shard.tables.stop for folder in own for shard in folder.shards), default=0)
        if count > MAX_ROWS:
            raise ValueError(f"a sweep has {count:,} tables; one report takes {MAX_ROWS:,}")
        yield from product(own, [SyntheticSuite(recipe, count)])


def read_sweep(
    folder: SweepFolder,
    suite: Suite,
    notes: Notes,
    purchases: bool,
    measure: str,
    wanted: Callable[[str, BoardTerms], bool] = lambda *_: True,
) -> Iterator[Entrant]:
    """Yield an entrant for each ``wanted`` method, level of noise and budget of one folder."""
    manifest = folder.manifest
    if folder.missing:
        reason = f"the sweep is unfinished: it lacks {counted(folder.missing, 'shard')}"
        notes.add("left out", folder.path, reason)
    if measure not in folder.schema.names:
        reason = f"it has no {measure}: sweep with {OPTIONS.get(measure, 'this release')}"
        notes.add("left out", folder.path, reason)
        return
    names = list({measure, *_READ, *["purchases"] * (purchases and manifest.purchases)})
    level = manifest.intervals if OPTIONS.get(measure) == "--intervals" else None
    common = BoardTerms(0, manifest.scoring, bool(manifest.shares), measure=Measure(measure, level))
    common = common._replace(goal=manifest.goal, batch=manifest.batch)
    entries = {task.name: task for task in manifest.tasks}
    parts: dict[tuple[str, BoardTerms], dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for shard in folder.shards:
        grid, budgets = shard.grid, manifest.shares or shard.grid.budgets
        each = [common._replace(budget=budget, noise=grid.noise) for budget in budgets]
        keys = {i: key for i, key in enumerate(product(grid.methods, each)) if wanted(*key)}
        if not keys:
            continue
        try:
            table = folder.read(shard, names)
        except (ValueError, OSError) as error:
            notes.damaged(folder.path / shard.name, error)
            continue
        numbers = np.arange(shard.tables.start, shard.tables.stop, dtype=np.int32)
        for row, task in enumerate(grid.tasks[shard.tables.start : shard.tables.stop]):
            summary = {key: table[key][row].as_py() for key in ("range", "mean_effect")}
            numbers[row] = _number(entries[task], summary, suite)
        # Rows run by method, budget, seed and table.
        for name, column in _columns(table, numbers, grid.seeds, measure).items():
            by_key = column.reshape(len(grid.methods) * len(each), -1)
            for index, key in keys.items():
                parts[key][name].append(by_key[index].copy())
    for (method, terms), own in parts.items():
        rows = pd.DataFrame({name: np.concatenate(own.pop(name)) for name in list(own)}, copy=False)
        if lacking := rows["table"][rows["score"].isna()].unique().tolist():
            reason = f"it has no {measure} on {counted(len(lacking), 'task')}"
            notes.add("left out", f"{method} at budget {terms.budget_text}", reason)
            rows = rows[~rows["table"].isin(lacking)]
        if len(rows):
            yield Entrant(method, "method", terms, suite, rows, manifest.identities[method])


def _number(entry: TaskEntry, summary: dict[str, float], suite: Suite) -> int:
    """Return the number of a swept table: that of the catalog's, if the two agree."""
    task, reference, has_space = (
        suite.catalog.get(entry.name),
        entry.digest,
        entry.cells is not None,
    )
    on_masks = task and not task.space and not has_space
    if task and (task.digest == reference or (on_masks and summary_matches(task, summary))):
        # Knowing the bounds makes the same table an easier task.
        reference = task.digest if entry.bounded == bool(task.bounds) else f"other {task.digest}"
    cells, anchors = (entry.cells or math.inf, 0) if has_space else (2**entry.n_factors, 2)
    about = entry.model_dump(include={"family", "source", "track"})
    return suite.add(entry.name, reference, summary["range"], cells=cells, anchors=anchors, **about)


def _columns(table: pa.Table, numbers: np.ndarray, seeds: int, measure: str) -> dict:
    read = {name: table[name].to_numpy() for name in (measure, *_READ)}
    columns = {
        "table": np.tile(numbers, len(table) // len(numbers)),
        "repeat": read["seed"].astype(np.min_scalar_type(seeds)),
        "score": read[measure],
        "exact": read["exact"],
        "strict": read["strict"],
        "failed_tolerances": failed_tolerances(read["max_effect_error"], read["range"]),
        "credits": read["bought"].astype(np.int16),
    }
    if "purchases" in table.column_names:
        masks = np.full((len(table), read["bought"].max()), -1)
        flat = table["purchases"].combine_chunks().flatten().to_numpy()
        masks[np.arange(masks.shape[1]) < read["bought"][:, None]] = flat
        columns["purchases"] = fingerprints(masks)
    return columns
