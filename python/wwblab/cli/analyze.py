"""``wwb analyze``."""

import typer

from wwblab.cli._shared import HtmlOption, JsonOption
from wwblab.cli._study_options import (
    DecimalOption,
    EncodingOption,
    FactorsOption,
    FileArgument,
    InvalidOption,
    LevelsOption,
    MinimizeOption,
    ResponseOption,
    RulesOption,
    SeedOption,
    SheetOption,
    check_page,
    show,
    stated,
)

app = typer.Typer()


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
    from wwblab.studies.reading.options import parse_columns

    check_page(html, file)
    names, levels = parse_columns(factors, factor or ())
    analysis = studies.analyze(
        file,
        response,
        names,
        levels=levels,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        **stated(minimize, invalid, inactive_unless),
        seed=seed,
    )
    show(analysis, html, as_json)
