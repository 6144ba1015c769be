"""The one fit of an analysis, and the intervals of what is read from it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from wwbcore import Evidence, Fit, Method, Space
from wwbcore._internal import MethodState, Noise, TextbookFit
from wwblab.studies.factors import Floats, Integers, Runs
from wwblab.studies.inference.designs import Design
from wwblab.studies.inference.parts import LEVEL, Effect
from wwblab.studies.inference.sample import Sample, numbered_in_turn
from wwblab.studies.schema import Response

FALLBACK = Method.of("least-squares")
DEFAULT = Method.of("structured")

# A posterior is too sure of itself on real tables, so its intervals are this many times as wide.
WIDENING = 1.25
_OUTDONE, _SPARE_RUNS = 2, 8  # By how many times, and with how many runs more than terms.
_LEAST_DRAWS, _MOST_DRAWS, _DRAWN_VALUES = 32, 512, 2**22
_SIGNS = {1: [1.0], 2: [-1.0, 1.0], 4: [1.0, -1.0, -1.0, 1.0]}
_SHARE = re.compile(
    r"(?i)(?<![a-z])(acc(uracy)?|auc|f1|precision|recall|m?iou|percent|pct)(?![a-z])|%"
)


def within_limits(method: Method, space: Space, settings: int) -> tuple[Method, list[str]]:
    """Return the method if it takes so many settings, or else least squares and a note on why."""
    if method == FALLBACK or not (reason := method._beyond_limits(space, settings)):
        return method, []
    return FALLBACK, [f"Least squares stands in for the model, since {reason}."]


def bounds_of(response: Response, values: Floats) -> tuple[float, float]:
    """Return the values that could occur: none changes sign, and no share exceeds the whole."""
    if values.min() < 0:
        return -np.inf, 0.0 if values.max() <= 0 else np.inf
    share = bool(_SHARE.search(f"{response.name} {response.unit}"))
    score = not response.minimize and not response.unit
    if values.max() <= 1 and (share or score or np.isin(values, [0, 1]).all()):
        return 0.0, 1.0
    return 0.0, 100.0 if share and values.max() <= 100 else np.inf


def t_quantile(dof: Any, comparisons: float = 1) -> Any:
    """Return how many standard errors an interval spans on each side."""
    return stdtrit(dof, 1 - (1 - LEVEL) / 2 / comparisons)


def textbook_fit(sample: Sample, design: Design, seed: int) -> TextbookFit:
    blocks = numbered_in_turn(np.transpose(sample.blocks)) if sample.blocks else None
    known: dict[str, Any] = {
        "counts": sample.counts,
        "variances": sample.variances,
        "blocks": blocks,
    }
    evidence = Evidence.of(sample.space, sample.runs, sample.values, seed=seed, **known)
    return TextbookFit(
        evidence, sample.cells, design.coding, design.keeps_means, sample.centre_error
    )


def method_fit(sample: Sample, method: Method, seed: int) -> Fit | None:
    """Return the method's fit, if it gives what findings need: joint draws and held-out values."""
    evidence, values = sample.evidence(method.traits.max_runs, seed=seed), sample.values
    if evidence.variances is None and np.ptp(values) and np.isin(values, [0, 1]).all():
        # Otherwise passes and fails look like a floor and a ceiling, at which a model is sure.
        variance = max(sample.regression.variance, values.var() / 2)
        evidence = replace(evidence, variances=np.full(len(evidence.values), variance))
    fit = MethodState(method).fit(evidence)
    return fit if type(fit).draws_at is not Fit.draws_at and fit.held_out is not None else None


class Model:
    """A fit, kept to values that could occur. With ``of_logs``, it was fitted to logarithms."""

    def __init__(
        self, fit: Fit, sample: Sample, bounds: tuple[float, float], of_logs: bool = False
    ) -> None:
        self.fit, self.sample, self.bounds, self.of_logs = fit, sample, bounds, of_logs

    def means(self, runs: Runs) -> Floats:
        runs = self.fit.space.canonical(runs)
        return self.unscaled(self.fit.means_at(runs) if len(runs) else np.empty(0))

    def unscaled(self, values: Floats) -> Floats:
        return np.exp(values.clip(max=250)) if self.of_logs else values

    @cached_property
    def noise(self) -> Noise:
        if isinstance(self.fit, TextbookFit):
            return self.fit.error
        variance, dof = self.sample.pure_error
        return (
            Noise(variance**0.5, dof, "repeats")
            if dof > 1
            else Noise(self.fit.noise, np.inf, "the model")
        )

    @cached_property
    def held_out_errors(self) -> Floats:
        """By how much the other runs miss each cell's mean."""
        evidence: Evidence = self.fit.evidence
        cell = self.sample.cells.holding(evidence.runs)
        return np.bincount(cell, np.asarray(self.fit.held_out) - evidence.values) / np.bincount(
            cell
        )

    def is_outdone(self) -> bool:
        """Tell whether the runs are so plainly linear that least squares predicts far better."""
        missed, fit = np.mean(self.held_out_errors**2), self.sample.regression
        if fit.dof < _SPARE_RUNS or missed < 1e-4 * np.var(self.sample.values):
            return False
        return bool(np.mean(fit.held_out_errors() ** 2) < missed / _OUTDONE**2)


class Surface:
    """A model at some runs. ``sampled``: averages over them stand for those over all runs."""

    def __init__(self, model: Model, runs: Runs, sampled: bool = False) -> None:
        self.runs, self.means = runs, model.means(runs)
        self._model, self._sampled = model, sampled
        self.shrunk = not isinstance(model.fit, TextbookFit)
        """Whether estimates are a posterior's, which allows for noise and for selection itself."""

    @cached_property
    def draws(self) -> Floats:
        """Joint draws, as ``(runs, draws)``."""
        fit = self._model.fit
        count = int(np.clip(_DRAWN_VALUES // len(self.runs), _LEAST_DRAWS, _MOST_DRAWS))
        draws = self._model.unscaled(fit.draws_at(fit.space.canonical(self.runs), count))
        return np.ascontiguousarray(draws.T)

    def averages(self, compared: Sequence[Integers], comparisons: float = 1) -> list[Effect]:
        """Average values, differences or interactions, each given as ``(corners, backgrounds)``."""
        if not compared:
            return []
        signs = [np.array(_SIGNS[len(places)]) for places in compared]
        weights = [
            np.repeat(s, p.shape[1]) / p.shape[1] for s, p in zip(signs, compared, strict=True)
        ]
        starts = np.cumsum([0, *map(len, weights)])
        columns = np.concatenate([places.ravel() for places in compared])
        ends = self._sums(np.concatenate(weights), columns, starts, comparisons)
        if self._sampled:
            spreads = [
                (s @ self.means[p]).std() / p.shape[1] ** 0.5
                for s, p in zip(signs, compared, strict=True)
            ]
            margins = t_quantile(np.inf, comparisons) * np.array(spreads)
            ends[1:] = ends[0] + np.hypot(ends[1:] - ends[0], margins) * [[-1], [1]]
        return [
            Effect(*row) for row in self._possible(ends, np.array(list(map(len, signs)))).T.tolist()
        ]

    def each(self, places: Integers, comparisons: float = 1) -> Floats:
        """Return the estimate and the two ends in every one of the backgrounds, as three rows."""
        corners, count = places.shape
        weights, starts = np.tile(_SIGNS[corners], count), corners * np.arange(count + 1)
        return self._possible(self._sums(weights, places.T.ravel(), starts, comparisons), corners)

    def _sums(
        self, data: Floats, columns: Integers, starts: Integers, comparisons: float
    ) -> Floats:
        """Give weighted sums their intervals: the textbook's exact ones, or those of the draws."""
        weights = sparse.csr_array((data, columns, starts), (len(starts) - 1, len(self.runs)))
        sizes, fit = weights @ self.means, self._model.fit
        if isinstance(fit, TextbookFit) and not self._model.of_logs:
            errors, dof = fit.standard_errors(fit.space.canonical(self.runs), weights)
            margins = t_quantile(dof, comparisons) * errors * [[-1], [1]]
        else:
            draws = np.sort(weights @ self.draws)
            tail = int((1 - LEVEL) / 2 * draws.shape[1])
            margins = np.array([draws[:, tail].clip(max=sizes), draws[:, -1 - tail].clip(sizes)])
            margins -= sizes
            margins *= (
                WIDENING if self.shrunk else t_quantile(np.inf, comparisons) / t_quantile(np.inf)
            )
        return np.vstack([sizes, sizes + margins])

    def _possible(self, ends: Floats, corners: Any) -> Floats:
        """Clip values to the bounds and differences to their span, and zero rounding errors."""
        low, high = self._model.bounds
        span = (high - low) * np.maximum(corners // 2, 1)
        ends = ends.clip(np.where(corners == 1, low, -span), np.where(corners == 1, high, span))
        tiny = 0 if self._model.of_logs else self._model.sample.resolution
        return np.where((abs(ends) <= tiny) & (corners > 1), 0.0, ends)
