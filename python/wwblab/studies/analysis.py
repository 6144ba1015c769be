"""The answer to "what worked?", as users hold it: the findings, and the ways to show them."""

from pathlib import Path
from typing import TYPE_CHECKING

from wwblab._files import write_text
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.infer import infer
from wwblab.studies.schema import Schema
from wwblab.studies.views.summary import summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Analysis(Findings):
    """Effects, best runs and a verdict. ``print`` it, or see `as_dict`, `figures`, `write_html`."""

    def figures(self) -> dict[str, "Figure"]:
        """Return the plots "effects", "interactions" and "predictions" as Matplotlib figures."""
        from wwblab.studies.views.plots import figures

        return figures(self)

    def write_html(self, path: str | Path) -> None:
        """Write the findings and the plots as one self-contained page."""
        from wwblab.studies.views.page import page

        write_text(Path(path), page(self))

    def __str__(self) -> str:
        return summary(self)


def analysis_of(schema: Schema, method: str = "structured", seed: int = 0) -> Analysis:
    """Analyse a schema with the estimator of ``method``."""
    return infer(schema, method, seed, Analysis)
