"""The tables that results refer to by number."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from wwblab._text import counted, first_few
from wwblab.catalog import TRACKS, Catalog, Task
from wwblab.reports._arrays import Codes, Flags
from wwblab.sweeps import Synthetic


class Suite:
    """Named tables. A task has several if results were made on different references of it.

    Add every table before asking for an array.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._numbers: dict[tuple[str, str], int] = {}
        self._tasks: dict[str, tuple[str, str, str, float, int]] = {}

    def add(self, task: str, reference: str, about: tuple[str, str, str, float, int]) -> int:
        """Return a table's number. ``about`` is its family, source, track, cells and anchors."""
        self._tasks.setdefault(task, about)
        return self._numbers.setdefault((task, reference), len(self._numbers))

    def __len__(self) -> int:
        return len(self._numbers)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        rows = [(task, reference, *self._tasks[task]) for task, reference in self._numbers]
        return pd.DataFrame(
            rows, columns=["task", "reference", "family", "source", "track", "cells", "anchors"]
        )

    @cached_property
    def cells(self) -> Codes:
        return self._frame["cells"].to_numpy()

    @cached_property
    def anchors(self) -> Codes:
        return self._frame["anchors"].to_numpy()

    @cached_property
    def families(self) -> Codes:
        return pd.factorize(self._frame["family"], sort=True)[0]

    @cached_property
    def sources(self) -> Codes:
        """Numbered by name, so that an interval does not depend on the order of the files."""
        return pd.factorize(self._frame["source"], sort=True)[0]

    @cached_property
    def tracks(self) -> dict[str, Flags]:
        column = self._frame["track"].to_numpy()
        return {track: column == track for track in dict.fromkeys([*TRACKS, *column])}

    @cached_property
    def available(self) -> Flags:
        """The tables that are at hand, so that a method can be swept on them."""
        digests = {(task.name, task.digest) for task in self.catalog.values()}
        return np.array([key in digests for key in self._numbers])

    def tasks(self, tables: Flags) -> list[Task]:
        """Return the catalog's tasks of some `available` tables."""
        return [self.catalog[name] for name in self._frame["task"][tables]]

    def flags(self, numbers: Codes) -> Flags:
        flags = np.zeros(len(self), dtype=bool)
        flags[numbers] = True
        return flags

    def of_same_tasks(self, tables: Flags) -> Flags:
        """Flag every table of each task that has a flagged one."""
        return self._frame["task"].isin(self._frame["task"][tables]).to_numpy()

    def describe(self, numbers: Iterable[int]) -> pd.DataFrame:
        return self._frame.loc[numbers].drop(columns=["cells", "anchors"])

    def name(self, tables: Flags) -> str:
        """Return, say, ``"2 tasks (glass, wine)"``."""
        tasks = self._frame["task"][tables].unique()
        return f"{counted(len(tasks), 'task')} ({first_few(tasks)})"


class SyntheticSuite(Suite):
    """Generated tables: one family, each table its own task and source, and too many to list."""

    def __init__(self, title: str, count: int, n_factors: int, generator: Synthetic | None) -> None:
        """``generator`` is None if this release draws other tables than the sweep's."""
        self._count, self.generator = count, generator
        self.cells = np.broadcast_to(np.int32(2**n_factors), count)
        self.anchors = np.broadcast_to(np.int8(2), count)
        self.families = np.broadcast_to(np.int8(0), count)
        self.sources = np.arange(count, dtype=np.int32)
        self.tracks = {title: np.broadcast_to(True, count)}
        self.available = np.broadcast_to(generator is not None, count)

    def __len__(self) -> int:
        return self._count

    def tasks(self, tables: Flags) -> list[Task]:
        return []

    def of_same_tasks(self, tables: Flags) -> Flags:
        return tables

    def describe(self, numbers: Iterable[int]) -> pd.DataFrame:
        names = [f"table {number}" for number in numbers]
        frame = pd.DataFrame({"task": names, "source": names}, index=numbers)
        return frame.assign(reference="", family="synthetic", track="synthetic")

    def name(self, tables: Flags) -> str:
        numbers = np.flatnonzero(tables)
        return f"{counted(len(numbers), 'task')} ({first_few(numbers, spell='table {}'.format)})"
