"""Which attempts are one agent's, what the report calls it, and its entrants."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import wwbcore
from wwblab._lists import grouped
from wwblab._text import counted, first_few
from wwblab.episodes import Record
from wwblab.reports.inputs.attempts import RELEASE, Attempt
from wwblab.reports.inputs.entrants import BoardTerms, Entrant, failed_tolerances, fingerprints
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import Suite

# What the notes say of each ending that gets no score.
UNSCORED = {
    "provider_error": "ended in a provider's error",
    "interrupted": "did not finish",
    "retried": "crashed, and ran again later",
}


def label(attempts: list[Attempt], taken: set[str], notes: Notes) -> None:
    """Name each contestant after its model, with only as much more as tells it apart."""
    # These name a contestant only where the records differ in them.
    recorded = [a.conditions for a in attempts if a.record]
    shared = [k for k in ("interface", "allow_wwbcore") if len({c.get(k) for c in recorded}) == 1]

    def agent(a: Attempt) -> tuple[str, str, bool, str, str]:
        words = (_words(key, value) for key, value in a.conditions.items() if key not in shared)
        return a.model, a.cohort, a.record is None, ", ".join(words), a.revision

    names, by_model = {*taken, *wwbcore.METHODS}, grouped(attempts, lambda a: a.model)
    for (model, cohort, release, words, revision), own in sorted(grouped(attempts, agent).items()):
        peers = [a for a in by_model[model] if a.cohort == cohort]
        is_unscored = not any(a.scored for a in own)
        has_changed = any(a.scored or is_unscored for a in peers if a.revision != revision)
        details = [
            cohort if len(peers) < len(by_model[model]) else "",
            RELEASE if release and any(a.record for a in peers) else "",
            f"revision {revision}" if revision and has_changed else "",
            words,
        ]
        name = f"{model} ({', '.join(filter(None, details))})" if any(details) else model
        while name in names:
            name += " (agent)"
        names.add(name)
        for attempt in own:
            attempt.contestant = name
        _note_variation(name, [a.record for a in own if a.record], notes)
        for (budget, ending), lost in grouped(own, lambda a: (a.budget, a.ending)).items():
            if tasks := [a.task for a in lost if not a.scored]:
                what = f"{counted(len(tasks), 'attempt')} {UNSCORED[ending]}"
                reason = f"{what} ({first_few(sorted(set(tasks)))}): counted apart, not as 0"
                notes.add("left out", f"{name} at budget {budget}", reason)


def _words(condition: str, value: Any) -> str:
    words = condition.replace("_", " ")
    return words if value is True else f"no {words}" if value is False else f"{words} {value}"


def _note_variation(contestant: str, records: list[Record], notes: Notes) -> None:
    """Say so where attempts that count as one contestant's were not quite alike."""
    settings = [record.settings for record in records]
    varied: dict[str, set[Any]] = {
        "limits": {one.limits for one in settings},
        "request fields": {repr(sorted(one.request.items())) for one in settings},
        "sandbox settings": {one.unconfined for one in settings},
        "model names from the provider": {q.model for r in records for q in r.requests if q.model},
    }
    for what, values in varied.items():
        if len(values) > 1:
            notes.add("mixed", contestant, f"its attempts have {len(values)} different {what}")
    if spoilt := [r for r in records if any(request.warning for request in r.requests)]:
        reason = (
            f"in {counted(len(spoilt), 'attempt')} a setting may have spoilt a turn, as when a "
            "server cuts the conversation: the records have the warnings"
        )
        notes.add("mixed", contestant, reason)


def agent_entrants(attempts: list[Attempt], suite: Suite) -> Iterator[Entrant]:
    """Gather graded and labelled attempts. A row's index is its attempt's place among them."""
    # Without a hash, a record that disagrees with the catalog cannot be set apart from its repeats.
    unhashed = {(a.contestant, a.budget, a.task) for a in attempts if a.reference == RELEASE}
    rows: dict[tuple[str, BoardTerms], dict[int, dict[str, Any]]] = {}
    for place, a in enumerate(attempts):
        if a.scored:
            reference = RELEASE if (a.contestant, a.budget, a.task) in unhashed else a.reference
            track = getattr(suite.catalog.get(a.task), "track", "custom")
            about = {"family": a.family, "source": a.source, "track": track}
            table = suite.add(a.task, reference, 1.0, cells=2**a.n_factors, anchors=2, **about)
            terms = BoardTerms(a.budget, a.scorer, evidence=a.conditions.get("fixed_evidence", ""))
            if a.conditions.get("scaffold") == "one-shot" and not terms.evidence:
                terms = terms._replace(batch=max(a.budget, 1))  # So do its controls buy.
            rows.setdefault((a.contestant, terms), {})[place] = {"table": table, **_row(a)}
    for (contestant, terms), by_place in sorted(rows.items()):
        yield Entrant(contestant, "agent", terms, suite, pd.DataFrame.from_dict(by_place, "index"))


def _row(attempt: Attempt) -> dict[str, Any]:
    score, record = attempt.score, attempt.record
    # A score that the release stored does not say how large its largest error was.
    error = score.get("max_effect_error") if attempt.valid else np.inf
    failed = np.nan if error is None else failed_tolerances(error, score.get("range", 0))
    tokens = np.nan  # A client or a command does not tell what its model used.
    if record and record.header.driver not in ("mcp", "command"):
        tokens = float(record.input_tokens + record.output_tokens)
    return {
        "repeat": attempt.repeat,
        "score": attempt.recovery,
        "exact": bool(score.get("exact")),
        "strict": bool(score.get("strict")),
        "failed_tolerances": failed,
        "credits": attempt.credits,
        "valid": attempt.valid,
        "tokens": tokens,
        "seconds": record.end.at if record else np.nan,
        "purchases": fingerprints(np.array(attempt.measured[2:], dtype=np.int64)),
    }
