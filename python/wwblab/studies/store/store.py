"""A study's definition and runs: in memory, and in a file that any number of workers may share."""

import contextlib
import os
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from wwblab.studies.definition import Definition
from wwblab.studies.planning import Planner
from wwblab.studies.reading.stated import Stated
from wwblab.studies.store.changes import continued, other_factors, stated_by
from wwblab.studies.store.log import Log, is_log
from wwblab.studies.store.table import Table
from wwblab.studies.store.text_file import is_empty
from wwblab.studies.store.workers import Workers, owner_named
from wwblab.studies.trials import OPEN, Trial, Trials

MOST_DEATHS = 3
"""A run counts as a crash once so many workers have died with it, since it may be the cause."""


class Store:
    """While it is ``shared``, every change goes to the file under its lock, after the changes of
    others were read. Otherwise it is a copy in memory, which `save` adds to a file.
    """

    def __init__(self, trials: Trials, file: Log | Table | None = None) -> None:
        self.trials, self.file, self.shared = trials, file, 0
        self._name = uuid.uuid4().hex[:6]
        self.least_id = 0
        self.unstated: set[str] = set()
        """Options of a new `Study` that were left out, and that its first file may supply."""
        self._saved, self._unsaved = trials.definition, list[Trial]()
        self._own: dict[int, Trial] = {}
        """This worker's runs, until the file has their outcomes."""
        self._others: list[Trial] = []
        self._left: list[Trial] = []
        """What dead workers had."""
        self._workers = Workers(file.path, self._name) if file else None
        self._planner, self._trusted = Planner(trials.definition), trials.definition.method
        self._inside, self.turn = False, threading.RLock()
        """Keeps out other threads, but not other processes."""

    @classmethod
    def open(
        cls, file: Log | Table, define: Callable[[Trials | None], Definition], shared: bool
    ) -> "Store":
        """``define`` says what is to hold of the file's trials, or of a file that has none."""
        workers = Workers(file.path, "")
        # To look at a file that nobody works on takes no right to write.
        busy = shared or (workers.folder.exists() and os.access(file.path, os.W_OK))
        with workers.lock(check=shared) if busy else contextlib.nullcontext():
            live, dead = workers.read() if busy else ([], [])
            found = file.refresh(None) if shared else file.read()
            if found:
                found.claims = _fitting(found, live)
            definition = define(found)
            if found and not definition.same_as(found.definition):
                found = file.redefined(found, definition)
            store = cls(found or Trials(definition), file)
            store._take_in(live, dead if found else [])
            if shared:
                file.append(store.trials, [])
                workers.write([], [*store._others, *store._left])
        store.shared = int(shared)
        return store

    @property
    def definition(self) -> Definition:
        return self.trials.definition

    @property
    def owner(self) -> str:
        return owner_named(self._name)

    @property
    def planner(self) -> Planner:
        now, planner = self.definition, self._planner
        if (now.method, now.seed, now.goal) != (planner.method, planner.seed, planner.goal):
            check_method(now.method, self._trusted, self.file and self.file.source)
            self._planner = Planner(now)
        return self._planner

    @property
    def others(self) -> int:
        """How many runs the other workers have under way."""
        return len(self._others)

    @contextlib.contextmanager
    def locked(self, refresh: bool = True) -> Iterator[Trials]:
        """Yield the trials as they now stand, and keep other threads and processes from them."""
        with self.turn:
            if self._inside or not (self.shared and self._workers):
                yield self.trials
                return
            with self._workers.lock():
                self._others, self._left = self._workers.read()
                self._inside = True
                try:
                    if refresh:
                        self._refresh()
                    yield self.trials
                finally:
                    self._inside = False
                    self._workers.write([*self._own.values()], [*self._others, *self._left])

    def add(self, added: Sequence[Trial]) -> list[Trial]:
        """Record coded trials, and return them with their ids. Call it under the lock."""
        trials = self.trials
        trials.check_room(sum(not (t.id or trials.asked_as(t)) for t in added))
        added = self._numbered(added)
        if self.shared and self.file:
            self.file.append(trials, added)
        elif self.file:
            self._unsaved += added
        for trial in added:
            trials.record(trial)
        self._taken(added)
        return added

    def claim(self, claimed: Iterable[Trial]) -> list[Trial]:
        """Mark trials as this worker's, until it finishes or releases them, or dies."""
        mine = self._numbered([t._replace(status="pending", owner=self.owner) for t in claimed])
        self.trials.check_room(len(mine))
        self._own |= {trial.id: trial for trial in mine}
        self._taken(mine)
        return mine

    def finish(self, outcome: Callable[[], Trial]) -> Trial:
        """Record a claimed trial. If the file cannot take it now, the next worker adds it."""
        with self.locked(refresh=False):
            with contextlib.suppress(OSError, ValueError):
                self._refresh()
            trial = outcome()
            self._own[trial.id] = trial
            self._refresh()
        return trial

    def release(self, trials: Iterable[Trial]) -> None:
        """Give up claims. An outcome that the file could not take is left for the next worker."""
        with self.locked(refresh=False):
            for trial in trials:
                if (own := self._own.pop(trial.id, trial)).status not in OPEN:
                    self._left.append(own)
            self._taken([])

    def change(self, definition: Definition) -> None:
        """Call it under the lock."""
        changed = self.trials.under(definition)  # This refuses to drop a run.
        if self.shared and self.file:
            changed = self.file.redefined(changed, definition)
            self.file.append(changed, [])
        self.trials, self.unstated = changed, self.unstated & {"minimize"}
        self._take_in(self._others, self._left)

    def save(self, path: Path) -> None:
        """Add to a file what it lacks, and take in what it has. A shared store keeps its own."""
        if not isinstance(method := self.definition.method, str) or ":" in method:
            raise ValueError(f"{path} was not written, since a file cannot name a plug-in method")
        with self.locked():
            file, workers = self.file, self._workers
            same = file is not None and file.path == path.resolve()
            if same and self.shared:
                return
            if same and file and workers and self.definition is self._saved:
                with workers.lock(check=True):
                    if not file.changed() and not workers.read()[0]:
                        file.append(self.trials, self._unsaved)
                        self._unsaved = []
                        return
            file = file_at(path, self.definition)
            store = Store.open(file, lambda found: self._agreed(found, same, path), shared=True)
            with store.locked() as trials:
                store.add(_missing(self.trials, trials, keeps_times=isinstance(file, Log)))
            if not self.shared:
                self.trials, self._saved, self._unsaved = store.trials, store.definition, []
                self.file, self._workers = file, Workers(file.path, self._name)
                self.unstated = set()
                self._take_in(store._others, store._left)

    def share(self, path: Path) -> None:
        """Save, and stay in step with the file until `unshare`."""
        with self.turn:
            if self.shared and self.file and self.file.path != path.resolve():
                raise ValueError(f"this study is kept in {self.file.source}, and not in {path}")
            self.save(path)
            self.shared += 1

    def unshare(self) -> None:
        with self.turn:
            self.shared -= 1

    def _agreed(self, found: Trials | None, same_file: bool, path: Path) -> Definition:
        ours = self.definition
        if found is None:
            return ours
        theirs = found.definition
        if same_file and ours is self._saved:
            check_method(theirs.method, self._trusted, path)
            return theirs
        if (difference := other_factors(theirs, ours)) and other_factors(theirs, self._saved):
            raise ValueError(
                f"{path} holds a study with {difference}. Save to another file, or go on from "
                "that one with Study.open, and alter it with change"
            )
        return continued(theirs, ours, self.unstated)

    def _refresh(self) -> None:
        """Read what others have written, and write the outcomes that are not in the file yet."""
        if self.shared and self.file:
            self.trials.claims = []
            if (found := self.file.refresh(self.trials)) is None:
                self.file.append(found := self.trials, [])  # It was deleted.
            self.trials, self._saved = found, found.definition
        self._take_in(self._others, self._left)
        for trial in [t for t in (*self._own.values(), *self._left) if t.status not in OPEN]:
            self.add([self.trials.coded(trial)])
            self._own.pop(trial.id, None)
        self._taken([])

    def _take_in(self, live: list[Trial], dead: list[Trial]) -> None:
        trials, self._others, self._left = self.trials, live, []
        for trial in _fitting(trials, dead):
            asked = trials.asked_as(trial)
            taken = trials.is_settled(trial) or (asked and asked.owner)
            if trial.id in trials.finished_ids or (trial.status in OPEN and taken):
                continue
            if trial.status == "pending":
                status = "queued" if trial.deaths + 1 < MOST_DEATHS else "failed"
                trial = trial._replace(status=status, deaths=trial.deaths + 1)
            self._left.append(trial)
        self._taken([])

    def _taken(self, trials: Sequence[Trial]) -> None:
        """Drop these from what dead workers left, and show the planner all that is under way."""
        if self._left:
            taken = {(trial.run, trial.seed) for trial in trials}
            self._left = [trial for trial in self._left if (trial.run, trial.seed) not in taken]
        claims = [*self._others, *self._own.values(), *self._left]
        self.trials.claims = _fitting(self.trials, [t for t in claims if t.status in OPEN])

    def _numbered(self, trials: Sequence[Trial]) -> list[Trial]:
        """A trial keeps the id under which it was asked for."""
        claims = (*self._others, *self._own.values(), *self._left, *trials)
        last = max(self.trials.last_id, self.least_id, *(trial.id for trial in claims))
        numbered, answered = [], set()
        for trial in trials:
            asked = self.trials.asked_as(trial)
            inherited = asked.id if asked and asked.id not in answered else 0
            answered.add(number := trial.id or inherited or (last := last + 1))
            numbered.append(trial._replace(id=number))
        return numbered


def file_at(path: Path, definition: Definition | None = None) -> Log | Table:
    """Return the file of a `Study`. A new one is a log, unless it is named as a table."""
    if is_log(path) or (
        path.suffix.lower() != ".csv" and (is_empty(path) or "json" in path.suffix)
    ):
        return Log(path)
    return Table(path, stated_by(definition) if definition else Stated(), "python")


def check_method(method: object, trusted: object, source: object) -> None:
    if method != trusted and ":" in str(method):
        raise ValueError(
            f"{source} was made with the plug-in {method!r}, and a file cannot make wwbcore "
            "import one: pass --method"
        )


def _fitting(trials: Trials, listed: Iterable[Trial]) -> list[Trial]:
    """Code the trials that have a place in the study as it is now defined."""
    coded = []
    for trial in listed:
        with contextlib.suppress(ValueError):
            coded.append(trials.coded(trial))
    return coded


def _missing(ours: Trials, theirs: Trials, keeps_times: bool) -> list[Trial]:
    """Return those of our trials that a file lacks. Its own keep their ids."""

    def key(trial: Trial) -> object:
        when = trial.started if keeps_times else ""
        return trial.run, trial.seed, trial.status, when, *sorted(trial.values.items())

    have, missing = Counter(map(key, theirs.finished)), []
    ended = {(trial.run, trial.seed, trial.id) for trial in theirs.finished}
    for trial in map(theirs.coded, (*ours.finished, *ours.waiting)):
        renumbered = trial._replace(id=0) if theirs.last_id or theirs.claims else trial
        if trial.status in OPEN:
            asked = theirs.asked_as(trial)
            known = asked and (asked.status, trial.status) != OPEN
            known = (
                known or theirs.is_settled(renumbered) or (trial.run, trial.seed, trial.id) in ended
            )
        else:
            have[key(trial)] -= 1
            known = have[key(trial)] >= 0
        if not known:
            missing.append(renumbered)
    return missing
