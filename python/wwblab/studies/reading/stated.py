"""What the user, or the file itself, says about a table's columns. It always beats a guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from wwblab.studies.factors import Level, NamedFactor, Setting
from wwblab.studies.reading.declaration import Declaration


@dataclass(frozen=True)
class Stated:
    """The options of reading. Columns go by their names, as the user spells them."""

    responses: Mapping[str, bool | None] = field(default_factory=dict)
    """For each, whether lower is better. None leaves that to ``minimize``, or to the file."""
    minimize: bool = False
    factors: Sequence[str] | None = None
    """All the factors, if they are not to be guessed."""
    levels: Mapping[str, NamedFactor] = field(default_factory=dict)
    blocks: Sequence[str] = ()
    where: Mapping[str, Sequence[Level]] = field(default_factory=dict)
    """Only rows that hold one of these values in each of these columns are read."""
    records: Sequence[str] = ()
    """Columns that only record how a run was made. They explain nothing."""
    replicates: Sequence[str] = ()
    """Columns that hold repeats of the first response."""
    sd: str | None = None
    n: str | int | None = None
    log: bool = False
    baseline: Setting | None = None
    invalid: Sequence[Setting] = ()
    inactive_unless: Mapping[str, Setting] = field(default_factory=dict)
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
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

    def over(self, declared: Declaration) -> "Stated":
        """Fill in what a file declares, wherever the user has not said otherwise."""
        space = declared.space
        directions = {name.casefold(): lower for name, lower in declared.responses.items()}
        responses = {
            name: directions.get(name.casefold()) if lower is None and not self.minimize else lower
            for name, lower in (self.responses or dict.fromkeys(declared.responses)).items()
        }
        taken = {name.casefold() for name in (*self.blocks, *responses)}
        names = self.factors or [name for name in space.names if name.casefold() not in taken]
        kept = {name.casefold() for name in names}
        unchanged = kept - {name.casefold() for name in self.levels}

        def holds(*settings: Setting) -> bool:
            return all(name.casefold() in unchanged for setting in settings for name in setting)

        baseline = declared.baseline if holds(declared.baseline or {}) else None
        rules = {n: needs for n, needs in space.inactive_unless.items() if holds({n: 0}, needs)}
        return replace(
            self,
            responses=responses,
            factors=names,
            levels={f.name: f for f in space.factors if holds({f.name: 0})} | dict(self.levels),
            records=[*self.records, *declared.records],
            baseline=self.baseline or (baseline if len(kept) == len(space.names) else None),
            invalid=[*filter(holds, map(space.part, space.invalid)), *self.invalid],
            inactive_unless=rules | dict(self.inactive_unless),
        )
