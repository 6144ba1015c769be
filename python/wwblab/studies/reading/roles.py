"""Give each column its role, by one rule.

Rows are repeats only if nothing else in the file explains how they differ. So a column that tells
apart rows which are otherwise the same is a factor or a block, or stops the analysis, unless it
was measured or is the row's own name. Columns are judged from the surest to the most doubtful, in
an order that does not depend on the file's.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies.factors import Flags, Floats, Integers
from wwblab.studies.phrases import flag, some
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.designs import centre_rows, products, with_centre_points
from wwblab.studies.reading.levels import Levels
from wwblab.studies.reading.names import without_levels
from wwblab.studies.reading.table import CodedTable, crossed, determines
from wwblab.studies.reading.traits import (
    MOST_GUESSED_LEVELS,
    doubt,
    holds_metrics,
    is_counter,
    is_even,
    is_named_block,
    is_named_outcome,
    is_numbering,
    is_orthogonal,
    is_round,
    is_switch,
    its_values,
    recurs,
)

MOST_BLOCKS = 2_000
NOT_GIVEN = "it is not among the factors given"

_LISTS = re.compile(r"(?i)(times|timings|scores|losses|acc(s|uracies)|values|results|history)$")
_IN_A_RECORD = re.compile(r"(?i)(config|hparams?|hyperparameters)\.")
_WITH_SPREAD = re.compile(r"[\d.,]{1,30} ?\xb1")
_MOMENT = re.compile(r"\d{2,4}[-/.]\d\d?[-/.]\d{2,4}[ T_]\d\d?[:-]\d\d.*")


@dataclass
class Roles:
    """The factors and blocks among some columns, and why the others are neither."""

    table: CodedTable
    response: Floats
    """Each row's value of the first response, or NaN."""
    factors: list[Levels] = field(default_factory=list)
    blocks: list[Levels] = field(default_factory=list)
    ignored: dict[Levels, str] = field(default_factory=dict)
    spare: list[Levels] = field(default_factory=list)
    """Ignored columns that could be settings."""
    notes: list[str] = field(default_factory=list)
    _cells: Integers | None = None

    @property
    def rows(self) -> int:
        return len(self.table.lines)

    @property
    def cells(self) -> Integers:
        """The groups of rows that the factors and blocks so far do not tell apart."""
        if self._cells is None:
            self._cells = crossed([c.codes for c in (*self.factors, *self.blocks)], self.rows)
        return self._cells

    def add(self, column: Levels, to: list[Levels]) -> None:
        if self._cells is not None and self._cells.max(initial=0) + 1 < self.rows:
            self._cells = crossed([self._cells, column.codes], self.rows)
        to.append(column)

    def explains(self, column: Levels) -> bool:
        """Tell whether a column differs between rows that would otherwise be repeats."""
        known = column.codes >= 0
        return not determines(self.cells[known], column.codes[known])

    def leave(self, column: Levels, reason: str, doubtful: bool = False) -> None:
        self.ignored[column] = reason
        if doubtful and len(column.labels) <= min(MAX_LEVELS, self.rows / 2):
            self.spare.append(column)


def assign(roles: Roles, columns: Sequence[Levels], closed: bool) -> None:
    """Judge the columns that the user said nothing of. ``closed``: all the factors were given."""
    columns = [column for column in columns if not _is_bookkeeping(roles, column)]
    blocks = [column for column in columns if is_named_block(column)]
    counters = [column for column in columns if column not in blocks and is_counter(column)]
    others = [column for column in columns if column not in blocks and column not in counters]
    marked = [column for column in others if column.column.marked]
    centred = with_centre_points([*roles.factors, *(() if closed else marked or others)])
    roles.factors, guessed = centred[: len(roles.factors)], centred[len(roles.factors) :]
    corners = ~centre_rows(centred, roles.rows)
    roles.ignored |= products([*roles.factors, *guessed], corners) if guessed else {}
    for column in sorted(guessed, key=doubt):
        if column in roles.ignored:
            continue
        if not corners.all() and not np.ptp(column.codes[corners]):
            roles.leave(column, "it only marks the centre points")
        else:
            _judge(roles, column)
    for column in roles.factors:
        roles.ignored.pop(column, None)
    if not roles.factors and not closed:
        _take_the_only_name(roles, [*guessed, *counters])
    _judge_blocks(roles, blocks, counters)
    for column in guessed:
        unnamed = column in roles.ignored and not is_named_outcome(column)
        if unnamed and column.counts.max() > 1 and is_round(column) and roles.explains(column):
            roles.notes.append(
                f"{column.name} differs between rows that count as repeats, and is taken as "
                "measured. If it was chosen, name it in --factors."
            )
    if closed or marked:
        for column in sorted((c for c in others if closed or c not in marked), key=doubt):
            _judge_outsider(roles, column, closed)


def _is_bookkeeping(roles: Roles, column: Levels) -> bool:
    labels, name, given = column.labels, column.name, column.column.marked
    if len(labels) < 2:
        roles.leave(column, f"it is always {labels[0]}" if labels else "it is empty")
    elif not given and vocabulary.is_remark(name) and not (column.numeric or is_switch(column)):
        roles.leave(column, "it holds remarks", doubtful=True)
    elif not given and vocabulary.is_record(name):
        roles.leave(column, "it is a record of the tool that wrote the file")
    elif len(labels) > 2 and all(_MOMENT.fullmatch(label) for label in labels[1:20]):
        roles.leave(column, "it tells when each run was made")
    elif not given and _LISTS.search(name) and labels[-1][:1] == "[":
        roles.leave(column, "it lists measurements")
    elif (
        not given and any(_WITH_SPREAD.match(label) for label in labels[:20]) and not recurs(column)
    ):
        roles.leave(column, "it holds measurements with their spread")
    return column in roles.ignored


def _is_balanced(roles: Roles) -> bool:
    """Tell whether the factors so far make a complete factorial, with as many runs in each cell."""
    if (
        len(roles.factors) < 2
        or np.prod([float(len(f.labels)) for f in roles.factors]) > roles.rows
    ):
        return False
    counts = np.bincount(crossed([factor.codes for factor in roles.factors], roles.rows))
    return len(counts) == np.prod([len(f.labels) for f in roles.factors]) and not np.ptp(counts)


def _grades_the_response(roles: Roles, column: Levels) -> bool:
    """Tell whether a column cuts the response at a threshold, and is no part of a balanced plan."""
    valued = ~np.isnan(roles.response)
    off, on = (roles.response[valued & (column.codes == code)] for code in (0, 1))
    if min(len(off), len(on)) < 2 or len(off) + len(on) < 8:
        return False
    cuts = off.max() < on.min() or on.max() < off.min()
    # A factor with a large effect cuts it too, but leaves a gap.
    gap = max(on.min() - off.max(), off.min() - on.max())
    close = gap < 0.3 * np.ptp(roles.response[valued])
    return bool(
        cuts
        and close
        and _is_balanced(roles)
        and not is_orthogonal(column, roles.factors)
        and roles.explains(column)
    )


def _why_no_setting(roles: Roles, column: Levels) -> str | None:
    """Return why a column is no setting: it was measured, names its row, or follows from others."""
    levels, explains = len(column.labels), roles.explains(column)
    chosen = column.column.marked or (vocabulary.is_setting(column.name) and column.numeric)
    unique = column.counts.max() == 1 and levels > 2
    if unique and not (chosen and column.numeric):
        return its_values(column) + ", one a row"
    twin = next((f for f in roles.factors if determines(f.codes, column.codes)), None)
    spelled_twice = twin and vocabulary.words(twin.name) == vocabulary.words(column.name)
    derived = column.column.place is None or column.column.place[1] is not None
    doubtful = levels > 2 or column.column.incidental or is_named_outcome(column)
    if twin and (spelled_twice or (doubtful and not column.column.marked)):
        return f"it follows from {twin.name}"
    if column.column.incidental and not explains:
        return "it follows from the other columns"
    if chosen or (derived and not doubtful):
        return None
    if is_named_outcome(column):
        whole = levels == 2 and is_round(column) and not is_switch(column)
        planned = (
            whole and recurs(column) and all(float(size or 0).is_integer() for size in column.sizes)
        )
        regular = is_even(column) and not np.ptp(column.counts) and is_round(column)
        if not (explains and (planned or (regular and is_orthogonal(column, roles.factors)))):
            return "it is named as something measured"
    if levels == 2 and _grades_the_response(roles, column):
        return "it only says whether the response is high or low"
    if levels == 2:
        rare = "" in column.labels and 4 * column.counts[1] <= roles.rows
        return (
            f"it is empty in {column.counts[0]:,} of {roles.rows:,} rows"
            if rare and not explains
            else None
        )
    if explains and column.has_strays:
        return None
    if not recurs(column) and (column.numeric or not explains):
        return its_values(column)
    if column.numeric and not is_even(column):
        few = levels <= MOST_GUESSED_LEVELS and (is_round(column) or 4 * levels <= roles.rows)
        if not few or (_is_balanced(roles) and not is_orthogonal(column, roles.factors)):
            return its_values(column) + ", spread like those of a measurement"
    if explains:
        return None
    nests = any(determines(column.codes, factor.codes) for factor in roles.factors)
    uneven = (
        _is_balanced(roles) and np.ptp(column.counts) and not is_orthogonal(column, roles.factors)
    )
    if nests or uneven or levels > MOST_GUESSED_LEVELS or (column.numeric and not is_round(column)):
        return its_values(column) + ", which follow from the other columns"
    return None


def _judge(roles: Roles, column: Levels) -> None:
    """Make a column a factor, or say why not."""
    if reason := _why_no_setting(roles, column):
        roles.leave(column, reason, doubtful=not is_named_outcome(column))
    elif holds_metrics(column, roles.table.names):
        raise ValueError(
            f"{roles.table.source}: by {column.name}, the rows measure different things "
            f"({some(column.labels)}). Keep one, as with "
            f"{flag('where', f'{column.name}={column.labels[0]}')}"
        )
    elif not column.column.marked and _is_nested(roles, column):
        roles.add(column, roles.blocks)
    elif len(column.labels) <= MOST_GUESSED_LEVELS:
        roles.add(column, roles.factors)
    elif roles.explains(column):
        limit = f"a factor has at most {MOST_GUESSED_LEVELS} unless it is declared"
        raise _unexplained(roles, column, f"has {len(column.labels):,} values, and {limit}")
    else:
        roles.leave(column, its_values(column), doubtful=True)
        roles.notes.append(f"{column.name} is a setting with too many values, and is left out.")


def _is_nested(roles: Roles, column: Levels) -> bool:
    """Tell whether a column only groups the runs of a setting, as a whole plot does."""
    held = _held_by(roles, column)
    if len(held) == len(roles.factors) > 1:
        return len(column.labels) > 3
    groups = crossed([factor.codes for factor in held], roles.rows).max() + 1
    return (
        bool(held) and is_numbering(column) and is_even(column) and len(column.labels) >= 2 * groups
    )


def _held_by(roles: Roles, column: Levels) -> list[Levels]:
    """Return the factors that never change while this column stays the same."""
    return [factor for factor in roles.factors if determines(column.codes, factor.codes)]


def _take_the_only_name(roles: Roles, columns: Sequence[Levels]) -> None:
    """Without another factor, the column that names each row is the one that was varied."""
    able = [
        column
        for column in columns
        if len(column.labels) <= MOST_GUESSED_LEVELS
        and not is_named_outcome(column)
        and not (column.numeric and (vocabulary.is_identity(column.name) or not is_round(column)))
    ]
    able = [column for column in able if not column.numeric] or able
    if len(able) == 1:
        roles.ignored.pop(able[0], None)
        roles.add(able[0], roles.factors)


def _judge_blocks(roles: Roles, named: Sequence[Levels], counters: Sequence[Levels]) -> None:
    for column in sorted([*named, *counters], key=lambda c: (c in counters, len(c.labels), c.name)):
        if column in roles.factors:
            continue
        levels, explains = len(column.labels), roles.explains(column)
        room = MOST_BLOCKS - sum(len(block.labels) for block in roles.blocks)
        if 3 * levels > 2 * column.counts.sum() or levels > room:
            roles.leave(column, its_values(column) + ", which name the rows")
        elif not explains and _only_labels(roles, column, column in named):
            roles.leave(column, "it follows from the factors")
        elif explains or column in named or not np.ptp(column.counts):
            if any(determines(block.codes, column.codes) for block in roles.blocks):
                roles.leave(column, "it follows from another block")
            else:
                roles.add(column, roles.blocks)
        else:
            roles.leave(column, its_values(column) + ", and tells no repeats apart", doubtful=True)


def _only_labels(roles: Roles, column: Levels, named: bool) -> bool:
    """Tell whether a column is another name for a setting of some factors.

    A day on which one factor changed is still a block, so that the analysis names the confounding.
    """
    held = _held_by(roles, column)
    settings = crossed([factor.codes for factor in held], roles.rows)
    return len(held) > named and determines(settings, column.codes)


def _judge_outsider(roles: Roles, column: Levels, closed: bool) -> None:
    """Judge a column that may not be a factor, since the user or a tool's prefix says which are."""
    name, unmarked = column.name, "it is not marked as a setting, as the factors are"
    if not closed and re.search(r"(^|_)(command|name|benchmark)$", vocabulary.words(name)):
        stems = without_levels(column.column, [factor.column for factor in roles.factors])
        recurring = 1 < len(stems.texts) <= len(column.column.texts) / 2
        if recurring and not determines(roles.cells, stems.which):
            raise _unexplained(roles, column, f"names different things ({some(stems.texts, 4)})")
    setting = _why_no_setting(roles, column) is None
    roles.leave(column, NOT_GIVEN if closed else unmarked, doubtful=not is_named_outcome(column))
    if not setting or not roles.explains(column) or (column.numeric and not is_even(column)):
        return
    if closed or re.fullmatch(
        r"host(name)?|node|worker|gpu|device|user|sweep|tags", vocabulary.words(name)
    ):
        roles.notes.append(
            f"{name} differs between rows that count as repeats. If it matters, name it in "
            f"--factors, or pass {flag('block', name)} or --where."
        )
    elif any(_IN_A_RECORD.match(factor.name) for factor in roles.factors):
        del roles.ignored[column]  # People nest some of their settings, and not others.
        _judge(roles, column)
    else:
        raise _unexplained(roles, column, "is not marked as a setting")


def _unexplained(roles: Roles, column: Levels, problem: str) -> ValueError:
    name, others = column.name, [factor.name for factor in roles.factors]
    choices = [
        flag("where", f"{name}={column.labels[0]}") + " to keep some rows",
        flag("block", name),
    ]
    if len(column.labels) <= MAX_LEVELS:
        choices.append(flag("factors", ",".join([*others, name])) + " to make it a factor")
    if others:
        choices.append(flag("factors", ",".join(others)) + " to leave it out")
    return ValueError(
        f"{roles.table.source}: {name} differs between rows that would otherwise be repeats, "
        f"but it {problem}. Pass {', or '.join(choices)}"
    )


def warm_up_rows(roles: Roles) -> tuple[Levels, Flags] | None:
    """Find a switch named warmup that marks a few runs of every setting, and is no setting."""
    for column in roles.factors:
        if re.fullmatch(r"warm_?up", vocabulary.words(column.name)) and is_switch(column):
            others = [factor.codes for factor in roles.factors if factor is not column]
            cells = crossed(others, roles.rows)
            shares = np.bincount(cells, column.codes == 1) / np.bincount(cells)
            if others and not column.column.marked and ((shares > 0) & (shares < 0.5)).all():
                return column, column.codes == 1
    return None
