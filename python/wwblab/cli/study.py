"""``wwb suggest`` and ``wwb run``."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wwblab.cli._shared import HtmlOption, JobsOption, JsonOption, print_json
from wwblab.cli._study_options import (
    DecimalOption,
    EncodingOption,
    FactorsOption,
    FileArgument,
    InvalidOption,
    LevelsOption,
    MethodOption,
    MinimizeOption,
    ResponseOption,
    RulesOption,
    SeedOption,
    SheetOption,
    check_page,
    report,
    show,
    stated,
)

app = typer.Typer()


@app.command()
def suggest(
    file: FileArgument,
    response: ResponseOption,
    count: Annotated[int, typer.Option("--count", min=1, help="How many runs.")] = 1,
    factors: FactorsOption = None,
    factor: LevelsOption = None,
    minimize: MinimizeOption = False,
    invalid: InvalidOption = None,
    inactive_unless: RulesOption = None,
    method: MethodOption = "structured",
    seed: SeedOption = 0,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    sheet: SheetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the next runs as rows to fill in. With the factors given, FILE need not exist yet."""
    from wwblab.studies.factors import factor_of
    from wwblab.studies.reading.options import parse_columns
    from wwblab.studies.reading.results import read_results
    from wwblab.studies.reading.stated import Stated
    from wwblab.studies.running import suggest as suggesting
    from wwblab.studies.running.resume import sheet_to_continue

    names, levels = parse_columns(factors, factor or ())
    table = sheet_to_continue(file, response, names or list(levels), encoding, sheet)
    options = stated(minimize, invalid, inactive_unless)
    given = {name: factor_of(name, listed) for name, listed in levels.items()}
    results = read_results(
        table, Stated({response: None}, factors=names, levels=given, decimal=decimal, **options)
    )
    suggestion = suggesting.suggest(results, count, method, seed)
    for note in suggestion.notes:
        report(note)
    if as_json:
        print_json({"factors": results.schema.space.names, "runs": suggestion.runs})
    else:
        # These rows are appended to the file, so they are in its encoding, not the terminal's.
        typer.echo(suggestion.text.encode(encoding or "utf-8"), nl=False)


class _SeveralFactors(TyperCommand):
    """Read ``--factor a b -- COMMAND`` as ``--factor a --factor b -- COMMAND``."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else 0
        spread: list[str] = []
        for word in args[:end]:
            if spread[-2:-1] == ["--factor"] and not word.startswith("-"):
                spread.append("--factor")
            spread.append(word)
        return super().parse_args(ctx, spread + args[end:])


@app.command(cls=_SeveralFactors)
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Your program.")],
    factor: Annotated[
        list[str],
        typer.Option("--factor", metavar="NAME...", help="NAME for 0 and 1, or NAME=OFF,ON."),
    ],
    budget: Annotated[int, typer.Option("--budget", min=2, help="How many values to collect.")],
    results: Annotated[
        Path, typer.Option("--results", help="The file to append to, and to resume from.")
    ] = Path("results.csv"),
    response: ResponseOption = "score",
    pattern: Annotated[
        str | None, typer.Option("--pattern", help="A regular expression that finds the score.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option("--timeout", help="Seconds after which a run is ended.")
    ] = None,
    jobs: JobsOption = 1,
    minimize: MinimizeOption = False,
    invalid: InvalidOption = None,
    inactive_unless: RulesOption = None,
    method: MethodOption = "structured",
    seed: SeedOption = 0,
    html: HtmlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run your program once for each chosen combination, then analyse its scores.

    In COMMAND, {NAME} becomes a factor's level and {mask} a string such as 0110. They are also in
    the environment, as WWB_NAME and WWB_MASK. No shell is involved. The score is the last line of
    output that is a number, or that holds "score: NUMBER". A last line "impossible" marks a
    combination that can never be run.
    """
    from wwblab.studies.reading.options import parse_factor
    from wwblab.studies.running.automate import automate

    check_page(html, results)
    analysis = automate(
        command,
        [parse_factor(text) for text in factor],
        budget,
        results,
        response=response,
        jobs=jobs,
        timeout=timeout,
        pattern=pattern,
        report=report,
        method=method,
        **stated(minimize, invalid, inactive_unless),
        seed=seed,
    )
    show(analysis, html, as_json)
