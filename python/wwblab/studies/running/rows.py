"""Runs as rows of a results file, in that file's own layout."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from wwblab._text import guard_formula
from wwblab.studies import spelling
from wwblab.studies.factors import label
from wwblab.studies.reading.results import Results
from wwblab.studies.reading.roles.status import TELLS_STATUS
from wwblab.studies.running.history import Seeds
from wwblab.studies.running.resume import ResultsFile
from wwblab.studies.trials import Trial


class RowLayout:
    """Lays new runs out in a table's own columns. ``writer`` is the command that does so."""

    def __init__(self, file: ResultsFile, seeds: Seeds, writer: str) -> None:
        self._file, self._seeds, self._writer = file, seeds, writer
        self._places, self._added = file.results.places, 0
        self._template, self._stated = _unchanging_cells(file.results), file.declared

    def header(self) -> str:
        """Spell the header. That of a new file takes in all that is to be declared."""
        file, sheet = self._file, self._file.results.sheet
        names = list(sheet.header)
        if file.is_new and file.column is not None:
            names[file.column], self._stated = str(file.declaration), file.declaration
        return format_rows([names[1:] if sheet.numbered else names], sheet.separator)

    def line(self, trial: Trial, cells: Mapping[str, str]) -> str:
        """Spell a run, with the text of some other columns by their names."""
        file, results = self._file, self._file.results
        row, sheet = self._template.copy(), results.sheet
        setting = results.schema.space.setting(trial.run)
        for (column, at), level in zip(self._places, setting.values(), strict=True):
            text, old = label(level), row[column]
            row[column] = text if at is None else old[:at] + text + old[at + 1 :]
        for name, text in cells.items():
            row[sheet.find(name)] = text
        if self._seeds.column is not None:
            row[self._seeds.column] = self._seeds.label(trial.seed)
        if file.column is not None:
            row[file.column] = self._revision() or self._writer
        if sheet.numbered:
            self._added += 1
            row[0] = str(len(sheet.rows) + self._added)
        return format_rows([row], sheet.separator)

    def _revision(self) -> str | None:
        """Return the declaration, if the file has yet to learn of a change in it."""
        stated, wanted = self._stated, self._file.declaration
        if not stated or not wanted or replace(wanted, revision=stated.revision) == stated:
            return None
        self._stated = replace(wanted, revision=stated.revision + 1)
        return str(self._stated)


def _unchanging_cells(results: Results) -> list[str]:
    """Return a row that holds the constant columns, and a genotype's fixed letters."""
    sheet, schema = results.sheet, results.schema
    masks = {column for column, position in results.places if position is not None}
    responses = {response.name for response in schema.responses}
    responses.update(results.declaration.records if results.declaration else ())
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
        cells = [guard_formula(cell) or ("NA" if aligned else "") for cell in row]
        if separator == "  ":
            text.write(separator.join(cells) + "\n")
        else:
            writer.writerow(cells)
    return text.getvalue()
