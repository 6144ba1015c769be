"""``wwb analyze``, ``wwb suggest`` and ``wwb run``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from wwblab._text import printable
from wwblab.cli._shared import HtmlOption, JobsOption, JsonOption, print_json

if TYPE_CHECKING:
    from wwblab.studies import Analysis

app = typer.Typer()

FileArgument = Annotated[Path, typer.Argument(help="Results: CSV, other text, or xlsx.")]
ResponseOption = Annotated[str, typer.Option("--response", help="The column that was measured.")]
FactorsOption = Annotated[
    str | None,
    typer.Option("--factors", metavar="A,B,...", help="Default: every two-level or mask column."),
]
LevelsOption = Annotated[
    list[str] | None,
    typer.Option("--factor", metavar="NAME=OFF,ON", help="A column's two levels. Repeatable."),
]
MinimizeOption = Annotated[bool, typer.Option("--minimize", help="Lower values are better.")]
InvalidOption = Annotated[
    list[str] | None,
    typer.Option("--invalid", metavar="A=1,B=1", help="Levels that cannot be run. Repeatable."),
]
RulesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--inactive-unless", metavar="A:B=1", help="A does nothing unless B is 1. Repeatable."
    ),
]
MethodOption = Annotated[str, typer.Option("--method", help="How the runs are chosen.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="The same seed, the same answer.")]
EncodingOption = Annotated[
    str | None, typer.Option("--encoding", help="Such as cp1252 or utf-16. Default: UTF-8.")
]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", help="The decimal mark, where 1,250 could be either.")
]
SheetOption = Annotated[str | None, typer.Option("--sheet", help="The sheet of a workbook.")]


@app.command()
def analyze(
    file: FileArgument,
    response: ResponseOption,
    factors: FactorsOption = None,
    factor: LevelsOption = None,
    minimize: MinimizeOption = False,
    invalid: InvalidOption = None,
    inactive_unless: RulesOption = None,
    seed: SeedOption = 0,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    sheet: SheetOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what each factor did in a file of results."""
    from wwblab import studies
    from wwblab.studies._options import parse_columns

    _check_page(html, file)
    names, levels = parse_columns(factors, factor or ())
    analysis = studies.analyze(
        file,
        response,
        names,
        levels=levels,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        **_study_options(minimize, invalid, inactive_unless, seed),
    )
    _show(analysis, html, as_json)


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
    from wwblab.studies import _tables
    from wwblab.studies._options import parse_columns
    from wwblab.studies._results import read_results

    names, levels = parse_columns(factors, factor or ())
    table = _tables.sheet_to_continue(file, response, names or list(levels), encoding, sheet)
    results = read_results(table, response, names, levels, decimal)
    options = _study_options(minimize, invalid, inactive_unless, seed)
    suggestion = _tables.suggest(results, count, method=method, **options)
    for note in suggestion.notes:
        _report(note)
    if as_json:
        print_json({"factors": [f.name for f in results.factors], "runs": suggestion.runs})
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
    from wwblab.studies._automate import automate
    from wwblab.studies._options import parse_factor

    _check_page(html, results)
    analysis = automate(
        command,
        [parse_factor(text) for text in factor],
        budget,
        results,
        response=response,
        jobs=jobs,
        timeout=timeout,
        pattern=pattern,
        report=_report,
        method=method,
        **_study_options(minimize, invalid, inactive_unless, seed),
    )
    _show(analysis, html, as_json)


def _study_options(
    minimize: bool, invalid: list[str] | None, rules: list[str] | None, seed: int
) -> dict[str, Any]:
    from wwblab.studies._options import parse_rules, parse_setting

    return {
        "minimize": minimize,
        "invalid": [parse_setting(text) for text in invalid or ()],
        "inactive_unless": parse_rules(rules or ()),
        "seed": seed,
    }


def _check_page(html: Path | None, results: Path) -> None:
    if html is not None and html.resolve() == results.resolve():
        raise ValueError(f"--html {html} would overwrite the results")


def _report(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _show(analysis: "Analysis", html: Path | None, as_json: bool) -> None:
    if html is not None:
        analysis.write_html(html)
        _report(f"wrote {html}")
    if as_json:
        print_json(analysis.as_dict())
    else:
        typer.echo(str(analysis))
