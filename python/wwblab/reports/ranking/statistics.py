"""The statistics of a leaderboard, on plain arrays."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from scipy.sparse import csgraph

from wwblab.reports._arrays import Codes, Floats

# Scores this close are equal: backends differ in the last digits.
DRAW = 1e-9
RESAMPLES = 2000
# Past this many sources, the bootstrap draws whole groups of them, so that its cost stays fixed.
MAX_GROUPS = 1000


class Totals:
    """Per-task values summed by source and family: all that a mean and its interval need."""

    def __init__(self, n_sources: int, n_families: int) -> None:
        self.sums, self.counts = np.zeros((2, n_sources, n_families))

    @classmethod
    def of(cls, values: Any, sources: Any, families: Any, most: float = MAX_GROUPS) -> "Totals":
        """Sum one value a task in at ``most`` so many groups, whatever the sources are called."""
        source, family = (pd.factorize(names, sort=True)[0] for names in (sources, families))
        totals = cls(int(min(source.max(initial=0) + 1, most)), family.max(initial=0) + 1)
        totals.add(np.asarray(values, float), source, family)
        return totals

    def add(self, values: Floats, sources: Codes, families: Codes) -> None:
        """Count one value a task. NaN stands for no value."""
        known = ~np.isnan(values)
        cells = np.ravel_multi_index((sources % len(self.sums), families), self.sums.shape)[known]
        np.add.at(self.sums.reshape(-1), cells, values[known])
        np.add.at(self.counts.reshape(-1), cells, 1.0)

    def mean(self) -> float:
        """Return the family-macro mean."""
        return float(_macro_mean(self.sums.sum(axis=0), self.counts.sum(axis=0)))

    def interval(self, rng: int, seed_half_width: float = 0.0) -> tuple[float, float]:
        """Return the 95% percentile interval of `mean` over sources drawn with replacement.

        Sources are not drawn within families: on a track with one source a family, that would
        claim an interval of no width. Seeds vary independently of the sources, so
        ``seed_half_width`` adds to each side in squares.
        """
        present = np.flatnonzero(self.counts.any(axis=1))
        if len(present) < 2 or math.isnan(seed_half_width):
            return math.nan, math.nan

        def statistic(drawn: Codes, axis: int) -> Floats:
            weights = np.zeros((len(drawn), len(self.sums)))
            np.add.at(weights, (np.arange(len(drawn))[:, None], drawn), 1.0)
            return _macro_mean(weights @ self.sums, weights @ self.counts)

        found = stats.bootstrap(
            (present,), statistic, n_resamples=RESAMPLES, batch=250, method="percentile", rng=rng
        )
        low, high = map(float, found.confidence_interval)
        if not seed_half_width:
            return low, high
        mean = self.mean()
        below, above = (math.hypot(end - mean, seed_half_width) for end in (low, high))
        return mean - below, mean + above


def _macro_mean(sums: Floats, counts: Floats) -> Floats:
    """Average equally the families, along the last axis, that have tasks."""
    with np.errstate(invalid="ignore"):
        return (sums / np.maximum(counts, 1)).sum(axis=-1) / np.count_nonzero(counts, axis=-1)


def cvar(scores: Floats) -> float:
    """Return the mean of the lowest fifth of the scores, rounded up to whole attempts."""
    count = math.ceil(len(scores) / 5)
    return float(np.partition(scores, count - 1)[:count].mean())


def normalised(scores: Floats, worst: Floats, best_control: Floats) -> Floats:
    """Place scores on a log-error scale, 0 at ``worst`` and 1 at ``best_control``.

    A task on which the best control is also the worst has no scale, and gives NaN.
    """

    def log_error(score: Floats) -> Floats:
        return -np.log10(np.maximum(1 - score, 1e-6))

    span = log_error(best_control) - log_error(worst)
    return (log_error(scores) - log_error(worst)) / np.where(span > DRAW, span, np.nan)


def wins(scores: Floats) -> Floats:
    """Count each contestant's wins over each other one, draws as halves.

    Shapes: ``(contestants, tasks)`` to ``(contestants, contestants)``.
    """
    ahead = np.array([np.count_nonzero(own > scores + DRAW, axis=1) for own in scores])
    counts = (scores.shape[1] + ahead - ahead.T) / 2
    np.fill_diagonal(counts, 0)
    return counts


def elo(won: Floats) -> Floats:
    """Return Bradley-Terry skills on the Elo scale, with a mean of 1000.

    The likelihood has a maximum only if no group of contestants is unbeaten by the rest. Where one
    is, every pair is given one more game, a draw.
    """
    if csgraph.connected_components(won > 0, connection="strong")[0] > 1:
        won = won + (1 - np.eye(len(won))) / 2
    games = won + won.T

    def surplus(skills: Floats) -> Floats:
        expected = (games * special.expit(skills[:, None] - skills)).sum(axis=1)
        # The surpluses sum to 0 whatever the skills, so the last term only fixes their mean.
        return (expected - won.sum(axis=1)) / max(games.max(), 1) + skills.mean()

    skills = optimize.root(surplus, np.zeros(len(won)), tol=1e-12).x
    return 1000 + 400 / math.log(10) * (skills - skills.mean())


def wilcoxon(differences: Floats) -> float:
    """Return the two-sided p-value of the signed-rank test, which sets draws aside."""
    decided = differences[np.abs(differences) > DRAW]
    # Rounding lets differences that are equal in all but their last digits share a rank.
    return float(stats.wilcoxon(decided.round(12)).pvalue) if len(decided) else 1.0


def without_each_source(values: Any, sources: Any, families: Any) -> Floats:
    """Return, for each source in sorted order, the family-macro mean of all the others' tasks."""
    own = Totals.of(values, sources, families, most=math.inf)
    return _macro_mean(own.sums.sum(axis=0) - own.sums, own.counts.sum(axis=0) - own.counts)
