"""Assemble the responses: their repeats, units, spreads and counts."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wwblab._text import first_few
from wwblab.studies import units
from wwblab.studies.direction import lower_is_better
from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.phrases import flag
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.values import Numbers, read_numbers, spreads_of
from wwblab.studies.reading.formats.sheet import check_size
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.table import Column, Table
from wwblab.studies.schema import Block, Response
from wwblab.studies.spelling import status_of


@dataclass(frozen=True)
class Readings:
    """The responses, with an entry for each repeat. ``rows`` has its row of the table."""

    rows: Integers
    statuses: NDArray[np.str_]
    responses: tuple[Response, ...]
    decimal: str
    block: Block | None = None
    """Which column a repeat stood in, if the columns are named as seeds, folds or blocks."""


def measured_columns(table: Table, stated: Stated) -> list[str]:
    """Name the columns that hold the responses, their repeats, spreads and counts."""
    responses = list(stated.responses)[bool(stated.replicates) :]
    names = [table[name].name for name in (*stated.replicates, *responses)]
    if len(set(names)) < len(names):
        raise ValueError(f"a column is named twice among the responses {first_few(names)}")
    extra = [("sd", stated.sd), ("n", stated.n), *(("replicates", r) for r in stated.replicates)]
    roles = {table[name].name: role for role, name in extra if isinstance(name, str)}
    table.roles |= roles
    return list(dict.fromkeys([*names, *roles]))


def _unit_column(table: Table, spared: set[str], response: str) -> Column | None:
    """Return the column that says in what unit each row's response is, such as time_unit."""
    found, name = [], vocabulary.words(response)
    for column in table.columns:
        named = re.fullmatch(
            r"(?:\w+_)??(?:([a-z]+)_)?(?:units?|uom)", vocabulary.words(column.name)
        )
        if named and column.name not in spared and any(map(units.is_unit, column.texts)):
            table.ignored[column.name], table.roles[column.name] = "it gives the unit", "unit"
            timed = named[1] == "time" and not re.search(r"per_|iter|byte|mem|rate", name)
            own = named[1] in (None, "measurement", *name.split("_"))
            found += [column] if own or timed else []
    # Of several, the response's own starts with its name, as primaryMetric.scoreUnit does.
    return max(found, key=lambda c: c.name.startswith(response), default=None)


def read_responses(
    table: Table, stated: Stated, statuses: NDArray[np.str_], spared: set[str]
) -> Readings:
    """Read every response. ``statuses`` has what other columns say of each row."""
    counted = statuses == "done"

    def read(column: Column, name: str) -> Numbers:
        numbers = read_numbers(table, column, counted, stated.decimal)
        own = _unit_column(table, spared, name)
        return _in_units(table, numbers, own, counted) if own and not numbers.unit else numbers

    wanted = list(stated.responses.items())
    block = None
    if stated.replicates:
        columns = [table[name] for name in stated.replicates]
        stem = _stem([column.name for column in columns])
        name, lower = wanted.pop(0) if wanted else (stem or "response", None)
        first, block = _side_by_side(table, [read(c, name) for c in columns], columns, stem)
    else:
        asked, lower = wanted.pop(0)
        name, first = table[asked].name, read(table[asked], table[asked].name)
    check_size(table.source, len(first.rows), 1)
    lower = stated.minimize if lower is None else lower
    responses = [_response(table, stated, name, lower, first)]
    if stated.sd is not None:
        spreads = (
            spreads_of(table[stated.sd]) if table[stated.sd].name == name else table[stated.sd]
        )
        responses[0] = _with_spread(table, stated, responses[0], first, read(spreads, name))
    for asked, lower in wanted:
        name = table[asked].name
        aligned = _aligned(table, name, read(table[asked], name), first)
        responses.append(_response(table, stated, name, lower, aligned))
    told = statuses[first.rows]
    merged = np.where(told == "done", first.statuses, told)
    impossible = table[stated.landmark or ""].each(status_of, object) == "impossible"
    merged[impossible[first.rows]] = "impossible"
    responses = [replace(r, values=np.where(merged == "done", r.values, np.nan)) for r in responses]
    return Readings(first.rows, merged, tuple(responses), first.decimal, block)


def _stem(names: list[str]) -> str:
    """Return what names such as "Rep 1" and "Rep 2" share, if they differ only by a number."""
    stems = {re.sub(r"[ _#.-]*\d+", "", name).strip(" _") for name in names}
    return stems.pop() if len(stems) == 1 else ""


def _response(
    table: Table, stated: Stated, name: str, lower: bool | None, numbers: Numbers
) -> Response:
    if stated.log and (bad := numbers.values <= 0).any():
        raise ValueError(
            f"{table.source}, row {table.lines[numbers.rows[np.argmax(bad)]]}: {name} is "
            f"{numbers.values[bad][0]:g}, and --log needs values above zero"
        )
    unit = numbers.unit or table.units.get(name, "")
    lower, clue = lower_is_better(name, unit) if lower is None else (lower, "")
    return Response(name, numbers.values, lower, unit, stated.log, direction_from=clue)


def _in_units(table: Table, numbers: Numbers, column: Column, counted: Flags) -> Numbers:
    """Convert values by a column of units to the smallest of them."""
    valued = ~np.isnan(numbers.values) & counted[numbers.rows]
    own = column.at(numbers.rows[valued])
    ratios = units.conversions(own.texts)
    if ratios is None:
        usual = own.texts[np.bincount(own.which).argmax()]
        raise ValueError(
            f"{table.source}: by {column.name}, the rows measure different things "
            f"({first_few(own.texts)}). Keep one, as with {flag('where', f'{column.name}={usual}')}"
        )
    values, unit = numbers.values.copy(), min(sorted(ratios), key=ratios.__getitem__, default="")
    values[valued] *= own.each(ratios.__getitem__, float)
    if len(ratios) > 1:
        mixed = first_few(sorted(ratios))
        table.notes.append(f"By {column.name}, the rows mix {mixed}; all are given in {unit}.")
    return numbers._replace(values=values, unit=unit)


def _converted(table: Table, parts: list[Numbers], names: str) -> tuple[list[Floats], str]:
    """Bring several columns to one unit."""
    ratios = units.conversions({part.unit for part in parts} - {""})
    if ratios is None:
        raise ValueError(f"{table.source}: {names} are not in units that compare")
    unit = min(sorted(ratios), key=ratios.__getitem__, default="")
    return [part.values * ratios.get(part.unit, 1.0) for part in parts], unit


def _side_by_side(
    table: Table, parts: list[Numbers], columns: list[Column], stem: str
) -> tuple[Numbers, Block | None]:
    """Stack columns of repeats. A row may have fewer than the others."""
    scaled, unit = _converted(table, parts, first_few([column.name for column in columns]))
    rows, statuses = (np.concatenate([part[i] for part in parts]) for i in (0, 2))
    origins = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
    anything = np.bincount(rows, statuses != "pending", len(table.lines)) > 0
    kept = np.flatnonzero((statuses != "pending") | (~anything[rows] & (origins == 0)))
    kept = kept[np.argsort(rows[kept], kind="stable")]
    numbers = Numbers(
        rows[kept], np.concatenate(scaled)[kept], statuses[kept], unit, parts[0].decimal
    )
    if not re.search(r"(?i)seed|fold|split|block|day", stem):
        return numbers, None
    return numbers, Block(stem, tuple(column.name for column in columns), origins[kept])


def _aligned(table: Table, name: str, later: Numbers, first: Numbers) -> Numbers:
    """Give a later response an entry for each repeat of the first. One value counts once."""
    if np.array_equal(later.rows, first.rows):
        return later
    if len(later.rows) > len(table.lines):
        raise ValueError(
            f"{table.source}: {name} lists other numbers of repeats than the first response; "
            "analyse it by itself"
        )
    values = np.full(len(first.rows), np.nan)
    values[np.unique(first.rows, return_index=True)[1]] = later.values
    return later._replace(rows=first.rows, values=values)


def _with_spread(
    table: Table, stated: Stated, response: Response, means: Numbers, spreads: Numbers
) -> Response:
    """Attach each mean's standard deviation and count of repeats."""
    valued = ~np.isnan(means.values)
    if isinstance(stated.n, str):
        every = np.ones(len(table.lines), dtype=bool)
        counts = read_numbers(table, table[stated.n], every, means.decimal).values
    else:
        counts = np.full(len(table.lines), stated.n, dtype=float)
    if not len(means.rows) == len(spreads.rows) == len(counts) == len(table.lines):
        raise ValueError(f"{table.source}: with --sd and --n, a cell holds one number and no list")
    (values, sds), unit = _converted(table, [means, spreads], f"{response.name} and {stated.sd}")
    sds = np.where(counts == 1, 0.0, sds)
    whole = (counts >= 1) & (counts <= 1e9) & (counts == np.floor(counts))
    for bad, problem in [
        (valued & ~whole, f"--n {stated.n} must be a whole number from 1 to 1e9"),
        (valued & ~(sds >= 0), f"--sd {stated.sd} must be a number, and not below zero"),
    ]:
        if bad.any():
            raise ValueError(f"{table.source}, {table.rows_named(bad)}: {problem}")
    sizes = np.where(valued, counts, 1).astype(np.int64)
    return replace(response, values=values, unit=unit, counts=sizes, sds=np.where(valued, sds, 0.0))
