"""What tells a setting from an outcome: its values, its balance, its ties to others, its name."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import special

from wwbcore._internal import MAX_LEVELS
from wwblab.studies.direction import ARROW
from wwblab.studies.factors import Flags, Floats
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table, cells_of, determines
from wwblab.studies.reading.cells.values import holds_readings

SETTING, STATISTIC, OUTCOME = 1, -1, -2
"""What a name such as lr, sd or loss says of a column. A name that says nothing has 0."""


def is_switch(column: Column) -> bool:
    return len(column.labels) == 2 and order.switch(column.labels[1]) is True


def is_count(column: Column) -> bool:
    """Tell whether the levels count up from 0 or 1."""
    return column.sizes[0] in (0, 1) and bool((np.diff(column.sizes) == 1).all())


def is_tally(column: Column) -> bool:
    """Tell whether the levels are whole numbers of which some are neighbours, as counts are."""
    whole = not is_switch(column) and (column.sizes % 1 == 0).all()
    return bool(whole and (np.diff(column.sizes) == 1).any())


def is_numbering(column: Column) -> bool:
    """Tell whether the levels only number things, as 1, 2, 3 or P1, P2, P3 do."""
    stems = {re.sub(r"\d+", "", label) for label in column.labels[:50]}
    return is_count(column) if column.numeric else len(stems) == 1


def holds_ids(column: Column) -> bool:
    """Tell whether each label has a number of its own, as calm-sweep-3 and 9f31c do."""
    numbers = {tuple(re.findall(r"\d+", label)) for label in column.labels} - {()}
    worded = np.mean([" " in label and not label[0].isdigit() for label in column.labels]) > 0.5
    return len(numbers) >= 0.9 * len(column.labels) and (not worded or is_numbering(column))


def recurs(column: Column) -> bool:
    """Tell whether the levels come back."""
    rows = column.counts.sum()
    most = (rows + 1) / 2 if column.numeric else 2 * rows / 3
    return bool(len(column.labels) <= most or 2 * column.counts.max() >= rows)


def is_even(column: Column) -> bool:
    """Tell whether each level has about as many rows, and more than one."""
    return bool(3 * column.counts.min() >= 2 * column.counts.max() and column.counts.min() > 1)


def is_stepped(column: Column) -> bool:
    """Tell whether three or more levels rise by equal steps, or by equal ratios."""
    sizes = column.amounts
    scales = [sizes, np.log(sizes[sizes > 0])] if (sizes >= 0).all() else [sizes]
    steps = [np.diff(scale) for scale in scales if len(scale) > 2]
    return any(np.ptp(step) <= 0.03 * step.mean() for step in steps)


def is_axial(column: Column) -> bool:
    """Tell whether five levels lie evenly about a centre, as in a central composite design."""
    offsets = column.amounts - np.median(column.amounts) if len(column.amounts) == 5 else [1.0]
    even = np.allclose(offsets, -np.flip(offsets), 0, 0.01 * np.ptp(offsets))
    return bool(even and column.counts[1:4].min() > 1)


def is_swept(column: Column) -> bool:
    """Tell whether three or more typed amounts were each run as often."""
    typed = is_stepped(column) or (len(column.amounts) > 3 and are_round(column.amounts).all())
    return bool(len(column.amounts) > 2 and typed and not np.ptp(column.counts))


def are_round(sizes: Floats) -> Flags:
    """Tell which numbers are round, as 0.3, 25 and 128 are."""
    sizes = np.abs(sizes)
    with np.errstate(all="ignore"):  # Zero has no first digit.
        halves = 2 * sizes / 10 ** np.floor(np.log10(sizes))
        long = np.abs(halves - halves.round()) > 1e-8
    # Any count of bytes may be a multiple of 8, so a large number must be one of a larger step.
    step = 2 ** np.log2(np.fmax(sizes / 128, 8)).round()
    tens = (sizes % 10 == 0) & (sizes < 1000)
    return np.asarray(~long | (sizes % step == 0) | (sizes % 25 == 0) | (sizes == 12) | tens)


def looks_chosen(column: Column) -> bool:
    """Tell whether the levels are words, even steps, or mostly round."""
    counts = column.counts
    stepped = is_stepped(column) and (len(counts) <= 12 or np.ptp(counts) < 2 or is_even(column))
    unround = counts[~are_round(column.sizes)].sum()
    return bool(not column.numeric or 4 * unround <= counts.sum() or stepped)


def looks_planned(column: Column) -> bool:
    """Counts are round too, but only a plan has each about as often."""
    return looks_chosen(column) and (not is_tally(column) or is_even(column))


def has_levels(column: Column) -> bool:
    """Tell a few values that recur from the many of a range, of a measurement or of names."""
    return recurs(column) and (len(column.labels) <= 12 or looks_planned(column))


def holds_names(column: Column) -> bool:
    """Tell labels that hardly recur, as those of systems do, from numbers. 2_gpus is a label."""
    worded = not column.numeric or (len(column.labels) <= 12 and not holds_readings(column))
    return worded and not has_levels(column)


def chi_squared(column: Column, other: Column) -> tuple[float, int]:
    """Return Pearson's statistic and its degrees of freedom, or zeros if the rows are too few."""
    width, height = len(column.labels) + 1, len(other.labels) + 1
    if (width - 1) * height >= 10 * len(column.which):
        return 0, 0
    pairs = (other.codes + 1) * width + column.codes + 1
    seen = np.bincount(pairs, minlength=height * width).reshape(-1, width)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(pairs)
    return np.sum((seen - expected) ** 2 / np.maximum(expected, 1e-9)), (height - 2) * (width - 2)


def is_crossed(column: Column, others: Sequence[Column]) -> bool:
    """Tell whether a column is crossed with others far more evenly than chance would have it."""
    total, dof = np.sum([(0, 0), *(chi_squared(column, other) for other in others)], axis=0)
    return bool(dof and special.chdtr(dof, total) < 1e-5)


def spread_scores(values: Floats) -> tuple[float, float, float]:
    """Return the log-likelihoods of values as uniform, as log-uniform, and as bell-shaped."""
    n, uniform, bell = len(values), [], []
    for scale, slope in [(values, 0.0), *([(np.log(values), 1.0)] if values.min() > 0 else [])]:
        width, stretch = max(np.ptp(scale), 1e-300), slope * scale.sum()  # The log's Jacobian.
        uniform.append(-n * (np.log(width) + np.log((n + 1) / (n - 1))) - stretch)
        spread = max(((scale - scale.min()) / width).std(ddof=1), 1e-9) * np.sqrt(
            2 * np.pi * np.exp(1)
        )
        bell.append(-n * (np.log(width) + np.log(spread)) - stretch)
    return uniform[0], [*uniform, -np.inf][1], max(bell)


def leaning(column: Column, table: Table) -> int:
    name = column.name
    if column.marked or (vocabulary.is_setting(name) and (column.numeric or is_switch(column))):
        return SETTING
    if not column.numeric or is_switch(column):  # Such as aux_loss.
        return OUTCOME if vocabulary.is_verdict(name) else 0
    # Among f0 to f5, f1 is no score. Beside the response y1, y2 is no setting.
    alike = table.series(name)
    named = all(vocabulary.is_outcome(other.name) for other in alike)
    if named or ARROW.search(name) or any(other.role == "response" for other in alike):
        return OUTCOME
    return STATISTIC if vocabulary.is_statistic(name) else 0


def held_by(column: Column, others: list[Column]) -> list[Column]:
    """Return those that never change while a column stays the same."""
    return [each for each in others if each is not column and determines(column.codes, each.codes)]


def guard_of(column: Column, others: list[Column]) -> Column | None:
    """Return the column of fewest levels, some of which have just the blanks of another.

    A column that is blank in all of those rows is conditional too, and no guard.
    """
    blank = column.blank
    able = (c for c in others if blank.any() and has_levels(c) and not c.blank[blank].all())
    guards = [c for c in able if 1 < len(c.labels) <= MAX_LEVELS and determines(c.codes, blank * 1)]
    return min(guards, key=lambda guard: (len(guard.labels), guard.name), default=None)


def tells_apart(column: Column, others: list[Column]) -> bool:
    """Tell whether a column differs between rows that agree in all the others."""
    others = [other for other in others if other is not column]
    return not determines(cells_of(others, len(column.which)), column.codes)
