"""Which rows are runs that count: not summaries, warm-ups, copies or progress."""

import re

import numpy as np

from wwblab.studies import units
from wwblab.studies.factors import Flags, Floats
from wwblab.studies.phrases import flag
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, cells_of, crossed, determines
from wwblab.studies.reading.roles import evidence

_TOTAL = re.compile(r"(?i)mean|avg|average|std|sd|median|total")
_WARM_UP = re.compile(r"(?i)(warm[ _-]?ups?|burn[ _-]?in)[ _#-]{0,2}\d*")
_MEASURED = re.compile(
    r"(?i).*(measur|actual|steady|timed|bench|result|sample).*|(run|main|real|hot|test)?[ _]?\d*"
)


def drop_non_runs(table: Table) -> None:
    """Set aside warm-up rows, and the means and spreads that stand among the repeats."""
    places = [i for i, column in enumerate(table.columns) if not (column.stated or column.marked)]
    for index in sorted(places, key=table.names.__getitem__):
        name, texts = table.names[index], table.columns[index].texts
        numbers_runs = vocabulary.is_counter(name) or vocabulary.is_block(name)
        totals = set(filter(_TOTAL.fullmatch, texts if numbers_runs else ()))
        warm = set(filter(_WARM_UP.fullmatch, texts))
        if re.fullmatch(
            r"(is|was|in)_warm_?up|warm_?up_(run|row|iteration)", vocabulary.words(name)
        ):
            warm = set(filter(order.switch, texts))
        # "warmup" is also the name of a learning-rate schedule.
        elif warm and not (numbers_runs or vocabulary.is_phase(name) or vocabulary.is_remark(name)):
            warm = warm if all(map(_MEASURED.fullmatch, {*texts} - warm)) else set()
        for found, kind in [(totals, "Summaries of other rows"), (warm, f"Warm-up runs by {name}")]:
            if 0 < len(found) < len(texts):
                kept = ~table.columns[index].each(found.__contains__)
                table.keep(kept, f"{kind}, so not counted")


def drop_copies(table: Table) -> None:
    """Count a row once if it is copied whole, with its id or its seed."""
    rows, indexes = len(table), table.matching("column 1|Unnamed: 0")
    columns = [c for c in table.columns if c not in indexes or len(c.texts) < rows]
    whole = crossed((column.which for column in columns), rows)
    first = np.isin(np.arange(rows), np.unique(whole, return_index=True)[1])
    measured = table.having("response", "replicates")
    others = [column for column in columns if column not in measured]
    varied = 2 * len(measured[0].texts) > first.sum()
    seeded = varied and any(vocabulary.is_seed(column.name) for column in others)
    if (len(others) > 1 and has_ids(others, first.sum())) or (
        seeded and determines(crossed((column.which for column in others), rows), whole)
    ):
        table.keep(first, "Exact copies of earlier rows (duplicates), so counted once")
    elif varied and 2 * first.sum() <= rows:
        table.notes.append(
            "Many rows are exact duplicates, and no id tells whether they are copies. They "
            "count as repeats; if they are copies, the intervals are too narrow."
        )


def has_ids(columns: list[Column], count: int) -> bool:
    """Tell whether one of some columns names or numbers ``count`` different rows."""
    distinct = (column for column in columns if len(column.texts) == count)
    return any(
        vocabulary.is_id(c.name) or not any(map(units.amount, c.texts[:5])) for c in distinct
    )


def is_progress(column: Column, response: Floats) -> bool:
    """Tell whether a column says how far a run had come: by name, or as the response follows."""
    named = vocabulary.is_progress(column.name)
    if not (named or vocabulary.is_iteration(column.name)) or column.marked or column.stated:
        return False
    if named and len(steps := np.diff(column.amounts)):
        # Two epochs in every setting, a step of 1, 2, 4 and 8, or one of 0.01 were chosen.
        stride = vocabulary.words(column.name) in ("step", "time_step", "timestep")
        chosen = len(steps) < 2 or (stride and len(steps) < 12 and np.ptp(steps[1:]))
        return not ((chosen and evidence.is_even(column)) or (stride and (steps < 1).any()))
    known = ~np.isnan(response + column.values)
    codes = np.unique(column.codes[known], return_inverse=True)[1]
    means = np.bincount(codes, response[known]) / np.bincount(codes)
    if len(means) < 5 or not np.ptp(means) or not evidence.recurs(column):
        return False
    least = 0.99 if len(means) < 7 else 0.85 if len(means) < 20 else 0.7  # Rare by chance.
    return bool(abs(np.corrcoef(means.argsort().argsort(), range(len(means)))[0, 1]) > least)


def refuse_one_run(table: Table, progress: Column) -> None:
    if len(table) > 4 and progress.counts.max(initial=0) == 1 and evidence.is_count(progress):
        raise table.error(
            f"it has one row for each {progress.name}, as the log of a single run does. Stack "
            "several runs' logs, with a column for each setting. If each row is a run, pass "
            "--unequal-lengths, or --factors with all columns that were chosen"
        )


def last_rows(table: Table, progress: Column, response: Floats, unequal: bool) -> Flags:
    """In a log, choose each run's last row. The runs must be as long, unless ``unequal``."""
    name, runs = progress.name, cells_of(table.having("factor", "block"), len(table))
    steps, kept = progress.values + 0 * response, np.ones(len(table), dtype=bool)
    first, last = np.full((2, runs.max() + 1), np.nan)
    np.fmin.at(first, runs, steps)
    np.fmax.at(last, runs, steps)
    if not (known := ~np.isnan(steps)).any():
        return kept
    visits = np.unique(crossed([runs[known], progress.codes[known]], known.sum()), True)[1]
    marks, reached = np.unique(steps[known][visits], return_counts=True)
    # The runs of a log start at one step, or have several in common.
    shared = marks[reached >= 0.7 * len(first)]
    in_step = len(shared) > 1 or np.isin(first, shared).mean() >= 0.7
    is_log = (first < last).mean() >= 0.5 and in_step
    ends = (last[runs] if is_log else steps)[known]
    # A setting may give the length: a number of epochs, or the size of a batch.
    sizes = [np.ones(len(ends)), *(f.values[known] for f in table.having("factor") if f.numeric)]
    with np.errstate(all="ignore"):
        scaled = [(ends + i) * size**power for size in sizes for power in (1, -1) for i in (0, 1)]
        equal = any(np.ptp(each) <= 0.05 * each.min() < np.inf for each in scaled)
    span = f"{ends.min():g}" + f" to {ends.max():g}" * bool(np.ptp(ends))
    if not (equal or unequal):
        ways = ["--unequal-lengths to count each at its end"]
        if 2 * reached.max() >= len(first):
            common = flag("where", f"{name}={marks[reached == reached.max()][-1]:.12g}")
            ways.insert(0, f"{common} to compare them there")
        raise table.error(
            f"by {name}, the runs ended at {span}, so they do not compare as equals. "
            f"Pass {', or '.join(ways)}. If it was chosen, name it in --factors"
        )
    if is_log:
        table.notes.append(
            f"Rows of one run differ by {name}, so they are not repeats: each run counts at its "
            f"last {name} ({span}). To choose another, use --where; to study it, use --factors."
        )
        return ~(progress.values < last[runs])  # A run that failed later keeps that row too.
    table.notes += [] if equal else [f"By {name}, the runs ended at {span}, and count alike."]
    return kept


def warm_up_rows(table: Table) -> Flags:
    """Find the few runs of every setting that a switch named warmup marks."""
    for column in table.matching("warm[ _-]?up"):
        if column.role == "factor" and evidence.is_switch(column) and not column.stated:
            cells = cells_of([f for f in table.having("factor") if f is not column], len(table))
            shares = np.bincount(cells, column.codes == 1) / np.bincount(cells)
            if cells.any() and shares.min() > 0 and shares.max() < 0.5 and not column.marked:
                return np.asarray(column.codes == 1)
    return np.zeros(len(table), dtype=bool)
