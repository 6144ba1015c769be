"""Say what kind each factor is: levels or a range, and always active or conditional on another."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies import spelling, units
from wwblab.studies.factors import Floats, NamedFactor, NamedRange, is_blank, label
from wwblab.studies.phrases import flag, rows_named
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.roles import evidence
from wwblab.studies.schema import CENTRE

Rules = dict[str, dict[str, list[str]]]


def coded(table: Table, column: Column, settings: int, rules: Rules) -> tuple[NamedFactor, Floats]:
    """Return a column's factor and each row's code, number or NaN. Add to ``rules`` its own."""
    if column.declared or len(column.labels) < 2:
        factor = replace(column.declared or _completed(table, column), name=column.name)
        return factor, _as_declared(table, column, factor)
    blank, guard = column.blank, evidence.guard_of(column, table.having("factor"))
    if guard and len(column.at(~blank).labels) > 1:
        active = [guard.labels[code] for code in np.unique(guard.codes[~blank]) if code >= 0]
        rules[column.name] = {guard.name: active}
        table.notes.append(f"{column.name} acts only where {guard.name} is {' or '.join(active)}.")
        lowest = column.at(~blank).labels[0]
        column = column.respelled(lowest if is_blank(text) else text for text in column.texts)
    labels, count = column.labels, len(column.labels)
    swept = evidence.looks_chosen(column) and (count <= 12 or len(table.having("factor")) == 1)
    recurring = count < 6 or swept or 2 * count <= settings + 1 or len(column.amounts) < count
    if column.numeric and not (recurring and count <= MAX_LEVELS):
        return _range_of(column), column.values
    if count > MAX_LEVELS:
        raise table.error(
            f"{column.name} has {count:,} different values, and a factor at most {MAX_LEVELS} "
            f"levels. To say which count, pass {flag('factor', f'{column.name}=A,B,...')}"
        )
    if column.centred:
        return NamedFactor(column.name, labels[::2]), np.array([0, CENTRE, 1, np.nan])[column.codes]
    table.notes += _doubts(table, column)
    versions = order.are_versions(labels)
    ordered = count > 2 and (len(column.amounts) == count or versions or bool(column.order))
    return NamedFactor(column.name, labels, ordered), np.where(
        column.codes < 0, np.nan, column.codes
    )


def _range_of(column: Column) -> NamedRange:
    sizes, log = column.amounts, column.log
    low, high = float(sizes.min()), float(sizes.max())
    if log is None:
        linear, logarithmic, _ = evidence.spread_scores(sizes)
        # A few draws say little, so where a log scale is unusual it has to fit far better.
        margin = 0 if high <= 0.1 or high >= 100 * low else 3
        log = bool(high > 4 * low and logarithmic > linear + margin)
    whole = not (sizes % 1).any() and abs(sizes).max() < 1e15  # Past that, every float is whole.
    return NamedRange(column.name, (low, high), log=log, integer=whole)


def _completed(table: Table, column: Column) -> NamedFactor:
    """Find the levels of a named column that has shown at most one so far."""
    pairs = [(f.labels[0], f.labels[1]) for f in table.having("factor") if len(f.labels) == 2]
    pair = spelling.usual_levels(column.labels[0], pairs) if column.labels else None
    if pair is None and len(table):
        held = f"always {first_few(column.labels)}" if column.labels else "empty"
        raise table.error(
            f"{column.name} is not a factor, since it is {held}. "
            f"To say which levels it has, pass {flag('factor', f'{column.name}=OFF,ON')}"
        )
    return NamedFactor(column.name, pair or ("0", "1"))


def _as_declared(table: Table, column: Column, factor: NamedFactor) -> Floats:
    """Code a column by the levels or the range that the user gave."""
    levels = () if isinstance(factor, NamedRange) else factor.levels
    spelled = {spelling.bare(spelling.tidy(label(x))): code for code, x in enumerate(levels)}
    folded = {text.casefold(): code for text, code in spelled.items()}
    decimal = spelling.own_decimal(column.texts, column.decimal)

    def code(text: str) -> float:
        if text in spelled:
            return spelled[text]
        # pandas writes None as a blank.
        for spelt in [text or "None"] * bool(levels) + [spelling.level_key(text, decimal)]:
            with suppress(ValueError):
                return float(factor.code(spelt))
        return folded.get(text.casefold(), np.nan) if len(folded) == len(spelled) else np.nan

    codes = column.each(code, float)
    if levels and len(codes) and np.isnan(codes).all():
        held = first_few(column.texts, 6)
        raise table.error(
            f"{column.name} is never {' or '.join(map(repr, levels))}; it holds {held}"
        )
    return codes


def _doubts(table: Table, column: Column) -> Iterator[str]:
    """Stop at levels that cannot be what was meant, and yield notes on those that may not be."""
    name, labels = column.name, column.labels
    listed = flag("factor", f"{name}={','.join(labels[::-1])}")
    if len(order.date_orders(labels)) > 1:
        raise table.error(
            f"in {name}, either of {labels[0]} and {labels[1]} may be the later date. Pass "
            f"{flag('factor', f'{name}=EARLIER,LATER')}, or other --factors"
        )
    if spelling.is_missing(labels[0]) and not (evidence.is_switch(column) or labels[1] in "xX"):
        yield f"A blank in {name} is read as a level of its own."
    amounts = [amount for level in labels if (amount := units.amount(level))]
    if len(amounts) == len(labels) > len(column.amounts) and units.in_one_unit(amounts) is None:
        yield f"The units of {name} do not compare. To turn its order round, pass {listed}."
    elif all(map(spelling.is_number, labels)) and not len(column.amounts):
        yield f"{name} is read as versions, so that x.1 and x.10 differ, and x.10 follows x.9."
    held_out = [text for text in labels if re.fullmatch(r"(?i)test|val(id\w*)?|dev|eval", text)]
    if held_out and "train" in map(str.casefold, labels):
        yield (
            f"{name} is read as a setting, so the effects average over training and held-out "
            f"scores. To keep one, pass {flag('where', f'{name}={held_out[0]}')}."
        )
    if finding := stray_level(table, column):
        yield f"{finding}. It counts as a level; is it a typing error?"


def stray_level(table: Table, column: Column) -> str:
    """Describe a level that one row alone has. Stop if it must be a typing error."""
    name, labels, counts = column.name, column.labels, column.counts
    if len(labels) < 3 or counts.min() > 1 or np.sort(counts)[1] < 3:
        return ""
    *usual, stray = (labels[place] for place in np.argsort(-counts, kind="stable"))
    row = rows_named(table.lines[column.codes == labels.index(stray)].tolist())
    finding = f"{name} is {' or '.join(map(repr, usual[:4]))}, but {stray!r} in {row}"
    alike = get_close_matches(stray, usual, cutoff=0.8) and not re.search(r"\d", stray)
    word = not (units.amount(stray) or order.is_none(stray) or column.marked)
    if word and len(usual) == 2 and (len(column.amounts) == 2 or alike):
        listed = flag("factor", f"{name}={','.join(labels[::-1])}")
        raise table.error(f"{finding}. Correct it, or pass {listed} or other --factors")
    return finding
