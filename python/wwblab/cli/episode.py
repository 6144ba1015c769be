"""``wwb episode``: host one episode from the command line."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wwblab.cli._shared import CatalogOption, print_json

if TYPE_CHECKING:
    from wwblab.catalog import Task

MAX_PREDICTION_BYTES = 64 * 2**20

app = typer.Typer()

EpisodeOption = Annotated[
    Path, typer.Option("--episode", help="The folder of the episode's state.")
]
ReferenceOption = Annotated[Path | None, typer.Option(help="The reference file of the task.")]
TaskOption = Annotated[str | None, typer.Option(help="A task of the catalog, by name.")]

ACTIONS = ("start", "status", "observe", "submit", "score")


@app.command(no_args_is_help=True)
def episode(
    action: Annotated[str, typer.Argument(help=", ".join(ACTIONS), metavar="ACTION")],
    folder: EpisodeOption,
    more_masks: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="MASK")] = None,
    reference: ReferenceOption = None,
    task: TaskOption = None,
    catalog: CatalogOption = None,
    budget: Annotated[int, typer.Option(help="start: credits beyond the two anchors.")] = 8,
    masks: Annotated[
        list[str] | None, typer.Option(help="observe: the batch, as in --masks 0001 0010.")
    ] = None,
    prediction: Annotated[
        Path | None, typer.Option(help="submit: a JSON object from every mask to its value.")
    ] = None,
) -> None:
    """Host an episode: start it, buy measurements, submit a table and score it."""
    from wwblab._files import read_json
    from wwblab.episodes import Episode

    if action not in ACTIONS:
        raise ValueError(f"unknown action {action!r}: use {', '.join(ACTIONS)}")
    if action != "observe" and (masks or more_masks):
        raise ValueError(f"{action} takes no masks, got {(masks or more_masks or [])[0]!r}")
    host = Episode(folder)
    if action == "start":
        print_json(Episode.start(folder, choose_task(reference, task, catalog), budget).status())
    elif action == "observe":
        if not masks:
            raise ValueError("observe needs --masks, as in --masks 0001 0010")
        print_json(host.observe(masks + (more_masks or [])))
    elif action == "submit":
        if prediction is None:
            raise ValueError("submit needs --prediction FILE")
        print_json(host.submit(read_json(prediction, MAX_PREDICTION_BYTES)))
    else:
        print_json(host.status() if action == "status" else host.score())


def choose_task(reference: Path | None, name: str | None, catalog: Path | None) -> "Task":
    """Return the task that ``--reference`` or ``--task`` names."""
    from wwblab.catalog import load_catalog, load_reference

    if reference is not None and name is None:
        return load_reference(reference)
    if name is not None and reference is None:
        return load_catalog(catalog).select([name])[0]
    raise ValueError("to start an episode, give either --reference FILE or --task NAME")
