"""Turn the outcomes of runs into rows, with each response in one unit."""

import re
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from wwblab.studies.factors import MAX_VALUE
from wwblab.studies.running import journal
from wwblab.studies.running.command import Outcome
from wwblab.studies.running.history import Seeds
from wwblab.studies.running.resume import ResultsFile
from wwblab.studies.running.rows import RowLayout
from wwblab.studies.running.scores import converted
from wwblab.studies.trials import Trial
from wwblab.studies.units import Amount


class Recorder:
    """Writes the rows of ``wwb run``, from any thread.

    Attributes
    ----------
    notes : list of str
        What it had to assume.
    clash : str or None
        Set once a value came in a unit that the earlier ones cannot be compared with.
    """

    def __init__(self, file: ResultsFile, seeds: Seeds) -> None:
        self._file, self._layout = file, RowLayout(file, seeds, "run")
        self._lock = threading.Lock()
        self.notes: list[str] = []
        self.clash: str | None = None
        responses, declared = file.results.schema.responses, file.declared
        self._records = declared.records if declared else ()
        # Zero is the same in any unit, so it settles none.
        self._units = {r.name: r.unit for r in responses if r.unit or np.nan_to_num(r.values).any()}
        # Earlier releases dropped most units, and so do people.
        self._unsaid = set() if self._records else {n for n, u in self._units.items() if not u}
        stated = declared.units if declared else {}
        self._in_cells = {
            r.name
            for r in responses
            if r.name not in {*stated, *self._unsaid} and (r.unit or not declared)
        }

    def folder(self, number: int | str = "") -> Path:
        """Return a run's own folder, or the one that holds them."""
        path = self._file.path.absolute()
        return path.with_name(f"{path.name}.runs") / str(number)

    def first_number(self) -> int:
        """Return a number that no row and no folder has had."""
        sheet = self._file.results.sheet
        used = [entry.name for entry in self.folder().glob("*")]
        if self._records and self._records[0] in sheet.header:
            column = sheet.header.index(self._records[0])
            used += [row[column].strip() for row in sheet.rows]
        numbers = [
            int(found[1]) for text in used if (found := re.fullmatch(r"(\d{1,9})(\.0)?", text))
        ]
        return max([0 if self._records else len(sheet.rows), *numbers]) + 1

    def write(self, trial: Trial, number: int, outcome: Outcome) -> Outcome:
        """Append a run's row, and return its outcome as it was recorded."""
        with self._lock:
            results, outcome = self._file.results, self._in_the_file_s_units(outcome)
            cells = {results.schema.responses[0].name: outcome.word}
            for name, (value, unit) in outcome.values.items():
                text = repr(value).replace(".", results.decimal)
                cells[name] = f"{text} {unit}".rstrip() if name in self._in_cells else text
            duration = f"{outcome.duration:.4f}".replace(".", results.decimal)
            for name, text in zip(
                self._records, (str(number), outcome.started, duration), strict=False
            ):
                if name in results.sheet.header:  # The user may have deleted it.
                    cells[name] = text
            header = self._layout.header() if journal.is_empty(self._file.path) else ""
            journal.append(self._file.path, header, self._layout.line(trial, cells))
        return outcome

    def _in_the_file_s_units(self, outcome: Outcome) -> Outcome:
        values = {}
        for name, found in outcome.values.items():
            if name in self._unsaid or (name not in self._units and (found.value or found.unit)):
                self._settle(name, found.unit)
            unit = self._units.get(name, "")
            value = converted(found, unit)
            if value is None or abs(value) > MAX_VALUE:
                self.clash = (
                    f"{name} is {found.value:g} {found.unit or 'with no unit'}, but has so far "
                    f"been {f'in {unit}' if unit else 'a bare number'}. Print it in one unit; "
                    "if that word is no unit, find the number with --pattern"
                )
                return outcome._replace(values={}, word="failed", reason="it has another unit")
            values[name] = Amount(value, unit)
        return outcome._replace(values=values)

    def _settle(self, name: str, unit: str) -> None:
        """Let the first value of a response decide its unit."""
        file, self._units[name] = self._file, unit
        if unit and name in self._unsaid:
            self.notes.append(
                f"warning: the values of {name} in {file.path} have no unit. They are taken to be "
                f"in {unit}, as the first new one is; if they are not, pass another --results."
            )
        self._unsaid.discard(name)
        if unit and file.declaration:
            file.declaration = replace(
                file.declaration, units={**file.declaration.units, name: unit}
            )
