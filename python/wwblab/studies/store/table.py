"""A study as a results file: a plain table, which people and spreadsheets write too."""

import codecs
import copy
import csv
import io
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from wwblab._files import append_bytes
from wwblab._text import counted, guard_formula
from wwblab.studies.definition import Definition, Options
from wwblab.studies.factors import label
from wwblab.studies.reading.declaration import Declaration, declaration_in
from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.reading.formats.sheet import Sheet, is_declaration, matches
from wwblab.studies.reading.results import Results, read_results
from wwblab.studies.reading.stated import Stated
from wwblab.studies.schema import Schema
from wwblab.studies.spelling import tidy
from wwblab.studies.store.changes import typed
from wwblab.studies.store.rows import Layout
from wwblab.studies.store.text_file import Stamp, drop_cut_row, is_empty, rewrite
from wwblab.studies.trials import Trial, Trials

SAVING_SECONDS = 0.5
"""How long a program that rewrites the file is given to finish."""
READING = ("responses", "minimize", "factors", "levels", "baseline", "invalid", "inactive_unless")
"""The options that shape a table without a declaration as it is read."""

Door = Literal["python", "run", "suggest"]

_NOT_TEXT = ".xlsx .xlsm .xls .ods .json .jsonl .ndjson .parquet .gz .bz2 .xz .zip .zst"


class Table:
    """Reads the file again whenever another has changed it.

    A file without a declaration is read by the ``options``, keeps its layout, and gets none. The
    ``door`` is who uses it: a plan of "suggest" has no columns for when and where a run was made.
    """

    def __init__(self, path: Path, options: Options, door: Door) -> None:
        if door != "suggest" and path.suffix.lower() in _NOT_TEXT.split():
            raise ValueError(f"{path}: runs are appended to a text file, such as results.csv")
        self.path, self.source, self._options, self._door = path.resolve(), str(path), options, door
        self.layout: Layout
        self.notes: list[str] = []
        self.cell_units: dict[str, str] = {}
        """The units that stand in each cell, and not in the declaration."""
        self._stamp, self._encoding = Stamp(), options.get("encoding")
        self._declared: Declaration | None = None
        self._lacking: dict[int, tuple[str, str]] = {}
        """By their place, the columns that new factors need: a name, and the level of old rows."""

    def changed(self) -> bool:
        return Stamp.of(self.path) != self._stamp

    def refresh(self, known: Trials | None, mend: bool = True) -> Trials | None:
        """Return the file's trials, or None if it is empty. ``known`` is what it last held.

        Under the lock, it can ``mend`` what a crash or a spreadsheet has done.
        """
        if known and not self.changed():
            return known
        if known and not self._stamp.continues_in(self.path):
            time.sleep(SAVING_SECONDS)
        if mend and (cut := drop_cut_row(self.path)):
            self.notes.append(
                f"The last row of {self.source} was cut short, so it is run again: {cut[:200]}"
            )
        try:
            found = self._read(known.definition if known else None)
        except ValueError as error:
            if not (known and known.finished):
                raise
            # What has spoiled the file may have dropped runs too, and only we still know them.
            spare = self.path.with_name(f"{self.path.stem}.{len(known.finished)}-runs.csv")
            if not spare.exists():
                Table(spare, {}, "run").append(known, [])
            raise ValueError(f"{error}. Mend it, or replace it with {spare.name}") from None
        if known is None:
            if found and not self._declared and self._door != "suggest":
                self.layout.check_one_study()
            return found
        lost = _lost(known, found) if found else known.finished
        found = found or Trials(known.definition)
        if lost:
            self.notes.append(
                f"{self.source} was saved without {counted(len(lost), 'run')}, now put back."
            )
        if lost or is_empty(self.path):
            self.append(found, lost)
        for trial in lost:
            found.record(found.coded(trial))
        return found

    def redefined(self, trials: Trials, definition: Definition) -> Trials:
        """A row whose level is gone stays in the file, and counts again once the level is back."""
        if definition.space != trials.definition.space:
            self._options = self._options | definition.options | {"factors": definition.space.names}
        return self._read(definition) or Trials(definition)

    def schema(self, trials: Trials) -> Schema:
        """Read the file as ``wwb analyze`` does, with the notes on its rows."""
        if is_empty(self.path):
            return replace(trials.schema(), notes=[f"{self.source} holds no runs yet."])
        other = copy.copy(self)
        if self.changed() or self.layout.count > len(self.layout.results.sheet.rows):
            other._read(trials.definition)
        return other.layout.results.schema

    def append(self, trials: Trials, added: Sequence[Trial]) -> None:
        """Add rows. The next one carries a change of the definition, unless Python made it."""
        definition, new = trials.definition, is_empty(self.path)
        if stale := self.changed():  # A spreadsheet has saved it while the runs were chosen.
            self._read(definition)
        self._stamp = Stamp()  # If the writing fails, the file is read again.
        if new:
            added = [*trials.finished, *trials.waiting, *added]
        elif self._lacking or (self._door == "python" and not added) or not self.layout.count:
            self._rewrite(definition)
        if new or added:
            append_bytes(self.path, self.spelled(definition, added, with_header=new))
        self._stamp = Stamp() if stale else Stamp.of(self.path)

    def spelled(self, definition: Definition, trials: Sequence[Trial], with_header: bool) -> bytes:
        """Return what adds these trials to the file, in its own layout and encoding."""
        if new := is_empty(self.path):
            self.layout = Layout.new(self.source, definition, by_hand=self._door == "suggest")
            self._declared = self.layout.results.declaration
        layout, units = self.layout, self.cell_units
        if not self._declared:  # Units then stand in the cells, unless bare numbers are there.
            units = {n: x for n, x in definition.units.items() if not layout.has_values(n)} | units
        rows = [layout.header()] * with_header
        for trial in trials:
            whole = trial._replace(setting={**definition.was, **trial.setting})
            rows.append(layout.row(whole, units, self._declare(definition)))
        text = "\n" * Stamp.of(self.path).lacks_newline + layout.text(rows)
        encoder = codecs.getincrementalencoder(self._encoding or "utf-8")()
        if not (new or with_header):
            encoder.encode("")  # The file has its byte order mark already.
        return encoder.encode(text, final=True)

    def _read(self, ours: Definition | None) -> Trials | None:
        stamp, old, self._lacking = Stamp.of(self.path), self._declared, {}
        if is_empty(self.path):
            self._stamp, self._declared = stamp, None
            return None
        stated = Stated(**{k: x for k, x in self._options.items() if k in (*READING, "decimal")})
        sheet = read_sheet(self.path, stated.landmark, self._encoding, self._options.get("sheet"))
        sheet.source = self.source
        if found := declaration_in(sheet.header, sheet.rows, self.source):
            new, ours = found[1], _in_force(old, found[1], ours)
            results = self._read_declared(sheet, replace(new, definition=ours), stated.decimal)
        else:
            schema = (results := read_results(sheet, stated)).schema
            ours = replace(ours or _found_in(schema), space=schema.space)
        self.layout, self._stamp, self._declared = Layout(results, ours), stamp, found and found[1]
        named = zip(ours.responses, results.schema.responses, strict=True)
        declared = ours.units if found else {}
        self.cell_units = {name: r.unit for name, r in named if r.unit and name not in declared}
        return self.layout.trials(ours)

    def _read_declared(self, sheet: Sheet, ours: Declaration, decimal: str | None) -> Results:
        """Read a table as if it held our declaration, and the columns of all new factors."""
        definition, cell = ours.definition, str(replace(ours, revision=ours.revision + 1))
        places = [at for name in definition.space.names for at in matches(sheet.header, name)]
        new = [(n, label(x)) for n, x in definition.was.items() if not matches(sheet.header, n)]
        self._lacking = dict(enumerate(new, 1 + max(places, default=-1)))
        for at, (name, level) in self._lacking.items():
            sheet.header.insert(at, name)
            sheet.rows = [[*row[:at], level, *row[at:]] for row in sheet.rows]
        header = [cell if is_declaration(name) else name for name in sheet.header]
        results = read_results(replace(sheet, header=header), Stated(decimal=decimal))
        return results._replace(sheet=sheet)

    def _declare(self, definition: Definition) -> str:
        """Return a revised declaration, if the file has yet to learn of a change."""
        if (old := self._declared) is None or old.definition is definition:
            return ""
        self._declared = replace(old, definition=definition)
        if str(self._declared) == str(old):  # Only the levels' types may differ.
            return ""
        self._declared = replace(self._declared, revision=old.revision + 1)
        return str(self._declared)

    def _rewrite(self, definition: Definition) -> None:
        """Put a revised declaration into the header, and add the columns that lack."""
        if not (self._declare(definition) or self._lacking):
            return
        sheet, content = self.layout.results.sheet, self.path.read_bytes()
        encoding = self._encoding or ("utf-8-sig" if content[:3] == codecs.BOM_UTF8 else "utf-8")
        if sheet.numbered or not sheet.separator.strip(" "):
            raise ValueError(f"{self.source} has spaces between its columns, so none can be added")
        first, width = sheet.header[sheet.find(next(iter(definition.responses)))], len(sheet.header)
        text, changed = content.decode(encoding), io.StringIO()
        writer = csv.writer(changed, delimiter=sheet.separator, lineterminator="\n")
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=sheet.separator):
            is_header = first in map(tidy, row) and any(map(is_declaration, row))
            if len(row) >= width - len(self._lacking) and any(row):
                for at, (name, level) in self._lacking.items():
                    row.insert(at, guard_formula(name if is_header else level))
            writer.writerow(self._declared if is_header and is_declaration(x) else x for x in row)
        rewrite(self.path, changed.getvalue().encode(encoding))
        self._read(definition)


def _in_force(old: Declaration | None, new: Declaration, ours: Definition | None) -> Definition:
    """Follow another worker's revision, unless one of ours has yet to be written."""
    # An earlier revision is one that a spreadsheet has put back.
    if ours and (not old or new.revision < old.revision or str(new) == str(old)):
        return ours
    if ours and old and str(replace(old, definition=ours)) != str(old):
        return replace(ours, units={**ours.units, **new.definition.units})
    return typed(new.definition)


def _found_in(schema: Schema) -> Definition:
    """Define the study of a table that does not do so itself."""
    responses = {response.name: response.minimize for response in schema.responses}
    baseline = schema.space.setting(schema.baseline) if schema.baseline else None
    return Definition(schema.space, responses, baseline=baseline)


def _lost(known: Trials, found: Trials) -> list[Trial]:
    """Return the runs that have ended, and are no longer in the file."""
    if found.definition.space != known.definition.space:
        return []
    had, has = (Counter(trial.run for trial in each.finished) for each in (known, found))
    missing, there, lost = had - has, {(t.id, t.run) for t in found.finished if t.id}, []
    for trial in reversed(known.finished):
        if missing[trial.run] > 0 and (trial.id, trial.run) not in there:
            missing[trial.run] -= 1
            lost.append(trial)
    return lost[::-1]
