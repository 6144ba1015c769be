"""`Findings` as one HTML page."""

from wwblab._pages import render
from wwblab.studies.inference.findings import CONVENTION, Findings
from wwblab.studies.views.effect_tables import is_stepwise
from wwblab.studies.views.lead import headline, lead
from wwblab.studies.views.outline import FULL, outline
from wwblab.studies.views.plots import plots
from wwblab.studies.views.rounding import titled


def page(analysis: Findings) -> str:
    charts = plots(analysis)  # Each stands beside the section of its name.
    if not is_stepwise(analysis):
        charts |= {"best": charts["progress"], "method": charts["predictions"]}
    if not analysis.interactions:
        del charts["interactions"]
    return render(
        "wwblab.studies.views",
        "study.html",
        title=titled(analysis),
        headline=headline(analysis),
        lead=lead(analysis, factors=3),
        settled=not analysis.more_runs_needed,
        sections=outline(analysis, FULL),
        charts=charts,
        convention="" if is_stepwise(analysis) else CONVENTION,
    )
