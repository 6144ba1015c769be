"""``wwb catalog import``, which joins the reader of results files to the catalog."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wwblab.cli._shared import JsonOption, print_json
from wwblab.cli._study_options import (
    DecimalOption,
    EncodingOption,
    MinimizeOption,
    SheetOption,
    report,
)

if TYPE_CHECKING:
    from wwblab.studies.schema import Schema

_RANGE_HELP = "The response's lowest and highest possible value. Default: 0 1, if it fits."


def import_tasks(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files of results.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The catalog folder to add to.")],
    response: Annotated[str, typer.Option(help="The column that was measured.")],
    factors: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Default: as `wwb analyze` finds them.")
    ] = None,
    factor: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="A column's levels, off first. Repeatable."),
    ] = None,
    minimize: MinimizeOption = None,
    score_range: Annotated[
        tuple[float, float] | None, typer.Option("--range", metavar="LOW HIGH", help=_RANGE_HELP)
    ] = None,
    name: Annotated[str | None, typer.Option(help="The task's name. Default: the file's.")] = None,
    family: Annotated[str, typer.Option(help="Summaries weigh families equally.")] = "custom",
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite another task of the same name.")
    ] = False,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    sheet: SheetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a task of each results file, which must hold a complete factorial."""
    from wwblab._importing import add_tasks, task_from
    from wwblab.studies.factors import factor_of
    from wwblab.studies.reading.formats.files import read_sheet
    from wwblab.studies.reading.options import parse_columns
    from wwblab.studies.reading.results import read_results
    from wwblab.studies.reading.stated import Stated

    if name is not None and len(files) > 1:
        raise ValueError("--name names one task: give one file, or let each name its own")
    names, levels = parse_columns(factors, factor or ())
    given = {column: factor_of(column, listed) for column, listed in levels.items()}
    stated = Stated({response: None}, minimize, names, given, decimal=decimal)
    tasks = []
    for file in files:
        table = read_sheet(file, response, encoding, sheet)
        schema = read_results(table, stated).schema
        for remark in _remarks(schema):
            report(f"{file.name}: {remark}")
        try:
            task, summary = task_from(schema, name or file.stem, family, score_range)
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        report(f"{task.name}: {summary}")
        tasks.append(task)
    add_tasks(tasks, folder, replace)
    print_written(folder, [task.name for task in tasks], as_json)


def print_written(folder: Path, names: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"catalog": str(folder), "tasks": names})
    else:
        noun = "task" if len(names) == 1 else "tasks"
        print(f"{len(names)} {noun} in {folder}")


def _remarks(schema: "Schema") -> list[str]:
    """Say what of the file does not reach the task, or reaches it only in a mean."""
    remarks = [*schema.notes, *map(str, schema.set_aside)]
    remarks += [f"The column {name!r} is not used: {why}." for name, why in schema.ignored.items()]
    remarks += [f"Values are averaged over {block.name!r}." for block in schema.blocks]
    if schema.centre.any():
        remarks.append("Centre points are left out.")
    return remarks
