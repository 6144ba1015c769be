"""``wwb analyze``."""

from typing import Annotated

import typer

from wwblab.cli._shared import HtmlOption, JsonOption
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
    SeedOption,
    SeveralFactors,
    SheetOption,
    stated,
)
from wwblab.cli._study_output import ExportOption, check_outputs, show

BlockOption = Annotated[
    list[str] | None,
    typer.Option("--block", metavar="COLUMN", help="A seed, day or whole plot. Repeatable."),
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="COLUMN=VALUE", help="Keep only these rows. Repeatable."),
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

app = typer.Typer()


@app.command(cls=SeveralFactors)
def analyze(
    file: FileArgument,
    response: ResponsesOption = None,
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
    ordered: OrderedOption = None,
    categorical: CategoricalOption = None,
    block: BlockOption = None,
    where: WhereOption = None,
    replicates: ReplicatesOption = None,
    sd: SdOption = None,
    n: CountOption = None,
    log: LogOption = False,
    baseline: BaselineOption = None,
    export: ExportOption = None,
) -> None:
    """Say what each factor did in a file of results."""
    from wwblab import studies
    from wwblab.studies.reading.options import (
        parse_columns,
        parse_responses,
        parse_setting,
        parse_where,
    )

    check_outputs(html, export, file)
    names, levels = parse_columns(factors, factor or (), ordered or (), categorical or ())
    responses = parse_responses(response or (), minimize)
    lower = {name: is_lower for name, is_lower in responses.items() if is_lower is not None}
    options = stated(minimize, invalid, inactive_unless)
    options["minimize"] = lower or minimize
    analysis = studies.analyze(
        file,
        list(responses),
        names,
        levels=levels,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        **options,
        seed=seed,
        blocks=block or (),
        where=parse_where(where or ()),
        replicates=[name.strip() for name in replicates.split(",")] if replicates else (),
        sd=sd,
        n=n,
        log=log,
        baseline=parse_setting(baseline) if baseline else None,
    )
    show(analysis, html, export, as_json)
