"""How ``wwb analyze``, ``wwb suggest`` and ``wwb run`` give out an analysis."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wwblab.cli._shared import print_json
from wwblab.cli._study_options import report

if TYPE_CHECKING:
    from wwblab.studies import Analysis

ExportOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--export",
        metavar="PATH",
        help="Write a table or a figure, such as top.tex, levels.md, effects.csv or effects.pdf; "
        "or, to a folder, all of them. Repeatable.",
    ),
]
FullOption = Annotated[
    bool, typer.Option("--full", help="Print every section of the analysis, and not its summary.")
]


def check_outputs(html: Path | None, export: Sequence[Path] | None, results: Path) -> None:
    """Refuse, before any work is done, a name that means nothing or that the results have."""
    from wwblab.studies.views.export import would_replace

    if html is not None and html.resolve() == results.resolve():
        raise ValueError(f"--html {html} would overwrite the results")
    for path in export or ():
        if would_replace(path, results):
            raise ValueError(f"--export {path} would overwrite the results")


def write_outputs(analysis: "Analysis", html: Path | None, export: Sequence[Path] | None) -> None:
    if html is not None:
        analysis.write_html(html)
        report(f"wrote {html}")
    for path in export or ():
        written = analysis.export(path)
        report(f"wrote {path}" if written == [path] else f"wrote {len(written)} files in {path}")


def show(
    analysis: "Analysis", html: Path | None, export: list[Path] | None, as_json: bool, full: bool
) -> None:
    """Write the files, and print the analysis even if one of them cannot be written."""
    try:
        write_outputs(analysis, html, export)
    finally:
        if as_json:
            print_json(analysis.as_dict())
        else:
            typer.echo(analysis.summary(full))
