"""What the structured model believes after some measurements, with its uncertainty."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._checks import (
    MAX_MEASUREMENTS,
    Floats,
    Runs,
    Seed,
    as_factor_count,
    as_integer,
    as_number,
    as_seed,
    check_size,
)
from wwbcore._methods.evidence import evidence_of
from wwbcore._methods.structured.fitted import StructuredFit, quantiles
from wwbcore._methods.structured.method import MAX_MASK_FACTORS, StructuredPart
from wwbcore._space.cube import is_cube, two_level_space
from wwbcore._space.masks import as_masks, as_measurements
from wwbcore._space.rules import Rule, as_rules
from wwbcore._space.runs import as_runs
from wwbcore._space.space import Space
from wwbcore._tables.effects import main_effects, pair_interactions

# Summaries rest on this many drawn tables, or on as many as hold _DRAWN_CELLS values.
_DRAWS = 4096
_DRAWN_CELLS = 2**24
_LEAST_DRAWS = 64


class Interval(NamedTuple):
    """Estimates, and the ends of their central credible intervals; all have one shape."""

    estimate: Floats
    low: Floats
    high: Floats


class Posterior:
    """The structured model fitted to measurements, as ``posterior`` returns it.

    It never changes, so threads may share it. Members that list the cells, in C order, are worked
    out when they are first read, and refuse a space with more than 2**20 of them.
    """

    def __init__(self, fit: StructuredFit, on_masks: bool) -> None:
        self._fit, self._space, self._on_masks = fit, fit.space, on_masks

    def predict(self, runs: ArrayLike, level: float = 0.9, noisy: bool = True) -> Interval:
        """Estimate some runs, in a space of any size.

        Parameters
        ----------
        runs : array
            Masks if ``posterior`` was given a number of factors, and otherwise rows of level codes.
        level : float
            The probability of the intervals.
        noisy : bool
            Whether an interval is for the value that a new run would give, or for its mean.
        """
        level, space = as_level(level), self._space
        if self._on_masks:
            runs = space.at(as_masks(runs, space.n_factors))
        checked = as_runs(runs, space.levels)
        rows = checked.reshape(-1, space.n_factors)
        parts = self._fit.predict(rows), *self._fit.interval(rows, level, bool(noisy))
        return Interval(*(part.reshape(checked.shape[:-1]) for part in parts))

    @cached_property
    def table(self) -> Floats:
        """The estimate of every cell. Unlike ``fit``, it takes the noise out of measured ones."""
        return self._fit.predict(self._cells)

    def sample(self, count: int) -> Floats:
        """Draw noise-free tables, as ``(count, cells)``. The same count gives the same tables."""
        count = as_integer(count, "count")
        check_size(count * len(self._cells), "the sample")
        return self._fit.draws(self._cells, count)

    def cells(self, level: float = 0.9) -> Interval:
        """Return the value of each cell.

        Where no run was repeated, noise cannot be told from a run's own deviation, so the
        intervals of unmeasured runs allow for it. That goes for conditional effects too.
        """
        ends = self._fit.interval(self._cells, as_level(level), self._fit.unexplained(self._cells))
        return Interval(self.table.copy(), *ends)

    def conditional_effects(self, level: float = 0.9) -> Interval:
        """Return each two-level factor's effect in each background, as ``(d, 2**(d - 1))``."""
        self._need_two_levels("conditional_effects")
        by_factor = [
            self._interval(_effects_of(factor), self._cell_draws, level)
            for factor in range(self._space.n_factors)
        ]
        return Interval(*np.stack(by_factor, axis=1))

    def main_effects(self, level: float = 0.9) -> Interval:
        """Return each two-level factor's mean effect, as ``(d,)``."""
        self._need_two_levels("main_effects")
        return self._interval(main_effects, self._draws, level)

    def pair_interactions(self, level: float = 0.9) -> Interval:
        """Return each pair of two-level factors' mean interaction, as ``(d * (d - 1) // 2,)``."""
        self._need_two_levels("pair_interactions")
        return self._interval(pair_interactions, self._draws, level)

    def best_probabilities(self, minimize: bool = False) -> Floats:
        """Return each cell's probability of being the best. Cells that tie share it."""
        draws = self._draws * (np.sign(self._fit.range) * (-1 if minimize else 1))
        best = draws == draws.max(axis=1, keepdims=True)
        return np.divide(best, best.sum(axis=1, keepdims=True), out=draws).mean(axis=0)

    @cached_property
    def std(self) -> Floats:
        """Each cell's standard deviation, in the sense of ``cells``."""
        return self._fit.std(self._cells)

    @cached_property
    def relevance(self) -> Floats:
        """Each factor's share of all absolute conditional effects; zeros if all values agree."""
        return self._fit.relevance

    @cached_property
    def rule_probabilities(self) -> Floats:
        """Entry ``[factor, guard, level]`` is the probability of ``Rule(factor, {guard: level})``.

        That is: the factor does nothing while the guard has that level, and something otherwise.
        Levels that a guard does not have hold 0.
        """
        return self._fit.rule_probabilities

    @cached_property
    def noise(self) -> float:
        """The standard deviation of one measurement. Without repeats, the unexplained scatter."""
        return self._fit.noise

    @cached_property
    def held_out(self) -> Floats:
        """Each measurement, predicted without its run. The kernels are not learned again."""
        return self._fit.held_out()

    @cached_property
    def _cells(self) -> Runs:
        space = self._space
        if space.size > 2**MAX_MASK_FACTORS:
            raise ValueError(
                f"a posterior lists at most {2**MAX_MASK_FACTORS:,} cells, and this space has "
                f"{space.size:.3g}: use predict on the runs that you need"
            )
        return np.indices(space.levels).reshape(space.n_factors, -1).T

    @cached_property
    def _draws(self) -> NDArray[np.float32]:
        return self._fit.scaled_draws(self._cells, self._draw_count)

    @cached_property
    def _cell_draws(self) -> NDArray[np.float32]:
        noisy = self._fit.unexplained(self._cells)
        return (
            self._fit.scaled_draws(self._cells, self._draw_count, noisy)
            if noisy.any()
            else self._draws
        )

    @property
    def _draw_count(self) -> int:
        return max(min(_DRAWS, _DRAWN_CELLS // self._space.size), _LEAST_DRAWS)

    def _need_two_levels(self, name: str) -> None:
        if not is_cube(self._space, self._space.n_factors):
            raise ValueError(f"{name} needs two levels for every factor: use predict or sample")

    def _interval(
        self, measure: Callable[[Any], Floats], draws: NDArray[np.float32], level: float
    ) -> Interval:
        level = as_level(level)
        # An estimate may pass the largest value that a table can hold, so it is measured to scale.
        scaled = (self.table - self._fit.origin) / (self._fit.range or 1)
        estimate = measure(scaled[None])[0] * self._fit.range
        ends = quantiles(measure(draws).T, [(1 - level) / 2, (1 + level) / 2])
        ends = np.vstack([ends * self._fit.range, estimate])
        return Interval(estimate, ends.min(axis=0), ends.max(axis=0))


def as_level(level: Any) -> float:
    checked = as_number(level, "level")
    if not 0 < checked < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9, got {checked:g}")
    return checked


def _effects_of(factor: int) -> Callable[[Floats], Floats]:
    """One factor at a time, since all effects of all draws would not fit in memory."""

    def effects(tables: Floats) -> Floats:
        halves = tables.reshape(len(tables), 2**factor, 2, -1)
        return (halves[:, :, 1] - halves[:, :, 0]).reshape(len(tables), -1)

    return effects


def posterior(
    masks: ArrayLike,
    values: ArrayLike,
    n_factors: int | Space,
    *,
    rules: Iterable[Rule] = (),
    rng: Seed = 0,
) -> Posterior:
    """Fit the structured model to any measurements. Runs may repeat, and values may be noisy.

    Parameters
    ----------
    masks : array
        Masks, as integers or text. With a ``Space``, rows of level codes.
    values : array
        One value for each of them; 2,048 at most.
    n_factors : int or Space
        The number of two-level factors, up to 20, or any space.
    rules : list of Rule
        When a factor changes nothing. A space brings its own.
    rng : int or Generator
        The seed.

    Examples
    --------
    >>> fitted = posterior(range(8), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], 3)
    >>> fitted.main_effects().estimate.round(1)
    array([4., 2., 1.])
    """
    if isinstance(n_factors, Space):
        space, runs = n_factors, masks
        if added := as_rules(rules, space.levels):
            space = Space(space.levels, space.ordered, space.rules + added, space.forbidden)
    else:
        d = as_factor_count(n_factors)
        if d > MAX_MASK_FACTORS:
            raise ValueError(
                f"structured takes masks of at most {MAX_MASK_FACTORS} factors, got {d}: "
                "give a Space and rows of level codes"
            )
        checked, values = as_measurements(masks, values, d)
        space = two_level_space(d, as_rules(rules, (2,) * d))
        runs = space.at(checked)
    evidence = evidence_of(space, runs, values)
    if not evidence.values.size:
        raise ValueError("nothing has been measured, so there is nothing to predict from")
    if (count := len(evidence.values)) > MAX_MEASUREMENTS:
        raise ValueError(f"one fit takes at most {MAX_MEASUREMENTS:,} measurements, not {count:,}")
    state = StructuredPart().start(space, as_seed(rng))
    state.observe(evidence)
    return Posterior(state.fitted(), on_masks=not isinstance(n_factors, Space))
