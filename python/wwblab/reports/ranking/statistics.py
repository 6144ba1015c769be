"""The statistics of a leaderboard, on plain arrays."""

import math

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
        self._sums, self._counts = np.zeros((2, min(n_sources, MAX_GROUPS), n_families))

    @classmethod
    def of(cls, values: pd.Series, sources: pd.Series, families: pd.Series) -> "Totals":
        """Sum one value a task, whatever the sources and families are called."""
        source, family = (pd.factorize(names, sort=True)[0] for names in (sources, families))
        totals = cls(source.max(initial=0) + 1, family.max(initial=0) + 1)
        totals.add(values.to_numpy(float), source, family)
        return totals

    def add(self, values: Floats, sources: Codes, families: Codes) -> None:
        """Count one value a task. NaN stands for no value."""
        known = ~np.isnan(values)
        cells = np.ravel_multi_index((sources % MAX_GROUPS, families), self._sums.shape)[known]
        np.add.at(self._sums.reshape(-1), cells, values[known])
        np.add.at(self._counts.reshape(-1), cells, 1.0)

    def mean(self) -> float:
        """Return the family-macro mean."""
        return float(self._weighted(np.ones(len(self._sums)))) if self._counts.any() else math.nan

    def interval(self, rng: int, seed_reach: float = 0.0) -> tuple[float, float]:
        """Return the 95% percentile interval of `mean` over sources drawn with replacement.

        Sources are not drawn within families: on a track with one source a family, that would
        claim an interval of no width. ``seed_reach`` is half the interval over seeds, which is
        independent of the sources, and so adds to each side in squares.
        """
        present = np.flatnonzero(self._counts.any(axis=1))
        if len(present) < 2 or math.isnan(seed_reach):
            return math.nan, math.nan

        def statistic(drawn: Codes, axis: int) -> Floats:
            weights = np.zeros((len(drawn), len(self._sums)))
            np.add.at(weights, (np.arange(len(drawn))[:, None], drawn), 1.0)
            return self._weighted(weights)

        found = stats.bootstrap(
            (present,), statistic, n_resamples=RESAMPLES, batch=250, method="percentile", rng=rng
        )
        low, high = map(float, found.confidence_interval)
        if not seed_reach:
            return low, high
        mean = self.mean()
        return mean - math.hypot(mean - low, seed_reach), mean + math.hypot(high - mean, seed_reach)

    def _weighted(self, weights: Floats) -> Floats:
        """Return the mean, over the families that were drawn, of their tasks' mean."""
        counts = weights @ self._counts
        means = weights @ self._sums / np.maximum(counts, 1)
        return means.sum(axis=-1) / np.count_nonzero(counts, axis=-1)


def cvar(scores: Floats) -> float:
    """Return the mean of the lowest fifth of the scores, rounded up to whole attempts."""
    count = math.ceil(len(scores) / 5)
    return float(np.partition(scores, count - 1)[:count].mean())


def normalised(scores: Floats, worst: Floats, best_control: Floats) -> Floats:
    """Place scores on a log-error scale, 0 at ``worst`` and 1 at ``best_control``.

    A task on which the best control is also the worst has no scale, and gives NaN.
    """

    def nines(score: Floats) -> Floats:
        return -np.log10(np.maximum(1 - score, 1e-6))

    span = nines(best_control) - nines(worst)
    return (nines(scores) - nines(worst)) / np.where(span > DRAW, span, np.nan)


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


def without_each_source(values: pd.Series, sources: pd.Series, families: pd.Series) -> pd.Series:
    """Return, by source, the family-macro mean of all the other sources' tasks."""
    by_family = values.groupby(families)
    total, count = by_family.transform("sum"), by_family.transform("size")
    by_cell = values.groupby([sources, families])
    own, share = by_cell.transform("sum"), by_cell.transform("size")
    # Each task carries its share of what its source's absence does to its family.
    change = (((total - own) / (count - share).clip(lower=1)) - total / count) / share
    lost = ((count == share) / share).groupby(sources).sum().round()
    means = by_family.mean()
    return (means.sum() + change.groupby(sources).sum()) / (len(means) - lost).replace(0, np.nan)
