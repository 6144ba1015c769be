"""The shell of every HTML page: one file, no scripts, no requests.

A package keeps its templates in its own ``templates`` folder. They extend ``base.html``, and may
import ``parts.html`` for tables, figures and legends.
"""

from wwblab._pages._charts import GRID, INK, MUTED, PALETTE, chart, short
from wwblab._pages._render import number, render

__all__ = ["GRID", "INK", "MUTED", "PALETTE", "chart", "number", "render", "short"]
