"""What a column shows, by itself, of having been chosen: in its name, its digits and its spread.

A clue is a number from 0 to about 1, under the name of its weight in `weights`.
"""

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies.direction import lower_is_better
from wwblab.studies.factors import MAX_VALUE, Floats, Integers
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.roles import evidence

Clues = dict[str, float]


def clues_of(column: Column, table: Table, runs: Integers) -> Clues:
    """``runs`` has one row for each run, so that the repeats of a draw count once."""
    clues = _of_name(column, table)
    if _numbers_rows(column):
        return clues | {"row numbers": 1}
    if evidence.holds_names(column):
        many, plain = len(column.labels) > MAX_LEVELS, not clues["named as a setting"]
        ids = sum([evidence.holds_ids(column), many, plain]) > 1
        return clues | {"names": 1, "ids": ids * np.log2(len(runs)) / 4}
    if column.numeric and not evidence.is_switch(column):
        clues |= _of_digits(column, runs)
    if evidence.has_levels(column):
        return clues | _of_levels(column, runs)
    typed = evidence.are_round(column.amounts).all() * min(len(column.amounts) / 5, 1)
    clues |= {"many values": 1, "many round values": typed}
    return clues | _of_spread(np.sort(column.values[runs]))


def _numbers_rows(column: Column) -> bool:
    """Row numbers may start anywhere, and have a few gaps."""
    whole = evidence.is_tally(column) and column.counts.max() == 1
    return bool(whole and np.ptp(column.sizes) + 1 < 1.2 * len(column.which))


def _of_name(column: Column, table: Table) -> Clues:
    leaning, words = evidence.leaning(column, table), {*vocabulary.words(column.name).split("_")}
    measured = (vocabulary.words(r.name).split("_") for r in table.having("response"))
    systems = vocabulary.is_system(column.name) and not column.numeric
    directed = column.numeric and lower_is_better(column.name)[1] != "default"
    return {
        "named as a setting": leaning == evidence.SETTING or systems,
        "named as an outcome": leaning == evidence.OUTCOME,
        "named as a verdict": vocabulary.is_verdict(column.name),
        "named as a statistic": leaning == evidence.STATISTIC,
        "named with a direction": directed and not leaning,
        "named after the response": any(len(w) > 1 and w in words for r in measured for w in r),
    }


def _of_digits(column: Column, runs: Integers) -> Clues:
    """A measurement takes any value that its last digit allows, and a setting a few round ones."""
    sizes, values = column.amounts, column.values[runs]
    places = max(len(np.format_float_positional(x).partition(".")[2]) for x in sizes[:50])
    gaps = np.diff(sizes).clip(max=MAX_VALUE) * 10.0 ** min(places, 30)  # In last digits.
    stepped = evidence.is_stepped(column) and (gaps > 1.5).any()
    spacing = np.log1p(gaps.sum() / len(sizes))
    recurring = 1 - len(np.unique(values)) / max(np.sum(~np.isnan(values)), 1)
    return {
        "all round": evidence.are_round(sizes).all() * min(spacing / 2, 1),
        "even steps": stepped * min(len(sizes) - 2, 2) / 2,
        "recurs exactly": np.clip(recurring * spacing, 0, 1),
        "many digits": places > 6,
    }


def _of_levels(column: Column, runs: Integers) -> Clues:
    counts = np.bincount(column.codes[runs] + 1, minlength=len(column.labels) + 1)[1:]
    switch = evidence.is_switch(column)
    words = not (column.numeric or switch)
    graded = all(map(str.isalpha, column.labels)) and bool(order.grades_of(column.labels[1:]))
    # A run may end in a flag, a grade or a count, but hardly in one of a few round amounts.
    flag = words or switch or evidence.is_tally(column)
    zeros = max(counts[0] - counts[1:].max(), 0) / len(runs) * (column.sizes[0] == 0)
    return {
        "levels": 1,
        "number of levels": np.log2(len(counts)) - 1,
        "words": words,
        "grades": words and len(counts) > 2 and graded,
        "mostly zero": flag * zeros,
        "lone values": np.mean(column.counts == 1),
    }


def _of_spread(values: Floats) -> Clues:
    """Tell draws between two bounds from measurements. ``values`` are sorted."""
    if len(values := values[~np.isnan(values)]) < 8 or len(np.unique(values)) < 4:
        return {"too few to show a spread": 1}
    *uniform, bell = evidence.spread_scores(values)
    log, count = uniform[1] > uniform[0] and values[-1] > 1.001 * values[0], len(values)
    scale, bulk = np.log(values) if log else values, np.quantile(values, [0.05, 0.95])
    stray = abs((scale - scale[0]) / np.ptp(scale) * (count - 1) - np.arange(count)).max()
    passes = np.clip(2.5 - stray / count**0.5, 0, 1)  # Kolmogorov's test, with a soft edge.
    even = passes * np.clip((max(uniform) - bell) / 6, 0, 1)
    narrow = max(1 - 2 * np.ptp(bulk) / (abs(bulk).max() or 1), 0)
    return {
        "even spread": even,
        "bell shape": np.clip((bell - max(uniform)) / 4, 0, 1),
        "narrow": narrow,
        "narrow and uneven": narrow * (1 - even),
        "one to a stratum": count >= 15 and stray < 1.3,
        "round ends": np.clip(_round_ends(values, log), -3, 6 * passes) / 3,
    }


def _round_ends(values: Floats, log: bool) -> float:
    """Return the log-odds that values stop just short of round bounds, as draws between them do."""
    ends = np.log10(values[[0, -1]]) if log else values[[0, -1]]
    if log:  # A power of ten, or 2, 3 or 5 times one.
        steps, offsets = np.ones(6), np.log10([1, 1, 1, 2, 3, 5])
    else:
        unit = 10 ** np.floor(np.log10(np.ptp(ends) / 3))
        steps, offsets = unit * np.array([1, 2, 5, 10]), np.zeros(4)
    gaps = ((ends[:, None] - offsets) * [[1], [-1]] / steps + 1e-9) % 1 * steps
    rate = (len(values) - 1) / np.ptp(ends)  # The gap to a bound is exponential.
    ratios = steps * rate * np.exp(-rate * gaps) / -np.expm1(-rate * steps)
    return float(np.log(0.2 + 0.8 * ratios.mean(axis=1)).sum())
