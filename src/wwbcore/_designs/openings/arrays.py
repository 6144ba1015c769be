"""Orthogonal arrays: every two factors show each pair of their levels equally often."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from wwbcore._checks import Masks, Runs
from wwbcore._designs.openings.schemes import difference_scheme, finite_field

# The search for two-level columns lists this many at most, and extends so many partial arrays.
_MOST_COLUMNS = 2**19
_MOST_BRANCHES = 20_000


def may_be_orthogonal(levels: Sequence[int], count: int) -> bool:
    """Tell whether so many runs can be balanced over every factor and every pair of factors."""
    return (
        count > sum(levels) - len(levels)
        and all(count % size == 0 for size in levels)
        and all(count % (a * b) == 0 for a, b in combinations(levels, 2))
    )


def is_orthogonal(runs: Runs, levels: Sequence[int]) -> bool:
    marks = np.hstack([np.eye(size)[codes] for size, codes in zip(levels, runs.T, strict=True)])
    factor, size = np.repeat(np.arange(len(levels)), levels), np.repeat(levels, levels)
    expected = np.where(
        factor[:, None] == factor, np.diag(len(runs) / size), len(runs) / np.outer(size, size)
    )
    return np.allclose(marks.T @ marks, expected)


def orthogonal_array(levels: Sequence[int], count: int, random: np.random.Generator) -> Runs | None:
    """Draw an orthogonal array, whose runs may repeat. Return None where none is found."""
    if not may_be_orthogonal(levels, count):
        return None
    if len(levels) <= 1:
        return np.arange(count)[:, None] % np.array(levels, np.int64)
    return next((runs for runs in _constructions(levels, count, random) if runs is not None), None)


def _constructions(
    levels: Sequence[int], count: int, random: np.random.Generator
) -> Iterator[Runs | None]:
    sizes = [size for size in range(2, min(count, 33)) if count % size == 0 and finite_field(size)]
    for size in sizes:
        yield _developed(levels, count, size, random)
    if set(levels) == {2} and (hadamard := difference_scheme(count, 2)).shape[1] > len(levels):
        yield hadamard[:, 1 + random.choice(hadamard.shape[1] - 1, len(levels), replace=False)]
    if count % 8 == 0 and 4 in levels:
        yield _doubled(levels, count, random)
    if levels.count(2) == len(levels) - 1:
        columns = _searched(max(levels), count, len(levels) - 1)
        yield (
            None
            if columns is None
            else np.insert(columns[:, 1:], np.argmax(levels), columns[:, 0], 1)
        )


def _developed(
    levels: Sequence[int], count: int, size: int, random: np.random.Generator
) -> Runs | None:
    """Add each of a group's elements to a scheme, beside a smaller array for the other factors.

    A column of the scheme has ``size`` levels, so it holds any array of that many runs.
    """
    field, scheme = finite_field(size), difference_scheme(count // size, size)
    assert field is not None
    runs, left = np.empty((count, len(levels)), np.int64), set(range(len(levels)))
    for column in random.permutation(scheme.T):
        held: list[int] = []
        for factor in sorted(left, key=lambda factor: -levels[factor]):
            if may_be_orthogonal([levels[i] for i in (*held, factor)], size):
                held.append(factor)
        inner = orthogonal_array([levels[i] for i in held], size, random)
        if not held or inner is None:
            break
        runs[:, held] = inner[field.sums[:, column].ravel()]
        left -= set(held)
    if len(left) == len(levels):
        return None
    others = orthogonal_array([levels[i] for i in sorted(left)], count // size, random)
    if others is None:
        return None
    runs[:, sorted(left)] = np.tile(random.permutation(others), (size, 1))
    return runs


def _doubled(levels: Sequence[int], count: int, random: np.random.Generator) -> Runs | None:
    """As ``_developed`` on two elements, with one factor of four levels.

    That factor joins two columns of the scheme with their sum, a column of the smaller array.
    """
    scheme, four = difference_scheme(count // 2, 2), levels.index(4)
    twos = [i for i, size in enumerate(levels) if size == 2][: max(scheme.shape[1] - 2, 0)]
    rest = [i for i in range(len(levels)) if i != four and i not in twos]
    others = orthogonal_array([2, *(levels[i] for i in rest)], count // 2, random)
    if others is None or scheme.shape[1] < 2:
        return None
    others, scheme = others[np.argsort(others[:, 0])], scheme[np.argsort(scheme[:, 1])]
    both = np.vstack([scheme, 1 - scheme])
    runs = np.empty((count, len(levels)), np.int64)
    runs[:, four] = 2 * both[:, 0] + both[:, 1]
    runs[:, twos] = both[:, 2 : 2 + len(twos)]
    runs[:, rest] = np.tile(others[:, 1:], (2, 1))
    return runs


@cache
def _searched(size: int, count: int, wanted: int) -> Runs | None:
    """Search for two-level columns to go with one factor of ``size`` levels, which comes first.

    A column is an integer with a bit for each run, and is balanced within each of those levels.
    """
    block = count // size
    if count > 62 or math.comb(block, block // 2) ** size > _MOST_COLUMNS:
        return None
    halves = [sum(1 << bit for bit in bits) for bits in combinations(range(block), block // 2)]
    columns = np.zeros(1, np.int64)
    for _ in range(size):
        columns = (columns[:, None] << block | halves).ravel()
    random, branches = np.random.default_rng(0), iter(range(_MOST_BRANCHES))

    def extended(chosen: list[int], left: Masks) -> list[int] | None:
        if len(chosen) == wanted:
            return chosen
        # A wrong early choice cannot be searched out, so only short lists are tried in full.
        for i in range(len(left) if len(left) < 200 else 1):
            if len(chosen) + len(left) - i < wanted or next(branches, None) is None:
                break
            rest = left[i + 1 :]
            rest = rest[np.bitwise_count(rest ^ left[i]) == count // 2]
            if found := extended([*chosen, int(left[i])], rest):
                return found
        return None

    # Any column can be made the first, and a column's complement is no other design.
    first = int(columns[0])
    columns = columns[(columns & 1 == 1) & (np.bitwise_count(columns ^ first) == count // 2)]
    for _ in range(_MOST_BRANCHES // 100):
        if found := extended([first], random.permutation(columns)):
            runs = np.arange(count)[:, None]
            return np.hstack([runs // block, np.array(found) >> runs & 1])
    return None
