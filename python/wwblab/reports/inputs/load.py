"""From the paths that a user gives to graded attempts and entrants."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wwblab._text import counted, first_few
from wwblab.catalog import TRACKS, Catalog, load_catalog
from wwblab.episodes import read_record
from wwblab.episodes._state import STATE_FILE
from wwblab.reports.inputs.attempts import UNSCORED, Attempt, from_record, grade, label, once_each
from wwblab.reports.inputs.entrants import BoardTerms, Entrant, agent_entrants, by_edition
from wwblab.reports.inputs.measures import LABELS
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.release import read_release
from wwblab.reports.inputs.suite import Suite
from wwblab.reports.inputs.sweeps import sweep_entrants
from wwblab.sweeps import SweepFolder
from wwblab.sweeps.budgets import Budget, read_budgets
from wwblab.sweeps.manifest import MANIFEST

PathName = str | PathLike[str]
Paths = PathName | Iterable[PathName]


class Selection:
    """Which results to take. Leaving a kind out takes all of it."""

    def __init__(
        self,
        tasks: Iterable[str] | None,
        tracks: Iterable[str] | None,
        budgets: Iterable[Budget] | None,
    ) -> None:
        self.tasks, self.tracks, given = map(_as_set, (tasks, tracks, budgets))
        # A frame's column gives whole numbers as floats, once it has a share in it.
        whole = [int(b) if isinstance(b, float) and b.is_integer() else b for b in given]
        runs, self.shares = read_budgets(whole) if given else ((), ())
        self.budgets = runs or self.shares
        if unknown := self.tracks - set(TRACKS):
            raise ValueError(f"unknown track {min(unknown)!r}: use {', '.join(TRACKS)}")

    def has_budget(self, budget: float, relative: bool = False) -> bool:
        return not self.budgets or (budget in self.budgets and relative == bool(self.shares))

    def has_task(self, name: str, track: str) -> bool:
        if self.tasks and name not in self.tasks:
            return False
        return not self.tracks or track in self.tracks


@dataclass(frozen=True)
class Loaded:
    """All that the paths hold."""

    paths: list[Path]
    folders: list[SweepFolder]
    attempts: list[Attempt]
    entrants: list[Entrant]
    methods: list[str]
    """Every method that the sweeps have, read or not."""
    notes: Notes
    measure: str


def load(
    paths: Paths,
    catalog: Catalog | PathName | None,
    selection: Selection,
    measure: str | None = None,
    only: Callable[[str], bool] | None = None,
) -> Loaded:
    """Read sweeps and records. With ``only``, read just those methods, and their purchases too."""
    if measure not in (None, *LABELS):
        raise ValueError(f"unknown measure {measure!r}: use {', '.join(LABELS)}")
    catalog = catalog if isinstance(catalog, Catalog) else load_catalog(catalog)
    notes, suite = Notes(), Suite(catalog)
    given = [Path(p) for p in ([paths] if isinstance(paths, str | PathLike) else paths)]
    folders, attempts = _read(given, catalog, notes)
    searches = not attempts and {folder.manifest.goal for folder in folders} <= {"max", "min"}
    measure = measure or ("best_run_regret" if searches else "recovery")
    if attempts and measure != "recovery":
        notes.add("left out", counted(len(attempts), "attempt"), "agents rank by recovery alone")
        attempts = []
    methods = {method for folder in folders for method in folder.manifest.methods}
    names = {a.task for a in attempts} | {t.name for f in folders for t in f.manifest.tasks}
    if unknown := selection.tasks - names:
        raise ValueError(f"these paths hold no result on the task {min(unknown)!r}")
    attempts = [
        attempt
        for attempt in once_each(attempts, notes)
        if selection.has_budget(attempt.budget)
        and selection.has_task(attempt.task, getattr(catalog.get(attempt.task), "track", "custom"))
    ]
    grade(attempts, catalog, notes)

    def wanted(method: str, terms: BoardTerms) -> bool:
        return selection.has_budget(terms.budget, terms.relative) and (only is None or only(method))

    swept = sweep_entrants(folders, suite, notes, wanted, only is not None, measure)
    methods |= {entrant.contestant for entrant in swept}
    label(attempts, sorted(methods), notes)
    _note_unscored(attempts, notes)
    entrants = list(agent_entrants(attempts, suite))
    entrants += _selected(swept, suite, selection) if selection.tasks or selection.tracks else swept
    entrants = [part for entrant in entrants for part in by_edition(entrant)]
    if not (entrants or attempts or (only and methods)):
        raise ValueError(_why_nothing(notes, selection))
    return Loaded(given, folders, attempts, entrants, sorted(methods), notes, measure)


def _read(
    given: list[Path], catalog: Catalog, notes: Notes
) -> tuple[list[SweepFolder], list[Attempt]]:
    folders, attempts, seen = [], [], set()
    for path in given:
        if not path.exists():
            raise ValueError(f"{path} does not exist")
        found = list(_walk(path, set())) if path.is_dir() else [path]
        if not found:
            notes.add("left out", path, "it holds no sweep, record or recorded results")
        for item in found:
            if item.resolve() in seen:
                continue
            seen.add(item.resolve())
            try:
                if item.is_dir():
                    folders.append(SweepFolder(item))
                elif item.suffix.lower() == ".parquet" or not item.is_file():
                    raise ValueError("give a sweep's whole folder, a record or recorded results")
                elif item.suffix.lower() == ".jsonl":
                    attempts.append(from_record(read_record(item)))
                else:
                    attempts += read_release(item, catalog, notes)
            except (ValueError, OSError) as error:
                notes.damaged(item, error)
    return folders, attempts


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield the sweep folders and JSON files at or below ``folder``. Links may form a loop."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    pattern = "[!.]*"
    # Shards without a manifest are a damaged sweep, which its reader will say.
    if (folder / MANIFEST).is_file() or any(folder.glob("shard-*.parquet")):
        yield folder
        pattern = "[!._]*"  # All but the manifest: records may lie here too.
    for path in sorted(folder.glob(pattern)):
        if path.is_dir():
            yield from _walk(path, visited)
        elif path.suffix.lower() in (".json", ".jsonl") and path.name != STATE_FILE:
            yield path


def _selected(entrants: list[Entrant], suite: Suite, selection: Selection) -> Iterator[Entrant]:
    tasks = suite.describe(np.arange(len(suite)))
    kept = np.array(list(map(selection.has_task, tasks["task"], tasks["track"])), dtype=bool)
    for entrant in entrants:
        if entrant.suite is suite and np.any(kept & entrant.covered):
            yield entrant.on(kept)


def _as_set(given: Any) -> set[Any]:
    return {given} if isinstance(given, str | int | float) else set(() if given is None else given)


def _note_unscored(attempts: list[Attempt], notes: Notes) -> None:
    groups = defaultdict(list)
    for attempt in attempts:
        if not attempt.scored:
            who = f"{attempt.contestant} at budget {attempt.budget}"
            groups[who, UNSCORED[attempt.ending]].append(attempt.task)
    for (who, what), tasks in groups.items():
        names = first_few(sorted(set(tasks)))
        reason = f"{counted(len(tasks), 'attempt')} {what} ({names}): counted apart, not as 0"
        notes.add("left out", who, reason)


def _why_nothing(notes: Notes, selection: Selection) -> str:
    causes = [f"{note.subject}: {note.reason}" for note in notes.frame().itertuples()]
    if selection.tasks or selection.tracks or selection.budgets:
        causes.insert(0, "none has the chosen tasks, tracks and budgets")
    return f"there are no results to report: {first_few(causes, 3, '; ', str) or 'give a path'}"
