"""``wwb report`` and ``wwb compare``."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wwblab._text import printable
from wwblab.cli._shared import (
    CatalogOption,
    HtmlOption,
    JsonOption,
    TasksOption,
    TrackOption,
    line_width,
    print_json,
)

if TYPE_CHECKING:
    import pandas as pd

    from wwblab._pages import Table
    from wwblab.reports import Report

app = typer.Typer()

PathsArgument = Annotated[
    list[Path],
    typer.Argument(help="Sweep folders, agent records or their folders, and recorded results."),
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seeds the bootstrap.")]
BudgetsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--budget", metavar="B", help="A number of runs, or a share such as 25%. Repeatable."
    ),
]
MeasureOption = Annotated[
    str | None,
    typer.Option(
        help="A sweep's column, such as coverage. Default: recovery, or a search's regret."
    ),
]
_FIGURES_HELP = "Write the measure against budget (SVG, PDF) and the comparisons (LaTeX)."
_AGAINST_HELP = "The LaTeX table compares all with this one; the best by default."
_TRANSCRIPTS_HELP = "Without transcripts, the page is fit to publish."
SHOWN_NOTES = 40


@app.command()
def report(
    paths: PathsArgument,
    catalog: CatalogOption = None,
    tasks: TasksOption = None,
    tracks: TrackOption = None,
    budgets: BudgetsOption = None,
    threshold: Annotated[float, typer.Option(help="The recovery that counts as a pass.")] = 0.5,
    seed: SeedOption = 0,
    measure: MeasureOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help=_FIGURES_HELP)] = None,
    against: Annotated[str | None, typer.Option(help=_AGAINST_HELP)] = None,
    transcripts: Annotated[bool, typer.Option(help=_TRANSCRIPTS_HELP)] = True,
) -> None:
    """Rank methods and agents, audit the agents' records, and draw a paper's figure and table."""
    from wwblab import reports

    if against is not None and figures is None:
        raise ValueError("--against sets the table that --figures writes: give --figures DIR too")
    result = reports.report(
        paths,
        catalog=catalog,
        tasks=tasks,
        tracks=tracks,
        budgets=budgets,
        threshold=threshold,
        rng=seed,
        measure=measure,
    )
    if figures:
        written = result.write_figures(figures, against)
        print(printable(f"wrote {', '.join(map(str, written))}"), file=sys.stderr)
    if html:
        result.write_html(html, transcripts)
    if as_json:
        print_json(result.as_dict())
    else:
        _print_report(result)
    _print_notes(result.notes, as_json)


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="A contestant, as the leaderboard names it.")],
    b: Annotated[str, typer.Argument(help="Another, or a method to run against an agent.")],
    paths: PathsArgument,
    catalog: CatalogOption = None,
    tasks: TasksOption = None,
    tracks: TrackOption = None,
    budgets: BudgetsOption = None,
    seed: SeedOption = 0,
    measure: MeasureOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test the paired difference between two contestants."""
    from wwblab import reports
    from wwblab.reports.views import tables

    result = reports.compare(
        a,
        b,
        paths,
        catalog=catalog,
        tasks=tasks,
        tracks=tracks,
        budgets=budgets,
        rng=seed,
        measure=measure,
    )
    if as_json:
        print_json(result.as_dict())
    else:
        for row in result.summary.to_dict("records"):
            sources = result.sources[result.sources["board"] == row["board"]]
            _print(*tables.comparison(row, sources))
    _print_notes(result.notes, as_json)


def _print_report(result: Report) -> None:
    from wwblab.reports.inputs.measures import Measure
    from wwblab.reports.views import tables

    measure = Measure(result.measure)
    for board, rows in result.leaderboard.groupby("board", sort=False):
        _print(tables.leaderboard(rows, result.threshold, measure))
        tracks = result.tracks[result.tracks["board"] == board]
        _print(*tables.by_track(tracks, rows["contestant"], measure))
    _print(*tables.audit(result.audit))
    for card in result.validity.to_dict("records"):
        print(printable("Validity card: {contestant} at budget {budget}".format(**card)))
        for line in (f"Measures: {card['verdict']}. {card['because']}", *card["findings"]):
            print(f"  {line}")
        print()


def _print(*shown: Table) -> None:
    from wwblab._pages import to_text

    for table in shown:
        for part in table.split(line_width()):
            print(to_text(part, line_width()), end="\n\n")


def _print_notes(notes: pd.DataFrame, as_json: bool) -> None:
    """Print notes last, where they are seen. Beside JSON they are warnings."""
    stream = sys.stderr if as_json else sys.stdout
    for kind, rows in notes.groupby("kind", sort=False):
        for note in rows.head(SHOWN_NOTES).itertuples():
            print(printable(f"{kind}: {note.subject}: {note.reason}"), file=stream)
        if len(rows) > SHOWN_NOTES:
            print(f"{kind}: {len(rows) - SHOWN_NOTES:,} more, which --json lists", file=stream)
