"""The backgrounds that an effect is averaged over: listed in a small space, else sampled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from wwbcore import Space
from wwbcore._internal import AVERAGED, LinearModel
from wwblab.studies.factors import Floats, Integers, Runs
from wwblab.studies.inference.estimates import Term, main_terms

MAX_LISTED_CELLS = 2**13
_SAMPLED_RUNS = 2**12
_MOST_BACKGROUNDS = 256
_AVERAGED_BACKGROUNDS = 2**12


def corners(term: Term) -> Iterator[tuple[int, dict[int, int]]]:
    """Yield the sign and the levels of each of the two or four runs that a term compares."""
    for raised in product((False, True), repeat=len(term)):
        levels = {i: level if up else 0 for (i, level), up in zip(term, raised, strict=True)}
        yield (-1) ** raised.count(False), levels


class Lattice:
    """Every valid run of a space, in ascending order."""

    def __init__(self, space: Space) -> None:
        runs = space.at(np.arange(space.size))
        valid = space.allows(runs) if space.forbidden else np.ones(len(runs), dtype=bool)
        self.runs = runs[valid]
        self._places = np.where(valid, np.cumsum(valid) - 1, -1).reshape(space.levels)

    def compared(self, term: Term) -> tuple[Floats, Integers]:
        """Return each corner's sign, and its place in ``runs`` in every background that has all."""
        signs, places = [], []
        for sign, levels in corners(term):
            where = tuple(levels.get(i, slice(None)) for i in range(self._places.ndim))
            signs.append(sign)
            places.append(np.ravel(self._places[where]))
        found = np.array(places)
        return np.array(signs, dtype=float), found[:, (found >= 0).all(axis=0)]


@dataclass(frozen=True, eq=False)
class Steps:
    """Valid runs and, for each main term, the places of those that differ in it alone."""

    runs: Runs
    sides: dict[Term, Integers]
    """As ``(2, backgrounds)``: at the first level, and at the term's."""
    lattice: Lattice | None

    @classmethod
    def listed(cls, space: Space, lattice: Lattice) -> "Steps":
        sides = {term: lattice.compared(term)[1] for term in main_terms(space.levels)}
        return cls(lattice.runs, sides, lattice)

    @classmethod
    def of(cls, space: Space) -> "Steps":
        if space.size <= MAX_LISTED_CELLS:
            return cls.listed(space, Lattice(space))
        count = int(np.clip(_SAMPLED_RUNS // len(main_terms(space.levels)), 8, _MOST_BACKGROUNDS))
        bases = Space(space.levels, forbidden=space.forbidden).sample(count)
        runs, places = with_neighbours(space, bases)
        sides = {}
        for term in main_terms(space.levels):
            [(factor, level)] = term
            both = places[factor][[0, level]]
            sides[term] = both[:, (both >= 0).all(axis=0)]
        return cls(runs, sides, None)


def with_neighbours(space: Space, bases: Runs) -> tuple[Runs, list[Integers]]:
    """Add the valid runs that differ from ``bases`` in one factor.

    For each factor, ``(levels, bases)`` places say where each is, or hold -1 for an invalid run.
    """
    runs, places, total = [bases], [], len(bases)
    for factor, count in enumerate(space.levels):
        varied = np.repeat(bases[None], count, axis=0)
        varied[..., factor] = np.arange(count)[:, None]
        same = varied[..., factor] == bases[:, factor]
        new = ~same & space.allows(varied) if space.forbidden else ~same
        found = np.where(same, np.arange(len(bases)), -1)
        found[new] = total + np.arange(new.sum())
        total += int(new.sum())
        runs.append(varied[new])
        places.append(found)
    return np.vstack(runs), places


class Averager:
    """Writes average effects as contrasts of a regression's coefficients.

    A factor that no constraint names is independent of the rest, and is simply coded as averaged.
    So only the others are listed, and the average is exact in a space of any size.
    """

    def __init__(self, space: Space) -> None:
        if space.size > _AVERAGED_BACKGROUNDS:  # One forbidden run in so many changes nothing.
            partial = [pattern for pattern in space.forbidden if len(pattern) < space.n_factors]
            space = Space(space.levels, rules=space.rules, forbidden=partial)
        self._space = space
        named = {factor for pattern in space.forbidden for factor, _ in pattern}
        for rule in space.rules:
            named |= {rule.factor, *dict(rule.when)}
        self._named = sorted(named)

    def contrast(self, coding: LinearModel, term: Term, fixed: Term = ()) -> Floats | None:
        """Average a term over the valid backgrounds that hold ``fixed``. None if there are none."""
        bases = self._bases
        # Without rules, a pair's interaction is the same in every background.
        alike = len(term) == 2 and not self._space.rules
        signs, runs = [], []
        for sign, levels in corners(term):
            run, levels = bases.copy(), levels | dict(fixed)
            run[:, list(levels)] = list(levels.values())
            signs.append(sign)
            runs.append(run)
        stack = np.array(runs)
        if self._space.forbidden:
            stack = stack[:, self._space.allows(np.maximum(stack, 0)).all(axis=0)]
        if not stack.shape[1]:
            return None
        stack = stack[:, :1] if alike else stack
        rows = coding.rows(stack.reshape(-1, bases.shape[1]))
        return np.asarray(signs @ rows.reshape(*stack.shape[:2], -1).mean(axis=1))

    @cached_property
    def _bases(self) -> Runs:
        """Combinations of the constrained factors. A term's own are overwritten, so all count."""
        shape = [self._space.levels[factor] for factor in self._named]
        if math.prod(shape) <= _AVERAGED_BACKGROUNDS:
            codes = np.array(list(product(*map(range, shape))), dtype=np.int64)
        else:
            space = Space(self._space.levels, forbidden=self._space.forbidden)
            codes = space.sample(_AVERAGED_BACKGROUNDS // 4)[:, self._named]
        bases = np.full((len(codes), self._space.n_factors), AVERAGED)
        bases[:, self._named] = codes
        return bases
