"""Say what kind each factor is: levels or a range, and always active or conditional on another."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies import units
from wwblab.studies.factors import Flags, NamedFactor, NamedRange
from wwblab.studies.phrases import flag
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.levels import MISSING, Levels
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.state import Roles
from wwblab.studies.reading.table import Table, crossed, determines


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
        guards = [other for other in roles.factors if _guards(other, blank)]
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


def _guards(factor: Levels, blank: Flags) -> bool:
    """Tell whether some levels of a factor, and not its own blank, have just the ``blank`` rows."""
    if len(factor.labels) > MAX_LEVELS or not evidence.recurs(factor):
        return False
    closed = [factor.labels[code] for code in np.unique(factor.codes[blank]) if code >= 0]
    return determines(factor.codes, blank * 1) and not all(map(order.is_blank, closed))


def named_factors(roles: Roles, log_scales: Mapping[str, bool]) -> list[NamedFactor]:
    """Return each factor as levels or as a range. ``log_scales`` has those that a tool states."""
    settings = crossed([factor.codes for factor in roles.factors], roles.rows).max(initial=0) + 1
    named = []
    for factor in roles.factors:
        count = len(factor.labels)
        swept = evidence.looks_chosen(factor) and (count <= 12 or len(roles.factors) == 1)
        recurring = count < 6 or swept or 2 * count <= settings + 1
        levels = count <= MAX_LEVELS and (recurring or len(factor.amounts) < count)
        if factor.declared is not None:
            named.append(factor.declared)
        elif levels or not factor.numeric:
            named.append(_with_levels(factor, roles.table.source))
        else:
            factor.codes[np.isnan(factor.values)] = MISSING  # A word has no place in a range.
            named.append(_range_of(factor, log_scales.get(factor.name)))
    return named


def _range_of(factor: Levels, log: bool | None) -> NamedRange:
    """Return the range from a column's lowest value to its highest."""
    sizes = factor.amounts
    low, high = float(sizes.min()), float(sizes.max())
    if log is None:
        linear, logarithmic, _ = evidence.spread_scores(sizes)
        # A few draws say little, so where a log scale is unusual it has to fit far better.
        margin = 0 if high <= 0.1 or high >= 100 * low else 3
        log = bool(high > 4 * low and logarithmic > linear + margin)
    return NamedRange(factor.name, (low, high), log=log, integer=not (sizes % 1).any())


def _with_levels(factor: Levels, source: str) -> NamedFactor:
    """Return a factor that has levels. Numbers, versions and ordered categories have an order."""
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
