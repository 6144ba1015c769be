"""``wwb catalog``: look at tasks, import or export them, run them again, and make new ones."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from wwblab.cli._catalog_import import import_tasks, print_written
from wwblab.cli._shared import (
    CatalogOption,
    JobsOption,
    JsonOption,
    SchedulerOption,
    TasksOption,
    TrackOption,
    print_json,
    print_table,
)

commands = typer.Typer(
    help="List, inspect, import, export, replay or generate tasks.", no_args_is_help=True
)
app = typer.Typer()
app.add_typer(commands, name="catalog")

FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The catalog folder to write.")]


@commands.command("list")
def list_tasks(
    catalog: CatalogOption = None, track: TrackOption = None, as_json: JsonOption = False
) -> None:
    """List the tasks, with the range of their utilities."""
    from wwblab.catalog import load_catalog
    from wwblab.catalog._describe import overview

    rows = [overview(task) for task in load_catalog(catalog).select(tracks=track)]
    if as_json:
        return print_json({"tasks": rows})
    print_table(
        ["task", "family", "track", "factors", "classes", "worst", "best", "note"],
        (
            [row[key] for key in ("name", "family", "track", "n_factors", "n_classes")]
            + [f"{row['worst']:.4f}", f"{row['best']:.4f}", row["note"] or ""]
            for row in rows
        ),
    )


@commands.command()
def show(
    task: Annotated[str, typer.Argument(help="The task's name.")],
    catalog: CatalogOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a task's factors, effects, interactions, sign reversals and equivalence classes."""
    from wwblab.catalog import load_catalog
    from wwblab.catalog._describe import describe

    [chosen] = load_catalog(catalog).select([task])
    facts = describe(chosen)
    if as_json:
        return print_json(facts)
    about = {
        "family": f"{facts['family']} (track {facts['track']})",
        "source": facts["source_name"],
        "note": facts["note"],
        "utility": facts["utility"],
        "range": f"{facts['worst']:.4f} to {facts['best']:.4f}, best at mask {facts['best_mask']}",
    }
    print_table(["task", chosen.name], [item for item in about.items() if item[1]])
    print()
    print_table(
        ["factor", "name", "levels" if chosen.space else "when on"],
        ([f["letter"], f["name"], f["description"]] for f in facts["factors"]),
        "Factors",
    )
    print()
    print_table(
        ["factor", "main effect", "lowest", "highest", "sign reversal"],
        (
            [f["letter"]]
            + [f"{f[key]:+z.4f}" for key in ("main_effect", "lowest_effect", "highest_effect")]
            + ["yes" if f["sign_reversal"] else "no"]
            for f in facts["factors"]
        ),
        f"Effects of {'leaving the first level' if chosen.space else 'switching a factor on'}, "
        "over all backgrounds",
    )
    if chosen.space:
        return
    print()
    print_table(
        ["pair", "interaction"],
        ([pair, f"{value:+z.4f}"] for pair, value in facts["interactions"].items()),
        "Pair interactions, largest first",
    )
    print(f"\nEquivalence classes: {facts['n_classes']} among {len(chosen.table)} masks")
    for rule in facts["rules"]:
        print(f"  {rule}")


@commands.command()
def rules(
    catalog: CatalogOption = None,
    task: TasksOption = None,
    track: TrackOption = None,
    guards: Annotated[int, typer.Option(help="The most conditions that a rule may have.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Discover, from the stored prediction hashes, when a factor changes nothing."""
    from wwblab.catalog import discover_rules, load_catalog
    from wwblab.catalog._equivalence import describe_rule

    chosen = load_catalog(catalog).select(task, track)
    hashed = [one for one in chosen if task or one.prediction_hashes]
    found = {
        one.name: [
            {"rule": describe_rule(rule), "registered": rule in one.rules}
            for rule in discover_rules(one, guards)
        ]
        for one in hashed or chosen
    }
    if as_json:
        return print_json({"tasks": found})
    print_table(
        ["task", "rule", "used by -equiv methods"],
        (
            [name, rule["rule"], "yes" if rule["registered"] else "no"]
            for name in found
            for rule in found[name]
        ),
    )


commands.command("import")(import_tasks)


@commands.command("export")
def export_tasks(
    folder: FolderArgument,
    catalog: CatalogOption = None,
    task: TasksOption = None,
    track: TrackOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write references and task cards in the layout of the WhatWorkedBench release."""
    from wwblab.catalog import export, load_catalog

    chosen = load_catalog(catalog).select(task, track)
    export(chosen, folder)
    print_written(folder, [one.name for one in chosen], as_json)


@commands.command("replay")
def replay_tasks(
    task: TasksOption = None,
    track: TrackOption = None,
    catalog: CatalogOption = None,
    data: Annotated[
        Path | None, typer.Option(help="A folder of source files to use, as WWB_DATA does.")
    ] = None,
    function: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="The function of a task you built.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Keep the new tables in this folder, and resume from it.")
    ] = None,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the workflows again, and fail if a table, a metric or an equivalence does not hold.

    A utility may be off by 1e-9, or by 3e-3 in unscaled classification and unfiltered beats.
    """
    from wwblab._user_code import load_callable
    from wwblab.catalog import load_catalog, replay
    from wwblab.catalog._describe import describe_replay

    chosen = load_catalog(catalog).select(task, track)
    with redirect_stdout(sys.stderr):  # a user's function may print
        score = None if function is None else load_callable(function)
        results = replay(chosen, data=data, function=score, out=out, jobs=jobs, scheduler=scheduler)
    report = describe_replay(results)
    if as_json:
        print_json(report)
    else:
        print_table(
            ["task", "table off by", "metrics differ by", "equivalent pairs", "result"],
            (
                [
                    name,
                    *(
                        "" if x is None else f"{x:.1e}"
                        for x in (r.max_difference, r.metric_difference)
                    ),
                    r.equivalent_pairs,
                    "FAILED" if r.problems else "ok",
                ]
                for name, r in results.items()
            ),
        )
    for result in results.values():
        if result.problems:
            first, *others = result.problems
            more = f" (and {len(others)} more)" if others else ""
            print(f"error: {first}{more}", file=sys.stderr)
    raise typer.Exit(0 if report["ok"] else 1)


@commands.command("generate")
def generate_tasks(
    folder: FolderArgument,
    seed: Annotated[int, typer.Option(help="Whoever knows it can make the same tasks.")],
    count: Annotated[int, typer.Option(help="How many tasks to make.")] = 14,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make private tasks from real data, with new splits, noise, settings and factor order."""
    from wwblab.catalog import generate

    made = generate(folder, seed, count, jobs=jobs, scheduler=scheduler)
    print_written(folder, list(made), as_json)
