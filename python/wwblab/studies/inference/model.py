"""The method's estimator, fitted once, and what it says of neighbouring runs."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from wwbcore import Space
from wwbcore._internal import (
    Fitted,
    LeastSquaresFitted,
    Traits,
    evidence_of,
    first_of_each,
    keys_of,
    parts_of,
)
from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.backgrounds import Steps
from wwblab.studies.inference.estimates import LEVEL, Conditional, Term
from wwblab.studies.inference.sample import Sample

FALLBACK = "least-squares"

_DRAWS = 192


def takes(traits: Traits, space: Space, runs: int) -> bool:
    """Tell whether a method that declares these traits takes so many distinct runs of a space."""
    listed = traits.max_cells is None or space.size <= traits.max_cells
    return listed and space.n_factors <= traits.max_factors and runs <= traits.max_runs


class Surface:
    """A model of every run's value, in the response's units and free of blocks' shifts.

    Attributes
    ----------
    name, method : str
        The model's name, and what an analysis that rests on it is called.
    """

    def __init__(self, sample: Sample, method: str, seed: int) -> None:
        parts, cells = parts_of(method), sample.unshifted
        self.space, self._sample, self.notes = sample.space, sample, list[str]()
        traits = parts.estimator.traits
        self.name = parts.estimator_name or parts.name
        self.is_regression = parts.estimator == parts_of(FALLBACK).estimator
        if not self.is_regression and not takes(traits, self.space, len(cells)):
            self.is_regression = True
            self.notes.append(_past_limits(self.name, traits, self.space, len(cells)))
        self.uncertain = self.is_regression or traits.uncertain
        self._origin, self._unit = 0.0, 1.0
        regression = LeastSquaresFitted(sample.cells, sample.regression, seed)
        first = np.unique(cells.cell, return_index=True)[1]
        self._held_out = regression.held_out()[first]
        self._fitted: Fitted = regression
        self._doubter: Fitted = regression
        self.freedom: float = max(sample.regression.freedom, 1)
        if self.is_regression:
            self.method = "least squares"
            self.name = "least squares" + (" with pairs" if sample.regression.coding.pairs else "")
            return
        self.method = f"{self.name} model"
        evidence, first = self._evidence(traits, seed)
        state = parts.estimator.start(self.space, seed)
        state.observe(evidence)
        self._fitted = state.fitted()
        if self.uncertain:
            self._doubter, self.freedom = self._fitted, np.inf
            self._held_out = self._origin + self._unit * self._fitted.held_out()[first]
        else:
            self.notes.append(
                f"{self.name} gives no uncertainty, so intervals and the held-out error are "
                "those of least squares."
            )

    @property
    def noise(self) -> float:
        return self._doubter.noise * self._doubt_unit

    def predict(self, runs: Runs) -> Floats:
        return self._origin + self._unit * self._fitted.predict(self.space.canonical(runs))

    def held_out(self, sample: Sample) -> Floats:
        """Predict each cell of a sample from the others, whether or not the model has seen it."""
        if sample is self._sample:
            return self._held_out
        cell = self._sample.cells.holding(sample.cells.runs)
        found = self._held_out[cell]
        if (unseen := cell < 0).any():
            found[unseen] = self.predict(sample.cells.runs[unseen])
        return found

    def squared_miss(self, sample: Sample) -> float:
        """Return the mean square by which `held_out` misses the cells' means."""
        return float(np.mean((self.held_out(sample) - sample.unshifted.means) ** 2))

    def interval(self, runs: Runs, level: float, noisy: bool) -> tuple[Floats, Floats, Floats]:
        """Return estimates and their intervals. ``noisy``: of one more run, in a new block."""
        runs, sample = self.space.canonical(runs), self._sample
        centre, ends = self._doubter.predict(runs), self._doubter.interval(runs, level, noisy)
        reaches = np.abs(np.array(ends) - centre) * self._doubt_unit
        normal = ndtri((1 + level) / 2)
        reaches *= stdtrit(self.freedom, (1 + level) / 2) / normal
        if noises.least_variance(sample, 0):
            reaches = np.hypot(reaches, normal * self._overlooked**0.5)
        if noisy and sample.blocks:
            reaches = np.hypot(reaches, normal * np.std(sample.values - sample.unshifted.adjusted))
        estimate = self.predict(runs)
        return estimate, estimate - reaches[0], estimate + reaches[1]

    def doubts_at(self, runs: Runs, estimates: Floats | None = None, own: bool = False) -> Floats:
        """Return joint draws of errors, as ``(runs, draws)``. ``estimates`` spare a prediction.

        With ``own``, they are the model's alone, without the noise that it may have overlooked.
        """
        runs = self.space.canonical(runs)
        if estimates is None or self._doubter is not self._fitted:
            centre = self._doubter.predict(runs)
        else:
            centre = (estimates - self._origin) / self._unit
        doubts = np.ascontiguousarray((self._doubter.draws(runs, _DRAWS) - centre).T)
        doubts *= self._doubt_unit
        if not own and self._overlooked:
            first, same = np.unique(keys_of(runs), return_index=True, return_inverse=True)[1:]
            normals = np.random.default_rng(0).standard_normal((len(first), _DRAWS), np.float32)
            doubts += self._overlooked**0.5 * normals[same]
        return doubts

    @cached_property
    def _overlooked(self) -> float:
        """The variance of a cell's mean that the model may have taken for structure."""
        sample, fit = self._sample, self._sample.regression
        if self._doubter is not self._fitted or self.is_regression:
            return 0.0
        repeats, pure = noises.repeats_in_unit(sample), noises.from_repeats(sample)
        if least := noises.least_variance(sample, fit.freedom):
            # Passes and fails look like a floor and a ceiling, at which a model is sure.
            return max(fit.variance, least / repeats)
        if pure is None and not fit.freedom:
            return 0.0
        seen = pure.sd**2 / repeats if pure else min(fit.variance, self.squared_miss(sample))
        return max(seen - self.noise**2 / repeats, 0.0)

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.space)

    @cached_property
    def values(self) -> Floats:
        """The estimate at each of ``steps.runs``."""
        return self.predict(self.steps.runs)

    @cached_property
    def doubts(self) -> Floats:
        return self.doubts_at(self.steps.runs, self.values)

    def average(self, term: Term, values: Floats) -> Any:
        """Return a term's mean over backgrounds, given values at ``steps.runs``, or None."""
        if len(term) == 1:
            signs, places = np.array([-1.0, 1.0]), self.steps.sides[term]
        elif self.steps.lattice is not None:
            signs, places = self.steps.lattice.compared(term)
        else:
            return None
        return signs @ values[places].mean(axis=1) if places.shape[1] else None

    def conditionals(self) -> list[Conditional]:
        """Return each factor's effects in the backgrounds of ``steps``."""
        found, runs = [], self.steps.runs
        classes = self.space.canonical(runs)
        for ((factor, level),), (low, high) in self.steps.sides.items():
            changes = (classes[low] != classes[high]).any(axis=1)
            sizes = np.where(changes, self.values[high] - self.values[low], 0.0)
            errors = np.where(changes, spread(self.doubts[high] - self.doubts[low]), 0.0)
            found.append(Conditional(factor, level, runs[low], sizes, errors, self.freedom))
        return found

    @property
    def _doubt_unit(self) -> float:
        return self._unit if self._doubter is self._fitted else 1.0

    def _evidence(self, traits: Traits, seed: int) -> tuple[Any, Any]:
        """Return the evidence in standard units, and the place in it of a run of each cell."""
        sample, cells = self._sample, self._sample.unshifted
        runs, values, counts, variances = sample.runs, cells.adjusted, None, None
        self._origin, self._unit = float(np.median(values)), float(np.ptp(values)) or 1.0
        if sample.counts is not None or len(runs) > traits.max_runs:
            runs, values, counts = cells.runs, cells.means, cells.counts
            if cells.freedom:
                variances = _rounded(cells.scatter / cells.freedom / counts / self._unit**2, 40)
        # A sampler would blow up the last bits, in which the response's unit shows.
        values = _rounded((values - self._origin) / self._unit, 26)
        evidence = evidence_of(
            self.space, runs, values, counts=counts, variances=variances, seed=seed
        )
        first = first_of_each(evidence.runs)
        return evidence, first[np.argsort(cells.holding(runs[first]))]


def spread(deviations: Floats) -> Floats:
    """Return the root mean square along the last axis."""
    return np.asarray(np.sqrt(np.mean(deviations**2, axis=-1)))


def standard_error(doubts: Floats) -> Floats:
    """Return the error whose interval holds its share of the draws, however wild the others."""
    return np.asarray(np.quantile(np.abs(doubts), LEVEL, axis=-1) / ndtri((1 + LEVEL) / 2))


def _rounded(values: Floats, bits: int) -> Floats:
    return np.round(values * 2.0**bits) / 2.0**bits


def _past_limits(name: str, traits: Traits, space: Space, runs: int) -> str:
    most = traits.max_runs
    limit = f"{most:,} distinct runs" if runs > most else f"{traits.max_factors} factors"
    if runs <= most and space.n_factors <= traits.max_factors:
        limit = f"{traits.max_cells:,} combinations"
    return f"The {name} model takes at most {limit}, so least squares stands in for it."
