"""From the paths that a user gives to graded attempts and entrants."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from wwblab._lists import as_list, grouped, unique
from wwblab._text import counted, encodable, first_few
from wwblab.catalog import TRACKS, Catalog, load_catalog
from wwblab.episodes import read_record
from wwblab.episodes._state import STATE_FILE
from wwblab.reports.inputs.agents import agent_entrants, label
from wwblab.reports.inputs.attempts import Attempt, from_record, grade, once_each
from wwblab.reports.inputs.entrants import BoardTerms, Entrant
from wwblab.reports.inputs.measures import LABELS
from wwblab.reports.inputs.methods import tell_apart
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.release import read_release
from wwblab.reports.inputs.suite import Suite, SyntheticSuite
from wwblab.reports.inputs.sweeps import MAX_ROWS, read_sweep, synthetic_suites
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
        chosen = ([] if one is None else as_list(one) for one in (tasks, tracks, budgets))
        self.tasks, self.tracks, given = map(set, chosen)
        # A frame's column gives whole numbers as floats, once it has a share in it.
        whole = [int(b) if isinstance(b, float) and b.is_integer() else b for b in given]
        runs, self.shares = read_budgets(whole) if given else ((), ())
        self.budgets = runs or self.shares
        if unknown := self.tracks - set(TRACKS):
            raise ValueError(f"unknown track {min(unknown)!r}: use {', '.join(TRACKS)}")

    def has_budget(self, budget: float, relative: bool = False) -> bool:
        return not self.budgets or (budget in self.budgets and relative == bool(self.shares))

    def has_task(self, name: str, track: str) -> bool:
        return name in (self.tasks or {name}) and track in (self.tracks or {track})


@dataclass(frozen=True)
class Loaded:
    """All that the paths hold."""

    paths: list[Path]
    folders: dict[str, SweepFolder]
    """By a name that says nothing of the folders above the paths."""
    attempts: list[Attempt]
    entrants: list[Entrant]
    methods: set[str]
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
    given = [Path(path) for path in as_list(paths)]
    folders, attempts = _read(given, catalog, notes)
    manifests = [folder.manifest for folder in folders.values()]
    if (rows := sum(shard.rows for f in folders.values() for shard in f.shards)) > MAX_ROWS:
        raise ValueError(f"these sweeps have {rows:,} rows; one report takes {MAX_ROWS:,}")
    searches = not attempts and all(manifest.goal != "effects" for manifest in manifests)
    measure = measure or ("best_run_regret" if searches else "recovery")
    if attempts and measure != "recovery":
        notes.add("left out", counted(len(attempts), "attempt"), "agents rank by recovery alone")
        attempts = []
    names = {a.task for a in attempts} | {task.name for one in manifests for task in one.tasks}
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

    suites = dict(synthetic_suites(list(folders.values())))
    methods = {method for manifest in manifests for method in manifest.methods}
    swept = [
        replace(entrant, folder=name)
        for name, own in folders.items()
        for entrant in read_sweep(own, suites.get(own, suite), notes, bool(only), measure, wanted)
    ]
    swept = list(tell_apart(swept, methods, notes))
    label(attempts, methods, notes)
    entrants = list(_chosen([*agent_entrants(attempts, suite), *swept], selection, notes))
    if not (entrants or attempts or (only and methods)):
        causes = [f"{note.subject}: {note.reason}" for note in notes.frame().itertuples()]
        if selection.tasks or selection.tracks or selection.budgets:
            causes.insert(0, "none has the chosen tasks, tracks and budgets")
        why = first_few(causes, 3, "; ", str) or "give a path"
        raise ValueError(f"there are no results to report: {why}")
    return Loaded(given, folders, attempts, entrants, methods, notes, measure)


def _read(
    given: list[Path], catalog: Catalog, notes: Notes
) -> tuple[dict[str, SweepFolder], list[Attempt]]:
    folders: dict[str, SweepFolder] = {}
    attempts, seen = [], set[Path]()
    for path in given:
        if not path.exists():
            raise ValueError(f"{path} does not exist")
        found = list(_walk(path, set())) if path.is_dir() else [path]
        if not found:
            notes.add("left out", path, "it holds no sweep, record or recorded results")
        for item in (item for item in found if item.resolve() not in seen):
            seen.add(item.resolve())
            try:
                if item.is_dir():
                    name = path.resolve().name if item == path else item.relative_to(path)
                    folders[unique(encodable(name), set(folders))] = SweepFolder(item)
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
    # Shards without a manifest are a damaged sweep, which its reader will say.
    if (folder / MANIFEST).is_file() or any(folder.glob("shard-*.parquet")):
        yield folder
    for path in sorted(folder.glob("[!.]*")):
        if path.is_dir():
            yield from _walk(path, visited)
        elif path.suffix.lower() in (".json", ".jsonl") and path.name not in (MANIFEST, STATE_FILE):
            yield path


def _chosen(entrants: list[Entrant], selection: Selection, notes: Notes) -> Iterator[Entrant]:
    """Keep the chosen tasks, and part an entrant's attempts on different references of one."""
    for suite, own in grouped(entrants, lambda entrant: entrant.suite).items():
        if isinstance(suite, SyntheticSuite):
            yield from () if selection.tasks or selection.tracks else own
            continue
        tables = suite.tables.sort_values(["available", "reference"], ascending=[False, True])
        tables = tables[list(map(selection.has_task, tables["task"], tables["track"]))]
        if len(doubled := tables.index[tables["task"].duplicated()]):
            reason = f"the references differ on {suite.name(suite.flags(doubled))}"
            notes.add("mixed", "tables", f"{reason}; no rank or Elo compares across them")
        for entrant in own:
            met = tables[entrant.covered[tables.index]]
            for edition, part in met.groupby(met.groupby("task", observed=True).cumcount()):
                terms = entrant.terms._replace(edition=edition)
                yield replace(entrant.on(suite.flags(part.index)), terms=terms)
