"""Which attempts a run consists of, and which of them a folder has finished."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import product
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from wwblab.catalog.task import ROUNDING, Task
from wwblab.episodes import Episode, Record, Settings, Tools, read_record
from wwblab.episodes._journal import attempt_key
from wwblab.episodes._migration import as_version_2
from wwblab.episodes._record import Driver
from wwblab.episodes._state import STATE_FILE
from wwblab.episodes._view import check_attempt

MAX_ATTEMPTS = 100_000


class PlannedAttempt(NamedTuple):
    task: Task
    settings: Settings
    evidence: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return attempt_key(*self)

    def begin(self, folder: Path | None, driver: Driver) -> Tools:
        """Start an episode, and a record in any ``folder``, beside those of earlier tries."""
        task, settings, evidence = self
        name = f"{task.name}-b{settings.budget}-r{settings.repeat}-{self.key}"
        retry, path = 0, folder / f"{name}.jsonl" if folder else None
        while path and path.exists():
            retry += 1
            path = path.with_name(f"{name}-retry{retry}.jsonl")
        episode = Episode.start(None, task, 0 if evidence else settings.budget, evidence=evidence)
        return Tools(episode, settings, path, retry, driver)


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def read_folder(folder: Path, warn: bool = True) -> Iterator[Record]:
    """Yield the records in a folder. With ``warn``, name those that are damaged."""
    for path in sorted(set(folder.glob("*.jsonl")) - {folder / STATE_FILE}):
        try:
            yield read_record(path)
        except ValueError as error:
            if warn:
                logging.getLogger(__name__).warning("warning: left out: %s", error)


def latest_tries(records: Iterable[Record]) -> dict[str, Record]:
    """Return the last try of each attempt, by key."""
    return {r.header.key: r for r in sorted(records, key=lambda record: record.header.retry)}


def cohort_of(model: str, records: Iterable[Record]) -> str:
    """Return the model's last dated cohort, so that a run resumes on a later day, or else today."""
    cohorts = (record.settings.cohort for record in records if record.settings.model == model)
    return max((c for c in cohorts if re.fullmatch(r"\d{4}-\d\d-\d\d", c)), default=today())


def resumed(planned: list[PlannedAttempt], records: dict[str, Record]) -> dict[str, PlannedAttempt]:
    """Return the attempts by key, on the terms of an earlier release if that began the run."""
    attempts, settings = {attempt.key: attempt for attempt in planned}, planned[0].settings
    if not attempts.keys().isdisjoint(records):
        return attempts
    log, who = logging.getLogger(__name__), (settings.model, settings.cohort)
    earlier = {a.key: a for a in (p._replace(settings=as_version_2(p.settings)) for p in planned)}
    if not earlier.keys().isdisjoint(records):
        log.warning(
            "warning: an earlier release began the cohort %s of %s, which goes on under the "
            "interface json, even if the agent has changed. Name another cohort to start afresh",
            *who[::-1],
        )
        return earlier
    own = (r.settings for r in records.values() if (r.settings.model, r.settings.cohort) == who)
    revisions = {other.revision for other in own} - {None}
    if revisions and settings.revision not in revisions:
        log.warning(
            "warning: %s has changed since it last played here, so it starts afresh. To go on "
            "instead, pass its earlier revision: %s",
            settings.model,
            " or ".join(sorted(map(repr, revisions))),
        )
    return attempts


def grid(
    tasks: Sequence[Task], budgets: Sequence[int], repeats: int, settings: Settings
) -> list[PlannedAttempt]:
    """Return tasks x budgets x repeats, repeat by repeat, so that a cut run covers the tasks."""
    _check_size(len(tasks) * len(budgets) * repeats)
    for task, budget in product(tasks, budgets):
        check_attempt(task, budget, settings.conditions)
    return [
        PlannedAttempt(task, settings.model_copy(update={"budget": int(budget), "repeat": repeat}))
        for repeat, budget, task in product(range(repeats), budgets, tasks)
    ]


def replays(
    source: str | PathLike[str],
    tasks: Sequence[Task],
    budgets: Sequence[int],
    repeats: int,
    settings: Settings,
) -> list[PlannedAttempt]:
    """Return attempts that start from the purchases in ``source``, a record or a folder."""
    path, by_name = Path(source), {task.name: task for task in tasks}
    tries = read_folder(path) if path.is_dir() else [read_record(path)]
    records = [
        record
        for record in latest_tries(tries).values()
        if record.header.task in by_name
        and (not budgets or record.settings.budget in budgets)
        and (record.finished or not path.is_dir())
    ]
    if not records:
        raise ValueError(f"{path} has no finished attempt on the chosen tasks and budgets")
    _check_size(len(records) * repeats)
    attempts = []
    for record, repeat in product(records, range(repeats)):
        task, theirs = by_name[record.header.task], record.settings
        if task.n_factors != record.header.n_factors or any(
            abs(task.table[mask] - value) > ROUNDING for mask, value in record.observations.items()
        ):
            raise ValueError(f"the measurements in {record.path} are not those of {task.name}")
        check_attempt(task, theirs.budget, settings.conditions)
        label = {"fixed_evidence": f"{theirs.model} ({theirs.cohort})"}
        changes = {
            "budget": theirs.budget,
            "repeat": theirs.repeat * repeats + repeat,
            "conditions": settings.conditions.model_copy(update=label),
        }
        masks = tuple(format(mask, f"0{task.n_factors}b") for mask in record.observations)
        attempts.append(PlannedAttempt(task, settings.model_copy(update=changes), masks))
    return attempts


def _check_size(size: int) -> None:
    if not 1 <= size <= MAX_ATTEMPTS:
        raise ValueError(f"a run has from 1 to {MAX_ATTEMPTS:,} attempts, got {size:,}")
