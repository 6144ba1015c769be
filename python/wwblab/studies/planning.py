"""Choose a study's next runs with its method."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

import numpy as np

from wwbcore import Evidence, Method, Space
from wwbcore._internal import MethodState, first_of_each, matching, opening
from wwblab.studies.definition import Definition
from wwblab.studies.factors import Codes, Pattern
from wwblab.studies.inference.divergence import diverged
from wwblab.studies.inference.model import FALLBACK, within_limits
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema
from wwblab.studies.space import NamedSpace
from wwblab.studies.trials import Trial, Trials

MAX_BATCH = 2048
_OWN_DESIGNS = ("structured", "structured-fast", FALLBACK.name)
_BY_CHANCE = 0.75  # a crash is tried again if the other runs give it this chance of a value


class Planner:
    """Keeps the method's state from call to call. Its answers depend on the trials alone."""

    def __init__(self, definition: Definition) -> None:
        self.method, self.seed, self.goal = definition.method, definition.seed, definition.goal
        self._space: NamedSpace | None = None
        self.state = MethodState(Method.of(self.method))
        self._fallback = MethodState(FALLBACK)
        self._notes: list[str] = []
        self._told = False

    def news(self) -> list[str]:
        """Return what the user should be told, once."""
        news, self._told = [] if self._told else self._notes, bool(self._notes)
        return news

    def next_trials(
        self, trials: Trials, count: int, fixed: Pattern = (), *, by_hand: bool
    ) -> list[list[Trial]]:
        """Return the trials of up to ``count`` settings: those that are due, then new ones.

        What crashed once, and seemingly by chance, comes first. If the runs are made ``by_hand``,
        what else crashed comes last. Every setting has the entries in ``fixed``.
        """
        batch = trials.due(fixed, persist=False, by_hand=by_hand)[:count]
        if len(batch) < count:
            runs = self.next_runs(trials, count - len(batch), fixed, persist=by_hand)
            batch += map(trials.lacking, runs)
        if by_hand and len(batch) < count:
            chosen = {group[0].run for group in batch}
            batch += [g for g in trials.due(fixed, persist=True) if g[0].run not in chosen]
        return batch[:count]

    def next_runs(
        self,
        trials: Trials,
        count: int,
        fixed: Pattern,
        persist: bool,
        spared: Container[Codes] = (),
    ) -> list[Codes]:
        """Return up to ``count`` valid runs, none equivalent to a measured or pending one.

        A crashed run among ``spared`` is not tried again.
        """
        schema = trials.schema()
        if explores := self.goal == "effects" and not self._is_control:
            # Or most runs would go where the values are wildest. A search has its own rule.
            schema = schema.marked(diverged(schema), "impossible")
        space, stack = self._possible(schema), schema.space.runs
        if explores and count > 1 and not fixed and (schema.statuses == "impossible").all():
            return _rounded(_opening(space, count, self.seed, schema.baseline), schema, ())
        crashes = _crashes(schema, space)
        # Impossible runs have left the space, and a control learns nothing from them.
        gone = self._is_control and not schema.space.has_ranges
        pending = sorted(schema.distinct("pending"))
        failed = [*crashes, *(() if gone else schema.impossible)]
        state, evidence = self._shown(schema, space, len(pending) + len(failed) + count, fixed)
        evidence = replace(evidence, failed_runs=space.canonical(stack(failed)))
        crashed = [run for run in crashes if matching(np.array(run), fixed) and run not in spared]
        fair = max(trials.definition.repeats, 2)  # So many crashes are a fair trial.
        batch = [run for run in crashed if crashes[run] < fair]
        # Once more settings have failed it than have recovered, crashes are no accidents.
        # A person, or a later call, gets one more try, since the cause may have been mended.
        recovered = schema.distinct("failed") & schema.distinct("done")
        if sum(times >= fair for times in crashes.values()) > len(recovered) + persist:
            batch = []
        if batch and len(evidence.values):
            chances = dict(zip(failed, state.feasibility(evidence).by_chance(), strict=True))
            batch = [run for run in batch if chances[run] > _BY_CHANCE]
        baseline = schema.baseline
        if baseline and not fixed and not (schema.runs == baseline).all(axis=1).any():
            batch.insert(0, baseline)
        batch = batch[:count]
        evidence = replace(evidence, pending_runs=space.canonical(stack([*pending, *batch])))
        proposed = state.propose(evidence, count - len(batch)).tolist()
        batch += _rounded(list(map(tuple, proposed)), schema, fixed)
        if persist:
            batch += sorted(set(crashed) - set(batch), key=lambda run: (crashes[run], run))
        return batch[:count]

    @property
    def _is_control(self) -> bool:
        """Whether the method's every purchase is part of what it is."""
        return self.goal == "effects" and self.state.method.design_name not in _OWN_DESIGNS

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
        method, notes = within_limits(self.state.method, space, distinct + planned)
        self._notes = self._notes or notes
        best = "min" if done.responses[0].minimize else "max"
        evidence = replace(Sample.of(done), space=space).evidence(
            method.traits.max_runs - planned,
            margins=done.margins if self.goal == "best" else None,
            fixed=fixed,
            seed=self.seed,
            goal=best if self.goal == "best" else "effects",
        )
        return self._fallback if notes else self.state, evidence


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


def _rounded(runs: list[Codes], schema: Schema, fixed: Pattern) -> list[Codes]:
    """Give the numbers of ranges few digits, and more only where a run would repeat another."""
    if not schema.space.has_ranges:
        return runs
    taken, rounded = set(map(tuple, schema.runs.tolist())), []
    for run in runs:
        kept = dict(enumerate(run) if run == schema.baseline else fixed)
        entries = list(enumerate(zip(schema.space.factors, run, strict=True)))
        forms = (
            tuple(kept.get(i, factor.rounded(code, extra)) for i, (factor, code) in entries)
            for extra in range(3)
        )
        rounded.append(next((form for form in forms if form not in taken), run))
        taken.add(rounded[-1])
    return rounded


def _crashes(schema: Schema, space: Space) -> dict[Codes, int]:
    """Count the crashes of one run from each class that is valid and still wanted."""
    failed = Counter(map(tuple, schema.runs[schema.statuses == "failed"].tolist()))
    if not failed:
        return {}
    runs = schema.space.runs(failed)
    taken = space.canonical(schema.runs[np.isin(schema.statuses, ("done", "pending"))])
    runs = runs[space.allows(runs)]
    chosen = map(tuple, runs[first_of_each(space.canonical(runs), taken)].tolist())
    return {run: failed[run] for run in chosen}
