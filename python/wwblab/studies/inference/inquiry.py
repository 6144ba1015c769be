"""One response of a schema, fitted: all that the findings are read from."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from wwbcore import Range, Space
from wwbcore._internal import MethodState, among
from wwblab.studies.factors import Flags, Floats, Level, Runs
from wwblab.studies.inference import backgrounds, designs, failures, model
from wwblab.studies.inference.aliasing import Separable, tied_factors
from wwblab.studies.inference.divergence import diverged
from wwblab.studies.inference.findings import Outlier
from wwblab.studies.inference.model import Model, Surface
from wwblab.studies.inference.outliers import gross_outliers
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema

# The least chance of a value at which a new run counts in the effects, and is recommended.
_COUNTED, _RECOMMENDED = 0.5, 0.8
# A posterior's intervals can reach 0, which no time does. So logarithms may fit so much worse.
_LEEWAY = 3


class Inquiry:
    """The first response of a schema, and its one fit.

    Runs and terms are in terms of the factors of ``view``. The fit sees the rows of ``counted``,
    which ``sample`` holds in the same order: no outliers or centre points, and the ``censored``
    failures at the worst value. It has a ``design`` if it is a linear model.
    """

    counted: Schema
    sample: Sample
    model: Model
    method: str

    def __init__(self, schema: Schema, state: MethodState, seed: int) -> None:
        self.schema, self.response = schema, schema.responses[0]
        self._state, self._seed = state, seed
        self.sign = -1 if self.response.minimize else 1  # It makes higher better.
        wild = gross_outliers(schema)
        schema = schema.marked(diverged(schema), "failed").marked(list(wild), "pending")
        self.diverged = np.flatnonzero(self.schema.done & (schema.statuses == "failed"))
        failed, censored, self.failures = failures.failures_of(schema, self.diverged)
        self.view = Separable(schema, censored)
        self.space, self.notes = self.view.space.core, list(self.view.notes)
        runs, values = self.view.shorten(schema.runs), self.response.values
        self.centre = schema.at(schema.done & schema.centre & ~np.isnan(values))
        self.outliers = [
            Outlier(
                int(schema.rows[at]), self.setting(runs[at]), float(values[at]), self.in_units(x)
            )
            for at, x in sorted(wild.items())
        ]
        self._wild = self.space.canonical(runs[list(wild)])
        self._count(schema, censored)
        self.knots = backgrounds.knots_of(self.view.space, self.sample.runs)
        self.varied = [i for i, entries in enumerate(self.knots) if len(entries) > 1]
        self._failed = runs[failed | (schema.statuses == "impossible") & ~schema.centre]
        self._failed = self.space.canonical(self._failed[np.lexsort(self._failed.T)])
        self.design = None
        # A study's first few runs may look like a design, and say nothing of its other levels.
        if not (schema.planned and self.view.lacking(runs)):
            self.design = designs.planned(self.view.space, self.sample, self.knots, self._failed)
        self.tied = [] if self.design else tied_factors(self.sample)
        self._fit_across_blocks()
        alone = self.method == designs.STEPWISE or (self.design and len(self.varied) == 1)
        self.noise_unknown = bool(alone) and self.sample.pure_error[1] < 2
        # By how far each setting misses the requirements.
        cell, margins = self.sample.cells.cell, self.counted.margins
        self.shortfalls = failures.shortfalls(cell, np.c_[0 * cell] if margins is None else margins)
        few = math.prod(map(len, self.knots)) <= backgrounds.MAX_LISTED_CELLS
        self.listed = (few and not self.view.space.has_ranges) or self.method == designs.GRID

    def in_units(self, value: float) -> float:
        """Return a value of the response from the scale on which it is analysed."""
        return float(np.exp(min(value, 700)) if self.response.log else value)

    def setting(self, run: Runs) -> dict[str, Level]:
        return self.view.whole.setting(self.view.lengthen(run).tolist())

    def measured(self, run: Runs) -> tuple[float | None, int]:
        """Return the mean and the number of the values of a run, which has every factor."""
        cells = self.sample.cells
        rows = (cells.cell == cells.holding(self.view.shorten(run[None]))[0]) & ~self.censored
        values, weights = self.counted.responses[0].values[rows], cells.weights[rows]
        if len(values) < 2:
            return float(values[0]) if len(values) else None, int(weights.sum())
        mean = np.average(np.log(values) if self.response.log else values, weights=weights)
        return float(f"{self.in_units(mean):.14g}"), int(weights.sum())

    def valid(self, runs: Runs) -> Flags:
        """Say which runs the fit speaks for."""
        found, new = self.space.allows(runs), self.sample.cells.holding(runs) < 0
        if self.design and self.design.measured_only:
            return found & ~new
        if len(self._failed) and not self.design and (new := new & found).any():
            found[new] = self._finishing(runs[new]) >= _COUNTED
        return found

    def acceptable(self, runs: Runs) -> Flags:
        """Say which runs may be recommended: by how they did if they were made, else by a model."""
        cell = self.sample.cells.holding(runs)
        unmade = ~among(self.space.canonical(runs), np.vstack([self._failed, self._wild]))
        found = self.valid(runs) & np.where(cell >= 0, self._sound[cell], unmade)
        if self.design and self.design.radius:
            offsets = backgrounds.places_of(self.design.coding.space, runs) - 0.5
            found &= np.linalg.norm(offsets, axis=1) <= self.design.radius
        if self.tied:
            found &= (mains := self.sample.main_effects).undetermined(mains.coding.rows(runs)) == 0
        if len(self._failed) and (new := found & (cell < 0)).any():
            found[new] = self._finishing(runs[new]) >= _RECOMMENDED
        if self.schema.requirements and (new := found & (cell < 0)).any():
            found[new] = (self._meeting(runs[new]) >= _RECOMMENDED) & (self.shortfalls.min() == 0)
        return found

    @cached_property
    def baseline(self) -> Runs:
        """The baseline as a row, or no row if it only failed or has a level without a value."""
        runs, seen = self.view.baseline, self.sample.runs
        failed = among(self.space.canonical(runs), self._failed) & ~among(runs, seen)
        new_level = self.view.lacking(np.vstack([seen, runs])) != self.view.lacking(seen)
        return runs[~(failed | new_level)]

    @cached_property
    def steps(self) -> tuple[backgrounds.Panel, Surface]:
        """The model along each factor, in each background."""
        return self.survey([(factor,) for factor in self.varied], self.knots)

    def survey(self, terms: list, knots: list[Runs]) -> tuple[backgrounds.Panel, Surface]:
        """Evaluate the model along some terms, at ``knots``."""
        bases = self.design.backgrounds if self.design and not self.listed else None
        if sampled := not self.listed and bases is None:
            cost = sum(math.prod(len(knots[factor]) for factor in term) for term in terms)
            bases = backgrounds.sampled(self.view.space, self.knots, cost)
        panel = backgrounds.Panel(knots, self.valid, bases, terms)
        return panel, Surface(self.model, panel.runs, True, sampled)

    @cached_property
    def local(self) -> Model:
        """The model for single settings. Where noise grows with the values, it is of their logs."""
        values, plain = self.sample.values, self.model
        timed = self.response.is_time and not self.design
        wide = np.nanmin(self.response.values) > 0 and (timed or 2 * values.min() < values.max())
        # A posterior learns a ceiling by itself, and a plug-in may give nothing to judge it by.
        apt = self.design or (plain.bounds[1] == np.inf and plain.fit.held_out is not None)
        if self.response.log or not wide or not apt:
            return plain
        sample = self._sample(self.counted, log=True)
        if self.design:
            logs: Model | None = Model(self.design.fit(sample, self._seed), sample, plain.bounds)
        else:
            state = MethodState(self._state.method)  # The study's own keeps the plain values.
            logs, _ = model.of_method(sample, state, self._seed, plain.bounds, [])
        if logs is None:
            return plain
        logs.of_logs = True
        # Box and Cox's likelihood ratio, which must exceed e.
        (error, dof), (relative, _) = plain.error, logs.error
        most = math.exp(-1 / dof) * error * (_LEEWAY if timed else 1) - self.sample.resolution
        return logs if relative * np.exp(sample.values.mean()) < most else plain

    def predict(self, runs: Runs, level: float, noisy: bool) -> Floats:
        """Return estimates and the ends of their intervals as three rows, in the user's units."""
        new, cells = self.view.shorten(runs), self.sample.cells
        ends, cell = np.array(self.local.fit.predict(new, level, noisy)), cells.holding(new)
        if not np.ptp(self.sample.values):  # Runs that all agree say nothing of the others' spread.
            ends[1:, cell < 0] = [[-np.inf], [np.inf]]
        ends = self.local.unscaled(ends).clip(*self.model.bounds)
        if self.local.of_logs:  # The way through logarithms changes a measurement's last digit.
            ends = np.where(np.isclose(ends, cells.means[cell], 1e-13, 0), cells.means[cell], ends)
        if len(self.diverged):  # The fit has not seen these, and would promise a sound value.
            blown = self.response.values[self.diverged]
            wild = self.view.shorten(self.schema.runs[self.diverged])
            chance = failures.chances(self.space, self.sample.runs, wild, None)(new)
            at = (chance < _COUNTED) & (cell < 0)
            ends[0, at] = np.median(blown)
            ends[1:, at] = ends[1, at].clip(max=blown.min()), ends[2, at].clip(blown.max())
        ends[:, ~self.view.whole.core.allows(runs)] = np.nan
        return np.exp(ends.clip(max=700)) if self.response.log else ends

    @cached_property
    def _finishing(self) -> Callable:
        return failures.chances(self.space, self.sample.runs[~self.censored], self._failed, None)

    @cached_property
    def _meeting(self) -> Callable:
        margins = self.counted.margins
        return failures.chances(self.space, self.sample.runs, self._failed[:0], margins)

    @cached_property
    def _sound(self) -> Flags:
        """The cells that mostly gave values and meet the requirements, or else come nearest."""
        cells = self.sample.cells
        failed = np.bincount(cells.holding(self._failed) + 1, minlength=len(cells) + 1)[1:]
        censored = np.bincount(cells.cell, self.censored) / np.bincount(cells.cell)
        flaws = np.c_[censored == 1, self.shortfalls, (censored > 0) | (failed > cells.counts)]
        return (flaws == flaws[np.lexsort(flaws.T[::-1])[0]]).all(axis=1)

    def _count(self, schema: Schema, censored: Flags) -> None:
        """Choose the rows that the fit sees, and give the censored ones their value."""
        first, rows = self.response, schema.in_order(schema.valued | censored)
        worst = self.sign * np.min(self.sign * first.values[schema.valued])
        limits = np.nan if first.time_outs is None else first.time_outs
        first = replace(first, values=np.where(censored, np.fmax(worst, limits), first.values))
        if first.counts is not None:
            first = replace(first, counts=np.where(censored, 1, first.counts))
        self.counted = replace(schema, responses=(first, *schema.responses[1:])).at(rows)
        self.censored, self.sample = censored[rows], self._sample(self.counted)

    def _sample(self, rows: Schema, log: bool = False) -> Sample:
        sample = replace(Sample.of(rows, log), space=self.space, runs=self.view.shorten(rows.runs))
        if not len(self.centre.runs):
            return sample
        # No level is a centre, so these settings are numbered in a space of their own.
        numbers = np.unique(self.centre.runs, axis=0, return_inverse=True)[1][:, None]
        own = Space([Range(0, len(numbers))])
        centre = replace(Sample.of(self.centre, log), space=own, runs=numbers)
        return replace(sample, centre=centre)

    def _fit_across_blocks(self) -> None:
        """Fit the runs, and allow for blocks that multiply the response.

        What their shifts leave would pass for so much noise that a posterior shrinks every effect
        away, and no shift can stand in for a missing run.
        """
        sample, fresh = self.sample, MethodState(self._state.method)  # The study's keeps its own.
        stretched = None if self.design else sample.unstretched
        if stretched and not sample.lacks_blocks:
            self.sample = stretched
            return self._fit(fresh)
        self._fit(self._state)
        if sample.lacks_blocks and self.local.of_logs:
            self.sample = sample.scaled_by_blocks(self.local.sample)
            self._fit(fresh)
        elif stretched:
            self.design = designs.least_squares(sample)
            self._fit(fresh)
            del self.local
        self.notes = list(dict.fromkeys(self.notes))

    def _fit(self, state: MethodState) -> None:
        sample, bounds, found = self.sample, model.bounds_of(self.counted.responses[0]), None
        if self.design is None:
            found, self.method = model.of_method(sample, state, self._seed, bounds, self.notes)
        if found is None:
            self.design = self.design or designs.least_squares(sample)
            found = Model(self.design.fit(sample, self._seed), sample, bounds)
            self.method = self.design.name
        self.model = found
