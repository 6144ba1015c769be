"""Mirrors ``structured_kernel.hpp``, with eight particles to a vector."""

import math
from typing import Any

from wwbcore._backends.numba.jit import inline, kernel
from wwbcore._backends.numba.lanes import LANES, load, maximum, splat
from wwbcore._backends.numba.structured.data import Particles
from wwbcore._checks import Floats, Masks
from wwbcore._methods.structured.priors import PER_FACTOR, Kind
from wwbcore._methods.structured.settings import MAX_FACTORS

# The rows of `state`, which has a column for each lane. The first three are one for each factor.
OFF, ON, EXTRA = range(0, 3 * MAX_FACTORS, MAX_FACTORS)
ROUGHNESS, EMPTY_CELL, NOISE, FLOOR, CEILING, GATES, KERNEL_ROWS = range(
    3 * MAX_FACTORS, 3 * MAX_FACTORS + 7
)
MOST_GATES = 2 * MAX_FACTORS


@inline
def _value(priors: Floats, particles: Particles, lane: int, kind: Kind, factor: int) -> float:
    return priors[kind.value, particles[lane, kind.value + factor * PER_FACTOR]]


@kernel
def decode(settings: Any, d: int, particles: Particles, state: Floats, gates: Masks) -> None:
    """Each gate is a row of guard, level, bit and rest."""
    priors = settings.priors
    for lane in range(LANES):
        coupling = _value(priors, particles, lane, Kind.COUPLING, 0)
        spread = _value(priors, particles, lane, Kind.SPREAD, 0)
        boost = 1 + _value(priors, particles, lane, Kind.BOOST, 0)
        gating = _value(priors, particles, lane, Kind.GATING, 0)
        total, count = settings.least_scale, 0
        for f in range(d):
            size = max(1 + _value(priors, particles, lane, Kind.RELEVANCE, f) * spread / 64, 0.0)
            for _ in range(6):
                size *= size
            size *= coupling
            excess = 1 + size * size
            step = 2 * size / math.sqrt(excess)
            centre = _value(priors, particles, lane, Kind.CENTRE, f)
            if centre == math.inf:
                centre = _value(priors, particles, lane, Kind.SHARED_CENTRE, 0)
            state[OFF + f, lane], state[ON + f, lane] = -step * centre, step - step * centre
            state[EXTRA + f, lane] = excess * boost - 1
            total += size * size * boost

            bit = 1 << (d - 1 - f)
            for kind in (Kind.GATE, Kind.SECOND_GATE):
                code = int(_value(priors, particles, lane, kind, f) * gating)
                if code or size == 0:
                    guard = 1 << (d - 1 - (f + (code >> 2)) % d) if size else 0
                    gates[lane, count, 0], gates[lane, count, 1] = guard, guard * (code >> 1 & 1)
                    gates[lane, count, 2], gates[lane, count, 3] = bit, bit * (code & (size > 0))
                    count += 1
        state[ROUGHNESS, lane] = total * _value(priors, particles, lane, Kind.ROUGHNESS, 0)
        state[EMPTY_CELL, lane] = total * _value(priors, particles, lane, Kind.EMPTY_CELL, 0)
        state[NOISE, lane] = total * _value(priors, particles, lane, Kind.NOISE, 0)
        warp, offsets = int(_value(priors, particles, lane, Kind.WARP, 0)), len(settings.offsets)
        state[FLOOR, lane], state[CEILING, lane] = warp // offsets, warp % offsets
        state[GATES, lane] = count


@inline
def settle(state: Floats, gates: Masks, lane: int, mask: int) -> int:
    settled = mask
    for g in range(int(state[GATES, lane])):
        changed = gates[lane, g, 2] * (mask & gates[lane, g, 0] == gates[lane, g, 1])
        settled ^= (settled ^ gates[lane, g, 3]) & changed
    return settled


@kernel
def place(d: int, state: Floats, gates: Masks, masks: Masks, n: int, rows: Floats) -> None:
    """``rows`` has the shape (masks and a spare one, entries, lanes)."""
    for i in range(n):
        for lane in range(LANES):
            settled = settle(state, gates, lane, masks[i])
            rows[i, d, lane] = settled
            for f in range(d):
                rows[i, f, lane] = state[OFF + f + ON * (settled >> (d - 1 - f) & 1), lane]


@inline
def _equal(a: Any, b: Any) -> Any:
    """For whole numbers, 1 where they agree and 0 elsewhere."""
    return maximum(1.0 - (a - b) * (a - b), splat(0.0))


@inline
def covariances(
    d: int, state: Floats, xs: Floats, i: int, ys: Floats, j: int, solved: int
) -> tuple[Any, Any]:
    """Return the kernel of ``xs[i]`` with ``ys[j]`` and the row after, less their solved parts."""
    x, y = i * xs.shape[1] * LANES, j * ys.shape[1] * LANES
    z = y + ys.shape[1] * LANES
    settled = load(xs, x + d * LANES)
    own = load(state, ROUGHNESS * LANES) + load(state, EMPTY_CELL * LANES) * _equal(settled, 0.0)
    first = own * _equal(settled, load(ys, y + d * LANES))
    second = own * _equal(settled, load(ys, z + d * LANES))
    first_product = second_product = splat(1.0)
    for f in range(d):
        feature, extra = load(xs, x + f * LANES), load(state, (EXTRA + f) * LANES)
        t, u = feature * load(ys, y + f * LANES), feature * load(ys, z + f * LANES)
        first_product += first_product * t
        second_product += second_product * u
        first += extra * t
        second += extra * u
    first += first_product - 1.0
    second += second_product - 1.0
    for k in range(d + 1, d + 1 + solved):
        entry = load(xs, x + k * LANES)
        first -= entry * load(ys, y + k * LANES)
        second -= entry * load(ys, z + k * LANES)
    return first, second


@kernel
def interpolate(
    d: int, state: Floats, rows: Floats, weights: Floats, n: int, lane: int, cubes: Floats
) -> None:
    """Leave in ``cubes[0]`` one lane's weighted sum of kernels, by settled mask."""
    for z in range(1 << d):
        cubes[0, z] = cubes[1, z] = 0.0
    for i in range(n):
        z = int(rows[i, d, lane])
        cubes[0, z] += weights[i, lane]
        own = state[ROUGHNESS, lane] + state[EMPTY_CELL, lane] * (z == 0)
        cubes[1, z] += weights[i, lane] * own
    for f in range(d):
        off, on, bit, main = state[OFF + f, lane], state[ON + f, lane], 1 << (d - 1 - f), 0.0
        for i in range(n):
            main += weights[i, lane] * rows[i, f, lane] * state[EXTRA + f, lane]
        for background in range(1 << (d - 1)):
            z = background + (background & -bit)
            level, slope = (
                cubes[0, z] + cubes[0, z + bit],
                cubes[0, z] * off + cubes[0, z + bit] * on,
            )
            cubes[0, z], cubes[0, z + bit] = level + slope * off, level + slope * on
            cubes[1, z] += main * off
            cubes[1, z + bit] += main * on
    for z in range(1 << d):
        cubes[0, z] += cubes[1, z]
