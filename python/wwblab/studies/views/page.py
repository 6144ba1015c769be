"""`Findings` as one HTML page."""

from typing import Any, NamedTuple

from markupsafe import Markup

from wwblab._pages import INK, chart, render
from wwblab._text import printable
from wwblab.studies.inference.findings import CONVENTION, Findings
from wwblab.studies.views.effect_tables import is_stepwise
from wwblab.studies.views.labels import LOWERS, RAISES
from wwblab.studies.views.outline import headline, outline, support
from wwblab.studies.views.pieces import FULL
from wwblab.studies.views.plots import plots
from wwblab.studies.views.rounding import Rounding, titled


class Picture(NamedTuple):
    svg: Markup
    title: str
    caption: str
    legend: list[tuple[str, str]]


def filled(template: str, **context: Any) -> str:
    """Fill a template, whose macros tell the parts of an outline apart by their ``kind``."""
    helpers = {"kind": lambda part: type(part).__name__, "printable": printable}
    return render("wwblab.studies.views", template, **helpers, **context)


def page(analysis: Findings) -> str:
    return filled(
        "study.html",
        analysis=analysis,
        title=titled(analysis),
        headline=headline(analysis),
        tiles=_tiles(analysis),
        sections=outline(analysis, FULL),
        pictures=_pictures(analysis),
        convention="" if is_stepwise(analysis) else CONVENTION,
    )


def _tiles(analysis: Findings) -> list[tuple[str, str]]:
    rounding, predicted = Rounding(analysis), analysis.best_predicted
    tiles = [
        (rounding.value(analysis.best_measured.value), "best measured"),
        (rounding.value(predicted.value), f"best predicted, {support(predicted)}"),
    ]
    if analysis.baseline:
        tiles.append((rounding.value(analysis.baseline.estimate), "baseline"))
    if "reversals" not in analysis.not_estimated:
        sure = sum(found.beyond_noise for found in analysis.reversals)
        tiles.append((f"{sure} of {len(analysis.levels)}", "factors clearly reverse sign"))
    return tiles


def _pictures(analysis: Findings) -> dict[str, Picture]:
    """Return the figure that stands beside each section."""
    dots = "A dot is the effect in one background: one setting of the other factors."
    legend = [("raises it", RAISES), ("lowers it", LOWERS), ("average and interval", INK)]
    if any(len(levels) > 2 for levels in analysis.levels.values()):
        dots += " Each factor shows its largest change from its first level."
    texts = {
        "levels": ("levels", "The mean at each level", "A line joins levels that are in order."),
        "tradeoffs": ("tradeoffs", "The unbeaten settings", "The numbers are those of the table."),
    }
    if is_stepwise(analysis):
        texts["effects"] = ("effects", "Each difference", "Each holds in one background only.")
    else:
        texts["effects"] = ("effects", "Each factor across backgrounds", dots)
        texts["predictions"] = ("method", "Predicted against measured", "")
    if analysis.interactions:
        texts["interactions"] = (
            "interactions",
            "Interaction map",
            "Blue: together they give more than the sum of each alone. Orange: less. "
            "A dot marks an interval that leaves out zero, and a blank pair has no estimate.",
        )
    pictures = {}
    for name, plot in plots(analysis).items():
        if name in texts:
            section, title, caption = texts[name]
            svg = chart(plot.draw, title, plot.size)
            pictures[section] = Picture(svg, title, caption, legend if caption is dots else [])
    return pictures
