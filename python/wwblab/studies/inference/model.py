"""The one fit of an analysis, and the intervals of what is read from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from wwbcore import Fit, Method, Space
from wwbcore._internal import LinearFit, MethodState, Noise, inactive
from wwblab.studies.factors import Floats, Integers, Runs
from wwblab.studies.inference.findings import LEVEL, Effect
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Response

FALLBACK = Method.of("least-squares")
DEFAULT = Method.of("structured")

# On real tables a posterior is too sure of single runs, and of averages as far as it misses
# held-out runs by more than their noise. Where noise is all that it misses, it is too unsure of
# averages, above all along ranges, which it allows to be rough.
WIDENING, _NARROWING, _NARROWING_OF_RANGES = 1.25, 0.7, 0.45
_MISFIT_MARGIN = 1.5
_CROWDED, _ENOUGH_AT_A_LEVEL = 1.1, 12
_FOLDS, _MOST_REFITTED = 6, 256
_MOST_DENSE_FACTORS = 12  # Past these, the structured model may take small effects for none.
_SPARE_RUNS = 8
_LEAST_DRAWS, _MOST_DRAWS, _DRAWN_VALUES = 32, 512, 2**22
_SIGNS = {1: [1.0], 2: [-1.0, 1.0], 4: [1.0, -1.0, -1.0, 1.0]}
_SHARE = re.compile(r"(?i)(?<![a-z])(acc(uracy)?|auc|f1|recall|m?iou|percent|pct)(?![a-z])|%")
_OPEN_ENDED = re.compile(r"(?i)speed.?up|throughput|reward|return|(?<![a-z])(gain|per)(?![a-z])")


def within_limits(method: Method, space: Space, settings: int) -> tuple[Method, list[str]]:
    """Return the method if it takes so many settings, or else least squares and a note on why."""
    if method == FALLBACK or not (reason := method._beyond_limits(space, settings)):
        return method, []
    return FALLBACK, [f"Least squares stands in for the model, since {reason}."]


def bounds_of(response: Response) -> tuple[float, float]:
    """Return the values that could occur: none changes sign, and no share exceeds the whole."""
    values, share = response.values, bool(_SHARE.search(f"{response.name} {response.unit}"))
    if values.min() < 0:
        return -np.inf, 0.0 if values.max() <= 0 else np.inf
    open_ended = response.minimize or response.unit or _OPEN_ENDED.search(response.name)
    score = not open_ended or np.isin(values, [0, 1]).all()
    high = 100.0 if share and values.max() <= 100 else np.inf
    high = 1.0 if values.max() <= 1 and (share or score) else high
    return (-np.inf, np.log(high)) if response.log else (0.0, high)


def t_quantile(dof: Any, comparisons: float = 1) -> Any:
    """Return how many standard errors an interval spans on each side."""
    return stdtrit(dof, 1 - (1 - LEVEL) / 2 / comparisons)


@dataclass(eq=False)
class Model:
    """A fit, kept to values that could occur. With ``of_logs``, it was fitted to logarithms."""

    fit: Fit
    sample: Sample
    bounds: tuple[float, float]
    of_logs: bool = False

    def means(self, runs: Runs) -> Floats:
        runs = self.fit.space.canonical(runs)
        return self.unscaled(self.fit.means_at(runs) if len(runs) else np.empty(0))

    def unscaled(self, values: Floats) -> Floats:
        """A fit of logarithms is of the geometric mean of the blocks, and a user's is the plain."""
        return np.exp(values.clip(max=250)) * self.sample.mean_ratio if self.of_logs else values

    @cached_property
    def noise(self) -> Noise:
        if isinstance(self.fit, LinearFit):
            return self.fit.error
        variance, dof = self.sample.pure_error
        if dof > 1:
            return Noise(variance**0.5, dof, "repeats")
        return Noise(self.fit.noise, np.inf, "the model")

    @property
    def error(self) -> tuple[float, float]:
        """The size of what it leaves unexplained, and the degrees of freedom of that."""
        if isinstance(self.fit, LinearFit):
            return self.noise.sd, self.noise.dof
        return float(np.sqrt(np.mean(self.held_out_errors**2))), np.inf

    @cached_property
    def held_out_errors(self) -> Floats:
        """By how much the other runs miss each cell's mean: by least squares, if it cannot say."""
        evidence, held_out = self.fit.evidence, self.fit.held_out
        if held_out is None:
            held_out = FALLBACK.estimator.estimate(evidence).held_out
        cell = self.sample.cells.holding(evidence.runs)
        return np.bincount(cell, held_out - evidence.values) / np.bincount(cell)

    def calibrated(self, margins: Floats, corners: Integers) -> Floats:
        """Hold the half-widths of a posterior's averages to how it does on held-out runs."""
        errors, space = self.held_out_errors, self.fit.space
        missed = np.mean(errors**2)
        misfit = max(missed - self.fit.noise**2 * np.mean(1 / self.sample.cells.counts), 0)
        least = _NARROWING if all(f.has_levels for f in space.factors) else _NARROWING_OF_RANGES
        margins = margins * np.interp(misfit / (missed or 1), [0, 1], [least, WIDENING])
        # What it cannot predict would also blur plain means of the runs.
        blur = t_quantile(np.inf) * corners * np.sqrt(misfit / len(errors))
        return np.maximum(margins, _MISFIT_MARGIN * blur)

    @cached_property
    def unseen_errors(self) -> Floats:
        """As `held_out_errors`, from fits that learn everything anew. A regression's already do."""
        cells = self.sample.unshifted
        if isinstance(self.fit, LinearFit) or len(cells) > _MOST_REFITTED:
            return self.held_out_errors
        folds, predicted = (
            np.random.default_rng(0).permutation(len(cells)) % _FOLDS,
            0 * cells.means,
        )
        for fold in range(_FOLDS):
            rest = self.sample.at(folds[cells.cell] != fold).evidence(_MOST_REFITTED)
            runs = self.fit.space.canonical(cells.runs[folds == fold])
            predicted[folds == fold] = MethodState(DEFAULT).fit(rest).means_at(runs)
        return predicted - cells.means

    @cached_property
    def crowded(self) -> bool:
        """Whether the settings share levels far more than random ones do, as after a search.

        That does no harm once the rarest levels have enough runs too.
        """
        runs, space, ratios, fewest = self.sample.cells.runs, self.fit.space, [], np.inf
        for factor, column, idle in zip(
            space.factors, runs.T, inactive(space, runs).T, strict=True
        ):
            size = factor.size if factor.has_levels else 3
            group = column if factor.has_levels else (factor.places(column) * 3).clip(max=2)
            counts, total = np.bincount(group[~idle].astype(int), minlength=size), np.sum(~idle)
            fewest = min(fewest, counts.min())
            ratios.append(size * (counts @ (counts - 1)) / max(total * (total - 1), 1))
        return bool(np.mean(ratios) > _CROWDED and fewest < _ENOUGH_AT_A_LEVEL)


def of_method(
    sample: Sample, state: MethodState, seed: int, bounds: tuple[float, float], notes: list[str]
) -> tuple[Model | None, str]:
    """Return the method's model with its name, or None where least squares must do."""
    method, said = within_limits(state.method, sample.space, len(sample.cells))
    notes += said
    if (name := method.estimator_name or method.name) == FALLBACK.name:
        return None, name
    evidence, values = sample.evidence(method.traits.max_runs, seed=seed), sample.values
    if evidence.variances is None and np.ptp(values) and np.isin(values, [0, 1]).all():
        # Otherwise passes and fails look like a floor and a ceiling, at which a model is sure.
        variance = max(sample.regression.variance, values.var() / 2)
        evidence = replace(evidence, variances=np.full(len(evidence.values), variance))
    model = Model(state.fit(evidence), sample, bounds)
    if type(model.fit).draws_at is Fit.draws_at:
        notes.append(f"{name} gives no joint draws, so the structured model stands in.")
        return of_method(sample, MethodState(DEFAULT), seed, bounds, notes)
    if sample.space.n_factors > _MOST_DENSE_FACTORS and sample.regression.dof >= _SPARE_RUNS:
        misses = model.held_out_errors, sample.regression.held_out_errors()
        if misses[0].std() > max(2 * misses[1].std(), values.std() / 100):
            return None, name
    return model, f"{name} model"


class Surface:
    """A model at some runs.

    ``overall``: they cover the whole space. ``sampled``: they do so by a random sample.
    """

    def __init__(self, model: Model, runs: Runs, overall: bool = False, sampled: bool = False):
        self.runs, self.means = runs, model.means(runs)
        self._model, self._overall, self._sampled = model, overall, sampled
        self.shrunk = not isinstance(model.fit, LinearFit)
        """Whether estimates are a posterior's, which allows for noise and for selection itself."""
        self._widening = WIDENING if self.shrunk and not model.of_logs else 1

    @cached_property
    def draws(self) -> Floats:
        """Joint draws, as ``(runs, draws)``."""
        fit = self._model.fit
        count = int(np.clip(_DRAWN_VALUES // len(self.runs), _LEAST_DRAWS, _MOST_DRAWS))
        draws = fit.draws_at(runs := fit.space.canonical(self.runs), count)
        if self.shrunk and self._model.of_logs:  # Widened later, an interval could reach 0.
            draws = draws + (WIDENING - 1) * (draws - fit.means_at(runs))
        draws = self._model.unscaled(draws)
        return np.ascontiguousarray(draws.T.clip(*self._model.bounds) if self.shrunk else draws.T)

    def averages(self, compared: Sequence[Integers], comparisons: float = 1) -> list[Effect]:
        """Average values, differences or interactions, each given as ``(corners, backgrounds)``."""
        if not compared:
            return []
        signs, weights, spreads = [np.array(_SIGNS[len(places)]) for places in compared], [], []
        for own, places in zip(signs, compared, strict=True):
            weights.append(np.repeat(own, places.shape[1]) / places.shape[1])
            spreads.append(np.std(own @ self.means[places]) / places.shape[1] ** 0.5)
        columns, starts = np.concatenate(compared, axis=None), np.cumsum([0, *map(len, weights)])
        corners = np.array(list(map(len, signs)))
        sizes, middles, *ends = self._sums(np.concatenate(weights), columns, starts, comparisons)
        margins = abs(np.array(ends) - middles)
        if self.shrunk and self._overall:
            margins = self._model.calibrated(margins, corners)
        else:
            margins *= self._widening
        if self._sampled:
            margins = np.hypot(margins, t_quantile(np.inf) * np.array(spreads))
        sizes = middles if self.shrunk else sizes
        figures = np.vstack([sizes, sizes + margins * [[-1], [1]]])
        return [Effect(*row) for row in self._possible(figures, corners).T.tolist()]

    def each(self, places: Integers, comparisons: float = 1) -> Floats:
        """Return the estimate and the two ends in every one of the backgrounds, as three rows."""
        corners, count = places.shape
        weights, starts = np.tile(_SIGNS[corners], count), corners * np.arange(count + 1)
        sizes, _, *ends = self._sums(weights, places.T.ravel(), starts, comparisons)
        margins = np.array([ends[0].clip(max=sizes), ends[1].clip(sizes)]) - sizes
        margins *= self._widening
        return self._possible(np.vstack([sizes, sizes + margins]), corners)

    def _sums(self, data: Floats, columns: Any, starts: Any, comparisons: float) -> Floats:
        """Return weighted sums of the estimates, and the middle and the ends of their intervals."""
        weights = sparse.csr_array((data, columns, starts), (len(starts) - 1, len(self.runs)))
        sizes, fit = weights @ self.means, self._model.fit
        if isinstance(fit, LinearFit) and not self._model.of_logs:
            errors, dof = fit.standard_errors(fit.space.canonical(self.runs), weights)
            return sizes + t_quantile(dof, comparisons) * errors * [[0], [0], [-1], [1]]
        draws = np.sort(weights @ self.draws)
        tail = int((1 - LEVEL) / 2 * draws.shape[1])
        middles, ends = draws[:, draws.shape[1] // 2], draws[:, [tail, -1 - tail]].T
        stretch = 1 if self.shrunk else t_quantile(np.inf, comparisons) / t_quantile(np.inf)
        return np.vstack([sizes, middles, middles + stretch * (ends - middles)])

    def _possible(self, ends: Floats, corners: Any) -> Floats:
        """Clip values to the bounds and differences to their span, and zero rounding errors."""
        low, high = self._model.bounds
        span = (high - low) * np.maximum(corners // 2, 1)
        ends = ends.clip(np.where(corners == 1, low, -span), np.where(corners == 1, high, span))
        tiny = 0 if self._model.of_logs else self._model.sample.resolution
        return np.where((abs(ends) <= tiny) & (corners > 1), 0.0, ends)
