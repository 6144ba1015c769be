"""Family-macro means, and a summary that is kept up shard by shard."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wwblab.catalog import TRACKS
from wwblab.sweeps._manifest import SYNTHETIC, Manifest, Shard

MEANS = ("recovery", "exact", "strict")


def family_macro(
    frame: pd.DataFrame, values: str | Sequence[str] = "recovery", by: str | Sequence[str] = ()
) -> Any:
    """Average rows within a task, tasks within a family, then families equally.

    ``frame`` needs the columns ``family`` and ``task``; a row may be an episode or a task's mean.
    The result is that of ``frame.groupby(by)[values].mean()``, or ``frame[values].mean()``.

    >>> frame = pd.DataFrame({"family": list("aab"), "task": list("xyz"), "recovery": [0, 1, 1]})
    >>> float(family_macro(frame))
    0.75
    """
    keys = [by] if isinstance(by, str) else list(by)
    columns = values if isinstance(values, str) else list(values)
    options = {"observed": True, "dropna": False}
    tasks = frame.groupby([*keys, "family", "task"], **options)[columns].mean()
    families = tasks.groupby(level=[*keys, "family"], **options).mean()
    return families.groupby(level=keys, **options).mean() if keys else families.mean()


class RunningSummary:
    """Running sums by track, method, budget and family. Its size does not grow with the rows."""

    def __init__(self, manifest: Manifest) -> None:
        self.rows = 0
        self._tasks = {task.name: task for task in manifest.tasks}
        self._methods, self._shares = manifest.methods, manifest.shares
        # Runs, episodes, tasks, then the tasks' MEANS. Fractions add exactly, so the order in
        # which shards finish cannot move the last digit.
        self._sums: dict[tuple[str, str, float, str], list[Fraction]] = defaultdict(
            lambda: [Fraction()] * (3 + len(MEANS))
        )

    def add(self, shard: Shard, rows: pa.Table) -> None:
        """Count a shard's rows, which run by method, budget, seed and then table."""
        self.rows += len(rows)
        grid = shard.grid
        shape = len(grid.methods), len(grid.budgets), len(shard.seeds), len(shard.tables)
        scores = [rows[name].to_numpy().reshape(shape) for name in MEANS]
        for (track, family), members in self._families(shard).items():
            chosen = [score[..., members] for score in scores]
            totals = np.stack([score.sum(axis=(2, 3)) for score in chosen], axis=-1)
            episodes = chosen[0][0, 0].size
            for m, b in np.ndindex(shape[:2]):
                sums = self._sums[track, grid.methods[m], (self._shares or grid.budgets)[b], family]
                sums[0] += episodes * grid.budgets[b]
                sums[1] += episodes
                for i, total in enumerate([episodes, *totals[m, b].tolist()], 2):
                    sums[i] += Fraction(total) / grid.seeds

    def summary(self) -> pd.DataFrame:
        """Return a row for each track, method, and budget or share."""
        keys = ["track", "method", "share" if self._shares else "budget"]
        counts = ["episodes", "tasks", "recovered", "exact_choices", "strict_passes"]
        frame = pd.DataFrame(
            [(*key, *map(float, sums)) for key, sums in sorted(self._sums.items())],
            columns=[*keys, "family", "runs", *counts],
        )
        frame["track"] = pd.Categorical(frame["track"], [*TRACKS, SYNTHETIC])
        frame["method"] = pd.Categorical(frame["method"], self._methods)
        frame[list(MEANS)] = frame[counts[2:]].div(frame["tasks"], axis=0).to_numpy()
        # A row already holds its family's mean, so it stands as that family's one task.
        means = family_macro(frame.assign(task=0), MEANS, keys)
        groups = frame.groupby(keys, observed=True)
        totals = groups[[*counts[3:], "tasks", "episodes"]].sum()
        if self._shares:
            means.insert(0, "budget", groups["runs"].sum() / totals["episodes"])
        summary = pd.concat([means, totals], axis=1).reset_index()
        return summary.astype({"track": str, "method": str, "tasks": int, "episodes": int})

    def _families(self, shard: Shard) -> Mapping[tuple[str, str], slice | list[int]]:
        if not self._tasks:
            return {(SYNTHETIC, SYNTHETIC): slice(None)}
        members = defaultdict(list)
        for position, index in enumerate(shard.tables):
            task = self._tasks[shard.grid.tasks[index]]
            members[task.track, task.family].append(position)
        return members
