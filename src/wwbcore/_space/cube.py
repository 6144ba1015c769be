"""Small two-level spaces, whose runs are masks and can all be listed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import MAX_FACTORS, Flags, Masks, Runs
from wwbcore._space.rules import Rule, representatives
from wwbcore._space.space import Space

# Ridge and GP designs weigh every candidate up to 12 factors, and a sample of this size above.
POOL_SIZE = 4096
_TABLE_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class Cube:
    """Every mask of a space, their classes, and which of them may be bought."""

    space: Space
    extra: frozenset[int] = field(default_factory=frozenset)  # masks that the pool must hold

    @property
    def n_factors(self) -> int:
        return self.space.n_factors

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.space.rules

    @property
    def size(self) -> int:
        return self.space.size

    @cached_property
    def representative(self) -> Masks:
        """Each mask's representative, or nothing where there are no rules."""
        return representatives(self.n_factors, self.rules) if self.rules else np.empty(0, np.int64)

    def canonical(self, masks: Any) -> Any:
        return self.representative[masks] if self.rules else masks

    @cached_property
    def allowed(self) -> Flags | None:
        """A flag for each mask, or None where all are allowed."""
        if isinstance(self.space, FlaggedSpace):
            return self.space.flags
        if not self.space.forbidden:
            return None
        allowed = np.ones(self.space.levels, dtype=bool)
        for pattern in map(dict, self.space.forbidden):
            allowed[tuple(pattern.get(i, slice(None)) for i in range(self.n_factors))] = False
        return allowed.ravel()

    @cached_property
    def classes(self) -> Masks:
        """The representatives, ascending."""
        masks = np.arange(self.size)
        return masks[self.canonical(masks) == masks]

    @cached_property
    def candidates(self) -> Masks:
        """The representatives of classes that have an allowed mask."""
        if self.allowed is None:
            return self.classes
        return np.unique(self.canonical(np.flatnonzero(self.allowed)))

    @cached_property
    def _candidate_flags(self) -> NDArray[np.uint8]:
        if not self.rules and self.allowed is None:
            return np.ones(self.size, dtype=np.uint8)
        flags = np.zeros(self.size, dtype=np.uint8)
        flags[self.candidates] = 1
        return flags

    def open_masks(self, *taken: Masks) -> NDArray[np.uint8]:
        """Return a byte for each mask, which is 1 for the candidates that are not taken."""
        still_open = self._candidate_flags.copy()
        for masks in taken:
            still_open[masks] = 0
        return still_open

    def allowed_runs(self, representatives: Iterable[int]) -> Runs:
        """Return the lowest allowed run of each class, which must have one."""
        allowed, masks = self.allowed, list(representatives)
        for i, mask in enumerate(masks):
            if allowed is not None and not allowed[mask]:
                masks[i] = int(np.argmax(allowed & (self.representative == mask)))
        return self.space._at(np.array(masks, np.int64))

    @property
    def sampled(self) -> bool:
        return self.size > POOL_SIZE

    @cached_property
    def pool(self) -> Masks:
        if not self.sampled:
            return self.classes
        # One fixed sample, so that these designs stay free of the seed.
        count = min(POOL_SIZE, len(self.candidates))
        sample = np.random.default_rng(0).choice(self.candidates, count, replace=False)
        return np.union1d(sample, [0, self.canonical(self.size - 1), *self.extra])

    def with_pool_holding(self, *taken: Masks) -> Cube:
        """Return this cube, or a wider one if its pool lacks any of the representatives."""
        missing = np.setdiff1d(np.hstack(taken), self.pool).tolist() if self.sampled else []
        return replace(self, extra=self.extra | set(missing)) if missing else self

    @cached_property
    def purchasable(self) -> int:
        """The number of classes that are left once the anchors are measured."""
        if self.canonical(self.size - 1) == 0:
            raise ValueError(
                "contradictory rules: they put the all-off and all-on anchors in one class"
            )
        return (len(self.classes) if self.rules else self.size) - 2


class FlaggedSpace(Space):
    """A two-level space with a flag for each mask that may be run."""

    flags: Flags

    def __init__(self, n_factors: int, rules: Iterable[Rule], flags: Flags) -> None:
        super().__init__((2,) * n_factors, rules=rules)
        object.__setattr__(self, "flags", flags)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def _allows(self, runs: Runs) -> Flags:
        return self.flags[self._index(runs)]

    def _draw(self, count: int, random: np.random.Generator) -> Runs:
        masks = np.flatnonzero(self.flags)
        return self.at(random.choice(masks, min(count, len(masks)), replace=False))


@lru_cache(maxsize=64)
def two_level_space(n_factors: int, rules: tuple[Rule, ...] = ()) -> Space:
    return Space((2,) * n_factors, rules=rules)


def is_cube(space: Space, max_factors: int = MAX_FACTORS) -> bool:
    """Tell whether a space has two levels throughout, and few enough factors to list its masks."""
    return space.size == 2**space.n_factors and space.n_factors <= max_factors


def cube_of(space: Space) -> Cube:
    """Return a space's cube. Small ones are kept, with what was compiled for them.

    A large one is shared only while somebody holds it, since its arrays may take hundreds of MB.
    """
    if space.size <= POOL_SIZE:
        return _kept_cube(space)
    return _held_cubes.setdefault(space, Cube(space))


_kept_cube = lru_cache(maxsize=32)(Cube)
_held_cubes: WeakValueDictionary[Space, Cube] = WeakValueDictionary()


def lowest_cells(space: Space) -> Masks:
    """Return, for each cell of a table, the place of the lowest cell of its class."""
    if is_cube(space) and space.rules:
        return cube_of(space).representative
    return at_every_cell(space, lambda runs: space.index(space.canonical(runs)))


def at_every_cell(space: Space, function: Callable[[Runs], NDArray[Any]]) -> NDArray[Any]:
    """Return a table of a function of runs. It is called on parts, which bounds the work space."""
    if space.size > 2**MAX_FACTORS:
        raise ValueError(
            f"a table holds at most {2**MAX_FACTORS:,} cells, and this space has {space.size:.3g}: "
            "predict the runs that you need"
        )
    parts = np.array_split(np.arange(space.size), -(-space.size // _TABLE_ROWS))
    return np.concatenate([function(space.at(part)) for part in parts])
