"""The answer to "what worked?", as users hold it: the findings, and the ways to show them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from wwbcore import Method
from wwbcore._internal import MethodState
from wwblab._files import write_text
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.infer import infer
from wwblab.studies.schema import Schema
from wwblab.studies.views import export, html
from wwblab.studies.views.lead import command_of
from wwblab.studies.views.plots import plots
from wwblab.studies.views.roles import schema_table
from wwblab.studies.views.summary import summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Analysis(Findings):
    """Effects, best runs and a verdict. ``print`` it, or show it in a notebook.

    :doc:`/analysis` explains each finding, and lists the tables and figures.
    """

    @property
    def best_command(self) -> str | None:
        """The command line of the best measured setting, if ``wwb run`` made the runs."""
        return command_of(self, self.best_measured)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Return the tables that have rows, by name and unrounded."""
        return {name: table.frame() for name, table in export.tables(self).items()}

    def figures(self) -> dict[str, "Figure"]:
        """Draw the figures with Matplotlib, and return them by name."""
        return {name: chart.figure() for name, chart in plots(self).items()}

    def export(self, path: str | Path) -> list[Path]:
        """Write one table or figure, or all of them, and return the files.

        A file's name ends in that of a table or a figure, such as ``wine-top.tex``. Tables take
        .csv, .md and .tex, and figures .svg, .pdf and .png. A folder gets everything in every
        format. A name that asks for nothing known, or nothing estimated, raises ``ValueError``.
        """
        return export.export(self, Path(path))

    def write_html(self, path: str | Path) -> None:
        """Write the findings and the plots as one self-contained page."""
        write_text(Path(path), html.page(self))

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb analyze --json`` prints."""
        columns = schema_table(self.schema).frame().to_dict("records")
        aside = [{"reason": x.reason, "rows": [*map(int, x.rows)]} for x in self.schema.set_aside]
        schema = {"columns": columns, "set_aside": aside}
        return {"schema": schema, **super().as_dict(), "best_command": self.best_command}

    def summary(self, full: bool = False) -> str:
        """Return what ``print`` shows or, if ``full``, every section of the page."""
        return summary(self, full)

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return html.analysis_html(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Give IPython the summary in place of every field."""
        printer.text(str(self))


def analysis_of(schema: Schema, method: Any = "structured", seed: int = 0) -> Analysis:
    """Analyse a schema with the estimator of ``method``."""
    return infer(schema, MethodState(Method.of(method)), seed, Analysis)
