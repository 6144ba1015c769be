"""Running the workflows again, to check a catalog's tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwblab.catalog._equivalence import discover_rules, equivalent_pairs
from wwblab.catalog.building.from_function import recompute
from wwblab.catalog.building.from_recipe import compute
from wwblab.catalog.building.recipe import Recipe, recipe_of
from wwblab.catalog.storage.progress import Progress
from wwblab.catalog.storage.save import save
from wwblab.catalog.task import Task, each_task, mask_texts

TOLERANCE = 1e-9
# Without scaling the solver stops short of the optimum, and another BLAS can flip a prediction.
UNSCALED_CLASSIFICATION_TOLERANCE = 3e-3
# A raw recording is quantised, so peaks tie. SciPy keeps the one that NumPy's sort puts last, and
# that sort orders ties by the processor's instruction set.
RAW_BEATS_TOLERANCE = 3e-3


@dataclass(frozen=True)
class Replayed:
    """One task's replay. It passed if there are no ``problems``.

    If a configuration failed, nothing is compared, and ``table`` has NaN for each unknown utility.
    """

    table: NDArray[np.float64]
    max_difference: float | None
    metric_difference: float | None
    equivalent_pairs: int
    discovered_rules: tuple[wwbcore.Rule, ...]
    problems: tuple[str, ...]


def replay(
    tasks: Iterable[Task] | Mapping[str, Task],
    *,
    data: str | PathLike[str] | None = None,
    function: Callable[..., Any] | None = None,
    out: str | PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> dict[str, Replayed]:
    """Compute tasks again, and compare each with what is stored.

    ``data`` is a folder of source files, to use instead of downloads. A task that came from
    :func:`build_task` needs its ``function``, since code in a catalog is never run. With ``out``,
    the new tables go into that catalog folder, and a run that was cut short goes on from it.
    """
    stored = {task.name: task for task in each_task(tasks)}
    recipes = {name: recipe for name in stored if (recipe := recipe_of(stored[name]))}
    own = [task for task in stored.values() if task.name not in recipes]
    if own and function is None:
        raise ValueError(
            f"the task {own[0].name} is neither built in nor generated: "
            "give its function (--function MODULE:NAME), or leave it out (--task)"
        )
    if function is not None and len(own) != 1:
        raise ValueError(f"a function replays one task of your own, but {len(own)} are selected")
    folder = None if out is None else Path(out)
    results: dict[str, Replayed] = {}

    def finish(task: Task, progress: Progress) -> None:
        recipe = recipes.get(task.name)
        results[task.name] = _compare(stored[task.name], task, progress, recipe)
        if folder:
            save(task, progress.in_order(), folder, timed=recipe is None or recipe.seed is None)

    progress_by_task, failures = compute(
        list(recipes.values()),
        finish,
        folder=folder,
        data=None if data is None else Path(data),
        jobs=jobs,
        scheduler=scheduler,
    )
    if function is not None:
        task, progress, failed = recompute(function, own[0], folder, jobs, scheduler)
        progress_by_task[progress.name] = progress
        failures += failed
        if task:
            finish(task, progress)

    for name, progress in progress_by_task.items():
        if name not in results:
            table = np.full(2**progress.n_factors, np.nan)
            table[list(progress.cells)] = [cell.utility for cell in progress.cells.values()]
            problems = tuple(failure.message for failure in failures if failure.task == name)
            results[name] = Replayed(table, None, None, 0, (), problems)
        elif not failures:
            progress.discard()
    return {name: results[name] for name in stored}


def _compare(stored: Task, new: Task, progress: Progress, recipe: Recipe | None) -> Replayed:
    masks, cells = mask_texts(new.n_factors), progress.in_order()
    problems = []

    difference, allowed = np.abs(new.table - stored.table), tolerances(new.n_factors, recipe)
    if (difference > allowed).any():
        worst = int(np.argmax(difference - allowed))
        problems.append(
            f"mask {masks[worst]}: the utility is off by {difference[worst]:.3g}, "
            f"and the tolerance is {allowed[worst]:g}"
        )

    gaps = [abs(c.native_value - c.second_opinion) for c in cells if c.second_opinion is not None]
    if max(gaps, default=0) > TOLERANCE:
        problems.append(
            f"mask {masks[np.argmax(gaps)]}: the two implementations of "
            f"{new.native_metric} differ by {max(gaps):.3g}"
        )

    hashes = new.prediction_hashes or ()
    pairs = equivalent_pairs(new.n_factors, stored.rules) if hashes else []
    problems += [
        f"masks {masks[off]} and {masks[on]}: equivalent by a rule, but the predictions differ"
        for off, on in pairs
        if hashes[off] != hashes[on]
    ]
    return Replayed(
        new.table,
        float(difference.max()),
        max(gaps, default=None),
        len(pairs),
        tuple(discover_rules(new)) if hashes else (),
        tuple(f"task {new.name}, {problem}" for problem in problems),
    )


def tolerances(n_factors: int, recipe: Recipe | None) -> NDArray[np.float64]:
    """Return how far each utility may move."""
    allowed = np.full(2**n_factors, TOLERANCE)
    if recipe and recipe.family == "classification":
        off, _ = wwbcore.edges(n_factors)[recipe.factors.index("scale_features")].T
        allowed[off] = UNSCALED_CLASSIFICATION_TOLERANCE
    if recipe and recipe.family == "beat_detection":
        filters = [name in ("high_pass", "low_pass", "smooth_envelope") for name in recipe.factors]
        filtered = wwbcore.masks_to_bits(np.arange(2**n_factors), n_factors)[:, filters].any(axis=1)
        allowed[~filtered] = RAW_BEATS_TOLERANCE
    return allowed
