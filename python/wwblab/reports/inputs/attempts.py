"""An agent's attempt, in one form whichever format it came in, and its grading."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import wwbcore
from wwblab._text import counted, encodable
from wwblab.catalog import Catalog, Task
from wwblab.catalog.task import ROUNDING
from wwblab.episodes import Message, Record
from wwblab.reports.inputs.entrants import TODAY
from wwblab.reports.inputs.notes import Notes

# The release names neither its scorer nor its references.
RELEASE = "release"
UNNAMED_CLIENT = "mcp-client"

Score = Mapping[str, Any]


@dataclass(eq=False)
class Attempt:
    """What was recorded, and then what `grade` and `label` made of it."""

    origin: str
    model: str
    cohort: str
    conditions: dict[str, Any]
    """Those that differ from the defaults."""
    budget: int
    repeat: int
    task: str
    family: str
    source: str
    n_factors: int
    observations: dict[int, float]
    table: np.ndarray | None
    stored: Score | None
    """In the names of `wwbcore.Scores`; None without a submission."""
    ending: str
    scorer: str = RELEASE
    reference: str = RELEASE
    revision: str = ""
    record: Record | None = None

    contestant: str = ""
    truth: Task | None = None
    """The catalog's task, if the attempt was seen to be on its table."""
    score: Score = field(default_factory=dict)

    @property
    def valid(self) -> bool:
        return self.stored is not None

    @property
    def scored(self) -> bool:
        return self.ending != "retried" and (self.record is None or self.record.scored)

    @property
    def has_model(self) -> bool:
        """Whether a model is on record. The release recorded models, and its controls."""
        if (record := self.record) is None:
            return self.model.removesuffix("-equiv") not in wwbcore.METHODS
        spoke = any(isinstance(event, Message) and event.by == "model" for event in record.events)
        # A client or a command keeps its conversation to itself, so its model has to be named.
        settings, driver = record.settings, record.header.driver
        is_named = (
            settings.model != UNNAMED_CLIENT if driver == "mcp" else "model" in settings.request
        )
        return bool(record.requests or settings.endpoint or spoke or is_named)

    @property
    def fault(self) -> str:
        return self.record.end.fault if self.record else "model"

    @property
    def recovery(self) -> float:
        return float(self.score.get("recovery", 0.0))

    @property
    def credits(self) -> int:
        if self.record:
            return self.record.credits_spent
        return len(self.observations.keys() - {0, 2**self.n_factors - 1})

    @property
    def measured(self) -> list[int]:
        """The masks whose values the agent knew. The release may not list the free anchors."""
        return list(dict.fromkeys([0, 2**self.n_factors - 1, *self.observations]))


def from_record(record: Record) -> Attempt:
    """Return the attempt that one of our records holds."""
    header, settings, submission = record.header, record.settings, record.submission
    if not 0 <= (record.recovery or 0) <= 1:
        raise ValueError(f"its recovery is {record.recovery}, outside [0, 1]")
    names = [settings.model, settings.cohort, header.task, header.family, header.source]
    names += [str(settings.revision), str(settings.conditions.fixed_evidence)]
    if any(encodable(name) != name for name in names):
        raise ValueError("a name in it is not Unicode text")
    if max(settings.budget, settings.repeat) >= 2**31:
        raise ValueError("its budget or repeat is past any that a run can have")
    conditions = settings.conditions.model_dump(exclude_defaults=True)
    # An episode that was started by hand may hold measurements without naming their source.
    if len(header.evidence) > 2 or "fixed_evidence" in conditions:
        conditions["fixed_evidence"] = conditions.get("fixed_evidence") or "an unnamed source"
    return Attempt(
        origin=encodable(record.path),
        model=settings.model,
        cohort=settings.cohort,
        conditions=conditions,
        budget=settings.budget,
        repeat=settings.repeat,
        task=header.task,
        family=header.family,
        source=header.source,
        n_factors=header.n_factors,
        observations=record.observations,
        table=np.array(submission.table) if submission else None,
        stored=submission.score if submission else None,
        ending=record.end.ending,
        scorer=str(header.scorer),
        reference=header.reference_hash,
        revision=settings.revision or "",
        record=record,
    )


def once_each(attempts: list[Attempt], notes: Notes) -> list[Attempt]:
    """Drop copies, and mark a crashed agent's try as retried where a later one exists."""
    kept: dict[object, Attempt] = {}
    for attempt in attempts:
        if attempt.record:
            header = attempt.record.header
            identity: object = (header.key, header.retry, header.started, attempt.record.end.at)
        else:
            table = None if attempt.table is None else attempt.table.tobytes()
            who = (attempt.model, attempt.cohort, attempt.budget, attempt.task, attempt.repeat)
            identity = (*who, *attempt.observations.items(), table)
        if (first := kept.setdefault(identity, attempt)) is not attempt:
            notes.add("left out", attempt.origin, f"it is a copy of {first.origin}")
    tries = defaultdict(list)  # Of one attempt, by any revision: a crash is mended by an edit.
    for a in kept.values():
        if record := a.record:
            same = record.settings.model_dump_json(exclude={"revision", "endpoint"})
            order = record.header.started, record.header.retry, a.ending != "agent_error"
            tries[same, a.reference, *record.header.evidence].append((order, a))
    for own in tries.values():
        for _, attempt in sorted(own, key=lambda pair: pair[0])[:-1]:
            attempt.ending = "retried" if attempt.ending == "agent_error" else attempt.ending
    return list(kept.values())


def grade(attempts: list[Attempt], catalog: Catalog, notes: Notes) -> None:
    """Score each attempt with today's scorer, unless it was made on another table."""
    regraded: Counter[str] = Counter()
    for attempt in attempts:
        task = catalog.get(attempt.task)
        attempt.score = attempt.stored or {}
        if task is None or (fault := _disagreement(attempt, task)):
            why = fault if task else "the catalog has no such task"
            if attempt.scored:
                subject = f"{attempt.task} ({attempt.origin})"
                notes.add("stored score", subject, f"{why}, so it is not regraded or audited")
            # The release's scorer has today's definitions, so its stored scores stay in its means.
            attempt.scorer = TODAY if attempt.scorer == RELEASE else attempt.scorer
            continue
        attempt.truth, attempt.reference = task, task.digest
        attempt.family, attempt.source = task.family, task.source
        if attempt.table is not None:
            attempt.score = rescore(task, attempt.table, attempt.measured)
            regraded[attempt.scorer] += 1
        attempt.scorer = TODAY
    for scorer in sorted(regraded.keys() - {TODAY}):
        whose = "the release's scorer" if scorer == RELEASE else f"scorer version {scorer}"
        reason = f"stored by {whose}, and shown as today's scorer grades them"
        notes.add("regraded", counted(regraded[scorer], "record"), reason)


def rescore(task: Task, table: ArrayLike, measured: list[int]) -> Score:
    """Return the scores of ``table`` as plain numbers."""
    scores = wwbcore.score(task.table, table, measured=measured or None)
    return {name: value.item() for name, value in scores.as_dict().items()}


def summary_matches(task: Task, score: Score) -> bool:
    """Tell whether what a score says of its truth, the range and mean effect, fits ``task``.

    This sees a change in cells that nobody measured, yet passes a table rebuilt on another machine,
    whose hash differs.
    """
    own = rescore(task, task.table, [])
    known = [key for key in ("range", "mean_effect") if key in score]
    return all(abs(score[key] - own[key]) <= 2 * ROUNDING for key in known)


def _disagreement(attempt: Attempt, task: Task) -> str | None:
    if attempt.n_factors != task.n_factors:
        return f"it has {attempt.n_factors} factors and the reference has {task.n_factors}"
    for mask, value in attempt.observations.items():
        if abs(value - task.table[mask]) > ROUNDING:
            text = wwbcore.format_masks(mask, task.n_factors)
            return f"it measured {value:.10g} at {text}; the reference has {task.table[mask]:.10g}"
    if attempt.reference != task.digest and not summary_matches(task, attempt.score):
        return "it was scored against a table that differs from the reference in unmeasured cells"
    if attempt.valid and attempt.table is None:
        return "it has a score but no table"
    return None
