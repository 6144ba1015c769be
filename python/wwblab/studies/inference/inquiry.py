"""One response of a schema, fitted: all that the findings are read from."""

from dataclasses import replace

import numpy as np

from wwbcore._internal import first_of_each
from wwblab.studies.inference.aliasing import Separable, never_run, never_together, one_too_many
from wwblab.studies.inference.complete import complete_estimates
from wwblab.studies.inference.estimates import Estimates
from wwblab.studies.inference.fraction import fraction_estimates
from wwblab.studies.inference.irregular import irregular_estimates
from wwblab.studies.inference.model import Surface
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema


class Inquiry:
    """The first response of a schema.

    Attributes
    ----------
    corners : Schema
        The rows that count, in the order of ``sample``.
    view : Separable
        The factors that the runs tell apart. Runs and terms here are in terms of them.
    """

    def __init__(self, schema: Schema, method: str, seed: int) -> None:
        self.response, self.notes = schema.responses[0], list[str]()
        space = schema.possible_space()
        corners = schema.at(schema.done & ~schema.centre & ~np.isnan(self.response.values))
        if (distinct := len(first_of_each(space.core.canonical(corners.runs)))) < 2:
            raise ValueError(
                f"an analysis needs values of {self.response.name} for at least two different "
                f"runs, got {distinct}"
            )
        self.view = view = Separable(space, corners.runs)
        # Sorted, so that the order of a file's rows changes no answer.
        order = np.lexsort((corners.responses[0].values, *view.shorten(corners.runs).T[::-1]))
        self.corners = corners.at(order)
        runs = view.shorten(self.corners.runs)
        if not schema.planned and (unseen := never_together(view.space, runs)):
            view.space = view.space.forbidding(unseen)
            named = [view.space.part(pattern) for pattern in unseen]
            patterns = sorted(tuple(sorted(space.pattern(setting))) for setting in named)
            self.notes.append(
                f"Never run together, so taken to be impossible: {never_run(space, patterns)}. "
                "Effects and the best pick cover the other combinations."
            )
        self.names, response = view.space.names, self.corners.responses[0]
        variances = None
        if response.counts is not None and response.sds is not None:
            variances = response.sds**2 / response.counts
        blocks = [block.codes for block in self.corners.blocks]
        self.sample = Sample(
            view.space.core, runs, response.values, response.counts, variances, blocks
        )
        self.surface = Surface(self.sample, method, seed)
        self.estimates = self._estimate(schema.planned)

    def _estimate(self, planned: bool) -> Estimates:
        if exact := complete_estimates(self.sample, self.names):
            return exact
        estimates = fraction_estimates(self.sample)
        if estimates is None:
            estimates = irregular_estimates(self.sample, self.surface, self.names)
            if not planned:
                self.notes += one_too_many(self.view.space, self.sample.cells.runs)
        return replace(
            estimates,
            conditionals=self.surface.conditionals(),
            notes=[*estimates.notes, *self.surface.notes],
        )
