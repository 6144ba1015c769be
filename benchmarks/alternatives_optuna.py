"""The search for a best setting, against Optuna's samplers. Every problem is minimised."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

import wwbcore
from wwblab.catalog import load_catalog
from wwblab.studies import Range, Study

EPOCHS = 27
FREE_REPEATS = 5  # Optuna may make this many trials for each run of its budget.

_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


@dataclass(frozen=True)
class Problem:
    regret: Callable[[np.ndarray], float]
    """0 at the best setting."""
    ranges: np.ndarray | None = None
    """The low and the high end of each parameter, or None for six switches."""


def branin(x: np.ndarray) -> float:
    """Return Branin's function, less its minimum."""
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * np.pi**2) + 5 * x[0] / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * (np.cos(x[0]) + 1)


def hartmann(x: np.ndarray) -> float:
    """Return Hartmann's function of six parameters, less its minimum."""
    return 3.32237 - _HEIGHTS @ np.exp(-(_WIDTHS * (x - _CENTRES) ** 2).sum(axis=1))


def continuous(regret: Callable, ranges: list[tuple[float, float]], seed: int) -> Problem:
    """Trim each range at random, so that no grid of levels is lucky for every seed."""
    ends = np.array(ranges, dtype=float)
    trim = np.random.default_rng(seed).uniform(0, 0.03, ends.shape) * np.diff(ends)
    return Problem(regret, ends + trim * [1, -1])


@cache
def six_factor_tables() -> list[np.ndarray]:
    return [task.table for task in load_catalog().values() if len(task.factors) == 6]


def switches(seed: int) -> Problem:
    """Return a table of the catalog, scaled so that its average setting has a regret of 1."""
    tables = six_factor_tables()
    table = tables[seed % len(tables)]
    regrets = (table.max() - table) / (table.max() - table.mean())
    return Problem(lambda x: regrets[wwbcore.bits_to_masks(x.astype(int))])


def ours(problem: Problem, runs: int, seed: int) -> float:
    kinds = [[0, 1]] * 6 if problem.ranges is None else [Range(*ends) for ends in problem.ranges]
    factors = {f"x{i}": kind for i, kind in enumerate(kinds)}
    study = Study(factors, goal="best", minimize=True, seed=seed)
    study.optimize(lambda run: problem.regret(np.array(list(run.values()))), runs)
    return study.to_frame()["value"].min()


def optuna_study(sampler: str, seed: int, **options: Any) -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    make = {
        "GP": partial(optuna.samplers.GPSampler, deterministic_objective=True),
        "TPE": partial(optuna.samplers.TPESampler, multivariate=True),
        "random": optuna.samplers.RandomSampler,
    }[sampler]
    # Hyperband's brackets depend on the study's name.
    return optuna.create_study(sampler=make(seed=seed), study_name=f"seed {seed}", **options)


def suggest(trial: Any, problem: Problem) -> np.ndarray:
    if problem.ranges is None:
        return np.array([trial.suggest_categorical(f"x{i}", [0, 1]) for i in range(6)])
    return np.array([trial.suggest_float(f"x{i}", *ends) for i, ends in enumerate(problem.ranges)])


def sampled(sampler: str, problem: Problem, runs: int, seed: int) -> float:
    """Search with a sampler. A setting that it asks for again costs nothing."""
    study, seen = optuna_study(sampler, seed), set()
    while len(seen) < runs and len(study.get_trials(deepcopy=False)) < FREE_REPEATS * runs:
        trial = study.ask()
        x = suggest(trial, problem)
        seen.add(tuple(x))
        study.tell(trial, problem.regret(x))
    return study.best_value


def pruned(problem: Problem, runs: int, seed: int) -> float:
    """Spend the epochs of ``runs`` whole trainings, on learning curves that cross."""
    import optuna

    study = optuna_study("TPE", seed, pruner=optuna.pruners.HyperbandPruner(1, EPOCHS))
    rng, left = np.random.default_rng(seed), runs * EPOCHS
    while left >= EPOCHS:
        trial = study.ask()
        final, lag = problem.regret(suggest(trial, problem)), rng.uniform(0.5, 1.5)
        for epoch in range(1, EPOCHS):
            left -= 1
            trial.report(final + lag * (1 / epoch - 1 / EPOCHS), epoch)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            left -= 1
            study.tell(trial, final)
    return study.best_value


METHODS = {
    "wwbcore": ours,
    "Optuna GP": partial(sampled, "GP"),
    "Optuna TPE": partial(sampled, "TPE"),
    "TPE, pruned": pruned,
    "Random": partial(sampled, "random"),
}
BRANIN = partial(continuous, branin, [(-5, 10), (0, 15)])
HARTMANN = partial(continuous, hartmann, [(0, 1)] * 6)
# A name, what makes the problem, the runs, the seeds, and the methods that sit it out.
PROBLEMS = [
    ("Catalog, 6 switches", switches, 16, 28, ["TPE, pruned"]),
    ("Branin, 2 numbers", BRANIN, 30, 10, ["TPE, pruned"]),
    ("Hartmann, 6 numbers", HARTMANN, 50, 20, []),
    ("Hartmann, 6 numbers", HARTMANN, 250, 5, ["Optuna GP", "TPE, pruned"]),
]


def play(method: str, make: Callable[[int], Problem], runs: int, seed: int) -> dict[str, float]:
    return {"Regret": METHODS[method](make(seed), runs, seed)}


def entries() -> Iterator[tuple[str, str, int, Callable]]:
    for name, make, runs, seeds, absent in PROBLEMS:
        for method in METHODS:
            if method not in absent:
                yield f"{name}, {runs} runs", method, seeds, partial(play, method, make, runs)
