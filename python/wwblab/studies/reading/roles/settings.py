"""Tell the settings among some columns from the outcomes.

Each column is judged against the plan that the surer ones make. The order is that of their
evidence, and never the file's. Then `draws` looks for settings that follow no plan.
"""

import math

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.order import is_none
from wwblab.studies.reading.cells.table import cells_of, determines
from wwblab.studies.reading.cells.values import holds_readings
from wwblab.studies.reading.roles import draws, evidence
from wwblab.studies.reading.roles.clues import is_marked
from wwblab.studies.reading.roles.evidence import (
    CROSSED,
    OUTCOME,
    has_levels,
    is_even,
    is_switch,
    looks_chosen,
)
from wwblab.studies.reading.roles.plan import Plan, held_by
from wwblab.studies.spelling import is_missing

UNCLEAR = "may have been chosen, or measured"
_MEASURED, _FOLLOWS = "looks measured", "follows from the other columns"
_NAMED, _UNCROSSED = "is named as something measured", "is not crossed with the factors"
_OPEN = ("", UNCLEAR, _MEASURED, _FOLLOWS, _NAMED, _UNCROSSED)


def find_settings(plan: Plan, columns: list[Column]) -> list[Column]:
    """Add the columns that were chosen to the plan. Return those of which nothing settles it."""
    even = [c for c in (*plan.factors, *columns) if has_levels(c) and is_even(c)][:40]

    def doubt(column: Column) -> tuple[object, ...]:
        leaning, chosen = plan.leanings[column], looks_chosen(column)
        tier = 0 if chosen and leaning >= 0 and not column.rounded else 1 if is_even(column) else 3
        partners = sum(evidence.imbalance(column, [c]) < CROSSED for c in even if column in even)
        odds, count = float(partners), len(column.labels)
        # Crossing outweighs a name or an unround value. In a few rows it is common by chance.
        planned = partners > 1 and len(plan.table) >= (24 if evidence.is_tally(column) else 8)
        if tier == 1 and planned and not column.rounded:
            tier, odds = 0, partners - 1.5  # After those that are crossed and look chosen.
        if not has_levels(column):
            tier, count, odds = 2, 0, leaning + 99 * chosen + 20 * is_even(column)
        amount, fraction = column.numeric and not is_switch(column), (column.amounts % 1).any()
        long = any(float(f"{size:.2g}") != size for size in column.amounts[:12] if size % 8)
        surer = tier, not column.marked, -odds, count, column.rounded, amount, -leaning, long
        return column.incidental, *surer, fraction, column.name

    reasons = {}
    for column in sorted(columns, key=doubt):
        judge = _of_levels if has_levels(column) else _of_range
        reasons[column] = judge(plan, column, plan.leanings[column])
        if not reasons[column]:
            plan.add(column)
    reasons |= _reconsider(plan, reasons)
    for column, reason in reasons.items():
        values = first_few([label or "blank" for label in column.labels], 3)
        column.role = "factor"
        if reason:
            column.ignore(f"it {reason}, with {len(column.labels):,} values: {values}")
    unclear = [column for column, reason in reasons.items() if reason == UNCLEAR]
    factors = sorted(plan.table.having("factor"), key=doubt)
    plan = Plan(plan.table, plan.response, plan.blocks, factors)
    names = [column for column in columns if not (column.numeric or has_levels(column))]
    return [] if _take_names(plan, names, unclear) else unclear


def _is_crossed(plan: Plan, column: Column, leaning: int) -> bool:
    """A fraction that has lost a few runs is only nearly even."""
    most = min(1 + len(plan.table) // 12, 4)
    lost = leaning >= 0 and all(np.ptp(c.counts) <= most for c in (column, *plan.factors))
    lost = lost and len(plan.table) < math.prod(len(f.labels) for f in plan.factors)
    return evidence.imbalance(column, plan.factors) < (
        0.15 if lost and is_even(column) else CROSSED
    )


def _of_levels(plan: Plan, column: Column, leaning: int) -> str:
    """Return why a column whose levels recur is no setting, or nothing if it is one."""
    explains, chosen, count = plan.explains(column), looks_chosen(column), len(column.labels)
    amount = len(column.amounts) == count - is_none(column.labels[0]) and not is_switch(column)
    # No count or score keeps to a few round numbers that lie far apart, as 15, 30 and 60 do.
    steady = amount and chosen and column.counts.min() > 1
    steady = steady and (leaning > OUTCOME or evidence.is_sparse(column))
    for twin in filter(has_levels, plan.factors):
        if determines(twin.codes, column.codes):
            # A conditional setting fixes the level of the one that it depends on. Two switches
            # that only change together both stay, and the analysis calls them aliased.
            paired = chosen if len(twin.labels) == 2 else is_missing(twin.labels[0])
            scaled = amount and leaning > 0 and count > 2 and twin.numeric
            same = vocabulary.words(twin.name) == vocabulary.words(column.name)
            stays = leaning >= 0 and (paired or scaled) and not (same or column.rounded)
            return "" if stays else f"follows from {twin.name}"
    if (column.incidental or (column.rounded and plan.complete)) and not explains:
        return _FOLLOWS
    # In a few rows, a switch such as "converged" is often balanced by chance.
    lucky = not explains or (is_switch(column) and len(plan.table) <= 24)
    telling = leaning >= 0 or (steady and len(plan.table) >= 8) or not lucky
    axial = evidence.is_axial(column) and any(map(evidence.is_axial, plan.factors))
    if column.marked or (explains and axial) or (telling and _is_crossed(plan, column, leaning)):
        return ""
    zeros = plan.response == 0
    coded = 2 < zeros.sum() < len(zeros) and determines(column.codes, zeros * 1)
    if coded and not (leaning or is_even(column)) and len(np.unique(plan.response)) > 2:
        return UNCLEAR  # It may only mark the runs that gave nothing.
    if leaning < 0 and not steady:
        return _NAMED
    if not explains:  # In a random search, that is so of most settings.
        # A paper's few rows of ticks may have a part that only comes with others.
        tick = is_switch(column) and len(plan.table) < max(8, 2 * len(plan.factors) + 2)
        held = len(held_by(column, plan.factors))
        label = not column.numeric and (count > MAX_LEVELS or (count > 2 and held > 1))
        predicted = amount and leaning <= 0 and evidence.share_explained(column, plan.factors) > 0.6
        unround = not chosen and len(plan.table) < 20  # Too few rows to show a prediction.
        follows = plan.complete or plan.replicated or label or predicted or unround
        return _FOLLOWS if follows and not tick else ""
    if leaning > 0 or plan.blocks or not plan.replicated or held_by(column, plan.factors):
        return ""
    # The plan is balanced without this column, and would not be with it.
    off, on = (plan.response[column.codes == code] for code in (0, 1))
    if plan.crossed and count == 2 and (off.max() < on.min() or on.max() < off.min()):
        return "only says whether the response is high or low"
    # A few random runs are often balanced in two switches, and so is a part of an ablation.
    by_chance = plan.cells.max() < 5 or not plan.crossed
    if not amount and (by_chance or not is_switch(column)):
        return ""
    doubtful = by_chance or is_even(column) or (chosen and not evidence.is_tally(column))
    return UNCLEAR if doubtful and leaning == 0 else _UNCROSSED


def _of_range(plan: Plan, column: Column, leaning: int) -> str:
    """Return why a column of many values is no setting, unless it is stepped, round or named so."""
    explains, rows = plan.explains(column), len(plan.table)
    # Row numbers may start anywhere, and have a few gaps.
    dense = evidence.is_tally(column) and np.ptp(column.sizes) < 1.2 * rows
    numbering = dense and column.counts.max() == 1 and leaning <= 0
    if numbering and not plan.factors:  # A sweep over 1, 2, 3 shows in the response.
        numbering = evidence.share_explained(column, [plan.response]) < 0.8
    if numbering or not column.numeric:
        return "names the rows"
    axial = leaning >= 0 and evidence.is_axial(column)
    if column.marked or (explains and (axial or _is_crossed(plan, column, leaning))):
        return ""
    if plan.complete or plan.replicated or not explains:
        return _MEASURED
    typed = looks_chosen(column) or (len(column.amounts) < 8 and is_even(column))
    return "" if leaning > 0 or (typed and leaning > OUTCOME) else _MEASURED


def _reconsider(plan: Plan, reasons: dict[Column, str]) -> dict[Column, str]:
    """Judge all columns together if some may have been drawn, which no plan can show."""
    stated = [factor for factor in plan.factors if factor not in reasons]
    columns = stated + [c for c, why in reasons.items() if why in _OPEN and not c.incidental]
    many = np.array([column.numeric and not has_levels(column) for column in columns])
    if len(plan.table) < 8 or not many.any():
        return {}
    planned = np.array([column in plan.factors for column in columns])
    names = np.array([not column.numeric and len(column.labels) > 4 for column in columns])
    swept = many & [evidence.is_count(column) for column in columns]
    fixed = planned & (names | swept | plan.whole | [c in stated or is_marked(c) for c in columns])
    search = draws.Search(plan, columns)
    chosen, lead = search.best(fixed)
    # A name breaks a tie, and so does a whole plan, against which draws only raise a doubt.
    leanings = np.array([plan.leanings[column] for column in columns])
    backed = np.where(chosen, leanings > 0, (leanings < 0) | plan.whole)
    unclear = ~(search.is_clear(chosen, lead) | backed)
    unclear |= chosen & plan.whole & (plan.complete | ~backed)
    # Without a draw among the settings, levels that fit the plan can only be doubted too.
    searched = many | (chosen & many).any()
    judged = ~fixed & (searched | (planned & ~chosen))
    verdicts = np.where(unclear | ~searched, UNCLEAR, np.where(chosen, "", _MEASURED)).tolist()
    return {column: verdicts[at] for at, column in enumerate(columns) if judged[at]}


def _take_names(plan: Plan, columns: list[Column], unclear: list[Column]) -> bool:
    """With one named system a row, make the names the factor, in place of what describes them."""
    table, factors = plan.table, plan.factors
    able = [c for c in columns if len(c.labels) <= MAX_LEVELS and not holds_readings(c)]
    # Too many systems are refused later, since their rows are no repeats of each other.
    named = [c for c in columns if vocabulary.is_system(c.name) and (c in able or plan.explains(c))]
    hinted = [factor for factor in factors if plan.leanings[factor] > 0]
    sure = [f for f in factors if f in hinted or is_switch(f) or not f.numeric]
    apart = cells_of(sure, len(table)).max() == plan.settings.max() > 0
    apart = apart and (plan.cells.max() + 1 == len(table))
    designed = len(factors) > 1 and (plan.replicated or plan.complete)
    # Under a heading such as "model", what describes a few systems may tell them apart by chance.
    beyond_chance = len(hinted) > 1 or (designed and (apart or len(table) > 5))
    if (designed or apart) and (beyond_chance or not named):
        return False
    # Without a factor, even names that look like ids are systems, as resnet18 is.
    lone = not factors or (len(table) < 8 and not sure and not any(map(has_levels, factors)))
    for names in named or [column for column in able if lone or not evidence.holds_ids(column)]:
        for column in (*held_by(names, factors), *unclear):
            if not (column.stated or column.marked):
                column.ignore(f"it follows from {names.name}")
        names.role, names.note = "factor", ""
        return True
    return False
