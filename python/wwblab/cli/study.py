"""``wwb suggest`` and ``wwb run``."""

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
    RequireOption,
    ResponsesOption,
    RulesOption,
    SeveralFactors,
    SheetOption,
    report,
)
from wwblab.cli._study_output import ExportOption, FullOption, check_outputs, show, write_outputs

if TYPE_CHECKING:
    from wwblab.studies.factors import Setting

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
FixOption = Annotated[
    list[str] | None,
    typer.Option("--fix", metavar="A=1,B=0", help="Hold these factors, for this call only."),
]
WasOption = Annotated[
    list[str] | None,
    typer.Option(
        "--was", metavar="A=1", help="The level that a new factor had in the runs so far."
    ),
]


@app.command(cls=SeveralFactors)
def suggest(
    context: typer.Context,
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
    require: RequireOption = None,
    fix: FixOption = None,
    was: WasOption = None,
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
    from wwblab.studies.running import suggest as suggesting
    from wwblab.studies.running.automate import analysis_for
    from wwblab.studies.running.prepare import open_for_plan

    check_outputs(html, export, file)
    # After >>, the rows are added under the file's lock instead of being printed.
    appended = suggesting.is_standard_output(file) and not as_json
    store = open_for_plan(file, _options(context.params), appended)
    batch, notes = suggesting.suggest(store, count, _setting(fix), appended)
    rows = b"" if as_json or appended else suggesting.as_rows(store, batch)
    if html or export:
        write_outputs(analysis_for(store), html, export)
    for note in notes:
        report(note)
    if as_json:
        print_json(suggesting.as_document(store, batch))
    else:
        typer.echo(rows, nl=False)


@app.command(cls=SeveralFactors)
def run(
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Your program.")],
    budget: Annotated[
        int | None, typer.Option("--budget", min=2, help="How many settings the file is to hold.")
    ] = None,
    max_time: Annotated[
        str | None, typer.Option("--max-time", help="Start no run after this long: 90, 30min, 2h.")
    ] = None,
    factor: Annotated[
        list[str] | None,
        typer.Option("--factor", metavar="NAME...", help="NAME, NAME=A,B,... or NAME=1..8[:log]"),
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
        bool,
        typer.Option(
            "--time", help="Measure seconds, and any response cpu_seconds or peak_memory."
        ),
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
    same_command: Annotated[
        bool, typer.Option("--same-command", help="COMMAND has changed, and its values compare.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the commands. Run and write nothing.")
    ] = False,
    minimize: MinimizeOption = None,
    invalid: InvalidOption = None,
    inactive_unless: RulesOption = None,
    require: RequireOption = None,
    fix: FixOption = None,
    was: WasOption = None,
    method: MethodOption = None,
    seed: SeedOption = None,
    html: HtmlOption = None,
    export: ExportOption = None,
    as_json: JsonOption = False,
    full: FullOption = False,
) -> None:
    """Run your program with each chosen setting, then analyse its scores.

    In COMMAND, {NAME} becomes a factor's level, {seed} the repeat's seed, {run} the run's number,
    {dir} a folder of its own and {mask} a string such as 0110. They are also in the environment, as
    WWB_NAME and so on. No shell is involved. The score is the last "score: NUMBER" of the output,
    or else its last line that is a number; --response gives other names. A last line "impossible"
    marks a combination that can never be run.
    """
    from wwblab.studies.running.automate import Campaign
    from wwblab.studies.running.prepare import open_for_run, seconds_in, split_build
    from wwblab.studies.store.changes import given

    if budget is None and max_time is None:
        raise ValueError("say when to stop: --budget SETTINGS, --max-time DURATION, or both")
    check_outputs(html, export, results)
    options = _options(context.params)
    options["program"] = given(
        command=tuple(command),
        build=None if build is None else split_build(build),
        pattern=pattern and tuple(pattern),
        time=("yes",) if timed else None,
        warmup=None if warmup is None else (str(warmup),) * bool(warmup),
    )
    seconds, fixed = None if max_time is None else seconds_in(max_time), _setting(fix)
    store, program = open_for_run(results, options, timeout, same_command, dry_run)
    for warning in program.warnings(jobs):
        report(f"warning: {warning}")
    campaign = Campaign(
        store, program, budget, seconds=seconds, fixed=fixed, max_repeats=max_repeats, report=report
    )
    if not dry_run:
        if (analysis := campaign.make(jobs)) is not None:
            show(analysis, html, export, as_json, full)
        elif as_json:
            print_json(None)
        return
    lines = campaign.planned()
    report("Nothing was run. In earnest, each value steers the choice of the later settings.")
    if as_json:
        print_json({"commands": lines})
    else:
        typer.echo("".join(printable(line) + "\n" for line in lines), nl=False)


def _options(typed: dict[str, Any]) -> dict[str, Any]:
    """Return what the command line states of the study, and of how its file is read."""
    from wwblab.studies.factors import factor_of
    from wwblab.studies.reading import options
    from wwblab.studies.store.changes import given

    kinds = typed["ordered"] or (), typed["categorical"] or ()
    names, levels = options.parse_columns(typed.get("factors"), typed["factor"] or (), *kinds)
    plain = "minimize", "goal", "repeats", "method", "seed", "encoding", "decimal", "sheet"
    return given(
        factors=names,
        levels={name: factor_of(name, listed) for name, listed in levels.items()},
        guessed=levels.keys() - {*kinds[0], *kinds[1]},
        responses=options.parse_responses(typed["response"] or (), typed["minimize"]),
        baseline=_setting(typed["baseline"] and [typed["baseline"]]),
        invalid=map(options.parse_setting, typed["invalid"] or ()),
        inactive_unless=options.parse_rules(typed["inactive_unless"] or ()),
        require=filter(None, typed["require"]) if typed["require"] else None,
        was=_setting(typed["was"]),
        **{name: typed.get(name) for name in plain},
    )


def _setting(texts: list[str] | None) -> "Setting | None":
    from wwblab.studies.reading.options import parse_setting

    return parse_setting(",".join(texts)) if texts else None
