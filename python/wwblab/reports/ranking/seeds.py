"""How far a mean would move under other seeds.

One seed gives a random design the same purchases on every table, so its luck does not average out
over tables, and a bootstrap over sources cannot see it. Noise, and an agent's repeats, are drawn
anew for each table, so that bootstrap already has them.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

import wwbcore
from wwblab.catalog import Catalog
from wwblab.reports._arrays import Codes, Floats
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import Entrant, Flags, Suite, SyntheticSuite
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.ranking import replay

# With fewer seeds than this, a built-in method is played under more, to learn their spread.
ENOUGH = 5
LEAST_REPLAYED, MOST_REPLAYED = 8, 40
# About how long one entrant's replay may take, by the cost that its method declares.
REPLAY_SECONDS = 1.0
LEAST_TASKS, MOST_TASKS, MOST_CELLS = 8, 4096, 2**20
MOST_SWEPT = 256

Basis = Literal["none", "swept", "replayed", "unknown"]
# From the firmest to the weakest.
BASES: tuple[Basis, ...] = ("none", "swept", "replayed", "unknown")


@dataclass(frozen=True, eq=False)
class SeedSpread:
    """What is known of an entrant's recovery under different seeds."""

    basis: Basis
    averaged: int = 1
    """How many seeds the entrant's own mean is over."""
    tasks: Codes | None = None
    scores: Floats | None = None
    """As ``(tasks, seeds)``, on all of the entrant's tasks or a sample of them."""
    matters: bool = False
    """The spread is unknown, and the design is one whose spread is known to be large."""

    def means(self, suite: Suite, among: Flags) -> Floats:
        """Return the family-macro mean under each seed."""
        assert self.tasks is not None
        assert self.scores is not None
        kept = among[self.tasks] if among[self.tasks].any() else np.ones(len(self.tasks), bool)
        _, family, sizes = np.unique(
            suite.families[self.tasks[kept]], return_inverse=True, return_counts=True
        )
        return 1 / (sizes[family] * len(sizes)) @ self.scores[kept]


def seed_spread(entrant: Entrant, catalog: Catalog, notes: Notes) -> SeedSpread:
    """Take an entrant's spread from its own seeds or, if they are few, from a replay."""
    if not (entrant.identity and entrant.identity.seeded):
        return SeedSpread("none")
    tasks = _sample(np.flatnonzero(entrant.covered), MOST_TASKS)
    column = entrant.rows["task"]
    starts, stops = (np.searchsorted(column, tasks.astype(column.dtype), side) for side in _SIDES)
    seeds = int((stops - starts).min())
    if seeds < ENOUGH and (replayed := _replayed(entrant, seeds, catalog)):
        if entrant.kind == "method":
            notes.add("played", entrant.contestant, _REPLAYED)
        return replayed
    if seeds > 1:
        rows = starts[:, None] + np.arange(min(seeds, MOST_SWEPT))
        return SeedSpread("swept", seeds, tasks, entrant.rows["recovery"][rows])
    design = replay.built_in(entrant.identity.design, "gp", equivalence=False)
    matters = bool(design and replay.buys_at_random(design))
    notes.add("one seed", entrant.contestant, _WITHHELD if matters else _ONE_SEED)
    return SeedSpread("unknown", matters=matters)


def seed_reach(suite: Suite, among: Flags, *spreads: SeedSpread) -> float:
    """Return half the 95% interval, over seeds, of one mean or of the difference between two."""
    if any(spread.matters for spread in spreads):
        return math.nan
    known = [(s.means(suite, among), s.averaged) for s in spreads if s.scores is not None]
    if len(known) == 2 and known[0][1] == known[1][1]:
        # Two methods meet the same seeds, and the luck that they share cancels.
        (a, averaged), (b, _) = known
        known = [(a[: len(b)] - b[: len(a)], averaged)]
    reaches = [
        stats.t.ppf(0.975, len(means) - 1) * means.std(ddof=1) / math.sqrt(averaged)
        for means, averaged in known
    ]
    return math.hypot(*reaches)


def weakest(*spreads: SeedSpread) -> Basis:
    return max((spread.basis for spread in spreads), key=BASES.index)


_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_ADVICE = f"Sweep it with --seeds {ENOUGH} or more"
_REPLAYED = (
    "it was swept with too few seeds to show the variation between them, so the report played more "
    f"to widen its intervals. They are in no mean. {_ADVICE} for narrower ones"
)
_WITHHELD = (
    "it buys at random, has one seed and cannot be played again here, so it has no interval: "
    f"another seed would move every table at once. {_ADVICE}"
)
_ONE_SEED = (
    "it has one seed and cannot be played again here. If it draws random numbers, its intervals "
    f"leave out the variation between seeds, and are too narrow. {_ADVICE}"
)


def _replayed(entrant: Entrant, averaged: int, catalog: Catalog) -> SeedSpread | None:
    method, suite, terms = replay.method_of(entrant), entrant.suite, entrant.terms
    if method is None or terms.scorer != TODAY:
        return None
    tasks: Codes = np.flatnonzero(entrant.covered)
    seconds = wwbcore.Method.of(method).traits.cost * max(int(entrant.rows["credits"].max()), 1)
    affordable = int(REPLAY_SECONDS / seconds)
    seeds = int(np.clip(affordable // len(tasks), LEAST_REPLAYED, MOST_REPLAYED))
    most = int(np.clip(affordable // seeds, LEAST_TASKS, MOST_TASKS))
    if isinstance(suite, SyntheticSuite):
        if suite.generator is None:
            return None
        d = suite.generator.n_factors
        tasks = tasks[tasks < tasks[0] + min(most, max(MOST_CELLS >> d, 1))]
        tables = suite.generator.tables(int(tasks[0]), int(tasks[-1]) + 1)[tasks - tasks[0]]
        grid = tables, [method], [terms.runs(d)], range(seeds)
        scores = wwbcore.sweep(*grid, (0, 1), noise=terms.noise).recovery[:, 0, 0]
    else:
        tasks = _sample(tasks, most)
        known = replay.known_tasks(entrant, suite.flags(tasks), catalog)
        if len(known) < len(tasks):
            return None
        scores = replay.recoveries(method, terms, list(known.values()), seeds)
    if not replay.reproduces(entrant.on(suite.flags(tasks)), scores[:, 0]):
        return None
    return SeedSpread("replayed", averaged, tasks, scores)


def _sample(tasks: Codes, most: int) -> Codes:
    """Return at most ``most`` tasks, evenly spaced."""
    return tasks[:: -(-len(tasks) // most)].copy()
