"""How far a mean would move under other seeds.

One seed gives a random design the same purchases on every table, so that variation does not average
out over tables, and a bootstrap over sources cannot see it. Noise, and an agent's repeats, are
drawn anew for each table, so that bootstrap already has them. Yet noise shows in the means of a
seeded method's seeds, and cancels from a difference only if the other's seeds are paired with them.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import SyntheticSuite
from wwblab.reports.ranking.replay import built_in, buys_at_random, cost_of, method_of, replay
from wwblab.sweeps import family_macro

# With fewer seeds than this, a built-in method is swept under more, to learn their variance.
ENOUGH_SEEDS = 5
MIN_TABLES, MAX_TABLES, MAX_SEEDS, MAX_CELLS = 8, 4096, 256, 2**20
MIN_REPLAYED, MAX_REPLAYED = 8, 40
# By its method's declared cost: what a replay aims to take, and the most that the smallest may.
REPLAY_SECONDS, MAX_REPLAY_SECONDS = 1.0, 15.0
# Where the variation between seeds comes from, the most certain first.
BASES = ("none", "swept", "replayed", "unknown")

_ADVICE = f"Sweep it with --seeds {ENOUGH_SEEDS} or more"
_REPLAYED = (
    "it was swept with too few seeds to show the variation between them, so the report played more "
    f"to widen its intervals. They are in no mean. {_ADVICE} for narrower ones"
)
_NO_INTERVAL = (
    "it buys at random, has one seed and cannot be played again here, so it has no interval: "
    f"another seed would move every table at once. {_ADVICE}"
)
_ONE_SEED = (
    "it has one seed and cannot be played again here. If it draws random numbers, its intervals "
    f"leave out the variation between seeds, and are too narrow. {_ADVICE}"
)


class SeedVariation(NamedTuple):
    """An entrant's scores, with a column for each seed and a row for each of some tables."""

    basis: str
    averaged: int = 1
    """How many seeds the entrant's own mean is over."""
    own: pd.DataFrame = pd.DataFrame()
    replayed: pd.DataFrame | None = None
    has_interval: bool = True


def seed_variation(entrant: Entrant, notes: Notes) -> SeedVariation:
    """Take the variation from an entrant's own seeds or, if they are few, from a replay."""
    identity, terms = entrant.identity, entrant.terms
    seeded = identity.seeded or terms.goal != "effects"  # A search draws candidates.
    if terms.measure.is_time or not (seeded or terms.noise):
        return SeedVariation("none", has_interval=not terms.measure.is_time)
    own, seeds = _by_seed(entrant), int(entrant.by_table(np.add, 1.0).min())
    again = _replayed(entrant) if seeds < ENOUGH_SEEDS else None
    if not seeded or (again is None and seeds > 1):
        return SeedVariation("swept" if seeded else "none", seeds, own, again)
    if again is not None:
        if entrant.kind == "method":
            notes.add("played", entrant.contestant, _REPLAYED)
        return SeedVariation("replayed", seeds, own, again)
    is_random = buys_at_random(built_in(identity.design, "gp"))
    notes.add("one seed", entrant.contestant, _NO_INTERVAL if is_random else _ONE_SEED)
    return SeedVariation("unknown", has_interval=not is_random)


def seed_half_width(among: np.ndarray, *variations: SeedVariation) -> float:
    """Return half the 95% interval, over seeds, of one mean or of the difference between two."""
    if not all(variation.has_interval for variation in variations):
        return math.nan

    def means(scores: pd.DataFrame) -> pd.Series:
        kept = among[scores.index.get_level_values("task")]
        return family_macro(scores[kept] if kept.any() else scores, scores.columns)

    # Each term is the means under some seeds, and the share of their variance that counts.
    ordered = sorted(variations, key=lambda variation: variation.averaged)
    widest = [v.own if v.replayed is None else v.replayed for v in ordered]
    pairs = zip(widest, ordered, strict=True)
    terms = [(means(x), 1 / v.averaged) for x, v in pairs if v.basis != "none" and x.shape[1] > 1]
    alike = widest if all(v.replayed is not None for v in ordered) else [v.own for v in ordered]
    if terms and len(alike) == 2 and min(frame.shape[1] for frame in alike) > 1:
        # Over the seeds that both met, the variation that they share cancels.
        (a, b), (fewer, more) = map(means, alike), (v.averaged for v in ordered)
        terms = [((a - b).dropna(), 1 / more), (a, 1 / fewer - 1 / more)]
    return math.hypot(*(stats.t.ppf(0.975, len(x) - 1) * x.std() * w**0.5 for x, w in terms))


def _by_seed(entrant: Entrant) -> pd.DataFrame:
    rows = entrant.on(_evenly_spaced(entrant, MAX_TABLES)).rows
    scores = rows[rows["repeat"] < MAX_SEEDS].pivot(index="table", columns="repeat", values="score")
    families = entrant.suite.tables["family"].array.codes[scores.index]
    index = pd.MultiIndex.from_arrays([scores.index, families], names=["task", "family"])
    return scores.set_axis(index).dropna(axis=1)


def _replayed(entrant: Entrant) -> pd.DataFrame | None:
    count = len(entrant.tasks)
    seconds = cost_of(method_of(entrant), entrant) * max(entrant.rows["credits"].max(), 1)
    if seconds * MIN_REPLAYED * min(count, MIN_TABLES) > MAX_REPLAY_SECONDS:
        return None
    episodes = int(REPLAY_SECONDS / seconds)
    seeds = int(np.clip(episodes // count, MIN_REPLAYED, MAX_REPLAYED))
    most = int(np.clip(episodes // seeds, MIN_TABLES, MAX_TABLES))
    tables = _evenly_spaced(entrant, most)
    if isinstance(entrant.suite, SyntheticSuite):  # A sweep of those starts at the first.
        first = range(np.clip(MAX_CELLS // entrant.tasks["cells"].iloc[0], 1, min(most, count)))
        tables = entrant.covered & entrant.suite.flags(first)
    again = replay(entrant, tables, seeds) if tables.any() else None
    return _by_seed(again) if again else None


def _evenly_spaced(entrant: Entrant, most: int) -> np.ndarray:
    return entrant.suite.flags(entrant.tasks.index[:: math.ceil(len(entrant.tasks) / most)])
