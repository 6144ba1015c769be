"""Turn a table into runs: choose the factors among its columns, and code its rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling
from wwblab.studies.factors import MAX_FACTORS, Floats, Level, NamedFactor, NamedSpace, Setting
from wwblab.studies.phrases import rows_named, some
from wwblab.studies.reading.columns import MISSING, OTHER, Candidate, Column
from wwblab.studies.reading.response import apply_status_columns, read_response
from wwblab.studies.reading.sheet import Sheet
from wwblab.studies.schema import CENTRE, Response, Schema, SetAside

Levels = Mapping[str, Sequence[Level]]
TELLS_STATUS = "it tells which runs gave a value"

_BACKWARDS = [("high", "low"), ("hi", "lo"), ("with", "without"), ("w/", "w/o"), ("new", "old")]
_BACKWARDS += [("active", "inactive"), ("large", "small"), ("long", "short"), ("ja", "nein")]
_REPEAT_NAME = re.compile(r"(random[ _])?seed|rep(eat|licate|lication|etition)?|trial", re.I)


class Results(NamedTuple):
    """A table's schema, with what is needed to add rows in the table's own layout."""

    schema: Schema
    sheet: Sheet
    places: list[tuple[int, int | None]]
    """Each factor's column and, in a column of masks, its position."""
    decimal: str


def read_results(
    sheet: Sheet,
    response: str,
    factors: Sequence[str] | None = None,
    levels: Levels | None = None,
    decimal: str | None = None,
    *,
    minimize: bool = False,
    invalid: Iterable[Setting] = (),
    inactive_unless: Mapping[str, Setting] | None = None,
) -> Results:
    """Code a table. ``factors`` chooses columns; ``levels`` gives some of them their off and on."""
    target = sheet.find(response)
    values, statuses, decimal = read_response(sheet, target, decimal)
    named = None if factors is None else [sheet.find(name) for name in factors]
    given = {
        sheet.find(name): NamedFactor(name, tuple(pair)) for name, pair in (levels or {}).items()
    }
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
    space = NamedSpace.of([candidate.factor for candidate in chosen], invalid, inactive_unless)
    lines = np.array(sheet.lines, dtype=np.int64)
    corner = (codes >= 0).all(axis=0)
    centre = (codes == CENTRE).any(axis=0) & (codes >= CENTRE).all(axis=0) & (outcomes == "done")
    kept = corner | centre
    schema = Schema(
        space,
        codes.T[kept].astype(np.int64),
        (Response(sheet.header[target], values[kept], bool(minimize)),),
        outcomes[kept],
        lines[kept],
        sheet.source,
        ignored=left_out,
        set_aside=list(_set_aside(sheet, chosen, codes, outcomes)),
        notes=[*sheet.notes, *_centre_note(sheet, chosen, codes), *_surprises(space)],
    )
    return Results(schema, sheet, [(c.column, c.position) for c in chosen], decimal)


def _only_status(column: Column, candidate: Candidate, values: Floats) -> bool:
    valued = ~np.isnan(values)
    if candidate.factor.off == "":  # Runs that are ticked off as they are made.
        return np.array_equal(candidate.codes, valued)
    return len(set(candidate.codes[valued])) == 1 and column.tells_status()


def _completed(column: Column, reason: str, chosen: Sequence[Candidate]) -> Candidate:
    """Find the levels of a named column that has shown at most one so far."""
    seen = {text for text in column.texts if not spelling.is_missing(text)}
    neighbours = [(str(other.factor.off), str(other.factor.on)) for other in chosen]
    pair = spelling.usual_levels(seen.pop(), neighbours) if len(seen) == 1 else None
    if pair is None and column.texts:
        raise ValueError(
            f"{column.sheet.source}: {column.name} is not a two-level factor, since {reason}. "
            f"To say which two levels count, pass --factor '{column.name}=OFF,ON'"
        )
    return column.declared(NamedFactor(column.name, pair or ("0", "1")))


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


def _holding(
    sheet: Sheet, chosen: list[Candidate], hit: NDArray[np.bool_]
) -> tuple[str, tuple[int, ...]]:
    """Name the factors and list the rows of the cells that are hit."""
    names = [c.factor.name for c, cells in zip(chosen, hit, strict=True) if cells.any()]
    return some(names), tuple(np.compress(hit.any(axis=0), sheet.lines).tolist())


def _centre_note(sheet: Sheet, chosen: list[Candidate], codes: NDArray[np.int8]) -> Iterator[str]:
    names, rows = _holding(sheet, chosen, codes == CENTRE)
    if rows:
        yield (
            f"Centre points, kept out of the effects: {rows_named(rows)} "
            f"({names} at a middle value)."
        )


def _set_aside(
    sheet: Sheet, chosen: list[Candidate], codes: NDArray[np.int8], statuses: NDArray[np.str_]
) -> Iterator[SetAside]:
    """Account for every row that is not a run with a value."""
    for code, reason in [
        (MISSING, "Skipped for want of a level of"),
        (OTHER, "Skipped for holding neither level of"),
    ]:
        names, rows = _holding(sheet, chosen, codes == code)
        if rows:
            yield SetAside(f"{reason} {names}", rows)
    for status, reason in [
        ("pending", "No value"),
        ("failed", "Failed, so not counted"),
        ("impossible", "Impossible, so left out of the effects and the best pick"),
    ]:
        if (hit := statuses == status).any():
            yield SetAside(reason, tuple(np.compress(hit, sheet.lines).tolist()))


def _surprises(space: NamedSpace) -> Iterator[str]:
    """Point out where the rules for reading a table may not give what its author meant."""
    for factor in space.factors:
        off, on = str(factor.off).lower(), str(factor.on).lower()
        if (off, on) in _BACKWARDS or spelling.in_two_units(off, on):
            yield (
                f"{factor.name} is on at {factor.on!r}, the later label. To turn it round, "
                f"pass --factor '{factor.name}={factor.on},{factor.off}'."
            )
        if _REPEAT_NAME.fullmatch(factor.name):
            yield (
                f"{factor.name} has two levels, so it counts as a factor. If it only tells "
                "repeats apart, pass --factors without it."
            )
