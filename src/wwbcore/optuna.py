"""The structured model's search as an Optuna sampler, for use with Optuna's storage and pruners."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wwbcore._checks import MAX_LEVELS, MAX_MEASUREMENTS, MAX_SPACE_FACTORS, Seed, as_seed
from wwbcore._contract.evidence import Evidence
from wwbcore._loop.state import MethodState
from wwbcore._methods.registry import DEFAULT, Method
from wwbcore._space.factors import Categorical, Factor, Ordered, Range
from wwbcore._space.rules import MAX_RULES, Rule
from wwbcore._space.space import Space

try:
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
    from optuna.samplers import BaseSampler, RandomSampler
    from optuna.study import Study, StudyDirection
    from optuna.trial import FrozenTrial, TrialState
except ModuleNotFoundError as error:
    raise ImportError(
        'wwbcore.optuna needs Optuna: in the wwbcore folder, run pip install ".[optuna]"'
    ) from error

__all__ = ["StructuredSampler"]


class StructuredSampler(BaseSampler):
    """Chooses each trial as ``Explorer`` does under the goal ``"max"`` or ``"min"``.

    It learns where trials fail or are pruned, keeps to ``trial.set_constraint``, and allows for
    trials that are under way. A parameter is drawn at random until a trial has named it. So are
    any past the hundredth, and any with more than 32 categories.

    Parameters
    ----------
    seed : int or Generator
        By default, each sampler has its own. Give workers that share a study different seeds.

    Examples
    --------
    >>> import optuna
    >>> study = optuna.create_study(sampler=StructuredSampler(seed=0))
    >>> study.optimize(lambda trial: (trial.suggest_float("x", -9, 9) - 2) ** 2, n_trials=15)
    >>> round(study.best_params["x"], 1)
    2.0
    """

    def __init__(self, seed: Seed = None) -> None:
        self._seed = as_seed(seed)
        self._random = RandomSampler(self._seed % 2**32)
        self._state, self._lock = MethodState(Method.of(DEFAULT)), threading.Lock()
        # A trial's parameters reach the storage one by one, and a crash may come before the last.
        self._proposed: dict[tuple[str, int], dict[str, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """Return every parameter that a trial has named, with its latest distribution."""
        if len(study.directions) > 1:
            raise ValueError("StructuredSampler takes one objective; make the others constraints")
        named: dict[str, BaseDistribution] = {}
        for earlier in study.get_trials(deepcopy=False):
            named |= earlier.distributions
        usable = [
            (name, distribution)
            for name, distribution in named.items()
            if not distribution.single() and len(getattr(distribution, "choices", ())) <= MAX_LEVELS
        ]
        return dict(usable[:MAX_SPACE_FACTORS])

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Propose a value for each of those parameters, or none once no new setting is left."""
        if not search_space:
            return {}
        parameters = [_Parameter(*pair) for pair in search_space.items()]
        with self._lock:
            runs = self._state.propose(self._evidence(study, trial, parameters), 1).tolist()
            proposed = {
                p.name: p.value(x) for run in runs for p, x in zip(parameters, run, strict=True)
            }
            self._proposed[study.study_name, trial.number] = proposed
        return proposed

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Draw a parameter at random."""
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def _evidence(
        self, study: Study, asking: FrozenTrial, parameters: list[_Parameter]
    ) -> Evidence:
        trials = [t for t in study.get_trials(deepcopy=False) if t.number != asking.number]
        scored = [t for t in trials if t.state == TrialState.COMPLETE and np.isfinite(t.values[0])]
        space = Space([p.factor for p in parameters], rules=_rules(parameters, scored))

        def coded(trials: list[FrozenTrial]) -> tuple[list[FrozenTrial], list[list[float]]]:
            """Leave out trials that have no parameter yet, or lie outside today's ranges."""
            kept, runs = [], []
            for trial in trials:
                given = self._proposed.get((study.study_name, trial.number), {}) | trial.params
                run = [
                    p.entry(given[p.name]) if p.name in given else p.factor.low for p in parameters
                ]
                if given and not np.isnan(run).any():
                    kept.append(trial)
                    runs.append(run)
            return kept, runs

        numbers = {trial.number for trial in scored}
        failed = [t for t in trials if t.state.is_finished() and t.number not in numbers]
        sign = 1 if study.direction == StudyDirection.MINIMIZE else -1
        if len(scored) > MAX_MEASUREMENTS:
            scored = sorted(scored, key=lambda trial: sign * trial.values[0])[:MAX_MEASUREMENTS]
        scored, runs = coded(scored)
        names = sorted({name for trial in scored for name in trial.constraints})
        margins = [[-trial.constraints.get(name, np.nan) for name in names] for trial in scored]
        held = asking.system_attrs.get("fixed_params", {})
        fixed = [(i, p.entry(held[p.name])) for i, p in enumerate(parameters) if p.name in held]
        return Evidence.of(
            space,
            runs,
            [trial.values[0] for trial in scored],
            pending_runs=coded([t for t in trials if t.state == TrialState.RUNNING])[1],
            failed_runs=coded(failed)[1],
            margins=np.clip(margins, -1e100, 1e100) if names else None,
            fixed=tuple((factor, entry) for factor, entry in fixed if not np.isnan(entry)),
            seed=self._seed,
            goal="min" if sign > 0 else "max",
        )


@dataclass(frozen=True)
class _Parameter:
    """An Optuna distribution as a factor. With a step, an entry counts the steps."""

    name: str
    distribution: Any

    @cached_property
    def factor(self) -> Factor:
        own = self.distribution
        if isinstance(own, CategoricalDistribution):
            return Categorical(len(own.choices))
        if own.step is None:
            return Range(own.low, own.high, own.log)
        steps = round((own.high - own.low) / own.step)
        if steps < MAX_LEVELS:  # as levels, it can be the condition of another
            return Ordered.at(own.low + own.step * np.arange(steps + 1.0))
        first = own.low if own.log else 0  # on a log scale, the step is always 1
        return Range(first, first + steps, own.log, integer=True)

    def entry(self, value: Any) -> float:
        """Return NaN for a value that the distribution does not hold."""
        own, factor = self.distribution, self.factor
        try:
            entry = own.to_internal_repr(value)
        except ValueError:
            return np.nan
        if getattr(own, "step", None):
            entry = factor.low + round((entry - own.low) / own.step)
        return float(entry) if factor.low <= entry <= factor.high else np.nan

    def value(self, entry: float) -> Any:
        own = self.distribution
        if getattr(own, "step", None):
            entry = min(own.low + (entry - self.factor.low) * own.step, own.high)
        return round(entry) if isinstance(own, IntDistribution) else own.to_external_repr(entry)


def _rules(parameters: list[_Parameter], trials: list[FrozenTrial]) -> list[Rule]:
    """Find the parameters that were skipped exactly where another had certain levels."""
    named = np.array([[p.name in trial.params for trial in trials] for p in parameters], bool)
    rules = []
    for factor in np.flatnonzero(~named.all(axis=1)).tolist():
        for guard, other in enumerate(parameters):
            # Its guard was asked for first, and so whenever it was.
            if (
                guard == factor
                or not other.factor.has_levels
                or (named[factor] > named[guard]).any()
            ):
                continue
            pairs = [
                (other.entry(t.params[other.name]), own)
                for t, own in zip(trials, named[factor], strict=True)
                if other.name in t.params
            ]
            closed, opened = ({x for x, own in pairs if own == side and x == x} for side in (0, 1))
            if closed and opened and not closed & opened:
                rules += [Rule(factor, {guard: int(level)}) for level in sorted(closed)]
                break
    return rules[:MAX_RULES]
