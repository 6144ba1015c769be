"""Which rows are runs that count: not filtered rows, summaries, warm-ups, copies or progress."""

import operator
import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from wwblab._text import first_few
from wwblab.studies import spelling, units
from wwblab.studies.factors import Flags, Floats, Level, key_of, label
from wwblab.studies.phrases import flag
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.levels import Levels, read_levels
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.state import Roles
from wwblab.studies.reading.stated import Condition
from wwblab.studies.reading.table import Column, Table, crossed, determines

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TOTAL = re.compile(r"(?i)mean|avg|average|std|sd|median|total")
_WARM_UP = re.compile(r"(?i)(warm[ _-]?ups?|burn[ _-]?in)[ _#-]{0,2}\d*")
_MEASURED = re.compile(
    r"(?i).*(measur|actual|steady|timed|bench|result|sample).*|(run|main|real|hot|test)[ _]?\d*"
)
_PHASE = re.compile(r"(\w+_)?(phase|stage|kind|run_type|iter|iteration|run|rep|trial|pass)|type")


def keep_where(table: Table, conditions: Sequence[Condition], decimal: str) -> None:
    """Keep the rows that meet every condition."""
    for name, sign, values in conditions:
        column, listed = table[name], " or ".join(map(label, values))
        if sign in _COMPARISONS:
            kept = _compared(table, column, sign, listed, decimal)
        else:
            kept = np.any([_holding(table, column, v) for v in values], axis=0) == (sign == "=")
        said = f"{column.name} {'is' if sign == '=' else sign} {listed}"
        if not kept.any():
            raise ValueError(f"{table.source} has no row left in which {said}")
        table.notes.append(f"Kept the {kept.sum():,} of {len(kept):,} rows where {said}.")
        table.keep(kept)


def _holding(table: Table, column: Column, value: Level) -> Flags:
    text = "" if value is None and "None" not in column.texts else str(value)
    forms: list[Callable[[str], object]] = [str, lambda t: str(key_of(t)).casefold()]
    for form in forms:
        if (hit := np.array([form(t) == form(text) for t in column.texts])).any():
            return hit[column.which]
    raise ValueError(
        f"{table.source}: {column.name} is never {text!r} in the rows that are kept; "
        f"it holds {first_few(sorted(column.texts))}"
    )


def _compared(table: Table, column: Column, sign: str, bound: str, decimal: str) -> Flags:
    """Compare amounts, across units too, or ISO dates. A row without one is not kept."""
    compare, levels = _COMPARISONS[sign], read_levels(column, decimal)
    if all(re.match(r"\d{4}-\d\d-\d\d", text) for text in (bound, *filter(None, levels.labels))):
        return column.each(lambda text: bool(text) and compare(text[: len(bound)], bound))
    decimal = spelling.own_decimal(column.texts, decimal)
    amounts = {text: units.amount(text, decimal) for text in column.texts}
    known = {text: amount for text, amount in amounts.items() if amount}
    limit = units.amount(bound) or units.amount(bound, ",")
    if limit and not limit.unit and len(kinds := {unit for _, unit in known.values()}) == 1:
        limit = limit._replace(unit=kinds.pop())
    converted = (
        units.in_one_unit([limit, *known.values()]) if limit and len(levels.amounts) else None
    )
    if converted is None:
        raise ValueError(
            f"{table.source}: {sign} takes numbers in units that compare, but {column.name} holds "
            f"{first_few(column.texts, 6)} and the bound is {bound!r}. List the values with ="
        )
    sizes = dict(zip(known, converted[0][1:], strict=True))
    return column.each(lambda text: text in sizes and compare(sizes[text], converted[0][0]))


def drop_non_runs(table: Table, spared: Collection[str]) -> None:
    """Set aside warm-up rows, and the means and spreads that stand among the repeats."""
    for index in range(len(table.columns)):
        column = table.columns[index]
        if column.name in spared or column.marked:
            continue
        repeats = vocabulary.is_counter(column.name) or vocabulary.is_block(column.name)
        if repeats and (runs := column.each(lambda text: not _TOTAL.fullmatch(text))).any():
            table.keep(runs, "Summaries of other rows, so not counted")
        if (warm := _warm_ups(table.columns[index])) is not None and not warm.all():
            table.keep(~warm, f"Warm-up runs by {column.name}, so not counted")


def _warm_ups(column: Column) -> Flags | None:
    name = vocabulary.words(column.name)
    if re.fullmatch(r"(is|was|in)_warm_?up|warm_?up_(run|row|iteration)", name):
        return column.each(lambda text: order.switch(text) is True)
    warming = set(filter(_WARM_UP.fullmatch, column.texts))
    # "warmup" is also the name of a learning-rate schedule.
    telling = _PHASE.fullmatch(name) or vocabulary.is_remark(column.name)
    if warming and (telling or all(map(_MEASURED.fullmatch, set(column.texts) - warming))):
        return column.each(warming.__contains__)
    return None


def drop_warm_up_switch(roles: Roles, chosen: Collection[str]) -> bool:
    """Drop the few runs of every setting that a switch named warmup marks. Tell if there were."""
    for column in roles.factors:
        named = re.fullmatch(r"warm_?up", vocabulary.words(column.name))
        if (
            named
            and evidence.is_switch(column)
            and not (column.column.marked or column.name in chosen)
        ):
            cells = crossed([f.codes for f in roles.factors if f is not column], roles.rows)
            shares = np.bincount(cells, column.codes == 1) / np.bincount(cells)
            if cells.any() and ((shares > 0) & (shares < 0.5)).all():
                roles.table.keep(
                    column.codes != 1, f"Warm-up runs by {column.name}, so not counted"
                )
                return True
    return False


def has_ids(columns: Sequence[Column], count: int) -> bool:
    """Tell whether one of some columns names or numbers ``count`` different rows."""
    kinds = (
        vocabulary.is_counter,
        vocabulary.is_row_label,
        vocabulary.is_record,
        vocabulary.is_seed,
    )
    return any(
        any(kind(c.name) for kind in kinds) or not any(map(units.amount, c.texts[:5]))
        for c in columns
        if len(c.texts) == count
    )


def drop_copies(table: Table, responses: Sequence[str]) -> None:
    """Count a row once if it is copied whole, with its id or its seed."""
    rows, others = len(table.lines), [c for c in table.columns if c.name not in responses]
    index = [c for c in others if c.name in ("column 1", "Unnamed: 0") and len(c.texts) == rows]
    whole = crossed([column.which for column in table.columns if column not in index], rows)
    first = np.isin(np.arange(rows), np.unique(whole, return_index=True)[1])
    if first.all():
        return
    others = [column for column in others if column not in index]
    varied = 2 * len(table[responses[0]].texts) > first.sum()
    seeded = varied and any(vocabulary.is_seed(column.name) for column in others)
    if (len(others) > 1 and has_ids(others, first.sum())) or (
        seeded and determines(crossed([column.which for column in others], rows), whole)
    ):
        table.keep(first, "Exact copies of earlier rows (duplicates), so counted once")
    elif varied and 2 * first.sum() <= rows:
        table.notes.append(
            "Many rows are exact duplicates, and no id tells whether they are copies. They "
            "count as repeats; if they are copies, the intervals are too narrow."
        )


def progress_columns(table: Table, own: str, spared: set[str], response: Floats) -> list[Levels]:
    """Return the columns that say how far a run had come: a tool's ``own``, then the coarsest."""
    found, known = [], table.matching(own)
    for column in (column for column in table.columns if column.name not in spared):
        named = vocabulary.is_progress(column.name) or vocabulary.is_iteration(column.name)
        levels = read_levels(column, ".") if named or column.name in known else None
        if levels and levels.numeric and (column.name in known or _is_progress(levels, response)):
            found.append(levels)
    return sorted(found, key=lambda c: (c.name not in known, len(c.labels), c.name))


def _is_progress(column: Levels, response: Floats) -> bool:
    """Tell whether a column says how far a run had come: by name, or as the response follows."""
    if column.column.marked or len(column.labels) < 2:
        return False
    if not vocabulary.is_iteration(column.name):
        # Two epochs in every setting, or a step of 1, 2, 4 and 8, were chosen.
        steps, stride = np.diff(column.amounts), vocabulary.words(column.name) == "step"
        few = len(steps) < 2 or (stride and len(steps) < 12 and (np.ptp(steps[1:]) or steps[0] < 1))
        return vocabulary.is_progress(column.name) and not (few and evidence.is_even(column))
    known = ~np.isnan(response) & (column.codes >= 0)
    codes = np.unique(column.codes[known], return_inverse=True)[1]
    means = np.bincount(codes, response[known]) / np.bincount(codes)
    if len(means) < 5 or not np.ptp(means) or not evidence.recurs(column):
        return False
    least = 0.99 if len(means) < 7 else 0.85 if len(means) < 20 else 0.7  # Rare by chance.
    ranks = np.searchsorted(np.sort(means), means)
    return bool(abs(np.corrcoef(ranks, np.arange(len(means)))[0, 1]) > least)


def drop_earlier_rows(roles: Roles, progress: Levels, unequal: bool, first_clock: bool) -> None:
    """In a log, keep each run's last row. By the ``first_clock``, all must be as long."""
    table, name, runs = roles.table, progress.name, roles.cells
    steps = np.where(np.isnan(roles.response), np.nan, progress.values)
    first, last = np.full((2, runs.max() + 1), np.nan)
    np.fmin.at(first, runs, steps)
    np.fmax.at(last, runs, steps)
    shared = np.unique(first, return_counts=True)[1].max()
    is_log = (first < last).mean() >= 0.5 and shared >= 0.7 * len(first)
    ends = np.where(np.isnan(steps), np.nan, last[runs]) if is_log else steps
    if not (known := ~np.isnan(ends)).any():
        return
    shortest, longest = ends[known].min(), ends[known].max()
    # A setting may give the length: a number of epochs, or the size of a batch.
    sizes = [np.ones(known.sum()), *(f.values[known] for f in roles.factors if f.numeric)]
    with np.errstate(all="ignore"):
        scaled = [(ends[known] + i) * size**p for size in sizes for p in (1, -1) for i in (0, 1)]
        equal = any(np.ptp(s) <= 0.05 * s.min() and np.isfinite(s).all() for s in scaled)
    if first_clock and not (equal or unequal):
        common = f"{name}={shortest if is_log else longest:.12g}"
        raise ValueError(
            f"{table.source}: by {name}, the runs ended at {shortest:g} to {longest:g}, so they do "
            f"not compare as equals. Pass {flag('where', common)} to compare them there, or "
            "--unequal-lengths to count each at its end"
        )
    span = f"{shortest:g}" + (f" to {longest:g}" if longest > shortest else "")
    if not is_log:
        roles.notes += [] if equal else [f"By {name}, the runs ended at {span}, and count alike."]
        return
    table.notes.append(
        f"Rows of one run differ by {name}, so they are not repeats: each run counts at its last "
        f"{name} ({span}). To choose another, pass {flag('where', f'{name}={shortest:.12g}')}; "
        "to study it, name it in --factors."
    )
    # A run that failed after its last value keeps that row too.
    table.keep(~(progress.values < last[runs]))
