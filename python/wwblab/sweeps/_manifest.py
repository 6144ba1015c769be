"""The manifest: what a sweep runs, and how that is cut into shards."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wwblab._files import read_json
from wwblab._stored import check_format, validate
from wwblab._text import first_few
from wwblab.sweeps._identity import Identity, identity_in_version_1

MANIFEST = "_manifest.json"  # Arrow, and so pandas, passes over names that start with "_" or "."
VERSION = 2
SYNTHETIC = "synthetic"  # the family, source and track of generated tables
MAX_SHARDS = 10_000_000

Count = Annotated[int, Field(ge=1, le=2**53)]
Share = Annotated[float, Field(ge=0, le=1)]
_SINCE_VERSION_2: dict[str, Any] = {
    "noise": True,
    "shares": True,
    "identities": True,
    "tasks": {"__all__": {"bounded"}},
}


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


class SyntheticEntry(_ManifestPart):
    """Generated tables as they were swept. ``digest`` changes if the generator does."""

    count: Count
    n_factors: Count
    kind: str
    rng: int
    digest: str


class Grid(_ManifestPart):
    """Every combination of some tables, methods, budgets and the seeds 0 to ``seeds - 1``.

    The tables are the named ``tasks``, which share a track, a size, rules and bounds, or generated
    ones. Where the sweep has ``shares``, ``budgets`` holds the runs that each gives here.
    """

    tasks: tuple[str, ...]
    tables: Count
    methods: tuple[str, ...] = Field(min_length=1)
    budgets: tuple[int, ...] = Field(min_length=1)
    seeds: Count
    tables_per_shard: Count
    seeds_per_shard: Count

    @property
    def rows(self) -> int:
        return self.tables * len(self.methods) * len(self.budgets) * self.seeds

    @property
    def seed_blocks(self) -> int:
        """How many shards share each stretch of tables."""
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

    ``shares`` are the budgets as parts of each table, if they were given so. Version 1 has no
    noise, shares or identities. It has ``definitions``: the ``repr`` of each method whose name
    alone does not say what it is. Its folders stay at version 1, since their shards hash it.
    """

    format: Literal["wwb-sweep"] = "wwb-sweep"
    version: Literal[1, 2] = 2
    scorer: int
    versions: dict[str, str]
    bounds: tuple[float, float]
    tolerance: float
    purchases: bool
    definitions: dict[str, str] = {}
    synthetic: SyntheticEntry | None
    grids: tuple[Grid, ...] = Field(min_length=1)
    tasks: tuple[TaskEntry, ...]
    noise: float = Field(default=0.0, ge=0)
    shares: tuple[Share, ...] = ()
    identities: dict[str, Identity] = {}

    @model_validator(mode="after")
    def _check_grids(self) -> Self:
        known = {task.name for task in self.tasks}
        for grid in self.grids:
            tables = self.synthetic.count if self.synthetic else len(grid.tasks)
            if grid.tables != tables or not known.issuperset(grid.tasks):
                raise ValueError("a grid does not match the tasks")
            if self.shares and len(grid.budgets) != len(self.shares):
                raise ValueError("a grid does not have a budget for each share")
            if self.version > 1 and not self.identities.keys() >= set(grid.methods):
                raise ValueError("a method has no identity")
        unbounded = not all(task.bounded for task in self.tasks)
        if self.version == 1 and (self.noise or self.shares or self.identities or unbounded):
            raise ValueError("it has settings that version 1 did not have")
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

    def identity(self, method: str) -> Identity:
        """Return what the method of this name really was."""
        if self.version == 1:
            return identity_in_version_1(method, self.definitions.get(method))
        return self.identities[method]

    def _fingerprint(self) -> str:
        """A hash of all that decides the rows of each shard. Every shard carries it.

        Shards on users' disks hold this hash of their version's fields, in their order. So a new
        field needs a new version, and must stay out of the hash of the earlier ones.
        """
        left_out = {"versions": True} | (_SINCE_VERSION_2 if self.version == 1 else {})
        return hashlib.sha256(self.model_dump_json(exclude=left_out).encode()).hexdigest()

    def shards(self, numbers: Iterable[int] | None = None) -> Iterator[Shard]:
        """Yield every shard in order, or those of the ascending ``numbers`` that the sweep has."""
        grids = iter(self.grids)
        grid, first = next(grids), 0
        for number in range(self.shard_count) if numbers is None else numbers:
            while number >= first + grid.shard_count:
                first += grid.shard_count
                if (following := next(grids, None)) is None:
                    return
                grid = following
            row, column = divmod(number - first, grid.seed_blocks)
            tables = range(grid.tables)[row * grid.tables_per_shard :][: grid.tables_per_shard]
            seeds = range(grid.seeds)[column * grid.seeds_per_shard :][: grid.seeds_per_shard]
            yield Shard(number, grid, tables, seeds)

    def _differences(self, other: "Manifest") -> list[str]:
        """Name each setting that ``other`` changes. Order and the cut into shards do not count."""
        mine, theirs = self._settings(), other._settings()
        changed = [
            f"{name} ({_show(mine[name], theirs[name])} there, "
            f"{_show(theirs[name], mine[name])} now)"
            for name in mine
            if mine[name] != theirs[name]
        ]
        if changed:
            return changed
        if altered := set(self.tasks) ^ set(other.tasks):
            clipping = len({(task.name, task.digest, task.bounded) for task in altered}) > len(
                {(task.name, task.digest) for task in altered}
            )
            what = "clipping to [0, 1]" if clipping else "contents"
            return [f"the {what} of {_show({task.name for task in altered}, set())}"]
        if redefined := {name for name in self.methods if not self._same_method(name, other)}:
            return [f"the definition of {_show(redefined, set())}"]
        if self.synthetic != other.synthetic:
            return ["the generator of the synthetic tables"]
        if self._cells() != other._cells():
            return ["which methods, budgets and seeds each task gets"]
        return []

    def _same_method(self, name: str, other: "Manifest") -> bool:
        if self.version == 1:
            return self.definitions.get(name) == other.definitions.get(name)
        return self.identities[name].digest == other.identities[name].digest

    def _settings(self) -> dict[str, object]:
        return {
            "tasks": {task.name for task in self.tasks},
            "synthetic tables": self.synthetic and self.synthetic.model_dump(exclude={"digest"}),
            "methods": set(self.methods),
            "budgets": {f"{100 * share:.12g}%" for share in self.shares}
            or {budget for grid in self.grids for budget in grid.budgets},
            "seeds": max(grid.seeds for grid in self.grids),
            "noise": self.noise,
            "purchases": self.purchases,
            "bounds": self.bounds,
            "tolerance": self.tolerance,
            "scorer": self.scorer,
        }

    def _cells(self) -> set[object]:
        return {
            (task, method, grid.budgets, grid.seeds)
            for grid in self.grids
            for task, method in product(grid.tasks or [SYNTHETIC], grid.methods)
        }


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest in ``folder``, refusing a damaged or a newer one."""
    path = folder / MANIFEST
    if not path.is_file():
        raise ValueError(f"{folder} is not a sweep folder: it has no {MANIFEST}")
    document = read_json(path)
    check_format(document, "wwb-sweep", VERSION, path)
    return validate(Manifest, document, f"{path} is damaged")


def _show(value: object, other: object) -> str:
    if isinstance(value, set) and isinstance(other, set):
        # Of a long list, show first what the other side lacks.
        items = [*sorted(value - other), *sorted(value & other)]
        return first_few(items, 6, " ") or "none"
    return "none" if value is None else str(value)
