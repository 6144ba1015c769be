"""Bring a table's columns before the rule of `roles`: unfold them, and honour the options."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies import spelling
from wwblab.studies.factors import Flags, Floats, NamedFactor
from wwblab.studies.phrases import flag
from wwblab.studies.reading import masks, vocabulary
from wwblab.studies.reading.levels import Levels, declared_levels, read_levels
from wwblab.studies.reading.names import settings_in, without_seed
from wwblab.studies.reading.roles import Roles, assign
from wwblab.studies.reading.rows import TELLS_STATUS
from wwblab.studies.reading.sheet import matches
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.table import CodedColumn, CodedTable, crossed, determines
from wwblab.studies.reading.variants import variants_in


def unfold(table: CodedTable, spared: Collection[str]) -> dict[str, str] | None:
    """Replace each column whose names spell settings by those settings, unless they have columns.

    For a leave-one-out table, return the levels of the system that the variants change.
    """
    reference = None
    prefixed = any(column.marked and len(column.texts) > 1 for column in table.columns)
    for column in [] if prefixed else list(table.columns):
        split = [] if column.name in spared else without_seed(column)
        if split and not matches(table.names, split[1].name):
            at = table.columns.index(column)
            table.columns[at : at + 1] = split
    for column in sorted(table.columns, key=lambda column: column.name):
        if column.name in spared or not _may_hold_names(column):
            continue
        others = [c for c in table.columns if c is not column and c.name not in spared]
        variants = variants_in(column) if column.marked or not prefixed else None
        if variants is not None:
            parts = [] if _spelled_out(column, others) else variants.columns
        else:
            parts = [] if prefixed else _new_settings(column, others)
        if not parts:
            continue
        taken = {other.name.casefold() for other in table.columns if other is not column}
        parts = [
            replace(part, name=f"{column.name}:{part.name}")
            if part.name.casefold() in taken
            else part
            for part in parts
        ]
        at = table.columns.index(column)
        table.columns[at : at + 1] = parts
        if variants is not None:
            row = int(np.argmax(variants.reference))
            reference = {part.name: part.texts[part.which[row]] for part in parts}
    return reference


def _may_hold_names(column: CodedColumn) -> bool:
    kinds = (vocabulary.is_remark, vocabulary.is_record, vocabulary.is_block)
    numeric = any(spelling.is_number(text) for text in column.texts[:20] if len(text) > 1)
    return not numeric and not any(is_kind(column.name) for is_kind in kinds)


def _new_settings(column: CodedColumn, others: Sequence[CodedColumn]) -> list[CodedColumn]:
    """Return the settings inside a column's names, less those that have a column already."""
    parts = settings_in(column)
    varying = [part for part in parts if len(part.texts) > 1 and not part.incidental]
    twins = {
        part: [
            o for o in others if len(o.texts) == len(part.texts) and determines(o.which, part.which)
        ]
        for part in varying
    }
    named = any(re.search("[=:]", text) for text in column.texts[:9])
    if (len(varying) > 1 and all(twins.values())) or len(varying) < (1 if named else 2):
        return []

    def same(part: CodedColumn, twin: CodedColumn) -> bool:
        return bool(matches([twin.name], part.name)) or set(twin.texts) == set(part.texts)

    fresh = [part for part in varying if not any(same(part, twin) for twin in twins[part])]
    return [part for part in parts if part in fresh or (fresh and part.incidental)]


def _spelled_out(names: CodedColumn, others: Sequence[CodedColumn]) -> bool:
    """Tell whether columns of ticks beside the variants' names already say what each one has."""
    ticks = [c.which for c in others if len(c.texts) == 2 and determines(names.which, c.which)]
    return len(ticks) > 1 and determines(crossed(ticks, len(names.which)), names.which)


def cast(
    table: CodedTable, stated: Stated, spared: Collection[str], decimal: str, response: Floats
) -> Roles:
    """Give a role to each column but those in ``spared``, which have one."""
    roles, done = Roles(table, response), ~np.isnan(response)
    given = {table[name]: factor for name, factor in stated.levels.items()}
    named = list(dict.fromkeys([*(table[name] for name in stated.factors or ()), *given]))
    blocks = list(dict.fromkeys(table[name] for name in stated.blocks))
    for column in (*named, *blocks):
        if column.name in spared or (column in named and column in blocks):
            both = (
                "a block and a factor"
                if column.name not in spared
                else "the response and a factor or block"
            )
            raise ValueError(f"{column.name!r} cannot be both {both}")
    for column in named:
        if column in given:
            roles.factors.append(declared_levels(column, given[column], decimal, table.source))
        else:
            roles.factors += _named(column, table, decimal)
    roles.factors = [_completed(factor, roles, table, decimal) for factor in roles.factors]
    roles.blocks = [read_levels(column, decimal) for column in blocks]
    others: list[Levels] = []
    positions: list[list[Levels]] = []
    for column in table.columns:
        if column in named or column in blocks or column.name in spared:
            continue
        levels = read_levels(column, decimal)
        plain = stated.factors is not None or vocabulary.is_block(column.name)
        found = [] if plain else masks.positions(column, table, named=False)
        if _only_in_finished_runs(column, done):
            roles.leave(levels, TELLS_STATUS)
        elif isinstance(found, str):
            roles.leave(levels, found, doubtful=True)
        elif found:
            positions.append([levels, *found])
        else:
            others.append(levels)
    for whole, *found in positions:
        if _repeat(found, [*roles.factors, *others]):
            roles.leave(whole, "its masks repeat the other factor columns")
        else:
            others += found
    assign(roles, others, closed=stated.factors is not None)
    if stated.factors is None:
        places = {column.place or column.name: i for i, column in enumerate(table.columns)}
        roles.factors.sort(key=lambda factor: _position(factor.column, places))
    return roles


def _position(
    column: CodedColumn, places: dict[tuple[int, int | None] | str, int]
) -> tuple[int, int]:
    if column.place is None:
        return places.get(column.name, len(places)), 0
    return places[column.place[0], None], column.place[1] or 0


def _named(column: CodedColumn, table: CodedTable, decimal: str) -> list[Levels]:
    """Read a column that the user chose as a factor, without giving its levels."""
    found = masks.positions(column, table, named=True)
    if isinstance(found, str):
        raise ValueError(f"{table.source}: {column.name} is no column of masks, since {found}")
    levels = found or [read_levels(column, decimal)]
    if len(levels[0].labels) > MAX_LEVELS:
        raise ValueError(
            f"{table.source}: {column.name} has {len(levels[0].labels):,} different values, and a "
            f"factor at most {MAX_LEVELS} levels. To say which count, pass "
            + flag("factor", f"{column.name}=A,B,...")
        )
    return levels


def _completed(factor: Levels, roles: Roles, table: CodedTable, decimal: str) -> Levels:
    """Find the levels of a named column that has shown at most one so far."""
    if len(factor.labels) > 1:
        return factor
    pairs = [
        (other.labels[0], other.labels[1]) for other in roles.factors if len(other.labels) == 2
    ]
    pair = spelling.usual_levels(factor.labels[0], pairs) if factor.labels else None
    if pair is None and len(table.lines):
        held = f"always {factor.labels[0]}" if factor.labels else "empty"
        raise ValueError(
            f"{table.source}: {factor.name} is not a factor, since it is {held}. "
            f"To say which levels it has, pass {flag('factor', f'{factor.name}=OFF,ON')}"
        )
    completed = NamedFactor(factor.name, pair or ("0", "1"))
    return declared_levels(factor.column, completed, decimal, table.source)


def _only_in_finished_runs(column: CodedColumn, done: Flags) -> bool:
    """Tell whether a column is filled in just where there is a value, or only elsewhere."""
    if column.marked or done.all() or not done.any() or "" not in column.texts:
        return False
    filled = column.which != column.texts.index("")
    return np.array_equal(filled, done) or not filled[done].any()


def _repeat(positions: Sequence[Levels], others: Sequence[Levels]) -> bool:
    """Tell whether the positions of masks only spell other columns again."""
    plain = [other.codes for other in others if len(other.labels) == 2]
    return bool(plain) and all(
        any(
            len(set((position.codes ^ other)[position.codes >= 0].tolist())) == 1 for other in plain
        )
        for position in positions
        if position.counts.min()
    )


def named_in(table: CodedTable, names: Collection[str]) -> set[str]:
    """Return the table's names for those of ``names`` that it has so far."""
    return {table.names[place] for name in names for place in matches(table.names, name)}
