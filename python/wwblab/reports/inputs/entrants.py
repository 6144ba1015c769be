"""Results as compact columns: what one contestant scored at one budget."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from wwblab.reports._arrays import Codes, Flags, Floats
from wwblab.reports.inputs.attempts import RELEASE, TODAY, Attempt
from wwblab.reports.inputs.measures import RECOVERY, Measure
from wwblab.reports.inputs.suite import Suite, SyntheticSuite
from wwblab.sweeps.identity import Identity

Columns = dict[str, NDArray[Any]]

TOLERANCES = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8)
# In the column "failed_tolerances": the record does not say how large its largest error was.
UNKNOWN = 255


class BoardTerms(NamedTuple):
    """What attempts must have in common, besides their tables, to be ranked together."""

    budget: float
    """A whole number of runs or, if ``relative``, a share of each table."""
    scorer: str = TODAY
    relative: bool = False
    noise: float = 0.0
    evidence: str = ""
    """Whose measurements the attempts were handed, if they did not buy their own."""
    edition: int = 0
    """Above 0 where the contestant also ran on another reference of the same task."""
    goal: str = "effects"
    batch: int = 1
    measure: Measure = RECOVERY

    @property
    def budget_text(self) -> str:
        return f"{100 * self.budget:g}%" if self.relative else str(self.budget)

    @property
    def is_plain(self) -> bool:
        """Whether a built-in method's compiled episodes serve it."""
        return (self.goal, self.batch, self.measure.level) == ("effects", 1, None)


@dataclass(frozen=True, eq=False)
class Entrant:
    """One contestant's attempts on the same terms, in order of task."""

    contestant: str
    kind: Literal["agent", "method", "control"]
    """A control is a method that the report swept."""
    terms: BoardTerms
    suite: Suite
    rows: Columns
    """Always task (a table's number), repeat, score, exact, strict, `failed_tolerances` and
    credits. Agents add valid, tokens and seconds. Known purchases add bought, as `fingerprints`."""
    identity: Identity | None = None
    """What a method really is. An agent has none."""

    @property
    def repeats(self) -> int:
        return int(self.rows["repeat"].max()) + 1

    @property
    def subject(self) -> str:
        """What a note calls it."""
        return f"{self.contestant} at budget {self.terms.budget_text}"

    @cached_property
    def covered(self) -> Flags:
        return self.suite.flags(self.rows["task"])

    def on(self, tasks: Flags) -> "Entrant":
        """Return the attempts on the flagged tasks."""
        kept: Any = tasks[self.rows["task"]]
        start, count = int(kept.argmax()), np.count_nonzero(kept)
        if count == len(kept):
            return self
        if kept[start : start + count].all():
            kept = slice(start, start + count)  # A view, where a mask would copy millions of rows.
        return replace(self, rows={name: column[kept] for name, column in self.rows.items()})

    def by_task(self, tasks: Codes) -> tuple[Floats, Floats, Floats]:
        """Return the mean, SD and worst score on each of ``tasks``, NaN where there is none.

        ``tasks`` ascend, and include every task of this entrant's that lies between their ends.
        """
        column = self.rows["task"]
        span = slice(*np.searchsorted(column, np.array([tasks[0], tasks[-1] + 1], column.dtype)))
        numbers, scores = column[span], self.rows["score"][span]
        mean, sd, worst = np.full((3, len(tasks)), np.nan)
        if len(numbers):
            starts = np.flatnonzero(np.r_[True, numbers[1:] != numbers[:-1]])
            counts = np.diff(starts, append=len(numbers))
            at = np.searchsorted(tasks, numbers[starts])
            mean[at] = np.add.reduceat(scores, starts) / counts
            worse = np.minimum if self.terms.measure.is_share else np.maximum
            worst[at] = worse.reduceat(scores, starts)
            deviations = np.repeat(mean[at], counts)
            deviations -= scores
            squares = np.add.reduceat(np.square(deviations, out=deviations), starts)
            sd[at] = np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
        return mean, sd, worst


def joined(parts: list[Columns]) -> Columns:
    """Join the columns that all parts have, in order of task. The parts are emptied on the way."""
    names = [name for name in parts[0] if all(name in part for part in parts)]
    rows = {name: np.concatenate([part.pop(name) for part in parts]) for name in names}
    if np.any(rows["task"][1:] < rows["task"][:-1]):
        order = np.argsort(rows["task"], kind="stable")
        for name in names:
            rows[name] = rows[name][order]
    return rows


def failed_tolerances(largest_error: ArrayLike, true_range: ArrayLike) -> NDArray[np.uint8]:
    """Count the `TOLERANCES` at which strict fails: one byte for an attempt's whole curve."""
    error, scale = np.asarray(largest_error), np.asarray(true_range)
    failed = [error > np.maximum(1e-12, tolerance * scale) for tolerance in TOLERANCES]
    return np.sum(failed, axis=0, dtype=np.uint8)


def fingerprints(masks: Codes) -> NDArray[np.uint64]:
    """Hash each row's set of masks, in whatever order they were bought. -1 pads a row."""
    hashes = pd.util.hash_array(masks.astype(np.int64).ravel() + 1).reshape(masks.shape)
    return np.where(masks >= 0, hashes, np.uint64(0)).sum(axis=-1, dtype=np.uint64)


def by_edition(entrant: Entrant) -> Iterator[Entrant]:
    """Part the attempts on different references of one task. The catalog's comes first."""
    suite = entrant.suite
    if isinstance(suite, SyntheticSuite):
        yield entrant
        return
    numbers = np.flatnonzero(entrant.covered)
    tables = suite.describe(numbers).assign(other=~suite.available[numbers])
    editions = tables.sort_values(["other", "reference"]).groupby("task").cumcount()
    for edition, own in tables.groupby(editions):
        terms = entrant.terms._replace(edition=edition)
        yield replace(entrant.on(suite.flags(own.index)), terms=terms)


def agent_entrants(attempts: list[Attempt], suite: Suite) -> Iterator[Entrant]:
    """Gather graded and labelled attempts."""
    # Without a hash, a record that disagrees with the catalog cannot be set apart from its repeats.
    unhashed = {(a.contestant, a.budget, a.task) for a in attempts if a.reference == RELEASE}
    rows = defaultdict(list)
    for a in attempts:
        if a.scored:
            reference = RELEASE if (a.contestant, a.budget, a.task) in unhashed else a.reference
            track = getattr(suite.catalog.get(a.task), "track", "custom")
            table = suite.add(a.task, reference, (a.family, a.source, track, 2**a.n_factors, 2))
            terms = BoardTerms(a.budget, a.scorer, evidence=a.conditions.get("fixed_evidence", ""))
            if a.conditions.get("scaffold") == "one-shot" and not terms.evidence:
                terms = terms._replace(batch=max(a.budget, 1))  # So do its controls buy.
            rows[a.contestant, terms].append({"task": np.int32(table), **_row(a)})
    for (contestant, terms), own in sorted(rows.items()):
        columns = {name: np.array([row[name] for row in own]) for name in own[0]}
        yield Entrant(contestant, "agent", terms, suite, joined([columns]))


def _row(attempt: Attempt) -> dict[str, Any]:
    score, record = attempt.score, attempt.record
    failed: Any = UNKNOWN if attempt.valid else len(TOLERANCES)
    if "max_effect_error" in score and "range" in score:
        failed = failed_tolerances(score["max_effect_error"], score["range"])
    tokens = np.nan  # A client or a command does not tell what its model used.
    if record and record.header.driver not in ("mcp", "command"):
        tokens = float(record.input_tokens + record.output_tokens)
    return {
        "score": attempt.recovery,
        "exact": bool(score.get("exact")),
        "strict": bool(score.get("strict")),
        "failed_tolerances": np.uint8(failed),
        "credits": attempt.credits,
        "valid": attempt.valid,
        "tokens": tokens,
        "seconds": record.end.at if record else np.nan,
        "repeat": attempt.repeat,
        "bought": fingerprints(np.array(attempt.measured[2:], dtype=np.int64)),
    }
