"""A table with one role for each column: all that an analysis sees."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import units
from wwblab.studies.factors import Codes, Flags, Floats, Integers, Runs
from wwblab.studies.phrases import rows_named
from wwblab.studies.requirements import Requirement
from wwblab.studies.space import NamedSpace
from wwblab.studies.template import Template

CENTRE = -1
"""In place of a level code: halfway between a factor's two levels, in a centre point."""

_TIME = re.compile(r"(?i)time|latency|duration|elapsed|(?<![a-z])(seconds|secs?|[mun]?s)(?![a-z])")


@dataclass(frozen=True, eq=False)
class Response:
    """One outcome. Its arrays have an entry for each row of the schema."""

    name: str
    values: Floats
    """As measured, in ``unit``. NaN where the row has no value of this response."""
    minimize: bool = False
    unit: str = ""
    log: bool = False
    """Whether to analyse the values' natural logarithm. The analysis takes it, not the reader."""
    counts: Integers | None = None
    """Where values are means, how many repeats went into each."""
    sds: Floats | None = None
    """With ``counts``, the sample standard deviation of those repeats."""
    direction_from: str = ""
    """What gave `minimize`, such as "its name", where nobody stated it."""
    time_outs: Floats | None = None
    """Where a run timed out, the least that it would have taken, or 0 if unknown. Elsewhere NaN."""

    @property
    def is_directed(self) -> bool:
        """Whether anything says which way is better. If nothing does, it is maximised."""
        return self.direction_from != "default"

    @property
    def is_time(self) -> bool:
        """Whether it says how long a run takes, so that less of it is faster."""
        return self.minimize and (units.is_time(self.unit) or bool(_TIME.search(self.name)))

    def at(self, chosen: Flags | Integers) -> "Response":
        counts = None if self.counts is None else self.counts[chosen]
        sds = None if self.sds is None else self.sds[chosen]
        limits = None if self.time_outs is None else self.time_outs[chosen]
        return replace(self, values=self.values[chosen], counts=counts, sds=sds, time_outs=limits)


@dataclass(frozen=True, eq=False)
class Block:
    """A seed, fold, day, data set or whole plot: it shifts the response, and is not chosen."""

    name: str
    labels: tuple[str, ...]
    codes: Integers
    """For each row, its place in ``labels``."""
    is_data: bool = False
    """Whether it names data sets or problems, so that a run on one is no repeat of another."""


@dataclass(frozen=True)
class SetAside:
    """Rows that do not count, by their numbers in the file. ``reason`` opens a sentence."""

    reason: str
    rows: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.reason}: {rows_named(self.rows)}."


@dataclass(frozen=True, eq=False)
class Schema:
    """What reading a table ends in, and what a `Study` holds. A row is one run or one repeat."""

    space: NamedSpace
    runs: Runs
    """Codes, or numbers in ranges, as ``(rows, factors)``. The code `CENTRE` marks a centre."""
    responses: tuple[Response, ...]
    """The first one steers."""
    statuses: NDArray[np.str_]
    """Each row's `Status`. Only "done" rows are analysed; "impossible" ones leave the space."""
    rows: Integers
    """The number by which the user knows each row. Repeats that stood side by side share one."""
    source: str = ""
    """The file's name, for messages."""
    blocks: tuple[Block, ...] = ()
    reference: Codes | None = None
    """In a leave-one-out table, the run from which each other run differs in one factor."""
    baseline: Codes | None = None
    """A run against which results are also given."""
    baseline_names: Sequence[str] = field(default=(), kw_only=True)
    """The factors whose levels in the baseline the user gave."""
    planned: bool = False
    """Whether a study chose the runs, so that a combination's absence says nothing."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Each column that has no role, with the reason."""
    set_aside: Sequence[SetAside] = ()
    notes: Sequence[str] = ()
    """What the reader has to say, in whole sentences."""
    spare: tuple[Block, ...] = ()
    """Ignored columns that look like settings. An analysis checks that they do not matter."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The columns that give a "status", a "unit", an "sd", an "n" or "replicates"."""
    template: Template | None = None
    """The command that made the runs, if it is known. It is only ever shown."""
    requirements: tuple[Requirement, ...] = ()
    """Limits on responses, to which the search and every best setting keep."""

    def __post_init__(self) -> None:
        self.space.check_measured(self.runs[self.done & ~self.centre])

    @property
    def done(self) -> Flags:
        return np.asarray(self.statuses == "done")

    @property
    def centre(self) -> Flags:
        coded = [factor.core.has_levels for factor in self.space.factors]
        return np.asarray((self.runs[:, coded] == CENTRE).any(axis=1))

    @property
    def valued(self) -> Flags:
        """The rows that have a value of the first response, and are no centre points."""
        return self.done & ~self.centre & ~np.isnan(self.responses[0].values)

    def in_order(self, chosen: Flags) -> Integers:
        """Return the places of some rows. A file's are sorted, lest its order change an answer."""
        names = sorted(range(len(self.space.names)), key=self.space.names.__getitem__)
        keys = self.responses[0].values, *self.runs.T[names[::-1]]
        order = np.arange(len(chosen)) if self.planned else np.lexsort(keys)
        return order[chosen[order]]

    @property
    def margins(self) -> Floats | None:
        """By how much each row met each requirement, as ``(rows, requirements)``."""
        values = {response.name: response.values for response in self.responses}
        columns = [each.margins(values[each.response]) for each in self.requirements]
        return np.column_stack(columns) if columns else None

    def at(self, chosen: Flags | Integers) -> "Schema":
        """Keep some rows, or put them in another order."""
        return replace(
            self,
            runs=self.runs[chosen],
            responses=tuple(response.at(chosen) for response in self.responses),
            statuses=self.statuses[chosen],
            rows=self.rows[chosen],
            blocks=tuple(replace(block, codes=block.codes[chosen]) for block in self.blocks),
            spare=tuple(replace(column, codes=column.codes[chosen]) for column in self.spare),
        )

    def marked(self, chosen: Flags | list[int], status: str) -> "Schema":
        """Give some rows another status."""
        statuses = self.statuses.astype("U10")
        statuses[chosen] = status
        return replace(self, statuses=statuses)

    def distinct(self, status: str) -> set[Codes]:
        """Return the runs that have a status, without centre points."""
        return set(map(tuple, self.runs[(self.statuses == status) & ~self.centre].tolist()))

    @property
    def impossible(self) -> list[Codes]:
        """The runs that proved impossible and never gave a value."""
        found = self.distinct("impossible")
        return sorted(found and found - self.distinct("done"))

    def possible_space(self) -> NamedSpace:
        """Forbid the impossible runs. Beside a range, one run is too small a part to take out."""
        if self.space.has_ranges or not (runs := self.impossible):
            return self.space
        return replace(
            self.space, invalid=(*self.space.invalid, *(tuple(enumerate(x)) for x in runs))
        )
