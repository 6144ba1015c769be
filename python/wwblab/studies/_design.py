"""The runs grouped into cells, and what their layout can and cannot tell apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from wwblab.studies._space import Floats, Masks, Space

MAX_PAIR_FACTORS = 32  # Beyond this, only main effects are estimated.

# A pair of levels is taken to be impossible if chance would have shown it this many times.
_EXPECTED_SIGHTINGS = 10
_CHUNK = 8192

# The factors of one effect: one for a main effect, two for an interaction.
Term = tuple[int, ...]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Cells:
    """The distinct runs, by ascending mask, and the scatter of their repeats."""

    masks: Masks
    means: Floats
    counts: Indices
    scatter: float
    run_cells: Indices
    run_values: Floats

    @classmethod
    def of(cls, space: Space, masks: Masks, values: Floats) -> "Cells":
        """Group runs. Those that the rules make equivalent are repeats of one cell."""
        _, first, cell, counts = np.unique(
            space.classes(masks), return_index=True, return_inverse=True, return_counts=True
        )
        # Measured from a run of the cell, so that equal repeats have no scatter at all.
        offsets = values - values[first][cell]
        shifts = np.bincount(cell, offsets) / counts
        scatter = float(np.sum((offsets - shifts[cell]) ** 2))
        # A class's own representative may be invalid, so it is named by a run that was made.
        lowest = masks[first]
        np.minimum.at(lowest, cell, masks)
        order = np.argsort(lowest)
        means = values[first] + shifts
        run_cells = np.argsort(order)[cell]
        runs = np.lexsort((values, run_cells))
        return cls(
            lowest[order], means[order], counts[order], scatter, run_cells[runs], values[runs]
        )

    @property
    def repeats(self) -> int:
        return len(self.run_values) - len(self)

    def measurements(self, most: int) -> tuple[Masks, Floats]:
        """Return every run if there are at most ``most``, else each cell's mean.

        They are sorted, so that the order of a file's rows changes no answer.
        """
        if len(self.run_values) > most:
            return self.masks, self.means
        return self.masks[self.run_cells], self.run_values

    def ungrouped(self) -> "Cells":
        """Return each run as a cell of its own."""
        each, values = np.arange(len(self.run_values)), self.run_values
        return Cells(self.masks[self.run_cells], values, np.ones_like(each), 0.0, each, values)

    def __len__(self) -> int:
        return len(self.masks)

    def members(self, space: Space) -> Masks:
        """Return any one valid mask of each cell, so that inactive factors show both levels."""
        if not space.rules:
            return self.masks
        masks = np.random.default_rng(0).permutation(space.all_valid())
        cell, first = np.unique(self.holding(space, masks), return_index=True)
        return masks[first[cell >= 0]]

    def holding(self, space: Space, masks: Masks) -> Indices:
        """Return the cell that holds each mask, or -1 where none does."""
        classes, wanted = space.classes(self.masks), space.classes(masks)
        order = np.argsort(classes)
        found = order[np.searchsorted(classes, wanted, sorter=order).clip(max=len(self) - 1)]
        return np.where(classes[found] == wanted, found, -1)


def chunks(count: int) -> Iterator[slice]:
    """Cut a range into pieces whose design matrices stay small."""
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def terms(space: Space) -> list[Term]:
    """List the main effects, then the pairs."""
    pairs = combinations(range(space.size), 2) if space.size <= MAX_PAIR_FACTORS else ()
    return [*((i,) for i in range(space.size)), *pairs]


def columns(signs: Floats, wanted: list[Term]) -> Floats:
    """Return the column of each term: a factor's codes, or the product of two."""
    padded = np.column_stack([signs, np.ones(len(signs))])
    firsts, seconds = zip(*((*term, -1)[:2] for term in wanted), strict=True)
    return padded[:, firsts] * padded[:, seconds]


def overlaps(space: Space, masks: Masks, wanted: list[Term]) -> tuple[Floats, Floats]:
    """Return the mean of each term's column, and of the product of every two: exact at 0 and 1."""
    sums, products = np.zeros(len(wanted)), np.zeros((len(wanted), len(wanted)))
    for part in chunks(len(masks)):
        block = columns(space.signs(masks[part]), wanted)
        sums += block.sum(axis=0)
        products += block.T @ block
    return sums / len(masks), products / len(masks)


def main_overlaps(space: Space, masks: Masks) -> tuple[Floats, Floats]:
    return overlaps(space, masks, terms(space)[: space.size])


def edges(masks: Masks, flag: int) -> tuple[Indices, Indices]:
    """Find the pairs of ascending ``masks`` that differ in one factor: its off and its on side."""
    off = np.flatnonzero(masks & flag == 0)
    on = np.searchsorted(masks, masks[off] | flag).clip(max=len(masks) - 1)
    found = masks[on] == masks[off] | flag
    return off[found], on[found]


def effect_weights(space: Space, masks: Masks) -> Iterator[tuple[Term, Floats]]:
    """Yield each effect as weights on ``masks``: its mean over the backgrounds they complete."""
    sides = [edges(masks, space.flag(i)) for i in range(space.size)]
    for term in terms(space):
        minus, plus = off, on = sides[term[0]]
        if len(term) == 2:
            low, high = edges(masks[off], space.flag(term[1]))
            plus, minus = np.append(on[high], off[low]), np.append(off[high], on[low])
        if len(plus):
            weights = np.zeros(len(masks))
            weights[plus], weights[minus] = len(term) / len(plus), -len(term) / len(plus)
            yield term, weights


def twins(space: Space, masks: Masks) -> dict[int, tuple[int, int]]:
    """Map each factor that only ever changes with an earlier one to that one, and +1 or -1."""
    means, products = main_overlaps(space, masks)
    firsts = np.argmax(np.abs(products) == 1, axis=1)
    return {
        i: (int(first), int(products[i, first]))
        for i, first in enumerate(firsts)
        if first < i and abs(means[i]) < 1
    }


def never_together(space: Space, masks: Masks) -> list[tuple[int, int]]:
    """Find pairs of levels that so many runs avoid that it cannot be chance."""
    means, products = main_overlaps(space, masks)
    found = []
    for (i, j), (a, b) in product(combinations(range(space.size), 2), product((-1, 1), repeat=2)):
        seen = len(masks) * (1 + a * means[i] + b * means[j] + a * b * products[i, j]) / 4
        expected = len(masks) * (1 + a * means[i]) * (1 + b * means[j]) / 4
        if seen < 0.5 and expected >= _EXPECTED_SIGHTINGS and abs(products[i, j]) < 1:
            found.append(space.pattern({i: a > 0, j: b > 0}))
    declared = set(space.invalid)
    return [pattern for pattern in found if pattern not in declared]
