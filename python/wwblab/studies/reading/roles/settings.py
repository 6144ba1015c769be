"""Tell the settings among some columns from the outcomes.

Each column is judged once, against the plan that the surer ones make. The order is that of their
evidence, and never the file's.
"""

import math

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies.factors import Floats
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, cells_of, crossed, determines
from wwblab.studies.reading.cells.values import holds_readings
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.evidence import CROSSED, OUTCOME, is_even, is_switch, looks_chosen
from wwblab.studies.spelling import is_missing

UNCLEAR = "may have been chosen, or measured"
_MEASURED = "looks measured"


class Plan:
    """The factors so far, and the cells of rows that neither they nor the blocks tell apart."""

    def __init__(self, table: Table, response: Floats, blocks: list[Column]) -> None:
        self.table, self.response, self.blocked = table, response, bool(blocks)
        self.factors: list[Column] = []
        self.levels: list[int] = []
        self.settings, self.cells = cells_of([], len(table)), cells_of(blocks, len(table))
        self.crossed, self.complete, self.replicated = True, False, False
        self.leanings = {c: evidence.leaning(c, table) for c in table.having("", "factor")}
        for factor in table.having("factor"):
            self.add(factor)

    def add(self, column: Column) -> None:
        """A plan is complete with a row to a cell, and replicated with as many in each."""
        column.role, rows = "factor", len(self.table)
        twin = any(has_levels(f) and determines(f.codes, column.codes) for f in self.factors)
        self.factors.append(column)
        if twin:  # It makes no new cell, so the plan is as whole as it was.
            return
        self.levels = levels = [*self.levels, len(column.labels)]
        self.settings = crossed([self.settings, column.codes], rows)
        self.cells = crossed([self.cells, column.codes], rows)
        repeats, first = np.bincount(self.cells), np.unique(self.settings, return_index=True)[1]
        # In an ablation, each of a few settings has a neighbour that is one change away.
        planned = few = 2 <= len(first) <= min(300, 1.5 * (sum(levels) - len(levels)) + 1)
        if few:
            runs = np.transpose([factor.codes[first] for factor in self.factors])
            planned = ((runs[:, None] != runs).sum(axis=2) == 1).any(axis=1).all()
        planned = (planned or 4 * len(first) >= 3 * math.prod(levels)) and has_levels(column)
        self.complete = planned and len(repeats) >= 0.95 * rows
        self.crossed &= len(levels) == 1 or evidence.imbalance(column, self.factors[:-1]) < CROSSED
        even = len(repeats) > 2 and 1 < repeats.min() == repeats.max()
        self.replicated = even and (self.crossed or planned)

    def explains(self, column: Column) -> bool:
        """Tell whether a column differs between rows that would otherwise be repeats."""
        return not determines(self.cells[column.codes >= 0], column.codes[column.codes >= 0])


def held_by(column: Column, others: list[Column]) -> list[Column]:
    """Return those that never change while a column stays the same."""
    return [each for each in others if each is not column and determines(column.codes, each.codes)]


def has_levels(column: Column) -> bool:
    """Tell a few values that recur from the many of a range, of a measurement or of names."""
    steady = column.counts.min() > 1 and len(column.labels) <= 12
    return evidence.recurs(column) and (steady or looks_chosen(column) or evidence.is_count(column))


def find_settings(plan: Plan, columns: list[Column]) -> list[Column]:
    """Add the columns that were chosen to the plan. Return those of which nothing settles it."""
    even = [c for c in (*plan.factors, *columns) if has_levels(c) and is_even(c)][:40]

    def doubt(column: Column) -> tuple[object, ...]:
        leaning, chosen = plan.leanings[column], looks_chosen(column)
        tier = 0 if chosen and leaning >= 0 and not column.rounded else 1 if is_even(column) else 3
        partners = sum(evidence.imbalance(column, [c]) < CROSSED for c in even if column in even)
        odds, count = float(partners), len(column.labels)
        # Crossing outweighs a name or an unround value. In a few rows it is common by chance.
        planned = partners > 1 and len(plan.table) >= 8 and not evidence.is_tally(column)
        if tier == 1 and planned and not column.rounded:
            tier, odds = 0, partners - 1.5  # After those that are crossed and look chosen.
        if not has_levels(column):
            # Where draws are repeated, what is the same in every repeat comes before what is not.
            drawn = 99 if chosen else evidence.evenness(column) + 20 * is_even(column)
            tier, count, odds = 2, 0, leaning + drawn
        amount, fraction = column.numeric and not is_switch(column), (column.amounts % 1).any()
        surer = tier, not column.marked, -odds, count, column.rounded, amount, -leaning, fraction
        return column.incidental, *surer, column.name

    unclear = []
    for column in sorted(columns, key=doubt):
        judge = _of_levels if has_levels(column) else _of_range
        if not (reason := judge(plan, column, plan.leanings[column])):
            plan.add(column)
            continue
        unclear += [column] if reason == UNCLEAR else []
        values = first_few([label or "blank" for label in column.labels], 3)
        column.ignore(f"it {reason}, with {len(column.labels):,} values: {values}")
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
    amount = len(column.amounts) == count and not is_switch(column)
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
        return "follows from the other columns"
    # In a few rows, a switch such as "converged" is often balanced by chance.
    telling = leaning >= 0 or (explains and (not is_switch(column) or len(plan.table) > 24))
    if column.marked or (telling and _is_crossed(plan, column, leaning)):
        return ""
    zeros = plan.response == 0
    coded = 2 < zeros.sum() < len(zeros) and determines(column.codes, zeros * 1)
    if coded and not (leaning or is_even(column)) and len(np.unique(plan.response)) > 2:
        return UNCLEAR  # It may only mark the runs that gave nothing.
    # No count or score keeps to a few round numbers that lie far apart, as 15, 30 and 60 do.
    steady = amount and chosen and column.counts.min() > 1
    if leaning < 0 and not (steady and (leaning > OUTCOME or np.diff(column.sizes).min() >= 2)):
        return "is named as something measured"
    if not explains:  # In a random search, that is so of most settings.
        # A paper's few rows of ticks may have a part that only comes with others.
        tick = is_switch(column) and len(plan.table) < max(8, 2 * len(plan.factors) + 2)
        held = len(held_by(column, plan.factors))
        label = not column.numeric and (count > MAX_LEVELS or (count > 2 and held > 1))
        predicted = amount and leaning <= 0 and evidence.share_explained(column, plan.factors) > 0.6
        unround = not chosen and len(plan.table) < 20  # Too few rows to show a prediction.
        follows = plan.complete or plan.replicated or label or predicted or unround
        return "follows from the other columns" if follows and not tick else ""
    if leaning > 0 or plan.blocked or not plan.replicated or held_by(column, plan.factors):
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
    return UNCLEAR if doubtful and leaning == 0 else "is not crossed with the factors"


def _of_range(plan: Plan, column: Column, leaning: int) -> str:
    """Return why a column of many values is no setting: one is stepped, or drawn independently."""
    explains = plan.explains(column)
    numbering = evidence.is_count(column) and column.counts.max() == 1 and leaning <= 0
    if numbering and not plan.factors:  # A sweep over 1, 2, 3 shows in the response.
        numbering = evidence.share_explained(column, [plan.response]) < 0.8
    if numbering or not column.numeric:
        return "names the rows"
    axial = leaning >= 0 and evidence.is_axial(column)
    if column.marked or (explains and (axial or _is_crossed(plan, column, leaning))):
        return ""
    few, predicted = len(column.amounts) < 8, evidence.share_explained(column, plan.factors)
    balanced = plan.complete or plan.replicated
    if (looks_chosen(column) or (few and is_even(column))) and explains and not balanced:
        return _MEASURED if leaning == OUTCOME else ""
    odds = evidence.evenness(column)
    if leaning > 0 and predicted < 0.8 and (not balanced or (explains and odds > 0)):
        return ""
    if few or plan.complete or not (explains or determines(plan.settings, column.codes)):
        return _MEASURED  # What differs only from seed to seed was measured too.
    return _of_draws(plan, column, leaning, odds, predicted)


def _of_draws(plan: Plan, column: Column, leaning: int, evenness: float, predicted: float) -> str:
    """Judge numbers of which no step tells, by the log-odds that they were drawn."""
    searched = not all(map(looks_chosen, plan.factors)) or is_even(column)
    bulk = np.quantile(column.amounts, [0.05, 0.95])  # One stray value makes no column wide.
    narrow = np.ptp(bulk) < 0.27 * np.abs(bulk).max()
    related = evidence.share_explained(column, [plan.response])
    prior = 2 * (searched or not plan.crossed) - 3 * narrow - 3 * plan.replicated
    odds = evenness + leaning + prior
    # What moves with the response, and not with the factors, may be what moves it.
    apart = related and not (predicted or narrow or leaning or plan.replicated)
    mirrors = related > 0.85 and plan.factors and (odds < 10 or not evidence.is_uniform(column))
    if predicted > 0.4 or mirrors:
        # Where only one guessed range ties it to the factors, either of the two may be the setting.
        drawn = [f for f in plan.factors if not (has_levels(f) or looks_chosen(f))]
        guessed = [factor for factor in drawn if plan.leanings[factor] <= 0]
        rests = ([other for other in plan.factors if other is not f] for f in guessed)
        rival = predicted and not all(evidence.share_explained(column, rest) for rest in rests)
        doubtful = odds > 0 if rival else odds > 2 and predicted < 0.7
        # What mirrors the response would differ between repeats as that does.
        return UNCLEAR if doubtful or apart or (is_even(column) and not predicted) else _MEASURED
    # Among draws, a wide column that goes with no other was drawn too, if not evenly.
    among_draws = searched and not narrow and leaning == 0
    # Without an effect on the response, a narrow spread or a name such as sd counts for more.
    sure = (4 if leaning >= 0 else 2) if related else 4 + 3 * narrow
    possible = -1 if leaning >= 0 or related else 0.5
    # Even draws are one more among many, or if they move the response and no factor is round.
    unround = sum(not looks_chosen(factor) for factor in plan.factors)
    fitting = unround > 3 or (related and unround == len(plan.factors))
    if odds > sure or (fitting and not predicted and leaning == 0 and evenness > 2.5):
        return ""
    if among_draws and not (related or predicted):
        return ""
    return UNCLEAR if odds > possible or among_draws or apart else _MEASURED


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
