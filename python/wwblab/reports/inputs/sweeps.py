"""Sweep folders as entrants. Shards are read one at a time, and 21 bytes of each row are kept."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from wwblab._text import counted
from wwblab.reports.inputs.attempts import summary_matches
from wwblab.reports.inputs.entrants import (
    BoardTerms,
    Columns,
    Entrant,
    failed_tolerances,
    fingerprints,
    joined,
)
from wwblab.reports.inputs.measures import OPTIONS, Measure
from wwblab.reports.inputs.methods import tell_apart
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import Suite, SyntheticSuite
from wwblab.sweeps import SweepFolder
from wwblab.sweeps.manifest import TaskEntry

MAX_ROWS = 150_000_000
_READ = ("exact", "strict", "max_effect_error", "range", "mean_effect", "bought")


def sweep_entrants(
    folders: list[SweepFolder],
    suite: Suite,
    notes: Notes,
    wanted: Callable[[str, BoardTerms], bool],
    purchases: bool,
    measure: str,
) -> list[Entrant]:
    """Read each ``wanted`` method and budget. An episode that two folders hold counts once."""
    rows = sum(shard.rows for folder in folders for shard in folder.shards)
    if rows > MAX_ROWS:
        raise ValueError(f"these sweeps have {rows:,} rows; one report takes {MAX_ROWS:,}")
    suites = _synthetic_suites(folders)
    read = {
        folder: read_sweep(folder, suites.get(folder, suite), notes, purchases, measure, wanted)
        for folder in folders
    }
    groups: dict[tuple[str, BoardTerms, Suite], list[Entrant]] = defaultdict(list)
    for one in tell_apart(read, notes):
        groups[one.contestant, one.terms, one.suite].append(one)
    read.clear()  # Merging frees each folder's rows as it goes.
    return [_merged(groups.pop(key), notes) for key in list(groups)]


def _synthetic_suites(folders: list[SweepFolder]) -> dict[SweepFolder, Suite]:
    """A table depends on its generator and its number alone, so sweeps of any size share them."""
    alike = defaultdict(list)
    for folder in folders:
        if made := folder.manifest.synthetic:
            title = f"synthetic ({made.kind}, {made.n_factors} factors, seed {made.rng})"
            alike[title, made.model_copy(update={"count": 1})].append(folder)
    suites: dict[SweepFolder, Suite] = {}
    for (title, made), own in alike.items():
        count = max((shard.tables.stop for folder in own for shard in folder.shards), default=0)
        if count > MAX_ROWS:
            raise ValueError(f"a sweep has {count:,} tables; one report takes {MAX_ROWS:,}")
        suites |= dict.fromkeys(own, SyntheticSuite(title, count, made.n_factors, made.generator))
    return suites


def read_sweep(
    folder: SweepFolder,
    suite: Suite,
    notes: Notes,
    purchases: bool,
    measure: str,
    wanted: Callable[[str, BoardTerms], bool] = lambda *_: True,
) -> list[Entrant]:
    """Return an entrant for each ``wanted`` method and budget of one folder."""
    manifest = folder.manifest
    if folder.missing:
        reason = f"the sweep is unfinished: it lacks {counted(folder.missing, 'shard')}"
        notes.add("left out", folder.path, reason)
    if measure not in folder.schema.names:
        reason = f"it has no {measure}: sweep with {OPTIONS.get(measure, 'this release')}"
        notes.add("left out", folder.path, reason)
        return []
    names = list({measure, *_READ, *["purchases"] * (purchases and manifest.purchases)})
    level = manifest.intervals if OPTIONS.get(measure) == "--intervals" else None
    common = BoardTerms(0, manifest.scoring, bool(manifest.shares), measure=Measure(measure, level))
    common = common._replace(goal=manifest.goal, batch=manifest.batch)
    entries = {task.name: task for task in manifest.tasks}
    parts: dict[tuple[str, BoardTerms], list[Columns]] = defaultdict(list)
    for shard in folder.shards:
        budgets = manifest.shares or shard.grid.budgets
        each = [common._replace(budget=b, noise=shard.grid.noise) for b in budgets]
        keys = list(product(shard.grid.methods, each))
        if not any(wanted(*key) for key in keys):
            continue
        try:
            table = folder.read(shard, names)
        except (ValueError, OSError) as error:
            notes.damaged(folder.path / shard.name, error)
            continue
        numbers = np.arange(shard.tables.start, shard.tables.stop, dtype=np.int32)
        for row, task in enumerate(shard.grid.tasks[shard.tables.start : shard.tables.stop]):
            summary = {key: table[key][row].as_py() for key in ("range", "mean_effect")}
            numbers[row] = _number(entries[task], summary, suite)
        # Rows run by method, budget, seed and table; entrants want them by table.
        shape = len(keys), len(shard.seeds), len(shard.tables)
        columns = {name: column.reshape(shape) for name, column in _columns(table, measure).items()}
        seeds = np.arange(shard.seeds.start, shard.seeds.stop, dtype=np.uint32)
        place = {"task": np.repeat(numbers, len(seeds)), "repeat": np.tile(seeds, len(numbers))}
        for index, key in enumerate(keys):
            if wanted(*key):
                own = {name: column[index].T.flatten() for name, column in columns.items()}
                parts[key].append(place | own)
    entrants = []
    for (method, terms), own_parts in parts.items():
        rows = joined(own_parts)
        if len(lacking := np.unique(rows["task"][np.isnan(rows["score"])])):
            reason = f"it has no {measure} on {counted(len(lacking), 'task')}"
            notes.add("left out", f"{method} at budget {terms.budget_text}", reason)
            rows = {name: column[~np.isin(rows["task"], lacking)] for name, column in rows.items()}
        if len(rows["task"]):
            identity = manifest.identities[method]
            entrants.append(Entrant(method, "method", terms, suite, rows, identity))
    return entrants


def _number(entry: TaskEntry, summary: dict[str, float], suite: Suite) -> int:
    """Return the number of a swept table: that of the catalog's, if the two agree."""
    task, reference = suite.catalog.get(entry.name), entry.digest
    cells, anchors = (
        (2**entry.n_factors, 2) if entry.cells is None else (entry.cells or math.inf, 0)
    )
    on_masks = task and not task.space and entry.cells is None
    if task and (task.digest == reference or (on_masks and summary_matches(task, summary))):
        # Knowing the bounds makes the same table an easier task.
        reference = task.digest if entry.bounded == bool(task.bounds) else f"other {task.digest}"
    return suite.add(
        entry.name, reference, (entry.family, entry.source, entry.track, cells, anchors)
    )


def _columns(table: pa.Table, measure: str) -> Columns:
    columns = {name: table[name].to_numpy() for name in ("exact", "strict")}
    columns["score"] = table[measure].to_numpy()
    columns["failed_tolerances"] = failed_tolerances(
        table["max_effect_error"].to_numpy(), table["range"].to_numpy()
    )
    columns["credits"] = table["bought"].to_numpy().astype(np.int16)
    if "purchases" in table.column_names:
        lists = table["purchases"].combine_chunks()
        lengths = lists.value_lengths().to_numpy()
        masks = np.full((len(lists), lengths.max()), -1)
        masks[np.arange(masks.shape[1]) < lengths[:, None]] = lists.flatten().to_numpy()
        columns["bought"] = fingerprints(masks)
    return columns


def _merged(group: list[Entrant], notes: Notes) -> Entrant:
    """Take each table from the folder with most episodes of it, which has the others' seeds too."""
    first, before = group[0], sum(len(one.rows["task"]) for one in group)
    if len(group) == 1:
        return first
    most, owner = np.zeros((2, len(first.suite)), dtype=np.int32)
    for index, one in enumerate(group):
        counts = np.zeros_like(most)
        np.add.at(counts, one.rows["task"], np.int32(1))
        owner[counts > most] = index
        np.maximum(most, counts, out=most)
    rows = joined([one.on(owner == index).rows for index, one in enumerate(group)])
    if repeats := before - len(rows["task"]):
        reason = f"{counted(repeats, 'episode')} that another folder has"
        notes.add("left out", first.subject, reason)
    return replace(first, rows=rows)
