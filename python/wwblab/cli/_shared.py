"""Options and output that mean the same in every command."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

CatalogOption = Annotated[
    Path | None, typer.Option("--catalog", help="A catalog folder, instead of the built-in one.")
]
TasksOption = Annotated[
    list[str] | None, typer.Option("--task", help="A task's name. Repeat it for several.")
]
TrackOption = Annotated[
    list[str] | None, typer.Option("--track", help="four, paired, added or custom. Repeatable.")
]
BudgetsOption = Annotated[
    list[int] | None, typer.Option("--budget", help="Runs beyond the two anchors. Repeatable.")
]
JobsOption = Annotated[int, typer.Option("--jobs", min=1, max=1024, help="Jobs to run at once.")]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", help="Run on the Dask cluster at this address.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", help="Write a self-contained page.")]


def print_json(document: Any) -> None:
    """Print the one document of ``--json``."""
    print(json.dumps(document, indent=1, allow_nan=False))


def line_width() -> int:
    """Return the characters in a line of output. A file or a pipe takes long ones."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 400


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print rows of ready cells."""
    from wwblab._pages import Column, Table, to_text

    listed = list(rows)
    columns = [Column(text, [str(row[i]) for row in listed]) for i, text in enumerate(headings)]
    print(to_text(Table("", columns, title=title), line_width()))
