"""A study's definition and runs: in memory, and in a file that any number of workers may share."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from wwblab.studies.definition import Definition, Options
from wwblab.studies.planning import Planner
from wwblab.studies.store.changes import other_factors, other_responses, revised
from wwblab.studies.store.log import Log
from wwblab.studies.store.table import Door, Table
from wwblab.studies.store.text_file import is_empty, is_log
from wwblab.studies.store.workers import Workers, owner
from wwblab.studies.trials import OPEN, Trial, Trials, now


class Store:
    """While it is ``shared``, every change goes to the file under its lock, after the changes of
    others were read. Otherwise it is a copy in memory, which `save` adds to a file.
    """

    def __init__(self, trials: Trials, stated: Sequence[Options] = (), method: Any = None) -> None:
        """``stated`` has led to the definition. ``method`` is one that the user has named."""
        self.trials, self.shared, self.least_id = trials, 0, 0
        self.file: Log | Table | None = None
        self.created = False
        self._workers: Workers
        self._stated, self._unsaved, self._saved = [*stated], list[Trial](), trials.definition
        """The options and the trials that the file lacks, and the definition before those."""
        self._claims: dict[int, Trial] = {}
        """What workers are making, what dead ones left, and outcomes that no file has taken."""
        self._own: set[int] = set()
        self._method = method
        self._planner: Planner | None = None
        self._inside, self.turn = False, threading.RLock()
        """Keeps out other threads, but not other processes."""
        self._update()

    @classmethod
    def new(cls, options: Options) -> "Store":
        store = cls(Trials(revised(None, **options)), [options], options.get("method"))
        store.planner()
        return store

    @classmethod
    def at(cls, path: Path, shared: bool) -> "Store":
        """Open a study as its file defines it."""

        def as_it_is(found: Trials | None) -> Definition:
            if found is None:
                raise ValueError(f"{path} is empty")
            return found.definition

        path.stat()
        return cls.open(file_at(path, {}, "python"), as_it_is, shared)

    @classmethod
    def open(
        cls,
        file: Log | Table,
        define: Callable[[Trials | None], Definition],
        shared: bool,
        method: Any = None,
    ) -> "Store":
        """``define`` says what is to hold of the file's trials, or of a file that has none."""
        workers = Workers(file.path)
        with workers.lock(check=True) if shared else nullcontext():
            claims, found = workers.read(), file.refresh(None, mend=shared)
            store = cls(found or Trials(define(None)), method=method)
            claims = workers.reclaimed(claims, store.trials.waiting)
            store._claims = {n: t for n, t in claims.items() if found or t.status == "pending"}
            store.file, store._workers, store.created = file, workers, not found
            store._update()
            if found and not (definition := define(found)).same_as(found.definition):
                store.trials = file.redefined(found, definition)
                store._update()
            store.planner()
            if shared:
                file.append(store.trials, [])
                workers.write(store._claims.values(), store.trials.waiting)
        store.shared, store._saved = int(shared), store.definition
        return store

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes on alone, unless the study is kept in a file."""
        with self.locked() as trials:
            if self.shared and self.file:
                return Store.at, (self.file.path, True)
            return Store, (trials.under(self.definition), self._stated_for(None), self._method)

    @property
    def definition(self) -> Definition:
        return self.trials.definition

    @property
    def others(self) -> int:
        """How many runs the other workers have under way."""
        return sum(t.status == "pending" and t.id not in self._own for t in self.trials.claims)

    def planner(self) -> Planner:
        new, old = self.definition, self._planner
        if old and (new.method, new.seed, new.goal) == (old.method, old.seed, old.goal):
            return old
        if new.method != self._method and ":" in str(new.method):
            raise ValueError(
                f"{self.file and self.file.source} was made with the plug-in {new.method!r}, and a "
                "file cannot make wwbcore import one: pass --method"
            )
        self._planner = Planner(new)
        return self._planner

    @contextmanager
    def locked(self, refresh: bool = True) -> Iterator[Trials]:
        """Yield the trials as they now stand, and keep other threads and processes from them."""
        with self.turn:
            if self._inside or not self.shared:
                yield self.trials
                return
            with self._workers.lock():
                own = {n: trial for n, trial in self._claims.items() if n in self._own}
                self._claims, self._inside = self._workers.read() | own, True
                try:
                    if refresh:
                        self._refresh()
                    yield self.trials
                finally:
                    self._inside = False
                    self._workers.write(self._claims.values(), self.trials.waiting)

    def add(self, added: Sequence[Trial]) -> list[Trial]:
        """Record coded trials, and return them with their ids. Call it under the lock."""
        trials = self.trials
        trials.check_room(sum(not (t.id or trials.asked_as(t)) for t in added))
        added = self._numbered(added)
        if self.shared and self.file:
            self._workers.watch(added)
            self.file.append(trials, added)
            # A results file has no column that counts the deaths.
            self._claims |= {t.id: t for t in added if t.deaths and t.status == "pending"}
        elif self.file:
            self._unsaved += added
        for trial in added:
            trials.record(trial)
        self._update(added)
        return added

    def ask(self, asked: Iterable[Trial]) -> list[Trial]:
        return self.add([t._replace(status="pending", owner=owner(), started=now()) for t in asked])

    def tell(self, told: Iterable[Trial]) -> None:
        self.add([trial._replace(owner=owner()) for trial in self.trials.answering(told)])

    def claim(self, claimed: Iterable[Trial]) -> list[Trial]:
        """Mark trials as this worker's, until it finishes or releases them, or dies."""
        mine = self._numbered([t._replace(status="pending", owner=owner()) for t in claimed])
        self.trials.check_room(len(mine))
        self._claims |= {trial.id: trial for trial in mine}
        self._own |= {trial.id for trial in mine}
        self._update(mine)
        return mine

    def finish(self, outcome: Callable[[], Trial]) -> Trial:
        """Record a claimed trial. If the file cannot take it now, the next worker adds it."""
        with self.locked(refresh=False):
            with suppress(OSError, ValueError):
                self._refresh()
            if (trial := outcome()).id in self.trials.finished_ids:  # Another has told it too.
                [trial] = self._numbered([trial._replace(id=0)])
            self._claims[trial.id] = trial
            self._refresh()
        return trial

    def release(self, trials: Iterable[Trial]) -> None:
        """Give up claims. An outcome that the file could not take is left for the next worker."""
        with self.locked(refresh=False):
            numbers = {trial.id for trial in trials}
            claims, self._own = self._claims.items(), self._own - numbers
            self._claims = {n: t for n, t in claims if n not in numbers or t.status != "pending"}
            self._update()

    def change(self, options: Options) -> None:
        """Call it under the lock."""
        definition = revised(self.definition, **options)
        changed = self.trials.under(definition)  # This refuses to drop a run.
        if self.shared and self.file:
            self.file.append(changed := self.file.redefined(changed, definition), [])
        else:
            self._stated.append(options)
        self.trials = changed
        self._update()

    def save(self, path: Path) -> None:
        """Add to a file what it lacks, and take in what it has. A shared store keeps its own."""
        if not isinstance(method := self.definition.method, str) or ":" in method:
            raise ValueError(f"{path} was not written, since a file cannot name a plug-in method")
        with self.locked():
            if self.file and self.file.path == path.resolve() and (self.shared or self._appended()):
                return
            options = self.definition.options | {"factors": self.definition.space.names}
            file = file_at(path, options, "python")
            store = Store.open(file, lambda found: self._agreed(found, file), shared=True)
            with store.locked() as trials:
                ended = [t for t in self._claims.values() if t.status not in OPEN]
                ours = [*self.trials.finished, *ended, *self.trials.waiting]
                store.add(_missing(ours, trials, keeps_times=isinstance(file, Log)))
            if not self.shared:
                self.trials, self.file, self._workers = store.trials, file, store._workers
                self._stated, self._unsaved, self._saved = [], [], store.definition
                own = {n: trial for n, trial in self._claims.items() if n in self._own}
                self._claims = store._claims | own
                self._update()

    def share(self, path: Path) -> None:
        """Save, and stay in step with the file."""
        with self.turn:
            if self.shared and self.file and self.file.path != path.resolve():
                raise ValueError(f"this study is kept in {self.file.source}, and not in {path}")
            self.save(path)
            self.shared += 1

    @contextmanager
    def sharing(self, path: Path) -> Iterator[None]:
        self.share(path)
        try:
            yield
        finally:
            with self.turn:
                self.shared -= 1

    def _appended(self) -> bool:
        """Save without reading the file, if nobody else has touched it."""
        assert self.file
        with self._workers.lock(check=True):
            if self._stated or self.file.changed() or self._workers.read():
                return False
            self._workers.watch(self._unsaved)
            self.file.append(self.trials, self._unsaved)
            self._workers.write([], self.trials.waiting)
        self._unsaved = []
        return True

    def _stated_for(self, path: Path | None) -> list[Options]:
        """Once a study has had a file, it leaves nothing for another file to say."""
        return [self.definition.options] if self.file and self.file.path != path else self._stated

    def _agreed(self, found: Trials | None, file: Log | Table) -> Definition:
        if found is None:
            return self.definition
        ours, new, theirs = self.definition, found.definition, found.definition
        stated = self._stated_for(file.path)
        other = stated and other_factors(theirs, self._saved) and other_factors(theirs, ours)
        if stated and not other:
            for options in stated:
                new = revised(new, **options)
            other = other_responses(theirs, ours if self.trials.measured else new)
        if other:
            raise ValueError(
                f"{file.source} holds a study with {other}. Save to another file, or go on from "
                "that one with Study.open, and alter it with change"
            )
        return new

    def _refresh(self) -> None:
        """Read what others have written, and write the outcomes that are not in the file yet."""
        if self.shared and self.file:
            self.trials.claims = []
            if (found := self.file.refresh(self.trials)) is None:
                self.file.append(found := self.trials, [])  # It was deleted.
            self.trials, self._saved = found, found.definition
            self._claims = self._workers.reclaimed(self._claims, found.waiting)
        self._update()
        for trial in [trial for trial in self._claims.values() if trial.status not in OPEN]:
            try:
                coded = self.trials.coded(trial)
            except ValueError:
                del self._claims[trial.id]  # Or it would stop every worker.
                raise
            self.add([coded])
            self._claims.pop(trial.id, None)

    def _update(self, taken: Sequence[Trial] = ()) -> None:
        """Drop the claims that are over, and show the planner the others."""
        trials, places = self.trials, {(trial.run, trial.seed) for trial in taken}
        trials.claims = []
        for claim in [*self._claims.values()]:
            with suppress(ValueError):  # It has no place in the study as that is now defined.
                claim = trials.coded(claim)
                needless = trials.is_settled(claim) or (claim.run, claim.seed) in places
                if claim.id in trials.finished_ids or (claim.status == "queued" and needless):
                    del self._claims[claim.id]
                elif claim.status in OPEN:
                    trials.claims.append(claim)
        self._own &= self._claims.keys()

    def _numbered(self, trials: Sequence[Trial]) -> list[Trial]:
        """A trial keeps the id under which it was asked for."""
        last = max(self.trials.last_id, self.least_id, *self._claims, *(t.id for t in trials))
        numbered, answered = [], set()
        for trial in trials:
            asked = self.trials.asked_as(trial)
            inherited = asked.id if asked and asked.id not in answered else 0
            answered.add(number := trial.id or inherited or (last := last + 1))
            numbered.append(trial._replace(id=number))
        return numbered


def file_at(path: Path, options: Options, door: Door) -> Log | Table:
    """A new file is what its name says. Otherwise Python writes a log, and a command a table."""
    suffix = path.suffix.lower()
    as_log = suffix in (".json", ".jsonl") or (door == "python" and suffix != ".csv")
    own = is_log(path) or (as_log and is_empty(path)) or (door == "python" and suffix == ".json")
    return Log(path) if own else Table(path, options, door)


def _missing(ours: Iterable[Trial], theirs: Trials, keeps_times: bool) -> list[Trial]:
    """Return those of our trials that a file lacks. Its own keep their ids."""

    def key(trial: Trial) -> object:
        when = trial.started if keeps_times else ""
        return trial.run, trial.seed, trial.status, when, *sorted(trial.values.items())

    have, missing = Counter(map(key, theirs.finished)), []
    ended = {(trial.run, trial.seed, trial.id) for trial in theirs.finished}
    for trial in map(theirs.coded, ours):
        renumbered = trial._replace(id=0) if theirs.last_id or theirs.claims else trial
        if trial.status in OPEN:
            asked = theirs.asked_as(trial)
            over = theirs.is_settled(renumbered) or (trial.run, trial.seed, trial.id) in ended
            known = over or (asked and (asked.status, trial.status) != OPEN)
        else:
            have[key(trial)] -= 1
            known = have[key(trial)] >= 0
        if not known:
            missing.append(renumbered)
    return missing
