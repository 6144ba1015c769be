"""Mirrors ``contrasts.hpp``. Steps are offsets into one array: scratch ones, then kept ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import counters, inline, kernel
from wwbcore._backends.numba.lanes import LANES, factors_on, load, maximum, splat, store
from wwbcore._checks import Floats, Masks

NONE = -1
KEPT_VALUES = 2**20
KEPT_STEPS = 4096
KEPT_PER_EPISODE = 1
ROOT = 0
MASK, START, CHILD, SIBLING = range(4)


class Contrasts(NamedTuple):
    points: int
    kernel: Floats  # (groups, distances, lanes)
    nugget: Floats  # (groups, lanes)
    data: Floats
    masks: Masks
    starts: Masks
    tree: Masks  # (kept steps, 4)
    choices: NDArray[np.int32]  # (kept steps, points)
    at: Any


def new_contrasts(settings: Any, capacity: int, remember: bool) -> Contrasts:
    nuggets = len(settings.nuggets)
    points = len(settings.profiles) * nuggets
    groups = -(-points // LANES)
    point = np.minimum(np.arange(groups * LANES), points - 1).reshape(groups, LANES)
    steps = KEPT_STEPS if remember else 1
    at = counters(size=int, last_kept=int, steps=int, used=int, allowance=int, full=bool)
    at.full = True
    return Contrasts(
        points,
        np.ascontiguousarray(settings.profiles[point // nuggets].transpose(0, 2, 1)),
        settings.nuggets[point % nuggets],
        np.empty(groups * LANES * capacity * (capacity + 2) + remember * KEPT_VALUES),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty((steps, 4), np.int64),
        np.empty((steps, points), np.int32),
        at,
    )


@inline
def _scratch_start(self: Contrasts, n: int) -> int:
    return self.nugget.size * n * (n + 2)


@inline
def step_start(self: Contrasts, n: int, group: int) -> int:
    """Locate 1 / var_n, which u_n and then 1 / diag(P) follow, a vector each."""
    return self.starts[n] + group * (2 * n + 3) * LANES


@inline
def copy_contrast(self: Contrasts, n: int, point: int, u: Floats) -> float:
    """Write u_n at one grid point, and return 1 / var_n."""
    start = step_start(self, n, point // LANES) + point % LANES
    for i in range(n + 1):
        u[i] = self.data[np.uint64(start + (i + 1) * LANES)]
    return self.data[start]


@inline
def clear(self: Contrasts) -> None:
    at = self.at
    at.size, at.last_kept, at.allowance = 0, ROOT, KEPT_PER_EPISODE
    if at.full:
        at.steps, at.used, at.full = 1, _scratch_start(self, len(self.masks)), False
        self.tree[ROOT, CHILD] = NONE


@inline
def push(self: Contrasts, mask: int) -> None:
    at, tree = self.at, self.tree
    n, parent = at.size, at.last_kept
    at.size += 1
    self.masks[n] = mask
    step = NONE if parent == NONE else tree[parent, CHILD]
    while step != NONE and tree[step, MASK] != mask:
        step = tree[step, SIBLING]
    at.last_kept = step
    if step != NONE:
        self.starts[n] = tree[step, START]
        return

    self.starts[n] = _scratch_start(self, n)
    if parent != NONE and at.allowance > 0:
        at.allowance -= 1
        needed = self.nugget.size * (2 * n + 3)
        at.full = at.steps == len(tree) or at.used + needed > len(self.data)
        if not at.full:
            step = at.last_kept = at.steps
            tree[step, MASK], tree[step, START], tree[step, CHILD] = mask, at.used, NONE
            tree[step, SIBLING], tree[parent, CHILD] = tree[parent, CHILD], step
            self.choices[step, :] = NONE
            self.starts[n] = at.used
            at.steps += 1
            at.used += needed
    _extend(self, n)


@kernel
def _extend(self: Contrasts, n: int) -> None:
    data, masks, one = self.data, self.masks, splat(1.0)
    for group in range(len(self.nugget)):
        u = step_start(self, n, group) + LANES
        inverse = cross = u + (n + 1) * LANES
        store(data, u + n * LANES, one)
        if n == 0:
            continue
        kernel, nugget = self.kernel[group], load(self.nugget, group * LANES)
        for i in range(n):
            to_new = load(kernel, factors_on(masks[i] ^ masks[n]) * LANES)
            to_first = load(kernel, factors_on(masks[i] ^ masks[0]) * LANES)
            store(data, cross + i * LANES, to_new - to_first)
            store(data, u + i * LANES, splat(0.0))
        store(data, cross, load(data, cross) - nugget)
        store(data, u, splat(-1.0))

        variance = load(data, cross) * -2.0
        for j in range(1, n):
            earlier = step_start(self, j, group) + LANES
            covariance = load(data, cross + j * LANES)
            for i in range(j):
                covariance += load(data, earlier + i * LANES) * load(data, cross + i * LANES)
            slope = covariance * load(data, earlier - LANES)
            variance -= slope * covariance
            for i in range(j + 1):
                at = i * LANES
                store(data, u + at, load(data, u + at) - slope * load(data, earlier + at))
        variance = maximum(variance, nugget)
        weight = one / variance
        store(data, u - LANES, weight)

        before = step_start(self, n - 1, group) + (n + 1) * LANES
        for i in range(n):
            old, part = load(data, before + i * LANES), load(data, u + i * LANES)
            new = variance if n == 1 else old / (one + old * part * part * weight)
            store(data, inverse + i * LANES, new)
        store(data, inverse + n * LANES, variance)
