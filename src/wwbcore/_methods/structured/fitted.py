"""The structured model, fitted: what it says of any runs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends import backend
from wwbcore._checks import Flags, Floats, Runs
from wwbcore._methods.protocols import Fitted
from wwbcore._methods.structured.observations import CodedEvidence, as_codes
from wwbcore._methods.structured.panels import sampled_panel, whole_panel
from wwbcore._methods.structured.priors import normal_scores
from wwbcore._methods.structured.settings import GROUP, StructuredSettings
from wwbcore._space.runs import among, first_of_each
from wwbcore._space.space import Space

# With few measurements the model is too sure of itself on real tables, so its variances are raised
# by this many parts in the degrees of freedom.
DOUBT = 8
_POINTS = 1024  # a run's distribution is taken at about this many equally likely values
_CHUNK_CELLS = 2**22  # bounds the work space
# Relevance and rules are read from every cell of a space up to this size, and else from a sample.
_PROBED_CELLS = 2048
_RELEVANCE_DRAWS = 256


class StructuredFit(Fitted):
    """Particles conditioned on the observations. Its methods may be called from any thread."""

    def __init__(
        self,
        space: Space,
        settings: StructuredSettings,
        seen: CodedEvidence,
        particles: NDArray[np.uint32],
        seed: int,
    ) -> None:
        self.space, self._settings, self._seen = space, settings, seen
        self._particles, self._seed = particles, seed
        self._freedom = max(len(seen.table) - 1 + seen.table[:, 2].sum(), 1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_mixture"}

    @property
    def parameters(self) -> dict[str, Any]:
        return {"noise": self.noise, "relevance": self.relevance.tolist()}

    @cached_property
    def noise(self) -> float:
        return float(np.median(self._mixture.noises())) * abs(self.range)

    @property
    def origin(self) -> float:
        """The value that the model's own scale counts as 0."""
        return float(self._mixture.origin)

    @property
    def range(self) -> float:
        """What one unit of that scale is worth. It may be negative, or 0 if all values agree."""
        return float(self._mixture.range)

    def predict(self, runs: Runs) -> Floats:
        return self._mixture.predict(self._codes(runs))

    def std(self, runs: Runs, noisy: bool = False) -> Floats:
        flags = self.unexplained(runs) | noisy
        return self._summarise(runs, flags, lambda points: points.std(axis=1)) * abs(self.range)

    def interval(
        self, runs: Runs, level: float, noisy: Flags | bool = False
    ) -> tuple[Floats, Floats]:
        shares = [(1 - level) / 2, (1 + level) / 2]
        ends = self._summarise(runs, noisy, lambda points: quantiles(points, shares).T)
        ends = np.column_stack([self.origin + self.range * ends, self.predict(runs)])
        return ends.min(axis=1), ends.max(axis=1)

    def draws(self, runs: Runs, count: int) -> Floats:
        draws = self.scaled_draws(runs, count).astype(float, order="C")
        draws *= self.range
        draws += self.origin
        return draws

    def held_out(self) -> Floats:
        return self.origin + self.range * np.median(self._mixture.held_out(), axis=1).astype(float)

    def scaled_draws(
        self, runs: Runs, count: int, noisy: Flags | bool = False
    ) -> NDArray[np.float32]:
        """Draw on the model's own scale. Draw i is the same function in every call."""
        padded = -(-count // GROUP) * GROUP
        stretches = self._stretches(
            np.random.default_rng(self._seed).chisquare(self._freedom, padded)
        )
        flags = np.broadcast_to(noisy, len(runs)).astype(np.uint8)
        drawn = self._mixture.draws(self._codes(runs), flags, stretches, self._seed)
        return drawn.T[:count]

    def scaled_points(self, runs: Runs, scores: Floats) -> NDArray[np.float32]:
        """Return noise-free values at standard scores, which the particles take in turn."""
        return self._mixture.quantiles(
            self._codes(runs), scores.astype(np.float32), np.empty(0, np.float32)
        )

    def unexplained(self, runs: Runs) -> Flags:
        """Say where noise counts as doubt: without repeats, it may be an unmeasured run's own."""
        codes, table = self._seen.codes.astype(np.int64), self._seen.table
        if len(first_of_each(codes)) < len(codes) or table[:, 2].any():
            return np.zeros(len(runs), bool)
        return ~among(self.space.canonical(runs), codes)

    @cached_property
    def relevance(self) -> Floats:
        """Each factor's share of all absolute conditional effects; zeros if all values agree."""
        space, random = self.space, np.random.default_rng(self._seed)
        if self.range == 0:
            return np.zeros(space.n_factors)
        if space.size <= _PROBED_CELLS:
            panel = whole_panel(space, random)
        else:
            panel = sampled_panel(space, max(_PROBED_CELLS // 4, 16 * space.n_factors), random)
        draws = self.scaled_draws(panel.runs, _RELEVANCE_DRAWS)
        effects = abs(draws[:, panel.edges[:, 1]] - draws[:, panel.edges[:, 0]])
        sizes = np.array(
            [
                effects[:, panel.factors == f].mean(axis=1, dtype=float)
                for f in range(space.n_factors)
            ]
        )
        totals = sizes.sum(axis=0)
        return np.divide(sizes, totals, out=sizes, where=totals > 0).mean(axis=1)

    @cached_property
    def rule_probabilities(self) -> Floats:
        """As ``[factor, guard, level]``: that the factor acts, but never at that guard's level."""
        space, random = self.space, np.random.default_rng(self._seed)
        if space.size <= _PROBED_CELLS:
            runs = space.at(np.arange(space.size))
        else:
            runs = random.integers(space.levels, size=(_PROBED_CELLS, space.n_factors))
        having = runs[:, :, None] == np.arange(max(space.levels))
        columns = having.reshape(len(runs), -1).T.astype(np.float32)
        keys = self._mixture.keys(self._codes(runs))
        chances = np.zeros((space.n_factors, *having.shape[1:]))
        for factor, count in enumerate(space.levels):
            changed = runs.copy()
            changed[:, factor] = (runs[:, factor] + 1) % count
            acts = self._mixture.keys(self._codes(changed)) != keys
            never = (columns @ acts.astype(np.float32) == 0) & acts.any(axis=0)
            chances[factor] = never.mean(axis=1).reshape(having.shape[1:])
            chances[factor, factor] = 0
        return np.where(having.any(axis=0), chances, 0)

    @cached_property
    def _mixture(self) -> Any:
        return backend().StructuredMixture(self._settings, *self._seen, self._particles)

    def _codes(self, runs: Runs) -> NDArray[np.uint8]:
        return as_codes(self.space.canonical(runs) if self.space.rules else runs)

    def _stretches(self, chi_squares: Floats) -> NDArray[np.float32]:
        """Turn draws of chi squared into multiples of the estimated amplitude."""
        return np.sqrt((self._freedom + DOUBT) / chi_squares).astype(np.float32)

    @cached_property
    def _scores(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Student's scores for the process and for plain noise, spread over the particles."""
        particles, random = len(self._particles) * GROUP, np.random.default_rng(0)
        each = -(-_POINTS // particles)
        normal = _normal_scores(each * particles)
        stretches = self._stretches(random.chisquare(self._freedom, len(normal)))
        strata = random.permuted(normal.reshape(each, particles), axis=1).ravel()
        scores = np.array([strata, random.permutation(normal)], np.float32) * stretches
        return scores[0], scores[1]

    def _summarise(
        self, runs: Runs, noisy: Flags | bool, summary: Callable[[Floats], Floats]
    ) -> Floats:
        """Summarise each run's distribution, on the model's scale, from equally likely values."""
        codes, (scores, noise_scores) = self._codes(runs), self._scores
        flags, step = np.broadcast_to(noisy, len(runs)), _CHUNK_CELLS // len(scores)
        found = np.empty((len(runs), *summary(np.zeros((1, 1))).shape[1:]))
        for rows, errors in ((~flags, noise_scores[:0]), (flags, noise_scores)):
            for part in np.array_split(np.flatnonzero(rows), len(runs) // step + 1):
                if part.size:
                    found[part] = summary(self._mixture.quantiles(codes[part], scores, errors))
        return found


def quantiles(values: NDArray[Any], shares: list[float]) -> Floats:
    """Return quantiles along the last axis, which become the first. Sorting beats selecting."""
    ordered, count = np.sort(values), values.shape[-1]
    places = np.clip(np.array(shares) * count - 0.5, 0, count - 1)
    below, above = ordered[..., places.astype(int)], ordered[..., np.ceil(places).astype(int)]
    return np.moveaxis(below + (above - below) * (places % 1), -1, 0)


_normal_scores = cache(normal_scores)
