"""What one contestant scored on one set of terms, whether it is an agent or a method."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

import wwbcore
from wwblab.reports.inputs.measures import RECOVERY, Measure
from wwblab.reports.inputs.suite import Suite
from wwblab.sweeps.identity import SAME_EPISODE, Identity

TODAY = str(wwbcore.SCORER_VERSION)
TOLERANCES = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8)
NO_METHOD = Identity(digest="", design=None, estimator=None, design_label="", estimator_label="")


class BoardTerms(NamedTuple):
    """What attempts must have in common, besides their tables, to be ranked together."""

    budget: float
    """A whole number of runs or, if ``relative``, a share of each table."""
    scorer: str = TODAY
    relative: bool = False
    noise: float = 0.0
    goal: str = "effects"
    batch: int = 1
    measure: Measure = RECOVERY
    evidence: str = ""
    """Whose measurements the attempts were handed, if they did not buy their own."""
    edition: int = 0
    """Above 0 where the contestant also ran on another reference of the same task."""

    @property
    def budget_text(self) -> str:
        return f"{100 * self.budget:g}%" if self.relative else str(self.budget)


@dataclass(frozen=True, eq=False)
class Entrant:
    contestant: str
    kind: Literal["agent", "method", "control"]
    """A control is a method that the report swept."""
    terms: BoardTerms
    suite: Suite
    rows: pd.DataFrame
    """For each attempt: table (its number), repeat, score, exact, strict, `failed_tolerances` and
    credits. Agents add valid, tokens and seconds. Known purchases are there as `fingerprints`."""
    identity: Identity = NO_METHOD
    """What a method really is."""
    folder: str = ""

    @property
    def subject(self) -> str:
        """What a note calls it."""
        return f"{self.contestant} at budget {self.terms.budget_text}"

    @cached_property
    def covered(self) -> np.ndarray:
        return self.suite.flags(self.rows["table"])

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """The suite's row for each table that it met, with its mean ``score`` there."""
        tasks, means = self.suite.tables[self.covered], self.rows["score"].to_numpy()
        # With one attempt at each table, in order, the scores serve as they are.
        if len(means) > len(tasks) or not self.rows["table"].is_monotonic_increasing:
            means = self.by_table(np.add, means) / self.by_table(np.add, 1.0)
        return tasks.assign(score=pd.Series(means, tasks.index, copy=False))

    def tasks_among(self, tables: np.ndarray) -> pd.DataFrame:
        return self.tasks[tables[self.covered]]

    def by_table(self, how: np.ufunc, values: Any, start: float = 0.0) -> np.ndarray:
        """Reduce a value for each attempt to one for each table, in less memory than pandas."""
        totals = np.full(len(self.covered), start)
        how.at(totals, self.rows["table"].to_numpy(), np.asarray(values))
        return totals if self.covered.all() else totals[self.covered]

    def on(self, tables: np.ndarray) -> "Entrant":
        """Return the attempts on the flagged tables."""
        kept = tables[self.rows["table"].to_numpy()]
        if kept.all():
            return self
        # A slice is a view, where a mask would copy millions of rows.
        span = slice(start := kept.argmax(), start + np.count_nonzero(kept))
        return replace(self, rows=self.rows.iloc[span if kept[span].all() else kept])

    def contradicts(self, other: "Entrant") -> bool:
        """Tell whether the two hold one episode with different scores. The first seed will do."""
        if (self.suite, self.terms) != (other.suite, other.terms) or self.terms.measure.is_time:
            return False
        sides = self.on(other.covered).rows, other.on(self.covered).rows
        ours, theirs = (rows.loc[rows["repeat"] == 0, ["table", "score"]] for rows in sides)
        both = ours.merge(theirs, on="table")
        return not np.allclose(both["score_x"], both["score_y"], SAME_EPISODE, SAME_EPISODE)


def failed_tolerances(largest_error: Any, true_range: Any) -> Any:
    """Count the `TOLERANCES` at which strict fails: one byte for an attempt's whole curve."""
    failed = [largest_error > np.maximum(1e-12, tolerance * true_range) for tolerance in TOLERANCES]
    return np.sum(failed, axis=0, dtype=np.uint8)


def fingerprints(masks: np.ndarray) -> Any:
    """Hash each row's set of masks, in whatever order they were bought. -1 pads a row."""
    hashes = pd.util.hash_array(masks.astype(np.int64).ravel() + 1).reshape(masks.shape)
    return np.where(masks >= 0, hashes, np.uint64(0)).sum(axis=-1, dtype=np.uint64)
