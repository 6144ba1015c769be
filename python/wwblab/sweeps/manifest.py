"""The manifest: what a sweep runs, and how that is cut into shards."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, product
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wwblab._text import first_few
from wwblab.sweeps._synthetic import MAX_COUNT, Synthetic, digest
from wwblab.sweeps.identity import Identity

VERSION = 3
MANIFEST = "_manifest.json"  # Arrow, and so pandas, passes over names that start with "_" or "."
BOUNDS, TOLERANCE = (0.0, 1.0), 0.1
SYNTHETIC = "synthetic"  # the family, source and track of generated tables
MAX_SHARDS = 10_000_000

Count = Annotated[int, Field(ge=1, le=MAX_COUNT)]
Share = Annotated[float, Field(ge=0, le=1)]


class _ManifestPart(BaseModel):
    # A bound on length also makes pydantic refuse text that has no UTF-8 form.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_min_length=0)


class TaskEntry(_ManifestPart):
    """A catalog task as it was swept. Each rule is ``(factor, ((guard, level), ...))``."""

    name: str
    family: str
    source: str
    track: str
    n_factors: Count
    digest: str
    rules: tuple[tuple[int, tuple[tuple[int, int], ...]], ...] = ()
    bounded: bool = True
    """Whether its estimates were clipped to the sweep's ``bounds``."""
    cells: int | None = None
    """The size of its space, if it has one and so no anchors; 0 if that is too large to count."""


class SyntheticEntry(_ManifestPart):
    """Generated tables as they were swept. ``digest`` changes if the generator does."""

    count: Count
    n_factors: Count
    kind: str
    rng: int
    digest: str

    @property
    def generator(self) -> Synthetic | None:
        """What draws these tables, unless this release would draw others."""
        with suppress(ValueError):  # A later release may have drawn them.
            today = Synthetic(self.count, self.n_factors, self.kind, self.rng)
            return today if digest(today) == self.digest else None
        return None


class Grid(_ManifestPart):
    """Every combination of some tables, methods, budgets and the seeds 0 to ``seeds - 1``.

    The tables are the named ``tasks``, which share a track, a space, rules and bounds, or generated
    ones. Where the sweep has ``shares``, ``budgets`` holds the runs that each gives here.
    """

    tasks: tuple[str, ...]
    tables: Count
    methods: tuple[str, ...] = Field(min_length=1)
    budgets: tuple[int, ...] = Field(min_length=1)
    seeds: Count
    tables_per_shard: Count
    seeds_per_shard: Count
    noise: float = Field(default=0.0, ge=0)

    @property
    def rows(self) -> int:
        return self.tables * len(self.methods) * len(self.budgets) * self.seeds

    @property
    def seed_blocks(self) -> int:
        """How many shards share each range of tables."""
        return len(range(0, self.seeds, self.seeds_per_shard))

    @property
    def shard_count(self) -> int:
        return len(range(0, self.tables, self.tables_per_shard)) * self.seed_blocks


class Shard(NamedTuple):
    """The part of a grid that one job computes and one file holds."""

    number: int
    grid: Grid
    tables: range
    seeds: range

    @property
    def rows(self) -> int:
        return len(self.tables) * len(self.grid.methods) * len(self.grid.budgets) * len(self.seeds)

    @property
    def name(self) -> str:
        return f"shard-{self.number:07d}.parquet"


class Manifest(_ManifestPart):
    """The settings of a sweep, and the versions that began it.

    ``shares`` are the budgets as parts of each table, if they were given so. ``version`` is that
    of the folder on disk, which its shards carry. The other fields are today's in any version.
    """

    format: Literal["wwb-sweep"] = "wwb-sweep"
    version: Literal[1, 2, 3] = 3
    scorer: int
    versions: dict[str, str]
    bounds: tuple[float, float] = BOUNDS
    tolerance: float = TOLERANCE
    purchases: bool
    synthetic: SyntheticEntry | None
    grids: tuple[Grid, ...] = Field(min_length=1)
    tasks: tuple[TaskEntry, ...]
    shares: tuple[Share, ...] = ()
    goal: Literal["effects", "max", "min"] = "effects"
    batch: Count = 1
    intervals: Share | None = None
    timed: bool = False
    identities: dict[str, Identity]
    """What the method of each name really was."""
    lacks: tuple[str, ...] = Field(default=(), exclude=True)
    """From a migration: the scores of today that its shards do not have."""
    scored_with: str = Field(default="", exclude=True)
    """From a migration: how its scores differ from today's under the same scorer."""

    @model_validator(mode="after")
    def _check_grids(self) -> Self:
        known = {task.name for task in self.tasks}
        for grid in self.grids:
            tables = self.synthetic.count if self.synthetic else len(grid.tasks)
            if grid.tables != tables or not known.issuperset(grid.tasks):
                raise ValueError("a grid does not match the tasks")
            if self.shares and len(grid.budgets) != len(self.shares):
                raise ValueError("a grid does not have a budget for each share")
            if not self.identities.keys() >= set(grid.methods):
                raise ValueError("a method has no identity")
        if self.shard_count > MAX_SHARDS:
            raise ValueError(f"it has more than {MAX_SHARDS:,} shards")
        return self

    @property
    def rows(self) -> int:
        """How many rows the finished sweep has."""
        return sum(grid.rows for grid in self.grids)

    @property
    def shard_count(self) -> int:
        return sum(grid.shard_count for grid in self.grids)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for grid in self.grids for method in grid.methods))

    @property
    def noises(self) -> list[float]:
        return sorted({grid.noise for grid in self.grids})

    @property
    def scoring(self) -> str:
        """The scorer's version, and whatever else sets these scores apart from today's."""
        tolerance = f" at tolerance {self.tolerance}" * (self.tolerance != TOLERANCE)
        bounds = f" within {self.bounds}" * (self.bounds != BOUNDS)
        return f"{self.scorer}{tolerance}{bounds} {self.scored_with}".strip()

    def shards(self, numbers: Iterable[int] | None = None) -> Iterator[Shard]:
        """Yield every shard in order, or those of ``numbers`` that the sweep has."""
        *firsts, end = accumulate((grid.shard_count for grid in self.grids), initial=0)
        for number in range(end) if numbers is None else (n for n in numbers if n < end):
            grid = self.grids[place := bisect(firsts, number) - 1]
            row, column = divmod(number - firsts[place], grid.seed_blocks)
            tables = range(grid.tables)[row * grid.tables_per_shard :][: grid.tables_per_shard]
            seeds = range(grid.seeds)[column * grid.seeds_per_shard :][: grid.seeds_per_shard]
            yield Shard(number, grid, tables, seeds)

    def differences(self, other: "Manifest") -> list[str]:
        """Name each setting that ``other`` changes. Order and the cut into shards do not count."""
        mine, theirs = self.settings(), other.settings()
        changed = [
            f"{name} ({_show(mine[name], theirs[name])} there, "
            f"{_show(theirs[name], mine[name])} now)"
            for name in mine
            if mine[name] != theirs[name]
        ]
        if changed:
            return changed
        if altered := set(self.tasks) ^ set(other.tasks):
            same_tables = {t.digest for t in self.tasks} == {t.digest for t in other.tasks}
            clipping = same_tables and len({task.bounded for task in altered}) > 1
            what = "clipping to [0, 1]" if clipping else "contents"
            return [f"the {what} of {_show({task.name for task in altered}, set())}"]
        if self._cells() != other._cells():
            return ["which methods, budgets and seeds each task gets"]
        return []

    def settings(self) -> dict[str, object]:
        """Return what a user chose, by name. Where the order does not count, it is a set."""
        return {
            "tasks": {task.name for task in self.tasks},
            "synthetic tables": self.synthetic and self.synthetic.model_dump(exclude={"digest"}),
            "methods": set(self.methods),
            "budgets": {f"{100 * share:.12g}%" for share in self.shares}
            or {budget for grid in self.grids for budget in grid.budgets},
            "seeds": max(grid.seeds for grid in self.grids),
            "noise": set(self.noises),
            **self.model_dump(
                include={"purchases", "bounds", "tolerance", "goal", "batch", "intervals", "timed"}
            ),
        }

    def _cells(self) -> set[object]:
        return {
            (task, method, grid.budgets, grid.seeds, grid.noise)
            for grid in self.grids
            for task, method in product(grid.tasks or [SYNTHETIC], grid.methods)
        }


def _show(value: object, other: object) -> str:
    if isinstance(value, set) and isinstance(other, set):
        # Of a long list, show first what the other side lacks.
        items = [*sorted(value - other), *sorted(value & other)]
        return first_few(items, 6, " ") or "none"
    return "none" if value is None else str(value)
