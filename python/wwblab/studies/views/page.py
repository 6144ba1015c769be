"""`Findings` as one HTML page."""

from wwblab._pages import INK, chart, render
from wwblab.studies.factors import label
from wwblab.studies.inference.findings import CONVENTION, Findings
from wwblab.studies.views.plots import LOWERS, RAISES, plots
from wwblab.studies.views.summary import Words

_DESCRIPTIONS = {
    "effects": "Each factor's effect in every background",
    "interactions": "Map of the interactions between pairs of factors",
    "predictions": "Held-out predictions against measured values",
}


def page(analysis: Findings) -> str:
    return render(
        "wwblab.studies.views",
        "study.html",
        analysis=analysis,
        words=Words(analysis),
        label=label,
        convention=CONVENTION,
        charts={
            name: chart(plot.draw, _DESCRIPTIONS[name], plot.size)
            for name, plot in plots(analysis).items()
        },
        legend=[("raises it", RAISES), ("lowers it", LOWERS), ("main effect and interval", INK)],
    )
