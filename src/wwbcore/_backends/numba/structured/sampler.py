"""Mirrors ``structured_sampler.hpp``."""

import math
from typing import Any, NamedTuple

import numpy as np

from wwbcore._backends.numba.jit import allocating, entry, inline
from wwbcore._backends.numba.lanes import LANES
from wwbcore._backends.numba.structured.data import (
    Measurements,
    Particles,
    Random,
    measurements,
    shuffle,
    uniform,
)
from wwbcore._backends.numba.structured.fit import LIKELIHOOD, Fits, fit, new_fits
from wwbcore._backends.numba.structured.proposals import gate_weights, mutate
from wwbcore._checks import Floats, Masks
from wwbcore._methods.structured.priors import PER_FACTOR, SHARED
from wwbcore._methods.structured.settings import MAX_FACTORS

PARTICLE_SIZE = SHARED + PER_FACTOR * MAX_FACTORS
PARTICLES, MOVES, COLD_MOVES, VOTERS, ROUNDS = range(5)  # the columns of an effort
ALIVE, ORDERED, OBSERVED = range(3)  # what a population counts


class Population(NamedTuple):
    particles: Particles
    likelihoods: Floats
    order: Masks
    counts: Masks
    random: Random


@inline
def learned(settings: Any, masks: int) -> int:
    return min(masks, len(settings.efforts) - 1)


@inline
def copy_particle(source: Particles, i: int, target: Particles, j: int) -> None:
    for k in range(PARTICLE_SIZE):
        target[j, k] = source[i, k]


@entry
def advance(
    settings: Any, d: int, population: Population, masks: Masks, values: Floats, rounds: bool
) -> tuple[Measurements, Fits, Particles]:
    """Catch up, then collect the particles of one round, or of all that a prediction takes."""
    counts, order = population.counts, population.order
    before, fresh = counts[ORDERED], len(masks) - counts[OBSERVED]
    for k in range(counts[OBSERVED], len(masks)):
        i, order[counts[ORDERED]] = 0, masks[k]
        while order[i] != masks[k]:
            i += 1
        counts[ORDERED] += i == counts[ORDERED]
    counts[OBSERVED], size = len(masks), counts[ORDERED]
    shuffle(population.random, order, before, size, size)
    data, fits = measurements(settings, masks, values, order[:size]), new_fits(d, size)

    n, last = learned(settings, before), learned(settings, size)
    while fresh:
        n = min(last, max(n + 2, int(n * settings.growth)))
        _resample(settings, fits, population, data, n)
        moves = settings.efforts[n, COLD_MOVES if fresh > 1 else MOVES]
        _move(settings, fits, population, data, n, moves)
        if n == last:
            break

    alive = counts[ALIVE]
    found = np.empty(
        (alive * (settings.efforts[n, ROUNDS] if rounds else 1), PARTICLE_SIZE), np.int16
    )
    for i in range(len(found)):
        if i and i % alive == 0:
            _move(settings, fits, population, data, n, settings.efforts[n, MOVES])
        copy_particle(population.particles, i % alive, found, i)
    return data, fits, found


@allocating
def _resample(
    settings: Any, fits: Fits, population: Population, data: Measurements, n: int
) -> None:
    before, after = population.counts[ALIVE], settings.efforts[n, PARTICLES]
    parents, now, weights = population.particles.copy(), np.empty(before), np.empty(before)
    best, total = -math.inf, 0.0
    for i in range(before):
        if i % LANES == 0:
            fit(settings, fits, parents[i:], data, n)
        now[i] = fits.state[LIKELIHOOD, i % LANES]
        weights[i] = now[i] - population.likelihoods[i]
        best = max(best, weights[i])
    for i in range(before):
        weights[i] = total = total + math.exp(settings.resample_power * (weights[i] - best))
    start, parent = uniform(population.random), 0
    for i in range(after):
        while parent < before - 1 and weights[parent] <= (i + start) * total / after:
            parent += 1
        copy_particle(parents, parent, population.particles, i)
        population.likelihoods[i] = now[parent]
    population.counts[ALIVE] = after


@allocating
def _move(
    settings: Any, fits: Fits, population: Population, data: Measurements, n: int, moves: int
) -> None:
    particles, likelihoods, _, counts, random = population
    proposals = particles[:LANES].copy()
    held, left, busy = (
        np.zeros(LANES, np.int64),
        np.zeros(LANES, np.int64),
        np.zeros(LANES, np.int64),
    )
    waiting, odds, weights = 0, np.zeros(LANES), gate_weights(settings, fits.d, data, n)
    while data.range:
        working = 0
        for lane in range(LANES):
            busy[lane] = 0
            while not busy[lane] and (left[lane] or waiting < counts[ALIVE]):
                if not left[lane]:
                    held[lane], left[lane], waiting = waiting, moves, waiting + 1
                left[lane] -= 1
                copy_particle(particles, held[lane], proposals, lane)
                busy[lane], odds[lane] = mutate(settings, weights, proposals, lane, random)
                if not busy[lane] and uniform(random) < odds[lane]:
                    copy_particle(proposals, lane, particles, held[lane])
            working += busy[lane]
        if not working:
            return
        fit(settings, fits, proposals, data, n)
        for lane in range(LANES):
            proposed = fits.state[LIKELIHOOD, lane]
            gain = proposed - likelihoods[held[lane]]
            if busy[lane] and uniform(random) < odds[lane] * math.exp(gain):
                copy_particle(proposals, lane, particles, held[lane])
                likelihoods[held[lane]] = proposed
