"""The best settings, how they compare with a baseline, and what matters among them."""

from functools import cached_property

import numpy as np

from wwbcore._internal import among, first_of_each
from wwblab.studies.factors import Floats, Integers, Runs, mask_of
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.backgrounds import with_neighbours
from wwblab.studies.inference.estimates import Measure, t_quantile
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import spread
from wwblab.studies.inference.parts import AmongBest, Pick, RankedSetting, effect_of
from wwblab.studies.inference.whole_plots import block_error_draws

TOP = 10
# The best settings are this share of the space, but at most so many.
_BEST_SHARE, _MOST_BEST = 1 / 8, 20
_CLIMBERS = 8
_MOST_STEPS = 64


class Leaders:
    """The runs that the model thinks best, best first."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        runs = self._candidates()
        sample, space = inquiry.sample, inquiry.sample.space
        # A setting whose only value is an outlier has nothing to vouch for it.
        suspect = sample.runs[list(inquiry.outliers)]
        suspect = suspect[inquiry.clean.cells.holding(suspect) < 0]
        runs = runs[~among(space.canonical(runs), space.canonical(suspect))]
        runs = runs[first_of_each(space.canonical(runs))]
        self.runs = runs[_ranking(runs, inquiry.sign * self._estimates(runs))[:_MOST_BEST]]

    def best_measured(self) -> Pick:
        cells = self._inquiry.sample.unshifted
        best = _ranking(cells.runs, self._inquiry.sign * cells.means)[0]
        return self._pick(cells.runs[best], cells.means[best])

    def best_predicted(self) -> Pick:
        return self._pick(self.runs[0], self._estimates(self.runs[:1])[0])

    def table(self) -> tuple[list[RankedSetting], RankedSetting | None]:
        """Return the top settings, and the baseline if there is one."""
        inquiry, runs = self._inquiry, self.runs[:TOP]
        if (baseline := inquiry.schema.baseline) is not None:
            runs = np.vstack([runs, inquiry.view.shorten(np.array(baseline))])
        values, error_draws, dof = self._estimates(runs), *self._error_draws(runs)
        cells, rows = inquiry.sample.unshifted, []
        for run, value, errors, cell in zip(
            runs, values, error_draws, cells.holding(runs), strict=True
        ):
            gain = Measure(float(value - values[-1]), float(spread(errors - error_draws[-1])), dof)
            own = effect_of(Measure(float(value), float(spread(errors)), dof))
            pick = self._pick(run, value)
            rows.append(
                RankedSetting(
                    pick.setting,
                    inquiry.in_units(own.estimate),
                    inquiry.in_units(own.low),
                    inquiry.in_units(own.high),
                    pick.runs,
                    None if cell < 0 else inquiry.in_units(cells.means[cell]),
                    None if baseline is None else effect_of(gain),
                )
            )
        return (rows, None) if baseline is None else (rows[:-1], rows[-1])

    def among_best(self) -> dict[int, AmongBest]:
        """Say what the best settings lose when one factor leaves its commonest level in them."""
        inquiry, space, found = self._inquiry, self._inquiry.sample.space, {}
        best = self.runs[: int(np.clip(min(space.size, 2**20) * _BEST_SHARE, 1, _MOST_BEST))]
        runs, places = with_neighbours(space, best)
        values, error_draws, dof = self._estimates(runs), *self._error_draws(runs)
        for factor, place in enumerate(places):
            level = int(np.argmax(np.bincount(best[:, factor])))
            holders = best[:, factor] == level
            others = np.delete(place, level, axis=0)[:, holders]
            own = np.broadcast_to(place[level, holders], others.shape)[others >= 0]
            if not len(own):
                continue
            others = others[others >= 0]
            size = inquiry.sign * float(np.mean(values[own] - values[others])) + 0.0
            loss = Measure(
                size, float(spread(np.mean(error_draws[own] - error_draws[others], 0))), dof
            )
            matters = size > max(loss.margin(len(places)), 1e-3 * np.ptp(inquiry.clean.values))
            label = inquiry.view.space.factors[factor].levels[level]
            found[factor] = AmongBest(label, float(holders.mean()), effect_of(loss), bool(matters))
        return found

    def _candidates(self) -> Runs:
        surface, sample, sign = self._inquiry.surface, self._inquiry.clean, self._inquiry.sign
        fit, runs = sample.regression, sample.cells.runs
        if self._inquiry.estimates.stepwise or (
            surface.is_regression and not fit.determines(np.eye(fit.coding.width)).all()
        ):
            return runs
        if self._inquiry.estimates.complete:
            return self._inquiry.sample.cells.runs
        if surface.steps.lattice is not None:
            return surface.steps.runs
        found, values = [runs], surface.predict(runs)
        for _ in range(_MOST_STEPS):
            leaders = runs[np.argsort(-sign * values, kind="stable")[:_CLIMBERS]]
            best, near = np.max(sign * values), with_neighbours(sample.space, leaders)[0]
            runs = near[first_of_each(near)]
            values = surface.predict(runs)
            if np.max(sign * values) <= best + 1e-3 * np.ptp(sample.values):
                break
        return np.vstack([*found, runs])

    def _estimates(self, runs: Runs) -> Floats:
        """Return the model's estimates, drawn toward a run's own mean where it lacks terms."""
        values, cells = self._inquiry.surface.predict(runs), self._inquiry.clean.unshifted
        cell = cells.holding(runs)
        return values + self._trust(cell) * (cells.means[cell] - values)

    def _error_draws(self, runs: Runs) -> tuple[Floats, float]:
        """Return joint draws of the errors of `_estimates`, and their degrees of freedom."""
        inquiry, cells = self._inquiry, self._inquiry.clean.unshifted
        error_draws, cell = inquiry.surface.error_draws_at(runs), cells.holding(runs)
        lacking, pure = self._variances
        blocks = block_error_draws(inquiry.estimates, inquiry.sample, runs, error_draws.shape[1])
        if not lacking:
            return self._no_surer_than_effects(runs, error_draws) + blocks, inquiry.surface.dof
        trust = self._trust(cell)[:, None]
        unmeasured = inquiry.clean.regression.variance if np.isinf(lacking) else lacking
        own = np.where(cell[:, None] >= 0, trust * pure / cells.counts[cell, None], unmeasured)
        _, same = np.unique(cells.space.canonical(runs), axis=0, return_inverse=True)
        normals = np.random.default_rng(0).normal(size=error_draws.shape)[same]
        error_draws = (1 - trust) * error_draws + np.sqrt(own) * normals / spread(normals)[:, None]
        return error_draws + blocks, inquiry.estimates.noise.dof

    def _no_surer_than_effects(self, runs: Runs, error_draws: Floats) -> Floats:
        """Where effects are exact contrasts, give each run at least what their noise implies."""
        estimates, sample = self._inquiry.estimates, self._inquiry.sample
        margins = [effect.margin() for term, effect in estimates.effects.items() if len(term) == 1]
        if not estimates.exact or estimates.between_blocks or not margins:
            return error_draws
        # A setting is the overall mean, plus or minus half of each main effect.
        least = np.median(margins) / t_quantile(np.inf) / 2 * np.sqrt(sample.space.n_factors + 1)
        missing = np.sqrt(np.maximum(least**2 - spread(error_draws) ** 2, 0.0))
        same = np.unique(sample.space.canonical(runs), axis=0, return_inverse=True)[1]
        normals = np.random.default_rng(2).normal(size=error_draws.shape)[same]
        return np.asarray(error_draws + missing[:, None] * normals)

    def _trust(self, cell: Integers) -> Floats:
        """Return the weight of each cell's own mean against the model."""
        lacking, pure = self._variances
        if not lacking:
            return np.zeros(len(cell))
        counts = self._inquiry.clean.unshifted.counts[cell]
        trust = np.ones(len(cell)) if np.isinf(lacking) else lacking / (lacking + pure / counts)
        return np.where(cell >= 0, trust, 0.0)

    @cached_property
    def _variances(self) -> tuple[float, float]:
        """Return what a regression lacks of a cell's mean, and the variance of one run.

        A table of single steps cannot test any model, so its means stand as measured.
        """
        inquiry, sample = self._inquiry, self._inquiry.clean
        if inquiry.estimates.stepwise and not inquiry.outliers:
            return np.inf, inquiry.estimates.noise.sd**2
        pure = noises.from_repeats(sample)
        if pure is None and inquiry.estimates.complete:
            pure = inquiry.estimates.noise
        if pure is None or not inquiry.surface.is_regression:
            return 0.0, 0.0
        lacking = sample.regression.variance - pure.sd**2 / noises.repeats_in_unit(sample)
        return max(lacking, 0.0), pure.sd**2

    def _pick(self, run: Runs, value: float) -> Pick:
        inquiry, cells = self._inquiry, self._inquiry.sample.cells
        [cell] = cells.holding(run[None])
        # Of equivalent runs, name one that was made.
        run, count = (run, 0) if cell < 0 else (cells.runs[cell], int(cells.counts[cell]))
        mask = mask_of(list(inquiry.view.lengthen(run).values()))
        return Pick(inquiry.view.setting(run), mask, inquiry.in_units(value), count)


def _ranking(runs: Runs, scores: Floats) -> Integers:
    """Order runs from the best. Ties go to the lower levels, as in wwbcore."""
    steps = np.round((scores.max() - scores) / (1e-9 * np.ptp(scores) or 1.0))
    return np.lexsort((runs.sum(axis=1), steps))
