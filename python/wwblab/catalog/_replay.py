"""Running the workflows again, to check a catalog's tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwblab.catalog._compute import compute
from wwblab.catalog._equivalence import discover_rules, equivalent_pairs
from wwblab.catalog._journal import Journal
from wwblab.catalog._recipe import Recipe, recipe_of, require_libraries
from wwblab.catalog._store import save
from wwblab.catalog._task import Task, mask_texts

TOLERANCE = 1e-9
# Without scaling the solver stops short of the optimum, and another BLAS can flip a prediction.
UNSCALED_CLASSIFICATION_TOLERANCE = 3e-3


@dataclass(frozen=True)
class Replayed:
    """One task's replay. It passed if there are no ``problems``.

    A task with a configuration that failed has NaN there in its ``table``.
    """

    table: NDArray[np.float64]
    max_difference: float | None
    metric_difference: float | None
    equivalent_pairs: int
    discovered_rules: tuple[wwbcore.Rule, ...]
    problems: tuple[str, ...]


def replay(
    tasks: Iterable[Task],
    *,
    data: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> dict[str, Replayed]:
    """Compute built-in or generated tasks again, and compare each with what is stored.

    ``data`` is a folder of source files, to use instead of downloads. With ``out``, the new
    tables go into that catalog folder, and a run that was cut short goes on from it.
    """
    require_libraries()
    stored = {task.name: task for task in tasks}
    recipes = {}
    for name, task in stored.items():
        if (recipe := recipe_of(task)) is None:
            raise ValueError(f"the task {name} has no recipe: it is neither built in nor generated")
        recipes[name] = recipe
    folder = None if out is None else Path(out)
    results: dict[str, Replayed] = {}

    def finish(task: Task, journal: Journal) -> None:
        results[task.name] = _compare(stored[task.name], task, recipes[task.name], journal)
        if folder:
            save(task, journal.in_order(), folder, timed=recipes[task.name].seed is None)

    journals, failures = compute(
        list(recipes.values()),
        finish,
        folder=folder,
        data=None if data is None else Path(data),
        jobs=jobs,
        scheduler=scheduler,
    )
    for name, journal in journals.items():
        if name not in results:
            table = np.full(2**journal.n_factors, np.nan)
            table[list(journal.cells)] = [cell.utility for cell in journal.cells.values()]
            problems = tuple(failure.message for failure in failures if failure.task == name)
            results[name] = Replayed(table, None, None, 0, (), problems)
        elif not failures:
            journal.discard()
    return {name: results[name] for name in stored}


def _compare(stored: Task, new: Task, recipe: Recipe, journal: Journal) -> Replayed:
    masks, cells = mask_texts(new.n_factors), journal.in_order()
    difference = np.abs(new.table - stored.table)
    disagreement = np.abs([cell.native_value - (cell.second_opinion or 0.0) for cell in cells])
    pairs = equivalent_pairs(new.n_factors, stored.rules)

    problems = []
    allowed = tolerances(recipe)
    if (difference > allowed).any():
        worst = int(np.argmax(difference - allowed))
        problems.append(
            f"mask {masks[worst]}: the utility is off by {difference[worst]:.3g}, "
            f"and the tolerance is {allowed[worst]:g}"
        )
    if disagreement.max() > TOLERANCE:
        problems.append(
            f"mask {masks[disagreement.argmax()]}: the two implementations of "
            f"{new.native_metric} differ by {disagreement.max():.3g}"
        )
    problems += [
        f"masks {masks[off]} and {masks[on]}: equivalent by a rule, but the predictions differ"
        for off, on in pairs
        if cells[off].prediction_sha256 != cells[on].prediction_sha256
    ]
    return Replayed(
        new.table,
        float(difference.max()),
        float(disagreement.max()),
        len(pairs),
        tuple(discover_rules(new)),
        tuple(f"task {new.name}, {problem}" for problem in problems),
    )


def tolerances(recipe: Recipe) -> NDArray[np.float64]:
    """Return how far each utility may move."""
    allowed = np.full(2 ** len(recipe.factors), TOLERANCE)
    if recipe.family == "classification":
        off, _ = wwbcore.edges(len(recipe.factors))[recipe.factors.index("scale_features")].T
        allowed[off] = UNSCALED_CLASSIFICATION_TOLERANCE
    return allowed
