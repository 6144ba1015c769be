"""The runs that effects are read from: all of a small space, and a sample of a large one."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import cast

import numpy as np

from wwbcore import Range, Space
from wwbcore._internal import first_of_each, keys_of
from wwblab.studies.factors import Flags, Floats, Integers, NamedFactor, Runs
from wwblab.studies.space import NamedSpace

MAX_LISTED_CELLS = 2**13
_KNOTS = 11
_SAMPLED_RUNS = 2**14
_LEAST_BACKGROUNDS, _MOST_BACKGROUNDS = 12, 384

Term = tuple[int, ...]
"""One factor, or two."""


def knots_of(space: NamedSpace, runs: Runs, count: int = _KNOTS) -> list[Runs]:
    """Return the entries at which each factor is read: its levels in use, or round numbers."""
    return [
        np.unique(x if f.core.has_levels or not np.ptp(x) else spread(f, np.linspace(0, 1, count)))
        for f, x in zip(space.factors, runs.T, strict=True)
    ]


def spread(factor: NamedFactor, places: Floats) -> Floats:
    """Return the numbers at some places of a range, rounded to about a hundredth of it."""
    return np.array([factor.rounded(x, -1) for x in cast(Range, factor.core).at(places).tolist()])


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
    return np.array(list(product(*(entries.tolist() for entries in knots))))


def sampled(named: NamedSpace, knots: list[Runs], runs_each: int) -> Runs:
    """Draw a Latin hypercube of backgrounds, each of which will cost ``runs_each`` runs."""
    count = int(np.clip(_SAMPLED_RUNS // runs_each, _LEAST_BACKGROUNDS, _MOST_BACKGROUNDS))
    count, random, columns = count - count % _LEAST_BACKGROUNDS, np.random.default_rng(0), []
    for factor, entries in zip(named.factors, knots, strict=True):
        places = (random.permutation(count) + 0.5) / count
        if not factor.core.has_levels and 1 < len(entries) < factor.core.size:
            columns.append(spread(factor, places))
        else:
            columns.append(entries[(places * len(entries)).astype(int)])
    space, runs = named.core, np.column_stack(columns)
    allowed = space.allows(runs)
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
        cube = np.moveaxis(cube, list(map(varied.index, term)), range(len(term)))
        return cube.reshape(*shape, -1)


def whole(places: Integers) -> Integers:
    """Keep the backgrounds in which every run is valid, as ``(runs, backgrounds)``."""
    places = places.reshape(-1, places.shape[-1]) if places.size else places
    return places[:, (places >= 0).all(axis=0)]
