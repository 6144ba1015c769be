"""``wwb suggest`` and ``wwb run``."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wwblab._text import printable
from wwblab.cli._shared import HtmlOption, JobsOption, JsonOption, print_json
from wwblab.cli._study_options import (
    BaselineOption,
    CategoricalOption,
    DecimalOption,
    EncodingOption,
    FactorsOption,
    FileArgument,
    InvalidOption,
    LevelsOption,
    MinimizeOption,
    OrderedOption,
    ResponsesOption,
    RulesOption,
    SeveralFactors,
    SheetOption,
    report,
)
from wwblab.cli._study_output import ExportOption, check_outputs, show, write_outputs

if TYPE_CHECKING:
    from wwblab.studies.reading.stated import Stated

app = typer.Typer()

# These have no default here, since a results file remembers them.
GoalOption = Annotated[
    str | None,
    typer.Option("--goal", metavar="effects|best", help="What to find out. Default: effects."),
]
RepeatsOption = Annotated[
    int | None,
    typer.Option("--repeats", min=1, max=1000, help="Runs of each setting, each with a seed."),
]
MethodOption = Annotated[
    str | None, typer.Option("--method", help="How the runs are chosen. Default: structured.")
]
SeedOption = Annotated[
    int | None, typer.Option("--seed", min=0, help="The same seed, the same choices. Default: 0.")
]


@app.command(cls=SeveralFactors)
def suggest(
    file: FileArgument,
    response: ResponsesOption = None,
    count: Annotated[int, typer.Option("--count", min=1, help="How many settings.")] = 1,
    factors: FactorsOption = None,
    factor: LevelsOption = None,
    ordered: OrderedOption = None,
    categorical: CategoricalOption = None,
    goal: GoalOption = None,
    repeats: RepeatsOption = None,
    baseline: BaselineOption = None,
    minimize: MinimizeOption = None,
    invalid: InvalidOption = None,
    inactive_unless: RulesOption = None,
    method: MethodOption = None,
    seed: SeedOption = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    sheet: SheetOption = None,
    html: HtmlOption = None,
    export: ExportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the next runs as rows to fill in. With the factors given, FILE need not exist yet.

    A file that starts with these rows remembers the options: "wwb suggest FILE >> FILE" goes on.
    --html and --export write the analysis of the runs so far.
    """
    from wwblab.studies.reading.options import parse_columns
    from wwblab.studies.running import journal
    from wwblab.studies.running import suggest as suggesting
    from wwblab.studies.running.resume import ResultsFile, sheet_of

    check_outputs(html, export, file)
    columns = parse_columns(factors, factor or (), ordered or (), categorical or ())
    stated = _stated(columns, response, minimize, baseline, invalid, inactive_unless, decimal)
    given = _given(goal=goal, repeats=repeats, method=method, seed=seed)
    opened = ResultsFile(file, sheet_of(file, stated, given, encoding, sheet), stated, given)
    suggestion = suggesting.suggest(opened, count, as_rows=not as_json)
    if html or export:
        write_outputs(opened.analysis(), html, export)
    for note in suggestion.notes:
        report(note)
    if as_json:
        print_json({"factors": opened.results.schema.space.names, "runs": suggestion.runs})
    else:
        # These rows are appended to the file, so they are in its encoding, not the terminal's.
        typer.echo(journal.addition(file, suggestion.header, suggestion.rows, encoding), nl=False)


@app.command(cls=SeveralFactors)
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Your program.")],
    budget: Annotated[int, typer.Option("--budget", min=2, help="How many settings to measure.")],
    factor: Annotated[
        list[str] | None,
        typer.Option("--factor", metavar="NAME...", help="NAME for 0 and 1, or NAME=A,B,..."),
    ] = None,
    ordered: OrderedOption = None,
    categorical: CategoricalOption = None,
    results: Annotated[
        Path, typer.Option("--results", help="The file to append to, and to resume from.")
    ] = Path("results.csv"),
    response: ResponsesOption = None,
    pattern: Annotated[
        list[str] | None,
        typer.Option("--pattern", help="A regular expression that finds a response. One for each."),
    ] = None,
    goal: GoalOption = None,
    repeats: RepeatsOption = None,
    max_repeats: Annotated[
        int,
        typer.Option(
            "--max-repeats", min=1, max=1000, help="Repeat up to this while the verdict asks."
        ),
    ] = 1,
    baseline: BaselineOption = None,
    timed: Annotated[
        bool, typer.Option("--time", help="Time COMMAND, and minimise the response 'seconds'.")
    ] = False,
    build: Annotated[
        str | None, typer.Option("--build", help="An untimed command that comes before each run.")
    ] = None,
    warmup: Annotated[
        int | None, typer.Option("--warmup", min=0, max=1000, help="Untimed runs before each run.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option("--timeout", help="Seconds after which a program is ended.")
    ] = None,
    jobs: JobsOption = 1,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the commands. Run and write nothing.")
    ] = False,
    minimize: MinimizeOption = None,
    invalid: InvalidOption = None,
    inactive_unless: RulesOption = None,
    method: MethodOption = None,
    seed: SeedOption = None,
    html: HtmlOption = None,
    export: ExportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run your program with each chosen setting, then analyse its scores.

    In COMMAND, {NAME} becomes a factor's level, {seed} the repeat's seed, {run} the run's number,
    {dir} a folder of its own and {mask} a string such as 0110. They are also in the environment, as
    WWB_NAME and so on. No shell is involved. The score is the last line of output that is a number,
    or that holds "score: NUMBER"; --response gives other names. A last line "impossible" marks a
    combination that can never be run.
    """
    from wwblab.studies.reading.options import parse_columns
    from wwblab.studies.running import journal
    from wwblab.studies.running.automate import Campaign
    from wwblab.studies.running.prepare import file_for_run, split_build

    check_outputs(html, export, results)
    columns = parse_columns(None, factor or (), ordered or (), categorical or ())
    stated = _stated(columns, response, minimize, baseline, invalid, inactive_unless)
    given = _given(goal=goal, repeats=repeats, method=method, seed=seed, warmup=warmup)
    given |= _given(command=command, pattern=pattern, time="yes" if timed else None)
    given |= _given(build=None if build is None else split_build(build))
    with nullcontext() if dry_run else journal.sole_writer(results):
        if not dry_run and (cut := journal.drop_cut_row(results)):
            report(f"The last row of {results} was cut short, so it is run again: {cut[:200]}")
        file = file_for_run(results, stated, given)
        campaign = Campaign(
            file, budget, jobs=jobs, timeout=timeout, max_repeats=max_repeats, report=report
        )
        if not dry_run:
            return show(campaign.run(), html, export, as_json)
    lines = campaign.planned()
    report("Nothing was run. In earnest, each value steers the choice of the later settings.")
    if as_json:
        print_json({"commands": lines})
    else:
        typer.echo("".join(printable(line) + "\n" for line in lines), nl=False)


def _stated(
    columns: tuple[list[str] | None, dict[str, Any]],
    responses: list[str] | None,
    minimize: bool | None,
    baseline: str | None,
    invalid: list[str] | None,
    rules: list[str] | None,
    decimal: str | None = None,
) -> "Stated":
    from wwblab.studies.factors import factor_of
    from wwblab.studies.reading.options import parse_responses, parse_rules, parse_setting
    from wwblab.studies.reading.stated import Stated

    names, levels = columns
    return Stated(
        responses=parse_responses(responses or (), minimize),
        minimize=minimize,
        factors=names,
        levels={name: factor_of(name, given) for name, given in levels.items()},
        baseline=None if baseline is None else parse_setting(baseline),
        invalid=[parse_setting(text) for text in invalid or ()],
        inactive_unless=parse_rules(rules or ()),
        decimal=decimal,
    )


def _given(**options: Any) -> dict[str, tuple[str, ...]]:
    """Spell the options that were given as a results file holds them."""
    return {
        name: tuple(value) if isinstance(value, list | tuple) else (str(value),)
        for name, value in options.items()
        if value is not None
    }
