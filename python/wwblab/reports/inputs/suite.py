"""The tables that results refer to by number. An array of flags picks some of them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wwblab._text import counted, first_few
from wwblab.catalog import TRACKS, Catalog, Task
from wwblab.sweeps.manifest import SYNTHETIC, SyntheticEntry


class Suite:
    """Named tables. A task has several if results were made on different references of it."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._rows: dict[tuple[str, str], dict[str, Any]] = {}

    def add(self, task: str, reference: str, span: float, **about: Any) -> int:
        """Return a table's number.

        ``span`` is the range of its values, and ``about`` its family, source, track, cells and
        anchors.
        """
        if (task, reference) not in self._rows:
            available = task in self.catalog and self.catalog[task].digest == reference
            row = {"task": task, "reference": reference, "available": available, **about}
            self._rows[task, reference] = row | {"span": span, "number": len(self._rows)}
            for view in ("tables", "tracks"):  # They are built again when next asked for.
                vars(self).pop(view, None)
        return self._rows[task, reference]["number"]

    @cached_property
    def tables(self) -> pd.DataFrame:
        """A row for each table. A method can be swept on those available."""
        names = dict.fromkeys(("task", "family", "source", "track"), "category")
        return pd.DataFrame(self._rows.values()).astype(names)

    @cached_property
    def tracks(self) -> dict[str, np.ndarray]:
        column = self.tables["track"].array
        names = dict.fromkeys([*TRACKS, *column.categories])
        return {name: column == name for name in names if name in column.categories}

    def tasks(self, tables: np.ndarray) -> list[Task]:
        """Return the catalog's tasks of some available tables. Generated tables have none."""
        return [self.catalog[name] for name in self.tables["task"][tables]] if self.catalog else []

    def flags(self, numbers: Any) -> np.ndarray:
        flags = np.zeros(len(self.tables), dtype=bool)
        flags[np.asarray(numbers)] = True
        return flags

    def of_same_tasks(self, tables: np.ndarray) -> np.ndarray:
        """Flag every table of each task that has a flagged one."""
        tasks = self.tables["task"].array.codes
        return self.flags(tasks[tables])[tasks]

    def name(self, tables: np.ndarray) -> str:
        """Return, say, ``"2 tasks (glass, wine)"``."""
        tasks = self.tables["task"].array[tables].unique()
        return f"{counted(len(tasks), 'task')} ({first_few(tasks)})"


class SyntheticSuite(Suite):
    """Generated tables: one family and one track, and each table its own task and source."""

    def __init__(self, made: SyntheticEntry, count: int) -> None:
        self.catalog, self.generator = Catalog([]), made.generator
        track = f"synthetic ({made.kind}, {made.n_factors} factors, seed {made.rng})"
        numbers = pd.Categorical.from_codes(np.arange(count, dtype=np.int32), pd.RangeIndex(count))
        columns = {"task": numbers, "source": numbers}
        # What all tables share is held once, since there may be a hundred million of them.
        for name, text in {"reference": "", "family": SYNTHETIC, "track": track}.items():
            columns[name] = pd.Categorical.from_codes(np.broadcast_to(np.int8(0), count), [text])
        alike = {
            "cells": 2**made.n_factors,
            "anchors": 2,
            "span": 1,
            "available": bool(self.generator),
        }
        columns |= {name: np.broadcast_to(value, count) for name, value in alike.items()}
        self.tables = pd.DataFrame(columns, copy=False)
