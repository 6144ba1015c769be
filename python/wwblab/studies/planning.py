"""Choose a study's next runs with its method."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from wwbcore import Space
from wwbcore._internal import (
    CellMeans,
    Goal,
    MethodState,
    among,
    evidence_of,
    first_of_each,
    opening,
    parts_of,
)
from wwblab.studies.factors import Codes, Floats, Integers, NamedSpace, Runs
from wwblab.studies.inference.model import FALLBACK, takes
from wwblab.studies.schema import Schema
from wwblab.studies.trials import Trial, Trials

StudyGoal = Literal["effects", "best"]

# The other methods are controls, whose every purchase is part of what they are.
_OPENING_DESIGNS = ("structured", "structured-fast", FALLBACK)


class Planner:
    """Keeps the method's state from call to call. Its answers depend on the trials alone."""

    def __init__(self, method: str, seed: int, goal: StudyGoal, repeats: int) -> None:
        self.method, self.seed, self.goal, self.repeats = method, seed, goal, repeats
        self._parts = parts_of(method)
        self._space: NamedSpace | None = None
        self._state: MethodState | None = None
        self.notes: list[str] = []
        """What the user should be told, once."""

    def __reduce__(self) -> tuple[type["Planner"], tuple[str, int, StudyGoal, int]]:
        return Planner, (self.method, self.seed, self.goal, self.repeats)

    @property
    def caveats(self) -> list[str]:
        """What an analysis of the chosen runs should add."""
        searched = "These runs were chosen to find the best setting; the verdict is about effects."
        return [searched] if self.goal == "best" else []

    def next_trials(self, trials: Trials, count: int, persist: bool) -> list[list[Trial]]:
        """Return the trials of up to ``count`` settings: those that lack repeats, then new ones.

        What crashed once comes first. With ``persist``, what keeps crashing comes last.
        """
        batch = trials.owed(self.repeats, persist=False)[:count]
        if len(batch) < count:
            runs = self._next_runs(trials.schema(), count - len(batch), persist)
            batch += [[Trial(run, seed) for seed in range(self.repeats)] for run in runs]
        if persist and len(batch) < count:
            chosen = {group[0].run for group in batch}
            stubborn = trials.owed(self.repeats, persist=True)
            batch += [group for group in stubborn if group[0].run not in chosen]
        return batch[:count]

    def _next_runs(self, schema: Schema, count: int, persist: bool) -> list[Codes]:
        """Return up to ``count`` valid runs, none equivalent to a measured or pending one."""
        if (possible := schema.possible_space()) != self._space:
            self._space, self._state = possible, None
        space = self._space.core
        pending = set(map(tuple, schema.runs[schema.statuses == "pending"].tolist()))
        tries = {run: math.ceil(n / self.repeats) for run, n in _crashes(schema, space).items()}
        batch = [run for run, times in tries.items() if times == 1][:count]
        if schema.baseline and not (schema.runs == schema.baseline).all(axis=1).any():
            batch = [schema.baseline, *batch][:count]
        stubborn = sorted((run for run in tries if tries[run] > 1), key=tries.__getitem__)
        if self._opens(schema, count):
            return _opening(space, count, self.seed, schema.baseline)
        if left := count - len(batch):
            # Counting them as pending also steers the design away from their neighbours.
            busy = schema.space.runs(sorted([*pending, *batch, *stubborn]))
            batch += map(tuple, self._propose(schema, space, busy, left).tolist())
        if persist:
            batch += stubborn[: count - len(batch)]
        return batch

    def _opens(self, schema: Schema, count: int) -> bool:
        first = count > 1 and (schema.statuses == "impossible").all()
        return bool(
            first and self.goal == "effects" and self._parts.design_name in _OPENING_DESIGNS
        )

    def _propose(self, schema: Schema, space: Space, pending: Runs, count: int) -> Runs:
        parts, planned = self._parts, len(pending) + count
        done = schema.at(schema.done)
        runs, values, counts = done.runs, done.responses[0].values, None
        distinct = len(first_of_each(space.canonical(runs)))
        if not takes(parts.traits, space, distinct + planned):
            parts = parts_of(FALLBACK)
            if not self.notes and self._parts.name != parts.name:
                self.notes.append(
                    f"{distinct + planned:,} settings of these factors are past the limits of "
                    f"{self.method}, so least squares chooses the runs."
                )
        if done.blocks or (len(runs) and len(runs) + planned > parts.traits.max_runs):
            runs, values, counts = _means(done, space)
        if self._state is None or self._state.parts.name != parts.name:
            self._state = MethodState(parts, space, self.seed)
        evidence = evidence_of(space, runs, values, pending=pending, counts=counts, seed=self.seed)
        best: Goal = "min" if done.responses[0].minimize else "max"
        return self._state.propose(evidence, count, best if self.goal == "best" else "effects")


def _opening(space: Space, count: int, seed: int, baseline: Codes | None) -> list[Codes]:
    """Return a first batch, which starts with the baseline if there is one."""
    if baseline is None or not space.allows(baseline):
        runs = opening(space, count, seed)
    elif space.rules or space.forbidden:
        runs = np.vstack([baseline, opening(space, count - 1, seed, [baseline])])
    else:
        # Renaming each factor's levels keeps an array orthogonal.
        runs = opening(space, count, seed)
        runs = (runs - runs[0] + baseline) % space.levels
    return list(map(tuple, runs.tolist()))


def _means(done: Schema, space: Space) -> tuple[Runs, Floats, Integers]:
    """Return each setting, in the order of its first run, with its mean free of blocks' shifts."""
    values = done.responses[0].values
    cells = CellMeans(space, done.runs, values, blocks=[block.codes for block in done.blocks])
    means = np.bincount(cells.cell, values) / cells.counts
    # Complete blocks move no mean. Last bits that changed would make the method start again.
    if not np.allclose(means, cells.means, rtol=0, atol=1e-9 * np.ptp(values)):
        means = cells.means
    order = np.argsort(np.unique(cells.cell, return_index=True)[1])
    return cells.runs[order], means[order], cells.counts[order]


def _crashes(schema: Schema, space: Space) -> dict[Codes, int]:
    """Count the crashes of one run from each class that is valid and still wanted."""
    failed = Counter(map(tuple, schema.runs[schema.statuses == "failed"].tolist()))
    if not failed:
        return {}
    runs = schema.space.runs(sorted(failed))
    taken = space.canonical(schema.runs[np.isin(schema.statuses, ("done", "pending"))])
    runs = runs[space.allows(runs) & ~among(space.canonical(runs), taken)]
    chosen: Sequence[Codes] = list(map(tuple, runs[first_of_each(space.canonical(runs))].tolist()))
    return {run: failed[run] for run in chosen}
