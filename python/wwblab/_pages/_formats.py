"""A `Table` as plain text, Markdown and CSV. In each, a user's text stays text."""

import csv
import html
import io
import re
from dataclasses import replace
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from wwblab._pages._table import GAP, Column, Significant, Table
from wwblab._text import guard_formula, printable

_NARROWEST = 7  # A column of words is never wrapped to fewer characters.
# Signs of markup, and those by which GitHub finds a link, a mention or an emoji in plain text.
_MARKDOWN = re.compile(r"[\\`*_\[\]{}|~$#@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def to_text(table: Table, width: int) -> str:
    """Align the columns for a terminal. Past ``width``, words wrap, but no cell is cut short."""
    table = replace(table, columns=[_starred(column) for column in table.columns])
    widths = _column_widths(table.columns, width - GAP * len(table.columns))
    lines = [*wrapped(table.title, width), *wrapped(table.caption, width)]
    for row in ([column.heading for column in table.columns], *table.rows):
        for line in zip_longest(*map(_cell_lines, row, widths), fillvalue=""):
            cells = map(_padded, line, widths, table.columns)
            lines.append("".join(" " * GAP + cell for cell in cells).rstrip())
    return "\n".join(lines)


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """Break text between words, counting a wide character as two. A long word stays whole."""
    lines: list[str] = []
    for word in printable(text).split():
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += " " + word
        else:
            lines.append(indent + word if lines else word)
    return lines


def _column_widths(columns: list[Column], room: int) -> list[int]:
    """Narrow the widest column of words until all fit. Give spare room to broken headings."""
    widths = [max(column.width, 1) for column in columns]
    wrapping = [place for place, column in enumerate(columns) if not column.numeric]
    while sum(widths) > room and widths[at := max(wrapping, key=widths.__getitem__)] > _NARROWEST:
        widths[at] = max(min(widths[at] - 1, room), _NARROWEST)
    for place, column in enumerate(columns):
        if 0 < (lacking := cell_len(column.heading) - widths[place]) <= room - sum(widths):
            widths[place] += lacking
    return widths


def _cell_lines(text: str, width: int) -> list[str]:
    if cell_len(text := printable(text)) <= width:
        return [text]
    return [piece for line in wrapped(text, width) for piece in chop_cells(line, width)]


def _starred(column: Column) -> Column:
    cells = [cell + ("*" if isinstance(cell, Significant) else " ") for cell in column.cells]
    has_stars = any(isinstance(cell, Significant) for cell in column.cells)
    return replace(column, cells=cells) if has_stars else column


def _padded(text: str, width: int, column: Column) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if column.numeric else text + padding


def to_markdown(table: Table) -> str:
    """Write the caption, then a pipe table whose source is aligned too."""
    table, columns = table.head(), []
    for column in table.columns:
        texts = [_for_markdown(text) for text in (column.heading, *column.cells)]
        width = max(3, *map(cell_len, texts))
        heading, *cells = (_padded(text, width, column) for text in texts)
        columns.append([heading, "-" * (width - 1) + (":" if column.numeric else "-"), *cells])
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return "\n".join([_for_markdown(table.caption_with_key), "", *lines, ""])


def _for_markdown(cell: str) -> str:
    if isinstance(cell, Significant):
        return f"**{cell}**"
    return html.escape(_MARKDOWN.sub(r"\\\g<0>", printable(cell)), quote=False)


def to_csv(table: Table) -> str:
    """Write all the data, unrounded."""
    frame, text = table.frame(), io.StringIO()
    rows = [frame.columns, *frame.to_numpy(dtype=object).tolist()]
    csv.writer(text, lineterminator="\n").writerows(map(_for_csv, row) for row in rows)
    return text.getvalue()


def _for_csv(cell: object) -> object:
    if isinstance(cell, str):
        return guard_formula(printable(cell))
    return "" if cell != cell else cell
