"""Score a method on a corpus of real tables, as in docs/evidence.md.

    python -m benchmarks.corpus FOLDER [--seeds 3] [--method NAME] [--only PART ...]

The folder holds the tables, ``index.json``, other methods' scores in ``peers.csv``, and
``protocol.py``, which has the budgets and scores and is run as Python.
"""

import argparse
import runpy
import zlib
from collections.abc import Callable, Iterable, Iterator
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
SEARCH_BUDGETS, SHAPLEY_BUDGETS, SMALL = (15, 20, 30), (32, 64, 128), 8
APPROXIMATORS = ("kernelshap", "leverageshap", "regressionmsr")


class RealTable(NamedTuple):
    entry: dict[str, Any]
    space: wwbcore.Space
    runs: np.ndarray
    values: np.ndarray
    peers: pd.Series

    @property
    def goal(self) -> str:
        return "max" if self.entry["higher_is_better"] else "min"


class Corpus:
    def __init__(self, folder: Path, seeds: int, method: Any = "structured") -> None:
        self.folder, self.seeds, self.method = folder, range(seeds), method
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
                    yield RealTable(entry, *self._coded(entry, settings), values, peers)

    def _coded(self, entry: dict[str, Any], settings: pd.DataFrame) -> tuple[wwbcore.Space, Any]:
        listed = self.protocol.levels_of(settings).items()
        factors = (
            entry["factors"]
            if entry["kind"] == "continuous"
            else {name: {"levels": levels} for name, levels in listed}
        )
        kinds, columns = [], []
        for name, f in factors.items():
            if "levels" in f:
                numeric = name in entry.get("ordered", ()) and not isinstance(f["levels"][0], str)
                kinds.append(f["levels"] if numeric else len(f["levels"]))
                columns.append(pd.Index(f["levels"]).get_indexer(settings[name]))
            else:
                kinds.append(wwbcore.Range(f["low"], f["high"], f["log"], f["type"] == "integer"))
                columns.append(settings[name].clip(f["low"], f["high"]))
        ordered = [place for place, name in enumerate(factors) if name in entry.get("ordered", ())]
        return wwbcore.Space(kinds, ordered), np.column_stack(columns)

    def sweep(self, truth: Any, budgets: Any, **options: Any) -> wwbcore.SweepResult:
        return wwbcore.sweep(truth, [self.method], budgets, self.seeds, **options)

    def means(
        self, tables: Iterable[RealTable], scores: Callable[[RealTable], dict]
    ) -> pd.DataFrame:
        """Average over seeds and then within groups."""
        rows = [
            {
                "group": table.entry["group"],
                **{name: np.mean(x) for name, x in scores(table).items()},
            }
            for table in tables
        ]
        return pd.DataFrame(rows).groupby("group").mean()


def summary(groups: pd.DataFrame) -> pd.DataFrame:
    """A quarter of the groups, picked by a hash of their names, were set aside from all tuning."""
    aside = groups[[zlib.crc32(name.encode()) % 4 == 0 for name in groups.index]]
    return pd.DataFrame(
        {f"all {len(groups)} groups": groups.mean(), f"{len(aside)} set aside": aside.mean()}
    )


def grid_scores(corpus: Corpus, table: RealTable) -> dict[str, Any]:
    protocol, space = corpus.protocol, table.space
    if table.entry["kind"] == "two-level":  # with the two anchors
        budget, space = protocol.TWO_LEVEL_BUDGETS[space.n_factors], None
    else:
        budget = protocol.mixed_level_budget(space.levels)
    found = corpus.sweep(table.values, [budget], space=space, intervals=0.9)
    peers = table.peers.filter(["structured-1.0", "ard-gp"])
    return {"recovery": found.recovery, "coverage": found.coverage, **peers}


def two_level(corpus: Corpus) -> pd.DataFrame:
    return summary(corpus.means(corpus.tables("two-level"), partial(grid_scores, corpus)))


def mixed_level(corpus: Corpus) -> pd.DataFrame:
    return summary(corpus.means(corpus.tables("mixed-level"), partial(grid_scores, corpus)))


def regret(corpus: Corpus) -> pd.DataFrame:
    def scores(table: RealTable) -> dict[str, Any]:
        found = corpus.sweep(table.values, SEARCH_BUDGETS, space=table.space, goal=table.goal)
        of_median = abs(getattr(table.values, table.goal)() - np.median(table.values))
        short = np.minimum(found.best_run_regret / of_median, 1)
        return {"regret": short, **table.peers.filter(like="regret")}

    tables = corpus.tables("two-level", "mixed-level", scored_by="regret-optuna-gp")
    return summary(corpus.means(tables, scores))


def split_scores(corpus: Corpus, table: RealTable, split: Callable) -> dict[str, Any]:
    """These tables are not complete, so some of their rows predict others."""
    removed, covered = [], []
    for seed in corpus.seeds:
        known, others = split(len(table.values), table.space.n_factors, seed)
        evidence = table.runs[known], table.values[known], table.space
        fit = wwbcore.fit(*evidence, wwbcore.Method.of(corpus.method).estimator, rng=seed)
        (estimate, low, high), truth = fit.predict(table.runs[others], 0.9), table.values[others]
        removed.append(corpus.protocol.wide_score(truth, estimate))
        covered.append(np.mean((low <= truth) & (truth <= high)))
    return {"error removed": removed, "coverage": covered}


def wide(corpus: Corpus) -> pd.DataFrame:
    def scores(table: RealTable) -> dict[str, Any]:
        return {
            **split_scores(corpus, table, corpus.protocol.wide_split),
            **table.peers[["boosting"]],
        }

    return corpus.means(corpus.tables("wide"), scores).mean().to_frame("all groups")


def continuous(corpus: Corpus) -> pd.DataFrame:
    def scores(table: RealTable) -> dict[str, Any]:
        found = split_scores(corpus, table, corpus.protocol.continuous_split)
        found["error removed"] = np.maximum(found["error removed"], 0)
        return {**found, **table.peers.filter(["forest", "ard-gp", "warped-gp"])}

    return summary(corpus.means(corpus.tables("continuous"), scores))


def continuous_regret(corpus: Corpus) -> pd.DataFrame:
    """Search a forest that stands in for each table, whose values are known at its rows alone."""

    def scores(table: RealTable) -> dict[str, Any]:
        protocol, factors = corpus.protocol, table.entry["factors"]
        stand_in, values = protocol.stand_in(
            table.entry, *protocol.load(corpus.folder, table.entry)
        )

        def measure(run: Any) -> float:
            pairs = zip(factors.items(), run, strict=True)
            return stand_in(
                {name: f["levels"][int(x)] if "levels" in f else x for (name, f), x in pairs}
            )

        found = corpus.sweep(measure, [50], space=table.space, goal="max", purchases=True)
        short = [
            protocol.continuous_regret(values, list(map(measure, runs)))
            for runs in found.purchases[0, 0]
        ]
        return {"regret": short, **table.peers.filter(like="regret")}

    return summary(corpus.means(corpus.tables("continuous", scored_by="regret-optuna-gp"), scores))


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
        method = wwbcore.Structured(each)
        seconds = min(wwbcore.sweep(timed, [method], [20]).cpu_seconds.item() for _ in range(5))

        def recovery(table: RealTable, method: Any = method) -> dict[str, Any]:
            budget = corpus.protocol.TWO_LEVEL_BUDGETS[table.space.n_factors]
            return {"": wwbcore.sweep(table.values, [method], [budget], corpus.seeds).recovery}

        groups = corpus.means(small, recovery)
        gated = wwbcore.sweep(
            [case.table for case in paired], [method], REPORTED["paired"][:1], range(20)
        )
        by_family = pd.Series(gated.recovery.reshape(len(paired), -1).mean(axis=1)).groupby(
            [case.family for case in paired]
        )
        everything, aside = summary(groups).iloc[0]
        rows[each] = [1e3 * seconds, everything, aside, by_family.mean().mean()]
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
    for part in (
        two_level,
        mixed_level,
        wide,
        continuous,
        regret,
        continuous_regret,
        shapley,
        effort,
    )
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="structured", help="for all but shapley and effort")
    options = parser.parse_args(arguments)
    corpus = Corpus(options.folder, options.seeds, options.method)
    with threadpool_limits(1):
        for name in options.only:
            print(name, PARTS[name](corpus).round(3).to_string(), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
