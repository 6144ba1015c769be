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
    charts |= {"best": charts["progress"], "method": charts["predictions"]}
    if not analysis.interactions:
        del charts["interactions"]
    if is_stepwise(analysis):
        del charts["best"], charts["method"]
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
