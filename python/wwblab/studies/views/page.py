"""`Findings` as one HTML page."""

from wwblab._pages import render
from wwblab.studies.inference.findings import CONVENTION, Findings
from wwblab.studies.views.effect_tables import is_stepwise
from wwblab.studies.views.outline import FULL, headline, outline, support
from wwblab.studies.views.plots import plots
from wwblab.studies.views.rounding import Rounding, titled


def page(analysis: Findings) -> str:
    charts = plots(analysis)  # Each stands beside the section of its name.
    if not analysis.interactions:
        del charts["interactions"]
    if not is_stepwise(analysis):
        charts["method"] = charts["predictions"]
    return render(
        "wwblab.studies.views",
        "study.html",
        analysis=analysis,
        title=titled(analysis),
        headline=headline(analysis),
        value=Rounding(analysis).value,
        support=support(analysis.best_predicted),
        sections=outline(analysis, FULL),
        charts=charts,
        convention="" if is_stepwise(analysis) else CONVENTION,
    )
