"""What a column looks like by itself: chosen, counted or measured."""

import re
from collections.abc import Sequence

import numpy as np

from wwblab.studies.phrases import some
from wwblab.studies.reading import order, vocabulary
from wwblab.studies.reading.levels import Levels

MOST_GUESSED_LEVELS = 12


def is_switch(column: Levels) -> bool:
    return len(column.labels) == 2 and order.switch(column.labels[1]) is True


def is_count(column: Levels) -> bool:
    """Tell whether the levels count up from 0 or 1."""
    sizes = column.sizes
    return sizes[0] in (0, 1) and all(s == i for i, s in enumerate(sizes, int(sizes[0] or 0)))


def is_numbering(column: Levels) -> bool:
    """Tell whether the levels only number things, as 1, 2, 3 or P1, P2, P3 do."""
    stems = {re.sub(r"\d+", "", label) for label in column.labels[:50]}
    return is_count(column) if column.numeric else len(stems) == 1


def is_named_block(column: Levels) -> bool:
    name = vocabulary.words(column.name)
    if not vocabulary.is_block(column.name) or column.labels[1].casefold() in ("true", "yes", "on"):
        return False
    if name == "date":  # A sowing date such as "early" or "Jul16" is chosen.
        return bool(re.search(r"\d{4}|\d+[-/.]\d+[-/.]\d", column.labels[-1]))
    # "blocks", "days" or "cv" with the levels 3 and 7 says how many, and not which.
    counted = (
        re.fullmatch(r"blocks?|days|shift|(\w+_)?k?folds|cv|n_\w+|num_\w+", name) and column.numeric
    )
    return not counted or is_count(column)


def is_counter(column: Levels) -> bool:
    if not vocabulary.is_counter(column.name) or column.column.marked or column.column.incidental:
        return False
    if len(column.labels) == 2 and vocabulary.words(column.name) in ("batch", "sample"):
        return False
    if column.numeric:
        reached = vocabulary.is_iteration(column.name) and (
            len(column.labels) > 4 or not is_even(column)
        )
        return reached or is_count(column) or len(column.labels) > MOST_GUESSED_LEVELS
    named = re.search(r"id$|^run|^job|^trial|^batch$|^plot", vocabulary.words(column.name))
    return bool(named) or is_numbering(column)


def doubt(column: Levels) -> tuple[object, ...]:
    """Sort columns from those that are surely settings to those that may be outcomes."""
    levels = len(column.labels)
    return (
        column.column.incidental,
        is_named_outcome(column),
        levels > 2,
        not vocabulary.is_setting(column.name),
        not is_even(column),
        levels,
        column.numeric and not is_round(column),
        len(column.name),
        column.name,
    )


def is_named_outcome(column: Levels) -> bool:
    if column.column.marked or not vocabulary.is_outcome(column.name):
        return False
    if is_switch(column):  # Such as aux_loss.
        return vocabulary.words(column.name) in ("converged", "correct", "passed")
    return column.numeric


def is_even(column: Levels) -> bool:
    return bool(3 * column.counts.min() >= 2 * column.counts.max() and column.counts.min() > 1)


def is_round(column: Levels) -> bool:
    """Tell whether most levels are numbers that a person would choose."""
    sizes = [abs(size) for size in column.sizes[:50] if size is not None]
    short = [float(f"{size:.3g}") == size or size % 32 == 0 for size in sizes]
    doubling = all(size and np.log2(size / sizes[0]) % 1 == 0 for size in sizes[:20] if sizes[0])
    return 2 * sum(short) > len(short) or (doubling and bool(sizes and sizes[0]))


def recurs(column: Levels) -> bool:
    """Tell whether the levels come back, as those of a setting do."""
    rows = column.counts.sum()
    most = (rows + 1) / 2 if column.numeric else 2 * rows / 3
    return bool(len(column.labels) <= most or 2 * column.counts.max() >= rows)


def is_orthogonal(column: Levels, others: Sequence[Levels]) -> bool:
    for other in others:
        known = (column.codes >= 0) & (other.codes >= 0)
        table = np.zeros((len(column.labels), len(other.labels)))
        np.add.at(table, (column.codes[known], other.codes[known]), 1)
        if not np.allclose(table * table.sum(), np.outer(table.sum(axis=1), table.sum(axis=0))):
            return False
    return True


def its_values(column: Levels) -> str:
    count = len(column.labels)
    if count > MOST_GUESSED_LEVELS:
        return f"it has {count:,} different values"
    return f"it has {count} values: {some([label or 'blank' for label in column.labels], 5)}"


def holds_metrics(column: Levels, neighbours: Sequence[str]) -> bool:
    """Tell whether a column says which quantity each row holds, as in a table in long form."""
    if column.numeric or column.column.marked or not vocabulary.is_stacked(column.name):
        return False
    if any(map(vocabulary.is_quantity, column.labels)):
        return True
    # A column that is only called "value" leaves it to another to say of what.
    unnamed = any(vocabulary.words(name) in ("value", "val", "reading") for name in neighbours)
    vague = vocabulary.words(column.name) in ("name", "key", "tag")
    return unnamed and not vague and not any(map(vocabulary.is_distance, column.labels))
