"""What the structured model believes after some measurements, with its uncertainty."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._backends import backend
from wwbcore._checks import (
    Floats,
    Masks,
    Seed,
    as_factor_count,
    as_integer,
    as_number,
    as_seed,
    check_size,
)
from wwbcore._methods.structured.particles import Measurements, Particles
from wwbcore._methods.structured.settings import MAX_FACTORS, settings
from wwbcore._space.cube import Cube, cube_of, two_level_space
from wwbcore._space.masks import as_measurements
from wwbcore._space.rules import Rule, as_rules
from wwbcore._tables.effects import main_effects, pair_interactions

# Summaries rest on this many drawn tables, or on as many as hold _DRAWN_CELLS values.
_DRAWS = 4096
_DRAWN_CELLS = 2**24
_CHUNK_CELLS = 2**20  # bounds the work space of one group of particles


class Interval(NamedTuple):
    """Estimates, and the ends of their central credible intervals; all have one shape."""

    estimate: Floats
    low: Floats
    high: Floats


class Posterior:
    """The structured model fitted to measurements, as ``posterior`` returns it."""

    table: Floats
    """The estimate of every mask. Unlike ``fit``, it takes the noise out of measured ones too."""

    def __init__(self, space: Cube, masks: Masks, values: Floats, seed: int) -> None:
        d = self._d = space.n_factors
        self._seed, self._classes = seed, space.canonical(np.arange(space.size))
        self._data = Measurements(masks, values, settings(d).resolution)
        found = backend().structured_particles(d, settings(d), masks, values, seed)
        self._count = len(found)
        step = max(1, _CHUNK_CELLS // max(space.size, len(self._data.masks) ** 2))
        self._groups = [
            Particles(found[i : i + step], d, self._data) for i in range(0, len(found), step)
        ]
        self._centre = self._median(lambda group: group.medians(self._classes))
        self.table = self._in_units(self._centre)

    def sample(self, count: int) -> Floats:
        """Draw noise-free tables, as ``(count, 2**d)``. The same count gives the same tables."""
        count = as_integer(count, "count")
        check_size(count << self._d, "the sample")
        tables = self._draw(count)
        tables *= self._data.range
        tables += self._data.origin
        return tables

    def cells(self, level: float = 0.9) -> Interval:
        """Return the value of each mask, as ``(2**d,)``.

        Where no mask was repeated, noise cannot be told from a mask's own deviation, so the
        intervals of unmeasured masks allow for it. That goes for conditional effects too.
        """
        parts = self._interval(lambda tables: tables, self._cell_draws, level)
        return Interval(*(part + self._data.origin for part in parts))

    def conditional_effects(self, level: float = 0.9) -> Interval:
        """Return each factor's effect in each background, as ``(d, 2**(d - 1))``."""
        by_factor = [
            self._interval(_effects_of(factor), self._cell_draws, level)
            for factor in range(self._d)
        ]
        return Interval(*np.stack(by_factor, axis=1))

    def main_effects(self, level: float = 0.9) -> Interval:
        """Return each factor's mean effect, as ``(d,)``."""
        return self._interval(main_effects, self._draws, level)

    def pair_interactions(self, level: float = 0.9) -> Interval:
        """Return each pair's mean interaction, as ``(d * (d - 1) // 2,)``."""
        return self._interval(pair_interactions, self._draws, level)

    def best_probabilities(self, minimize: bool = False) -> Floats:
        """Return each mask's probability of being the best. Masks that tie share it."""
        draws = self._draws * (np.sign(self._data.range) * (-1 if minimize else 1))
        best = draws == draws.max(axis=1, keepdims=True)
        return np.divide(best, best.sum(axis=1, keepdims=True), out=draws).mean(axis=0)

    @cached_property
    def std(self) -> Floats:
        """Each mask's standard deviation, in the sense of ``cells``."""
        return self._cell_draws.std(axis=0) * abs(self._data.range)

    @cached_property
    def relevance(self) -> Floats:
        """Each factor's share of all absolute conditional effects; zeros if all values agree."""
        if self._data.range == 0:
            return np.zeros(self._d)
        sizes = np.array([abs(_effects_of(i)(self._draws)).mean(axis=1) for i in range(self._d)])
        totals = sizes.sum(axis=0)
        return np.divide(sizes, totals, out=sizes, where=totals > 0).mean(axis=1)

    @cached_property
    def rule_probabilities(self) -> Floats:
        """Entry ``[factor, guard, level]`` is the probability of ``Rule(factor, {guard: level})``.

        That is: the factor does nothing while the guard has that level, and something otherwise.
        """
        masks, bits = np.arange(2**self._d), 1 << np.arange(self._d)[::-1]
        votes = np.zeros((self._d, self._d, 2))
        for group in self._groups:
            settled = group.settle(self._classes)
            for factor, bit in enumerate(bits):
                active = settled != settled[..., masks ^ bit]
                ever_on = np.bitwise_or.reduce(masks * active, axis=2) & bits > 0
                ever_off = np.bitwise_or.reduce(~masks * active, axis=2) & bits > 0
                votes[factor, :, 0] += (ever_on & ~ever_off).sum(axis=0)
                votes[factor, :, 1] += (ever_off & ~ever_on).sum(axis=0)
        return votes / self._count

    @cached_property
    def noise(self) -> float:
        """The standard deviation of one measurement. Without repeats, the unexplained scatter."""
        return float(self._median(Particles.noises)) * abs(self._data.range)

    @cached_property
    def held_out(self) -> Floats:
        """Each measurement, predicted without its mask. The kernels are not learned again."""
        return self._in_units(self._median(Particles.held_out)[self._data.group])

    def _median(self, by_particle: Callable[[Particles], Floats]) -> Floats:
        return np.median(np.concatenate([by_particle(group) for group in self._groups]), axis=0)

    def _in_units(self, scaled: Floats) -> Floats:
        return self._data.origin + self._data.range * scaled

    @cached_property
    def _draws(self) -> Floats:
        return self._draw(min(_DRAWS, _DRAWN_CELLS >> self._d))

    @cached_property
    def _cell_draws(self) -> Floats:
        if self._data.repeated:
            return self._draws
        return self._draw(min(_DRAWS, _DRAWN_CELLS >> self._d), noisy=True)

    def _draw(self, count: int, noisy: bool = False) -> Floats:
        random = np.random.default_rng(self._seed)
        tables = np.empty((count, 2**self._d))
        # Every particle makes as many draws; a shuffle says where each goes, or that it is spare.
        each = -(-count // self._count)
        places, used = random.permutation(each * self._count), 0
        for group in self._groups:
            step = max(1, _CHUNK_CELLS // group.count >> self._d)
            for first in range(0, each, step):
                drawn = group.draw(self._classes, min(step, each - first), noisy, random)
                rows = places[used : used + len(drawn)]
                tables[rows[rows < count]] = drawn[rows < count]
                used += len(drawn)
        return tables

    def _interval(
        self, measure: Callable[[Floats], Floats], draws: Floats, level: float
    ) -> Interval:
        level = as_number(level, "level")
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9, got {level:g}")
        estimate = measure(self._centre[None])[0] * self._data.range
        ends = np.quantile(measure(draws), [(1 - level) / 2, (1 + level) / 2], axis=0)
        ends = np.vstack([ends * self._data.range, estimate])
        return Interval(estimate, ends.min(axis=0), ends.max(axis=0))


def _effects_of(factor: int) -> Callable[[Floats], Floats]:
    """One factor at a time, since all effects of all draws would not fit in memory."""

    def effects(tables: Floats) -> Floats:
        halves = tables.reshape(len(tables), 2**factor, 2, -1)
        return (halves[:, :, 1] - halves[:, :, 0]).reshape(len(tables), -1)

    return effects


def posterior(
    masks: ArrayLike,
    values: ArrayLike,
    n_factors: int,
    *,
    rules: Iterable[Rule] = (),
    rng: Seed = 0,
) -> Posterior:
    """Fit the structured model to any measurements. Masks may repeat, and values may be noisy.

    >>> fitted = posterior(range(8), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], 3)
    >>> fitted.main_effects().estimate.round(1)
    array([4., 2., 1.])
    """
    d = as_factor_count(n_factors)
    if d > MAX_FACTORS:
        raise ValueError(f"structured takes at most {MAX_FACTORS} factors, got {d}")
    checked, measured = as_measurements(masks, values, d)
    if not checked.size:
        raise ValueError("nothing has been measured, so there is nothing to predict from")
    space = cube_of(two_level_space(d, as_rules(rules, d)))
    return Posterior(space, space.canonical(checked), measured, as_seed(rng))
