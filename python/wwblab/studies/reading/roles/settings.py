"""Tell the settings among some columns from the outcomes.

Columns are judged from the surest to the most doubtful, in an order that does not depend on the
file's: first those whose levels recur, then numbers with many values, then names.
"""

import re
from collections.abc import Sequence

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.levels import Levels
from wwblab.studies.reading.cells.order import is_blank
from wwblab.studies.reading.formats.sheet import is_value
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.evidence import is_even, is_switch, looks_chosen
from wwblab.studies.reading.roles.state import Roles, its_values
from wwblab.studies.reading.table import crossed, determines

_FEWEST_DRAWS = 8
"""With fewer values, nothing shows whether they were drawn independently."""


def find_settings(roles: Roles, columns: Sequence[Levels]) -> None:
    """Add the columns that were chosen to the factors, and say of each other one why it was not."""
    few = [column for column in columns if evidence.recurs(column)]
    lost = min((roles.rows + 1) // 8, 4)  # A plan may have lost a few runs.
    even = [c for c in (*roles.factors, *few) if np.ptp(c.counts) <= lost]
    partners = {c: sum(evidence.are_crossed(c, other, lost) for other in even) for c in even}

    def priority(column: Levels) -> tuple[object, ...]:
        return (
            column.column.incidental,
            not column.column.marked,
            roles.leaning(column) < 0 or not looks_chosen(column),
            -partners.get(column, 0),
            len(column.labels),
            column.numeric and not is_switch(column),
            -roles.leaning(column),
            -evidence.roundness(column),
            bool((column.amounts % 1).any()),
            column.name,
        )

    rest = [column for column in columns if column not in few]
    for column in sorted(few, key=priority):
        exact = len(roles.factors) > 1 and not np.ptp(roles.repeats())
        planned = bool(partners.get(column)) and all(
            evidence.are_crossed(column, factor, 0 if exact else lost) for factor in roles.factors
        )
        recurring = column.counts.min() > 1 and len(column.labels) <= 12 and roles.explains(column)
        grouping = evidence.is_count(column) and roles.held_by(column)
        if column.numeric and not (planned or recurring or grouping or looks_chosen(column)):
            rest.append(column)
        elif reason := _why_no_setting(roles, column, planned):
            roles.ignored[column] = reason
        else:
            roles.factors.append(column)
    rest.sort(key=priority)
    several = len(roles.factors) > 1
    designed = roles.is_complete() or (several and roles.is_ablation())
    _find_ranges(roles, [column for column in rest if column.numeric], designed)
    _find_names(roles, [column for column in rest if not column.numeric], designed and several)
    _undo_nesting(roles)
    if roles.unclear:
        raise roles.refusal(roles.unclear, "may have been chosen, or measured")


def _why_no_setting(roles: Roles, column: Levels, planned: bool) -> str | None:
    """Judge a column whose levels recur. ``planned``: it is crossed with every factor so far."""
    explains, leaning, chosen = roles.explains(column), roles.leaning(column), looks_chosen(column)
    amount = len(column.amounts) == len(column.labels) and not is_switch(column)
    # A conditional setting fixes the level of the one that it depends on, and is no twin of it.
    whole = [f for f in roles.factors if len(f.labels) == 2 or not is_blank(f.labels[0])]
    twin = next((factor for factor in whole if determines(factor.codes, column.codes)), None)
    if not twin and any(determines(factor.codes, column.codes) for factor in roles.factors):
        return None if leaning >= 0 else "it is named as something measured"
    if column.column.incidental and not explains:
        return "it follows from the other columns"
    if twin and not (amount and leaning > 0 and len(column.labels) > 2 and twin.numeric):
        # Two switches that only change together both stay, and the analysis calls them aliased.
        same = vocabulary.words(twin.name) == vocabulary.words(column.name)
        aliased = len(twin.labels) == 2 and chosen and leaning >= 0 and not same
        return None if aliased else f"it follows from {twin.name}"
    if column.column.marked or (planned and (explains or leaning >= 0)):
        return None
    # No count or score keeps to a few round numbers that lie far apart, as 15, 30 and 60 do.
    spaced = amount and chosen and column.counts.min() > 1 and np.diff(column.sizes).min() >= 2
    if leaning < 0 and not spaced:
        return "it is named as something measured"
    if not explains:
        follows = not chosen or _follows(roles, column, amount and leaning <= 0)
        return its_values(column) + ", and follows from the other columns" if follows else None
    if leaning > 0 or not roles.is_replicated():
        return None
    # The plan is balanced without this column. It stays so if each cell has the same levels.
    shares = np.bincount(roles.cells, column.codes == 0)
    apart = crossed([roles.cells, column.codes], roles.rows).max() + 1 == roles.rows
    if not np.ptp(shares) or (is_even(column) and (apart or roles.held_by(column))):
        return None
    off, on = (roles.response[column.codes == code] for code in (0, 1))
    if len(column.labels) == 2 and (off.max() < on.min() or on.max() < off.min()):
        return "it only says whether the response is high or low"
    by_chance = len(shares) < 6  # A few random runs are often balanced in two switches.
    if not amount and (by_chance or not is_switch(column)):
        return None
    if by_chance or is_even(column) or not amount:
        roles.unclear.append(column)
    roles.note_repeats(column)
    return its_values(column) + ", and is not crossed with the factors"


def _follows(roles: Roles, column: Levels, amount: bool) -> bool:
    """Judge a column that tells no rows apart. In a random search, that is so of most settings."""
    if is_switch(column) and (roles.rows < 8 or roles.is_ablation()):
        return False  # A paper's few rows of ticks may have a part that only comes with others.
    label = len(column.labels) > 2 and not column.numeric and len(roles.held_by(column)) > 1
    predicted = amount and evidence.share_explained(column, roles.factors) > 0.6
    return label or predicted or roles.is_complete()


def _find_ranges(roles: Roles, columns: Sequence[Levels], designed: bool) -> None:
    """Judge numbers with many values. A setting is stepped, or drawn evenly and independently."""
    undecided, searched, balanced = [], False, designed or roles.is_replicated()
    for column in columns:
        leaning, explains = roles.leaning(column), roles.explains(column)
        stepped = evidence.is_stepped(column) and np.ptp(column.counts) <= 1
        # A measurement would not come out the same in each repeat of a run.
        repeated, few = is_even(column) and leaning >= 0, len(column.amounts) < _FEWEST_DRAWS
        searched = searched or (repeated and not few)
        regular = stepped or looks_chosen(column) or (repeated and few)
        swept = regular and explains and not balanced
        named = leaning > 0 and (not balanced or (explains and evidence.evenness(column) > 0))
        named = named and evidence.share_explained(column, roles.factors) < 0.8
        roles.ignored[column] = its_values(column) + ", like a measurement"
        if evidence.is_count(column) and column.counts.max() == 1 and leaning <= 0:
            roles.ignored[column] = its_values(column) + ", which number the rows"
        elif column.column.marked or named or (swept and leaning >= 0):
            searched = searched or not looks_chosen(column)
            roles.factors.append(column)
        elif not (designed or few):
            undecided.append(column)
    _find_draws(roles, undecided, searched or not roles.factors, balanced)


def _find_draws(roles: Roles, columns: Sequence[Levels], searched: bool, balanced: bool) -> None:
    """Judge numbers of which no name or step tells. ``searched``: others were surely drawn.

    A score is the log-odds of an even draw. Twenty draws score about 3, and measurements about 0.
    """
    scores = {column: evidence.evenness(column) for column in columns}
    least = {
        -1: 10 if searched else 20,
        0: -np.inf if searched else -1,
        1: 1,
    }  # By what the name says.
    columns = [column for column in columns if scores[column] > least[roles.leaning(column)]]
    explained = {column: evidence.share_explained(column, roles.factors) for column in columns}
    searched = searched or sum(max(scores[c], 0) for c in columns if not explained[c]) > 9
    for column in sorted(columns, key=lambda column: -scores[column]):
        score, wide = scores[column], np.ptp(column.amounts) > 0.3 * np.abs(column.amounts).max()
        settings = crossed([factor.codes for factor in roles.factors], roles.rows)
        # What differs only from seed to seed, or is largely predicted, was measured.
        seeded = not (determines(settings, column.codes) or roles.explains(column))
        if seeded or (explained[column] > 0.4 and score < 8):
            continue
        related = evidence.share_explained(column, [roles.response])
        tracks = roles.factors and related > 0.85 and score < 8
        if tracks or evidence.share_explained(column, roles.factors) > 0.4 * (score > 5):
            even = score > (2 if tracks or explained[column] else 0)
            roles.unclear += [column] if even and roles.leaning(column) >= 0 else []
        # Among draws, a wide column that goes with no other was drawn too, if not evenly.
        elif score > 5 or (searched and (score > 2 * (not wide) if related else wide)):
            roles.factors.append(column)
        elif (searched and (wide or score > 2)) or (wide and not balanced):
            roles.unclear.append(column)


def _find_names(roles: Roles, columns: Sequence[Levels], designed: bool) -> None:
    """With one named system a row, make the names the factor. An id names no system."""
    for column in columns:
        roles.ignored[column] = its_values(column) + ", which name the rows"
    able = [
        column
        for column in columns
        if len(column.labels) <= MAX_LEVELS
        and 2 * sum(map(is_value, column.labels)) <= len(column.labels)
    ]
    named = [column for column in able if vocabulary.is_system(column.name)]
    systems = named or [column for column in able if not _is_id(column)]
    sure = [f.codes for f in roles.factors if roles.leaning(f) > 0 or is_switch(f) or not f.numeric]
    apart = crossed([*sure, *(b.codes for b in roles.blocks)], roles.rows).max() + 1 == roles.rows
    # Under a heading such as "model", what describes a few systems may tell them apart by chance.
    hinted = sum(roles.leaning(factor) > 0 for factor in roles.factors) > 1
    planned = (roles.is_replicated() and len(roles.factors) > 1) or (
        designed and (apart or roles.rows > 5)
    )
    settled = planned or (apart and hinted) or ((designed or apart) and not named)
    # Beside a few names such as resnet18, a lone column of round numbers only describes them.
    lone = roles.rows < _FEWEST_DRAWS and not any(map(evidence.recurs, roles.factors)) and not sure
    if not settled and (systems := systems or (able if lone or not roles.factors else [])):
        names = systems[0]
        guessed = [f for f in roles.held_by(names) if not (f.declared or f.column.marked)]
        roles.ignored |= dict.fromkeys([*guessed, *roles.unclear], f"it follows from {names.name}")
        roles.factors = [*(factor for factor in roles.factors if factor not in guessed), names]
        roles.unclear = []


def _is_id(column: Levels) -> bool:
    """Tell whether names hold a number of their own, as calm-sweep-3 and 9f31c do."""
    numbers = {tuple(re.findall(r"\d+", label)) for label in column.labels}
    return len(numbers - {()}) >= 0.9 * len(column.labels)


def _undo_nesting(roles: Roles) -> None:
    """Where a factor's level fixes those of others, only one of the two sides can be studied."""
    for column in sorted(roles.factors, key=lambda column: -len(column.labels)):
        stated = column.declared or column.column.marked or roles.leaning(column) > 0
        if column not in roles.factors or stated or "" in column.labels:
            continue
        held = [f for f in roles.held_by(column) if len(f.labels) < len(column.labels)]
        groups = crossed([factor.codes for factor in held], roles.rows).max() + 1
        numbered = evidence.is_numbering(column) and not vocabulary.is_system(column.name)
        if held and numbered and column.counts.min() > 1 and len(column.labels) >= 2 * groups:
            roles.factors.remove(column)  # It groups the runs of a setting, as a whole plot does.
            roles.blocks.append(column)
        elif not column.numeric:
            for factor in (factor for factor in held if not factor.declared):
                roles.factors.remove(factor)
                roles.ignored[factor] = f"it follows from {column.name}"
