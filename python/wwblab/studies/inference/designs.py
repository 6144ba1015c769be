"""Recognise a planned design, and choose the terms that the textbook fits to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from wwbcore import Space
from wwbcore._internal import LinearModel, Quadratic, Regression, among, sightings
from wwblab.studies.factors import Flags, NamedSpace, Runs, key_of
from wwblab.studies.inference.backgrounds import MAX_LISTED_CELLS, Term, lattice
from wwblab.studies.inference.sample import Sample

GRID, FRACTION = "complete factorial", "orthogonal fraction"
SURFACE, STEPWISE = "response surface", "one factor at a time"
LINEAR = "least squares"

MAX_PAIR_FACTORS = 32
_MOST_COLUMNS = 1200
_MOST_CELLS = 2**20
# A design may have lost this many runs, and one in so many.
_MOST_LOST, _RUNS_PER_LOSS = 2, 6


@dataclass(frozen=True, eq=False)
class Design:
    """A layout of runs, with its linear model."""

    name: str
    coding: LinearModel
    keeps_means: bool = False
    """Whether a measured setting is estimated by its own mean."""
    backgrounds: Runs | None = None
    """Runs that stand for all, where those are too many to list."""
    covers: Callable[[Runs], Flags] | None = None
    """Tells the runs that the design speaks for, unless those are all."""
    aliases: dict[Term, tuple[Term, int]] = field(default_factory=dict)
    """Each pair that has the column of a term in the model: that term, and the sign."""
    confounded: tuple[Term, ...] = ()
    """The terms that cannot be told from blocks."""
    between_blocks: tuple[Term, ...] = ()
    """The terms that are judged against the spread between blocks."""


def planned_design(
    space: NamedSpace, sample: Sample, knots: list[Runs], failed: Runs
) -> Design | None:
    """Return the design of the runs, if it is a planned one. ``knots`` are the levels in use."""
    design = None
    if not space.has_ranges:
        design = _grid(sample, knots, failed) or _stepwise(sample) or _fraction(sample, knots)
    design = design or _surface(space, sample)
    return design and with_blocks(design, sample)


def with_blocks(design: Design, sample: Sample) -> Design:
    """Find the terms that lie between blocks. Confounded pairs are left to the blocks."""
    if sample.cells.connected:
        return design
    coding, fit = design.coding, Regression(design.coding, sample.cells.weighted())
    owners: list[Term] = [(i,) for i, n in enumerate(np.diff(coding.starts)) for _ in range(n)]
    owners += [pair for pair in coding.pairs for _ in coding.products([pair])[0]]
    parts = fit.contrast_variance(np.eye(coding.width)[1:]).between
    hit = tuple(dict.fromkeys(term for term, part in zip(owners, parts, strict=True) if part))
    if fit.shifts and fit.shifts.between_dof:
        return replace(design, between_blocks=hit)
    pairs = tuple(pair for pair in coding.pairs if pair not in hit)
    return replace(design, coding=replace(coding, pairs=pairs), confounded=hit)


def _may_lose(count: int, planned: int) -> bool:
    return count <= min(_MOST_LOST, planned // _RUNS_PER_LOSS)


def _varied(knots: list[Runs]) -> list[int]:
    return [factor for factor, entries in enumerate(knots) if len(entries) > 1]


def _grid(sample: Sample, knots: list[Runs], failed: Runs) -> Design | None:
    """Every valid combination was run. A few that have no value are filled in, and more are not."""
    space, cells = sample.space, sample.cells
    size, tried = math.prod(map(len, knots)), len(cells) + len(failed) + _MOST_LOST
    constrained = bool(space.forbidden or space.rules)
    if size > min(max(8 * MAX_LISTED_CELLS, 64 * tried) if constrained else tried, _MOST_CELLS):
        return None
    runs = lattice(knots)
    lost = np.unique(space.canonical(runs[space.allows(runs) & (cells.holding(runs) < 0)]), axis=0)
    planned = len(cells) + len(lost)
    if not _may_lose(int(np.sum(~among(lost, space.canonical(failed)))), planned):
        return None
    coding = LinearModel(space, tuple(combinations(_varied(knots), 2)))
    if len(coding.pairs) == 1 and not sample.pure_error[1]:
        coding = LinearModel(space)
    elif coding.width > _MOST_COLUMNS:
        coding = sample.regression.coding
    design = Design(GRID, coding, keeps_means=True)
    if not len(lost) or (
        _may_lose(len(lost), planned)
        and Regression(coding, cells.weighted()).determines(coding.rows(lost)).all()
    ):
        return design
    return replace(design, covers=lambda runs: cells.holding(runs) >= 0)


def _stepwise(sample: Sample) -> Design | None:
    """Each level was tried once: around one run, as in leave one out, or one after another.

    One further run may differ from the central one in every factor.
    """
    runs, cells = sample.cells.runs, sample.cells
    steps = sum(len(np.unique(codes)) - 1 for codes in runs.T)
    if len(runs) > steps + 2 or not cells.connected:
        return None
    apart = np.sum(runs[:, None] != runs, axis=2)
    hub = apart[np.argmax(np.sum(apart == 1, axis=1))]
    star = np.sum(hub == 1) == steps and np.isin(hub, [0, 1, np.sum(np.ptp(runs, 0) > 0)]).all()
    first, second = np.nonzero(np.triu(apart == 1))
    changed = np.argmax(runs[first] != runs[second], axis=1)
    if not (star or len(runs) - 1 == steps == len(set(changed.tolist()))):
        return None
    return Design(STEPWISE, LinearModel(sample.space), True, runs, lambda r: cells.holding(r) >= 0)


def _fraction(sample: Sample, knots: list[Runs]) -> Design | None:
    """Every two factors show each combination of their levels equally often."""
    if sample.space.forbidden or sample.space.rules or len(_varied(knots)) < 3:
        return None
    # A few columns of a Plackett-Burman design repeat a cell, and are orthogonal only run by run.
    for runs in (sample.cells.runs, sample.runs):
        if (lost := _lost_from_array(runs, knots)) is not None:
            break
    else:
        return None
    whole, data = np.vstack([runs, lost]), sample.cells.weighted()
    pairs, aliases = _orthogonal_pairs(Regression(LinearModel(sample.space), data), whole, knots)
    # Each lost run costs the model a column.
    for count in range(len(pairs), max(len(pairs) - len(lost), 0) - 1, -1):
        coding = LinearModel(sample.space, tuple(pairs[:count]))
        if not len(lost) or Regression(coding, data).determines(coding.rows(lost)).all():
            return Design(FRACTION, coding, backgrounds=whole, aliases=aliases)
    return None


def _lost_from_array(runs: Runs, knots: list[Runs]) -> Runs | None:
    """Return the runs that an orthogonal array lacks, or None if these are none."""
    counts = np.array(list(map(len, knots)))
    codes = np.column_stack(list(map(np.searchsorted, knots, runs.T)))
    seen, owner = sightings(counts.tolist(), codes), np.repeat(np.arange(len(knots)), counts)
    combinations_ = np.where(
        owner[:, None] == owner, np.inf, np.outer(counts[owner], counts[owner])
    )
    np.fill_diagonal(combinations_, counts[owner])
    for lost in range(_MOST_LOST + 1):
        lacking = (len(runs) + lost) / combinations_ - seen
        if not _may_lose(lost, len(runs) + lost) or (lacking < 0).any() or (lacking % 1).any():
            continue
        found = np.empty((lost, len(knots)), np.int64)
        for places in found:
            for factor in range(len(knots)):
                fits = (owner == factor) & (np.diag(lacking) > 0)
                places[factor] = np.argmax(fits & (lacking[places[:factor]] > 0).all(axis=0))
            lacking[np.ix_(places, places)] -= 1
        return None if lacking.any() else np.concatenate(knots)[found]
    return None


def _orthogonal_pairs(
    mains: Regression, runs: Runs, knots: list[Runs]
) -> tuple[list[tuple[int, int]], dict[Term, tuple[Term, int]]]:
    """Take each pair that is orthogonal to the terms before it, and note full aliases.

    Pairs of strong factors come first, since they are the likeliest of an aliased set to be real.
    """
    coding, varied, pairs, aliases = mains.coding, _varied(knots), [], {}
    if len(varied) > MAX_PAIR_FACTORS:
        return [], {}
    squares = np.add.reduceat(mains.coefficients**2, coding.starts[:-1])
    strength = (squares / (squares.max() or 1)).round(9)
    centred = (rows := coding.main_rows(runs)) - rows.mean(axis=0)
    basis = centred[:, 1:]
    owners: list[Term] = [(i,) for i, n in enumerate(np.diff(coding.starts)) for _ in range(n)]
    for i, j in sorted(combinations(varied, 2), key=lambda pair: -strength[list(pair)].prod()):
        first, second = coding.products([(i, j)])
        columns = centred[:, first] * centred[:, second]
        overlaps = (columns.T @ basis / len(runs)).round(9)
        if not overlaps.any() and len(owners) + len(first) <= _MOST_COLUMNS:
            basis, owners = np.hstack([basis, columns]), owners + [(i, j)] * len(first)
            pairs.append((i, j))
        elif len(first) == np.count_nonzero(overlaps) == abs(overlaps).max() == 1:
            aliases[i, j] = owners[abs(overlaps).argmax()], int(overlaps.sum())
    return pairs, aliases  # type: ignore[return-value]


def _surface(space: NamedSpace, sample: Sample) -> Design | None:
    """A central composite or Box-Behnken design: numbers in shells around a centre point."""
    runs, count = sample.cells.runs, len(space.factors)
    if space.invalid or space.needs or not 2 <= count <= MAX_PAIR_FACTORS:
        return None
    factors, offsets = [], np.empty(runs.shape)
    for named, column, out in zip(space.factors, runs.T, offsets.T, strict=True):
        factor, numbers = named.core, list(map(key_of, named.levels))
        if factor.has_levels:
            if len(numbers) not in (3, 5) or any(isinstance(x, str) for x in numbers):
                return None
            spaced = factor.places(factor.grid), (numbers - np.min(numbers)) / np.ptp(numbers)
            places = min(spaced, key=lambda each: abs(np.median(each) - 0.5))
            factor = Quadratic(len(numbers), tuple(places.tolist()))
        out[:] = abs(2 * factor.places(column) - 1)
        factors.append(factor)
    # Levels are rounded when they are set, so a design is symmetric only roughly.
    moved = offsets > 0.05
    shells = set(moved.sum(axis=1).tolist())
    even = (offsets.max(axis=1, keepdims=True) - offsets)[moved].max() < 0.05
    if not even or 0 not in shells or not (len(shells) == 2 or shells == {0, 1, count}):
        return None
    coding = LinearModel(Space(factors), tuple(combinations(range(count), 2)))
    fit = Regression(coding, sample.cells.weighted())
    if not fit.determines(np.eye(coding.width)).all() or not fit.dof + sample.cells.dof:
        return None
    return Design(SURFACE, coding, backgrounds=runs)
