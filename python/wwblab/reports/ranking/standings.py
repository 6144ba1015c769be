"""The leaderboard of one board. Tasks are taken a block at a time, however many there are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports._arrays import Codes, Floats
from wwblab.reports.inputs.entrants import TOLERANCES, UNKNOWN, Entrant
from wwblab.reports.inputs.measures import RECOVERY
from wwblab.reports.ranking.boards import MAX_LISTED_TASKS, Board
from wwblab.reports.ranking.replay import method_of
from wwblab.reports.ranking.statistics import DRAW, cvar, elo, normalised, wins

FRAMES = ("leaderboard", "tracks", "tasks", "tolerances")
_ABOUT_A_TASK = ("task", "family", "source", "track", "reference")


def standings(board: Board, threshold: float, rng: int) -> dict[str, pd.DataFrame]:
    """Return the board's rows of each of a report's `FRAMES`."""
    tally, terms = _Tally(board), board.terms
    skills, shared_tasks = elo(tally.won), int(np.count_nonzero(board.shared))
    measure, exhausted = terms.measure, board.exhausted
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in FRAMES}
    for index, entrant in enumerate(board.entrants):
        who = {"board": board.title, "contestant": entrant.contestant, "budget": terms.budget}
        tasks = int(np.count_nonzero(entrant.covered))
        shared = board.estimate(entrant, board.shared, rng)
        own = shared if tasks == shared_tasks else board.estimate(entrant, board.tables, rng)
        figures = {
            "kind": entrant.kind,
            "scorer": terms.scorer,
            **own,
            "sd": tally.sd_sums[index] / (tally.sd_counts[index] or np.nan),
            "tasks": tasks,
            **{f"shared_{name}": value for name, value in shared.items()},
            "shared_tasks": shared_tasks,
            "normalised": tally.normalised[index].mean(),
            "elo": skills[index],
            **_over_attempts(entrant, threshold),
            "relative": terms.relative,
            "noise": terms.noise,
            "goal": terms.goal,
            "batch": terms.batch,
            "exhausted": exhausted,
            "seed_variation": board.seeds[entrant].basis,
        }
        rows["leaderboard"].append(who | figures)
        for track, on in board.tracks.items():
            if count := int(np.count_nonzero(among := on & board.shared)):
                estimate = shared if count == shared_tasks else board.estimate(entrant, among, rng)
                rows["tracks"].append(who | {"track": track, "tasks": count, **estimate})
        rows["tasks"] += [who | row for row in tally.listed[index]]
        rows["tolerances"] += [who | row for row in _strict_passes(entrant.on(board.shared))]
    frames = {name: pd.DataFrame(own) for name, own in rows.items()}
    frames["tasks"] = frames["tasks"].reindex(
        columns=[*who, *_ABOUT_A_TASK, measure.name, "sd", "worst", "normalised", "shared"]
    )
    leaderboard = frames["leaderboard"]
    leaderboard.insert(1, "rank", ranks(measure.merit(leaderboard[f"shared_{measure.name}"])))
    return frames | {"leaderboard": leaderboard.sort_values(["rank", "contestant"])}


def ranks(scores: pd.Series) -> Codes:
    """Rank from the highest score down. Equal scores share the better rank."""
    values = scores.to_numpy(float)
    return 1 + np.count_nonzero(values > values[:, None] + DRAW, axis=1)


class _Tally:
    """For each entrant, the sums behind the statistics that are worked out task by task."""

    def __init__(self, board: Board) -> None:
        entrants, count = board.entrants, len(board.entrants)
        self.normalised = [board.no_totals() for _ in entrants]
        self.listed: list[list[dict[str, Any]]] = [[] for _ in entrants]
        self.won = np.zeros((count, count))
        self.sd_sums, self.sd_counts = np.zeros((2, count))
        self._is_listed = board.size <= MAX_LISTED_TASKS
        methods = [i for i, entrant in enumerate(entrants) if entrant.kind != "agent"]
        # A user's own method is measured against ours, unless the board has none of ours.
        self._controls = [i for i in methods if method_of(entrants[i])] or methods
        for tables in board.blocks(board.tables):
            self._add(board, tables)

    def _add(self, board: Board, tables: Codes) -> None:
        measure = board.terms.measure
        means, sds, worst = np.stack([e.by_task(tables) for e in board.entrants], axis=1)
        shared, sources = board.shared[tables], board.suite.sources[tables]
        compared = np.where(shared, means, np.nan)
        best = compared[self._controls].max(axis=0) if self._controls else compared[0] * np.nan
        scaled = (
            normalised(compared, worst.min(axis=0), best) if measure == RECOVERY else means * np.nan
        )
        self.won += wins(measure.merit(means[:, shared]))
        for totals, own in zip(self.normalised, scaled, strict=True):
            totals.add(own, sources, board.suite.families[tables])
        if not np.isnan(sds).all():
            by_source = pd.DataFrame(sds.T).groupby(sources).mean()
            self.sd_sums += by_source.sum().to_numpy()
            self.sd_counts += by_source.count().to_numpy()
        if self._is_listed:
            described = board.suite.describe(tables).assign(shared=shared)
            described["reference"] = described["reference"].str[:12]
            for index, listed in enumerate(self.listed):
                frame = described.assign(**{measure.name: means[index]}, normalised=scaled[index])
                frame = frame.assign(sd=sds[index], worst=worst[index])
                listed += frame.dropna(subset=measure.name).to_dict("records")


def _over_attempts(entrant: Entrant, threshold: float) -> dict[str, Any]:
    rows = entrant.rows
    scores: Floats = rows["score"]
    measure = entrant.terms.measure
    valid = int(np.count_nonzero(rows["valid"])) if "valid" in rows else len(scores)
    return {
        "exact": rows["exact"].mean(),
        "strict": rows["strict"].mean(),
        "attempts": len(scores),
        "valid": valid,
        "valid_rate": valid / len(scores),
        "worst": scores.min() if measure.is_share else scores.max(),
        "cvar": cvar(scores) if measure.is_share else -cvar(-scores),
        "reliability": np.mean(scores >= threshold - DRAW) if measure == RECOVERY else np.nan,
        **{c: rows[c].mean() if c in rows else np.nan for c in ("credits", "tokens", "seconds")},
    }


def _strict_passes(entrant: Entrant) -> Iterator[dict[str, Any]]:
    failed = entrant.rows["failed_tolerances"]
    known = failed.max() != UNKNOWN
    for index, tolerance in enumerate(TOLERANCES):
        yield {"tolerance": tolerance, "strict": np.mean(failed <= index) if known else np.nan}
