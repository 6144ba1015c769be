"""Trials as the rows of a results file, in that file's own layout, and those rows as trials."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from wwblab._text import guard_formula
from wwblab.studies import spelling
from wwblab.studies.definition import Definition
from wwblab.studies.factors import Codes, NamedRange, label
from wwblab.studies.phrases import unused
from wwblab.studies.reading.declaration import Declaration
from wwblab.studies.reading.formats.sheet import Sheet, is_declaration
from wwblab.studies.reading.results import Results, read_results
from wwblab.studies.reading.roles.status import TELLS_STATUS
from wwblab.studies.reading.stated import Stated
from wwblab.studies.store.text_file import MARKS
from wwblab.studies.trials import OPEN, Seed, Trial, Trials, in_order

RECORDS = ("run", "started", "duration", "owner")


class Layout:
    """Where a table keeps each part of a trial."""

    def __init__(self, results: Results, definition: Definition) -> None:
        self.results, sheet, declared = results, results.sheet, results.declaration
        headings = {name.casefold(): place for place, name in enumerate(sheet.header)}
        self.seed = headings.get(((declared and declared.block) or definition.seed_name).casefold())
        self.mark = next((i for i, name in enumerate(sheet.header) if is_declaration(name)), None)
        named = zip(RECORDS, declared.records if declared else (), strict=False)
        # The user may have deleted some.
        self.records = {key: headings[name] for key, name in named if name in headings}
        self.count = len(sheet.rows)
        self._template: list[str] = []
        # Where only blanks show that a factor is conditional, new rows must have them too.
        space = results.schema.space
        self._blanks = {
            factor.name: text
            for factor, column in zip(space.factors, results.columns, strict=True)
            for text in (column.texts if factor.name in space.inactive_unless else ())
            if factor.is_unset_by(text)
        }

    @classmethod
    def new(cls, source: str, definition: Definition, by_hand: bool) -> "Layout":
        """Lay out a table that has no rows yet."""
        names, responses = definition.space.names, list(definition.responses)
        for name in (*names, *responses):
            if name != spelling.tidy(name) or not name or not name.isprintable():
                raise ValueError(f"the name {name!r} would not read back from a results file")
        seeds = [] if by_hand and definition.repeats == 1 else [definition.seed_name]
        records = () if by_hand else tuple(unused(name, definition.taken) for name in RECORDS)
        cell = str(Declaration(definition, (*seeds, None)[0], records))
        # A person fills in the last cells. A crash, though, must not be able to cut a value short.
        rest = [*seeds, cell, *responses] if by_hand else [*responses, *seeds, *records, cell]
        return cls(read_results(Sheet(source, [*names, *rest]), Stated()), definition)

    def trials(self, definition: Definition) -> Trials:
        """Return every row but the centre points.

        Where a file has no column of seeds, a setting's rows count up to its repeats.
        """
        schema, sheet = self.results.schema, self.results.sheet
        cells, blocks = dict(zip(sheet.lines, sheet.rows, strict=True)), self._other_blocks()
        values = np.transpose([response.values for response in schema.responses]).tolist()
        first, read = sheet.find(schema.responses[0].name), []
        for index in np.flatnonzero(~schema.centre).tolist():
            row, run = cells[schema.rows[index]], tuple(schema.runs[index].tolist())
            pairs = zip(definition.responses, values[index], strict=True)
            own, status = {n: x for n, x in pairs if not math.isnan(x)}, str(schema.statuses[index])
            if status in ("done", "pending") and math.isnan(values[index][0]):
                queued = self.mark is not None and row[self.mark] == MARKS["queued"]
                own, status = {}, "queued" if queued else "pending"
            texts = {key: spelling.tidy(row[place]) for key, place in self.records.items()}
            trial = Trial(
                definition.space.setting(run),
                0 if self.seed is None else _seed(row[self.seed]),
                status,
                own,
                self._id(row),
                owner=texts.get("owner", ""),
                started=texts.get("started", ""),
                duration=spelling.number(texts.get("duration", ""), self.results.decimal) or 0.0,
                timed_out=row[first] == "timeout",
                run=run,
                block=blocks[index] if own else 0,
            )
            read.append(trial)
        # Sorted, so that the order of a file's rows changes no suggestion.
        read.sort(
            key=lambda t: (t.status in OPEN, t.status == "pending", t.id, t.run, *t.values.values())
        )
        trials = Trials(definition, in_order(trial.seed for trial in read))
        counted: Counter[Codes] = Counter()
        for trial in read:
            if self.seed is None and trial.status != "failed":
                trial = trial._replace(seed=min(counted[trial.run], definition.repeats - 1))
                counted[trial.run] += 1
            trials.record(trial)
        # Rows that do not count keep their numbers too.
        numbers = map(self._id, sheet.rows) if "run" in self.records else [self.count]
        trials.last_id = max(numbers, default=0)
        return trials

    def header(self) -> list[str]:
        return self.results.sheet.header[self.results.sheet.numbered :]

    def row(self, trial: Trial, units: dict[str, str], revision: str = "") -> list[str]:
        """Spell a trial. ``units`` are those that stand in the cells."""
        results, schema, sheet = self.results, self.results.schema, self.results.sheet
        self._template = self._template or _unchanging_cells(results)
        row, levels = self._template.copy(), {n.casefold(): x for n, x in trial.setting.items()}
        run = {name: levels[name.casefold()] for name in schema.space.names} if self._blanks else {}
        idle = self._blanks.keys() - schema.space.acting(run) if run else ()
        for (column, at), factor in zip(results.places, schema.space.factors, strict=True):
            level, old = trial.setting.get(factor.name, levels[factor.name.casefold()]), row[column]
            text = self._number(level, column) if isinstance(factor, NamedRange) else label(level)
            text = self._blanks[factor.name] if factor.name in idle else text
            row[column] = text if at is None else old[:at] + text + old[at + 1 :]
        if trial.status in ("failed", "impossible"):
            row[sheet.find(schema.responses[0].name)] = trial.timed_out * "timeout" or trial.status
        for name, value in trial.values.items():
            column = sheet.find(name)
            row[column] = f"{self._number(value, column)} {units.get(name, '')}".rstrip()
        texts = {"run": str(trial.id or ""), "started": trial.started, "owner": trial.owner}
        for key, place in self.records.items():
            duration = "" if trial.status in OPEN else self._number(trial.duration, place)
            row[place] = texts.get(key, duration)
        if self.seed is not None:
            row[self.seed] = str(trial.seed)
        if self.mark is not None:
            row[self.mark] = revision or MARKS.get(trial.status, MARKS["done"])
        self.count += 1
        if sheet.numbered:
            row[0] = str(self.count)
        return row

    def text(self, rows: Iterable[Sequence[str]]) -> str:
        """Spell rows so that they read back, and so that a spreadsheet runs none of their text."""
        separator, text = self.results.sheet.separator, io.StringIO()
        blank = "" if separator.strip(" ") else "NA"
        guarded = ([guard_formula(cell) or blank for cell in row] for row in rows)
        if separator == "  ":
            return "".join(separator.join(row) + "\n" for row in guarded)
        csv.writer(text, delimiter=separator[0], lineterminator="\n").writerows(guarded)
        return text.getvalue()

    def has_values(self, name: str) -> bool:
        responses = self.results.schema.responses
        return any(r.name == name and np.nan_to_num(r.values).any() for r in responses)

    def check_one_study(self) -> None:
        sheet, ignored = self.results.sheet, self.results.schema.ignored
        for column, name in enumerate(sheet.header):
            texts = {row[column].strip() for row in sheet.rows}
            if ignored.get(name, TELLS_STATUS) != TELLS_STATUS and len(texts) == 2 and all(texts):
                raise ValueError(
                    f"{sheet.source} also varies {name!r}, so its runs are of another study. "
                    "Declare that factor too, or use another file"
                )

    def _id(self, row: Sequence[str]) -> int:
        text = spelling.tidy(row[self.records["run"]]) if "run" in self.records else ""
        return max(int(spelling.number(text, self.results.decimal) or 0), 0)

    def _number(self, value: object, column: int) -> str:
        return repr(value).replace(".", self._decimals[column])

    @cached_property
    def _decimals(self) -> list[str]:
        """Each column's decimal mark. One with whole numbers so far has that of the others."""
        sheet, usual = self.results.sheet, self.results.decimal
        columns = ([row[at] for row in sheet.rows[:200]] for at in range(len(sheet.header)))
        marks = [[*spelling.decimal_marks(texts)] for texts in columns]
        if sheet.separator != "," and [","] in marks:
            usual = ","
        return [own[0] if len(own) == 1 else usual for own in marks]

    def _other_blocks(self) -> list[int]:
        """Number each row's blocks other than the seed, from 1. New runs will have the block 0."""
        schema, header = self.results.schema, self.results.sheet.header
        seed = None if self.seed is None else header[self.seed]
        if not (columns := [block.codes for block in schema.blocks if block.name != seed]):
            return [0] * len(schema.runs)
        return (np.unique(columns, axis=1, return_inverse=True)[1] + 1).tolist()


def as_sheet(source: str, trials: Trials) -> Sheet:
    """Return the table that ``wwb run`` would have written of some trials."""
    layout = Layout.new(source, trials.definition, by_hand=False)
    rows = [list(map(guard_formula, layout.row(trial, {}))) for trial in trials]
    return Sheet(source, layout.header(), rows, list(range(1, len(rows) + 1)))


def _seed(cell: str) -> Seed:
    """A spreadsheet may have made 0.0 of a seed, which a program would not take."""
    if (text := spelling.tidy(cell)).isascii() and text.isdecimal() and len(text) < 20:
        return int(text)
    key = spelling.level_key(text or "0")
    return int(key) if isinstance(key, float) and key % 1 == 0 and 0 <= key < 2**53 else text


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
