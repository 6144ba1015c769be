"""Runs as rows of a results file, in that file's own layout."""

import csv
import io
from collections.abc import Iterable, Sequence

from wwblab.studies import spelling
from wwblab.studies.factors import Setting, label
from wwblab.studies.reading.results import TELLS_STATUS, Results


class RowLayout:
    """Lays new runs out in a table's own columns, with the response left to fill in."""

    def __init__(self, results: Results) -> None:
        self._results, self._added = results, 0
        self._template = _unchanging_cells(results)

    def row(self, run: Setting) -> list[str]:
        row, sheet = self._template.copy(), self._results.sheet
        for (column, at), level in zip(self._results.places, run.values(), strict=True):
            text, old = label(level), row[column]
            row[column] = text if at is None else old[:at] + text + old[at + 1 :]
        if sheet.numbered:
            self._added += 1
            row[0] = str(len(sheet.rows) + self._added)
        return row


def _unchanging_cells(results: Results) -> list[str]:
    """Return a row that holds the constant columns, and a genotype's fixed letters."""
    sheet, schema = results.sheet, results.schema
    masks = {column for column, position in results.places if position is not None}
    responses = {response.name for response in schema.responses}
    row = []
    for column, name in enumerate(sheet.header):
        texts = set(map(spelling.tidy, {cells[column] for cells in sheet.rows}))
        if column in masks:
            row.append(
                spelling.plain(max((t for t in texts if not spelling.is_missing(t)), key=len))
            )
        else:
            outcome = name in responses or schema.ignored.get(name) == TELLS_STATUS
            row.append(texts.pop() if len(texts) == 1 and not outcome else "")
    return row


def format_rows(rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    """Spell rows so that they read back, and so that a spreadsheet runs none of their text."""
    aligned = not separator.strip(" ")
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator[0], lineterminator="\n")
    for row in rows:
        cells = [spelling.guard(cell) or ("NA" if aligned else "") for cell in row]
        if separator == "  ":
            text.write(separator.join(cells) + "\n")
        else:
            writer.writerow(cells)
    return text.getvalue()
