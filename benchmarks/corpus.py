"""Score the structured model on a corpus of real tables, as in docs/structured.md.

    python -m benchmarks.corpus FOLDER [--only two-level mixed-level wide regret shapley effort]

The folder holds the tables, ``index.json``, other methods' scores in ``peers.csv``, and
``protocol.py``, which has the budgets and scores and is run as Python.
"""

import argparse
import runpy
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import wwbcore
from benchmarks.accuracy import REPORTED, catalog_cases

CHART = Path(__file__).parents[1] / "docs" / "structured-effort.svg"
EFFORTS = (0.03, 0.1, 0.3, 1, 3)
SEARCH_RUNS, SHAPLEY_BUDGETS, SMALL = 30, (32, 64, 128), 8
APPROXIMATORS = ("kernelshap", "leverageshap", "regressionmsr")


class RealTable(NamedTuple):
    entry: dict[str, Any]
    space: wwbcore.Space
    runs: np.ndarray
    values: np.ndarray
    peers: pd.Series


class Corpus:
    def __init__(self, folder: Path, seeds: int) -> None:
        self.folder, self.seeds = folder, range(seeds)
        self.protocol = SimpleNamespace(**runpy.run_path(str(folder / "protocol.py")))
        self._peers = (
            pd.read_csv(folder / "peers.csv").set_index(["file", "method"]).score.sort_index()
        )

    def tables(self, *kinds: str, scored_by: str | None = None) -> Iterator[RealTable]:
        for kind in kinds:
            for entry in self.protocol.entries(self.folder, kind):
                peers = self._peers[entry["file"]]
                if scored_by is None or scored_by in peers:
                    settings, values = self.protocol.load(self.folder, entry)
                    levels = self.protocol.levels_of(settings)
                    codes = [pd.Index(levels[name]).get_indexer(settings[name]) for name in levels]
                    ordered = [name in entry.get("ordered", ()) for name in levels]
                    space = wwbcore.Space([len(each) for each in levels.values()], ordered)
                    yield RealTable(entry, space, np.column_stack(codes), values, peers)

    def means(
        self, tables: Iterator[RealTable], scores: Callable[[RealTable, int], dict[str, float]]
    ) -> pd.DataFrame:
        """Average over seeds and then within groups."""
        rows = [
            {"group": table.entry["group"], **scores(table, seed)}
            for table in tables
            for seed in self.seeds
        ]
        return pd.DataFrame(rows).groupby("group").mean()


def summary(groups: pd.DataFrame) -> pd.DataFrame:
    """A quarter of the groups, picked by a hash of their names, were set aside from all tuning."""
    aside = groups[[zlib.crc32(name.encode()) % 4 == 0 for name in groups.index]]
    return pd.DataFrame(
        {f"all {len(groups)} groups": groups.mean(), f"{len(aside)} set aside": aside.mean()}
    )


def coverage(
    table: RealTable, measured: np.ndarray, others: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Return estimates of other rows, and the share of them that their 90% intervals cover."""
    fitted = wwbcore.posterior(table.runs[measured], table.values[measured], table.space, rng=seed)
    estimate, low, high = fitted.predict(table.runs[others])
    return estimate, float(np.mean((low <= table.values[others]) & (table.values[others] <= high)))


def unmeasured(table: RealTable, measured: np.ndarray) -> np.ndarray:
    others = np.setdiff1d(np.arange(len(table.values)), measured)
    return np.random.default_rng(0).permutation(others)[:500]


def recovery(corpus: Corpus, table: RealTable, method: Any, seed: int) -> tuple[float, np.ndarray]:
    d = table.space.n_factors
    run = wwbcore.explore(
        table.values.item, d, corpus.protocol.TWO_LEVEL_BUDGETS[d], method, rng=seed
    )
    return float(wwbcore.score(table.values, run.table).recovery), run.masks


def played(table: RealTable, budget: int, seed: int, goal: Any = "effects") -> wwbcore.Explorer:
    explorer = wwbcore.Explorer(table.space, rng=seed, goal=goal)
    for _ in range(budget):
        (run,) = explorer.propose()
        explorer.observe(run, table.values[table.space.index(run)])
    return explorer


def two_level(corpus: Corpus) -> pd.DataFrame:
    def scores(table: RealTable, seed: int) -> dict[str, float]:
        found, masks = recovery(corpus, table, "structured", seed)
        covered = coverage(table, masks, unmeasured(table, masks), seed)[1]
        return {"recovery": found, "coverage": covered, **table.peers[["structured-1.0", "ard-gp"]]}

    return summary(corpus.means(corpus.tables("two-level"), scores))


def mixed_level_scores(corpus: Corpus, table: RealTable, seed: int) -> dict[str, float]:
    shape = table.space.levels
    explorer = played(table, corpus.protocol.mixed_level_budget(shape), seed)
    found = corpus.protocol.recovery(table.values.reshape(shape), explorer.predict().reshape(shape))
    covered = coverage(table, explorer.masks, unmeasured(table, explorer.masks), seed)[1]
    return {"recovery": found, "coverage": covered, **table.peers[["ard-gp"]]}


def mixed_level(corpus: Corpus) -> pd.DataFrame:
    return summary(corpus.means(corpus.tables("mixed-level"), partial(mixed_level_scores, corpus)))


def wide(corpus: Corpus) -> pd.DataFrame:
    def scores(table: RealTable, seed: int) -> dict[str, float]:
        measured, others = corpus.protocol.wide_split(
            len(table.values), table.space.n_factors, seed
        )
        estimate, covered = coverage(table, measured, others, seed)
        removed = corpus.protocol.wide_score(table.values[others], estimate)
        return {"error removed": removed, "coverage": covered, **table.peers[["boosting"]]}

    return corpus.means(corpus.tables("wide"), scores).mean().to_frame("all groups")


def regret(corpus: Corpus) -> pd.DataFrame:
    def scores(table: RealTable, seed: int) -> dict[str, float]:
        sign, goal = (1, "max") if table.entry["higher_is_better"] else (-1, "min")
        found = corpus.protocol.regret(
            sign * table.values, sign * played(table, SEARCH_RUNS, seed, goal).values
        )
        return {"regret": found, **table.peers.filter(like="regret")}

    tables = corpus.tables("two-level", "mixed-level", scored_by="regret-optuna-gp")
    return summary(corpus.means(tables, scores))


def shapley(corpus: Corpus) -> pd.DataFrame:
    rows = []
    for table in corpus.tables("two-level", scored_by="shapley32-kernelshap"):
        exact, d = wwbcore.shapley_values(table.values), table.space.n_factors
        for budget in SHAPLEY_BUDGETS:
            found = [
                wwbcore.estimate_shapley(table.values.item, d, budget, seed)
                for seed in corpus.seeds
            ]
            errors = {name: table.peers[f"shapley{budget}-{name}"] for name in APPROXIMATORS}
            errors["ours"] = np.mean(
                [corpus.protocol.shapley_error(exact, each.estimate) for each in found]
            )
            covered = np.mean([(low <= exact) & (exact <= high) for _, low, high in found])
            logs = {name: np.log(error) for name, error in errors.items()}
            rows.append(
                {"budget": budget, "group": table.entry["group"], "coverage": covered, **logs}
            )
    groups, lines = pd.DataFrame(rows).groupby(["budget", "group"]).mean(), {}
    for budget in SHAPLEY_BUDGETS:
        means = summary(groups.loc[budget])
        lines[f"error at {budget}"] = np.exp(means.loc["ours"])
        lines[f"best peer at {budget}"] = np.exp(means.loc[list(APPROXIMATORS)].min())
        lines[f"coverage at {budget}"] = means.loc["coverage"]
    frame = pd.DataFrame(lines)
    ratios = frame.filter(like="error").prod(axis=1) / frame.filter(like="peer").prod(axis=1)
    return frame.assign(ratio=ratios ** (1 / len(SHAPLEY_BUDGETS))).T


def effort(corpus: Corpus) -> pd.DataFrame:
    """Trade accuracy for time, and draw the chart."""
    small = [table for table in corpus.tables("two-level") if table.space.n_factors <= SMALL]
    paired = [case for case in catalog_cases(None) if case.group == "paired"]
    timed, rows = wwbcore.synthetic_tables(24, 6), {}
    for each in EFFORTS:
        method, times = wwbcore.Structured(each), []
        for _ in range(5):
            start = time.process_time()
            wwbcore.sweep(timed, [method], [20])
            times.append(time.process_time() - start)
        groups = corpus.means(
            iter(small), lambda t, seed, m=method: {"": recovery(corpus, t, m, seed)[0]}
        )
        gated = wwbcore.sweep(
            [case.table for case in paired], [method], REPORTED["paired"][:1], range(20)
        )
        by_family = pd.Series(gated.recovery.reshape(len(paired), -1).mean(axis=1)).groupby(
            [case.family for case in paired]
        )
        everything, aside = summary(groups).iloc[0]
        rows[each] = [1e3 * min(times) / len(timed), everything, aside, by_family.mean().mean()]
    frame = pd.DataFrame(rows, ["ms", "real tables", "set aside", "paired"]).T
    draw(frame, CHART)
    return frame


def draw(frame: pd.DataFrame, path: Path) -> None:
    lines = {
        "paired": ("Catalog, paired track", "#0072b2"),
        "real tables": ("Real two-level tables", "#d55e00"),
    }
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wwb"}):
        figure = Figure(figsize=(6, 3.2), layout="constrained")
        axes = figure.subplots()
        for column, (label, colour) in lines.items():
            axes.plot(
                frame.ms / frame.ms[1], frame[column], "o-", color=colour, markersize=4, label=label
            )
        for each, row in frame.iterrows():
            place = row.ms / frame.ms[1], row.paired
            axes.annotate(
                f"effort {each:g}", place, (0, 7), textcoords="offset points", ha="center", size=8
            )
        axes.set(
            xscale="log", xlabel="Time of an episode, relative to the default", ylabel="Recovery"
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.1)
        axes.grid(color="#e3e7ec")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="center right")
        figure.savefig(path, metadata={"Date": None, "Creator": None})


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (two_level, mixed_level, wide, regret, shapley, effort)
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(arguments)
    corpus = Corpus(options.folder, options.seeds)
    with threadpool_limits(1):
        for name in options.only:
            print(name, PARTS[name](corpus).round(3).to_string(), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
