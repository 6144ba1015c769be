"""Give each column that is still open a role: as bookkeeping, a block, a setting or an outcome."""

import re

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies.factors import Flags, Floats
from wwblab.studies.phrases import flag
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, cells_of, determines
from wwblab.studies.reading.roles import designs, evidence
from wwblab.studies.reading.roles.dependence import share_explained
from wwblab.studies.reading.roles.evidence import has_levels, held_by
from wwblab.studies.reading.roles.factors import stray_level
from wwblab.studies.reading.roles.settings import find_settings
from wwblab.studies.reading.roles.status import TELLS_STATUS

MOST_BLOCKS = 2_000
UNCLEAR = "may have been chosen, or measured"

_MOMENT = re.compile(r"\d{2,4}[-/.]\d\d?[-/.]\d{2,4}[ T_]\d\d?[:-]\d\d.*")
_HOW_MANY = re.compile(r"blocks?|days|shift|seeds|folds|cv|n(um)?_\w+|batch|sample|\w+_day")
_SPREAD = r"(sd|std(d?ev|err)?|sem?)"
_MACHINE = re.compile(r"\w+\.(\d*x?large|nano|micro|small|medium|metal)")


def cast(table: Table, response: Floats, closed: bool) -> None:
    """``response`` has each row's value or NaN. If ``closed``, the user has named all factors."""
    # A row without any setting is no run, so its blanks say nothing of a column.
    varied = [c for c in table.having("", "factor") if len({*c.texts} - {""}) > 1]
    runs = sum(c.each(bool) for c in varied if not vocabulary.is_id(c.name)) + ~np.isnan(response)
    for column in table.having(""):
        if reason := _bookkeeping(column, ~np.isnan(response), runs > 0):
            column.ignore(reason)
        elif _is_group(column):
            column.role = "group"
    able = table.having("factor") if closed else table.having("factor", "")
    read = {c: designs.at_set_points(c) for c in able if not (c.marked or c.declared)}
    table.columns = [read.get(column, column) for column in table.columns]
    centred = designs.with_centre(list(read.values()))
    corners = centred[0].codes != 1 if centred else np.ones(len(table), dtype=bool)
    if len(centred) == 1:  # Without the rest of a plan, a rare middle value may be chance.
        pairs = [c.at(corners) for c in table.having("factor", "") if len(c.labels) == 2]
        pairs = [column for column in pairs if evidence.leaning(column, table) >= 0]
        if not evidence.is_crossed(centred[0].at(corners), pairs):
            centred, corners = [], np.ones(len(table), dtype=bool)
    # Centre points would hide that the other runs make a plan.
    _judge(judged := table.at(corners), response[corners], closed)
    planned = len(centred) > 1 or all(len(f.labels) == 2 for f in judged.having("factor"))
    for column, verdict in zip(table.columns, judged.columns, strict=True):
        column.role, column.note = verdict.role, verdict.note
        column.centred = planned and column in centred


def _judge(table: Table, response: Floats, closed: bool) -> None:
    for column in table.having(""):
        if reason := _redundant(column, table):
            column.ignore(reason)
    able = [column for column in table.having("") if evidence.leaning(column, table) >= 0]
    for column in designs.components(able):
        column.marked = True
    _find_whole_plots(table)
    others = sorted(table.having(""), key=lambda column: column.name)
    groups = sorted(table.having("group"), key=lambda c: (len(c.labels), c.name))
    # Until the settings are known, a log's step tells its rows apart as a block does. A block that
    # holds a column still, as a whole plot does, would hide that it is a setting.
    blocks = [*table.having("block"), *groups, *table.having("progress")]
    few = [c for c in others if evidence.recurs(c) and not vocabulary.is_verdict(c.name)]
    blocks = [b for b in blocks if b.counts.size and evidence.recurs(b) and not held_by(b, few)]
    if not closed and (unclear := find_settings(table, response, blocks)):
        stray_level(table, unclear[0])
        raise _refusal(table, unclear, UNCLEAR)
    if not table.having("factor"):
        _take_the_only_group(groups)
    _judge_groups(table, [column for column in groups if column.role == "group"])
    for column in table.having("factor"):
        _check_guess(table, column)
    for column in (column for column in others if column.role in ("", "ignored")):
        column.ignore(column.note if column.role else "it is not among the factors given")
        like_setting = has_levels(column) and evidence.leaning(column, table) >= 0
        if like_setting and evidence.tells_apart(column, table.having("factor", "block")):
            if not closed:
                stray_level(table, column)
                if not column.numeric and held_by(column, table.having("factor")):  # It is finer.
                    raise _refusal(table, [column], UNCLEAR)
            table.notes.append(
                f"{column.name} differs between rows that count as repeats. If it matters, name it "
                f"in --factors, or pass {flag('block', column.name)} or --where."
            )


def _redundant(column: Column, table: Table) -> str:
    """Return why a column only says again what others say, if it does."""
    if len(column.labels) < 2:
        return "it only marks the centre points"
    if len(column.labels) < 10 and (parts := designs.product_of(column, table.columns)):
        return f"it is the product of {', '.join(parts)}"
    for response in table.having("response") if not column.marked else ():
        stem = re.escape(re.sub(r"^mean_|_mean$", "", vocabulary.words(response.name)))
        if re.fullmatch(rf"{_SPREAD}_{stem}|{stem}_{_SPREAD}", vocabulary.words(column.name)):
            return f"it is the spread of {response.name}"
    if column.marked or not evidence.recurs(column):
        return ""
    others = [other for other in table.columns if other.role in ("", "factor", "ignored")]
    holders = [c for c in table.having("block", "group") if vocabulary.is_data(c.name)]
    holders += [c for c in table.having("progress") if len(c.labels) > 4 and evidence.is_stepped(c)]
    for data in holders:
        # As a data set's size or a schedule does. But what holds all others only numbers the runs.
        free = (c for c in others if len(c.labels) > 1 and has_levels(c) and not held_by(data, [c]))
        if held_by(data, [column]) and any(free):
            return f"it describes {data.name}"
    if len(column.labels) > 5 and evidence.is_count(column):  # Such as config_id.
        held = [other for other in held_by(column, others) if len(other.labels) > 1]
        own = 2 * (cells_of(held, len(table)).max() + 1) > len(column.labels)
        if len(held) > 1 and own and share_explained(column, held) < 0.9:
            return "it numbers the settings"
    return ""


def _bookkeeping(column: Column, done: Flags, runs: Flags) -> str:
    """Return why a column only keeps account of the runs, if it does."""
    labels, name, filled = column.labels, column.name, column.each(bool)
    tells = filled.any() and done.any() and not done[runs].all() and not column.marked
    if tells and ((filled == done).all() or not filled[done].any()):
        return TELLS_STATUS
    if len(labels) < 2:
        return f"it is always {first_few(labels)}" if labels else "it is empty"
    if len(labels) > 2 and all(map(_MOMENT.fullmatch, labels[1:20])):
        return "it tells when each run was made"
    remark = vocabulary.is_remark(name) and not (column.numeric or evidence.is_switch(column))
    index = vocabulary.is_row_label(name) and column.numeric and column.counts.max() == 1
    record = (remark or index or vocabulary.is_record(name)) and not column.marked
    return "it is a record of the run" if record else ""


def _is_group(column: Column) -> bool:
    """Tell whether a column is named as a seed, a day or the like, or numbers runs or repeats."""
    name, levels = vocabulary.words(column.name), len(column.labels)
    few = levels < 3 and name in ("batch", "sample", "seeds", "folds", "node") and column.numeric
    counts = evidence.is_count(column) and not few
    # "blocks", "days" or "batch" with the levels 3 and 7 says how many, and not which.
    how_many = _HOW_MANY.fullmatch(name)
    # As of seed crystals, or of a patch's width Wp.
    measured = (column.amounts % 1).any() and (vocabulary.is_seed(name) or not has_levels(column))
    if column.numeric and (measured or (how_many and not counts)):
        return False
    if vocabulary.is_data(name) and not column.numeric and column.counts.max() == 1:
        return False  # With one a row, they are what is compared.
    if name == "instance" and _MACHINE.fullmatch(column.labels[0]):
        return False
    if name in ("period", "plate", "node", "host"):  # Or else their labels are kinds, or amounts.
        return evidence.is_numbering(column) and not few
    if name == "date":  # A sowing date such as "early" or "Jul16" is chosen.
        return bool(re.search(r"\d{4}|\d+[-/.]\d+[-/.]\d", column.labels[-1]))
    if vocabulary.is_block(column.name):
        return column.numeric or not evidence.is_switch(column)
    if column.marked or column.incidental or not vocabulary.is_counter(column.name):
        return False
    if column.numeric:
        return counts or levels > (4 if vocabulary.is_iteration(name) else 12)
    named = re.search(r"id$|^(job|trial|plot)(?!.*name)", name) or (name == "batch" and levels > 2)
    return bool(named or evidence.is_numbering(column))


def _find_whole_plots(table: Table) -> None:
    """A column that numbers several groups of runs in each level of a setting is a block."""
    able = [c for c in table.having("factor", "") if has_levels(c) and evidence.looks_chosen(c)]
    for column in sorted(table.having(""), key=lambda c: (-len(c.labels), c.name)):
        named = evidence.leaning(column, table) > 0 or vocabulary.is_system(column.name)
        if column.counts.min() > 1 and evidence.is_numbering(column) and not named:
            held = [c for c in held_by(column, able) if c.stated or evidence.is_even(c)]
            held = [c for c in held if c.stated or evidence.leaning(c, table) >= 0]
            if held and len(column.labels) >= 2 * (cells_of(held, len(table)).max() + 1):
                column.role = "block"


def _take_the_only_group(groups: list[Column]) -> None:
    """Where nothing else varies, the tasks or the named runs are what is compared."""
    able = [c for c in groups if vocabulary.is_data(c.name) or not vocabulary.is_block(c.name)]
    able = [column for column in able if not column.numeric and len(column.labels) <= MAX_LEVELS]
    if len(able) == 1:
        able[0].role = "factor"


def _judge_groups(table: Table, columns: list[Column]) -> None:
    for column in sorted(columns, key=lambda column: not vocabulary.is_block(column.name)):
        levels, named = len(column.labels), vocabulary.is_block(column.name)
        held, blocks = held_by(column, table.having("factor")), table.having("block")
        cells = cells_of(table.having("factor", "block"), len(table))
        if 3 * levels > 2 * column.counts.sum() or levels < 2:
            column.ignore(f"it has {levels:,} values, and names the rows")
        elif levels + sum(len(block.labels) for block in blocks) > MOST_BLOCKS:
            column.ignore(f"it would pass the limit of {MOST_BLOCKS:,} labels of blocks")
        # A day on which one factor changed is still a block, so that the confounding is named.
        elif len(held) > named and determines(cells_of(held, len(table)), column.codes):
            column.ignore("it follows from the factors")
        elif any(determines(block.codes, column.codes) for block in blocks):
            column.ignore("it follows from another block")
        elif named or not np.ptp(column.counts) or not determines(cells, column.codes):
            column.role = "block"
        else:
            column.ignore(f"it has {levels:,} values, and tells no repeats apart")


def _check_guess(table: Table, column: Column) -> None:
    """Stop at a column that says which quantity a row holds, or has too many levels."""
    if column.stated or column.numeric:
        return
    # A response that is only called "value" leaves it to another column to say of what.
    bare = any(c.role == "response" for c in table.matching("value|val|reading"))
    quantities = bare or any(map(vocabulary.is_quantity, column.labels))
    if vocabulary.is_stacked(column.name) and quantities and not column.marked:
        raise table.error(
            f"by {column.name}, the rows measure different things ({first_few(column.labels)}). "
            f"Keep one, as with {flag('where', f'{column.name}={column.labels[0]}')}"
        )
    if len(column.labels) > MAX_LEVELS:
        problem = f"has {len(column.labels):,} values, and a factor at most {MAX_LEVELS} levels"
        raise _refusal(table, [column], problem)


def _refusal(table: Table, columns: list[Column], problem: str) -> ValueError:
    """Ask for the role of some columns."""
    first, factors = columns[0], [factor.name for factor in table.having("factor")]
    others = [name for name in factors if name != first.name]
    choices = [flag("factors", ",".join(others)) + " to leave it out"] if others else []
    if problem == UNCLEAR:
        choices.insert(0, flag("factors", ",".join([*others, first.name])) + " if it was chosen")
    if evidence.recurs(first) and (problem != UNCLEAR or not first.numeric):
        choices += [flag("where", f"{first.name}={first.labels[0]}"), flag("block", first.name)]
    if len(columns) > 1:
        choices = ["--factors with all columns that were chosen"]
        if factors and len(columns) < 4:  # Among more doubts, the best set is seldom the true one.
            choices[0] += f"; the likeliest are {flag('factors', ','.join(factors))}"
    advice = ", or ".join(choices) or flag("factor", f"{first.name}=A,B,...") + " with some of them"
    return table.error(f"{first_few([column.name for column in columns])} {problem}. Pass {advice}")
