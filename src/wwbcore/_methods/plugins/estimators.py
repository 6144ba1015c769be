"""A function of ``Evidence`` as an estimator."""

from __future__ import annotations

from typing import Any

import numpy as np

from wwbcore._checks import Floats, Masks, as_table_array, as_values
from wwbcore._methods.episodes import Episodes
from wwbcore._methods.evidence import Evidence, late_evidence
from wwbcore._methods.plugins.functions import PLUGIN_TRAITS, UserFunction, measurements_of, name_of
from wwbcore._methods.points import Refitting, TableFit
from wwbcore._space.space import Space


class FunctionEstimator(UserFunction):
    """Calls a function for a whole table."""

    traits = PLUGIN_TRAITS

    def start(self, space: Space, seed: int) -> Refitting:
        return Refitting(self._fit, seed)

    def _fit(self, evidence: Evidence, seed: int) -> TableFit:
        space, nothing = evidence.space, np.empty(0, np.int64)
        arrays = {**measurements_of(evidence), "candidates": nothing, "pending": nothing}
        table = self._checked(self._ask(space, seed, None, **arrays), (space.size,)).copy()
        return TableFit(space, table, name_of(self.function))

    def tables(
        self, episodes: Episodes, seed: int, budget: int, masks: Masks, values: Floats
    ) -> Floats:
        space, masks = episodes.cube.space, episodes.cube.canonical(masks)
        tables, batched = np.empty(episodes.tables.shape), self._declared.batched
        nothing = np.empty((len(masks), 0), np.int64)
        for t in [None] if batched else range(len(masks)):
            rows = slice(None) if t is None else t
            evidence = late_evidence(
                space,
                seed,
                masks=masks[rows].copy(),
                values=values[rows].copy(),
                candidates=nothing[rows],
                pending=nothing[rows],
            )
            try:
                tables[rows] = self._checked(self.function(evidence), tables[rows].shape)
            except Exception as error:
                error.add_note(episodes.describe(t, budget, seed))
                raise
        return tables

    def _checked(self, predicted: Any, shape: tuple[int, ...]) -> Floats:
        name = f"the predictions of {name_of(self.function)}"
        table = as_values(as_table_array(predicted, name), name)
        if table.shape != shape:
            each = "" if len(shape) == 1 else f" for each of {shape[0]} episodes"
            raise ValueError(f"{name} must be {shape[-1]} values{each}, got shape {table.shape}")
        return table
