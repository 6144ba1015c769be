"""What results are shown in: tables, charts and HTML pages.

Studies, reports and commands describe a `Table` or a `Chart`, and this package gives it a format.
A page is one file, with no scripts and no requests. A package keeps its templates in its own
``templates`` folder. They extend ``base.html``, and import ``parts.html`` for tables and charts.
"""

from wwblab._pages._charts import GRID, INK, MUTED, PALETTE, Chart, short
from wwblab._pages._formats import to_csv, to_markdown, to_text, wrapped
from wwblab._pages._latex import to_latex
from wwblab._pages._render import render
from wwblab._pages._table import MISSING, Column, Number, Significant, Table, number, numbers, words

__all__ = [
    "GRID",
    "INK",
    "MISSING",
    "MUTED",
    "PALETTE",
    "Chart",
    "Column",
    "Number",
    "Significant",
    "Table",
    "number",
    "numbers",
    "render",
    "short",
    "to_csv",
    "to_latex",
    "to_markdown",
    "to_text",
    "words",
    "wrapped",
]
