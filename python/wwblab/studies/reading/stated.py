"""What the user, or the file itself, says about a table's columns. It always beats a guess."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wwblab.studies.factors import Level, NamedFactor, Setting


class Condition(NamedTuple):
    """Keep the rows in which a column compares so with any of the values."""

    column: str
    operator: str
    values: Sequence[Level]


@dataclass(frozen=True)
class Stated:
    """The options of reading. Columns go by their names, as the user spells them."""

    responses: Mapping[str, bool | None] = field(default_factory=dict)
    """For each, whether lower is better. None leaves that to the file, or to its name."""
    minimize: bool | None = None
    """The same for the first response, if it has no direction of its own."""
    factors: Sequence[str] | None = None
    """All the factors, if they are not to be guessed."""
    levels: Mapping[str, NamedFactor] = field(default_factory=dict)
    log_scales: Mapping[str, bool] = field(default_factory=dict, kw_only=True)
    """For some columns, whether they are on a log scale if they are ranges."""
    blocks: Sequence[str] = ()
    where: Sequence[Condition] = ()
    replicates: Sequence[str] = ()
    """Columns that hold repeats of the first response."""
    sd: str | None = None
    n: str | int | None = None
    log: bool = False
    baseline: Setting | None = None
    invalid: Sequence[Setting] = ()
    inactive_unless: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    require: str | Iterable[str] | None = None
    """Limits on responses. None leaves them to the file."""
    decimal: str | None = None
    steps: str | None = None
    """Whether the parts in rows such as "+ A" and "+ B" are added "alone" or are "cumulative"."""
    unequal_lengths: bool = False
    """Whether runs count at their ends, though these differ."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        if self.steps not in (None, "alone", "cumulative"):
            raise ValueError(f"--steps is alone or cumulative, not {self.steps!r}")
        if (self.sd is None) != (self.n is None):
            raise ValueError("--sd and --n go together: a mean's spread, and its count of repeats")
        if self.replicates and self.sd is not None:
            raise ValueError("pass the repeats themselves with --replicates, or --sd and --n")
        if len(self.replicates) == 1:
            raise ValueError("--replicates needs two or more columns, as in --replicates y1,y2,y3")

    @property
    def landmark(self) -> str | None:
        """The name by which the header row is found."""
        return next(iter([*self.replicates, *self.responses]), None)

    def directed(self, lower: Mapping[str, bool]) -> dict[str, bool | None]:
        """Return the responses, with a file's own and their directions where the user gave none."""
        known = {name.casefold(): way for name, way in lower.items()}
        responses = dict(self.responses or dict.fromkeys(lower))
        for place, (name, way) in enumerate(responses.items()):
            if way is None and (place or self.minimize is None):
                responses[name] = known.get(name.casefold())
        return responses

    @property
    def chosen(self) -> list[str]:
        """The columns that were named as factors or blocks."""
        return [*(self.factors or ()), *self.levels, *self.blocks]


def parse_where(texts: Iterable[str]) -> list[Condition]:
    """Read each ``COLUMN=VALUE``, or its like with ``!=``, ``<``, ``<=``, ``>`` or ``>=``.

    A column that comes again with ``=`` may hold any of its values.
    """
    equal: dict[str, list[str]] = {}
    others = []
    for text in texts:
        match = re.fullmatch(r"(.+?)([!<>=]?=)(.*)", text) or re.fullmatch(r"(.+)([<>])(.*)", text)
        if match is None or re.search(r"^\s*$|[!~<>]\s*$", match[1]) or match[3][:1] in ("<", ">"):
            raise ValueError(f"--where takes COLUMN=VALUE, or != < <= > >= for =, got {text!r}")
        name, operator, value = map(str.strip, match.groups())
        if operator in ("=", "=="):
            equal.setdefault(name, []).append(value)
        else:
            others.append(Condition(name, operator, [value]))
    return [*(Condition(name, "=", values) for name, values in equal.items()), *others]
