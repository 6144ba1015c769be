"""The statistics of a leaderboard. Each row of ``tasks`` has a score, a source and a family."""

import math

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from scipy.sparse import csgraph

from wwblab.sweeps.means import macro_mean

# Scores this close are equal: backends differ in the last digits.
DRAW = 1e-9
RESAMPLES = 2000
# Past this many sources, the bootstrap draws whole groups of them, so that its cost stays fixed.
MAX_GROUPS = 1000


def _totals(tasks: pd.DataFrame, most: float = MAX_GROUPS) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sum and count the known scores, with a row for each family and a column for each source."""
    family, source = (pd.Categorical(tasks[name]).codes for name in ("family", "source"))
    shape = int(family.max()) + 1, int(min(int(source.max()) + 1, most))
    cells = np.ravel_multi_index((family, source), shape, mode="wrap")
    scores = tasks["score"].to_numpy()
    cells[np.isnan(scores)] = size = math.prod(shape)  # into a last cell, which is dropped
    sums, counts = (np.bincount(cells, w, size + 1)[:-1].reshape(shape) for w in (scores, None))
    present = counts.any(axis=0)
    return pd.DataFrame(sums[:, present]), pd.DataFrame(counts[:, present])


def mean(tasks: pd.DataFrame) -> float:
    """Return the family-macro mean."""
    return float(macro_mean(*(total.sum(axis=1) for total in _totals(tasks))))


def estimate(tasks: pd.DataFrame, rng: int, of_seeds: float = 0.0) -> tuple[float, float, float]:
    """Return `mean`, and its 95% percentile interval over sources drawn with replacement.

    Sources are not drawn within families: on a track with one source a family, that would claim an
    interval of no width. Seeds vary independently of the sources, so ``of_seeds``, half the width
    of their interval, adds to each side in squares.
    """
    sums, counts = _totals(tasks)
    centre, sources = float(macro_mean(sums.sum(axis=1), counts.sum(axis=1))), sums.shape[1]
    if sources < 2 or math.isnan(of_seeds):
        return centre, math.nan, math.nan

    def statistic(drawn: np.ndarray, axis: int) -> np.ndarray:
        weights = np.zeros((sources, len(drawn)))
        np.add.at(weights, (drawn, np.arange(len(drawn))[:, None]), 1.0)
        return macro_mean(sums @ weights, counts @ weights).to_numpy()

    options = {"n_resamples": RESAMPLES, "batch": 500, "method": "percentile", "rng": rng}
    ends = stats.bootstrap([np.arange(sources)], statistic, **options).confidence_interval
    below, above = (math.hypot(end - centre, of_seeds) for end in ends)
    return centre, centre - below, centre + above


def without_each_source(tasks: pd.DataFrame) -> np.ndarray:
    """Return, for each source in sorted order, the family-macro mean of all the others' tasks."""
    others = (total.rsub(total.sum(axis=1), axis=0) for total in _totals(tasks, math.inf))
    return macro_mean(*others).to_numpy()


def cvar(scores: np.ndarray) -> float:
    """Return the mean of the lowest fifth of the scores, rounded up to whole attempts."""
    count = math.ceil(len(scores) / 5)
    return float(np.partition(scores, count - 1)[:count].mean())


def normalised(scores: np.ndarray, worst: np.ndarray, best_control: np.ndarray) -> np.ndarray:
    """Place scores on a log-error scale, 0 at ``worst`` and 1 at ``best_control``.

    A task on which the best control is also the worst has no scale, and gives NaN.
    """
    own, low, high = (-np.log10(np.maximum(1 - x, 1e-6)) for x in (scores, worst, best_control))
    return (own - low) / np.where(high - low > DRAW, high - low, np.nan)


def ranks(scores: np.ndarray) -> np.ndarray:
    """Rank from the highest score down. Equal scores share the better rank."""
    return 1 + np.count_nonzero(scores > scores[:, None] + DRAW, axis=1)


def wins(scores: np.ndarray) -> np.ndarray:
    """Count each contestant's wins over each other one, draws as halves.

    Shapes: ``(contestants, tasks)`` to ``(contestants, contestants)``.
    """
    ahead = np.array([np.count_nonzero(own > scores + DRAW, axis=1) for own in scores])
    counts = (scores.shape[1] + ahead - ahead.T) / 2
    np.fill_diagonal(counts, 0)
    return counts


def elo(won: np.ndarray) -> np.ndarray:
    """Return Bradley-Terry skills on the Elo scale, with a mean of 1000.

    The likelihood has a maximum only if no group of contestants is unbeaten by the rest. Where one
    is, every pair is given one more game, a draw.
    """
    if csgraph.connected_components(won > 0, connection="strong")[0] > 1:
        won = won + (1 - np.eye(len(won))) / 2
    games = won + won.T

    def surplus(skills: np.ndarray) -> np.ndarray:
        expected = (games * special.expit(skills[:, None] - skills)).sum(axis=1)
        # The surpluses sum to 0 whatever the skills, so the last term only fixes their mean.
        return (expected - won.sum(axis=1)) / max(games.max(), 1) + skills.mean()

    skills = optimize.root(surplus, np.zeros(len(won)), tol=1e-12).x
    return 1000 + 400 / math.log(10) * (skills - skills.mean())


def wilcoxon(differences: np.ndarray) -> float:
    """Return the two-sided p-value of the signed-rank test, which sets draws aside."""
    decided = differences[np.abs(differences) > DRAW]
    # Rounding lets differences that are equal in all but their last digits share a rank.
    return float(stats.wilcoxon(decided.round(12)).pvalue) if len(decided) else 1.0
