"""Whatever a sweep is given to play on, as tasks."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from string import ascii_uppercase as LETTERS
from typing import Any

import numpy as np

import wwbcore
from wwblab.catalog import Catalog, Factor, Task, load_catalog

ARRAYS = "arrays"  # the family of tables that came as arrays
MAX_ARRAYS = 200_000  # each has an entry in the manifest


def tasks_of(given: Any) -> list[Task]:
    """Take tasks, a catalog, an array of tables, a list of tables, or tables by name."""
    if given is None:
        given = load_catalog()
    named = _named(given)
    if not named or any(isinstance(item, str) for item in named.values()):
        raise ValueError(
            "a sweep needs tasks, such as load_catalog().select(['wine']), an array of tables, "
            "or Synthetic(...)"
        )
    tasks = [_task(name, item) for name, item in named.items()]
    catalog = Catalog(tasks)  # refuses two of one name
    return tasks if any(task.family == ARRAYS for task in tasks) else list(catalog.values())


def _named(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        items = {str(name): item for name, item in given.items()}
        if len(items) < len(given):
            raise ValueError("two tables have the same name")
        return items
    if hasattr(given, "shape"):
        _check_count(int(np.prod(given.shape[:-1])))
        tables = _checked(given, "the tables")
        listed = list(tables.reshape(-1, tables.shape[-1]))
    else:
        listed = list(given) if isinstance(given, Iterable) else [given]
        if listed and isinstance(listed[0], int | float | np.number):
            listed = [listed]
        _check_count(sum(not isinstance(item, Task) for item in listed))
    return {str(number): item for number, item in enumerate(listed)}


def _task(name: str, item: Any) -> Task:
    if isinstance(item, Task):
        table = _checked(item.table, f"the task {item.name}")
        if table.shape != (2**item.n_factors,):
            raise ValueError(
                f"the task {item.name} has {item.n_factors} factors, so its table needs "
                f"{2**item.n_factors:,} values, not the shape {np.shape(item.table)}"
            )
        return item if isinstance(item.table, np.ndarray) else replace(item, table=table)
    table = _checked(item, f"the table {name}")
    if table.ndim != 1:
        raise ValueError(f"the table {name} must be one row of values, not the shape {table.shape}")
    factors = tuple(Factor(letter, "") for letter in LETTERS[: len(table).bit_length() - 1])
    return Task(name, ARRAYS, name, table, factors, provenance={"bounded": False})


def _checked(tables: Any, subject: str) -> np.ndarray:
    try:
        return wwbcore.project(tables, rules=())  # reads them as every call of the core does
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from None


def _check_count(count: int) -> None:
    if count > MAX_ARRAYS:
        raise ValueError(
            f"run_sweep takes at most {MAX_ARRAYS:,} tables as arrays, got {count:,}: "
            "for more, call wwbcore.sweep"
        )
