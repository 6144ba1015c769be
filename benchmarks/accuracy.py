"""Print a table of docs/structured.md and draw its chart: ``python -m benchmarks.accuracy``."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import wwbcore
from wwblab.catalog import load_catalog
from wwblab.sweeps import family_macro

CHART = Path(__file__).parents[1] / "docs" / "structured-recovery.svg"
COLOURS = {"structured": "#0072b2", "gp-effect": "#d55e00", "ridge-pair": "#5b6675"}
# For each track of the catalog: the budgets in the table, and those in the chart.
REPORTED = {"four": (8,), "paired": (20, 32), "added": (20, 32)}
DRAWN = {"four": range(0, 13, 2), "paired": range(0, 41, 4), "added": range(0, 41, 4)}
SMALL_FIELD = 8
COVERAGE_SEEDS = 3  # intervals cost far more than episodes


class Case(NamedTuple):
    group: str
    family: str
    task: str
    table: np.ndarray
    budgets: tuple[int, ...]
    bounds: tuple[float, float] | None = None  # for the controls; `structured` is never given any


def budget_for(table: np.ndarray) -> int:
    d = len(table).bit_length() - 1
    return max(1, 6 * d - 16 if d <= 6 else 8 * d - 28)


def catalog_cases(folder: Path | None) -> list[Case]:
    return [
        Case(task.track, task.family, task.name, task.table, REPORTED[task.track], (0, 1))
        for task in load_catalog(folder).values()
        if task.track in REPORTED
    ]


def field_cases(folder: Path) -> list[Case]:
    """Read complete factorials: a 0/1 column for each factor, then the value."""
    cases = []
    for path in sorted(folder.glob("*.csv")):
        rows = pd.read_csv(path).to_numpy(float)
        d, masks = rows.shape[1] - 1, wwbcore.bits_to_masks(rows[:, :-1].astype(int))
        if sorted(masks) != list(range(2**d)):
            raise ValueError(f"{path} must hold each of its {2**d} masks once")
        table = rows[np.argsort(masks), -1]
        group = f"field, d {'≤' if d <= SMALL_FIELD else '>'} {SMALL_FIELD}"
        cases.append(Case(group, path.stem, path.stem, table, (budget_for(table),)))
    return cases


def coverage(table: np.ndarray, masks: np.ndarray, seed: int) -> float:
    """Return the share of effects with an unmeasured end that lie in their 90% interval."""
    d = len(table).bit_length() - 1
    _, low, high = wwbcore.posterior(masks, table[masks], d, rng=seed).conditional_effects(0.9)
    truth, slack = wwbcore.conditional_effects(table), 1e-12 * np.abs(table).max()
    inside = (low - slack <= truth) & (truth <= high + slack)
    return float(inside[~np.isin(wwbcore.edges(d), masks).all(axis=-1)].mean())


def episodes(cases: Iterable[Case], seeds: int, charted: bool = False) -> pd.DataFrame:
    """Return a row for each episode. Only those at a reported budget have a coverage."""
    rows = []
    for case in cases:
        budgets = sorted({*case.budgets, *(DRAWN.get(case.group, ()) if charted else ())})
        for method in COLOURS:
            ours = method == "structured"
            options = {"bounds": None if ours else case.bounds, "purchases": True}
            found = wwbcore.sweep([case.table], [method], budgets, range(seeds), **options)
            for i, seed in np.ndindex(len(budgets), seeds):
                at, reported = (0, 0, i, seed), budgets[i] in case.budgets
                row = [*case[:3], method, budgets[i], reported, found.recovery[at], found.exact[at]]
                masks = np.r_[0, len(case.table) - 1, found.purchases[0, 0, seed, : budgets[i]]]
                rows.append(
                    [
                        *row,
                        coverage(case.table, masks, seed)
                        if ours and reported and seed < COVERAGE_SEEDS
                        else np.nan,
                    ]
                )
    columns = [*Case._fields[:3], "method", "budget", "reported", "recovery", "exact", "coverage"]
    return pd.DataFrame(rows, columns=columns)


def accuracy_table(frame: pd.DataFrame) -> list[str]:
    lines = [
        "| Set, budget | `structured` | `gp-effect` | Exact choices | by `gp-effect` | Coverage |",
        "| --- | ---: | ---: | ---: | ---: | ---: |",
    ]
    frame = frame[frame.reported]
    labels = frame.group + (", " + frame.budget.astype(str)).where(frame.group.isin(REPORTED), "")
    for label, rows in frame.groupby(labels):
        means = family_macro(rows, ["recovery", "coverage"], by="method")
        count = rows.task.nunique()
        exact = rows.groupby("method").exact.mean() * count
        lines.append(
            f"| {label} | {means.recovery['structured']:.3f} | {means.recovery['gp-effect']:.3f} "
            f"| {exact['structured']:.1f} of {count} | {exact['gp-effect']:.0f} "
            f"| {means.coverage['structured']:.1%} |"
        )
    return lines


def draw(frame: pd.DataFrame, path: Path) -> None:
    curves = family_macro(frame, by=["group", "method", "budget"])
    tracks = [track for track in DRAWN if track in set(frame.group)]
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wwb"}):
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        panels = figure.subplots(1, len(tracks), sharey=True, squeeze=False)[0]
        for axes, track in zip(panels, tracks, strict=True):
            for method, colour in COLOURS.items():
                axes.plot(curves[track, method], "o-", color=colour, markersize=3, label=method)
            axes.set(title=track, xlabel="Budget", ylim=(0, 1))
            axes.locator_params("x", integer=True)
            axes.grid(color="#e3e7ec")
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set_ylabel("Recovery")
        panels[0].legend(frameon=False, loc="lower right")
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalog", type=Path, help="a catalog folder, if not the built-in one")
    parser.add_argument("--field", type=Path, help="a folder of complete factorials, as CSV")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--chart", type=Path, default=CHART)
    options = parser.parse_args(arguments)

    cases = catalog_cases(options.catalog) + (field_cases(options.field) if options.field else [])
    with threadpool_limits(1):
        frame = episodes(cases, options.seeds, charted=True)
        print(*accuracy_table(frame), sep="\n")
    if frame.group.isin(DRAWN).any():
        draw(frame, options.chart)


if __name__ == "__main__":
    main()
