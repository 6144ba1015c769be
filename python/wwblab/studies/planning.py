"""Choose a study's next runs with its method."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from wwbcore import Evidence, Fit, Method, Space
from wwbcore._internal import MethodState, among, first_of_each, matching, opening
from wwblab.studies.factors import Codes, NamedSpace, Pattern
from wwblab.studies.inference.model import FALLBACK, within_limits
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema
from wwblab.studies.trials import Trial, Trials

StudyGoal = Literal["effects", "best"]

# The other methods are controls, whose every purchase is part of what they are.
_OPENING_DESIGNS = ("structured", "structured-fast", FALLBACK.name)
_BY_CHANCE = 0.75  # a crash is tried again if the other runs give it this chance of a value


class Planner:
    """Keeps the method's state from call to call. Its answers depend on the trials alone."""

    def __init__(self, method: Any, seed: int, goal: StudyGoal, repeats: int) -> None:
        self.method, self.seed, self.goal, self.repeats = method, seed, goal, repeats
        self._space: NamedSpace | None = None
        self._state = MethodState(Method.of(method))
        self._fallback = MethodState(FALLBACK)
        self.notes: list[str] = []
        """What the user should be told, once."""

    def __reduce__(self) -> tuple[type["Planner"], tuple[Any, int, StudyGoal, int]]:
        return Planner, (self.method, self.seed, self.goal, self.repeats)

    @property
    def caveats(self) -> list[str]:
        """What an analysis of the chosen runs should add."""
        searched = "These runs were chosen to find the best setting; the verdict is about effects."
        return [searched] if self.goal == "best" else []

    def next_trials(
        self, trials: Trials, count: int, persist: bool, fixed: Pattern = ()
    ) -> list[list[Trial]]:
        """Return the trials of up to ``count`` settings: those that lack repeats, then new ones.

        What crashed once, and seemingly by chance, comes first. With ``persist``, what else
        crashed comes last. Every setting has the entries in ``fixed``.
        """

        def owed(persist: bool) -> list[list[Trial]]:
            groups = trials.owed(self.repeats, persist)
            return [group for group in groups if matching(np.array(group[0].run), fixed)]

        batch = owed(persist=False)[:count]
        if len(batch) < count:
            runs = self._next_runs(trials.schema(), count - len(batch), persist, fixed)
            batch += [[Trial(run, seed) for seed in range(self.repeats)] for run in runs]
        if persist and len(batch) < count:
            chosen = {group[0].run for group in batch}
            batch += [group for group in owed(persist=True) if group[0].run not in chosen]
        return batch[:count]

    def fit(self, schema: Schema) -> Fit:
        """Return the method's fit to the first response, in the space of all settings."""
        state, evidence = self._shown(schema, schema.space.core, 0)
        return state.fit(evidence)

    def _next_runs(self, schema: Schema, count: int, persist: bool, fixed: Pattern) -> list[Codes]:
        """Return up to ``count`` valid runs, none equivalent to a measured or pending one."""
        space, stack = self._possible(schema), schema.space.runs
        if not fixed and self._opens(schema, count):
            return _opening(space, count, self.seed, schema.baseline)
        crashes = _crashes(schema, space)
        impossible = sorted(_distinct(schema, "impossible") - _distinct(schema, "done"))
        pending, failed = sorted(_distinct(schema, "pending")), [*crashes, *impossible]
        state, evidence = self._shown(schema, space, len(pending) + len(failed) + count, fixed)
        evidence.failed_runs = space.canonical(stack(failed))
        crashed = [run for run in crashes if matching(np.array(run), fixed)]
        batch = [run for run in crashed if crashes[run] <= self.repeats]
        if batch and len(evidence.values):
            chances = dict(zip(failed, state.feasibility(evidence).by_chance(), strict=True))
            batch = [run for run in batch if chances[run] > _BY_CHANCE]
        baseline = schema.baseline
        if baseline and not fixed and not (schema.runs == baseline).all(axis=1).any():
            batch.insert(0, baseline)
        batch = batch[:count]
        evidence.pending_runs = space.canonical(stack([*pending, *batch]))
        batch += map(tuple, state.propose(evidence, count - len(batch)).tolist())
        if persist:
            batch += sorted(set(crashed) - set(batch), key=lambda run: (crashes[run], run))
        return batch[:count]

    def _opens(self, schema: Schema, count: int) -> bool:
        first = count > 1 and (schema.statuses == "impossible").all()
        return bool(
            first and self.goal == "effects" and self._state.method.design_name in _OPENING_DESIGNS
        )

    def _possible(self, schema: Schema) -> Space:
        # An equal space is not made again, since it keeps what has been worked out for it.
        if (possible := schema.possible_space()) != self._space:
            self._space = possible
        return self._space.core

    def _shown(
        self, schema: Schema, space: Space, planned: int, fixed: Pattern = ()
    ) -> tuple[MethodState, Evidence]:
        """Return the method that takes the finished runs and ``planned`` more, and what it sees."""
        done = schema.at(schema.done)
        distinct = len(first_of_each(space.canonical(done.runs)))
        method, notes = within_limits(self._state.method, space, distinct + planned)
        self.notes = self.notes or notes
        best = "min" if done.responses[0].minimize else "max"
        evidence = Sample.of(done, space, done.runs).evidence(
            method.traits.max_runs - planned,
            margins=done.margins if self.goal == "best" else None,
            fixed=fixed,
            seed=self.seed,
            goal=best if self.goal == "best" else "effects",
        )
        return self._fallback if notes else self._state, evidence


def _opening(space: Space, count: int, seed: int, baseline: Codes | None) -> list[Codes]:
    """Return a first batch, which starts with the baseline if there is one."""
    if baseline is None or not space.allows(baseline):
        runs = opening(space, count, seed)
    elif space.rules or space.forbidden or not space._has_levels:
        runs = np.vstack([baseline, opening(space, count - 1, seed, [baseline])])
    else:
        # Renaming each factor's levels keeps an array orthogonal.
        runs = opening(space, count, seed)
        runs = (runs - runs[0] + baseline) % space.levels
    return list(map(tuple, runs.tolist()))


def _distinct(schema: Schema, status: str) -> set[Codes]:
    return set(map(tuple, schema.runs[schema.statuses == status].tolist()))


def _crashes(schema: Schema, space: Space) -> dict[Codes, int]:
    """Count the crashes of one run from each class that is valid and still wanted."""
    failed = Counter(map(tuple, schema.runs[schema.statuses == "failed"].tolist()))
    if not failed:
        return {}
    runs = schema.space.runs(failed)
    taken = space.canonical(schema.runs[np.isin(schema.statuses, ("done", "pending"))])
    runs = runs[space.allows(runs) & ~among(space.canonical(runs), taken)]
    chosen: Sequence[Codes] = list(map(tuple, runs[first_of_each(space.canonical(runs))].tolist()))
    return {run: failed[run] for run in chosen}
