"""What tells a setting from an outcome: its values, its balance, and its ties to the others."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import special

from wwblab.studies.factors import Floats
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.levels import Levels
from wwblab.studies.schema import CENTRE

_SAMPLE = 2_000
"""Rows enough for any test of independence."""


def is_switch(column: Levels) -> bool:
    return len(column.labels) == 2 and order.switch(column.labels[1]) is True


def is_count(column: Levels) -> bool:
    """Tell whether the levels count up from 0 or 1."""
    return column.sizes[0] in (0, 1) and bool((np.diff(column.sizes) == 1).all())


def is_numbering(column: Levels) -> bool:
    """Tell whether the levels only number things, as 1, 2, 3 or P1, P2, P3 do."""
    stems = {re.sub(r"\d+", "", label) for label in column.labels[:50]}
    return is_count(column) if column.numeric else len(stems) == 1


def recurs(column: Levels) -> bool:
    """Tell whether the levels come back."""
    rows = column.counts.sum()
    most = (rows + 1) / 2 if column.numeric else 2 * rows / 3
    return bool(len(column.labels) <= most or 2 * column.counts.max() >= rows)


def is_even(column: Levels) -> bool:
    """Tell whether each level has about as many rows."""
    return bool(3 * column.counts.min() >= 2 * column.counts.max() and column.counts.min() > 1)


def roundness(column: Levels) -> float:
    """Return the share of rows with a number that a person would choose, as 0.3, 25 or 128."""
    sizes, counts = np.abs(column.sizes), column.counts
    with np.errstate(all="ignore"):  # Zero has no first digit.
        halves = 2 * sizes / 10 ** np.floor(np.log10(sizes))
        short = np.abs(halves - halves.round()) < 1e-8
    chosen = short | np.isnan(sizes) | (sizes % 8 == 0) | (sizes % 25 == 0) | (sizes == 12)
    return float(counts[chosen].sum() / max(counts.sum(), 1))


def is_stepped(column: Levels) -> bool:
    """Tell whether three or more levels rise by equal steps, or by equal ratios."""
    sizes = column.amounts
    scales = [sizes, np.log(sizes[sizes > 0])] if (sizes >= 0).all() else [sizes]
    steps = [np.diff(scale) for scale in scales if len(scale) > 2]
    return any(np.ptp(step) <= 0.03 * step.mean() for step in steps)


def looks_chosen(column: Levels) -> bool:
    """Tell whether the levels are words, round numbers or even steps."""
    if not column.numeric or roundness(column) >= 0.75:
        return True
    return is_stepped(column) and (len(column.labels) <= 12 or is_even(column))


def are_crossed(one: Levels, other: Levels, lost: int) -> bool:
    """Tell whether all pairs of levels have as many runs, but for ``lost``. Centre points aside."""
    corner = (one.codes != CENTRE) & (other.codes != CENTRE)
    known, cells = (one.codes >= 0) & (other.codes >= 0), len(one.labels) * len(other.labels)
    if cells > known.sum() + lost:
        return False
    counts = np.bincount((one.codes * len(other.labels) + other.codes)[known], minlength=cells)
    return bool(np.abs(counts - np.median(counts)).sum() + (corner & ~known).sum() <= lost)


def spread_scores(values: Floats) -> tuple[float, float, float]:
    """Return the log-likelihoods of values as uniform, as log-uniform, and as bell-shaped."""
    n, uniform, bell = len(values), [], []
    for scale, slope in [(values, 0.0), *([(np.log(values), 1.0)] if values.min() > 0 else [])]:
        stretch = slope * scale.sum()  # The Jacobian of the logarithm.
        width = max(np.ptp(scale), 1e-300)
        uniform.append(-n * (np.log(width) + np.log((n + 1) / (n - 1))) - stretch)
        spread = max((scale / width).std(ddof=1), 1e-9) * np.sqrt(2 * np.pi * np.exp(1))
        bell.append(-n * (np.log(width) + np.log(spread)) - stretch)
    return uniform[0], [*uniform, -np.inf][1], max(bell)


def evenness(column: Levels) -> float:
    """Return the log-odds that values were drawn evenly from a range, and were not measured."""
    values = column.amounts if is_even(column) else column.values[~np.isnan(column.values)]
    *uniform, bell = spread_scores(values)
    return max(uniform) - bell


def share_explained(column: Levels, others: Sequence[Levels | Floats]) -> float:
    """Return the share of a column's ranks that others predict, or 0 if chance could do as well."""
    from scipy.stats import rankdata

    # The repeats of one draw are no further evidence.
    rows = np.unique(column.codes, return_index=True)[1] if len(column.labels) > 12 else None
    rows = np.arange(len(column.codes)) if rows is None else rows
    rows = rows[~np.isnan(column.values[rows])][:: len(rows) // _SAMPLE + 1]
    terms = [np.ones(len(rows))]
    for other in others:
        if isinstance(other, Levels) and not other.numeric:
            terms += [other.codes[rows] == code for code in range(1, min(len(other.labels), 32))]
        else:
            held = other.codes if isinstance(other, Levels) else np.nan_to_num(other)
            terms.append(rankdata(held[rows]))
    ranks, design = rankdata(column.values[rows]), np.array(terms, dtype=float).T
    fitted, _, rank, _ = np.linalg.lstsq(design, ranks)
    if not 1 < rank < len(rows) - 1 or not np.ptp(ranks):
        return 0.0
    share = float(np.clip(1 - np.var(ranks - design @ fitted) / np.var(ranks), 0, 1))
    return share if special.betaincc((rank - 1) / 2, (len(rows) - rank) / 2, share) < 0.002 else 0.0
