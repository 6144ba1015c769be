"""Results that a report lacks. It sweeps a built-in method for them, as a user would."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import wwbcore
from wwblab.catalog import Task
from wwblab.reports.inputs.entrants import TODAY, Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import SyntheticSuite
from wwblab.reports.inputs.sweeps import read_sweep
from wwblab.sweeps import SweepFolder, Synthetic, run_sweep

# As in the paper. Only a random design, or noise, needs them.
SEEDS = 20
# The least that a purchase costs where compiled episodes do not serve.
LOOP_SECONDS = 2e-3


def built_in(*parts: str | None, equivalence: bool = False) -> wwbcore.Method | None:
    """Return our method of a name, or of a design and an estimator. None is a user's own part."""
    name = "+".join(part or "" for part in parts) + "-equiv" * equivalence
    with suppress(ValueError):
        # A file of results must never make us import a module.
        return None if ":" in name else wwbcore.Method.of(name)
    return None


def method_of(entrant: Entrant) -> wwbcore.Method | None:
    """Return the built-in method that an entrant really is, whatever it is called."""
    one = entrant.identity
    return built_in(one.design, one.estimator, equivalence=one.equivalence)


def buys_at_random(method: wwbcore.Method | None) -> bool:
    """Tell whether the seed alone decides what a method buys, whatever the table."""
    design = method and built_in(method.design_name, "gp")
    return bool(design and design.traits.seeded and not design.traits.reads_values)


def cost_of(method: wwbcore.Method | None, like: Entrant) -> float:
    """Return roughly the seconds of a purchase on an entrant's terms, or infinity for never."""
    terms = like.terms
    if method is None or terms.measure.is_time or terms.scorer != TODAY:
        return math.inf
    is_plain = (terms.goal, terms.batch, terms.measure.level) == ("effects", 1, None)
    return max(method.traits.cost, 0 if is_plain and like.tasks["anchors"].all() else LOOP_SECONDS)


def is_quick(method: wwbcore.Method | None, like: Entrant) -> bool:
    return cost_of(method, like) < LOOP_SECONDS


def sweep(methods: Iterable[Any], like: Entrant, tables: np.ndarray, seeds: int) -> list[Entrant]:
    """Sweep methods on some available tables, on the terms of ``like``."""
    suite, terms = like.suite, like.terms
    budget = f"{100 * terms.budget:.15g}%" if terms.relative else int(terms.budget)
    tasks: list[Task] | Synthetic = suite.tasks(tables)
    if isinstance(suite, SyntheticSuite) and suite.generator:
        tasks = replace(suite.generator, count=int(np.flatnonzero(tables)[-1]) + 1)
    options: dict[str, Any] = {"noise": terms.noise, "goal": terms.goal, "batch": terms.batch}
    options |= {"intervals": terms.measure.level, "purchases": isinstance(tasks, list)}
    with TemporaryDirectory() as folder:
        run_sweep(tasks, methods, [budget], seeds, out=folder, **options)
        swept = read_sweep(SweepFolder(folder), suite, Notes(), True, terms.measure.name)
        return [replace(entrant.on(tables), kind="control") for entrant in swept]


def replay(entrant: Entrant, tables: np.ndarray, seeds: int) -> Entrant | None:
    """Sweep an entrant's own method again, if it is built in and still scores as it did."""
    method = method_of(entrant)
    if method is None or not entrant.suite.tables["available"][tables].all():
        return None
    [again] = sweep([method], entrant, tables, seeds)
    return None if entrant.contradicts(again) else again


def with_purchases(entrant: Entrant) -> Entrant:
    """Replay the first seeds of a method, if its sweep did not keep what they bought."""
    is_generated = isinstance(entrant.suite, SyntheticSuite)
    if "purchases" in entrant.rows or is_generated or not is_quick(method_of(entrant), entrant):
        return entrant
    return replay(entrant, entrant.covered, seeds_of([entrant])) or entrant


def seeds_of(entrants: list[Entrant]) -> int:
    """Return how many seeds a sweep needs to stand beside these."""
    return min(max(int(entrant.rows["repeat"].max()) for entrant in entrants) + 1, SEEDS)
