"""Assemble the responses: their repeats, units, spreads and counts."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwblab._text import first_few
from wwblab.studies import units
from wwblab.studies.direction import lower_is_better
from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.phrases import flag
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.cells.values import PLUS_MINUS, items_in, numbers_in, status_of
from wwblab.studies.reading.stated import Stated
from wwblab.studies.schema import Block, Response

_TIME_OUT = re.compile(r"(?i)time[d_ -]{0,2}(out|limit)|out[_ -]of[_ -]time")
_BEYOND = re.compile(r"^[>\u2265]=? ?(?=\d)")
_Entries = tuple[Integers, Column, Integers, Response]


class Readings(NamedTuple):
    """The responses, with an entry for each repeat. ``rows`` has its row of the table."""

    rows: Integers
    statuses: NDArray[np.str_]
    responses: tuple[Response, ...]
    decimal: str
    blocks: list[Block]
    """Which column a repeat stood in, if the columns are named as seeds, folds or blocks."""


def read_responses(table: Table, stated: Stated, told: NDArray[np.str_]) -> Readings:
    """Read every response. ``told`` has the status that other columns give each row."""
    counted, (asked, *later) = told == "done", stated.responses or [""]
    columns = [table[name] for name in stated.replicates or [asked]]
    stems = {re.sub(r"[ _#.-]*\d+", "", column.name).strip(" _") for column in columns}
    stem = stems.pop() if len(stems) == 1 and stated.replicates else ""
    name = (asked or stem or "response") if stated.replicates else columns[0].name
    rows, items, origins, first = _entries(table, stated, asked, columns, name, counted)
    responses, plain = [first], replace(stated, sd=None, n=None)  # A spread is the first one's.
    for asked in later:
        own, *_, other = _entries(table, plain, asked, [table[asked]], table[asked].name, counted)
        if not np.array_equal(own, rows):  # One value for several repeats counts once.
            if len(own) > len(table):
                raise table.error(f"{asked} lists other repeats than {name}; analyse it by itself")
            starts = np.diff(rows, prepend=-1) > 0
            other = replace(other.at(rows), values=np.where(starts, other.values[rows], np.nan))
        responses.append(other)
    statuses = _statuses(told[rows], items, columns[0].at(rows), responses)
    kept = (replace(r, values=np.where(statuses == "done", r.values, np.nan)) for r in responses)
    block = Block(stem, tuple(column.name for column in columns), origins)
    blocks = [block] if re.search(r"(?i)seed|fold|split|block|day", stem) else []
    return Readings(rows, statuses, tuple(kept), items.decimal, blocks)


def _statuses(
    told: NDArray[np.str_], items: Column, cells: Column, responses: list[Response]
) -> NDArray[np.str_]:
    """Say what became of each repeat: by other columns, the first response, or any time-out."""
    statuses = np.where(told == "done", items.each(status_of, "U10"), told)
    for limits in (r.time_outs for r in responses if r.is_time and r.time_outs is not None):
        statuses[(told == "done") & ~np.isnan(limits)] = "failed"
    statuses[(told != "done") & (cells.each(status_of, "U10") == "impossible")] = "impossible"
    return statuses


def _entries(
    table: Table, stated: Stated, asked: str, columns: list[Column], name: str, counted: Flags
) -> _Entries:
    """Read one response, after the row, the text and the column of each of its values."""

    def read(table: Table, chosen: Flags) -> _Entries:
        rows, items, origins = _stacked(table, columns, chosen, name)
        bounds, timed_out = items.each(_BEYOND.match), cut[rows] | items.each(_TIME_OUT.search)
        items = items.respelled(_BEYOND.sub("", text) for text in items.texts)
        found = _response(table, stated, rows, items, asked, columns[0].unit)
        if bounds.any() and not found.is_time:
            bound = f"'>{items.texts[items.which[bounds][0]][:60]}'"
            problem = f"{name} is {bound}, which is not a number. Only a time-out may be a bound"
            raise table.error(problem, rows[bounds][0])
        if stated.sd is not None:
            found = _with_spread(table, stated, found, counted & (np.bincount(rows, bounds) == 0))
        limits = np.where(bounds | timed_out, np.nan_to_num(found.values), np.nan)
        return rows, items, origins, replace(found, time_outs=limits)

    cut, limited = _cut_off(table, columns[0], counted)
    # Only a time has a limit for its value, and the finished runs' unit may show that it is one.
    timed = limited.any() and read(replace(table, notes=[]), counted)[-1].is_time
    return read(table, counted | limited if timed else counted)


def _cut_off(table: Table, response: Column, counted: Flags) -> tuple[Flags, Flags]:
    """Say which unfinished rows timed out, and which of those may hold the limit as their value."""

    def is_limit(text: str) -> bool:
        amount = units.amount(_BEYOND.sub("", text), response.decimal)
        return amount is not None and amount.value > 0

    said = [c.at(~counted).each(_TIME_OUT.search) for c in (response, *table.having("status"))]
    cut, limited = np.zeros((2, len(table)), dtype=bool)
    cut[~counted] = np.any(said, axis=0) | response.at(~counted).each(_BEYOND.match)
    limited[cut] = response.at(cut).each(is_limit)
    return cut, limited


def _stacked(
    table: Table, columns: list[Column], counted: Flags, name: str
) -> tuple[Integers, Column, Integers]:
    """Return the row, the text and the column of each value. A row may have fewer than others."""
    parts = [items_in(table, column, counted) for column in columns]
    rows = np.concatenate([own for own, _ in parts])
    items = Column.of(name, [text for _, texts in parts for text in texts])
    origins = np.repeat(np.arange(len(parts)), [len(own) for own, _ in parts])
    held = (items.each(status_of, "U10") != "pending") | (len(parts) == 1)
    kept = np.flatnonzero(held | ((np.bincount(rows, held) == 0)[rows] & (origins == 0)))
    kept = kept[np.argsort(rows[kept], kind="stable")]
    return rows[kept], items.at(kept), origins[kept]


def _response(
    table: Table, stated: Stated, rows: Integers, items: Column, asked: str, unit: str
) -> Response:
    values, name = _in_units(table, rows, items, stated.decimal), items.name
    if stated.log and (bad := values <= 0).any():
        problem = f"{name} is {values[bad][0]:g}, and --log needs values above zero"
        raise table.error(problem, rows[bad][0])
    lower, unit = stated.responses.get(asked), items.unit or unit
    if lower is None and asked == next(iter(stated.responses), ""):
        lower = stated.minimize
    lower, clue = lower_is_better(name, unit) if lower is None else (lower, "")
    return Response(name, values, lower, unit, stated.log, direction_from=clue)


def _in_units(table: Table, rows: Integers, items: Column, decimal: str | None) -> Floats:
    """Read numbers, and convert bare ones by a column such as time_unit, if there is one."""
    values, found, words = numbers_in(table, rows, items, decimal), [], vocabulary.words(items.name)
    for column in table.columns:
        named = re.fullmatch(
            r"(?:\w+_)??(?:([a-z]+)_)?(?:units?|uom)", vocabulary.words(column.name)
        )
        if named and not column.stated and any(map(units.is_unit, column.texts)):
            column.role, column.note = "unit", "it gives the unit"
            timed = named[1] == "time" and not re.search(r"per_|iter|byte|mem|rate", words)
            found += (
                [column] if timed or named[1] in (None, "measurement", *words.split("_")) else []
            )
    if items.unit or not found:
        return values
    # Of several, the response's own starts with its name, as primaryMetric.scoreUnit does.
    own = max(found, key=lambda c: c.name.startswith(items.name)).at(rows[~np.isnan(values)])
    if (ratios := units.conversions(own.texts)) is None:
        usual = flag("where", f"{own.name}={own.texts[np.bincount(own.which).argmax()]}")
        problem = f"the rows measure different things ({first_few(own.texts)})"
        raise table.error(f"by {own.name}, {problem}. Keep one, as with {usual}")
    items.unit = min(sorted(ratios), key=ratios.__getitem__, default="")
    values[~np.isnan(values)] *= own.each(ratios.__getitem__, float)
    if len(ratios) > 1:
        mixed = first_few(sorted(ratios))
        table.notes.append(f"By {own.name}, the rows mix {mixed}; all are given in {items.unit}.")
    return values


def _with_spread(table: Table, stated: Stated, means: Response, counted: Flags) -> Response:
    """Attach each mean's standard deviation and count of repeats."""
    column, valued = table[str(stated.sd)], ~np.isnan(means.values)
    if column.name == means.name:
        found = map(PLUS_MINUS.search, column.texts)
        column = column.respelled(match[1].strip() if match else "" for match in found)
    n = (
        table[stated.n]
        if isinstance(stated.n, str)
        else Column.of("n", [str(stated.n)] * len(table))
    )
    (rows, spreads, _), (own, items, _) = (
        _stacked(table, [c], counted, c.name) for c in (column, n)
    )
    if not len(valued) == len(rows) == len(own) == len(table):
        raise table.error("with --sd and --n, a cell holds one number and no list")
    valued &= counted
    spreads.name, counts = means.name, numbers_in(table, rows, items, stated.decimal)
    sds = np.where(counts == 1, 0.0, _in_units(table, rows, spreads, stated.decimal))
    if (ratios := units.conversions({means.unit, spreads.unit} - {""})) is None:
        raise table.error(f"{means.name} and {stated.sd} are not in units that compare")
    whole = (counts >= 1) & (counts <= 1e9) & (counts == np.floor(counts))
    if (bad := valued & ~whole).any():
        raise table.error(f"--n {stated.n} must be a whole number from 1 to 1e9", rows[bad][0])
    if (bad := valued & ~(sds >= 0)).any():
        raise table.error(f"--sd {stated.sd} must be a number, and not below zero", rows[bad][0])
    if len(ratios) > 1:
        unit, sds = min(ratios, key=ratios.__getitem__), sds * ratios[spreads.unit]
        means = replace(means, values=means.values * ratios[means.unit], unit=unit)
    sizes = np.where(valued, counts, 1).astype(np.int64)
    return replace(means, counts=sizes, sds=np.where(valued, sds, 0.0))
