"""The store of a `Study`, which may start in memory and be saved to any file later."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from wwblab.studies.definition import Definition, Options
from wwblab.studies.store.changes import other_factors, other_responses, revised
from wwblab.studies.store.log import Log
from wwblab.studies.store.store import Store, file_at
from wwblab.studies.store.table import Table
from wwblab.studies.store.workers import owner
from wwblab.studies.trials import OPEN, Trial, Trials, now


class StudyStore(Store):
    """Remembers the options and the trials that its file lacks."""

    def __init__(self, trials: Trials, method: Any = None, stated: Sequence[Options] = ()) -> None:
        super().__init__(trials, method)
        self._stated, self._unsaved = [*stated], list[Trial]()
        self._saved = trials.definition
        """The definition before `change` altered it in memory."""

    @classmethod
    def new(cls, options: Options) -> Self:
        store = cls(Trials(revised(None, **options)), options.get("method"), [options])
        store.planner()
        return store

    @classmethod
    def at(cls, path: Path, shared: bool) -> Self:
        """Open a study as its file defines it."""

        def as_it_is(found: Trials | None) -> Definition:
            if found is None:
                raise ValueError(f"{path} is empty")
            return found.definition

        path.stat()
        return cls.open(file_at(path, {}, "python"), as_it_is, shared)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes on alone, unless the study is kept in a file."""
        with self.locked() as trials:
            if self.shared and self.file:
                return StudyStore.at, (self.file.path, True)
            return StudyStore, (trials.under(self.definition), self._method, self._stated_for(None))

    def add(self, added: Sequence[Trial]) -> list[Trial]:
        added = super().add(added)
        if self.file and not self.shared:
            self._unsaved += added
        return added

    def ask(self, asked: Iterable[Trial]) -> list[Trial]:
        return self.add([t._replace(status="pending", owner=owner(), started=now()) for t in asked])

    def tell(self, told: Iterable[Trial]) -> None:
        self.add([trial._replace(owner=owner()) for trial in self.trials.answering(told)])

    def change(self, options: Options) -> None:
        """Call it under the lock."""
        definition = revised(self.definition, **options)
        changed = self.trials.under(definition)  # This refuses to drop a run.
        if self.shared and self.file:
            self.file.append(changed := self.file.redefined(changed, definition), [])
        else:
            self._saved = self._saved if self._stated else self.definition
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
                self._stated, self._unsaved = [], []
                self._claims = store._claims | self._own_claims()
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
        before = self._saved if self._stated else ours
        other = stated and other_factors(theirs, before) and other_factors(theirs, ours)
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
