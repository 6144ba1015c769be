"""The one answer of every estimator."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._checks import Flags, Floats, Masks, Runs, as_integer, check_size
from wwbcore._contract.intervals import Interval, as_level, central, quantiles
from wwbcore._space.masks import as_masks
from wwbcore._space.panels import sampled_panel, whole_panel
from wwbcore._space.runs import first_of_each
from wwbcore._tables.effects import main_effects, pair_interactions

if TYPE_CHECKING:
    from wwbcore._contract.evidence import Evidence
    from wwbcore._space.space import Space

MAX_DRAWN_CELLS = 2**20
# Summaries of whole tables rest on this many draws, or on as many as hold _DRAWN_VALUES.
_TABLE_DRAWS, _LEAST_TABLE_DRAWS, _DRAWN_VALUES = 4096, 64, 2**24
_DRAWS = 256
# Relevance is read from every cell of a space up to this size, and else from a sample.
PROBED_CELLS = 2048


class Handover(NamedTuple):
    """How the caller who is handed a fit wrote its runs, and reads its predictions."""

    runs: Runs | None = None
    as_masks: bool = False
    anchors: int = 0
    level: float | None = None


class Fit(ABC):
    """What an estimator has learned from some evidence. It never changes, so threads may share it.

    **A measured run shows its measurement, unless the evidence shows noise** (``evidence.noisy``).
    Then it shows the estimate, like any other run. Estimates are for the mean block.

    To write your own, subclass this, set ``evidence``, and define ``means_at``. Define ``draws_at``
    too, or ``stds_at`` for independent normal errors, and every member that needs an uncertainty
    works. The methods that end in ``_at`` take checked runs as ``(m, d)``, each the lowest of its
    class.

    Members that list the cells, in C order, are worked out when they are first read.
    """

    evidence: Evidence
    """What it was fitted to."""
    _handover = Handover()

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence

    @abstractmethod
    def means_at(self, runs: Runs) -> Floats:
        """Return the estimator's own estimate of each run, free of noise, as ``(m,)``."""

    def draws_at(self, runs: Runs, count: int) -> Floats:
        """Draw noise-free values jointly, as ``(count, m)``. One call must give one result."""
        if type(self).stds_at is Fit.stds_at:
            raise ValueError("this estimator gives no standard deviation, intervals or draws")
        errors = np.random.default_rng(self.evidence.seed).standard_normal((count, len(runs)))
        return self.means_at(runs) + self.stds_at(runs) * errors

    def stds_at(self, runs: Runs) -> Floats:
        """Return each estimate's standard deviation. By default, it is that of the draws."""
        parts = np.array_split(runs, len(runs) // PROBED_CELLS + 1)
        scaled = [self._scaled_draws(part, _DRAWS).std(axis=0, dtype=float) for part in parts]
        return np.concatenate(scaled) * self.evidence._unit

    def intervals_at(self, runs: Runs, level: float, noisy: Flags | bool) -> tuple[Floats, Floats]:
        """Return central intervals, for a new value where ``noisy``; by default, normal ones."""
        stds = np.hypot(self.stds_at(runs), np.where(noisy, self.noise, 0))
        means, half_widths = self.means_at(runs), NormalDist().inv_cdf((1 + level) / 2) * stds
        return means - half_widths, means + half_widths

    @property
    def noise(self) -> float:
        """The standard deviation of one measurement. Without repeats, the unexplained scatter."""
        return 0.0

    @property
    def held_out(self) -> Floats | None:
        """Each measurement as the other runs predict it, if the estimator says."""
        return None

    @property
    def parameters(self) -> dict[str, Any]:
        """What the estimator chose or learned, such as a ridge's ``penalty``."""
        return {}

    @property
    def uncertain(self) -> bool:
        """Whether it gives standard deviations, intervals and draws."""
        return (type(self).draws_at, type(self).stds_at) != (Fit.draws_at, Fit.stds_at)

    @property
    def space(self) -> Space:
        """The factors and their rules."""
        return self.evidence.space

    @property
    def runs(self) -> Runs:
        """The measured runs, in order, as a row each."""
        return self.evidence.runs if self._handover.runs is None else self._handover.runs

    @property
    def masks(self) -> Masks:
        """The measured masks, in order. In any other space, each run's place in the table."""
        return self.space._index(self.runs)

    @property
    def values(self) -> Floats:
        """The measured values, in order."""
        return self.evidence.values.copy()

    @property
    def bought(self) -> int:
        """The number of measurements, less the anchors that ``explore`` measures for free."""
        return len(self.evidence.values) - self._handover.anchors

    def predict(
        self,
        runs: ArrayLike,
        level: float | None = None,
        noisy: bool = True,
        *,
        return_std: bool = False,
    ) -> Any:
        """Estimate some runs, in a space of any size.

        Parameters
        ----------
        runs : array
            Masks if the fit was given a number of factors, and otherwise rows.
        level : float
            Return an ``Interval`` of this probability. For a fit from ``posterior``, it is 0.9
            unless it is given.
        noisy : bool
            Whether that interval is for the value that a new run would give, or for its mean.
        return_std : bool
            Return the estimates and their standard deviations.
        """
        rows, shape = self._read(runs)
        level = self._handover.level if level is None else as_level(level)
        estimates = self._shown(rows, self.means_at(rows)) if len(rows) else np.empty(0)
        if return_std:
            return estimates.reshape(shape), self.stds_at(rows).reshape(shape)
        if level is None:
            return estimates.reshape(shape)
        interval = self._interval(rows, estimates, level, bool(noisy))
        return Interval(*(part.reshape(shape) for part in interval))

    def sample(self, count: int, runs: ArrayLike | None = None, noisy: bool = False) -> Floats:
        """Draw values jointly, as ``(count, runs)``. The same call gives the same draws.

        Parameters
        ----------
        count : int
        runs : array
            As for ``predict``. By default, every cell.
        noisy : bool
            Draw what new runs would give, in place of their means.
        """
        count = as_integer(count, "count")
        rows, shape = (self._cells, (self.space.size,)) if runs is None else self._read(runs)
        check_size(count * len(rows), "the sample")
        draws = self._noisy_draws(rows, count, bool(noisy))
        return draws.clip(*self.evidence.bounds).reshape(count, *shape)

    @cached_property
    def table(self) -> Floats:
        """The estimate of every cell."""
        evidence, space = self.evidence, self.space
        table = self._mean_table().clip(*evidence.bounds)
        if not evidence.noisy:
            table[evidence.masks] = evidence._cells[1][evidence._cell_of(evidence.runs)]
        return table[space._representative] if space.rules else table

    @cached_property
    def std(self) -> Floats:
        """The standard deviation of every cell's estimate."""
        return self.space._tabulate(self.stds_at)

    def cells(self, level: float = 0.9) -> Interval:
        """Return the value of every cell.

        Where no run was repeated, noise cannot be told from a run's own deviation, so the
        intervals of unmeasured runs allow for it. That goes for conditional effects too.
        """
        noisy = self._unexplained(self._cells)
        return self._interval(self._cells, self.table.copy(), as_level(level), noisy)

    def conditional_effects(self, level: float = 0.9) -> Interval:
        """Return each two-level factor's effect in each background, as ``(d, 2**(d - 1))``."""
        self._need_two_levels("conditional_effects")
        draws = self._table_draws(self._unexplained(self._cells))
        # One factor at a time, since all effects of all draws would not fit in memory.
        by_factor = [
            self._summary(_effects_of(factor), draws, level)
            for factor in range(self.space.n_factors)
        ]
        return Interval(*np.stack(by_factor, axis=1))

    def main_effects(self, level: float = 0.9) -> Interval:
        """Return each two-level factor's mean effect, as ``(d,)``."""
        self._need_two_levels("main_effects")
        return self._summary(main_effects, self._table_draws(), level)

    def pair_interactions(self, level: float = 0.9) -> Interval:
        """Return each pair of two-level factors' mean interaction, as ``(d * (d - 1) // 2,)``."""
        self._need_two_levels("pair_interactions")
        return self._summary(pair_interactions, self._table_draws(), level)

    def best_probabilities(self, minimize: bool = False) -> Floats:
        """Return each cell's probability of being the best. Cells that tie share it."""
        draws = self._table_draws() * (-1 if minimize else 1)
        best = draws == draws.max(axis=1, keepdims=True)
        return np.divide(best, best.sum(axis=1, keepdims=True), out=draws).mean(0, dtype=float)

    @cached_property
    def relevance(self) -> Floats:
        """Each factor's share of all absolute conditional effects; zeros if all values agree."""
        space, random = self.space, np.random.default_rng(self.evidence.seed)
        if space.size <= PROBED_CELLS:
            panel = whole_panel(space, random)
        else:
            panel = sampled_panel(space, max(PROBED_CELLS // 4, 16 * space.n_factors), random)
        draws = self._scaled_draws(panel.runs, _DRAWS)
        effects = abs(draws[:, panel.edges[:, 1]] - draws[:, panel.edges[:, 0]])
        sizes = np.array(
            [effects[:, panel.factors == f].mean(1, dtype=float) for f in range(space.n_factors)]
        )
        totals = sizes.sum(axis=0)
        return np.divide(sizes, totals, out=sizes, where=totals > 0).mean(axis=1)

    def _handed_over(self, handover: Handover) -> Self:
        fit = copy.copy(self)
        vars(fit)["_handover"] = handover
        return fit

    def _mean_table(self) -> Floats:
        """Return ``means_at`` of every cell. Only each class's lowest cell has to be right."""
        return self.space._tabulate(self.means_at)

    def _noisy_draws(self, runs: Runs, count: int, noisy: Flags | bool) -> Floats:
        draws = self.draws_at(runs, count)
        if not np.any(noisy):
            return draws
        errors = np.random.default_rng([self.evidence.seed, 1]).standard_normal(draws.shape)
        return draws + errors * np.where(noisy, self.noise, 0)

    def _scaled_draws(
        self, runs: Runs, count: int, noisy: Flags | bool = False
    ) -> NDArray[np.float32]:
        """Draw on the scale where measurements run from 0 to 1, so that nothing overflows."""
        return self.evidence._standardized(self._noisy_draws(runs, count, noisy)).astype(np.float32)

    def _unexplained(self, runs: Runs) -> Flags:
        """Say where what passes for noise may be a run's own: at new runs, if none was repeated."""
        evidence = self.evidence
        repeated = len(first_of_each(evidence.runs)) < len(evidence.runs)
        return ~(evidence._measured(runs) | repeated | (evidence.variances is not None))

    def _read(self, runs: ArrayLike) -> tuple[Runs, tuple[int, ...]]:
        space = self.space
        masked = self._handover.as_masks
        checked = space._at(as_masks(runs, space.n_factors)) if masked else space._checked(runs)
        return space._canonical(checked.reshape(-1, space.n_factors)), checked.shape[:-1]

    def _shown(self, runs: Runs, means: Floats) -> Floats:
        evidence, clipped = self.evidence, np.clip(means, *self.evidence.bounds)
        if evidence.noisy:
            return clipped
        measurements = evidence._cells[1][evidence._cell_of(runs)]
        return np.where(evidence._measured(runs), measurements, clipped)

    def _interval(
        self, runs: Runs, estimates: Floats, level: float, noisy: Flags | bool
    ) -> Interval:
        if not len(runs):
            return Interval(estimates, estimates, estimates)
        ends = np.array(self.intervals_at(runs, level, noisy))
        if noisy is True and self.evidence.blocks is not None:  # a new run has a new block
            shift = NormalDist().inv_cdf((1 + level) / 2) * self._block_spread
            ends = estimates + np.hypot(ends - estimates, shift) * [[-1], [1]]
        return Interval.around(estimates, ends.clip(*self.evidence.bounds))

    @cached_property
    def _block_spread(self) -> float:
        evidence = self.evidence
        residuals = (evidence.values - self.means_at(evidence.runs)) / evidence._unit
        blocks = np.unique(evidence.blocks, return_inverse=True)[1]  # type: ignore[call-overload]
        shifts = np.bincount(blocks, residuals) / np.bincount(blocks)
        return evidence._unit * float(np.std(shifts, ddof=1)) if len(shifts) > 1 else 0.0

    @cached_property
    def _cells(self) -> Runs:
        self.space._check_listable(MAX_DRAWN_CELLS)
        return self.space._tabulate(lambda runs: runs)

    def _table_draws(self, noisy: Flags | bool = False) -> NDArray[np.float32]:
        count = max(min(_TABLE_DRAWS, _DRAWN_VALUES // len(self._cells)), _LEAST_TABLE_DRAWS)
        return self._scaled_draws(self._cells, count, noisy)

    def _need_two_levels(self, name: str) -> None:
        if set(self.space.levels) != {2}:
            raise ValueError(f"{name} needs two levels for every factor: use predict or sample")

    def _summary(
        self, contrasts: Callable[[Any], Floats], draws: NDArray[np.float32], level: float
    ) -> Interval:
        estimate = contrasts(self.evidence._standardized(self.table)[None])[0]
        ends = quantiles(contrasts(draws).T, central(as_level(level)))
        return Interval.around(estimate * self.evidence._unit, ends * self.evidence._unit)


class TableFit(Fit):
    """A whole table, of which only each class's lowest cell is read."""

    def __init__(self, evidence: Evidence, table: Floats) -> None:
        self.evidence, self._table = evidence, table

    def means_at(self, runs: Runs) -> Floats:
        return self._table[self.space._index(runs)]

    def _mean_table(self) -> Floats:
        return self._table


def _effects_of(factor: int) -> Callable[[Floats], Floats]:
    def effects(tables: Floats) -> Floats:
        halves = tables.reshape(len(tables), 2**factor, 2, -1)
        return (halves[:, :, 1] - halves[:, :, 0]).reshape(len(tables), -1)

    return effects
