"""The answer to "what worked?", as users hold it: the findings, and the ways to show them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from wwbcore import Method
from wwbcore._internal import MethodState
from wwblab._files import write_text
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.infer import infer
from wwblab.studies.schema import Schema
from wwblab.studies.views import export
from wwblab.studies.views.lead import command_of
from wwblab.studies.views.roles import roles
from wwblab.studies.views.summary import summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Analysis(Findings):
    """Effects, best runs and a verdict.

    ``print`` it, show it in a notebook, or see `tables`, `figures`, `export`, `write_html` and
    `as_dict`.
    """

    @property
    def best_command(self) -> str | None:
        """The command line of the best measured setting, if ``wwb run`` made the runs."""
        return command_of(self, self.best_measured)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Return the results as tables, unrounded.

        Returns
        -------
        dict of str to DataFrame
            "schema", "importance", "effects", "levels", "interactions", "conditional", "ranges",
            "top", "among_best", "failures" and "tradeoffs", less any that would have no rows.
        """
        return {name: table.frame() for name, table in export.tables(self).items()}

    def figures(self) -> dict[str, "Figure"]:
        """Draw the results.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            "importance", "effects", "interactions", "predictions" and "progress"; "levels" if a
            factor has more than two; and "failures" and "tradeoffs" if there are any.
        """
        from wwblab.studies.views.plots import plots

        return {name: chart.figure() for name, chart in plots(self).items()}

    def export(self, path: str | Path) -> list[Path]:
        """Write one table or figure, or all of them. Each file is replaced atomically.

        Parameters
        ----------
        path : str or Path
            A file whose name ends in that of a table or a figure, such as ``wine-top.tex`` or
            ``effects.pdf``. Tables take .csv, .md and .tex, and figures .svg, .pdf and .png.
            A folder gets everything in every format.

        Returns
        -------
        list of Path
            The files that were written.

        Raises
        ------
        ValueError
            If the name asks for nothing known, or for something that was not estimated.
        """
        return export.export(self, Path(path))

    def write_html(self, path: str | Path) -> None:
        """Write the findings and the plots as one self-contained page.

        Parameters
        ----------
        path : str or Path
            The file, which is replaced atomically.
        """
        from wwblab.studies.views.page import page

        write_text(Path(path), page(self))

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb analyze --json`` prints."""
        schema = {
            "columns": [role._asdict() for role in roles(self.schema)],
            "set_aside": [
                {"reason": rows.reason, "rows": [*map(int, rows.rows)]}
                for rows in self.schema.set_aside
            ],
        }
        return {"schema": schema, **super().as_dict(), "best_command": self.best_command}

    def summary(self, full: bool = False) -> str:
        """Return what ``print`` shows or, if ``full``, every section of the page."""
        return summary(self, full)

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from wwblab.studies.views.notebook import analysis_html

        return analysis_html(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Give IPython the summary in place of every field."""
        printer.text(str(self))


def analysis_of(schema: Schema, method: Any = "structured", seed: int = 0) -> Analysis:
    """Analyse a schema with the estimator of ``method``."""
    return infer(schema, MethodState(Method.of(method)), seed, Analysis)
