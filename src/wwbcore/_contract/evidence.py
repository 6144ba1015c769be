"""All that a method is shown."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import MAX_FACTORS, Flags, Floats, Masks, Runs, as_values
from wwbcore._space.cube import Cube
from wwbcore._space.rules import mean_by_mask
from wwbcore._space.runs import first_of_each, keys_of, matching
from wwbcore._space.space import Space

Goal: TypeAlias = Literal["effects", "max", "min"]

PER_RUN = ("runs", "values", "blocks", "counts", "variances")
_SPARE_DRAWS = 1024  # since rules and forbidden combinations rule some out
_LIKELY = 0.7  # as a share of the best chance
_ROUNDING = 1e-9  # repeats within this share of the values' range agree


def as_goal(goal: Any) -> Goal:
    if goal not in get_args(Goal):
        raise ValueError(f"goal must be 'effects', 'max' or 'min', got {goal!r:.60}")
    return goal


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a method knows: the runs so far and what became of them, and nothing else.

    Under rules, each run stands for its class. A function that is declared ``batched`` gets arrays
    with a leading axis of episodes. It is frozen: `dataclasses.replace` makes an altered copy.
    """

    space: Space
    runs: Runs
    """The runs that gave a value, in order, as a row each."""
    values: Floats
    pending_runs: Runs
    """The runs that are under way."""
    failed_runs: Runs
    """The runs that gave no value, once for each failure."""
    seed: int = 0
    budget: int | None = None
    """The purchases left, this one included, for a design that declares ``reads_budget``."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """Where the values are known to lie."""
    goal: Goal = "effects"
    """To learn the effects, or to find the highest or the lowest value."""
    blocks: Masks | None = None
    """Where there are any, a number for each run's seed, fold or day, which shifts its value."""
    counts: Masks | None = None
    """Where values are means, how many repeats went into each."""
    variances: Floats | None = None
    """Where it is known, the variance of each value."""
    repeatable: bool = False
    """Measurements are known to have noise, so a design may also buy a run that it has."""
    margins: Floats | None = None
    """Under requirements, by how much each run met each one: below 0 if not, NaN if unknown."""
    fixed: tuple[tuple[int, float], ...] = ()
    """Factors that new runs must hold, each with its entry."""
    feasibility: Callable[[Runs], Floats] | None = None
    """Once there are failures or margins, a design is given the chance that each of some runs
    gives a value and meets every requirement."""

    @classmethod
    def of(
        cls,
        space: Space,
        runs: ArrayLike,
        values: ArrayLike,
        *,
        pending_runs: ArrayLike = (),
        failed_runs: ArrayLike = (),
        **fields: Any,
    ) -> Evidence:
        """Check runs and what is known of each. Any other field may be given by name.

        >>> known = Evidence.of(Space([2, 3]), [[0, 2], [1, 0]], [0.5, 0.7], failed_runs=[[1, 1]])
        >>> known.candidates
        array([0, 1, 5])
        """
        lowest, fields = space.canonical(runs), {**fields, "values": values}
        for name in PER_RUN[1:]:
            if fields.get(name) is None and name != "values":
                continue
            column = as_values(fields[name], "measured values" if name == "values" else name)
            if lowest.ndim != 2 or column.shape != lowest.shape[:1]:
                shapes = f"{lowest.shape} and {column.shape}"
                raise ValueError(f"each run needs one of the {name}, got shapes {shapes}")
            fields[name] = column.astype(np.int64 if name in ("blocks", "counts") else float)
        for name, others in [("pending_runs", pending_runs), ("failed_runs", failed_runs)]:
            fields[name] = space.canonical(others).reshape(-1, space.n_factors)
        return cls(space, lowest, **fields)

    @property
    def n_factors(self) -> int:
        """The number of factors."""
        return self.space.n_factors

    @cached_property
    def masks(self) -> Masks:
        """Each measured run's place in the table. On two levels, that is its mask."""
        return self.space._index(self.runs)

    @cached_property
    def pending(self) -> Masks:
        """The same for the runs that are under way."""
        return self.space._index(self.pending_runs)

    @cached_property
    def candidates(self) -> Masks:
        """The places that can still be bought, ascending. In a large space, use ``sample``."""
        space = self.space
        space._check_listable(2**MAX_FACTORS)
        if self._cube:
            return np.flatnonzero(self._cube.open_masks(self._taken))
        return np.sort(space._index(space._canonical(self.sample(space.size))))

    @cached_property
    def rng(self) -> np.random.Generator:
        """A generator that follows from the seed and the number of runs so far."""
        return np.random.default_rng([self.seed, self.taken_runs.shape[-2]])

    @cached_property
    def taken_runs(self) -> Runs:
        """The runs that are measured, have failed or are under way."""
        return np.concatenate([self.runs, self.failed_runs, self.pending_runs], axis=-2)

    def sample(self, count: int, rng: np.random.Generator | None = None) -> Runs:
        """Draw ``count`` runs that can be bought, or all that are left. The default is ``rng``."""
        space, random, taken = self.space, rng or self.rng, self.taken_runs
        if not self.fixed:
            return space.sample(count, random, taken)
        free = [place for place in range(space.n_factors) if place not in dict(self.fixed)]
        runs = np.zeros((1, space.n_factors), taken.dtype)
        if free:
            enough = 4 * min(count, space.size) + len(taken) + _SPARE_DRAWS
            drawn = Space([space.factors[place] for place in free]).sample(enough, random)
            runs = runs.repeat(len(drawn), axis=0)
            runs[:, free] = random.permutation(drawn)
        runs = self._holding(runs)
        lowest = self._holding(space._canonical(runs))
        return self._purchasable(np.vstack([lowest, runs]))[:count]

    def purchasable(self, runs: ArrayLike) -> Runs:
        """Keep the runs that can be bought: the first of each class, if it is allowed and new."""
        return self._purchasable(self.space._checked(runs).reshape(-1, self.n_factors))

    def likely(self, runs: Runs, least: int) -> Runs:
        """Keep the runs that are likely to be feasible, or else the ``least`` likeliest."""
        if self.feasibility is None or len(runs) <= least:
            return runs
        chances = self.feasibility(self.space._canonical(runs))
        return runs[chances >= min(np.sort(chances)[-least], _LIKELY * chances.max())]

    @cached_property
    def feasible(self) -> Flags:
        """Whether each measured run met every requirement."""
        if self.margins is None:
            return np.ones(len(self.values), dtype=bool)
        return np.asarray((self.margins >= 0).all(axis=1))

    @cached_property
    def noisy(self) -> bool:
        """Whether values show noise: repeats disagree, they are means, or they lie in blocks."""
        if self.repeatable or (self.blocks is not None and np.ptp(self.blocks) > 0):
            return True
        scatter = np.abs(self.values - self._cells[1][self._cell_of(self.runs)]).max()
        if self.variances is not None:
            noisy_means = bool(self.variances.any())
        else:
            noisy_means = self.counts is not None and self.counts.max() > 1
        return bool(noisy_means or scatter > _ROUNDING * np.ptp(self.values))

    @property
    def _cube(self) -> Cube | None:
        """The space's masks, where any of them that is open may be bought."""
        return None if self.fixed else self.space._cube

    @cached_property
    def _taken(self) -> Masks:
        """The places of ``taken_runs``."""
        return self.space._index(self.taken_runs)

    def _purchasable(self, runs: Runs) -> Runs:
        if self.fixed or self.space.forbidden:
            runs = runs[self.space._allows(runs) & matching(runs, self.fixed)]
        return runs.take(first_of_each(self.space._canonical(runs), self.taken_runs), axis=0)

    def _holding(self, runs: Runs) -> Runs:
        """Put the fixed factors at their entries, in runs that may be overwritten."""
        for factor, entry in self.fixed:
            runs[:, factor] = entry
        return runs

    def _extends(self, earlier: Evidence) -> bool:
        """Tell whether this begins with all the measurements of ``earlier``."""
        if (self.seed, self.space) != (earlier.seed, earlier.space):
            return False
        for name in PER_RUN:
            now, before = getattr(self, name), getattr(earlier, name)
            if (now is None) != (before is None):
                return False
            if now is not None and now[: len(before)].tobytes() != before.tobytes():
                return False
        return True

    def _standardized(self, values: Floats) -> Floats:
        """Return values on the scale where the measured ones run from 0 to 1."""
        return (values - self.values.min()) / self._unit

    @cached_property
    def _unit(self) -> float:
        return float(np.ptp(self.values)) or 1.0

    def _measured(self, runs: Runs) -> Flags:
        return self._cells[0][self._cell_of(runs)] == keys_of(runs)

    def _cell_of(self, runs: Runs) -> Masks:
        keys = self._cells[0]
        return np.searchsorted(keys, keys_of(runs)).clip(max=len(keys) - 1)

    @cached_property
    def _cells(self) -> tuple[Any, Floats]:
        """The keys of the distinct runs, ascending, and the mean value of each."""
        return mean_by_mask(keys_of(self.runs), self.values)
