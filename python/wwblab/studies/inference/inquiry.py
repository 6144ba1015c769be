"""One response of a schema, fitted: all that the findings are read from."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from wwbcore import Method
from wwbcore._internal import among, first_of_each
from wwblab.studies.factors import Flags, Floats, Level, Runs, describe
from wwblab.studies.inference import backgrounds
from wwblab.studies.inference.aliasing import Separable, never_run, never_together, tied_factors
from wwblab.studies.inference.backgrounds import Panel, Term
from wwblab.studies.inference.centre import CentrePoints
from wwblab.studies.inference.designs import GRID, LINEAR, Design, planned_design, with_blocks
from wwblab.studies.inference.failures import Failures, Feasibility
from wwblab.studies.inference.model import (
    DEFAULT,
    FALLBACK,
    Model,
    Surface,
    bounds_of,
    method_fit,
    textbook_fit,
    within_limits,
)
from wwblab.studies.inference.outliers import gross_outliers
from wwblab.studies.inference.parts import Outlier
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema


class Inquiry:
    """The first response of a schema, and its one fit.

    Attributes
    ----------
    view : Separable
        The factors that the runs tell apart. Runs and terms here are in terms of them.
    counted : Schema
        The rows that the fit sees, in the order of ``sample``: no outliers, and no centre points.
    censored : array
        Which of those are failures that count as the worst value.
    design : Design or None
        The linear model's, where that is the fit.
    """

    def __init__(self, schema: Schema, method: Method, seed: int) -> None:
        self.schema, self.response, self.notes = schema, schema.responses[0], list[str]()
        self.failures, self._seed = Failures(schema), seed
        valued = schema.done & ~np.isnan(self.response.values)
        self.view = view = self._separable(valued & ~schema.centre)
        self.space, self.centre = view.space.core, None
        if (valued & schema.centre).any():
            middle = schema.at(valued & schema.centre)
            self.centre = CentrePoints(middle, view.shorten(middle.runs))
        self._count(valued & ~schema.centre)
        self.knots = backgrounds.knots_of(self.space, self.sample.runs)
        self.varied = [i for i, entries in enumerate(self.knots) if len(entries) > 1]
        self._failed = view.shorten(schema.runs[self.failures.failed])
        self.design = planned_design(view.space, self.sample, self.knots, self._failed)
        # A study's first few runs may look like a design, and say nothing of its other levels.
        if schema.planned and not _tries_every_level(schema):
            self.design = None
        self.tied, self._mains = tied_factors(self.sample, [] if self.design else self.knots)
        self._fit(method)

    @property
    def sign(self) -> int:
        """What makes higher better."""
        return -1 if self.response.minimize else 1

    def in_units(self, value: float) -> float:
        """Return a value of the response from the scale on which it is analysed."""
        return float(np.exp(min(value, 700)) if self.response.log else value)

    def setting(self, run: Runs) -> dict[str, Level]:
        return self.view.whole.setting(self.view.lengthen(run).tolist())

    def measured(self, run: Runs) -> tuple[float | None, int]:
        """Return the mean of a setting's values as they were measured, and their number."""
        cells = self.sample.cells
        rows = (cells.cell == cells.holding(run[None])[0]) & ~self.censored
        values, weights = self.counted.responses[0].values[rows], cells.weights[rows]
        if len(values) < 2:
            return float(values[0]) if len(values) else None, int(weights.sum())
        mean = np.average(np.log(values) if self.response.log else values, weights=weights)
        return float(f"{self.in_units(mean):.14g}"), int(weights.sum())

    def valid(self, runs: Runs) -> Flags:
        """Say which runs the fit speaks for."""
        found = self.space.allows(runs)
        if self.design and self.design.covers:
            return found & self.design.covers(runs)
        if len(self._failed) and not self.design:
            found[found] = self.feasibility.finishes(runs[found])
        return found

    def acceptable(self, runs: Runs) -> Flags:
        """Say which runs may be recommended."""
        found = self.valid(runs) & ~np.isin(self.sample.cells.holding(runs), self._unreliable)
        if self.tied:
            found &= self._mains.determines(self._mains.coding.rows(runs))
        found[found] = self.feasibility.acceptable(runs[found])
        return found

    @cached_property
    def feasibility(self) -> Feasibility:
        schema, shorten = self.schema, self.view.shorten
        # A setting whose only value is an outlier has nothing to vouch for it.
        wild = self._wild[self.sample.cells.holding(self._wild) < 0]
        failed = np.vstack([self._failed, shorten(schema.runs[schema.statuses == "impossible"])])
        failed = failed[np.lexsort(failed.T)]
        return Feasibility(
            self.space, self.sample.runs, failed, wild, self.counted.margins, self._seed
        )

    @cached_property
    def unseen_levels(self) -> list[str]:
        """The levels at which no run has a value."""
        return [
            describe({factor.name: level})
            for factor, entries in zip(self.view.space.factors, self.knots, strict=True)
            for code, level in enumerate(factor.levels)
            if factor.core.has_levels and code not in entries
        ]

    @property
    def untried(self) -> int:
        """The number of a grid's combinations that have neither a value nor a failure."""
        runs = backgrounds.lattice(self.knots)
        runs = self.space.canonical(runs[self.space.allows(runs)])
        tried = self.space.canonical(np.vstack([self.sample.cells.runs, self._failed]))
        return len(first_of_each(runs[~among(runs, tried)]))

    @cached_property
    def listed(self) -> bool:
        """Whether effects are averaged over every combination of the factors' levels."""
        few = math.prod(map(len, self.knots)) <= backgrounds.MAX_LISTED_CELLS
        return (few and not self.view.space.has_ranges) or (
            self.design is not None and self.design.name == GRID
        )

    @cached_property
    def steps(self) -> tuple[Panel, Surface]:
        """The model along each factor, in each background."""
        return self.survey([(factor,) for factor in self.varied], self.knots, self.model)

    def survey(self, terms: list[Term], knots: list[Runs], model: Model) -> tuple[Panel, Surface]:
        """Evaluate a model along some terms, at ``knots``."""
        bases = None if self.design is None else self.design.backgrounds
        sampled = not self.listed and bases is None
        if sampled:
            cost = sum(math.prod(len(knots[factor]) for factor in term) for term in terms)
            bases = backgrounds.sampled(self.space, self.knots, cost)
        panel = Panel(knots, self.valid, None if self.listed else bases, terms)
        return panel, Surface(model, panel.runs, sampled)

    @cached_property
    def local(self) -> Model:
        """The model for single settings. Where noise grows with the values, it is of their logs."""
        values, noise = self.sample.values, self.model.noise
        wide = np.nanmin(self.response.values) > 0 and 2 * values.min() < values.max()
        if self.design is None or self.response.log or not wide:
            return self.model
        sample = self._sample(self.counted, log=True)
        logs = Model(textbook_fit(sample, self.design, self._seed), sample, self.model.bounds, True)
        # Box and Cox's likelihood ratio, which must exceed e.
        ratio = math.exp(-1 / noise.dof) * noise.sd - self.sample.resolution
        return logs if logs.noise.sd * np.exp(sample.values.mean()) < ratio else self.model

    def predict(self, runs: Runs, level: float, noisy: bool) -> Floats:
        """Return estimates and the ends of their intervals as three rows, in the user's units."""
        ends = np.array(self.local.fit.predict(self.view.shorten(runs), level, noisy))
        ends = self.local.unscaled(ends).clip(*self.model.bounds)
        return np.exp(ends.clip(max=700)) if self.response.log else ends

    def _separable(self, valued: Flags) -> Separable:
        schema, space = self.schema, self.schema.possible_space()
        if (distinct := len(first_of_each(space.core.canonical(schema.runs[valued])))) < 2:
            raise ValueError(
                f"an analysis needs values of {self.response.name} for at least two different "
                f"runs, got {distinct}"
            )
        view = Separable(space, schema.runs[valued | self.failures.censored], schema.planned)
        tried = view.shorten(schema.runs[~schema.centre])
        if not schema.planned and (unseen := never_together(view.space, tried)):
            named = (view.whole.pattern(view.space.part(pattern)) for pattern in unseen)
            listed = never_run(view.whole, sorted(tuple(sorted(pattern)) for pattern in named))
            view.space = replace(view.space, invalid=view.space.invalid + tuple(unseen))
            self.notes.append(
                f"Never run together, so taken to be impossible: {listed}. "
                "Effects and the best pick cover the other combinations."
            )
        return view

    def _count(self, valued: Flags) -> None:
        """Choose the rows that the fit sees."""
        schema, values, runs = (
            self.schema,
            self.response.values,
            self.view.shorten(self.schema.runs),
        )
        # A file's rows are sorted, so that their order changes no answer.
        order = np.arange(len(runs)) if schema.planned else np.lexsort((values, *runs.T[::-1]))
        rows = order[valued[order]]
        self.sample = self._sample(schema.at(rows))
        wild = {
            int(rows[at]): value for at, value in gross_outliers(self.sample, self.sign).items()
        }
        self.outliers = [
            Outlier(
                int(schema.rows[at]), self.setting(runs[at]), float(values[at]), self.in_units(x)
            )
            for at, x in sorted(wild.items())
        ]
        self.runs, self._wild = int(self.sample.cells.counts.sum()), runs[list(wild)]
        self.distinct_runs = len(self.sample.cells)
        valued[list(wild)] = False
        rows = order[(valued | self.failures.censored)[order]]
        self.counted = self.failures.filled_in(schema, valued).at(rows)
        self.censored = self.failures.censored[rows]
        if wild or self.censored.any():
            self.sample = self._sample(self.counted)
        self._unreliable = np.unique(self.sample.cells.cell[self.censored])

    def _sample(self, rows: Schema, log: bool = False) -> Sample:
        sample = Sample.of(rows, self.space, self.view.shorten(rows.runs), log)
        return replace(sample, centre_error=self.centre.error(log)) if self.centre else sample

    def _fit(self, method: Method) -> None:
        low, high = bounds_of(self.response, self.counted.responses[0].values)
        sample, bounds = self.sample, (-np.inf, np.log(high)) if self.response.log else (low, high)
        for each in () if self.design else (method, DEFAULT):
            each, notes = within_limits(each, self.space, len(sample.cells))
            self.notes, name = self.notes + notes, each.estimator_name or each.name
            if name == FALLBACK.name:
                break
            if fit := method_fit(sample, each, self._seed):
                self.model, self.method = Model(fit, sample, bounds), f"{name} model"
                if not self.model.is_outdone():
                    return
                break
            self.notes.append(f"{name} gives no joint draws, so the structured model stands in.")
        self.design = self.design or with_blocks(Design(LINEAR, sample.regression.coding), sample)
        self.model = Model(textbook_fit(sample, self.design, self._seed), sample, bounds)
        self.method = self.design.name


def _tries_every_level(schema: Schema) -> bool:
    return all(
        code in column or ((i, code),) in schema.space.invalid
        for i, (factor, column) in enumerate(zip(schema.space.factors, schema.runs.T, strict=True))
        for code in range(len(factor.levels) * factor.core.has_levels)
    )
