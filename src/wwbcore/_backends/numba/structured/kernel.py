"""The kernel. Between two runs, each factor has a term t = phi * phi' * table[level, level'], and

k = prod(1 + t) - 1 + sum(extra * t) + roughness * [the runs settle on the same one].

A run settles when its inactive factors are put at rest. Two levels need no table. On a spline, the
table is that of its coefficients, and is read at blends of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured import slots
from wwbcore._backends.numba.structured.levels import blend, level_table
from wwbcore._backends.numba.structured.measurements import scramble
from wwbcore._backends.numba.structured.slots import PER_FACTOR, SHARED, Codes, Particles
from wwbcore._checks import Floats, Masks

LEAST_LOG_SIZE = -9.0
AT_REST = slots.LAST_PLACE + 1  # in place of a level, where there are more than two


class Priors(NamedTuple):
    """What kernels need of the settings."""

    levels: Masks
    first_level: Masks  # the running sum of levels
    factor_of: Masks  # for each level among all
    splines: Masks
    places: Floats
    quantiles: Floats
    least_scale: float
    jitter: float
    plain_limit: float

    @classmethod
    def of(cls, settings: Any) -> "Priors":
        levels = settings.levels.astype(np.int64)
        owners = np.repeat(np.arange(len(levels)), levels)
        scalars = settings.least_scale, settings.jitter, settings.plain_limit
        reals = settings.places.astype(float), settings.priors.astype(float)
        splines = settings.splines.astype(np.int64)
        return cls(levels, levels.cumsum() - levels, owners, splines, *reals, *scalars)


class Terms(NamedTuple):
    """Decoded particles, and the runs that they were decoded for."""

    values: Floats  # (slots, particles)
    tables: Floats  # (levels of all factors, most levels, particles)
    extra: Floats  # (factors, particles)
    variances: Floats  # of each factor's main effect
    runs: Codes
    phi: Floats  # (runs, factors, particles)
    settled: NDArray[np.uint32]  # likewise
    keys: NDArray[np.uint32]  # (runs, particles): a hash of each settled run, 0 for all off


@kernel
def decode(priors: Priors, particles: Particles, runs: Codes) -> Terms:
    values, count = np.empty(particles.shape), particles.shape[1]
    tables = np.empty((len(priors.factor_of), priors.levels.max(), count))
    for slot in range(len(particles)):
        look_up(priors.quantiles, particles, values, slot)
    for f in range(len(priors.levels)):
        decode_table(priors, values, tables, f)
    return at_runs(priors, particles, values, tables, runs)


@kernel
def at_runs(
    priors: Priors, particles: Particles, values: Floats, tables: Floats, runs: Codes
) -> Terms:
    """Decode the rest of some particles, for any runs."""
    (n, d), count = runs.shape, particles.shape[1]
    extra, variances, phi = np.empty((d, count)), np.empty((d, count)), np.empty((n, d, count))
    settled, keys = np.zeros((n, d, count), np.uint32), np.zeros((n, count), np.uint32)
    terms = Terms(values, tables, extra, variances, runs, phi, settled, keys)
    for f in range(d):
        decode_factor(priors, particles, terms, f)
    return terms


@kernel
def is_gate(slot: int) -> bool:
    return slot >= SHARED and slots.GATE <= (slot - SHARED) % PER_FACTOR <= slots.SECOND_GATE


@kernel
def look_up(quantiles: Floats, particles: Particles, values: Floats, slot: int) -> None:
    if not is_gate(slot):
        for p in range(particles.shape[1]):
            values[slot, p] = quantiles[slot, particles[slot, p]]


@kernel
def decode_table(priors: Priors, values: Floats, tables: Floats, f: int) -> None:
    count, first, own = priors.levels[f], priors.first_level[f], SHARED + f * PER_FACTOR
    if count > 2:
        for p in range(values.shape[1]):
            table = level_table(
                priors.places[first : first + count], values[own : own + PER_FACTOR, p]
            )
            for a, b in np.ndindex(count, count):
                tables[first + a, b, p] = table[a, b]


@kernel
def decode_factor(priors: Priors, particles: Particles, terms: Terms, f: int) -> None:
    values, _, extra, variances, runs, phi, settled, keys = terms
    first_level, factor_of, count = priors.first_level, priors.factor_of, particles.shape[1]
    own, plain = SHARED + f * PER_FACTOR, priors.levels[f] == 2
    steps, centres = np.empty(count), np.empty(count)
    for p in range(count):
        log_size = values[own + slots.RELEVANCE, p] * values[slots.SPREAD, p]
        size = values[slots.COUPLING, p] * np.exp(max(log_size, LEAST_LOG_SIZE))
        steps[p] = size if log_size > -np.inf else 0
    for p in range(count):
        # Interactions grow with a factor's size only up to 1; its main effect takes the rest.
        size, boost, centre = steps[p], 1 + values[slots.BOOST, p], values[own + slots.CENTRE, p]
        extra[f, p], variances[f, p] = (1 + size**2) * boost - 1, size**2 * boost
        steps[p] = size / np.sqrt(1 + size**2)
        centres[p] = centre if centre < np.inf else values[slots.SHARED_CENTRE, p]

    key_step = np.uint32(scramble(np.uint64(f + 1)) | np.uint64(1))
    for i in range(len(runs)):
        level = runs[i, f]
        for p in range(count):
            keys[i, p] -= key_step * settled[i, f, p]
            settled[i, f, p] = level if steps[p] > 0 else 0
    for slot in (own + slots.GATE, own + slots.SECOND_GATE):
        for p in range(count):
            gate = particles[slot, p]
            if gate > 0 and steps[p] > 0 and values[slots.GATING, p] > 0:
                guard, rest = factor_of[gate // 2 - 1], gate % 2 if plain else AT_REST
                closing = gate // 2 - 1 - first_level[guard]
                for i in range(0 if priors.splines[guard] else len(runs)):
                    settled[i, f, p] = rest if runs[i, guard] == closing else settled[i, f, p]
    for i in range(len(runs)):
        for p in range(count):
            keys[i, p] += key_step * settled[i, f, p]
        if plain:
            for p in range(count):
                phi[i, f, p] = 2 * steps[p] * (np.int32(settled[i, f, p]) - centres[p])
        else:
            for p in range(count):
                phi[i, f, p] = 0 if settled[i, f, p] == AT_REST else steps[p]


@kernel
def main_variance(priors: Priors, terms: Terms) -> Floats:
    """Return the variance of the main effects, to which the others are relative."""
    variances = terms.variances
    total = np.full(variances.shape[1], priors.least_scale)
    for f in range(len(variances)):
        for p in range(len(total)):
            total[p] += variances[f, p]
    return total


@kernel
def own_variances(priors: Priors, terms: Terms) -> Floats:
    """Return the variance of each settled run's own part."""
    values, keys = terms.values, terms.keys
    own, total = np.empty(keys.shape), main_variance(priors, terms)
    for i in range(len(keys)):
        for p in range(len(total)):
            rough, empty = values[slots.ROUGHNESS, p], values[slots.EMPTY_CELL, p]
            own[i, p] = (rough + empty if keys[i, p] == 0 else rough) * total[p]
    return own


@kernel
def covariances(priors: Priors, left: Terms, right: Terms, starts: Masks, ends: Masks) -> Floats:
    """Return the kernel between each run a on the left and runs ``starts[a]:ends[a]`` on the right.

    Entries before an end are written from column 0 on, and those after it are left unset.
    """
    _, tables, extra, _, runs, x, _, keys = left
    other_runs, y, other_keys = right.runs, right.phi, right.keys
    levels, first_level, count = priors.levels, priors.first_level, x.shape[2]
    own, product, total = own_variances(priors, left), np.empty(count), np.empty(count)
    out = np.empty((len(x), (ends - starts).max() if len(x) else 0, count))
    for a in range(len(x)):
        for place, b in enumerate(range(starts[a], ends[a])):
            for p in range(count):
                variance = own[a, p]
                product[p], total[p] = 1.0, variance if keys[a, p] == other_keys[b, p] else 0.0
            for f in range(len(extra)):
                if levels[f] == 2:
                    for p in range(count):
                        t = x[a, f, p] * y[b, f, p]
                        product[p] += product[p] * t
                        total[p] += extra[f, p] * t
                elif priors.splines[f]:
                    row, ours = blend(runs[a, f], levels[f])
                    column, theirs = blend(other_runs[b, f], levels[f])
                    for p in range(count):
                        entry = 0.0
                        for i, j in np.ndindex(3, 3):
                            weight = ours[i] * theirs[j]
                            entry += weight * tables[first_level[f] + row + i, column + j, p]
                        t = x[a, f, p] * y[b, f, p] * entry
                        product[p] += product[p] * t
                        total[p] += extra[f, p] * t
                else:
                    row, column = first_level[f] + runs[a, f], other_runs[b, f]
                    for p in range(count):
                        t = x[a, f, p] * y[b, f, p] * tables[row, column, p]
                        product[p] += product[p] * t
                        total[p] += extra[f, p] * t
            for p in range(count):
                out[a, place, p] = product[p] - 1 + total[p]
    return out
