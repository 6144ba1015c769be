"""What shows that a column was drawn: how its values spread, and what they go with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from wwblab.studies.factors import Floats, Integers
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import determines
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.plan import Plan

_MOST_RUNS, _MOST_DUMMIES = 2_000, 32


class Clues(NamedTuple):
    own: list[dict[str, float]]
    """Each column's, by the names that `draws.WEIGHTS` has. Most lie between 0 and 1."""
    dependence: Floats
    """The share that each two columns explain of each other, beyond chance."""
    ranks: Floats
    """As ``(runs, columns)``, centred and of unit length."""


def clues_of(plan: Plan, columns: Sequence[Column]) -> Clues:
    """Where draws were repeated, each counts once."""
    repeated = [column for column in columns if _is_repeated(column)]
    runs = max(repeated, key=lambda column: len(column.labels)).codes if repeated else None
    rows = np.lexsort([*(column.codes for column in columns), plan.response])
    rows = rows if runs is None else rows[np.unique(runs[rows], return_index=True)[1]]
    rows, levels = rows[:: len(rows) // _MOST_RUNS + 1], list(map(evidence.has_levels, columns))
    bases = [
        _basis((c.codes if few else c.values)[rows], c.numeric or len(c.labels) < 3)
        for c, few in zip(columns, levels, strict=True)
    ]
    shares, chance = _dependence([*bases, _basis(plan.response[rows], True)])
    related, found = shares > 4 * chance, []
    marks = any(is_marked(c) and not few for c, few in zip(columns, levels, strict=True))
    for at, column in enumerate(columns):
        steady = runs is not None and determines(runs, column.codes)
        crossed = levels[at] and evidence.is_even(column)
        own = _of_plan(plan, column, levels[at]) | {
            "beside marked draws": marks,
            "mirrors the response": np.clip((shares[at, -1] - 0.7) / 0.3, 0, 1),
            "differs between repeats": runs is not None and not (steady or crossed),
        }
        if levels[at]:
            own |= _of_levels(column, rows) | {"levels that matter": min(shares[at].max(), 1)}
        else:
            own |= _of_values(np.sort(column.values[rows])) | {
                "same in repeats": steady,
                "round values": evidence.looks_chosen(column),
                "goes with nothing": related.any() and not related[at].any(),
                "moves the response": shares[at, -1] > 3 * chance[at, -1],
            }
        found.append(own)
    # Beside several independent draws, one more is no surprise, even if it does nothing.
    apart = np.sum((shares > 6 * chance)[:-1, :-1], axis=1) == 0
    draws = np.array([own.get("uniform", 0) for own in found])
    for at, own in enumerate(found):
        own["uniform among draws"] = draws[at] * min((draws @ apart - draws[at] * apart[at]) / 3, 1)
    ranks = np.column_stack([terms[:, 0] for terms, _ in bases])
    return Clues(found, (shares - chance)[:-1, :-1].clip(max=1), ranks)


def is_marked(column: Column) -> bool:
    return column.marked or vocabulary.has_prefix(column.name)


def _is_repeated(column: Column) -> bool:
    """Tell whether a column holds draws of which each was run the same few times."""
    usual, count = np.median(column.counts), len(column.labels)
    drawn = column.numeric and count >= 8 and (count > 12 or not evidence.looks_chosen(column))
    return bool(drawn and usual > 1 and np.mean(column.counts == usual) > 0.7)


def _basis(values: Floats | Integers, ordered: bool) -> tuple[Floats, bool]:
    """Return orthonormal terms for a column, and whether the last is the square of its ranks."""
    known = np.sort(values)[: max(np.sum(~np.isnan(values)), 1)]
    filled = np.nan_to_num(values, nan=known[len(known) // 2])  # Blanks say nothing of its size.
    _, codes, counts = np.unique(filled, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[codes] / len(codes) - 0.5
    terms = np.c_[ranks, ranks**2] if ordered else codes[:, None] == np.arange(_MOST_DUMMIES)
    terms = terms[:, : max(len(counts) - 1, 1)]
    found = np.linalg.qr(terms - terms.mean(axis=0))[0] * (len(counts) > 1)
    return found, ordered and len(counts) > 2


def _dependence(bases: list[tuple[Floats, bool]]) -> tuple[Floats, Floats]:
    """Return the share that each two columns explain of each other, and what chance would give.

    Two squares are not compared, since a search gathers all its settings near their best values.
    """
    terms, ends = np.hstack([own for own, _ in bases]), np.cumsum([b.shape[1] for b, _ in bases])
    squares = np.isin(np.arange(ends[-1]), (ends - 1)[[square for _, square in bases]])
    compared, starts = ~np.outer(squares, squares), np.append(0, ends[:-1])
    shares, chance = (
        np.add.reduceat(np.add.reduceat(each * compared, starts), starts, axis=1)
        for each in ((terms.T @ terms) ** 2, 1 / max(len(terms) - 1, 1))
    )
    return shares * (1 - np.eye(len(bases))), chance * (1 - np.eye(len(bases)))


def _of_plan(plan: Plan, column: Column, has_levels: bool) -> dict[str, float]:
    leaning, planned = plan.leanings[column], column in plan.factors
    amounts = has_levels and not evidence.may_be_flag(column)
    balanced = plan.replicated or (plan.crossed and len(plan.levels) > 1)
    return {
        "named as a setting": leaning > 0,
        "named as an outcome": leaning == evidence.OUTCOME,
        "named as a statistic": leaning == evidence.STATISTIC and not (planned and amounts),
        "fits the plan": planned and has_levels,
        "beside a complete plan": plan.complete and not planned,
        "beside a replicated plan": plan.whole and not (plan.complete or planned),
        "beside a balanced plan": balanced and not has_levels,
    }


def _of_levels(column: Column, rows: Integers) -> dict[str, float]:
    counts = np.bincount(column.codes[rows] + 1, minlength=len(column.labels) + 1)[1:]
    chance = special.chdtrc(len(counts) - 1, len(counts) * counts.var() / (counts.mean() or 1))
    uneven = -np.log10(max(chance, 1e-4)) / 4
    return {"levels": 1, "uneven counts": uneven * evidence.may_be_flag(column)}


def _of_values(values: Floats) -> dict[str, float]:
    """``values`` are sorted."""
    if len(np.unique(values := values[~np.isnan(values)])) < 4:
        return {}
    *uniform, bell = evidence.spread_scores(values)
    log, count = uniform[1] > uniform[0] and values[-1] > 1.001 * values[0], len(values)
    scale, bulk = np.log(values) if log else values, np.quantile(values, [0.05, 0.95])
    stray = abs((scale - scale[0]) / np.ptp(scale) * (count - 1) - np.arange(count)).max()
    passes = np.clip(2.5 - stray / count**0.5, 0, 1)  # Kolmogorov's test, with a soft edge.
    even = passes * np.clip((max(uniform) - bell) / 6, 0, 1)
    narrow = max(1 - 2 * np.ptp(bulk) / (abs(bulk).max() or 1), 0)
    return {
        "many values": 1,
        "even spread": even,
        "uniform": np.clip(2 - stray / count**0.5, 0, 1) * (1 - narrow),
        "narrow": narrow,
        "narrow and uneven": narrow * (1 - even),
        "one to a stratum": count >= 15 and stray < 1.3,
        "round ends": np.clip(_round_ends(values, log), -3, 6 * passes) / 3,
        "spans decades": 0 < 20 * values[0] < values[-1],
        "large count": values[-1] > 3_000 and not (values % 1).any(),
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
