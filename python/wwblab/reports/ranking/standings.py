"""The leaderboard of one board. Tasks are taken a block at a time, however many there are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports._arrays import Codes, Floats
from wwblab.reports.inputs.entrants import TOLERANCES, UNKNOWN, Entrant, Flags
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.replay import method_of
from wwblab.reports.ranking.seeds import seed_reach
from wwblab.reports.ranking.statistics import DRAW, Totals, cvar, elo, normalised, wins

BLOCK_CELLS = 2**19
# A board with more tasks than this, which only generated tables reach, has no table per task.
MAX_LISTED_TASKS = 2000


@dataclass(frozen=True)
class Standings:
    """One board's rows of each frame of a report."""

    leaderboard: pd.DataFrame
    tracks: pd.DataFrame
    tasks: pd.DataFrame
    tolerances: pd.DataFrame


def standings(board: Board, threshold: float, rng: int) -> Standings:
    """Work out every column for every entrant of ``board``."""
    tally = _BoardTally(board)
    for tasks in _blocks(board):
        tally.add(tasks)
    skills, exhausted = elo(tally.won), board.exhausted
    rows = [
        {
            "contestant": entrant.contestant,
            "budget": entrant.budget,
            "kind": entrant.kind,
            "scorer": entrant.scorer,
            **tally.means(index, rng),
            "elo": skills[index],
            **_over_attempts(entrant, threshold),
            "relative": board.terms.relative,
            "noise": board.terms.noise,
            "exhausted": exhausted,
            "seed_variation": board.spreads[entrant].basis,
        }
        for index, entrant in enumerate(board.entrants)
    ]
    leaderboard = pd.DataFrame(rows)
    leaderboard.insert(0, "rank", ranks(leaderboard["shared_recovery"]))
    frames = [
        leaderboard.sort_values(["rank", "contestant"]),
        pd.DataFrame(tally.by_track(rng)),
        pd.concat(tally.listed) if tally.listed else pd.DataFrame(columns=_TASK_COLUMNS),
        pd.DataFrame(row for entrant in board.entrants for row in _curve(entrant.on(board.shared))),
    ]
    for frame in frames:
        frame.insert(0, "board", board.title)
    return Standings(*frames)


def recovery_totals(board: Board, entrant: Entrant) -> Totals:
    """Sum an entrant's recovery over the board's tasks, which may be fewer than its own."""
    suite, own = board.suite, entrant.on(board.tasks)
    totals = Totals(int(suite.sources.max()) + 1, int(suite.families.max()) + 1)
    for tasks in _blocks(board):
        totals.add(own.by_task(tasks)[0], suite.sources[tasks], suite.families[tasks])
    return totals


def ranks(scores: pd.Series) -> Codes:
    """Rank from the highest score down. Equal scores share the better rank."""
    values = scores.to_numpy(float)
    return 1 + np.count_nonzero(values > values[:, None] + DRAW, axis=1)


_TASK_COLUMNS = (
    *("contestant", "budget", "task", "family", "source", "track", "reference"),
    *("recovery", "sd", "worst", "normalised", "shared"),
)


def _blocks(board: Board) -> Iterator[Codes]:
    size = max(BLOCK_CELLS // len(board.entrants), MAX_LISTED_TASKS)
    for start in range(0, len(board.tasks), size):
        if len(tasks := start + np.flatnonzero(board.tasks[start : start + size])):
            yield tasks


class _BoardTally:
    """The sums behind the statistics that are worked out task by task."""

    def __init__(self, board: Board) -> None:
        self.board, self.tracks, count = board, board.tracks, len(board.entrants)
        shape = int(board.suite.sources.max()) + 1, int(board.suite.families.max()) + 1
        self.totals: dict[tuple[str, int], Totals] = defaultdict(lambda: Totals(*shape))
        self.won = np.zeros((count, count))
        self.sd_sums, self.sd_counts = np.zeros((2, count))
        self.listed: list[pd.DataFrame] = []
        self.is_listed = np.count_nonzero(board.tasks) <= MAX_LISTED_TASKS
        methods = [i for i, entrant in enumerate(board.entrants) if entrant.kind != "agent"]
        # A user's own method is measured against ours, unless the board has none of ours.
        self.controls = [i for i in methods if method_of(board.entrants[i])] or methods

    def add(self, tasks: Codes) -> None:
        board = self.board
        means, sds, lowest = np.stack([e.by_task(tasks) for e in board.entrants], axis=1)
        shared, sources = board.shared[tasks], board.suite.sources[tasks]
        compared = np.where(shared, means, np.nan)
        best = compared[self.controls].max(axis=0) if self.controls else np.full(len(tasks), np.nan)
        scaled = normalised(compared, lowest.min(axis=0), best)
        self.won += wins(means[:, shared])
        series = {"recovery": means, "shared": compared, "normalised": scaled}
        for track, on in self.tracks.items():
            series[f"track {track}"] = np.where(on[tasks], compared, np.nan)
        for name, values in series.items():
            for index, own in enumerate(values):
                self.totals[name, index].add(own, sources, board.suite.families[tasks])
        if not np.isnan(sds).all():
            by_source = pd.DataFrame(sds.T).groupby(sources).mean()
            self.sd_sums += by_source.sum().to_numpy()
            self.sd_counts += by_source.count().to_numpy()
        if self.is_listed:
            described = board.suite.describe(tasks).assign(budget=board.budget, shared=shared)
            for index, entrant in enumerate(board.entrants):
                frame = described.assign(contestant=entrant.contestant, normalised=scaled[index])
                frame = frame.assign(recovery=means[index], sd=sds[index], worst=lowest[index])
                frame["reference"] = [entrant.references.get(task, "")[:12] for task in tasks]
                self.listed.append(frame.dropna(subset="recovery")[list(_TASK_COLUMNS)])

    def means(self, index: int, rng: int) -> dict[str, Any]:
        covered = int(np.count_nonzero(self.board.entrants[index].covered))
        shared_tasks = int(np.count_nonzero(self.board.shared))
        own = shared = self._estimate("recovery", index, self.board.tasks, rng)
        if covered != shared_tasks:
            shared = self._estimate("shared", index, self.board.shared, rng)
        repeated = self.sd_counts[index]
        return {
            **own,
            "sd": self.sd_sums[index] / repeated if repeated else np.nan,
            "tasks": covered,
            **{f"shared_{name}": value for name, value in shared.items()},
            "shared_tasks": shared_tasks,
            "normalised": self.totals["normalised", index].mean(),
        }

    def by_track(self, rng: int) -> Iterator[dict[str, Any]]:
        for track, on in self.tracks.items():
            count = int(np.count_nonzero(on & self.board.shared))
            for index, entrant in enumerate(self.board.entrants if count else ()):
                who = {"contestant": entrant.contestant, "budget": entrant.budget, "track": track}
                estimate = self._estimate(f"track {track}", index, on & self.board.shared, rng)
                yield {**who, "tasks": count, **estimate}

    def _estimate(self, name: str, index: int, tasks: Flags, rng: int) -> dict[str, float]:
        totals, spread = self.totals[name, index], self.board.spreads[self.board.entrants[index]]
        low, high = totals.interval(rng, seed_reach(self.board.suite, tasks, spread))
        return {"recovery": totals.mean(), "low": low, "high": high}


def _over_attempts(entrant: Entrant, threshold: float) -> dict[str, Any]:
    rows = entrant.rows
    scores: Floats = rows["recovery"]
    valid = int(np.count_nonzero(rows["valid"])) if "valid" in rows else len(scores)
    return {
        "exact": rows["exact"].mean(),
        "strict": rows["strict"].mean(),
        "attempts": len(scores),
        "valid": valid,
        "valid_rate": valid / len(scores),
        "worst": scores.min(),
        "cvar": cvar(scores),
        "reliability": np.mean(scores >= threshold - DRAW),
        **{
            cost: rows[cost].mean() if cost in rows else np.nan
            for cost in ("credits", "tokens", "seconds")
        },
    }


def _curve(entrant: Entrant) -> Iterator[dict[str, Any]]:
    missed = entrant.rows["misses"]
    known = missed.max() != UNKNOWN
    for index, tolerance in enumerate(TOLERANCES):
        yield {
            "contestant": entrant.contestant,
            "budget": entrant.budget,
            "tolerance": tolerance,
            "strict": np.mean(missed <= index) if known else np.nan,
        }
