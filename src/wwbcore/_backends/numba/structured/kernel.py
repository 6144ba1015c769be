"""The kernel. Between two runs, each factor has a term t = phi * phi' * table[level, level'], and

k = prod(1 + t) - 1 + sum(extra * t) + roughness * [the runs settle on the same one].

A run settles when its inactive factors are put at rest. Two levels need no table.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured import slots
from wwbcore._backends.numba.structured.levels import level_table
from wwbcore._backends.numba.structured.measurements import scramble
from wwbcore._backends.numba.structured.slots import PER_FACTOR, SHARED, Codes, Particles
from wwbcore._checks import Floats, Masks

LEAST_LOG_SIZE = -9.0
AT_REST = 32  # in place of a level, where there are more than two


class Priors(NamedTuple):
    """What kernels need of the settings."""

    levels: Masks
    first_level: Masks  # the running sum of levels
    factor_of: Masks  # for each level among all
    quantiles: Floats
    least_scale: float
    jitter: float
    plain_limit: float

    @classmethod
    def of(cls, settings: Any) -> "Priors":
        levels = settings.levels.astype(np.int64)
        owners = np.repeat(np.arange(len(levels)), levels)
        scalars = settings.least_scale, settings.jitter, settings.plain_limit
        return cls(
            levels, levels.cumsum() - levels, owners, settings.priors.astype(float), *scalars
        )


class Terms(NamedTuple):
    """Decoded particles, and the runs that they were decoded for."""

    values: Floats  # (slots, particles)
    tables: Floats  # (levels of all factors, most levels, particles)
    extra: Floats  # (factors, particles)
    variances: Floats  # of each factor's main effect
    runs: Codes
    phi: Floats  # (runs, factors, particles)
    settled: NDArray[np.uint8]  # likewise


@kernel
def decode(priors: Priors, particles: Particles, runs: Codes) -> Terms:
    d, count = len(priors.levels), particles.shape[1]
    terms = Terms(
        np.empty(particles.shape),
        np.empty((len(priors.factor_of), priors.levels.max(), count)),
        np.empty((d, count)),
        np.empty((d, count)),
        runs,
        np.empty((len(runs), d, count)),
        np.empty((len(runs), d, count), np.uint8),
    )
    for slot in range(len(particles)):
        look_up(priors, particles, terms, slot)
    for f in range(d):
        decode_table(priors, terms, f)
        decode_factor(priors, particles, terms, f)
    return terms


@kernel
def at_runs(priors: Priors, particles: Particles, terms: Terms, runs: Codes) -> Terms:
    """Return the same particles, decoded for other runs."""
    shape = len(runs), len(priors.levels), particles.shape[1]
    phi, settled = np.empty(shape), np.empty(shape, np.uint8)
    others = Terms(
        terms.values, terms.tables, terms.extra.copy(), terms.variances.copy(), runs, phi, settled
    )
    for f in range(len(priors.levels)):
        decode_factor(priors, particles, others, f)
    return others


@kernel
def is_gate(slot: int) -> bool:
    return slot >= SHARED and slots.GATE <= (slot - SHARED) % PER_FACTOR <= slots.SECOND_GATE


@kernel
def look_up(priors: Priors, particles: Particles, terms: Terms, slot: int) -> None:
    if not is_gate(slot):
        for p in range(particles.shape[1]):
            terms.values[slot, p] = priors.quantiles[slot, particles[slot, p]]


@kernel
def decode_table(priors: Priors, terms: Terms, f: int) -> None:
    count, first, own = priors.levels[f], priors.first_level[f], SHARED + f * PER_FACTOR
    if count > 2:
        for p in range(terms.values.shape[1]):
            table = level_table(count, terms.values[own : own + PER_FACTOR, p])
            for a, b in np.ndindex(count, count):
                terms.tables[first + a, b, p] = table[a, b]


@kernel
def decode_factor(priors: Priors, particles: Particles, terms: Terms, f: int) -> None:
    values, runs, phi, settled = terms.values, terms.runs, terms.phi, terms.settled
    own, plain = SHARED + f * PER_FACTOR, priors.levels[f] == 2
    for p in range(particles.shape[1]):
        relevance, size = values[own + slots.RELEVANCE, p], 0.0
        if relevance > -np.inf:
            size = values[slots.COUPLING, p] * np.exp(
                max(relevance * values[slots.SPREAD, p], LEAST_LOG_SIZE)
            )
        # Interactions grow with a factor's size only up to 1; its main effect takes the rest.
        excess, boost = 1 + size**2, 1 + values[slots.BOOST, p]
        terms.extra[f, p], terms.variances[f, p] = excess * boost - 1, size**2 * boost

        for i in range(len(runs)):
            settled[i, f, p] = runs[i, f] if size > 0 else 0
        for gate in (particles[own + slots.GATE, p], particles[own + slots.SECOND_GATE, p]):
            if gate > 0 and size > 0 and values[slots.GATING, p] > 0:
                guard = priors.factor_of[gate // 2 - 1]
                level = gate // 2 - 1 - priors.first_level[guard]
                for i in range(len(runs)):
                    if runs[i, guard] == level:
                        settled[i, f, p] = gate % 2 if plain else AT_REST

        step, centre = size / np.sqrt(excess), values[own + slots.CENTRE, p]
        if centre == np.inf:
            centre = values[slots.SHARED_CENTRE, p]
        for i in range(len(runs)):
            if plain:
                phi[i, f, p] = 2 * step * (settled[i, f, p] - centre)
            else:
                phi[i, f, p] = 0 if settled[i, f, p] == AT_REST else step


@kernel
def keys_of(terms: Terms) -> NDArray[np.uint32]:
    """Return a hash of each settled run, as ``(runs, particles)``. All off has 0."""
    settled = terms.settled
    keys = np.zeros((len(settled), settled.shape[2]), np.uint32)
    for f in range(settled.shape[1]):
        step = np.uint32(scramble(np.uint64(f + 1)) | np.uint64(1))
        for i in range(len(settled)):
            for p in range(settled.shape[2]):
                keys[i, p] += step * settled[i, f, p]
    return keys


@kernel
def main_variance(priors: Priors, terms: Terms) -> Floats:
    """Return the variance of the main effects, to which the others are relative."""
    total = np.full(terms.variances.shape[1], priors.least_scale)
    for f, p in np.ndindex(terms.variances.shape):
        total[p] += terms.variances[f, p]
    return total


@kernel
def own_variances(priors: Priors, terms: Terms, keys: NDArray[np.uint32]) -> Floats:
    """Return the variance of each settled run's own part."""
    own, total, values = np.empty(keys.shape), main_variance(priors, terms), terms.values
    for i in range(len(keys)):
        for p in range(len(total)):
            empty = values[slots.EMPTY_CELL, p] if keys[i, p] == 0 else 0.0
            own[i, p] = (values[slots.ROUGHNESS, p] + empty) * total[p]
    return own


@kernel
def covariances(priors: Priors, left: Terms, right: Terms, starts: Masks, ends: Masks) -> Floats:
    """Return the kernel between each run a on the left and runs ``starts[a]:ends[a]`` on the right.

    Entries before an end are written from column 0 on, and those after it are left unset.
    """
    x, y, extra, tables, count = left.phi, right.phi, left.extra, left.tables, left.phi.shape[2]
    keys, other_keys = keys_of(left), keys_of(right)
    own, product, total = own_variances(priors, left, keys), np.empty(count), np.empty(count)
    out = np.empty((len(x), (ends - starts).max() if len(x) else 0, count))
    for a in range(len(x)):
        for b in range(starts[a], ends[a]):
            for p in range(count):
                product[p], total[p] = 1.0, own[a, p] if keys[a, p] == other_keys[b, p] else 0.0
            for f in range(len(extra)):
                if priors.levels[f] == 2:
                    for p in range(count):
                        t = x[a, f, p] * y[b, f, p]
                        product[p] *= 1 + t
                        total[p] += extra[f, p] * t
                else:
                    row, column = priors.first_level[f] + left.runs[a, f], right.runs[b, f]
                    for p in range(count):
                        t = x[a, f, p] * y[b, f, p] * tables[row, column, p]
                        product[p] *= 1 + t
                        total[p] += extra[f, p] * t
            for p in range(count):
                out[a, b - starts[a], p] = product[p] - 1 + total[p]
    return out
