"""A `Table` as CSV, Markdown and LaTeX. In each, a user's text stays text."""

import csv
import html
import io
import re
import textwrap

from rich.cells import cell_len

from wwblab._pages import Latex, latex_table, latex_text
from wwblab._text import printable
from wwblab.studies.views.table import ClearNumber, Number, Table, width_of

MOST_PRINTED_ROWS = 1000
# The characters in a row beyond which settings are abridged. A paper's line has about 105 of the
# smallest type that we use.
WIDTHS = {".csv": 200, ".md": 200, ".tex": 105}

_BOLD = " Bold marks an interval that leaves out zero."
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+\.?[0-9]*([eE][+-]?[0-9]+)?")
# Signs of markup, and those by which GitHub finds a link, a mention or an emoji in plain text.
_MARKDOWN = re.compile(r"[\\`*_\[\]{}|~$#@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_ROWS_ON_A_PAGE = 40
_SMALL_TYPE_FROM = 64
_LONGEST_CELL = 40
# A table that is too wide for the line shrinks if graphicx is loaded, and is centred anyway.
_FITTED = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    "\n"
    r"\makebox[\linewidth]{\usebox0}"
)


def as_csv(table: Table) -> str:
    """Write all the data, unrounded."""
    frame, text = table.frame(), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_for_spreadsheet, frame.columns))
    writer.writerows(map(_for_spreadsheet, row) for row in frame.to_numpy(dtype=object).tolist())
    return text.getvalue()


def _for_spreadsheet(cell: object) -> object:
    if not isinstance(cell, str):
        return "" if cell != cell else cell
    text = printable(cell)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _PLAIN_NUMBER.fullmatch(text)
    return "'" + text if formula else text


def as_markdown(table: Table) -> str:
    """Write the caption, then a pipe table whose source is aligned too."""
    table = table.head(MOST_PRINTED_ROWS)
    rows = [[*map(_for_markdown, row)] for row in (table.headings, *table.rows)]
    widths = [max(3, *map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    for place, (column, width) in enumerate(zip(table.columns, widths, strict=True)):
        for row in rows:
            padding = " " * (width - cell_len(row[place]))
            row[place] = padding + row[place] if column.numeric else row[place] + padding
    rules = [
        "-" * (width - 1) + (":" if column.numeric else "-")
        for column, width in zip(table.columns, widths, strict=True)
    ]
    lines = [f"| {' | '.join(row)} |" for row in (rows[0], rules, *rows[1:])]
    return "\n".join([_for_markdown(_caption(table)), "", *lines, ""])


def _for_markdown(cell: str) -> str:
    if isinstance(cell, ClearNumber):
        return f"**{cell}**"
    return html.escape(_MARKDOWN.sub(r"\\\g<0>", printable(cell)), quote=False)


def as_latex(table: Table) -> str:
    """Write ``table`` environments that need no package: one, or one a page if it is long."""
    table = table.head(MOST_PRINTED_ROWS)
    left = sum(not column.numeric for column in table.columns)
    headings = [_stacked(column.heading, column.width, column.numeric) for column in table.columns]
    pages: list[list[list[Latex]]] = [[]]
    height = 0
    for row in table.rows:
        lines = 1 + max(map(len, row)) // _LONGEST_CELL
        if pages[-1] and height + lines > _ROWS_ON_A_PAGE:
            pages, height = [*pages, []], 0
        pages[-1].append([*map(_for_latex, row)])
        height += lines
    captions = [_caption(table), *["Continued."] * (len(pages) - 1)]
    # LaTeX holds only so many floats back, so each page is put out before the next.
    text = "\\clearpage\n".join(
        latex_table(headings, [rows], caption, left)
        for rows, caption in zip(pages, captions, strict=True)
    )
    if width_of(table.columns) < _SMALL_TYPE_FROM:
        return text
    text = text.replace(r"\begin{tabular}", r"\sbox0{\begin{tabular}")
    text = text.replace(r"\end{tabular}", "\\end{tabular}}%\n" + _FITTED)
    opening = r"\begingroup\let\small\scriptsize\setlength{\tabcolsep}{3pt}"
    return f"{opening}\n{text}\\endgroup\n"


def _stacked(heading: str, width: int, numeric: bool) -> Latex:
    """Break a heading that is much wider than its column."""
    lines = textwrap.wrap(heading, max(width + 3, 1), break_long_words=False)
    if len(lines) < 2:
        return latex_text(heading)
    stack = r"\\".join(map(latex_text, lines))
    return Latex(rf"\shortstack[{'r' if numeric else 'l'}]{{{stack}}}")


def _for_latex(cell: str) -> Latex:
    if isinstance(cell, Number):
        digits = cell.replace("%", r"\%").replace(",", "{,}").replace("inf", r"\infty")
        digits = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", digits)
        if isinstance(cell, ClearNumber):
            return Latex(rf"$\mathbf{{{digits}}}$")
        return Latex("$" + digits.replace(" to ", "$ to $") + "$")
    if len(cell) > _LONGEST_CELL:
        return Latex(rf"\parbox[t]{{17em}}{{\raggedright {latex_text(cell)}\strut}}")
    return latex_text(cell)


def _caption(table: Table) -> str:
    return table.caption + (_BOLD if table.marks_effects else "")
