"""`Findings` as plain text for a terminal."""

from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from wwblab._text import printable
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.outline import headline, outline
from wwblab.studies.views.pieces import BRIEF, Command, Item, Part
from wwblab.studies.views.rounding import titled
from wwblab.studies.views.table import GAP, ClearNumber, Column, Table

WIDTH = BRIEF.width + 2  # Tables are indented.
_NARROWEST = 7


def summary(analysis: Findings) -> str:
    sections = outline(analysis, BRIEF)
    blocks = [_wrapped(f"{titled(analysis)}: {headline(analysis)}")]
    for section in sections:
        blocks.append([])
        for part in section.parts:
            if isinstance(part, Table):
                blocks += [_lines(part), []]
            else:
                blocks[-1] += _lines(part)
    parts = (part for section in sections for part in section.parts)
    if any(isinstance(part, Table) and part.marks_effects for part in parts):
        blocks[-1].append("* marks an interval that leaves out zero.")
    blocks.append(_wrapped(analysis.verdict))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _lines(part: Part) -> list[str]:
    if isinstance(part, Table):
        return [*_wrapped(part.caption), *("  " + line for line in _table(part, WIDTH - 2))]
    if isinstance(part, Command):
        lines = part.split("\n")
        if all(line.replace("\t", " ").isprintable() for line in lines):
            return lines
        return ["(Its command has control characters; see best_command in the JSON.)"]
    if isinstance(part, Item):
        return ["  " + line for line in _wrapped(part, WIDTH - 2, "  ")]
    return _wrapped(part, indent="  ")


def _wrapped(text: str, width: int = WIDTH, indent: str = "") -> list[str]:
    """Break text between words, counting a wide character as two. A long word stays whole."""
    lines: list[str] = []
    for word in printable(text).split():
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += " " + word
        else:
            lines.append(indent + word if lines else word)
    return lines


def _table(table: Table, room: int) -> list[str]:
    """Align the columns. Where they do not fit, the widest columns of words wrap."""
    columns = [_starred(column) for column in table.columns]
    widths = [max(column.width, 1) for column in columns]
    room -= GAP * (len(columns) - 1)
    wrapping = [place for place, column in enumerate(columns) if not column.numeric]
    while sum(widths) > room and widths[at := max(wrapping, key=widths.__getitem__)] > _NARROWEST:
        widths[at] = max(min(widths[at] - 1, room), _NARROWEST)
    for place, column in enumerate(columns):
        if 0 < (lacking := cell_len(column.heading) - widths[place]) <= room - sum(widths):
            widths[place] += lacking
    lines, starred = [], Table("", columns)
    for row in (starred.headings, *starred.rows):
        pieces = [_cell(cell, width) for cell, width in zip(row, widths, strict=True)]
        for line in zip_longest(*pieces, fillvalue=""):
            cells = map(_padded, line, widths, columns)
            lines.append((" " * GAP).join(cells).rstrip())
    return lines


def _cell(text: str, width: int) -> list[str]:
    if cell_len(text := printable(text)) <= width:
        return [text]
    return [piece for line in _wrapped(text, width) for piece in chop_cells(line, width)]


def _starred(column: Column) -> Column:
    if not any(isinstance(cell, ClearNumber) for cell in column.cells):
        return column
    cells = [cell + ("*" if isinstance(cell, ClearNumber) else " ") for cell in column.cells]
    return Column(column.heading, cells, numeric=True)


def _padded(text: str, width: int, column: Column) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if column.numeric else text + padding
