"""A study's definition and runs: in memory, and in a file that any number of workers may share."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from wwblab.studies.definition import Definition, Options
from wwblab.studies.planning import Planner
from wwblab.studies.store.log import Log
from wwblab.studies.store.table import Door, Table
from wwblab.studies.store.text_file import is_empty, is_log
from wwblab.studies.store.workers import Workers, owner
from wwblab.studies.trials import OPEN, Trial, Trials


class Store:
    """While it is ``shared``, every change goes to the file under its lock, after the changes of
    others were read. Otherwise it is a copy in memory.
    """

    def __init__(self, trials: Trials, method: Any = None) -> None:
        """``method`` is one that the user has named, and may be a plug-in."""
        self.trials, self.shared, self.least_id = trials, 0, 0
        self.file: Log | Table | None = None
        self.created = False
        self._workers: Workers
        self._claims: dict[int, Trial] = {}
        """What workers are making, what dead ones left, and outcomes that no file has taken."""
        self._own: set[int] = set()
        self._method = method
        self._planner: Planner | None = None
        self._inside, self.turn = False, threading.RLock()
        """Keeps out other threads, but not other processes."""
        self._update()

    @classmethod
    def open(
        cls,
        file: Log | Table,
        define: Callable[[Trials | None], Definition],
        shared: bool,
        method: Any = None,
    ) -> Self:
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
        store.shared = int(shared)
        return store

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
                self._claims, self._inside = self._workers.read() | self._own_claims(), True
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
        for trial in added:
            trials.record(trial)
        self._update(added)
        return added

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

    def _own_claims(self) -> dict[int, Trial]:
        return {number: trial for number, trial in self._claims.items() if number in self._own}

    def _refresh(self) -> None:
        """Read what others have written, and write the outcomes that are not in the file yet."""
        if self.shared and self.file:
            self.trials.claims = []
            if (found := self.file.refresh(self.trials)) is None:
                self.file.append(found := self.trials, [])  # It was deleted.
            self.trials = found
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
