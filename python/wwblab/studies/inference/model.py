"""The method's estimator, fitted once, and what it says of neighbouring runs."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from wwbcore import Fit, Method, Space
from wwbcore._internal import LinearFit, MethodState, keys_of
from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.backgrounds import Steps
from wwblab.studies.inference.estimates import LEVEL, Conditional, Term
from wwblab.studies.inference.sample import Sample

FALLBACK = Method.of("least-squares")

_DRAWS = 192


def within_limits(method: Method, space: Space, settings: int) -> tuple[Method, list[str]]:
    """Return the method if it takes so many settings, or else least squares and a note on why."""
    if method == FALLBACK or not (reason := method._beyond_limits(space, settings)):
        return method, []
    return FALLBACK, [f"Least squares stands in for the model, since {reason}."]


class Surface:
    """A model of every run's value, in the response's units and free of blocks' shifts.

    Attributes
    ----------
    name, method : str
        The model's name, and what an analysis that rests on it is called.
    """

    def __init__(self, sample: Sample, method: Method, seed: int) -> None:
        self.space, self._sample = sample.space, sample
        method, self.notes = within_limits(method, self.space, len(sample.cells))
        self.name = method.estimator_name or method.name
        self.is_regression = self.name == FALLBACK.name
        evidence = sample.evidence(method.traits.max_runs, seed=seed)
        regression = LinearFit(evidence, (sample.cells, sample.regression))
        self._held_out = regression.held_out[np.unique(sample.cells.cell, return_index=True)[1]]
        self._fit: Fit = regression if self.is_regression else MethodState(method).fit(evidence)
        self.uncertain = self._fit.uncertain
        self._uncertain_fit = self._fit if self.uncertain else regression
        self.dof: float = max(sample.regression.dof, 1)
        if self.is_regression:
            self.method = "least squares"
            self.name = "least squares" + (" with pairs" if sample.regression.coding.pairs else "")
            return
        self.method = f"{self.name} model"
        if not self.uncertain:
            self.notes.append(
                f"{self.name} gives no uncertainty, so intervals and the held-out error are "
                "those of least squares."
            )
            return
        self.dof = np.inf
        if (held_out := self._fit.held_out) is not None:
            # Held-out values lie in their runs' blocks, so each cell's mean error is what counts.
            cell = sample.cells.holding(evidence.runs)
            errors = np.bincount(cell, held_out - evidence.values) / np.bincount(cell)
            self._held_out = sample.unshifted.means + errors

    @property
    def noise(self) -> float:
        return self._uncertain_fit.noise

    def predict(self, runs: Runs) -> Floats:
        return self._fit.means_at(self.space.canonical(runs))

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

    def error_draws_at(
        self, runs: Runs, estimates: Floats | None = None, own: bool = False
    ) -> Floats:
        """Return joint draws of errors, as ``(runs, draws)``. ``estimates`` spare a prediction.

        With ``own``, they are the model's alone, without the noise that it may have overlooked.
        """
        runs = self.space.canonical(runs)
        if estimates is None or not self.uncertain:
            estimates = self._uncertain_fit.means_at(runs)
        error_draws = np.ascontiguousarray(
            (self._uncertain_fit.draws_at(runs, _DRAWS) - estimates).T
        )
        if not own and self._overlooked:
            first, same = np.unique(keys_of(runs), return_index=True, return_inverse=True)[1:]
            normals = np.random.default_rng(0).standard_normal((len(first), _DRAWS), np.float32)
            error_draws += self._overlooked**0.5 * normals[same]
        return error_draws

    @cached_property
    def _overlooked(self) -> float:
        """The variance of a cell's mean that the model may have taken for structure."""
        sample, fit = self._sample, self._sample.regression
        if not self.uncertain or self.is_regression:
            return 0.0
        repeats, pure = noises.repeats_in_unit(sample), noises.from_repeats(sample)
        if least := noises.least_variance(sample, fit.dof):
            # Passes and fails look like a floor and a ceiling, at which a model is sure.
            return max(fit.variance, least / repeats)
        if pure is None and not fit.dof:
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
    def error_draws(self) -> Floats:
        return self.error_draws_at(self.steps.runs, self.values)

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
            errors = np.where(changes, spread(self.error_draws[high] - self.error_draws[low]), 0.0)
            found.append(Conditional(factor, level, runs[low], sizes, errors, self.dof))
        return found


def spread(deviations: Floats) -> Floats:
    """Return the root mean square along the last axis."""
    return np.asarray(np.sqrt(np.mean(deviations**2, axis=-1)))


def standard_error(error_draws: Floats) -> Floats:
    """Return the error whose interval holds its share of the draws, however wild the others."""
    return np.asarray(np.quantile(np.abs(error_draws), LEVEL, axis=-1) / ndtri((1 + LEVEL) / 2))
