"""The results of a complete factorial as a task."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwblab.catalog._builtin import track_of
from wwblab.catalog.storage.load import MAX_FACTORS, check_name, load_reference
from wwblab.catalog.storage.progress import Cell
from wwblab.catalog.storage.save import reference_path, save
from wwblab.catalog.task import ROUNDING, Factor, Task


@dataclass(frozen=True, eq=False)
class ResultRows:
    """Rows of results. Rows that repeat a run are averaged."""

    levels: Mapping[str, Sequence[str]]
    """Each factor's labels, off first."""
    ordered: Sequence[bool]
    runs: NDArray[np.int64]
    """Level codes, as ``(rows, factors)``."""
    values: NDArray[np.float64]
    response: str
    minimize: bool


def task_from(
    measured: ResultRows, name: str, family: str, score_range: tuple[float, float] | None
) -> tuple[Task, str]:
    """Return the task, and a sentence on how its utilities came from the rows."""
    check_name(name)
    if not family.strip() or not family.isprintable():
        raise ValueError(f"the family needs a printable name, got {family!r:.60}")
    if track_of(name, len(measured.levels)) != "custom":
        raise ValueError(f"{name!r} is the name of a built-in task: give another with --name")
    if not 1 <= (d := len(measured.levels)) <= MAX_FACTORS:
        raise ValueError(f"a task has 1 to {MAX_FACTORS} factors, not {d}: choose with --factors")
    space = wwbcore.Space([len(labels) for labels in measured.levels.values()], measured.ordered)
    means, repeats = _means(measured, space)
    (worst, best), bounded = _scale(measured, means, score_range)
    utility = f"{measured.response}, on a scale from {worst:g} (utility 0) to {best:g} (utility 1)"
    # An agent is shown the card, so a scale that gives away the table's extremes stays off it.
    shown = utility if bounded else f"{measured.response}, scaled so that higher is better"
    task = Task(
        name=name,
        family=family,
        source=name,
        table=np.clip((means - worst) / (best - worst), 0.0, 1.0) + 0.0,  # no -0.0
        factors=tuple(
            Factor(factor, f"{', '.join(others)} instead of {first}")
            for factor, (first, *others) in measured.levels.items()
        ),
        native_metric=measured.response,
        native_values=means,
        card={"source_name": name, "utility": shown + ".", "data": {}},
        provenance={"score_range": [worst, best], "bounded": bounded},
        space=space if max(space.levels) > 2 else None,
    )
    fewest, most = repeats.min(), repeats.max()
    rows = f"{most}" if fewest == most else f"{fewest} to {most}"
    averaged = f"; each is the mean of {rows} rows" if most > 1 else ""
    return task, f"{len(means):,} runs of {', '.join(measured.levels)}{averaged}; {utility}"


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
    def contents(task: Task) -> tuple[object, ...]:
        return task.digest, task.factors, np.asarray(task.native_values).tolist()

    return contents(stored) == contents(new)


def _means(
    measured: ResultRows, space: wwbcore.Space
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return each cell's mean and its number of rows, if the rows cover every cell."""
    if space.size > 2**MAX_FACTORS:
        raise ValueError(
            f"a task has at most {2**MAX_FACTORS:,} combinations, not {space.size:,}: "
            "choose with --factors"
        )
    masks = space.index(measured.runs)
    repeats = np.bincount(masks, minlength=space.size)
    if len(missing := np.flatnonzero(repeats == 0)):
        levels = zip(measured.levels.items(), space.at(missing[0]), strict=True)
        example = ", ".join(f"{factor}={labels[code]}" for (factor, labels), code in levels)
        raise ValueError(
            f"a task needs a value for every combination, and {len(missing):,} of {space.size:,} "
            f"have none, such as {example}. `wwb analyze` takes an incomplete table"
        )
    order = np.lexsort([measured.values, masks])  # so that the rows' order cannot move a digit
    return np.bincount(masks[order], measured.values[order]) / repeats, repeats


def _scale(
    measured: ResultRows, means: NDArray[np.float64], stated: tuple[float, float] | None
) -> tuple[tuple[float, float], bool]:
    """Return the worst and the best score, and whether a method may know them."""
    low, high = float(means.min()), float(means.max())
    if low == high:
        raise ValueError(f"{measured.response} is {low:g} in every run, so it has no effects")
    ends = sorted(stated) if stated else [0.0, 1.0]
    if not 0 < (span := ends[1] - ends[0]) < math.inf:
        raise ValueError(f"--range needs two different finite numbers, got {stated}")
    if stated and stated[0] > stated[1]:
        raise ValueError("--range takes the lower number first; for a loss, add --minimize")
    bounded = ends[0] - ROUNDING * span <= low and high <= ends[1] + ROUNDING * span
    if stated and not bounded:
        raise ValueError(
            f"{measured.response} runs from {low:g} to {high:g}, "
            f"outside --range {ends[0]:g} {ends[1]:g}"
        )
    lowest, highest = ends if bounded else (low, high)
    return ((highest, lowest) if measured.minimize else (lowest, highest)), bounded
