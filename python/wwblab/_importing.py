"""The results of a complete factorial as a task: where the readers of files meet the catalog."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwblab.catalog.storage.formats import Cell
from wwblab.catalog.storage.load import MAX_FACTORS, load_reference
from wwblab.catalog.storage.save import check_new_task, reference_path, save
from wwblab.catalog.task import ROUNDING, Factor, Task
from wwblab.studies.factors import NamedRange, label
from wwblab.studies.schema import Schema


def task_from(
    schema: Schema, name: str, family: str, score_range: tuple[float, float] | None
) -> tuple[Task, str]:
    """Return the task, and a sentence on how its utilities came from the rows."""
    response, factors = schema.responses[0], schema.space.factors
    if ranges := [factor.name for factor in factors if isinstance(factor, NamedRange)]:
        raise ValueError(
            f"a task needs every combination of a few levels, and {ranges[0]} is a range of "
            "numbers. `wwb analyze` takes such a table"
        )
    labels = {factor.name: [*map(label, factor.levels)] for factor in factors}
    check_new_task(name, family, len(labels))
    if not 1 <= (d := len(labels)) <= MAX_FACTORS:
        raise ValueError(f"a task has 1 to {MAX_FACTORS} factors, not {d}: choose with --factors")
    space = wwbcore.Space([*map(len, labels.values())], [factor.ordered for factor in factors])
    kept = schema.done & ~schema.centre & ~np.isnan(response.values)
    means, repeats = _means(schema.runs[kept], response.values[kept], space, labels)
    (lowest, highest), bounded = _scale(response.name, means, score_range)
    worst, best = (highest, lowest) if response.minimize else (lowest, highest)
    utility = f"{response.name}, on a scale from {worst:g} (utility 0) to {best:g} (utility 1)"
    # An agent is shown the card, so a scale that gives away the table's extremes stays off it.
    shown = utility if bounded else f"{response.name}, scaled so that higher is better"
    task = Task(
        name=name,
        family=family,
        source=name,
        table=np.clip((means - worst) / (best - worst), 0.0, 1.0) + 0.0,  # no -0.0
        factors=tuple(
            Factor(factor, f"{', '.join(others)} instead of {first}")
            for factor, (first, *others) in labels.items()
        ),
        native_metric=response.name,
        native_values=means,
        card={"source_name": name, "utility": shown + ".", "data": {}},
        provenance={"score_range": [worst, best], "bounded": bounded},
        space=space if max(space.levels) > 2 else None,
    )
    fewest, most = repeats.min(), repeats.max()
    rows = f"{most}" if fewest == most else f"{fewest} to {most}"
    averaged = f"; each is the mean of {rows} rows" if most > 1 else ""
    return task, f"{len(means):,} runs of {', '.join(labels)}{averaged}; {utility}"


def add_tasks(tasks: Sequence[Task], folder: Path, replace: bool) -> None:
    """Write imported tasks, or none of them if one would overwrite another table."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file: the last argument is the catalog's folder")
    names: set[str] = set()
    for task in tasks:
        if task.name.casefold() in names:  # some file systems ignore case
            raise ValueError(f"two tasks would be named {task.name!r}: import one with --name")
        names.add(task.name.casefold())
        path = reference_path(folder, task.name)
        if not replace and path.exists() and not _same(load_reference(path), task):
            raise ValueError(f"{folder} has another task {task.name!r}: use --name or --replace")
    for task in tasks:
        assert task.native_values is not None
        cells = [Cell(native_value=value) for value in task.native_values.tolist()]
        save(task, cells, folder, timed=False)


def _same(stored: Task, new: Task) -> bool:
    same_values = np.array_equal(np.asarray(stored.native_values), np.asarray(new.native_values))
    return same_values and (stored.digest, stored.factors) == (new.digest, new.factors)


def _means(
    runs: NDArray[np.int64],
    values: NDArray[np.float64],
    space: wwbcore.Space,
    labels: dict[str, list[str]],
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return each cell's mean and its number of rows, if the rows cover every cell."""
    if space.size > 2**MAX_FACTORS:
        raise ValueError(
            f"a task has at most {2**MAX_FACTORS:,} combinations, not {space.size:,}: "
            "choose with --factors"
        )
    masks = space.index(runs)
    repeats = np.bincount(masks, minlength=space.size)
    if len(missing := np.flatnonzero(repeats == 0)):
        levels = zip(labels.items(), space.at(missing[0]), strict=True)
        example = ", ".join(f"{factor}={names[code]}" for (factor, names), code in levels)
        raise ValueError(
            f"a task needs a value for every combination, and {len(missing):,} of {space.size:,} "
            f"have none, such as {example}. `wwb analyze` takes an incomplete table"
        )
    order = np.lexsort([values, masks])  # so that the rows' order cannot move a digit
    return np.bincount(masks[order], values[order]) / repeats, repeats


def _scale(
    response: str, means: NDArray[np.float64], stated: tuple[float, float] | None
) -> tuple[tuple[float, float], bool]:
    """Return the lowest and the highest score, and whether a method may know them."""
    low, high = float(means.min()), float(means.max())
    if low == high:
        raise ValueError(f"{response} is {low:g} in every run, so it has no effects")
    ends = sorted(stated) if stated else [0.0, 1.0]
    if not 0 < (span := ends[1] - ends[0]) < math.inf:
        raise ValueError(f"--range needs two different finite numbers, got {stated}")
    if stated and stated[0] > stated[1]:
        raise ValueError("--range takes the lower number first; for a loss, add --minimize")
    bounded = ends[0] - ROUNDING * span <= low and high <= ends[1] + ROUNDING * span
    if stated and not bounded:
        given = f"--range {ends[0]:g} {ends[1]:g}"
        raise ValueError(f"{response} runs from {low:g} to {high:g}, outside {given}")
    return (ends[0], ends[1]) if bounded else (low, high), bounded
