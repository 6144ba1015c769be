"""Playing a built-in method again, on the tables and terms of an entrant."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

import wwbcore
from wwblab.catalog import Catalog, Task
from wwblab.reports._arrays import Floats
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import (
    BoardTerms,
    Columns,
    Entrant,
    Flags,
    fingerprints,
    joined,
    misses,
)
from wwblab.reports.inputs.methods import SAME_EPISODE

# As in the paper. Only a random design, or noise, needs them.
SEEDS = 20


def built_in(design: str | None, estimator: str | None, equivalence: bool) -> wwbcore.Method | None:
    """Return the method of two built-in parts. None stands for a part that is a user's own."""
    if design is None or estimator is None or not is_built_in(f"{design}+{estimator}"):
        return None
    return wwbcore.Method(design, estimator, equivalence)


def method_of(entrant: Entrant) -> wwbcore.Method | None:
    """Return the built-in method that an entrant really is, whatever it is called."""
    if (identity := entrant.identity) is None:
        return None
    return built_in(identity.design, identity.estimator, identity.equivalence)


def is_built_in(name: str) -> bool:
    """Tell whether a name is one of ours. A result file must never make us import a module."""
    try:
        return ":" not in name and bool(wwbcore.Method.of(name))
    except ValueError:
        return False


def is_part_name(name: str) -> bool:
    """Tell whether a built-in design or estimator has this name."""
    return is_built_in(f"{name}+gp") or is_built_in(f"random+{name}")


def buys_at_random(method: str | wwbcore.Method) -> bool:
    """Tell whether the seed alone decides what a method buys."""
    traits = wwbcore.Method.of(method).traits
    return traits.seeded and not traits.reads_values


def known_tasks(entrant: Entrant, among: Flags, catalog: Catalog) -> dict[int, Task]:
    """Return, by number, the flagged tasks on which the entrant met the catalog's table."""
    numbers = [number for number in sorted(entrant.references) if among[number]]
    names = entrant.suite.describe(np.array(numbers, dtype=int))["task"]
    return {
        number: catalog[name]
        for number, name in zip(numbers, names, strict=True)
        if name in catalog and catalog[name].digest == entrant.references[number]
    }


def play(
    method: str | wwbcore.Method, terms: BoardTerms, task: Task, seeds: int = 1
) -> "wwbcore.SweepResult":
    """Play a method's first ``seeds`` episodes on one task."""
    grid = task.table, [method], [terms.runs(task.n_factors)], range(seeds)
    return wwbcore.sweep(*grid, task.bounds, rules=task.rules, purchases=True, noise=terms.noise)


def recoveries(method: wwbcore.Method, terms: BoardTerms, tasks: list[Task], seeds: int) -> Floats:
    """Return a method's recovery as ``(tasks, seeds)``, playing tasks of one kind together."""
    kinds = defaultdict(list)
    for index, task in enumerate(tasks):
        kinds[task.n_factors, task.bounds, tuple(task.rules)].append(index)
    scores = np.empty((len(tasks), seeds))
    for (d, bounds, rules), members in kinds.items():
        grid = [tasks[index].table for index in members], [method], [terms.runs(d)], range(seeds)
        result = wwbcore.sweep(*grid, bounds, rules=rules, noise=terms.noise)
        scores[members] = result.recovery[:, 0, 0]
    return scores


def episodes(
    method: str | wwbcore.Method, terms: BoardTerms, tasks: dict[int, Task], seeds: int
) -> Columns:
    """Return the rows of a method's first ``seeds`` episodes on each task."""
    parts: list[Columns] = []
    for number, task in tasks.items():
        result = play(method, terms, task, seeds)
        assert result.purchases is not None
        parts.append(
            {
                "task": np.full(seeds, number, dtype=np.int32),
                "recovery": result.recovery.ravel(),
                "exact": result.exact.ravel(),
                "strict": result.strict.ravel(),
                "misses": misses(result.max_effect_error, result.range).ravel(),
                "credits": result.bought.ravel(),
                "repeat": np.arange(seeds),
                "bought": fingerprints(result.purchases[0, 0]),
            }
        )
    return joined(parts)


def with_purchases(entrant: Entrant, catalog: Catalog) -> Entrant:
    """Play a built-in method's first seeds again, if its sweep did not keep what they bought."""
    if "bought" in entrant.rows or not (method := method_of(entrant)):
        return entrant
    tasks = known_tasks(entrant, entrant.covered, catalog)
    if len(tasks) < np.count_nonzero(entrant.covered):
        return entrant
    seeds = min(int(entrant.rows["repeat"].max()) + 1, SEEDS)
    rows = episodes(method, entrant.terms, tasks, seeds)
    if entrant.scorer == TODAY and not reproduces(entrant, rows["recovery"][::seeds]):
        return entrant
    return replace(entrant, rows=rows)


def reproduces(entrant: Entrant, first_seed: Floats) -> bool:
    """Tell whether seed 0, played again on each task, scored as it did. A release may differ."""
    stored = entrant.rows["recovery"][entrant.rows["repeat"] == 0]
    return stored.shape == first_seed.shape and np.allclose(stored, first_seed, 0, SAME_EPISODE)
