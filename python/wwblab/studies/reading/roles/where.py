"""Keep the rows that ``--where`` asks for. Its value is read as a cell of the column would be."""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from wwblab._text import first_few
from wwblab.studies import spelling, units
from wwblab.studies.factors import Flags, Level, key_of, label
from wwblab.studies.reading.cells import dates, order
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.roles import designs, evidence
from wwblab.studies.reading.stated import Condition

Comparison = Callable[[Any, Any], Any]
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def keep_where(table: Table, condition: Condition) -> None:
    name, sign, values = condition
    column, listed = table[name], " or ".join(map(label, values))
    if not (column.role or column.marked or evidence.leaning(column, table) < 0):
        table.put(column, designs.at_set_points(column, values))
        column = table[name]
    if sign in _COMPARISONS:
        kept = _compared(table, column, sign, listed)
    else:
        kept = np.any([_holding(table, column, value) for value in values], axis=0) == (sign == "=")
    said = f"{column.name} {'is' if sign == '=' else sign} {listed}"
    if not kept.any():
        raise ValueError(f"{table.source} has no row left in which {said}")
    table.notes.append(f"Kept the {kept.sum():,} of {len(kept):,} rows where {said}.")
    table.keep(kept)


def _with_row(column: Column, text: str) -> Column:
    texts = [*dict.fromkeys([*column.texts, text])]
    return replace(column, texts=texts, which=np.append(column.which, texts.index(text)))


def _holding(table: Table, column: Column, value: Level) -> Flags:
    text = "" if value is None and "None" not in column.texts else str(value)
    exact = text in column.texts or (not column.numeric and order.are_versions(column.labels))
    form = str if exact else lambda text: str(key_of(text)).casefold()
    if (hit := column.each(lambda own: form(own) == form(text))).any():  # With its other spellings.
        return hit | np.isin(column.codes, column.codes[hit & (column.codes >= 0)])
    if dates.readings([text]):
        hit = column.each((_as_dates(column, operator.eq, text) or set()).__contains__)
    else:
        codes = _with_row(column, text).codes
        hit = (codes[:-1] == codes[-1]) & (codes[-1] >= 0)
    if hit.any():
        return hit
    held = first_few(sorted(column.texts))
    raise table.error(f"{column.name} is never {text!r} in the rows that are kept; it holds {held}")


def _compared(table: Table, column: Column, sign: str, bound: str) -> Flags:
    """A row that has nothing to compare is not kept."""
    for way in (_as_dates, _as_versions, _as_grades, _as_amounts):
        if (kept := way(column, _COMPARISONS[sign], bound)) is not None:
            return column.each(kept.__contains__)
    raise table.error(
        f"{sign} takes numbers in units that compare, grades, versions, or dates whose day and "
        f"month are clear, but {column.name} holds {first_few(column.texts, 6)} and the bound is "
        f"{bound!r}. List the values with ="
    )


def _as_dates(column: Column, compare: Comparison, bound: str) -> set[str] | None:
    def meets(moment: datetime, limit: datetime) -> bool:
        if moment.tzinfo and limit.tzinfo:
            return bool(compare(moment, limit))
        return bool(compare(moment.replace(tzinfo=None), limit.replace(tzinfo=None)))

    texts = [text for text in column.texts if not spelling.is_missing(text)]
    spelt = texts if dates.day_of(bound) != bound else [*map(dates.day_of, texts)]
    # The column may tell whether the day comes first in the bound.
    limits = {each[-1] for each in dates.readings([*spelt, bound]) or dates.readings([bound])}
    answers = [
        {text for text, moment in zip(texts, moments, strict=True) if meets(moment, limit)}
        for moments in (dates.readings(spelt) if limits else ())
        for limit in limits
    ]
    return answers[0] if answers and all(each == answers[0] for each in answers) else None


def _as_versions(column: Column, compare: Comparison, bound: str) -> set[str] | None:
    def key(text: str) -> list[int]:
        return [*map(int, re.sub(r"^v|(\.0+)+$", "", text).split("."))]

    texts = [text for text in column.texts if not spelling.is_missing(text)]
    if column.numeric or not order.are_versions([*texts, f"{bound}.0"]):
        return None
    return {text for text in texts if compare(key(text), key(bound))}


def _as_grades(column: Column, compare: Comparison, bound: str) -> set[str] | None:
    texts = [text for text in column.texts if not spelling.is_missing(text)]
    if bound in column.order:
        ranks = {level: place for place, level in enumerate(column.order)}
    else:
        ranks = order.grades_of([text for text in (*texts, bound) if not order.is_none(text)])
    if column.numeric or not ranks:
        return None
    return {t for t in texts if compare(ranks.get(t, -np.inf), ranks.get(bound, -np.inf))}


def _as_amounts(column: Column, compare: Comparison, bound: str) -> set[str] | None:
    decimal = spelling.own_decimal(column.texts, column.decimal)
    known = {text: amount for text in column.texts if (amount := units.amount(text, decimal))}
    limit = units.amount(bound) or units.amount(bound, ",")
    if limit and not limit.unit and len(kinds := {unit for _, unit in known.values()}) == 1:
        limit = limit._replace(unit=kinds.pop())
    sized = column.amounts.size or (known and any(map(spelling.status_of, column.texts)))
    if not (limit and sized and (sizes := units.in_one_unit([*known.values(), limit]))):
        return None
    held = dict(zip(known, sizes[0], strict=False))
    held |= {text: float(text) for text in column.texts if re.fullmatch(r"-?[Ii]nf(inity)?", text)}
    return {text for text, size in held.items() if compare(size, sizes[0][-1])}
