"""Whatever a sweep is given to play on, as tasks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import wwbcore
from wwbcore._internal import as_space, space_tables, values_of
from wwblab.catalog import Catalog, Factor, Task, load_catalog

ARRAYS = "arrays"  # the family of tables that came as arrays
MAX_ARRAYS = 200_000  # each has an entry in the manifest
_PROBES = 64


@dataclass(frozen=True, eq=False, repr=False)
class FunctionTask(Task):
    """Its table holds the function's values at a few runs, by which a folder knows it."""

    function: Callable[[Any], float] | None = None


def tasks_of(given: Any, space: wwbcore.Space | None = None) -> list[Task]:
    """Take tasks, a catalog, or tables or functions: one, an array, a list, or by name."""
    space = None if space is None else as_space(space)
    named = _named(load_catalog() if given is None else given, space)
    if not named or any(isinstance(item, str) for item in named.values()):
        raise ValueError(
            "a sweep needs tasks, such as load_catalog().select(['wine']), an array of tables, "
            "or Synthetic(...)"
        )
    tasks = [_task(name, item, space) for name, item in named.items()]
    catalog = Catalog(tasks)  # refuses two of one name
    return tasks if any(task.family == ARRAYS for task in tasks) else list(catalog.values())


def _named(given: Any, space: wwbcore.Space | None) -> dict[str, Any]:
    if isinstance(given, Mapping):
        items = {str(name): item for name, item in given.items()}
        if len(items) < len(given):
            raise ValueError("two tables have the same name")
        return items
    if hasattr(given, "shape"):
        _check_count(
            int(np.prod(given.shape))
            // (space.size if space else max(given.shape[-1:], default=1) or 1)
        )
        tables = _checked(given, space, "the tables")
        listed = list(tables.reshape(-1, tables.shape[-1]))
    else:
        listed = list(given) if isinstance(given, Iterable) else [given]
        if listed and isinstance(listed[0], int | float | np.number):
            listed = [listed]
        _check_count(sum(not isinstance(item, Task) for item in listed))
    return {str(number): item for number, item in enumerate(listed)}


def _task(name: str, item: Any, space: wwbcore.Space | None) -> Task:
    if isinstance(item, Task):
        if space and space != item.space:
            raise ValueError(f"space is for arrays and functions; the task {item.name} has its own")
        table = _checked(item.table, item.space, f"the task {item.name}")
        if table.shape != (cells := item.space.size if item.space else 2**item.n_factors,):
            raise ValueError(
                f"the task {item.name} has {item.n_factors} factors, so its table needs "
                f"{cells:,} values, not the shape {np.shape(item.table)}"
            )
        return replace(item, table=table)
    if callable(item):
        space = as_space(space)
        table = values_of(item, space, space.sample(_PROBES))
    elif (table := _checked(item, space, f"the table {name}")).ndim != 1:
        raise ValueError(f"the table {name} must be one row of values, not the shape {table.shape}")
    count = space.n_factors if space else len(table).bit_length() - 1
    factors = tuple(Factor(str(place), "") for place in range(count))
    task = Task(name, ARRAYS, name, table, factors, provenance={"bounded": False}, space=space)
    return FunctionTask(**vars(task), function=item) if callable(item) else task


def _checked(tables: Any, space: wwbcore.Space | None, subject: str) -> np.ndarray:
    try:
        # Both read them as every call of the core does.
        return space_tables(tables, space, "values") if space else wwbcore.project(tables, rules=())
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from None


def _check_count(count: int) -> None:
    if count > MAX_ARRAYS:
        raise ValueError(
            f"run_sweep takes at most {MAX_ARRAYS:,} tables as arrays, got {count:,}: "
            "for more, call wwbcore.sweep"
        )
