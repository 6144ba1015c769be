"""Sweep folders as entrants. Shards are read one at a time, and 21 bytes of each row are kept."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from wwblab._text import counted
from wwblab.catalog import Catalog
from wwblab.reports.inputs.attempts import same_outline
from wwblab.reports.inputs.entrants import (
    BoardTerms,
    Columns,
    Entrant,
    Suite,
    SyntheticSuite,
    editions,
    fingerprints,
    joined,
    misses,
)
from wwblab.reports.inputs.methods import tell_apart
from wwblab.reports.inputs.notes import Notes
from wwblab.sweeps import SweepFolder, Synthetic
from wwblab.sweeps._manifest import TaskEntry
from wwblab.sweeps._synthetic import digest

MAX_ROWS = 150_000_000
_READ = ("recovery", "exact", "strict", "max_effect_error", "range", "mean_effect", "bought")


def sweep_entrants(
    folders: list[SweepFolder],
    suite: Suite,
    catalog: Catalog,
    notes: Notes,
    wanted: Callable[[str, BoardTerms], bool],
    purchases: bool,
) -> list[Entrant]:
    """Read each ``wanted`` method and budget. An episode that two folders hold counts once."""
    rows = sum(shard.rows for folder in folders for shard in folder.shards)
    if rows > MAX_ROWS:
        raise ValueError(f"these sweeps have {rows:,} rows; one report takes {MAX_ROWS:,}")
    generated = _synthetic_suites(folders)
    read = {}
    for folder in folders:
        reader = _Reader(folder, generated.get(_generator(folder), suite), catalog, notes)
        read[folder] = list(reader.entrants(wanted, purchases))
    groups: dict[tuple[str, BoardTerms, Suite], list[Entrant]] = defaultdict(list)
    for one in tell_apart(read, notes):
        groups[one.contestant, one.terms, one.suite].append(one)
    read.clear()  # Merging frees each folder's rows as it goes.
    return [entrant for key in list(groups) for entrant in _merged(groups.pop(key), catalog, notes)]


def _generator(folder: SweepFolder) -> tuple[Any, ...] | None:
    made = folder.manifest.synthetic
    return (made.kind, made.n_factors, made.rng, made.digest) if made else None


def _synthetic_suites(folders: list[SweepFolder]) -> dict[tuple[Any, ...] | None, Suite]:
    """A table depends on its generator and its number alone, so sweeps of any size share them."""
    sizes: dict[tuple[Any, ...], int] = defaultdict(int)
    for folder in folders:
        if generator := _generator(folder):
            sizes[generator] = max([sizes[generator], *(s.tables.stop for s in folder.shards)])
    if (largest := max(sizes.values(), default=0)) > MAX_ROWS:
        raise ValueError(f"a sweep has {largest:,} tables; one report takes {MAX_ROWS:,}")
    return {key: _synthetic_suite(size, *key) for key, size in sizes.items()}


def _synthetic_suite(count: int, kind: str, n_factors: int, rng: int, stored: str) -> Suite:
    generator = None
    with suppress(ValueError):  # A later release may have drawn them.
        if digest(today := Synthetic(count, n_factors, kind, rng)) == stored:
            generator = today
    title = f"synthetic ({kind}, {n_factors} factors, seed {rng})"
    return SyntheticSuite(title, count, n_factors, generator)


class _Reader:
    """One pass over one folder."""

    def __init__(self, folder: SweepFolder, suite: Suite, catalog: Catalog, notes: Notes) -> None:
        self.folder, self.suite, self.catalog, self.notes = folder, suite, catalog, notes
        self.entries = {task.name: task for task in folder.manifest.tasks}
        self.references: dict[int, str] = {}

    def entrants(
        self, wanted: Callable[[str, BoardTerms], bool], purchases: bool
    ) -> Iterator[Entrant]:
        folder, manifest = self.folder, self.folder.manifest
        if folder.missing:
            reason = f"the sweep is unfinished: it lacks {counted(folder.missing, 'shard')}"
            self.notes.add("left out", folder.path, reason)
        names = list(_READ)
        if purchases and manifest.purchases:
            names.append("purchases")
        scorer = str(manifest.scorer)
        if manifest.tolerance != 0.1:
            scorer += f" at tolerance {manifest.tolerance}"
        if manifest.bounds != (0, 1):
            scorer += f" within {manifest.bounds}"
        parts: dict[tuple[str, BoardTerms], list[Columns]] = defaultdict(list)
        for shard in folder.shards:
            budgets = manifest.shares or shard.grid.budgets
            each = [BoardTerms(b, scorer, bool(manifest.shares), manifest.noise) for b in budgets]
            keys = list(product(shard.grid.methods, each))
            if not any(wanted(*key) for key in keys):
                continue
            try:
                table = folder.read(shard, names)
            except (ValueError, OSError) as error:
                self.notes.damaged(folder.path / shard.name, error)
                continue
            # Rows run by method, budget, seed and table; entrants want them by table.
            shape = len(keys), len(shard.seeds), len(shard.tables)
            columns = {name: column.reshape(shape) for name, column in _columns(table).items()}
            tasks = self._numbers(shard.grid.tasks, shard.tables, table)
            seeds = np.arange(shard.seeds.start, shard.seeds.stop, dtype=np.uint32)
            place = {"task": np.repeat(tasks, len(seeds)), "repeat": np.tile(seeds, len(tasks))}
            for index, key in enumerate(keys):
                if wanted(*key):
                    own = {name: column[index].T.flatten() for name, column in columns.items()}
                    parts[key].append(place | own)
        identities = {method: manifest.identity(method) for method in {key[0] for key in parts}}
        for method, terms in list(parts):
            rows = joined(parts.pop((method, terms)))
            met = np.unique(rows["task"]).tolist() if self.references else []
            references = {task: self.references[task] for task in met}
            identity = identities[method]
            yield Entrant(method, "method", terms, self.suite, rows, references, identity=identity)

    def _numbers(self, names: tuple[str, ...], tables: range, rows: pa.Table) -> np.ndarray:
        """Return the suite's number for each table of a shard, learning its reference."""
        if not names:
            return np.arange(tables.start, tables.stop, dtype=np.int32)
        numbers = []
        for row, index in enumerate(tables):
            entry = self.entries[names[index]]
            numbers.append(
                self.suite.add(entry.name, entry.family, entry.source, entry.track, entry.n_factors)
            )
            if numbers[-1] not in self.references:
                outline = {key: rows[key][row].as_py() for key in ("range", "mean_effect")}
                self.references[numbers[-1]] = self._reference(entry, outline)
        return np.array(numbers, dtype=np.int32)

    def _reference(self, entry: TaskEntry, outline: dict[str, float]) -> str:
        """Return the catalog's hash if the sweep met its task, and otherwise another."""
        task = self.catalog.get(entry.name)
        if task is None or not (task.digest == entry.digest or same_outline(task, outline)):
            return entry.digest
        # Knowing the bounds makes the same table an easier task.
        return task.digest if entry.bounded == bool(task.bounds) else f"other {task.digest}"


def _columns(table: pa.Table) -> Columns:
    columns = {name: table[name].to_numpy() for name in ("recovery", "exact", "strict")}
    columns["misses"] = misses(table["max_effect_error"].to_numpy(), table["range"].to_numpy())
    columns["credits"] = table["bought"].to_numpy().astype(np.int16)
    if "purchases" in table.column_names:
        lists = table["purchases"].combine_chunks()
        lengths = lists.value_lengths().to_numpy()
        masks = np.full((len(lists), lengths.max()), -1)
        masks[np.arange(masks.shape[1]) < lengths[:, None]] = lists.flatten().to_numpy()
        columns["bought"] = fingerprints(masks)
    return columns


def _merged(group: list[Entrant], catalog: Catalog, notes: Notes) -> Iterator[Entrant]:
    """Join what several folders hold of one method, keeping different tables of one name apart."""
    tables: dict[int, list[str]] = defaultdict(list)
    for task, reference in (pair for one in group for pair in one.references.items()):
        tables[task].append(reference)
    if len(group) == 1 or not tables:
        yield _fullest(group, notes)
        return
    current = {task.digest for task in catalog.values()}
    numbered = {task: editions(met, current) for task, met in tables.items()}
    by_edition: dict[int, list[Entrant]] = defaultdict(list)
    while group:
        one = group.pop(0)
        for edition in {numbered[task][table] for task, table in one.references.items()}:
            own = {t: table for t, table in one.references.items() if numbered[t][table] == edition}
            part = replace(one.on(one.suite.flags(own)), references=own, edition=edition)
            by_edition[edition].append(part)
    yield from (_fullest(by_edition.pop(edition), notes) for edition in sorted(by_edition))


def _fullest(group: list[Entrant], notes: Notes) -> Entrant:
    """Take each task from the folder with most episodes of it, which has the others' seeds too."""
    first, before = group[0], sum(len(one.rows["task"]) for one in group)
    if len(group) == 1:
        return first
    most, owner = np.zeros((2, len(first.suite)), dtype=np.int32)
    for index, one in enumerate(group):
        counts = np.zeros_like(most)
        np.add.at(counts, one.rows["task"], np.int32(1))
        owner[counts > most] = index
        np.maximum(most, counts, out=most)
    references = {task: table for one in group for task, table in one.references.items()}
    rows = joined([one.on(owner == index).rows for index, one in enumerate(group)])
    if repeats := before - len(rows["task"]):
        reason = f"{counted(repeats, 'episode')} that another folder has"
        notes.add("left out", first.subject, reason)
    return replace(first, rows=rows, references=references)
