"""Other libraries' methods, which ours are compared with."""

from __future__ import annotations

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Traits
from wwbcore._methods.regressors import RegressorFit, UncertainRegressorFit, columns_of
from wwbcore._space.factors import Factor

_ASKS = 10  # for one purchase; if all are taken or forbidden, it is a random run


@dataclass(frozen=True)
class ArdGP:
    """scikit-learn's GP: Matern 5/2 with a length for each column, and noise, by likelihood."""

    traits = Traits(seeded=False, max_columns=256, cost=5e-3)
    _needs = ("sklearn.gaussian_process",)

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> Fit:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels

        lengths = np.ones(columns_of(evidence.space, evidence.runs).shape[1])
        signal = kernels.ConstantKernel(1, (1e-2, 1e3)) * kernels.Matern(lengths, (0.03, 100), 2.5)
        kernel = signal + kernels.WhiteKernel(0.01, (1e-6, 1))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = GaussianProcessRegressor(kernel, normalize_y=True)
            return UncertainRegressorFit(evidence, model, standardized=True)


@dataclass(frozen=True)
class Forest:
    """scikit-learn's random forest. Its standard deviation is that among its trees."""

    traits = Traits(cost=5e-3)
    _needs = ("sklearn.ensemble",)

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> Fit:
        from sklearn.ensemble import RandomForestRegressor

        model = RandomForestRegressor(random_state=evidence.seed % 2**32)
        return _ForestFit(evidence, model, standardized=True)


class _ForestFit(RegressorFit):
    def stds_at(self, runs: Runs) -> Floats:
        columns = columns_of(self.space, runs)
        return self._unit * np.std([tree.predict(columns) for tree in self._model], axis=0)


@dataclass(frozen=True)
class OptunaSampler:
    """One of Optuna's samplers, with its defaults. Unless the goal is "min", it maximises."""

    sampler: str
    _needs: tuple[str, ...] = ("optuna",)

    traits = Traits(reads_fit=False, cost=0.02)

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        import optuna

        space, states = evidence.space, optuna.trial.TrialState
        distributions = {str(i): _distribution(factor) for i, factor in enumerate(space.factors)}

        def add(runs: Runs, state: Any, values: Any = None) -> None:
            for row, run in enumerate(runs.tolist()):
                entries = [
                    int(x) if f.integer else x for f, x in zip(space.factors, run, strict=True)
                ]
                params = dict(zip(distributions, entries, strict=True))
                value = None if values is None else values[row]
                study.add_trial(
                    optuna.trial.create_trial(
                        state=state, value=value, params=params, distributions=distributions
                    )
                )

        # A design keeps nothing between calls, so each call tells a new study all that is known.
        sampler = getattr(optuna.samplers, self.sampler)(seed=int(evidence.rng.integers(2**32)))
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(logging.WARNING)  # or it announces each study
        study = optuna.create_study(sampler=sampler, direction="maximize")
        optuna.logging.set_verbosity(verbosity)
        if len(evidence.values):
            scaled = evidence._standardized(evidence.values)
            add(evidence.runs, states.COMPLETE, -scaled if evidence.goal == "min" else scaled)
        add(evidence.failed_runs, states.FAIL)
        add(evidence.pending_runs, states.RUNNING)
        chosen = space._no_runs
        for _ in range(count * _ASKS):
            if len(chosen) == count:
                break
            # A run that is refused stays under way, which steers the next ask away from it.
            asked = study.ask(distributions).params
            chosen = np.vstack([chosen, [[asked[name] for name in distributions]]])
            chosen = (
                chosen[space._allows(chosen)]
                if evidence.repeatable
                else evidence.purchasable(chosen)
            )
        others = space.sample(
            count - len(chosen), evidence.rng, np.vstack([evidence.taken_runs, chosen])
        )
        return np.vstack([chosen, others])


def _distribution(factor: Factor) -> Any:
    from optuna import distributions

    if not factor.ordered:
        return distributions.CategoricalDistribution(range(factor.size))
    kind: Any = distributions.IntDistribution if factor.integer else distributions.FloatDistribution
    return kind(factor.low, factor.high, log=getattr(factor, "log", False))
