"""Sequential Monte Carlo over kernels: as observations arrive, reweight, resample and move."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured import slots
from wwbcore._backends.numba.structured.design import choose
from wwbcore._backends.numba.structured.kernel import (
    Priors,
    Terms,
    decode,
    decode_factor,
    decode_table,
    look_up,
)
from wwbcore._backends.numba.structured.likelihood import IMPOSSIBLE, log_likelihoods, warp
from wwbcore._backends.numba.structured.measurements import TrainingData, read_entries
from wwbcore._backends.numba.structured.proposals import change, from_prior, gate_proposals
from wwbcore._backends.numba.structured.slots import GROUP, PER_FACTOR, SHARED, Codes, Particles
from wwbcore._backends.numba.threads import checkpoint, on_a_thread
from wwbcore._checks import Flags, Floats, Masks

MOST_CHANGES = 6
WORK_AT_ONCE = 2e8  # the multiply-adds between two looks for Ctrl-C


class Population(NamedTuple):
    particles: Particles
    likelihoods: Floats


class StructuredSampler:
    """Learns kernels and chooses runs. Answers depend on the seed and the observations alone."""

    @on_a_thread
    def __init__(self, settings: Any, seed: int) -> None:
        self.settings, self.priors = settings, Priors.of(settings)
        self._seed, self._random, self._taken = seed, np.random.default_rng(seed), 0
        self.runs, self.table = np.empty((0, len(self.priors.levels)), np.uint16), np.empty((0, 5))
        self._last_read: tuple[int, TrainingData] | None = None
        count = GROUP * self._effort(0)[0]
        self._population = Population(
            from_prior(self.priors, self.settings, count, self._random), np.zeros(count)
        )

    def observe(self, runs: Codes, table: Floats) -> None:
        self.runs, self.table = (
            np.concatenate([self.runs, runs]),
            np.concatenate([self.table, table]),
        )

    @on_a_thread
    def particles(self, final: bool) -> NDArray[np.uint32]:
        """Return the population as it stands, or the states of it that make a prediction."""
        population = self._caught_up()
        if not final:
            return slots.in_groups(population.particles)
        groups, moves, _, rounds, round_moves = self._effort(self._taken)
        data, random = self._read(self._taken), np.random.default_rng([self._seed, self._taken, 1])
        if moves == 0:
            population = self._resampled(population, data, groups, random)
        states = []
        for _ in range(rounds):
            population = self._moved(population, data, round_moves, random)
            states.append(population.particles)
        return slots.in_groups(np.hstack(states))

    def turn(self, pending: int) -> int:
        """Each purchase has a turn of its own, which picks its panel and its candidates."""
        return self._seed + len(self.runs) + pending

    @on_a_thread
    def choose(self, candidates: Codes, pending: Codes, count: int, balance: bool) -> Masks:
        voters = self._caught_up().particles[:, : GROUP * self._effort(len(self.runs))[2]].copy()
        # Plain loops over thousands of runs take minutes, so it votes on those that it learns from.
        data = self._read(len(self.runs))
        panel = self.turn(len(pending)) % self.settings.panels
        if not self.settings.weighs_effects:
            panel = None
        if balance or data.range == 0:
            # The most uncertain run under one typical kernel makes a design nearly D-optimal.
            voters, panel = self.settings.typical[:, None].astype(np.int64), None
        return choose(
            self.settings, self.priors, voters, data, self.runs, candidates, pending, panel, count
        )

    def _effort(self, observed: int) -> list[int]:
        return self.settings.efforts[min(observed, len(self.settings.efforts) - 1)].tolist()

    def _read(self, count: int) -> TrainingData:
        """Read the first observations. A stage and the purchase after it want the same."""
        if self._last_read is None or self._last_read[0] != count:
            seen = self.runs[:count], self.table[:count]
            self._last_read = (
                count,
                read_entries(*seen, self.settings, self.settings.most_learned),
            )
        return self._last_read[1]

    def _caught_up(self) -> Population:
        while self._taken < len(self.runs):
            self._taken += 1
            groups, moves, *_ = self._effort(self._taken)
            if moves > 0:
                data = self._read(self._taken)
                survivors = self._resampled(self._population, data, groups, self._random)
                self._population = self._moved(survivors, data, moves, self._random)
        return self._population

    def _resampled(
        self, population: Population, data: TrainingData, groups: int, random: np.random.Generator
    ) -> Population:
        power, start = self.settings.resample_power, random.random()
        return Population(*_resample(self.priors, data, *population, groups, power, start))

    def _moved(
        self, population: Population, data: TrainingData, moves: int, random: np.random.Generator
    ) -> Population:
        if data.range == 0:
            return population
        particles, likelihoods = population.particles.copy(), population.likelihoods.copy()
        weights = self.settings.move_weights.astype(float)
        if not data.blocks.any():
            weights[slots.BLOCK_SHIFT] = 0
        gates, (n, d) = gate_proposals(self.priors, self.settings, data), data.runs.shape
        at_once = int(WORK_AT_ONCE / (len(likelihoods) * n * n * (n / 6 + d))) + 1
        for done in range(0, moves, at_once):
            checkpoint()
            count = min(at_once, moves - done)
            _move(
                self.priors,
                self.settings,
                data,
                gates,
                weights.cumsum(),
                particles,
                likelihoods,
                count,
                random,
            )
        return Population(particles, likelihoods)


@kernel
def _resample(
    priors: Priors,
    data: TrainingData,
    particles: Particles,
    before: Floats,
    groups: int,
    power: float,
    start: float,
) -> tuple[Particles, Floats]:
    """Resample systematically, by how well each particle foresaw the new observations."""
    terms = decode(priors, particles, data.runs)
    now = log_likelihoods(priors, terms, data, warp(terms, data))
    gains = np.where(np.minimum(now, before) > IMPOSSIBLE, now - before, IMPOSSIBLE)
    ends, count = np.exp(power * (gains - gains.max())).cumsum(), groups * GROUP
    survivors, likelihoods, parent = np.empty((len(particles), count), np.int64), np.empty(count), 0
    for i in range(count):
        while parent < len(ends) - 1 and ends[parent] <= (i + start) * ends[-1] / count:
            parent += 1
        # Survivors are dealt to the groups in turn, so that each group is an even sample.
        p = i % groups * GROUP + i // groups
        likelihoods[p] = now[parent]
        for slot in range(len(particles)):
            survivors[slot, p] = particles[slot, parent]
    return survivors, likelihoods


@kernel
def _decode_again(priors: Priors, particles: Particles, terms: Terms, stale: Flags) -> None:
    """Work out what depends on the stale slots."""
    levels, quantiles, values, tables = priors.levels, priors.quantiles, terms.values, terms.tables
    factors = np.full(len(levels), stale[: slots.GATING + 1].any())
    shapes = np.zeros(len(levels), np.bool_)
    for slot in range(len(stale)):
        if stale[slot]:
            look_up(quantiles, particles, values, slot)
            f, parameter = divmod(slot - SHARED, PER_FACTOR)
            if f >= 0:
                (shapes if levels[f] > 2 and parameter >= slots.CENTRE else factors)[f] = True
    for f in range(len(levels)):
        if shapes[f]:
            decode_table(priors, values, tables, f)
        if factors[f]:
            decode_factor(priors, particles, terms, f)


@kernel
def _move(
    priors: Priors,
    settings: Any,
    data: TrainingData,
    gates: Floats,
    ends: Floats,
    particles: Particles,
    likelihoods: Floats,
    moves: int,
    random: np.random.Generator,
) -> None:
    """Make Metropolis moves. All particles change the same slots, each to a value of its own."""
    terms, count = decode(priors, particles, data.runs), len(likelihoods)
    warped, chosen = warp(terms, data), np.empty(MOST_CHANGES, np.int64)
    before = np.empty((MOST_CHANGES, count), np.int64)
    # Few runs leave the posterior broad, so that bolder moves are accepted.
    further_chance = settings.further_chance / (1 + len(data.runs) / settings.bold_runs)
    stale = np.zeros(len(particles), np.bool_)
    for _ in range(moves):
        odds, changes = np.ones(count), 0
        while changes == 0 or (changes < MOST_CHANGES and random.random() < further_chance):
            slot = np.searchsorted(ends, random.random() * ends[-1], side="right")
            chosen[changes], stale[slot] = slot, True
            for p in range(count):
                before[changes, p] = particles[slot, p]
            change(settings, gates, slot, particles[slot], odds, random)
            changes += 1
        _decode_again(priors, particles, terms, stale)
        if stale[slots.FLOOR] or stale[slots.CEILING]:
            warped = warp(terms, data)
        proposed = log_likelihoods(priors, terms, data, warped)
        for p in range(count):
            if random.random() < odds[p] * np.exp(proposed[p] - likelihoods[p]):
                likelihoods[p] = proposed[p]
            else:
                for i in range(changes - 1, -1, -1):
                    particles[chosen[i], p] = before[i, p]
        stale[:] = False
        for slot in chosen[:changes]:
            stale[slot] = True  # some particles have gone back
