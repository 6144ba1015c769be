"""Results as compact columns: what one contestant scored at one budget."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from wwblab.catalog import TRACKS, Catalog
from wwblab.reports._arrays import Codes, Floats
from wwblab.reports.inputs.attempts import RELEASE, TODAY, Attempt
from wwblab.sweeps import Synthetic
from wwblab.sweeps._budgets import runs_for
from wwblab.sweeps._identity import Identity

Flags = NDArray[np.bool_]
Columns = dict[str, NDArray[Any]]

TOLERANCES = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8)
# In the column "misses": the record does not say how large its largest error was.
UNKNOWN = 255


class Suite:
    """The tasks that results refer to by number. Add them all before asking for their arrays."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._rows: list[tuple[str, str, str, str]] = []
        self._sizes: list[int] = []

    def add(self, name: str, family: str, source: str, track: str, n_factors: int) -> int:
        """Return the number of the task ``name``, which may be new."""
        if name not in self._numbers:
            self._numbers[name] = len(self._rows)
            self._rows.append((name, family, source, track))
            self._sizes.append(n_factors)
        return self._numbers[name]

    def __len__(self) -> int:
        return len(self._rows)

    def flags(self, tasks: Iterable[int]) -> Flags:
        """Return a flag for every task, set for the given ones."""
        flags = np.zeros(len(self), dtype=bool)
        flags[list(tasks)] = True
        return flags

    @cached_property
    def n_factors(self) -> Codes:
        return np.array(self._sizes)

    def describe(self, tasks: Iterable[int]) -> pd.DataFrame:
        rows = [self._rows[number] for number in tasks]
        return pd.DataFrame(rows, columns=["task", "family", "source", "track"])

    @cached_property
    def families(self) -> Codes:
        return np.unique([row[1] for row in self._rows], return_inverse=True)[1]

    @cached_property
    def sources(self) -> Codes:
        """Numbered by name, so that an interval does not depend on the order of the files."""
        return np.unique([row[2] for row in self._rows], return_inverse=True)[1]

    @cached_property
    def tracks(self) -> dict[str, Flags]:
        of_task = np.array([row[3] for row in self._rows])
        return {track: of_task == track for track in dict.fromkeys([*TRACKS, *map(str, of_task)])}


class SyntheticSuite(Suite):
    """Generated tables: one family, each table its own source, and too many to name."""

    def __init__(self, title: str, count: int, n_factors: int, generator: Synthetic | None) -> None:
        """``generator`` is None if this release draws other tables than the sweep's."""
        self._count, self.generator = count, generator
        self.n_factors = np.broadcast_to(n_factors, count)
        self.families = np.broadcast_to(np.int8(0), count)
        self.sources = np.arange(count, dtype=np.int32)
        self.tracks = {title: np.broadcast_to(True, count)}

    def __len__(self) -> int:
        return self._count

    def describe(self, tasks: Iterable[int]) -> pd.DataFrame:
        names = [f"table {number}" for number in tasks]
        family = "synthetic"
        return pd.DataFrame({"task": names, "family": family, "source": names, "track": family})


class BoardTerms(NamedTuple):
    """What attempts must have in common, besides their tables, to be ranked together."""

    budget: float
    """A whole number of runs or, if ``relative``, a share of each table."""
    scorer: str = TODAY
    relative: bool = False
    noise: float = 0.0
    evidence: str = ""
    """Whose measurements the attempts were handed, if they did not buy their own."""

    @property
    def budget_text(self) -> str:
        return f"{100 * self.budget:g}%" if self.relative else str(self.budget)

    def runs(self, n_factors: int) -> int:
        """Return the budget on a table of this size."""
        return runs_for([self.budget], n_factors)[0] if self.relative else int(self.budget)


@dataclass(frozen=True, eq=False)
class Entrant:
    """One contestant's attempts on the same terms, in order of task."""

    contestant: str
    kind: Literal["agent", "method", "control"]
    """A control is a method that the report ran itself."""
    terms: BoardTerms
    suite: Suite
    rows: Columns
    """Always task, repeat, recovery, exact, strict, misses and credits. Agents add valid, tokens
    and seconds. Where purchases are known and wanted, bought holds their `fingerprints`."""
    references: Mapping[int, str] = field(default_factory=dict)
    """The hash of each named task's table."""
    edition: int = 0
    """Above 0 where the contestant also ran on another table of the same name."""
    identity: Identity | None = None
    """What a method really is. An agent has none."""

    @property
    def budget(self) -> float:
        return self.terms.budget

    @property
    def scorer(self) -> str:
        return self.terms.scorer

    @property
    def subject(self) -> str:
        """What a note calls it."""
        return f"{self.contestant} at budget {self.terms.budget_text}"

    @cached_property
    def covered(self) -> Flags:
        flags = np.zeros(len(self.suite), dtype=bool)
        flags[self.rows["task"]] = True
        return flags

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
        """Return the mean, SD and lowest recovery on each of ``tasks``, NaN where there is none.

        ``tasks`` ascend, and include every task of this entrant's that lies between their ends.
        """
        column = self.rows["task"]
        span = slice(*np.searchsorted(column, np.array([tasks[0], tasks[-1] + 1], column.dtype)))
        numbers, scores = column[span], self.rows["recovery"][span]
        mean, sd, lowest = np.full((3, len(tasks)), np.nan)
        if len(numbers):
            starts = np.flatnonzero(np.r_[True, numbers[1:] != numbers[:-1]])
            counts = np.diff(starts, append=len(numbers))
            at = np.searchsorted(tasks, numbers[starts])
            mean[at] = np.add.reduceat(scores, starts) / counts
            lowest[at] = np.minimum.reduceat(scores, starts)
            deviations = np.repeat(mean[at], counts)
            deviations -= scores
            squares = np.add.reduceat(np.square(deviations, out=deviations), starts)
            sd[at] = np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
        return mean, sd, lowest


def joined(parts: list[Columns]) -> Columns:
    """Join the columns that all parts have, in order of task. The parts are emptied on the way."""
    names = [name for name in parts[0] if all(name in part for part in parts)]
    rows = {name: np.concatenate([part.pop(name) for part in parts]) for name in names}
    if np.any(rows["task"][1:] < rows["task"][:-1]):
        order = np.argsort(rows["task"], kind="stable")
        for name in names:
            rows[name] = rows[name][order]
    return rows


def misses(largest_error: ArrayLike, true_range: ArrayLike) -> NDArray[np.uint8]:
    """Count the `TOLERANCES` at which strict fails: one byte for an attempt's whole curve."""
    error, scale = np.asarray(largest_error), np.asarray(true_range)
    failed = [error > np.maximum(1e-12, tolerance * scale) for tolerance in TOLERANCES]
    return np.sum(failed, axis=0, dtype=np.uint8)


def fingerprints(masks: Codes) -> NDArray[np.uint64]:
    """Hash each row's set of masks, in whatever order they were bought. -1 pads a row."""
    hashes = pd.util.hash_array(masks.astype(np.int64).ravel() + 1).reshape(masks.shape)
    return np.where(masks >= 0, hashes, np.uint64(0)).sum(axis=-1, dtype=np.uint64)


def editions(references: Iterable[str], current: Container[str]) -> dict[str, int]:
    """Number the tables that one contestant met under one name, the catalog's first."""
    order = sorted(set(references), key=lambda reference: (reference not in current, reference))
    return {reference: number for number, reference in enumerate(order)}


def agent_entrants(attempts: list[Attempt], suite: Suite, catalog: Catalog) -> list[Entrant]:
    """Gather graded and labelled attempts."""
    cells: dict[tuple[str, BoardTerms, str], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.scored:
            evidence = attempt.conditions.get("fixed_evidence", "")
            terms = BoardTerms(attempt.budget, attempt.scorer, evidence=evidence)
            cells[attempt.contestant, terms, attempt.task].append(attempt)
    parts: dict[tuple[str, BoardTerms, int], list[Columns]] = defaultdict(list)
    references: dict[tuple[str, BoardTerms, int], dict[int, str]] = defaultdict(dict)
    for (contestant, terms, name), cell in cells.items():
        task = catalog.get(name)
        track = task.track if task else "custom"
        number = suite.add(name, cell[0].family, cell[0].source, track, cell[0].n_factors)
        # Without a hash, a record that disagrees cannot be set apart from its repeats.
        unnamed = any(attempt.reference == RELEASE for attempt in cell)
        tables = [RELEASE if unnamed else attempt.reference for attempt in cell]
        for reference, edition in editions(tables, [task.digest] if task else []).items():
            key = contestant, terms, edition
            references[key][number] = reference
            chosen = [a for a, table in zip(cell, tables, strict=True) if table == reference]
            parts[key].append(_columns(number, chosen))
    return [
        Entrant(key[0], "agent", key[1], suite, joined(parts[key]), references[key], key[2])
        for key in sorted(parts)
    ]


def _columns(task: int, attempts: list[Attempt]) -> Columns:
    rows = [_row(attempt) for attempt in attempts]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return {"task": np.full(len(rows), task, dtype=np.int32), **columns}


def _row(attempt: Attempt) -> dict[str, Any]:
    score, record = attempt.score, attempt.record
    missed: Any = UNKNOWN if attempt.valid else len(TOLERANCES)
    if "max_effect_error" in score and "range" in score:
        missed = misses(score["max_effect_error"], score["range"])
    return {
        "recovery": attempt.recovery,
        "exact": bool(score.get("exact")),
        "strict": bool(score.get("strict")),
        "misses": np.uint8(missed),
        "credits": attempt.credits,
        "valid": attempt.valid,
        "tokens": float(record.input_tokens + record.output_tokens) if record else np.nan,
        "seconds": record.end.at if record else np.nan,
        "repeat": attempt.repeat,
        "bought": fingerprints(np.array(attempt.measured[2:], dtype=np.int64)),
    }
