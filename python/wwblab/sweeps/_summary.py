"""A sweep's summary, which is kept up shard by shard."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wwblab._lists import grouped
from wwblab.catalog import TRACKS
from wwblab.sweeps._shards import schema
from wwblab.sweeps.manifest import SYNTHETIC, Manifest, Shard
from wwblab.sweeps.means import macro_mean

MEANS = (
    *("recovery", "exact", "strict", "regret", "best_run_regret"),
    *("coverage", "interval_width", "interval_score", "cpu_seconds"),
)


class RunningSummary:
    """Running sums by track, method, noise, budget and family. It does not grow with the rows."""

    def __init__(self, manifest: Manifest) -> None:
        self.rows, self._manifest = 0, manifest
        self.means = [name for name in MEANS if name in schema(manifest).names]
        self._tasks = {task.name: task for task in manifest.tasks}
        # Fractions add exactly, so the order in which shards finish cannot move the last digit.
        self._sums: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)

    def add(self, shard: Shard, rows: pa.Table) -> None:
        """Count a shard's rows, which run by method, budget, seed and then table."""
        self.rows += len(rows)
        grid, budgets = shard.grid, self._manifest.shares or shard.grid.budgets
        shape = len(grid.methods), len(grid.budgets), len(shard.seeds), len(shard.tables)
        scores = {name: rows[name].to_numpy().reshape(shape) for name in self.means}
        for (track, family), members in self._families(shard).items():
            chosen = {name: score[..., members] for name, score in scores.items()}
            for m, b in np.ndindex(shape[:2]):
                sums: Any = self._sums[track, grid.methods[m], grid.noise, budgets[b], family]
                episodes = chosen["recovery"][m, b].size
                sums.update(episodes=episodes, runs=episodes * grid.budgets[b])
                for name, score in chosen.items():
                    if np.isnan(total := (known := score[m, b]).sum()):  # it gave no interval
                        total = (known := known[~np.isnan(known)]).sum()
                    sums[name] += Fraction(total.item()) / grid.seeds
                    sums[f"tasks with {name}"] += Fraction(known.size, grid.seeds)

    def summary(self) -> pd.DataFrame:
        """Return a row for each track, method, level of noise, and budget or share."""
        manifest = self._manifest
        keys = ["track", "method", "noise", "share" if manifest.shares else "budget"]
        frame = pd.DataFrame(
            dict(zip([*keys, "family"], key, strict=True)) | {n: float(x) for n, x in sums.items()}
            for key, sums in sorted(self._sums.items())
        )
        frame["track"] = pd.Categorical(frame["track"], [*TRACKS, SYNTHETIC])
        frame["method"] = pd.Categorical(frame["method"], manifest.methods)
        counts = {"exact": "exact_choices", "strict": "strict_passes", "tasks with exact": "tasks"}
        totals = frame.groupby(keys, observed=True)[[*counts, "episodes", "runs"]].sum()
        sums = frame.set_index(keys)
        tasks = sums[[f"tasks with {name}" for name in self.means]].set_axis(self.means, axis=1)
        means, runs = macro_mean(sums[self.means], tasks, keys), totals.pop("runs")
        if manifest.shares:
            means.insert(0, "budget", runs / totals["episodes"])
        summary = pd.concat([means, totals.rename(columns=counts)], axis=1).reset_index()
        summary = summary if len(manifest.noises) > 1 else summary.drop(columns="noise")
        return summary.astype({"track": str, "method": str, "tasks": int, "episodes": int})

    def _families(self, shard: Shard) -> Mapping[tuple[str, str], slice | list[int]]:
        if not self._tasks:
            return {(SYNTHETIC, SYNTHETIC): slice(None)}
        tasks = [self._tasks[shard.grid.tasks[index]] for index in shard.tables]
        return grouped(range(len(tasks)), lambda at: (tasks[at].track, tasks[at].family))
