"""One response of a schema, fitted: all that the findings are read from."""

from dataclasses import replace

import numpy as np

from wwbcore import Method
from wwbcore._internal import first_of_each
from wwblab.studies.factors import Runs
from wwblab.studies.inference.aliasing import Separable, never_run, never_together, one_too_many
from wwblab.studies.inference.centre import CentrePoints
from wwblab.studies.inference.complete import complete_estimates
from wwblab.studies.inference.estimates import Estimates
from wwblab.studies.inference.fraction import fraction_estimates
from wwblab.studies.inference.irregular import irregular_estimates
from wwblab.studies.inference.model import Surface
from wwblab.studies.inference.outliers import gross_outliers
from wwblab.studies.inference.sample import Sample
from wwblab.studies.inference.stepwise import hub_of, stepwise_estimates
from wwblab.studies.inference.whole_plots import with_block_errors
from wwblab.studies.schema import Schema


class Inquiry:
    """The first response of a schema.

    Attributes
    ----------
    corners : Schema
        The rows that count, in the order of ``sample``.
    view : Separable
        The factors that the runs tell apart. Runs and terms here are in terms of them.
    outliers : dict
        Places in ``sample``, each with the value expected there.
    clean : Sample
        The sample less its outliers. The model is fitted to it, and effects to the whole sample.
    """

    def __init__(self, schema: Schema, method: Method, seed: int) -> None:
        self.schema, self.response, self.notes = schema, schema.responses[0], list[str]()
        space, valued = schema.possible_space(), schema.done & ~np.isnan(self.response.values)
        corners = schema.at(valued & ~schema.centre)
        if (distinct := len(first_of_each(space.core.canonical(corners.runs)))) < 2:
            raise ValueError(
                f"an analysis needs values of {self.response.name} for at least two different "
                f"runs, got {distinct}"
            )
        self.view = view = Separable(space, corners.runs)
        # Sorted, so that the order of a file's rows changes no answer.
        order = np.lexsort((corners.responses[0].values, *view.shorten(corners.runs).T[::-1]))
        self.corners, self.names = corners.at(order), view.space.names
        runs = view.shorten(self.corners.runs)
        if not schema.planned:
            self._forbid_unseen(runs)
        self.sample = Sample.of(self.corners, view.space.core, runs)
        self.centre = None
        if (valued & schema.centre).any():
            middle = schema.at(valued & schema.centre)
            self.centre = CentrePoints(middle, view.shorten(middle.runs))
            self.sample = self.centre.added_to(self.sample)
        self.outliers, self.clean = gross_outliers(self.sample), self.sample
        if self.outliers:
            self.clean = self.sample.at(~np.isin(np.arange(len(runs)), list(self.outliers)))
        self.surface = Surface(self.clean, method, seed)
        self.estimates = with_block_errors(self._estimate().settled(), self.sample)

    @property
    def sign(self) -> int:
        """What makes higher better."""
        return -1 if self.response.minimize else 1

    def in_units(self, value: float) -> float:
        """Return a value of the response from the scale on which it is analysed."""
        return float(np.exp(min(value, 700)) if self.response.log else value)

    def _forbid_unseen(self, runs: Runs) -> None:
        view = self.view
        if unseen := never_together(view.space, runs):
            named = (view.whole.pattern(view.space.part(pattern)) for pattern in unseen)
            listed = never_run(view.whole, sorted(tuple(sorted(pattern)) for pattern in named))
            view.space = view.space.forbidding(unseen)
            self.notes.append(
                f"Never run together, so taken to be impossible: {listed}. "
                "Effects and the best pick cover the other combinations."
            )

    def _stepwise(self) -> Estimates | None:
        if (stated := self.schema.reference) is not None:
            return stepwise_estimates(self.sample, self.view.shorten(np.array(stated)))
        return stepwise_estimates(self.sample, hub_of(self.sample))

    def _estimate(self) -> Estimates:
        if exact := complete_estimates(self.sample, self.names) or self._stepwise():
            return exact
        estimates = fraction_estimates(self.sample)
        if estimates is None:
            estimates = irregular_estimates(self.sample, self.surface, self.names)
            if not self.schema.planned:
                self.notes += one_too_many(self.view.space, self.sample.cells.runs)
        return replace(estimates, conditionals=self.surface.conditionals())
