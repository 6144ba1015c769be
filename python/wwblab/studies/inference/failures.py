"""Runs that gave no value: where they lie, what they stand for, and which runs are like them."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.stats import hypergeom

from wwbcore import Evidence, Range, Space
from wwbcore._internal import MethodState, among, first_of_each, keys_of
from wwblab.studies.factors import Flags, Floats, Integers, Level, NamedFactor, Runs
from wwblab.studies.inference.backgrounds import rounded
from wwblab.studies.inference.model import DEFAULT
from wwblab.studies.inference.parts import LEVEL, LevelFailures
from wwblab.studies.schema import Schema

_PARTS_OF_A_RANGE = 4
_MOST_MODELLED_RUNS = 400


class Failures:
    """The failed rows of a schema, less those that a later try of the same run made good.

    Attributes
    ----------
    by_level : dict
        Empty if no run failed.
    censored : array
        The failed rows that count as the worst value, lest the survivors speak for them: time-outs
        of a time, and repeats at a level where runs fail more often than chance would have it.
    """

    def __init__(self, schema: Schema) -> None:
        self.by_level: dict[str, list[LevelFailures]] = {}
        done, runs = schema.done & ~schema.centre, schema.runs
        self.failed = self.censored = failed = (schema.statuses == "failed") & ~schema.centre
        if not failed.any():
            return
        if schema.planned or schema.blocks:
            tries = np.column_stack([runs, *(block.codes for block in schema.blocks)]).astype(float)
            self.failed = failed = failed & ~among(tries, tries[done])
        tried, prone = done | failed, np.zeros(len(runs), dtype=bool)
        grouped = list(map(_grouped, schema.space.factors, runs[tried].T))
        comparisons = sum(len(labels) - 1 for labels, _ in grouped)
        for name, (labels, group) in zip(schema.space.names, grouped, strict=True):
            counts = np.bincount(group, minlength=len(labels))
            bad = np.bincount(group[failed[tried]], minlength=len(labels))
            chances = hypergeom.sf(bad - 1, counts.sum(), bad.sum(), counts)
            often = chances * comparisons < 1 - LEVEL
            prone[tried] |= often[group]
            rows = zip(labels, bad.tolist(), counts.tolist(), often.tolist(), strict=True)
            self.by_level[name] = [LevelFailures(*row) for row in rows if row[2]]
        self.by_level = self.by_level if failed.any() else {}
        slow = schema.timed_out if schema.responses[0].is_time else None
        repeats = prone & among(runs, runs[done])
        self.censored = failed & (repeats if slow is None else repeats | slow)

    def filled_in(self, schema: Schema, counted: Flags) -> Schema:
        """Give the censored rows the worst value of the ``counted`` ones."""
        first, *others = schema.responses
        worst = (np.max if first.minimize else np.min)(first.values[counted])
        first = replace(first, values=np.where(self.censored, worst, first.values))
        if first.counts is not None:
            first = replace(first, counts=np.where(self.censored, 1, first.counts))
        return replace(schema, responses=(first, *others))


def _grouped(factor: NamedFactor, column: Runs) -> tuple[list[Level], Integers]:
    """Name a factor's levels, or equal parts of its range, and say in which each entry lies."""
    if not isinstance(core := factor.core, Range):
        return list(factor.levels), column.astype(np.int64)
    if core.size <= 2 * _PARTS_OF_A_RANGE:
        return list(map(factor.level, core.grid)), (column - core.low).astype(np.int64)
    edges = np.unique(rounded(core, core.at(np.linspace(0, 1, _PARTS_OF_A_RANGE + 1))))
    labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    return [*labels], np.searchsorted(edges[1:-1], column, side="right")


class Feasibility:
    """Which runs give a value and meet the requirements: as measured, or else by a model.

    The ``suspect`` runs are never recommended, but teach nothing about others.
    """

    def __init__(
        self,
        space: Space,
        done: Runs,
        failed: Runs,
        suspect: Runs,
        margins: Floats | None,
        seed: int,
    ) -> None:
        self._space, self._margins, self._seed = space, margins, seed
        self._done, self._failed = space.canonical(done), space.canonical(failed)
        self._suspect = space.canonical(suspect)

    def finishes(self, runs: Runs) -> Flags:
        """Say which runs gave a value, or are about as likely to as most that did."""
        runs = self._space.canonical(runs)
        found = among(runs, self._done)
        if (new := ~found & ~among(runs, self._failed)).any():
            found[new] = self._likely(self._of_failures, runs[new], 0.5)
        return found

    def acceptable(self, runs: Runs) -> Flags:
        """Say which runs may be recommended. Of those that were made, most gave a value."""
        runs = self._space.canonical(runs)
        keys, known = keys_of(runs), np.sort(keys_of(self._done))
        failed = np.sort(keys_of(self._failed))
        good, bad = (k.searchsorted(keys, "right") - k.searchsorted(keys) for k in (known, failed))
        found = (good >= bad) & ~among(runs, self.unmet)
        if (new := good + bad == 0).any():
            found[new] = self._likely(self._of_failures, runs[new], 0.8)
            found[new] &= self._likely(self._of_margins, runs[new], 0.8) & self.met
        return found & ~among(runs, self._suspect)

    @cached_property
    def shortfalls(self) -> Floats:
        """For each run that is done, how far its setting's means miss the limits; 0 if they don't.

        Each response counts in units of its spread, and an unknown value misses by far.
        """
        if self._margins is None:
            return np.zeros(len(self._done))
        cell, known = (
            np.unique(keys_of(self._done), return_inverse=True)[1],
            ~np.isnan(self._margins),
        )
        total = np.zeros(cell.max() + 1)
        for margins, has in zip(np.nan_to_num(self._margins).T, known.T, strict=True):
            sums, counts = np.bincount(cell, margins), np.bincount(cell, has)
            missed = np.maximum(-sums / counts.clip(min=1) / (margins.std() or 1), 1e-9)
            total += np.where(counts == 0, 1e9, missed * (sums < 0))
        return total[cell]

    @cached_property
    def met(self) -> bool:
        """Whether any measured setting meets every requirement."""
        return not self.shortfalls.min()

    @cached_property
    def unmet(self) -> Runs:
        """The measured runs that miss a requirement. If all do, the nearest is spared."""
        return self._done[self.shortfalls > self.shortfalls.min()]

    def _likely(self, model: tuple | None, runs: Runs, share: float) -> Flags:
        if model is None:
            return np.ones(len(runs), dtype=bool)
        chances, usual = model
        return np.asarray(chances(runs) >= share * usual)

    @cached_property
    def _of_failures(self) -> tuple | None:
        return self._model(self._failed, None) if len(self._failed) else None

    @cached_property
    def _of_margins(self) -> tuple | None:
        return None if self._margins is None else self._model(self._failed[:0], self._margins)

    def _model(self, failed: Runs, margins: Floats | None) -> tuple:
        """Return the chance of each run, and that of a typical run that was feasible."""
        random = np.random.default_rng(self._seed)
        share = min(_MOST_MODELLED_RUNS / (len(self._done) + len(failed)), 1)
        rows, bad = (
            np.sort(random.permutation(len(runs))[: int(np.ceil(share * len(runs)))])
            for runs in (self._done, failed)
        )
        runs, kept = self._done[rows], None if margins is None else margins[rows]
        evidence = Evidence.of(
            self._space, runs, 0 * rows, failed_runs=failed[bad], margins=kept, seed=self._seed
        )
        chances = MethodState(DEFAULT).feasibility(evidence)
        return chances, 1.0 if margins is not None else np.median(
            chances(runs[first_of_each(runs)])
        )
