"""The leaderboard, and the frames that give it by track, by task and by tolerance."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports.inputs.entrants import TOLERANCES, Entrant
from wwblab.reports.inputs.measures import RECOVERY
from wwblab.reports.ranking.boards import MAX_LISTED_TASKS, Board
from wwblab.reports.ranking.replay import method_of
from wwblab.reports.ranking.statistics import DRAW, cvar, elo, mean, normalised, ranks, wins

# Contestants are set side by side on this many tasks at a time, so that memory stays flat.
BLOCK = 2**17
_ABOUT_A_TASK = ["task", "family", "source", "track", "reference"]


def standings(boards: list[Board], threshold: float, rng: int) -> dict[str, pd.DataFrame]:
    """Return the four frames. They are empty when every attempt met a provider's error."""
    rows: dict[str, list] = {"leaderboard": [], "tracks": [], "tasks": [], "tolerances": []}
    for board in boards:
        budget = board.terms.budget
        means = np.array([board.mean(entrant) for entrant in board.entrants])
        places, skills, scaled = ranks(board.merit(means)), *_side_by_side(board)
        for entrant, rank, skill, own in zip(board.entrants, places, skills, scaled, strict=True):
            who = {"board": board.title, "contestant": entrant.contestant, "budget": budget}
            tasks = entrant.tasks_among(board.shared)
            tasks = tasks.assign(score=pd.Series(own, tasks.index, copy=False))
            row = {"rank": rank, **_over_tasks(board, entrant, rng), "normalised": mean(tasks)}
            row |= {"elo": skill, **_over_attempts(entrant, threshold)}
            rows["leaderboard"].append(who | row)
            rows["tracks"] += [who | row for row in _by_track(board, entrant, rng)]
            rows["tasks"] += [who | row for row in _listed(entrant, tasks["score"])]
            rows["tolerances"] += [who | row for row in _strict_passes(entrant.on(board.shared))]
    none = pd.DataFrame(columns=["board", "contestant", "budget"])
    frames = {name: pd.DataFrame(own) if own else none for name, own in rows.items()}
    # Boards with too many tables list none, and the frame still has all its columns.
    measure = boards[0].terms.measure if boards else RECOVERY
    columns = [*none, *_ABOUT_A_TASK, measure.name, "sd", "worst", "normalised", "shared"]
    return frames | {"tasks": frames["tasks"].reindex(columns=columns)}


def _side_by_side(board: Board) -> tuple[np.ndarray, np.ndarray]:
    """Return each entrant's Elo, and its normalised score on each shared table."""
    entrants, measure = (
        [entrant.on(board.shared) for entrant in board.entrants],
        board.terms.measure,
    )
    methods = [index for index, entrant in enumerate(entrants) if entrant.kind != "agent"]
    # A user's own method is measured against ours, unless the board has none of ours.
    controls = [index for index in methods if method_of(entrants[index])] or methods
    worst = reduce(np.minimum, (e.by_table(np.minimum, e.rows["score"], np.inf) for e in entrants))
    won, scaled = np.zeros((len(entrants),) * 2), np.full((len(entrants), len(worst)), np.nan)
    for block in (slice(start, start + BLOCK) for start in range(0, len(worst), BLOCK)):
        means = np.array([entrant.tasks["score"].to_numpy()[block] for entrant in entrants])
        won += wins(board.merit(means))
        if controls and measure == RECOVERY:
            scaled[:, block] = normalised(means, worst[block], means[controls].max(axis=0))
    return elo(won), scaled


def _over_tasks(board: Board, entrant: Entrant, rng: int) -> dict[str, Any]:
    terms, tasks, rows = board.terms, entrant.tasks, entrant.rows
    runs = terms.budget * tasks["cells"] + 0.5 if terms.relative else terms.budget
    sds = (rows if len(rows) > len(tasks) else rows[:0]).groupby("table")["score"].std()
    return {
        "kind": entrant.kind,
        **board.estimate(entrant, entrant.covered, rng),
        "sd": sds.groupby(board.suite.tables["source"].array.codes[sds.index]).mean().mean(),
        "tasks": len(tasks),
        **{f"shared_{name}": x for name, x in board.estimate(entrant, board.shared, rng).items()},
        "shared_tasks": board.shared.sum(),
        **{name: getattr(terms, name) for name in ("scorer", "relative", "noise", "goal", "batch")},
        "exhausted": 0 if terms.noise else (tasks["cells"] - tasks["anchors"] <= runs).sum(),
        "seed_variation": board.seeds[entrant].basis,
    }


def _by_track(board: Board, entrant: Entrant, rng: int) -> Iterator[dict[str, Any]]:
    for track, on in board.tracks.items():
        if (among := on & board.shared).any():
            yield {"track": track, "tasks": among.sum(), **board.estimate(entrant, among, rng)}


def _listed(entrant: Entrant, scaled: pd.Series) -> list[dict[str, Any]]:
    """``scaled`` has the normalised score on each shared table."""
    tasks, measure = entrant.tasks, entrant.terms.measure
    if len(tasks) > MAX_LISTED_TASKS:
        return []
    scores = entrant.rows.groupby("table")["score"]
    listed = tasks[_ABOUT_A_TASK].assign(
        reference=tasks["reference"].str[:12],
        **{measure.name: tasks["score"]},
        sd=scores.std(),
        worst=scores.min() if measure.is_share else scores.max(),
        normalised=scaled,
        shared=tasks.index.isin(scaled.index),
    )
    return listed.to_dict("records")


def _strict_passes(entrant: Entrant) -> Iterator[dict[str, Any]]:
    failed = entrant.rows["failed_tolerances"]
    for most, tolerance in enumerate(TOLERANCES):
        strict = np.nan if failed.hasnans else np.mean(failed <= most)
        yield {"tolerance": tolerance, "strict": strict}


def _over_attempts(entrant: Entrant, threshold: float) -> dict[str, Any]:
    rows, measure, scores = entrant.rows, entrant.terms.measure, entrant.rows["score"].to_numpy()
    valid = int(rows["valid"].sum()) if "valid" in rows else len(rows)
    return {
        "exact": rows["exact"].mean(),
        "strict": rows["strict"].mean(),
        "attempts": len(rows),
        "valid": valid,
        "valid_rate": valid / len(rows),
        "worst": scores.min() if measure.is_share else scores.max(),
        "cvar": cvar(scores) if measure.is_share else -cvar(-scores),
        "reliability": np.mean(scores >= threshold - DRAW) if measure == RECOVERY else np.nan,
        **{c: rows[c].mean() if c in rows else np.nan for c in ("credits", "tokens", "seconds")},
    }
