"""Options and output that mean the same in every command."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from wwblab._text import printable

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


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Print rows with no cell cut short and no user text read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def plain(cell: object) -> Text:
        return Text(printable(cell))

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        table.add_column(plain(column), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console()
    if not console.is_terminal:
        console.width = 400
    if title:
        console.print(plain(title), style="bold")
    console.print(table)
