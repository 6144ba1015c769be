"""Say what kind each factor is: levels or a range, and always active or conditional on another."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies import units
from wwblab.studies.factors import NamedFactor
from wwblab.studies.phrases import flag
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.levels import MISSING, Levels
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.state import Roles
from wwblab.studies.reading.table import Table, crossed, determines


class Span(NamedTuple):
    """A range, from the lowest value in a file to the highest."""

    low: float
    high: float
    log: bool
    integer: bool


def conditions_of(roles: Roles) -> dict[str, dict[str, list[str]]]:
    """Find each setting that is blank exactly where another has some levels, and drop its blank."""
    found = {}
    for index, factor in enumerate(roles.factors):
        if factor.declared:
            continue
        blank = (factor.codes == MISSING) | ((factor.codes == 0) & order.is_blank(factor.labels[0]))
        skip = int((factor.codes[blank] == 0).any())
        if not blank.any() or len(factor.labels) - skip < 2:
            continue
        guards = [g for g in roles.factors if g is not factor and evidence.recurs(g)]
        guards = [
            g for g in guards if len(g.labels) <= MAX_LEVELS and determines(g.codes, blank * 1)
        ]
        # A guard has a level where the setting has none, so two settings never guard each other.
        guards = [
            g
            for g in guards
            if not all(order.is_blank(g.labels[c]) for c in {*g.codes[blank].tolist()} if c >= 0)
        ]
        if guard := min(guards, key=lambda g: (len(g.labels), g.name), default=None):
            active = [guard.labels[code] for code in np.unique(guard.codes[~blank]) if code >= 0]
            found[factor.name] = {guard.name: active}
            roles.factors[index] = replace(
                factor,
                labels=factor.labels[skip:],
                sizes=factor.sizes[skip:],
                codes=np.where(blank, 0, factor.codes - skip),
                notes=(f"{factor.name} acts only where {guard.name} is {' or '.join(active)}.",),
            )
    return found


def span_of(factor: Levels, roles: Roles) -> Span | None:
    """Return a factor's range, if it is a number with too many values to be taken as levels."""
    count, sizes = len(factor.labels), factor.amounts
    if factor.declared or len(sizes) < count or count < 6:
        return None
    if count <= MAX_LEVELS:
        settings = crossed([other.codes for other in roles.factors], roles.rows).max() + 1
        swept = evidence.looks_chosen(factor) and (count <= 12 or len(roles.factors) == 1)
        if swept or 2 * count <= settings + 1:
            return None
    low, high = float(sizes.min()), float(sizes.max())
    linear, log, _ = evidence.spread_scores(sizes)
    # A few draws say little, so where a log scale is unusual it has to fit far better.
    margin = 0 if high <= 0.1 or high >= 100 * low else 3
    return Span(low, high, bool(high > 4 * low and log > linear + margin), not (sizes % 1).any())


def with_levels(factor: Levels, source: str) -> NamedFactor:
    """Return a factor that has levels. Numbers, versions and ordered categories have an order."""
    if factor.declared is not None:
        return factor.declared
    if len(labels := factor.labels) > MAX_LEVELS:
        raise ValueError(
            f"{source}: {factor.name} has {len(labels):,} different values, and a factor at most "
            f"{MAX_LEVELS} levels. To say which count, pass "
            + flag("factor", f"{factor.name}=A,B,...")
        )
    versions = all(re.fullmatch(r"v?\d+(\.\d+)+", level) for level in labels)
    ordered = len(factor.amounts) == len(labels) or versions or bool(factor.column.order)
    return NamedFactor(factor.name, labels, len(labels) > 2 and ordered)


def doubts_about(factor: Levels, table: Table) -> Iterator[str]:
    """Stop at levels that cannot be what was meant, and yield notes on those that may not be."""
    name, labels, counts = factor.name, factor.labels, factor.counts
    yield from factor.notes
    if factor.declared is not None or len(labels) > MAX_LEVELS:
        return
    if len(order.date_orders(labels)) > 1:
        raise ValueError(
            f"{table.source}: in {name}, either of {labels[0]} and {labels[1]} may be the later "
            f"date. Pass {flag('factor', f'{name}=EARLIER,LATER')}, or other --factors"
        )
    amounts = [amount for level in labels if (amount := units.amount(level))]
    if len(amounts) == len(labels) > len(factor.amounts) and units.in_one_unit(amounts) is None:
        listed = flag("factor", f"{name}={','.join(labels[::-1])}")
        yield f"The units of {name} do not compare. To turn its order round, pass {listed}."
    held_out = [text for text in labels if re.fullmatch(r"(?i)test|val(id\w*)?|dev|eval", text)]
    if held_out and "train" in map(str.casefold, labels):
        yield (
            f"{name} is read as a setting, so the effects average over training and held-out "
            f"scores. To keep one, pass {flag('where', f'{name}={held_out[0]}')}."
        )
    *usual, stray = (labels[place] for place in np.argsort(-counts, kind="stable"))
    if len(usual) < 2 or counts.min() > 1 or np.sort(counts)[1] < 3:
        return
    row = table.rows_named(factor.codes == labels.index(stray))
    finding = f"{name} is {' or '.join(map(repr, usual[:4]))}, but {stray!r} in {row}"
    alike = get_close_matches(stray, usual, cutoff=0.8) and not re.search(r"\d", stray)
    word = not (units.amount(stray) or order.is_none(stray) or factor.column.marked)
    if word and len(usual) == 2 and (len(factor.amounts) == 2 or alike):
        raise ValueError(
            f"{table.source}: {finding}. Correct it, or pass "
            f"{flag('factor', f'{name}=' + ','.join(labels))} if it is a level, or other --factors"
        )
    yield f"{finding}. It counts as a level; is it a typing error?"
