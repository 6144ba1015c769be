"""Turn a table into runs: choose the factors among its columns, and code its rows."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import _cells
from wwblab.studies._columns import CENTRE, MISSING, OTHER, Candidate, Column
from wwblab.studies._response import apply_status_columns, read_response
from wwblab.studies._sheet import Sheet, rows_named, some
from wwblab.studies._space import MAX_FACTORS, Factor, Floats, Level, Masks, Setting, label

Levels = Mapping[str, Sequence[Level]]
TELLS_STATUS = "it tells which runs gave a value"


@dataclass
class Results:
    """The corner runs of a table: those with every factor at one of its two levels."""

    sheet: Sheet
    response: str
    chosen: list[Candidate]
    masks: Masks
    values: Floats
    statuses: NDArray[np.str_]
    centre_values: Floats
    left_out: dict[str, str]
    decimal: str
    _added: int = 0

    @property
    def factors(self) -> list[Factor]:
        return [candidate.factor for candidate in self.chosen]

    def row(self, run: Setting) -> list[str]:
        """Lay a run out in the table's own columns, with the response left to fill in."""
        row = self._template.copy()
        for candidate, level in zip(self.chosen, run.values(), strict=True):
            text, at, old = label(level), candidate.position, row[candidate.column]
            row[candidate.column] = text if at is None else old[:at] + text + old[at + 1 :]
        if self.sheet.numbered:
            self._added += 1
            row[0] = str(len(self.sheet.rows) + self._added)
        return row

    @cached_property
    def _template(self) -> list[str]:
        """A row that holds what never changes: constant columns, and a genotype's fixed letters."""
        masks = {candidate.column for candidate in self.chosen if candidate.position is not None}
        row = []
        for column, name in enumerate(self.sheet.header):
            texts = set(map(_cells.tidy, {cells[column] for cells in self.sheet.rows}))
            if column in masks:
                row.append(
                    _cells.plain(max((t for t in texts if not _cells.is_missing(t)), key=len))
                )
            else:
                outcome = name == self.response or self.left_out.get(name) == TELLS_STATUS
                row.append(texts.pop() if len(texts) == 1 and not outcome else "")
        return row


def format_rows(rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    """Spell rows so that they read back, and so that a spreadsheet runs none of their text."""
    aligned = not separator.strip(" ")
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator[0], lineterminator="\n")
    for row in rows:
        cells = [_cells.guard(cell) or ("NA" if aligned else "") for cell in row]
        if separator == "  ":
            text.write(separator.join(cells) + "\n")
        else:
            writer.writerow(cells)
    return text.getvalue()


def read_results(
    sheet: Sheet,
    response: str,
    factors: Sequence[str] | None = None,
    levels: Levels | None = None,
    decimal: str | None = None,
) -> Results:
    """Code a table. ``factors`` chooses columns; ``levels`` gives some of them their off and on."""
    target = sheet.find(response)
    values, statuses, decimal = read_response(sheet, target, decimal)
    named = None if factors is None else [sheet.find(name) for name in factors]
    given = {sheet.find(name): Factor(name, *pair) for name, pair in (levels or {}).items()}
    if target in (*given, *(named or ())):
        raise ValueError(f"{sheet.header[target]!r} cannot be both the response and a factor")
    if named is not None:
        named = list(dict.fromkeys([*named, *given]))
    outcomes = np.array(statuses, dtype="U10")
    marking = apply_status_columns(sheet, outcomes, {target, *given, *(named or ())})
    values[outcomes != "done"] = np.nan
    chosen: list[Candidate] = []
    left_out = {sheet.header[index]: TELLS_STATUS for index in marking}
    unvaried = []
    for index in range(len(sheet.header)) if named is None else named:
        if index == target or index in marking:
            continue
        column = Column(sheet, index, decimal)
        found = [column.declared(given[index])] if index in given else column.read(bool(named))
        if isinstance(found, str) and named:
            unvaried.append((column, found))
        elif isinstance(found, str):
            if sheet.header[index] or any(column.texts):
                left_out[column.name] = found
        elif not (named or index in given) and _only_status(column, found[0], values):
            left_out[column.name] = TELLS_STATUS
        else:
            chosen += found
    if named is None:
        chosen = _without_repeated_masks(sheet, _without_three_levels(chosen, left_out), left_out)
    else:
        chosen += [_completed(column, reason, chosen) for column, reason in unvaried]
        chosen.sort(key=lambda candidate: named.index(candidate.column))
        others = (name for i, name in enumerate(sheet.header) if i != target and i not in named)
        left_out = (
            dict.fromkeys(filter(None, others), "it is not among the factors given") | left_out
        )
    _check_choice(sheet, chosen, left_out)
    codes = np.array([c.codes for c in chosen])
    _note_other_rows(sheet, chosen, codes, outcomes)
    corner = (codes >= 0).all(axis=0)
    centre = (codes == CENTRE).any(axis=0) & (codes != MISSING).all(axis=0) & (outcomes == "done")
    masks = np.zeros(corner.sum(), dtype=np.int64)
    for bits in codes:
        masks = masks << 1 | bits[corner]
    runs = masks, values[corner], outcomes[corner]
    return Results(sheet, sheet.header[target], chosen, *runs, values[centre], left_out, decimal)


def _only_status(column: Column, candidate: Candidate, values: Floats) -> bool:
    valued = ~np.isnan(values)
    if candidate.factor.off == "":  # Runs that are ticked off as they are made.
        return np.array_equal(candidate.codes, valued)
    return len(set(candidate.codes[valued])) == 1 and column.tells_status()


def _completed(column: Column, reason: str, chosen: Sequence[Candidate]) -> Candidate:
    """Find the levels of a named column that has shown at most one so far."""
    seen = {text for text in column.texts if not _cells.is_missing(text)}
    neighbours = [(str(other.factor.off), str(other.factor.on)) for other in chosen]
    pair = _cells.usual_levels(seen.pop(), neighbours) if len(seen) == 1 else None
    if pair is None and column.texts:
        raise ValueError(
            f"{column.sheet.source}: {column.name} is not a two-level factor, since {reason}. "
            f"To say which two levels count, pass --factor '{column.name}=OFF,ON'"
        )
    return column.declared(Factor(column.name, *(pair or ("0", "1"))))


def _without_three_levels(chosen: list[Candidate], left_out: dict[str, str]) -> list[Candidate]:
    """Keep a middle value only where it marks centre points, not a third block or dose."""
    groups: dict[bytes, list[Candidate]] = defaultdict(list)
    for candidate in chosen:
        if (candidate.codes == CENTRE).any():
            groups[(candidate.codes == CENTRE).tobytes()].append(candidate)

    def marks_centre(group: list[Candidate]) -> bool:
        codes = group[0].codes
        outer = min((codes == 0).sum(), (codes == 1).sum())
        crossed = len({(c.codes == c.codes[np.argmax(codes >= 0)]).tobytes() for c in group}) > 1
        balanced = 5 * outer >= 2 * (codes >= 0).sum()
        return crossed or bool(balanced and 2 * (codes == CENTRE).sum() <= outer)

    # A design has one set of centre runs, shared by all its numeric factors.
    centred = max(filter(marks_centre, groups.values()), key=len, default=[])
    dropped = {c.column: c for group in groups.values() if group is not centred for c in group}
    for factor in (candidate.factor for candidate in dropped.values()):
        left_out[factor.name] = f"it has 3 values, from {factor.off} to {factor.on}"
    for candidate in chosen if centred else ():
        if candidate.position is None and not np.ptp(candidate.codes[centred[0].codes >= 0]):
            left_out[candidate.factor.name] = "it only marks the centre points"
            dropped[candidate.column] = candidate
    return [candidate for candidate in chosen if candidate.column not in dropped]


def _without_repeated_masks(
    sheet: Sheet, chosen: list[Candidate], left_out: dict[str, str]
) -> list[Candidate]:
    """Drop a column of masks that only spells the other factors again."""
    plain = [candidate.codes for candidate in chosen if candidate.position is None]
    for column in {candidate.column for candidate in chosen if candidate.position is not None}:
        positions = [
            c.codes for c in chosen if c.column == column and np.ptp(c.codes[c.codes >= 0])
        ]
        if plain and all(
            any(len(set((codes ^ other)[codes >= 0])) == 1 for other in plain)
            for codes in positions
        ):
            left_out[sheet.header[column]] = "its masks repeat the other factor columns"
            chosen = [candidate for candidate in chosen if candidate.column != column]
    return chosen


def _check_choice(sheet: Sheet, chosen: list[Candidate], left_out: dict[str, str]) -> None:
    if not chosen:
        reasons = "; ".join([f"{name}: {reason}" for name, reason in left_out.items()][:8])
        problem = f"no two-level column ({reasons})" if sheet.rows else "no rows under its header"
        raise ValueError(f"{sheet.source} has {problem}. Pass --factors A,B or --factor A=OFF,ON")
    if len(chosen) > MAX_FACTORS:
        raise ValueError(
            f"{sheet.source} has more than {MAX_FACTORS} factors; choose some with --factors"
        )
    for candidate in chosen:
        if candidate.position is None and sheet.header[candidate.column]:
            sheet.find(candidate.factor.name)  # Refuses a name that two columns share.


def _note_other_rows(
    sheet: Sheet, chosen: list[Candidate], codes: NDArray[np.int8], statuses: NDArray[np.str_]
) -> None:
    """Account for every row that is not a corner run with a value."""
    lines = np.array(sheet.lines, dtype=int)
    for code, finding in [
        (CENTRE, "Centre points, kept out of the effects: {rows} ({names} at a middle value)."),
        (MISSING, "Skipped for want of a level of {names}: {rows}."),
        (OTHER, "Skipped for holding neither level of {names}: {rows}."),
    ]:
        if (hit := codes == code).any():
            names = [c.factor.name for c, row in zip(chosen, hit, strict=True) if row.any()]
            rows = rows_named(lines[hit.any(axis=0)].tolist())
            sheet.notes.append(finding.format(rows=rows, names=some(names)))
    for status, finding in [
        ("pending", "No value"),
        ("failed", "Failed, so not counted"),
        ("impossible", "Impossible, so left out of the effects and the best pick"),
    ]:
        if (hit := statuses == status).any():
            sheet.notes.append(f"{finding}: {rows_named(lines[hit].tolist())}.")
