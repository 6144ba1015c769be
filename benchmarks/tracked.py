"""asv: figures that are no times. Accuracy on the catalog, and what noise costs a sweep."""

import os
from functools import partial

import wwbcore
from wwblab.catalog import load_catalog
from wwblab.sweeps import run_sweep

from .methods import PLAIN_METHODS
from .targets import best_of, shrinking_tables

PEERS = ["ard-gp", "forest", "optuna-tpe"]
QUICK = bool(os.environ.get("WWB_BENCH_QUICK"))


def _mean(method: str, column: str, budget: int, goal: str) -> float:
    """Return the family-macro mean on the six-factor tasks of the paired track."""
    tasks = load_catalog().select(["wine__d6"] if QUICK else None, ["paired"])
    seeds = 5 if wwbcore.Method.of(method).seeded and not QUICK else 1
    return run_sweep(tasks, [method], [budget], seeds, goal=goal).summary[column].item()


class Accuracy:
    """asv flags a rise, so each figure is one that should be low."""

    param_names = ("method",)
    params = ([*PLAIN_METHODS, *PEERS],)

    def track_recovery(self, method):
        return 1 - _mean(method, "recovery", 20, "effects")

    def track_regret(self, method):
        return _mean(method, "regret", 20, "effects")

    def track_search(self, method):
        return _mean(method, "best_run_regret", 12, "max")

    track_recovery.unit = "1 - recovery"
    track_regret.unit = "regret"
    track_search.unit = "best run's regret"


def track_noise_cost():
    """Return the time of a sweep with noise over that of one without. The target is 1.3."""
    call = partial(wwbcore.sweep, shrinking_tables(3000, 6), ["gp-effect"], [20], bounds=(0, 1))
    noisy, clean = best_of(9, partial(call, noise=0.2), call)
    return noisy / clean


track_noise_cost.unit = "ratio"
