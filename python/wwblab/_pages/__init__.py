"""What results are shown in: HTML pages, figures and LaTeX tables.

A page is one file, with no scripts and no requests. A package keeps its templates in its own
``templates`` folder. They extend ``base.html``, and may import ``parts.html`` for tables, figures
and legends.
"""

from wwblab._pages._charts import GRID, INK, MUTED, PALETTE, chart, save_figure, short
from wwblab._pages._latex import Latex, latex_number, latex_table, latex_text
from wwblab._pages._render import number, render

__all__ = [
    "GRID",
    "INK",
    "MUTED",
    "PALETTE",
    "Latex",
    "chart",
    "latex_number",
    "latex_table",
    "latex_text",
    "number",
    "render",
    "save_figure",
    "short",
]
