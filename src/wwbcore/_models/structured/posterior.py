"""The structured model's fit."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends import backend
from wwbcore._checks import Flags, Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import PROBED_CELLS, Fit
from wwbcore._contract.intervals import central, quantiles
from wwbcore._models.compiled import Incremental
from wwbcore._models.structured.observations import as_codes, observations_of
from wwbcore._models.structured.priors import normal_scores
from wwbcore._models.structured.settings import GROUP, StructuredSettings, settings

# With few measurements the model is too sure of itself on real tables, so its variances are
# multiplied by 1 + INFLATION / dof.
INFLATION = 8
_POINTS = 1024  # a run's distribution is taken at about this many equally likely values
_CHUNK_CELLS = 2**22  # bounds the work space


class Posterior(Fit):
    """The ``Fit`` of the structured model. It also says which gates it has found."""

    def __init__(
        self, evidence: Evidence, effort: float, sampler: Incremental, final: bool = True
    ) -> None:
        self.evidence, self._effort, self._sampler, self._final = evidence, effort, sampler, final

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_mixture"}

    def means_at(self, runs: Runs) -> Floats:
        return self._mixture.predict(as_codes(self.space, runs))

    def draws_at(self, runs: Runs, count: int) -> Floats:
        return self._noisy_draws(runs, count, False)

    def stds_at(self, runs: Runs) -> Floats:
        stds = self._summarise(runs, self._unexplained(runs), lambda points: points.std(axis=1))
        return stds * abs(self._mixture.range)

    def intervals_at(self, runs: Runs, level: float, noisy: Flags | bool) -> tuple[Floats, Floats]:
        ends = self._summarise(runs, noisy, lambda points: quantiles(points, central(level)).T)
        low, high = np.sort(self._in_units(ends)).T
        return low, high

    @cached_property
    def noise(self) -> float:
        return float(np.median(self._mixture.noises())) * abs(self._mixture.range)

    @cached_property
    def held_out(self) -> Floats:
        """Each measurement, predicted without its run. The kernels are not learned again."""
        return self._in_units(np.median(self._mixture.held_out(), axis=1))

    @property
    def parameters(self) -> dict[str, Any]:
        return {"noise": self.noise, "relevance": self.relevance.tolist()}

    @cached_property
    def rule_probabilities(self) -> Floats:
        """Entry ``[factor, guard, level]`` is the probability of ``Rule(factor, {guard: level})``.

        That is: the factor does nothing while the guard has that level, and something otherwise.
        Levels that a guard does not have hold 0.
        """
        space, random = self.space, np.random.default_rng(self.evidence.seed)
        listed = space.size <= PROBED_CELLS
        runs = space.at(np.arange(space.size)) if listed else space._uniform(PROBED_CELLS, random)
        counts = np.array([factor.size if factor.has_levels else 0 for factor in space.factors])
        codes = np.arange(counts.max())
        having = (runs[:, :, None] == codes) & (codes < counts[:, None])
        columns = having.reshape(len(runs), -1).T.astype(np.float32)
        keys = self._mixture.keys(as_codes(self.space, space._canonical(runs)))
        chances = np.zeros((space.n_factors, *having.shape[1:]))
        for factor in range(space.n_factors):
            changed = space._changed(runs, np.full(len(runs), factor), random)
            acts = self._mixture.keys(as_codes(self.space, space._canonical(changed))) != keys
            never = (columns @ acts.astype(np.float32) == 0) & acts.any(axis=0)
            chances[factor] = never.mean(axis=1).reshape(having.shape[1:])
            chances[factor, factor] = 0
        return np.where(having.any(axis=0), chances, 0)

    def _provisional(self) -> Posterior:
        """Return the fit of the population as it stands, which is quicker and will do to buy by."""
        return Posterior(self.evidence, self._effort, self._sampler, final=False)

    def _noisy_draws(self, runs: Runs, count: int, noisy: Flags | bool) -> Floats:
        return self._in_units(self._own_draws(runs, count, noisy))

    def _scaled_draws(
        self, runs: Runs, count: int, noisy: Flags | bool = False
    ) -> NDArray[np.float32]:
        # Going through the values' own units would take half as long again as drawing does.
        evidence, draws = self.evidence, self._own_draws(runs, count, noisy)
        draws *= self._mixture.range / evidence._unit
        draws += evidence._standardized(self._mixture.origin)
        return draws

    def _own_draws(self, runs: Runs, count: int, noisy: Flags | bool) -> NDArray[np.float32]:
        """Draw on the mixture's scale. Draw i is the same function in every call."""
        seed, padded = self.evidence.seed, -(-count // GROUP) * GROUP
        amplitudes = self._amplitudes(np.random.default_rng(seed), padded)
        flags = np.broadcast_to(noisy, len(runs)).astype(np.uint8)
        return self._mixture.draws(as_codes(self.space, runs), flags, amplitudes, seed).T[:count]

    def _in_units(self, scaled: NDArray[Any]) -> Floats:
        """The mixture's own scale has an origin and a range, which may be negative or 0."""
        values = scaled.astype(float, order="C")
        values *= self._mixture.range
        values += self._mixture.origin
        return values

    @cached_property
    def _settings(self) -> StructuredSettings:
        return settings(self.space, self._effort)

    @cached_property
    def _observed(self) -> tuple[NDArray[Any], Floats]:
        return as_codes(self.space, self.evidence.runs), observations_of(self.evidence)

    def _sampling(self) -> AbstractContextManager[Any]:
        return self._sampler.caught_up(
            lambda: backend.StructuredSampler(self._settings, self.evidence.seed),
            lambda sampler, codes, observations: sampler.observe(codes, observations),
            self._observed,
        )

    @cached_property
    def _particles(self) -> NDArray[np.uint32]:
        with self._sampling() as sampler:
            return sampler.particles(self._final)

    @cached_property
    def _mixture(self) -> Any:
        return backend.StructuredMixture(self._settings, *self._observed, self._particles)

    def _amplitudes(self, random: np.random.Generator, count: int) -> NDArray[np.float32]:
        """Draw multiples of the estimated amplitude, from their inverse chi distribution."""
        observations = self._observed[1]
        dof = max(len(observations) - 1 + observations[:, 2].sum(), 1)
        return np.sqrt((dof + INFLATION) / random.chisquare(dof, count)).astype(np.float32)

    @cached_property
    def _scores(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Student's scores for the process and for plain noise, spread over the particles."""
        particles, random = len(self._particles) * GROUP, np.random.default_rng(0)
        each = -(-_POINTS // particles)
        normal = normal_scores(each * particles)
        amplitudes = self._amplitudes(random, len(normal))
        strata = random.permuted(normal.reshape(each, particles), axis=1).ravel()
        scores = np.array([strata, random.permutation(normal)], np.float32) * amplitudes
        return scores[0], scores[1]

    def _summarise(
        self, runs: Runs, noisy: Flags | bool, summary: Callable[[Floats], Floats]
    ) -> Floats:
        """Summarise each run's distribution, on the mixture's scale, from equally likely values."""
        codes, (scores, noise_scores) = as_codes(self.space, runs), self._scores
        flags, step = np.broadcast_to(noisy, len(runs)), _CHUNK_CELLS // len(scores)
        found = np.empty((len(runs), *summary(np.zeros((1, 1))).shape[1:]))
        for rows, errors in ((~flags, noise_scores[:0]), (flags, noise_scores)):
            for part in np.array_split(np.flatnonzero(rows), len(runs) // step + 1):
                if part.size:
                    found[part] = summary(self._mixture.quantiles(codes[part], scores, errors))
        return found
