"""A study as a results file: a plain table, which people and spreadsheets write too."""

import codecs
import copy
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from wwblab._files import append_bytes
from wwblab._text import counted, guard_formula
from wwblab.studies.definition import Definition
from wwblab.studies.factors import Codes, label
from wwblab.studies.reading.declaration import Declaration, declaration_in
from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.reading.formats.sheet import Sheet, is_declaration, matches
from wwblab.studies.reading.results import Results, read_results
from wwblab.studies.reading.roles.status import TELLS_STATUS
from wwblab.studies.reading.stated import Stated
from wwblab.studies.schema import Schema
from wwblab.studies.spelling import tidy
from wwblab.studies.store.changes import stated_by, typed
from wwblab.studies.store.rows import Layout, format_rows
from wwblab.studies.store.text_file import Stamp, drop_cut_row, is_empty, lacks_newline, rewrite
from wwblab.studies.trials import Trial, Trials

SAVING_SECONDS = 0.5
"""How long a program that rewrites the file is given to finish."""

_NOT_TEXT = ".xlsx .xlsm .xls .ods .json .jsonl .ndjson .parquet .gz .bz2 .xz .zip .zst"


class Table:
    """Reads the file again whenever another has changed it.

    Parameters
    ----------
    stated : Stated
        How to read it, if it has no declaration. Such a file keeps its layout, and gets none.
    door : str
        Who uses it. A plan of "suggest" has no columns for when and where a run was made.
    """

    def __init__(
        self,
        path: Path,
        stated: Stated,
        door: Literal["python", "run", "suggest"],
        encoding: str | None = None,
        worksheet: str | None = None,
    ) -> None:
        if door != "suggest" and path.suffix.lower() in _NOT_TEXT.split():
            raise ValueError(f"{path}: runs are appended to a text file, such as results.csv")
        self.path, self.source = path.resolve(), str(path)
        self._stated, self._door, self._options = stated, door, (encoding, worksheet)
        self.layout: Layout
        self.notes: list[str] = []
        self.cell_units: dict[str, str] = {}
        """The units that stand in each cell, and not in the declaration."""
        self._stamp, self._started_here = Stamp(), False
        self._declared: Declaration | None = None
        self._lacking: dict[int, list[str]] = {}
        """By their place, the columns that new factors need: a name, and the level of old rows."""
        self._at_first: Counter[Codes] | None = None

    def changed(self) -> bool:
        return Stamp.of(self.path) != self._stamp

    def read(self, definition: Definition | None = None) -> Trials | None:
        """Return the file's trials, by our ``definition`` unless another worker has a later one."""
        stamp, stated = Stamp.of(self.path), self._stated
        if is_empty(self.path):
            self._stamp, self._declared, self._lacking = stamp, None, {}
            self._at_first = Counter()
            return None
        sheet = read_sheet(self.path, stated.landmark, *self._options)
        sheet.source = self.source
        if found := declaration_in(sheet.header, sheet.rows, self.source):
            definition = self._in_force(found[1], definition)
            results = self._read_declared(sheet, replace(found[1], definition=definition))
        else:
            self._declared, results = None, read_results(sheet, stated)
            definition = _found_in(results.schema, definition)
        self.layout, self._stamp = Layout(results, definition), stamp
        named = zip(definition.responses, results.schema.responses, strict=True)
        declared = definition.units if found else {}
        self.cell_units = {name: r.unit for name, r in named if r.unit and name not in declared}
        trials = self.layout.trials(definition)
        if self._at_first is None:
            self._at_first = Counter(trial.run for trial in trials.finished)
        return trials

    def refresh(self, known: Trials | None) -> Trials | None:
        """As `read`, under the lock. What a crash or a spreadsheet has done is mended."""
        if known and not self.changed():
            return known
        if known and not Stamp.of(self.path).extends(self._stamp):
            time.sleep(SAVING_SECONDS)
        if cut := drop_cut_row(self.path):
            self.notes.append(
                f"The last row of {self.source} was cut short, so it is run again: {cut[:200]}"
            )
        found = self.read(known.definition if known else None)
        if found and not known and not self._declared and self._door != "suggest":
            self._check_one_study()
        if known is None:
            return found
        lost = _lost(known, found, self._at_first or Counter()) if found else known.finished
        found = found or Trials(known.definition)
        if lost or is_empty(self.path):
            self.append(found, lost)
        if lost:
            self.notes.append(
                f"{self.source} was saved without {counted(len(lost), 'run')}, now put back."
            )
        for trial in lost:
            found.record(found.coded(trial))
        return found

    def redefined(self, trials: Trials, definition: Definition) -> Trials:
        """A row whose level is gone stays in the file, and counts again once the level is back."""
        if not self._declared and definition.space != trials.definition.space:
            self._stated = stated_by(definition)
        self._at_first = None
        return self.read(definition) or Trials(definition)

    def schema(self, trials: Trials) -> Schema:
        """Read the file as ``wwb analyze`` does, with the notes on its rows."""
        if is_empty(self.path):
            return replace(trials.schema(), notes=[f"{self.source} holds no runs yet."])
        other = copy.copy(self)
        if self.changed() or self.layout.count > len(self.layout.results.sheet.rows):
            other.read(trials.definition)
        return other.layout.results.schema

    def append(self, trials: Trials, added: Sequence[Trial]) -> None:
        """Add rows. The next one carries a change of the definition, unless Python made it."""
        definition, new = trials.definition, is_empty(self.path)
        if new:
            self._started_here = True
            added = [*trials.finished, *trials.waiting, *added]
        elif self._lacking or (
            self._revision(definition)
            and (not self.layout.count or (self._door == "python" and not added))
        ):
            self._rewrite(definition)
        if new or added:
            append_bytes(self.path, self.spelled(definition, added, with_header=new))
        self._stamp = Stamp.of(self.path)

    def remove_if_unused(self) -> None:
        if self._started_here and not self.layout.count and not self.changed():
            self.path.unlink()

    def spelled(self, definition: Definition, trials: Sequence[Trial], with_header: bool) -> bytes:
        """Return what adds these trials to the file, in its own layout and encoding."""
        if new := is_empty(self.path):
            self.layout = Layout.new(self.source, definition, by_hand=self._door == "suggest")
            self._declared = self.layout.results.declaration
            self._declared = self._declared and replace(self._declared, definition=definition)
        layout, units = self.layout, self.cell_units
        if not self._declared:  # Units then stand in the cells, unless bare numbers are there.
            read = layout.results.schema.responses
            bare = {response.name for response in read if np.nan_to_num(response.values).any()}
            units = {n: unit for n, unit in definition.units.items() if n not in bare} | units
        rows = [layout.header()] * with_header
        for trial in trials:
            revision = self._revision(definition)
            whole = trial._replace(setting={**definition.was, **trial.setting})
            rows.append(layout.row(whole, units, str(revision or "")))
            self._declared = revision or self._declared
        text = "\n" * lacks_newline(self.path) + format_rows(rows, layout.results.sheet.separator)
        encoder = codecs.getincrementalencoder(self._options[0] or "utf-8")()
        if not (new or with_header):
            encoder.encode("")  # The file has its byte order mark already.
        return encoder.encode(text, final=True)

    def _revision(self, definition: Definition) -> Declaration | None:
        """Return a new declaration, if the file has yet to learn of a change."""
        if (old := self._declared) is None or definition.same_as(old.definition):
            return None
        if str(replace(old, definition=definition)) == str(old):
            self._declared = replace(old, definition=definition)  # Only the levels' types differ.
            return None
        return replace(old, definition=definition, revision=old.revision + 1)

    def _in_force(self, found: Declaration, ours: Definition | None) -> Definition:
        """Follow another worker's revision, unless one of ours has yet to be written."""
        old, self._declared = self._declared, found
        unwritten = old and ours and not ours.same_as(old.definition)
        # A spreadsheet may have put an earlier revision back.
        if not (old and ours) or (found.revision >= old.revision and str(found) != str(old)):
            if not (ours and unwritten):
                ours = typed(found.definition)
                self._declared = replace(found, definition=ours)
            ours = replace(ours, units={**ours.units, **found.definition.units})
        elif str(found) == str(old):
            self._declared = old
        return ours

    def _read_declared(self, sheet: Sheet, ours: Declaration) -> Results:
        """Read a table as if it held our declaration, and the columns of all new factors."""
        definition = ours.definition
        places = [at for name in definition.space.names for at in matches(sheet.header, name)]
        at = 1 + max(places, default=-1)
        new = [[n, label(x)] for n, x in definition.was.items() if not matches(sheet.header, n)]
        self._lacking = dict(enumerate(new, at))
        if new:
            sheet.header[at:at] = [name for name, _ in new]
            sheet.rows = [
                [*row[:at], *(level for _, level in new), *row[at:]] for row in sheet.rows
            ]
        header = [
            str(replace(ours, revision=ours.revision + 1)) if is_declaration(name) else name
            for name in sheet.header
        ]
        results = read_results(replace(sheet, header=header), Stated(decimal=self._stated.decimal))
        return results._replace(sheet=sheet)

    def _rewrite(self, definition: Definition) -> None:
        """Put the declaration that is in force into the header, and add the columns that lack."""
        sheet, revision = self.layout.results.sheet, self._revision(definition) or self._declared
        first, width = sheet.header[sheet.find(next(iter(definition.responses)))], len(sheet.header)

        def changed(row: list[str]) -> list[str]:
            is_header = first in map(tidy, row) and any(map(is_declaration, row))
            if len(row) >= width - len(self._lacking) and any(row):
                for at, (name, level) in self._lacking.items():
                    row.insert(at, guard_formula(name if is_header else level))
            return [str(revision) if is_header and is_declaration(cell) else cell for cell in row]

        rewrite(self.path, " " if sheet.numbered else sheet.separator, self._options[0], changed)
        self._declared, self._lacking = revision, {}

    def _check_one_study(self) -> None:
        sheet, ignored = self.layout.results.sheet, self.layout.results.schema.ignored
        for column, name in enumerate(sheet.header):
            texts = {row[column].strip() for row in sheet.rows}
            if ignored.get(name, TELLS_STATUS) != TELLS_STATUS and len(texts) == 2 and all(texts):
                raise ValueError(
                    f"{self.source} also varies {name!r}, so its runs are of another study. "
                    "Declare that factor too, or use another file"
                )


def _found_in(schema: Schema, ours: Definition | None) -> Definition:
    """Define the study of a table that does not do so itself."""
    responses = {response.name: response.minimize for response in schema.responses}
    baseline = schema.space.setting(schema.baseline) if schema.baseline else None
    found = Definition(schema.space, responses, schema.requirements, baseline)
    return replace(ours, space=schema.space) if ours else found


def _lost(known: Trials, found: Trials, at_first: Counter[Codes]) -> list[Trial]:
    """Return the runs that ended since the file was opened, and are no longer in it."""
    space, lost = found.definition.space, []
    if space != known.definition.space:
        return []
    had, has = (Counter(trial.run for trial in each.finished) for each in (known, found))
    missing, there = had - (has | at_first), {(t.id, t.run) for t in found.finished if t.id}
    for trial in reversed(known.finished):
        if missing[trial.run] > 0 and (trial.id, trial.run) not in there:
            missing[trial.run] -= 1
            lost.append(trial)
    return lost[::-1]
