"""Give each column a role: by the user's options, else as bookkeeping, a block or a setting."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies import spelling
from wwblab.studies.factors import MAX_FACTORS, NamedFactor
from wwblab.studies.phrases import flag
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import masks
from wwblab.studies.reading.cells.levels import Levels, declared_levels, read_levels
from wwblab.studies.reading.roles import designs, evidence
from wwblab.studies.reading.roles.settings import find_settings
from wwblab.studies.reading.roles.state import Roles, its_values
from wwblab.studies.reading.roles.status import TELLS_STATUS
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.table import Column, crossed, determines

MOST_BLOCKS = 2_000

_MOMENT = re.compile(r"\d{2,4}[-/.]\d\d?[-/.]\d{2,4}[ T_]\d\d?[:-]\d\d.*")


def cast(roles: Roles, stated: Stated, taken: Collection[str], decimal: str) -> None:
    """Give a role to each column but those in ``taken``, which have one."""
    table, closed = roles.table, stated.factors is not None
    taken = {*taken, *_as_stated(roles, stated, taken, decimal)}
    left = [read_levels(column, decimal) for column in table.columns if column.name not in taken]
    left = [column for column in left if not _is_bookkeeping(roles, column)]
    groups = sorted(filter(_is_block, left), key=lambda c: (len(c.labels), c.name))
    others = [column for column in left if column not in groups]
    if guessed := designs.as_planned(roles, [] if closed else _with_masks_split(roles, others)):
        # A block that holds a candidate still, as a whole plot does, would hide it as a setting.
        few, given = list(filter(evidence.recurs, guessed)), roles.blocks
        blocks = [*given, *filter(evidence.recurs, groups)]
        blocks = [b for b in blocks if not any(determines(b.codes, c.codes) for c in few)]
        roles.blocks = list(blocks)
        find_settings(roles, guessed)
        roles.blocks = given + [block for block in roles.blocks if block not in blocks]
    if not roles.factors:
        _take_the_only_column(roles, [*guessed, *groups])
    _judge_blocks(roles, [column for column in groups if column not in roles.factors])
    for column in others if closed else ():
        roles.ignored[column] = "it is not among the factors given"
        chosen = evidence.recurs(column) and evidence.looks_chosen(column)
        if chosen and roles.leaning(column) >= 0 and roles.explains(column):
            roles.note_repeats(column)
    if not closed:
        _check_guessed(roles)
        places = {column.place or column.name: i for i, column in enumerate(table.columns)}
        roles.factors.sort(key=lambda factor: _position(factor.column, places))
    for column in (*roles.factors, *roles.blocks):
        roles.ignored.pop(column, None)


def _as_stated(roles: Roles, stated: Stated, taken: Collection[str], decimal: str) -> list[str]:
    """Add the factors and blocks that the user named, and return their columns' names."""
    table = roles.table
    given = {table[name]: factor for name, factor in stated.levels.items()}
    named = list(dict.fromkeys([*(table[name] for name in stated.factors or ()), *given]))
    blocks = list(dict.fromkeys(table[name] for name in stated.blocks))
    for column in (*named, *blocks):
        if column.name in taken:
            raise ValueError(f"{column.name!r} cannot be both the response and a factor or block")
        if column not in named:
            roles.blocks.append(read_levels(column, decimal))
        elif column in blocks:
            raise ValueError(f"{column.name!r} cannot be both a block and a factor")
        elif column in given:
            roles.factors.append(declared_levels(column, given[column], decimal, table.source))
        elif isinstance(found := masks.positions(column, table, named=True), str):
            raise ValueError(f"{table.source}: {column.name} is no column of masks, since {found}")
        else:
            roles.factors += found or [read_levels(column, decimal)]
    roles.factors = [_completed(factor, roles, decimal) for factor in roles.factors]
    return [column.name for column in (*named, *blocks)]


def _position(column: Column, places: dict[tuple[int, int | None] | str, int]) -> tuple[int, int]:
    if column.place is None:
        return places.get(column.name, len(places)), 0
    return places[column.place[0], None], column.place[1] or 0


def _completed(factor: Levels, roles: Roles, decimal: str) -> Levels:
    """Find the levels of a named column that has shown at most one so far."""
    if len(factor.labels) > 1 or factor.declared:
        return factor
    pairs = [(f.labels[0], f.labels[1]) for f in roles.factors if len(f.labels) == 2]
    pair = spelling.usual_levels(factor.labels[0], pairs) if factor.labels else None
    if pair is None and roles.rows:
        held = f"always {factor.labels[0]}" if factor.labels else "empty"
        raise ValueError(
            f"{roles.table.source}: {factor.name} is not a factor, since it is {held}. "
            f"To say which levels it has, pass {flag('factor', f'{factor.name}=OFF,ON')}"
        )
    completed = NamedFactor(factor.name, pair or ("0", "1"))
    return declared_levels(factor.column, completed, decimal, roles.table.source)


def _is_bookkeeping(roles: Roles, column: Levels) -> bool:
    labels, name, marked = column.labels, column.name, column.column.marked
    filled, done = column.column.each(bool), ~np.isnan(roles.response)
    if not marked and done.any() and not done.all() and (filled == done).all():
        roles.ignored[column] = TELLS_STATUS
    elif len(labels) < 2:
        roles.ignored[column] = f"it is always {labels[0]}" if labels else "it is empty"
    elif all(_MOMENT.fullmatch(label) for label in labels[1:20]) and len(labels) > 2:
        roles.ignored[column] = "it tells when each run was made"
    elif marked:
        return False
    elif done.any() and not filled[done].any():
        roles.ignored[column] = TELLS_STATUS
    elif vocabulary.is_remark(name) and not (column.numeric or evidence.is_switch(column)):
        roles.ignored[column] = "it holds remarks"
    elif vocabulary.is_record(name):
        roles.ignored[column] = "it is a record of the run"
    return column in roles.ignored


def _is_block(column: Levels) -> bool:
    """Tell whether a column is named as a seed, a day or the like, or numbers runs or repeats."""
    name, counts = vocabulary.words(column.name), column.numeric and evidence.is_count(column)
    if vocabulary.is_seed(column.name) and (column.amounts % 1).any():
        return False  # Such as a flow of seed crystals.
    if vocabulary.is_block(column.name):
        if name == "date":  # A sowing date such as "early" or "Jul16" is chosen.
            return bool(re.search(r"\d{4}|\d+[-/.]\d+[-/.]\d", column.labels[-1]))
        # "blocks", "days" or "cv" with the levels 3 and 7 says how many, and not which.
        how_many = re.fullmatch(r"blocks?|days|shift|seeds|folds|cv|n(um)?_\w+", name)
        switch = evidence.is_switch(column) and not column.numeric
        counts = counts and (len(column.labels) > 2 or name not in ("seeds", "folds"))
        return not switch and (counts or not (how_many and column.numeric))
    if column.column.marked or column.column.incidental or not vocabulary.is_counter(column.name):
        return False
    if name in ("batch", "sample") and (len(column.labels) == 2 or column.numeric):
        return counts and len(column.labels) > 2
    if column.numeric:
        return counts or len(column.labels) > (4 if vocabulary.is_iteration(name) else 12)
    return bool(re.search(r"id$|^job|^trial|^batch$|^plot", name)) or evidence.is_numbering(column)


def _with_masks_split(roles: Roles, columns: Sequence[Levels]) -> list[Levels]:
    """Put a column for each position in the place of masks, unless they spell other columns."""
    split, switches = [], [c.codes for c in (*roles.factors, *columns) if len(c.labels) == 2]
    for column in columns:
        path = column.column.marked and not vocabulary.words(column.name).endswith("mask")
        found = [] if path else masks.positions(column.column, roles.table, named=False)
        if isinstance(found, str):
            roles.ignored[column] = found
        elif (
            found
            and switches
            and all(
                any(determines(other, position.codes) for other in switches) for position in found
            )
        ):
            roles.ignored[column] = "its masks repeat the other factor columns"
        else:
            split += [position for position in found if position.counts.min()] or [column]
    return split


def _take_the_only_column(roles: Roles, columns: Sequence[Levels]) -> None:
    """Without another factor, the one column that could be a setting is the one that was varied."""
    grouped = any(map(_is_block, columns))
    able = [
        column
        for column in columns
        if not (vocabulary.is_block(column.name) or (column.numeric and _is_block(column)))
        and not (evidence.is_count(column) and (vocabulary.is_row_label(column.name) or grouped))
        and (roles.leaning(column) >= 0 or (evidence.is_stepped(column) and len(column.labels) > 3))
        and (column.numeric or len(column.labels) <= MAX_LEVELS)
        and (re.search(r"\w", column.name) and not column.column.incidental)
    ]
    whole = [column for column in able if not column.numeric or evidence.is_stepped(column)]
    if len(only := whole or able) == 1:
        roles.factors += only


def _judge_blocks(roles: Roles, columns: Sequence[Levels]) -> None:
    for column in sorted(columns, key=lambda column: not vocabulary.is_block(column.name)):
        levels, named = len(column.labels), vocabulary.is_block(column.name)
        room = MOST_BLOCKS - sum(len(block.labels) for block in roles.blocks)
        held = [factor.codes for factor in roles.held_by(column)]
        if 3 * levels > 2 * column.counts.sum():
            roles.ignored[column] = its_values(column) + ", which name the rows"
        elif levels > room:
            roles.ignored[column] = f"it would pass the limit of {MOST_BLOCKS:,} labels of blocks"
        # A day on which one factor changed is still a block, so that the confounding is named.
        elif len(held) > named and determines(crossed(held, roles.rows), column.codes):
            roles.ignored[column] = "it follows from the factors"
        elif any(determines(block.codes, column.codes) for block in roles.blocks):
            roles.ignored[column] = "it follows from another block"
        elif named or roles.explains(column) or not np.ptp(column.counts):
            roles.blocks.append(column)
        else:
            roles.ignored[column] = its_values(column) + ", and tells no repeats apart"


def _check_guessed(roles: Roles) -> None:
    """Stop at a column that says which quantity a row holds, or has too many levels."""
    source = roles.table.source
    if len(roles.factors) > MAX_FACTORS:
        raise ValueError(
            f"{source} has more than {MAX_FACTORS} factors; choose some with --factors"
        )
    for column in (f for f in roles.factors if not (f.numeric or f.declared)):
        # A response that is only called "value" leaves it to another column to say of what.
        bare = vocabulary.words(roles.response_name) in ("value", "val", "reading")
        stacked = vocabulary.is_stacked(column.name) and not column.column.marked
        if stacked and (bare or any(map(vocabulary.is_outcome, column.labels))):
            raise ValueError(
                f"{source}: by {column.name}, the rows measure different things "
                f"({first_few(column.labels)}). Keep one, as with "
                f"{flag('where', f'{column.name}={column.labels[0]}')}"
            )
        if len(column.labels) > MAX_LEVELS:
            roles.factors.remove(column)
            problem = f"has {len(column.labels):,} values, and a factor at most {MAX_LEVELS} levels"
            raise roles.refusal([column], problem)
