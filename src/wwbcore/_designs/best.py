"""The search for the best value, by expected improvement under any fit's draws."""

from __future__ import annotations

import numpy as np

from wwbcore._checks import Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._space.runs import first_of_each
from wwbcore._space.space import Space

_OPENING = 7  # a search learns the effects until it has this many values
_SAMPLED, _PERTURBED, _LEADERS, _MOVED = 512, 256, 4, 4
_EXPLORING_EVERY, _EXPLORING_RUNS = 3, 4  # the latter for each factor
_SCREENING_DRAWS, _SHORTLIST, _DRAWS = 32, 64, 256
_DIM = 0.2  # on a plateau, runs with less than this share of the best hope come last
_SPREAD, _BINS = 8, 5
_BLUR = 0.04  # as a share of the distance from the best value to the median
_HOPELESS = 0.5  # as a share of the best chance of being feasible
_TIES = 3  # after about so many more ties with the best value, purchases turn random
_CAUTION = 2  # the power of the chance of being feasible, since a failure teaches nothing else


def is_searching(evidence: Evidence) -> bool:
    """Tell whether the goal is the best value, and there are enough values to guide a search."""
    values = evidence.values
    if evidence.goal == "effects" or len(values) < 2:
        return False
    best = values.max() if evidence.goal == "max" else values.min()
    return len(values) >= _OPENING or int(np.count_nonzero(values == best)) >= 2


def most_promising(fit: Fit, evidence: Evidence, count: int) -> Runs:
    """Pick runs in turn, each with the highest expected root of its gain on those before it.

    The gain itself would let a few extreme draws send the search to far corners. A gain counts
    only as far as the run is likely to be feasible.
    """
    space, random, gains = evidence.space, evidence.rng, _Gains(fit, evidence)
    if gains.on_plateau():
        return gains.unexplored(count)
    leaders = evidence.runs[np.lexsort((-gains.measured, ~evidence.feasible))[:_LEADERS]]
    if count == 1 and _stays_near(evidence):
        runs = evidence.sample(1)  # in case nothing near can be bought
    else:
        runs = np.vstack([evidence.sample(max(count, _SAMPLED)), space._neighbours(leaders)])
    # A sample cannot cover a range, so there it looks again around the best candidates.
    for _ in range(1 if space._has_levels else 2):
        runs = np.vstack([runs, _perturbed(space, leaders, random)])
        runs = gains.shortlist(evidence.purchasable(evidence._holding(runs)), _SHORTLIST * count)
        if not len(leaders := runs):
            break
    return runs[gains.picks(runs, count)]


def _stays_near(evidence: Evidence) -> bool:
    """A model is least sure at the ends of ranges, and would go on spending most runs there."""
    late = len(evidence.values) >= _EXPLORING_RUNS * evidence.n_factors
    turn = len(evidence.taken_runs) % _EXPLORING_EVERY
    return late and turn > 0 and not evidence.space._has_levels


class _Gains:
    """Draws of what runs would gain on the best feasible value, and on the pending runs."""

    def __init__(self, fit: Fit, evidence: Evidence) -> None:
        self._fit, self._evidence = fit, evidence
        self._sign = 1 if evidence.goal == "max" else -1
        self.measured = self._sign * evidence.values
        feasible = self.measured[evidence.feasible]
        self._best = feasible.max() if len(feasible) else self.measured.min()
        distances = np.unique(abs(self.measured - self._best))
        self._unit = distances[len(distances) // 2] or 1.0

    def on_plateau(self) -> bool:
        """Say yes if a third of the runs share the best value, and at times if fewer do.

        A model takes ties for certainty, though a better region may lie anywhere among them.
        """
        evidence = self._evidence
        tied = evidence.runs[(self.measured == self._best) & evidence.feasible]
        ties = len(first_of_each(tied))
        if not np.ptp(self.measured) or ties >= max(2, len(self.measured) / 3):
            return True
        return evidence.rng.random() < (ties - 1) ** 2 / (ties**2 + _TIES**2) if ties else False

    def unexplored(self, count: int) -> Runs:
        """Return random runs, first those that may be as good as the best."""
        runs = self._evidence.rng.permutation(self._evidence.sample(max(count, _SHORTLIST)))
        if not len(runs):
            return runs
        draws, chances, to_beat = self._draws(runs, _SCREENING_DRAWS)
        hopes = np.mean(draws > to_beat[:, None] - _BLUR, axis=0) * chances
        runs = runs[np.argsort(hopes < _DIM * hopes.max(), kind="stable")[: _SPREAD * count]]
        # Of a few random runs, those that share least with the others cover the most new ground.
        evidence, shared = self._evidence, np.zeros((len(runs), len(self._evidence.taken_runs)))
        for factor, ours, theirs in zip(
            evidence.space.factors, runs.T, evidence.taken_runs.T, strict=True
        ):
            bins = min(factor.size, _BINS)
            left, right = (
                np.minimum(factor.places(x) * bins // 1, bins - 1) for x in (ours, theirs)
            )
            shared += (left[:, None] == right if factor.ordered else ours[:, None] == theirs) * bins
        return runs[np.argsort((shared**3).sum(axis=1), kind="stable")[:count]]

    def shortlist(self, runs: Runs, count: int) -> Runs:
        """Keep the best ``count`` runs by a few draws, the best first."""
        if len(runs) < 2:
            return runs
        draws, chances, to_beat = self._draws(runs, _SCREENING_DRAWS)
        # Few draws beat the best value, so a run counts by how near its best draws come.
        near = np.sort(draws - to_beat[:, None], axis=0)[-_SCREENING_DRAWS // 8 :].mean(axis=0)
        scores = np.where(near > 0, np.sqrt(abs(near)) * chances**_CAUTION, near)
        return runs[np.lexsort((-scores, chances < _HOPELESS * chances.max()))[:count]]

    def picks(self, runs: Runs, count: int) -> list[int]:
        """Return the positions of the best runs to make together."""
        draws, chances, to_beat = self._draws(runs, _DRAWS)
        chosen: list[int] = []
        for _ in range(min(count, len(runs))):
            gains = np.sqrt(np.maximum(draws - to_beat[:, None], 0)).mean(axis=0)
            gains *= chances**_CAUTION * (chances >= _HOPELESS * chances.max())
            gains[chosen] = -1
            chosen.append(pick := int(gains.argmax()))
            to_beat = self._raised(to_beat, draws[:, pick], chances[pick])
        return chosen

    def _draws(self, runs: Runs, count: int) -> tuple[Floats, Floats, Floats]:
        """Return ``(count, runs)`` draws, each run's chance of being feasible, and what to beat."""
        evidence, size = self._evidence, len(runs)
        runs = np.vstack([evidence.space._canonical(runs), evidence.pending_runs])
        chances = np.ones(len(runs)) if evidence.feasibility is None else evidence.feasibility(runs)
        draws = (self._sign * self._fit._noisy_draws(runs, count, True) - self._best) / self._unit
        # Blurring the best value keeps runs ranked where the model expects none to beat it.
        to_beat = evidence.rng.normal(0, _BLUR, count)
        for pending in range(size, len(runs)):
            to_beat = self._raised(to_beat, draws[:, pending], chances[pending])
        return draws[:, :size], chances[:size], to_beat

    def _raised(self, to_beat: Floats, draws: Floats, chance: float) -> Floats:
        feasible = self._evidence.rng.random(len(draws)) < chance
        return np.where(feasible, np.maximum(to_beat, draws), to_beat)


def _perturbed(space: Space, leaders: Runs, random: np.random.Generator) -> Runs:
    """Change a few factors of the best runs at once, each to an entry nearby."""
    starts = leaders[np.minimum(random.geometric(0.4, _PERTURBED), len(leaders)) - 1]
    moved = np.column_stack([f.nearby(starts[:, i], random) for i, f in enumerate(space.factors)])
    return np.where(random.random(starts.shape) < _MOVED / space.n_factors, moved, starts)
