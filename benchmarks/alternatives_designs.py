"""What six factors do, from 16 runs, against a fractional factorial and least squares."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

import wwbcore
from benchmarks.alternatives_optuna import six_factor_tables
from wwblab.studies import Study

NAMES, RUNS, LEVEL = list("ABCDEF"), 16, 0.95
BITS = (np.arange(64)[:, None] >> np.arange(6)[::-1]) & 1
SIGNS = 2 * BITS - 1


@dataclass(frozen=True)
class Answer:
    main_effects: np.ndarray
    """A row for each factor: its estimate, and the ends of its interval."""
    table: np.ndarray


def additive(seed: int) -> tuple[np.ndarray, float]:
    """Return a table and its noise. All factors matter, and pairs are a tenth of their size."""
    rng = np.random.default_rng(seed)
    pairs = np.triu(rng.normal(scale=0.05, size=(6, 6)), 1)
    return SIGNS @ rng.normal(scale=0.5, size=6) + ((SIGNS @ pairs) * SIGNS).sum(axis=1), 1.0


def workflow(seed: int) -> tuple[np.ndarray, float]:
    tables = six_factor_tables()
    return tables[seed % len(tables)], 0.0


def fraction(seed: int) -> np.ndarray:
    """Return the masks of a quarter fraction of resolution IV, with its columns at random."""
    rng = np.random.default_rng([seed, 1])
    a, b, c, d, e, f = (SIGNS[:, rng.permutation(6)] * rng.choice([-1, 1], 6)).T
    return np.flatnonzero((e == a * b * c) & (f == b * c * d))


def textbook(values: np.ndarray, seed: int) -> Answer:
    """Take main effects and their t intervals; predict with main effects alone."""
    masks = fraction(seed)
    slopes = SIGNS[masks].T @ values[masks] / RUNS
    table = values[masks].mean() + SIGNS @ slopes
    freedom = RUNS - 1 - len(NAMES)
    variance = ((values - table)[masks] ** 2).sum() / freedom
    margin = stats.t.ppf((1 + LEVEL) / 2, freedom) * np.sqrt(variance / RUNS)
    return Answer(2 * (slopes[:, None] + [0, -margin, margin]), table)


def studied(batch: int, values: np.ndarray, seed: int) -> Answer:
    study = Study(dict.fromkeys(NAMES, (0, 1)), seed=seed)
    for _ in range(RUNS // batch):
        for run in study.ask(batch):
            study.tell(run, values[wwbcore.bits_to_masks(list(run.values()))])
    effects = np.array(list(study.analyze().main_effects.values()))
    settings = [dict(zip(NAMES, bits, strict=True)) for bits in BITS.tolist()]
    return Answer(effects, study.predict(settings)["estimate"].to_numpy())


METHODS = {
    "wwbcore, run by run": partial(studied, 1),
    "wwbcore, one batch": partial(studied, RUNS),
    "Fraction": textbook,
}
PROBLEMS = [("Nearly additive, noisy", additive, 60), ("Catalog", workflow, 42)]


def play(method: str, make: Callable, seed: int) -> dict[str, float]:
    table, noise = make(seed)
    values = table + np.random.default_rng([seed, 2]).normal(scale=noise, size=len(table))
    answer = METHODS[method](values, seed)
    estimate, low, high = answer.main_effects.T
    truth = SIGNS.T @ table / 32
    size = np.abs(truth).mean()
    effects, found = map(wwbcore.conditional_effects, (table, answer.table))
    return {
        "Error of main effects": np.abs(estimate - truth).mean() / size,
        "Coverage": np.mean((low <= truth) & (truth <= high)),
        "Width of intervals": np.mean(high - low) / size,
        "Error of conditional effects": np.abs(found - effects).mean() / np.abs(effects).mean(),
    }


def entries() -> Iterator[tuple[str, str, int, Callable]]:
    for problem, make, seeds in PROBLEMS:
        for method in METHODS:
            yield problem, method, seeds, partial(play, method, make)
