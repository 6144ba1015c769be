"""`Findings` as an HTML page, and as a fragment for a notebook, which styles it itself."""

import base64

from wwblab._pages import Table, numbers, render, words
from wwblab.studies.inference.findings import CONVENTION, Findings
from wwblab.studies.schema import Schema
from wwblab.studies.views.effect_tables import is_stepwise
from wwblab.studies.views.lead import headline, lead
from wwblab.studies.views.outline import BRIEF, FULL, outline
from wwblab.studies.views.plots import plots
from wwblab.studies.views.roles import schema_table
from wwblab.studies.views.rounding import titled
from wwblab.studies.views.setting_tables import setting_columns

_PACKAGE = "wwblab.studies.views"
_LATEST_RUNS = 10


def page(analysis: Findings) -> str:
    charts = plots(analysis)  # Each stands beside the section of its name.
    if not is_stepwise(analysis):
        charts |= {"best": charts["progress"], "method": charts["predictions"]}
    if not analysis.interactions:
        del charts["interactions"]
    return render(
        _PACKAGE,
        "study.html",
        title=titled(analysis),
        headline=headline(analysis),
        lead=lead(analysis, factors=3),
        settled=not analysis.more_runs_needed,
        sections=outline(analysis, FULL),
        charts=charts,
        convention="" if is_stepwise(analysis) else CONVENTION,
    )


def analysis_html(analysis: Findings) -> str:
    groups = [lead(analysis, 3), *(x.parts for x in outline(analysis, BRIEF._replace(width=130)))]
    # As an image, the figure's styles cannot reach the rest of the notebook.
    image = base64.b64encode(plots(analysis)["importance"].svg().encode(errors="replace")).decode()
    return render(_PACKAGE, "notebook.html", lead=headline(analysis), groups=groups, image=image)


def study_html(schema: Schema, status: str) -> str:
    """Show a study's factors and its latest runs under ``status``. No model is fitted."""
    parts, latest = [schema_table(schema)], slice(-_LATEST_RUNS, None)
    if len(schema.runs):
        settings = [schema.space.setting(run) for run in schema.runs[latest].tolist()]
        columns = [words("run", "Run", schema.rows[latest])]
        columns.append(words("status", "Status", schema.statuses[latest]))
        columns += setting_columns(schema.space, settings)
        for response in schema.responses:
            values = (value if value == value else None for value in response.values[latest])
            columns.append(numbers(response.name, response.name, values, "{:.6g}".format))
        parts.append(Table("The latest runs.", columns))
    return render(_PACKAGE, "notebook.html", lead=status, groups=[parts], image="")
