"""Mirrors ``cpp/src/structured.cpp``."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.episodes import Model
from wwbcore._backends.numba.jit import entry, kernel, method
from wwbcore._backends.numba.lanes import LANES
from wwbcore._backends.numba.structured.data import Particles, below, measurements, next_word
from wwbcore._backends.numba.structured.design import best_column, lay_out, mix
from wwbcore._backends.numba.structured.fit import LIKELIHOOD, fit, new_fits, predict
from wwbcore._backends.numba.structured.sampler import (
    ALIVE,
    OBSERVED,
    ORDERED,
    PARTICLE_SIZE,
    PARTICLES,
    VOTERS,
    Population,
    advance,
    copy_particle,
    learned,
)
from wwbcore._checks import MAX_MEASUREMENTS, Floats, Masks


class Structured(NamedTuple):
    settings: Any
    d: int
    representative: Masks
    masks: Masks
    values: Floats
    seen: Masks  # one number: how many observations there are
    population: Population

    @method
    def reset(self, seed: int) -> None:
        particles, likelihoods, _, counts, random = self.population
        random[0] = seed
        random[0] = next_word(random)
        counts[ALIVE] = self.settings.efforts[0, PARTICLES]
        counts[ORDERED] = counts[OBSERVED] = self.seen[0] = 0
        for i in range(counts[ALIVE]):
            likelihoods[i] = 0.0
            for k in range(PARTICLE_SIZE):
                particles[i, k] = below(random, self.settings.priors.shape[1])

    @method
    def observe(self, mask: int, value: float) -> None:
        self.masks[self.seen[0]], self.values[self.seen[0]] = mask, value
        self.seen[0] += 1

    @entry
    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        settings, d, representative, masks, values, seen, population = self
        data, fits, found = advance(
            settings, d, population, masks[: seen[0]], values[: seen[0]], np.bool_(False)
        )
        points, edges, candidates, columns = lay_out(
            settings, d, representative, data.masks, open_masks, pending, population.random
        )
        if candidates == 0:
            mask = 0
            while not open_masks[mask]:
                mask += 1
            return mask
        wanted = settings.efforts[learned(settings, len(data.masks)), VOTERS]
        voters = np.empty((-(-wanted // LANES) * LANES, PARTICLE_SIZE), np.int16)
        for i in range(len(voters)):
            copy_particle(found, i * len(found) // len(voters), voters, i)
        covariance, variances = mix(settings, fits, voters, data, points, edges, columns)
        return points[best_column(settings, covariance, variances, edges, candidates)]

    @entry
    def predict(self, table: Floats) -> None:
        settings, d, representative, masks, values, seen, (a, b, c, e, f) = self
        copy = Population(a.copy(), b.copy(), c.copy(), e.copy(), f.copy())
        data, fits, found = advance(
            settings, d, copy, masks[: seen[0]], values[: seen[0]], np.bool_(True)
        )
        medians, cubes = np.empty((len(found), len(table))), np.empty((2, len(table)))
        for i in range(0, len(found), LANES):
            fit(settings, fits, found[i:], data, len(data.masks))
            predict(fits, len(data.masks), representative, cubes, medians[i:])
        votes = np.empty(len(found))
        for mask in range(len(table)):
            table[mask] = data.origin + data.range * _median(medians, mask, votes)


@kernel
def _median(rows: Floats, column: int, votes: Floats) -> float:
    """Insertion sort serves so few votes, and compiles much sooner than NumPy's median."""
    for i in range(len(rows)):
        at, vote = i, rows[i, column]
        while at and votes[at - 1] > vote:
            votes[at] = votes[at - 1]
            at -= 1
        votes[at] = vote
    return (votes[len(rows) // 2 - 1] + votes[len(rows) // 2]) / 2


def structured(factors: int, representative: Masks, settings: Any) -> Model:
    most = int(settings.efforts[:, PARTICLES].max())

    def allocate(capacity: int, in_batch: bool) -> Structured:
        population = Population(
            np.zeros((most, PARTICLE_SIZE), np.int16),
            np.zeros(most),
            np.zeros(capacity, np.int64),
            np.zeros(3, np.int64),
            np.zeros(1, np.uint64),
        )
        masks, values, seen = (
            np.zeros(capacity, np.int64),
            np.zeros(capacity),
            np.zeros(1, np.int64),
        )
        return Structured(settings, factors, representative, masks, values, seen, population)

    # Growing would replay the observations without the proposals between them.
    return Model(factors, representative, allocate, first_capacity=MAX_MEASUREMENTS)


def structured_particles(
    factors: int, settings: Any, masks: Masks, values: Floats, seed: int
) -> Particles:
    stepper = structured(factors, np.empty(0, np.int64), settings).allocate(len(masks), False)
    stepper.reset(np.uint64(seed))
    return advance(settings, factors, stepper.population, masks.copy(), values.copy(), True)[2]


def structured_likelihoods(
    factors: int, settings: Any, masks: Masks, values: Floats, particles: Particles
) -> Floats:
    return _likelihoods(settings, factors, masks, values, np.unique(masks), particles)


@entry
def _likelihoods(
    settings: Any, d: int, masks: Masks, values: Floats, order: Masks, particles: Particles
) -> Floats:
    data, fits = measurements(settings, masks, values, order), new_fits(d, len(order))
    found = np.empty(len(particles))
    for i in range(len(particles)):
        if i % LANES == 0:
            fit(settings, fits, particles[i:], data, len(order))
        found[i] = fits.state[LIKELIHOOD, i % LANES]
    return found
