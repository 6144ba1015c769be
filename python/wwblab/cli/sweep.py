"""``wwb sweep``."""

import math
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from wwblab.cli._shared import (
    CatalogOption,
    JsonOption,
    SchedulerOption,
    TasksOption,
    TrackOption,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from wwblab.sweeps import Sweep

app = typer.Typer()

_METHOD_HELP = (
    "A name such as gp-effect, design+estimator, or pkg.module:name. Repeatable. "
    "By default, the paper's five controls and structured."
)
_BUDGET_HELP = "Runs beyond any anchors, or a share of each table, such as 25%. Repeatable."
_NOISE_HELP = "Gaussian noise of S times the table's standard deviation. Repeatable."
_GOAL_HELP = "What to buy for: the effects, or the max or min value."
_INTERVALS_HELP = "Also score each method's intervals of this probability, such as 0.9."
_SEEDS_HELP = "Run the seeds 0 to N-1. By default 1, or 20 in the preset."
_SAME_HELP = "Resume although a method's digest has changed: you know that it plays as it did."
_KIND_HELP = "The generated tables' kind: mixed (the default), sparse, gated, saturating or noisy."
_HEADINGS = {
    "coverage": "Coverage",
    "interval_width": "Width",
    "interval_score": "Interval score",
    "cpu_seconds": "CPU seconds",
}


@app.command()
def sweep(
    catalog: CatalogOption = None,
    task: TasksOption = None,
    track: TrackOption = None,
    synthetic: Annotated[
        int | None, Option(min=1, metavar="N", help="Sweep N generated tables, not a catalog.")
    ] = None,
    factors: Annotated[
        int | None, Option(min=1, metavar="D", help="The generated tables' factor count.")
    ] = None,
    kind: Annotated[str | None, Option(help=_KIND_HELP)] = None,
    method: Annotated[list[str] | None, Option(help=_METHOD_HELP)] = None,
    budget: Annotated[list[str] | None, Option(metavar="B", help=_BUDGET_HELP)] = None,
    seeds: Annotated[int | None, Option(min=1, metavar="N", help=_SEEDS_HELP)] = None,
    noise: Annotated[list[float] | None, Option(metavar="S", help=_NOISE_HELP)] = None,
    goal: Annotated[str, Option(help=_GOAL_HELP)] = "effects",
    batch: Annotated[int, Option(min=1, metavar="N", help="Buy N runs at a time.")] = 1,
    intervals: Annotated[float | None, Option(metavar="P", help=_INTERVALS_HELP)] = None,
    timed: Annotated[bool, Option("--timed", help="Add each episode's CPU time.")] = False,
    preset: Annotated[str | None, Option(help="paper: the paper's 4,206 control records.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep a row per episode here, or resume.")
    ] = None,
    same_methods: Annotated[bool, Option("--same-methods", help=_SAME_HELP)] = False,
    purchases: Annotated[
        bool, Option("--purchases", help="Keep the masks bought in each row.")
    ] = False,
    threads: Annotated[int, Option(min=1, help="Threads here, or for each job on a cluster.")] = 1,
    scheduler: SchedulerOption = None,
    json: JsonOption = False,
) -> None:
    """Play methods on tasks or generated tables, and print how well each does."""
    if synthetic is None and (factors or kind):
        raise ValueError("--factors and --kind describe generated tables: add --synthetic N")
    if synthetic and (catalog or task or track):
        raise ValueError("--synthetic replaces the catalog: drop --catalog, --task and --track")
    if synthetic and not factors:
        raise ValueError("--synthetic needs --factors D")
    if any(":" in name for name in method or ()):
        sys.path.append(os.getcwd())  # a plug-in may lie beside the user, uninstalled

    from wwblab.catalog import load_catalog
    from wwblab.sweeps import Synthetic, run_sweep

    try:
        # What a plug-in prints must not break the JSON.
        with redirect_stdout(sys.stderr if json else sys.stdout):
            result = run_sweep(
                Synthetic(synthetic, factors, kind or "mixed")
                if synthetic and factors
                else load_catalog(catalog).select(task, track),
                method or None,
                budget or None,
                seeds,
                preset=preset,
                out=out,
                purchases=purchases,
                threads=threads,
                scheduler=scheduler,
                progress=True,
                noise=noise or 0.0,
                goal=goal,
                batch=batch,
                intervals=intervals,
                timed=timed,
                same_methods=same_methods,
            )
    except KeyboardInterrupt:
        print("interrupted; the same command resumes" if out else "interrupted", file=sys.stderr)
        raise
    if result.resumed:
        print(f"{result.resumed:,} records were already in {out}", file=sys.stderr)
    if json:
        summary = result.summary.astype(object).where(result.summary.notna(), None)
        print_json({"summary": summary.to_dict("records"), "records": result.records})
    else:
        _print_summary(result, goal)


def _print_summary(result: "Sweep", goal: str) -> None:
    def out_of(count: float, tasks: int) -> str:
        return f"{count:,.1f}".removesuffix(".0") + f" of {tasks:,}"

    def cells(row: dict[str, Any]) -> dict[str, str]:
        shown = {"Track": row["track"], "Method": row["method"]}
        shown |= {"Noise": f"{row['noise']:g}"} if "noise" in row else {}
        shown["Budget"] = f"{100 * row['share']:g}%" if "share" in row else str(row["budget"])
        shown["Recovery"] = f"{row['recovery']:.3f}"
        shown["Exact choices"] = out_of(row["exact_choices"], row["tasks"])
        if goal == "effects":
            shown["Strict passes"] = out_of(row["strict_passes"], row["tasks"])
        else:
            shown["Best run's regret"] = f"{row['best_run_regret']:.3g}"
        for name in filter(row.__contains__, _HEADINGS):
            shown[_HEADINGS[name]] = "" if math.isnan(row[name]) else f"{row[name]:.3g}"
        return shown

    rows = [cells(row) for row in result.summary.to_dict("records")]
    title = f"{result.records:,} records; recovery is a family-macro mean"
    print_table(list(rows[0]), [list(row.values()) for row in rows], title=title)
