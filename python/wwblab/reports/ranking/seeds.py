"""How far a mean would move under other seeds.

One seed gives a random design the same purchases on every table, so that variation does not average
out over tables, and a bootstrap over sources cannot see it. Noise, and an agent's repeats, are
drawn anew for each table, so that bootstrap already has them. Yet noise shows in the means of a
seeded method's seeds, and cancels from a difference only if the other's seeds are paired with them.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats

from wwblab.reports._arrays import Codes, Flags
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import SyntheticSuite
from wwblab.reports.ranking.replay import buys_at_random, cost_of, method_of, replay
from wwblab.sweeps import family_macro

# With fewer seeds than this, a built-in method is swept under more, to learn their variance.
ENOUGH_SEEDS = 5
MIN_TABLES, MAX_TABLES, MAX_SEEDS, MAX_CELLS = 8, 4096, 256, 2**20
MIN_REPLAYED, MAX_REPLAYED = 8, 40
# About how long one entrant's replay may take, by the cost that its method declares.
REPLAY_SECONDS = 1.0
# A method whose smallest replay would take longer than this is not played again.
MAX_REPLAY_SECONDS = 15.0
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


@dataclass(frozen=True, eq=False)
class SeedVariation:
    """What is known of an entrant's score under different seeds."""

    basis: str
    averaged: int = 1
    """How many seeds the entrant's own mean is over."""
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A column for each seed. Its rows, by task and family, may be a sample of the entrant's."""
    has_interval: bool = True
    own: pd.DataFrame | None = None
    """Where the scores are those of a replay, the same of the entrant's own seeds."""


def seed_variation(entrant: Entrant, notes: Notes) -> SeedVariation:
    """Take the variation from an entrant's own seeds or, if they are few, from a replay."""
    searches = entrant.terms.goal != "effects"  # and so draws its candidates
    seeded = entrant.identity and (entrant.identity.seeded or searches)
    if entrant.terms.measure.is_time or not (entrant.identity and (seeded or entrant.terms.noise)):
        return SeedVariation("none", has_interval=not entrant.terms.measure.is_time)
    scores, seeds = _by_seed(entrant)
    if seeds < ENOUGH_SEEDS and (again := _replayed(entrant)):
        if seeded and entrant.kind == "method":
            notes.add("played", entrant.contestant, _REPLAYED)
        return SeedVariation(
            "replayed" if seeded else "none", seeds, _by_seed(again)[0], own=scores
        )
    if seeds > 1 or not seeded:
        return SeedVariation("swept" if seeded else "none", seeds, scores)
    is_random = buys_at_random(entrant.identity.design)
    notes.add("one seed", entrant.contestant, _NO_INTERVAL if is_random else _ONE_SEED)
    return SeedVariation("unknown", has_interval=not is_random)


def seed_half_width(among: Flags, *variations: SeedVariation) -> float:
    """Return half the 95% interval, over seeds, of one mean or of the difference between two."""
    if not all(variation.has_interval for variation in variations):
        return math.nan

    def means(scores: pd.DataFrame) -> pd.Series:
        kept = among[scores.index.get_level_values("task")]
        return family_macro(scores[kept] if kept.any() else scores, scores.columns)

    # Each term is the means under some seeds, and the share of their variance that counts.
    known = sorted((v for v in variations if v.scores.shape[1] > 1), key=lambda v: v.averaged)
    terms = [(means(v.scores), 1 / v.averaged) for v in known if v.basis != "none"]
    all_replayed = all(v.own is not None for v in known)
    frames = [v.scores if all_replayed or v.own is None else v.own for v in known]
    if terms and len(known) == 2 and min(frame.shape[1] for frame in frames) > 1:
        # Over the seeds that both met, the variation that they share cancels.
        (a, b), (fewer, more) = map(means, frames), (v.averaged for v in known)
        terms = [((a - b).dropna(), 1 / more), (a, 1 / fewer - 1 / more)]
    return math.hypot(
        *(stats.t.ppf(0.975, len(x) - 1) * x.std() * share**0.5 for x, share in terms)
    )


def _by_seed(entrant: Entrant) -> tuple[pd.DataFrame, int]:
    """Return the `SeedVariation.scores` of an entrant, and how many seeds each table has."""
    column, tables = entrant.rows["task"], _evenly_spaced(entrant.covered, MAX_TABLES)
    starts = np.searchsorted(column, tables.astype(column.dtype))
    seeds = int((np.searchsorted(column, tables.astype(column.dtype), "right") - starts).min())
    scores = entrant.rows["score"][starts[:, None] + np.arange(min(seeds, MAX_SEEDS))]
    names = ["task", "family"]
    index = pd.MultiIndex.from_arrays([tables, entrant.suite.families[tables]], names=names)
    return pd.DataFrame(scores, index), seeds


def _replayed(entrant: Entrant) -> Entrant | None:
    method, suite = method_of(entrant), entrant.suite
    if method is None or entrant.terms.scorer != TODAY:
        return None
    seconds = cost_of(method, entrant) * max(entrant.rows["credits"].max(), 1)
    if seconds * MIN_REPLAYED * min(entrant.covered.sum(), MIN_TABLES) > MAX_REPLAY_SECONDS:
        return None
    episodes = int(REPLAY_SECONDS / seconds)
    seeds = int(np.clip(episodes // entrant.covered.sum(), MIN_REPLAYED, MAX_REPLAYED))
    most = int(np.clip(episodes // seeds, MIN_TABLES, MAX_TABLES))
    tables: Codes
    if isinstance(suite, SyntheticSuite):  # A sweep of generated tables starts at the first.
        tables = np.flatnonzero(entrant.covered[: np.clip(MAX_CELLS // suite.cells[0], 1, most)])
    else:
        tables = _evenly_spaced(entrant.covered, most)
    return replay(entrant, suite.flags(tables), seeds) if len(tables) else None


def _evenly_spaced(tables: Flags, most: int) -> Codes:
    numbers = np.flatnonzero(tables)
    return numbers[:: math.ceil(len(numbers) / most)].copy()
