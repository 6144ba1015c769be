"""Running the workflows again, to check a catalog's tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwblab.catalog._equivalence import discover_rules, equivalent_pairs
from wwblab.catalog.building.build import Build
from wwblab.catalog.building.from_function import FunctionBuild
from wwblab.catalog.building.recipe import Recipe, compute, recipe_of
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
    folder, data = (None if path is None else Path(path) for path in (out, data))
    builds = compute(list(recipes.values()), folder, data, jobs, scheduler)
    if function is not None:
        builds.append(FunctionBuild(function, own[0], folder, False).run(jobs, scheduler))
    results = {b.name: _compare(stored[b.name], b, recipes.get(b.name)) for b in builds}
    all_ran = all(build.complete for build in builds)
    for build in builds:
        if folder and build.complete:
            is_generated = "recipe" in (task := build.task()).provenance
            save(task, build.in_order(), folder, timed=not is_generated)
        if all_ran:
            build.discard()
    return {name: results[name] for name in stored}


def _compare(stored: Task, build: Build, recipe: Recipe | None) -> Replayed:
    if not build.complete:
        table = np.full(len(build.masks), np.nan)
        table[list(build.cells)] = [cell.utility for cell in build.cells.values()]
        return Replayed(table, None, None, 0, (), tuple(sorted(build.problems)))
    new, cells, masks = build.task(), build.in_order(), mask_texts(stored.n_factors)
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

    hashes = tuple(cell.prediction_sha256 or "" for cell in cells)
    pairs = equivalent_pairs(new.n_factors, stored.rules) if all(hashes) else []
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
        tuple(discover_rules(replace(new, prediction_hashes=hashes))) if all(hashes) else (),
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
