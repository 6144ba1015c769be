"""``wwb analyze``."""

from typing import Annotated

import typer

from wwblab.cli import _study_options as shared
from wwblab.cli._shared import HtmlOption, JsonOption
from wwblab.cli._study_output import ExportOption, FullOption, check_outputs, show

BlockOption = Annotated[
    list[str] | None,
    typer.Option("--block", metavar="COLUMN", help="A seed, day or whole plot. Repeatable."),
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="COLUMN=VALUE", help="Keep these rows; also != < <= > >=."),
]
ReplicatesOption = Annotated[
    str | None,
    typer.Option("--replicates", metavar="A,B,...", help="Columns with repeats side by side."),
]
SdOption = Annotated[
    str | None, typer.Option("--sd", metavar="COLUMN", help="Each mean's standard deviation.")
]
CountOption = Annotated[
    str | None, typer.Option("--n", metavar="COLUMN", help="Each mean's repeats, or their number.")
]
LogOption = Annotated[bool, typer.Option("--log", help="Analyse logarithms: effects are ratios.")]
StepsOption = Annotated[
    str | None,
    typer.Option("--steps", metavar="alone|cumulative", help="How rows '+ A', '+ B' are meant."),
]
UnequalOption = Annotated[
    bool, typer.Option("--unequal-lengths", help="Count each run at its end, however long it ran.")
]

app = typer.Typer()


@app.command(cls=shared.SeveralFactors)
def analyze(
    file: shared.FileArgument,
    response: shared.ResponsesOption = None,
    factors: shared.FactorsOption = None,
    factor: shared.LevelsOption = None,
    minimize: shared.MinimizeOption = None,
    invalid: shared.InvalidOption = None,
    inactive_unless: shared.RulesOption = None,
    seed: shared.SeedOption = 0,
    encoding: shared.EncodingOption = None,
    decimal: shared.DecimalOption = None,
    sheet: shared.SheetOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    full: FullOption = False,
    ordered: shared.OrderedOption = None,
    categorical: shared.CategoricalOption = None,
    block: BlockOption = None,
    where: WhereOption = None,
    replicates: ReplicatesOption = None,
    sd: SdOption = None,
    n: CountOption = None,
    log: LogOption = False,
    baseline: shared.BaselineOption = None,
    steps: StepsOption = None,
    unequal_lengths: UnequalOption = False,
    require: shared.RequireOption = None,
    export: ExportOption = None,
) -> None:
    """Say what each factor did in a file of results."""
    from wwblab import studies
    from wwblab.studies.reading.options import (
        parse_columns,
        parse_responses,
        parse_rules,
        parse_setting,
    )

    check_outputs(html, export, file)
    names, levels = parse_columns(factors, factor or (), ordered or (), categorical or ())
    responses = parse_responses(response or (), minimize)
    lower = {name: is_lower for name, is_lower in responses.items() if is_lower is not None}
    analysis = studies.analyze(
        file,
        list(responses),
        names,
        levels=levels,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        minimize=lower or minimize,
        invalid=[parse_setting(text) for text in invalid or ()],
        inactive_unless=parse_rules(inactive_unless or ()),
        seed=seed,
        blocks=block or (),
        where=where,
        replicates=[name.strip() for name in replicates.split(",")] if replicates else (),
        sd=sd,
        n=n,
        log=log,
        baseline=parse_setting(baseline) if baseline else None,
        steps=steps,
        require=require and [text for text in require if text],
        unequal_lengths=unequal_lengths,
    )
    show(analysis, html, export, as_json, full)
