"""Results that a report lacks. It sweeps a built-in method for them, as a user would."""

import math
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import wwbcore
from wwblab.catalog import Task
from wwblab.reports._arrays import Flags
from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.methods import contradict
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import SyntheticSuite
from wwblab.reports.inputs.sweeps import read_sweep
from wwblab.sweeps import SweepFolder, Synthetic, run_sweep

# As in the paper. Only a random design, or noise, needs them.
SEEDS = 20
# The least that a purchase costs where compiled episodes do not serve.
LOOP_SECONDS = 2e-3


def is_built_in(name: str) -> bool:
    """Tell whether a name is one of ours. A result file must never make us import a module."""
    try:
        return ":" not in name and bool(wwbcore.Method.of(name))
    except ValueError:
        return False


def built_in(design: str | None, estimator: str | None, equivalence: bool) -> wwbcore.Method | None:
    """Return the method of two built-in parts. None stands for a part that is a user's own."""
    if design is None or estimator is None or not is_built_in(f"{design}+{estimator}"):
        return None
    return wwbcore.Method(design, estimator, equivalence)


def method_of(entrant: Entrant) -> wwbcore.Method | None:
    """Return the built-in method that an entrant really is, whatever it is called."""
    identity = entrant.identity
    return built_in(identity.design, identity.estimator, identity.equivalence) if identity else None


def buys_at_random(design: str | None) -> bool:
    """Tell whether the seed alone decides what a built-in design buys, whatever the table."""
    method = built_in(design, "gp", equivalence=False)
    return method is not None and method.traits.seeded and not method.traits.reads_values


def cost_of(method: wwbcore.Method | None, like: Entrant) -> float:
    """Return roughly the seconds of a purchase on an entrant's terms, or infinity for never."""
    if method is None or like.terms.measure.is_time:
        return math.inf
    compiled = like.terms.is_plain and like.suite.anchors[like.covered].all()
    return max(method.traits.cost, 0 if compiled else LOOP_SECONDS)


def sweep(method: str | wwbcore.Method, like: Entrant, tables: Flags, seeds: int) -> Entrant:
    """Sweep a method on some available tables, on the terms of ``like``."""
    suite, terms = like.suite, like.terms
    budget = f"{100 * terms.budget:.15g}%" if terms.relative else int(terms.budget)
    tasks: list[Task] | Synthetic = suite.tasks(tables)
    if isinstance(suite, SyntheticSuite) and suite.generator:
        tasks = replace(suite.generator, count=int(np.flatnonzero(tables)[-1]) + 1)
    purchases = isinstance(tasks, list)
    with TemporaryDirectory() as folder:
        grid = tasks, [method], [budget], seeds
        options: dict[str, Any] = {"noise": terms.noise, "goal": terms.goal, "batch": terms.batch}
        run_sweep(*grid, out=folder, purchases=purchases, intervals=terms.measure.level, **options)
        [swept] = read_sweep(SweepFolder(folder), suite, Notes(), purchases, terms.measure.name)
    return replace(swept.on(tables), kind="control")


def replay(entrant: Entrant, tables: Flags, seeds: int) -> Entrant | None:
    """Sweep an entrant's own method again, if it is built in and still scores as it did."""
    method = method_of(entrant)
    if method is None or not entrant.suite.available[tables].all():
        return None
    again = sweep(method, entrant, tables, seeds)
    return None if contradict(entrant, again) else again


def with_purchases(entrant: Entrant) -> Entrant:
    """Replay the first seeds of a method, if its sweep did not keep what they bought."""
    slow = cost_of(method_of(entrant), entrant) >= LOOP_SECONDS
    if "bought" in entrant.rows or slow or isinstance(entrant.suite, SyntheticSuite):
        return entrant
    return replay(entrant, entrant.covered, min(entrant.repeats, SEEDS)) or entrant
