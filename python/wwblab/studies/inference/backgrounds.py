"""The runs that effects are read from: all of a small space, and a sample of a large one."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wwbcore import Range, Space
from wwbcore._internal import first_of_each, keys_of
from wwblab.studies.factors import Flags, Floats, Integers, Runs

MAX_LISTED_CELLS = 2**13
_KNOTS = 11
_SAMPLED_RUNS = 2**14
_LEAST_BACKGROUNDS, _MOST_BACKGROUNDS = 12, 384

Term = tuple[int, ...]
"""One factor, or two."""


def knots_of(space: Space, runs: Runs, count: int = _KNOTS) -> list[Runs]:
    """Return the entries at which each factor is read: its levels in use, or round numbers."""
    knots = []
    for factor, column in zip(space.factors, runs.T, strict=True):
        if isinstance(factor, Range) and np.ptp(column):
            few = factor.size <= count
            column = factor.grid if few else rounded(factor, factor.at(np.linspace(0, 1, count)))
        knots.append(np.unique(column))
    return knots


def rounded(factor: Range, numbers: Floats) -> Floats:
    """Drop the digits that move a number by less than a hundredth of its range. Ends stay."""
    share = math.log(factor.high / factor.low) * numbers if factor.log else factor.high - factor.low
    decimals = np.broadcast_to(-np.floor(np.log10(share / 100)), numbers.shape).astype(int)
    short = np.clip(list(map(round, numbers.tolist(), decimals.tolist())), factor.low, factor.high)
    return np.where((numbers == factor.low) | (numbers == factor.high), numbers, short)


def places_of(space: Space, runs: Runs) -> Floats:
    return np.transpose([f.places(column) for f, column in zip(space.factors, runs.T, strict=True)])


def nearest(space: Space, knots: list[Runs], runs: Runs) -> Integers:
    """Return, for each entry of some runs, the place of the nearest knot."""
    columns = [
        abs(factor.places(column)[:, None] - factor.places(entries)).argmin(axis=1)
        for factor, entries, column in zip(space.factors, knots, runs.T, strict=True)
    ]
    return np.column_stack(columns)


def lattice(knots: Sequence[Runs]) -> Runs:
    """List every combination, in C order."""
    places, columns = np.arange(math.prod(map(len, knots))), []
    for entries in reversed(knots):
        places, own = np.divmod(places, len(entries))
        columns.append(entries[own])
    return np.column_stack(columns[::-1])


def sampled(space: Space, knots: list[Runs], runs_each: int) -> Runs:
    """Draw a Latin hypercube of backgrounds, each of which will cost ``runs_each`` runs."""
    count = int(np.clip(_SAMPLED_RUNS // runs_each, _LEAST_BACKGROUNDS, _MOST_BACKGROUNDS))
    count, random, columns = count - count % _LEAST_BACKGROUNDS, np.random.default_rng(0), []
    for factor, entries in zip(space.factors, knots, strict=True):
        places = (random.permutation(count) + 0.5) / count
        if isinstance(factor, Range) and 1 < len(entries) < factor.size:
            columns.append(rounded(factor, factor.at(places)))
        else:
            columns.append(entries[(places * len(entries)).astype(int)])
    allowed = space.allows(runs := np.column_stack(columns))
    return runs if allowed.all() else np.vstack([runs[allowed], space.sample(int(sum(~allowed)))])


class Panel:
    """Valid runs that differ in the factors of a term alone.

    Without ``backgrounds`` it lists every combination of the knots, and serves any term.
    """

    def __init__(
        self,
        knots: list[Runs],
        valid: Callable[[Runs], Flags],
        backgrounds: Runs | None = None,
        terms: Sequence[Term] = (),
    ) -> None:
        self._shape, self._parts = list(map(len, knots)), dict[Term, Integers]()
        if backgrounds is None:
            runs = lattice(knots)
            same = np.arange(len(runs))
        else:
            parts, start = [backgrounds[:0]], 0
            for term in terms:
                others = backgrounds.copy()
                others[:, term] = 0
                entries = lattice([knots[factor] for factor in term])
                part = np.repeat(others[None, first_of_each(others)], len(entries), axis=0)
                part[..., term] = entries[:, None]
                parts.append(part.reshape(-1, len(knots)))
                self._parts[term] = np.arange(start, start := start + len(parts[-1]))
            runs = np.vstack(parts)
            first, same = np.unique(keys_of(runs), return_index=True, return_inverse=True)[1:]
            runs = runs[first]
        kept = valid(runs)
        self.runs, self._places = runs[kept], np.where(kept, np.cumsum(kept) - 1, -1)[same]

    def places(self, term: Term) -> Integers:
        """Return places in ``runs``, or -1: an axis for each factor, and one of backgrounds."""
        shape = [self._shape[factor] for factor in term]
        if self._parts:
            return self._places[self._parts[term]].reshape(*shape, -1)
        varied = [i for i, count in enumerate(self._shape) if count > 1]
        cube = self._places.reshape([self._shape[i] for i in varied])
        return np.moveaxis(cube, list(map(varied.index, term)), range(len(term))).reshape(
            *shape, -1
        )


def whole(places: Integers) -> Integers:
    """Keep the backgrounds in which every run is valid, as ``(runs, backgrounds)``."""
    places = places.reshape(-1, places.shape[-1]) if places.size else places
    return places[:, (places >= 0).all(axis=0)]
