"""Recognise a planned design, and choose the terms that the textbook fits to it."""

import math
from dataclasses import dataclass, field, replace
from itertools import combinations, compress

import numpy as np

from wwbcore import Space
from wwbcore._internal import LinearFit, LinearModel, Quadratic, Regression, among, sightings
from wwblab.studies.factors import Runs, key_of
from wwblab.studies.inference.backgrounds import MAX_LISTED_CELLS, Term, lattice, places_of
from wwblab.studies.inference.sample import Sample
from wwblab.studies.space import NamedSpace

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
    keeps_means: bool = False  # A measured setting is estimated by its own mean,
    measured_only: bool = False  # and no other is estimated at all.
    backgrounds: Runs | None = None  # They stand for all, where those are too many to list.
    untried: int | None = None  # In a grid, the combinations with neither a value nor a failure.
    hub: Runs | None = None  # The run from which each other differs in one factor.
    radius: float = 0  # A quadratic holds only so far from the centre.
    aliases: dict[Term, dict[Term, int]] = field(default_factory=dict)  # Pairs, with their signs.
    partly_aliased: bool = False
    confounded: tuple[Term, ...] = ()  # These cannot be told from blocks,
    between_blocks: tuple[Term, ...] = ()  # and these are judged by the spread between them.

    def fit(self, sample: Sample, seed: int) -> LinearFit:
        evidence, cells = sample.evidence(None, seed=seed), sample.cells
        regression = Regression(self.coding, cells.weighted())
        centre = sample.centre.cells if sample.centre else None
        return LinearFit(evidence, cells, regression, self.keeps_means, centre)


def planned(space: NamedSpace, sample: Sample, knots: list[Runs], failed: Runs) -> Design | None:
    """Return the design of the runs, if it is a planned one. ``knots`` are the levels in use."""
    design = None
    if not space.has_ranges:
        design = _grid(sample, knots, failed) or _stepwise(sample) or _fraction(sample, knots)
    design = design or _surface(space, sample)
    return design and _with_blocks(design, sample)


def least_squares(sample: Sample) -> Design:
    """Return the main effects of any runs, and the pairs that they support."""
    return _with_blocks(Design(LINEAR, sample.regression.coding), sample)


def _with_blocks(design: Design, sample: Sample) -> Design:
    """Find the terms that lie between blocks. Confounded pairs are left to the blocks."""
    if sample.cells.connected:
        return design
    coding, fit = design.coding, Regression(design.coding, sample.cells.weighted())
    parts = fit.contrast_variance(np.eye(coding.width)[1:]).between
    hit = tuple(dict.fromkeys(compress(coding.terms, parts)))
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

    def without_value(levels: list[Runs]) -> Runs:
        runs = lattice(levels)
        runs = runs[space.allows(runs) & (cells.holding(runs) < 0)]
        return np.unique(space.canonical(runs), axis=0)

    lost = without_value(knots)
    size, untried = len(cells) + len(lost), int(np.sum(~among(lost, failed)))
    if not _may_lose(untried, size):
        return None
    coding = LinearModel(space, tuple(combinations(_varied(knots), 2)))
    if len(coding.pairs) == 1 and not sample.pure_error[1]:
        coding = LinearModel(space)
    elif coding.width > _MOST_COLUMNS:
        coding = sample.regression.coding
    fills = _may_lose(len(lost), size)
    if fills and len(lost):
        fills = not Regression(coding, cells.weighted()).undetermined(coding.rows(lost)).any()
    # A level at which every run so far has failed may still work in another combination.
    levels = [np.union1d(entries, column) for entries, column in zip(knots, failed.T, strict=True)]
    if math.prod(map(len, knots)) < math.prod(map(len, levels)) <= _MOST_CELLS:
        untried = int(np.sum(~among(without_value(levels), failed)))
    return Design(GRID, coding, keeps_means=True, measured_only=not fills, untried=untried)


def _stepwise(sample: Sample) -> Design | None:
    """Each level was tried once: around one run, as in leave one out, or one after another.

    One further run may differ from the central one in every factor.
    """
    runs, cells = sample.cells.runs, sample.cells
    steps = sum(len(np.unique(codes)) - 1 for codes in runs.T)
    if len(runs) > steps + 2 or not cells.connected:
        return None
    apart = np.sum(runs[:, None] != runs, axis=2)
    hub = apart[centre := np.argmax(np.sum(apart == 1, axis=1))]
    star = np.sum(hub == 1) == steps and np.isin(hub, [0, 1, np.sum(np.ptp(runs, 0) > 0)]).all()
    first, second = np.nonzero(np.triu(apart == 1))
    changed = np.argmax(runs[first] != runs[second], axis=1)
    if not (star or len(runs) - 1 == steps == len(set(changed.tolist()))):
        return None
    reference = runs[centre] if star else None
    return Design(STEPWISE, LinearModel(sample.space), True, True, runs, hub=reference)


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
    design = _with_pairs(sample.main_effects, whole, _varied(knots))
    pairs = design.coding.pairs
    # Each lost run costs the model a column.
    for count in range(len(pairs), max(len(pairs) - len(lost), 0) - 1, -1):
        coding = replace(design.coding, pairs=pairs[:count])
        if not (len(lost) and Regression(coding, data).undetermined(coding.rows(lost)).any()):
            return replace(design, coding=coding)
    return None


def _lost_from_array(runs: Runs, knots: list[Runs]) -> Runs | None:
    """Return the runs that an orthogonal array lacks, or None if these are none."""
    counts = np.array(list(map(len, knots)))
    codes = np.column_stack(list(map(np.searchsorted, knots, runs.T)))
    seen, owner = sightings(counts.tolist(), codes), np.repeat(np.arange(len(knots)), counts)
    cells = np.where(owner[:, None] == owner, np.inf, np.outer(counts[owner], counts[owner]))
    np.fill_diagonal(cells, counts[owner])
    for lost in range(_MOST_LOST + 1):
        lacking = (len(runs) + lost) / cells - seen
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


def _with_pairs(mains: Regression, runs: Runs, varied: list[int]) -> Design:
    """Give a fraction each pair that is orthogonal to the terms before it, and note aliases.

    Pairs of strong factors come first, since they are the likeliest of an aliased set to be real.
    """
    coding, aliases, partly = mains.coding, dict[Term, dict[Term, int]](), False
    squares = np.add.reduceat(mains.coefficients**2, coding.starts[:-1])
    strength = (squares / (squares.max() or 1)).round(9)
    centred = (rows := coding.main_rows(runs)) - rows.mean(axis=0)
    basis, terms, pairs = centred[:, 1:], list(coding.terms), []
    ranked = sorted(combinations(varied, 2), key=lambda pair: -strength[list(pair)].prod())
    for pair in ranked[: math.comb(MAX_PAIR_FACTORS, 2)]:
        first, second = coding.products([pair])
        columns = centred[:, first] * centred[:, second]
        overlaps = (columns.T @ basis / len(runs)).round(9)
        if not overlaps.any() and len(terms) + len(first) <= _MOST_COLUMNS:
            basis, terms = np.hstack([basis, columns]), terms + [pair] * len(first)
            pairs.append(pair)
        elif len(first) == np.count_nonzero(overlaps) == abs(overlaps).max() == 1:
            aliases.setdefault(terms[abs(overlaps).argmax()], {})[pair] = int(overlaps.sum())
        else:
            partly = True
    coding = replace(coding, pairs=tuple(pairs))
    return Design(FRACTION, coding, backgrounds=runs, aliases=aliases, partly_aliased=partly)


def _surface(space: NamedSpace, sample: Sample) -> Design | None:
    """A central composite or Box-Behnken design: numbers in shells around a centre point."""
    runs, count = sample.cells.runs, len(space.factors)
    if space.invalid or space.needs or not 2 <= count <= MAX_PAIR_FACTORS:
        return None
    factors = []
    for named in space.factors:
        factor, numbers = named.core, list(map(key_of, named.levels))
        if factor.has_levels:
            if len(numbers) not in (3, 5) or any(isinstance(x, str) for x in numbers):
                return None
            spaced = factor.places(factor.grid), (numbers - np.min(numbers)) / np.ptp(numbers)
            places = min(spaced, key=lambda each: abs(np.median(each) - 0.5))
            factor = Quadratic(len(numbers), tuple(places.tolist()))
        factors.append(factor)
    coding = LinearModel(Space(factors), tuple(combinations(range(count), 2)))
    offsets = abs(places_of(coding.space, runs) - 0.5)
    # Levels are rounded when they are set, so a design is symmetric only roughly.
    moved = offsets > 0.03
    shells = set(moved.sum(axis=1).tolist())
    even = (offsets.max(axis=1, keepdims=True) - offsets)[moved].max() < 0.03
    if not even or 0 not in shells or not (len(shells) == 2 or shells == {0, 1, count}):
        return None
    fit = Regression(coding, sample.cells.weighted())
    if fit.undetermined(np.eye(coding.width)).any() or not fit.dof + sample.cells.dof:
        return None
    radius = 1.001 * np.linalg.norm(offsets, axis=1).max()
    return Design(SURFACE, coding, backgrounds=runs, radius=radius)
