"""``wwb suggest`` and ``wwb run``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from wwblab._text import printable
from wwblab.cli import _study_options as shared
from wwblab.cli._shared import HtmlOption, JobsOption, JsonOption, print_json
from wwblab.cli._study_options import report
from wwblab.cli._study_output import ExportOption, FullOption, check_outputs, show, write_outputs

app = typer.Typer()

# These have no default here, since a results file remembers them.
Goal = Annotated[str | None, Option(metavar="effects|best", help="The aim. Default: effects.")]
Repeats = Annotated[int | None, Option(min=1, max=1000, help="Runs of each setting, with seeds.")]
Method = Annotated[str | None, Option(help="How the runs are chosen. Default: structured.")]
Seed = Annotated[int | None, Option(min=0, help="The same seed, the same choices. Default: 0.")]
Fix = Annotated[list[str] | None, Option(metavar="A=1,B=0", help="Hold these, for this call only.")]
Was = Annotated[list[str] | None, Option(metavar="A=1", help="A new factor's level in old runs.")]


@app.command(cls=shared.SeveralFactors)
def suggest(
    context: typer.Context,
    file: shared.FileArgument,
    response: shared.ResponsesOption = None,
    count: Annotated[int, Option(min=1, help="How many settings.")] = 1,
    factors: shared.FactorsOption = None,
    factor: shared.LevelsOption = None,
    ordered: shared.OrderedOption = None,
    categorical: shared.CategoricalOption = None,
    goal: Goal = None,
    repeats: Repeats = None,
    baseline: shared.BaselineOption = None,
    minimize: shared.MinimizeOption = None,
    invalid: shared.InvalidOption = None,
    inactive_unless: shared.RulesOption = None,
    require: shared.RequireOption = None,
    fix: Fix = None,
    was: Was = None,
    method: Method = None,
    seed: Seed = None,
    encoding: shared.EncodingOption = None,
    decimal: shared.DecimalOption = None,
    sheet: shared.SheetOption = None,
    html: HtmlOption = None,
    export: ExportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the next runs as rows to fill in. With the factors given, FILE need not exist yet.

    A file that starts with these rows remembers the options: "wwb suggest FILE >> FILE" goes on.
    --html and --export write the analysis of the runs so far.
    """
    from wwblab.studies.running import arguments, automate, prepare
    from wwblab.studies.running import suggest as suggesting

    check_outputs(html, export, file)
    # After >>, the rows are added under the file's lock instead of being printed.
    appended = suggesting.is_standard_output(file) and not as_json
    store = prepare.open_for_plan(file, arguments.options_in(context.params), appended)
    batch, notes = suggesting.suggest(store, count, arguments.setting_in(fix), appended)
    rows = b"" if as_json or appended else suggesting.as_rows(store, batch)
    if html or export:
        write_outputs(automate.analysis_for(store), html, export)
    for note in notes:
        report(note)
    if as_json:
        print_json(suggesting.as_document(store, batch))
    else:
        typer.echo(rows, nl=False)


@app.command(cls=shared.SeveralFactors)
def run(
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Your program.")],
    budget: Annotated[int | None, Option(min=2, help="The settings wanted in the file.")] = None,
    max_time: Annotated[str | None, Option(help="Start no run after, say, 30min or 2h.")] = None,
    factor: Annotated[
        list[str] | None, Option(metavar="NAME...", help="NAME, NAME=A,B,... or NAME=1..8[:log]")
    ] = None,
    ordered: shared.OrderedOption = None,
    categorical: shared.CategoricalOption = None,
    results: Annotated[Path, Option(help="The file to resume and add to.")] = Path("results.csv"),
    response: shared.ResponsesOption = None,
    pattern: Annotated[
        list[str] | None, Option(help="A regular expression that finds a response. One for each.")
    ] = None,
    goal: Goal = None,
    repeats: Repeats = None,
    max_repeats: Annotated[
        int, Option(min=1, max=1000, help="Repeat up to this while the verdict asks.")
    ] = 1,
    baseline: shared.BaselineOption = None,
    timed: Annotated[
        bool, Option("--time", help="Measure seconds, and any response cpu_seconds or peak_memory.")
    ] = False,
    build: Annotated[str | None, Option(help="An untimed command before each run.")] = None,
    warmup: Annotated[int | None, Option(min=0, max=1000, help="Untimed runs before each.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds after which a program is ended.")] = None,
    jobs: JobsOption = 1,
    same_command: Annotated[
        bool, Option("--same-command", help="COMMAND has changed, and its values compare.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the commands. Run and write nothing.")
    ] = False,
    minimize: shared.MinimizeOption = None,
    invalid: shared.InvalidOption = None,
    inactive_unless: shared.RulesOption = None,
    require: shared.RequireOption = None,
    fix: Fix = None,
    was: Was = None,
    method: Method = None,
    seed: Seed = None,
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
    from wwblab.studies.running import arguments, automate, prepare

    if budget is None and max_time is None:
        raise ValueError("say when to stop: --budget SETTINGS, --max-time DURATION, or both")
    check_outputs(html, export, results)
    options = arguments.options_in(context.params)
    seconds, fixed = arguments.seconds_in(max_time), arguments.setting_in(fix)
    store, program = prepare.open_for_run(results, options, same_command, dry_run)
    for warning in program.warnings(jobs):
        report(f"warning: {warning}")
    campaign = automate.Campaign(
        store, program, options, budget, seconds, fixed, max_repeats, report
    )
    if dry_run:
        lines = campaign.planned()
        report("Nothing was run. In earnest, each value steers the choice of the later settings.")
        if as_json:
            print_json({"commands": lines})
        else:
            typer.echo("".join(printable(line) + "\n" for line in lines), nl=False)
    elif (analysis := campaign.make(jobs)) is not None:
        show(analysis, html, export, as_json, full)
    elif as_json:
        print_json(None)
