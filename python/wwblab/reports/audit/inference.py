"""Design by estimator: how much of a score is what was bought, and how much what was made of it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

from wwblab.catalog import Catalog, Task
from wwblab.reports.audit.checks import ESTIMATORS, refit
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.controls import SEEDS, is_built_in, known_tasks, play
from wwblab.sweeps import family_macro

_COLUMNS = {"recovery": "delivered"} | {f"{name} recovery": name for name in ESTIMATORS}
# The controls whose purchases stand beside the agents'.
DESIGNS = ("ridge-pair", "gp-effect", "structured")
# The methods whose design or estimator goes by another name.
_PARTS = {
    "random-pair": ("random", "ridge-pair"),
    "gp-grid": ("gp-grid", "gp"),
    "gp-effect": ("gp-effect", "gp"),
}
_EQUIV = "-equiv"
# On more tasks than this, a report shows only the pairings that were swept.
MAX_PLAYED_TASKS = 200

Cell = tuple[str, str, float]


def inference(
    board: Board, leaderboard: pd.DataFrame, attempts: pd.DataFrame, catalog: Catalog
) -> Iterator[Cell]:
    """Yield a design, an estimator and their recovery on the board's shared tasks.

    Agents' purchases are fitted again with every estimator.
    """
    agents = leaderboard.loc[leaderboard["kind"] == "agent", "contestant"]
    tasks = list(known_tasks(board.entrants[0], board.shared, catalog).values())
    if agents.empty:
        yield from _swept(board, leaderboard, tasks if board.entrants[0].scorer == TODAY else [])
        return
    rows = attempts[(attempts["regraded"] == 1) & (attempts["budget"] == board.budget)]
    rows = rows[rows["task"].isin([task.name for task in tasks])]
    designs = {name: rows[rows["contestant"] == name] for name in agents}
    for name in leaderboard.loc[leaderboard["contestant"].isin(DESIGNS), "contestant"]:
        designs[name] = pd.DataFrame(_refitted(name, board.budget, task) for task in tasks)
    for design, own in designs.items() if tasks else ():
        means = family_macro(own.reindex(columns=["family", "task", *_COLUMNS]), list(_COLUMNS))
        yield from ((design, _COLUMNS[column], mean) for column, mean in means.dropna().items())


def _refitted(method: str, budget: int, task: Task) -> dict[str, object]:
    episode = play(method, budget, task)
    bought = np.ravel(episode.purchases)  # type: ignore[arg-type]
    fitted = refit(task, (0, len(task.table) - 1, *bought[bought >= 0].tolist()))
    scores = {f"{name} recovery": score["recovery"] for name, (_, score) in fitted.items()}
    return {"task": task.name, "family": task.family, "recovery": episode.recovery.item(), **scores}


def _swept(board: Board, leaderboard: pd.DataFrame, tasks: list[Task]) -> Iterator[Cell]:
    """Yield the methods that were swept, and every other pairing of their built-in parts."""
    cells = {}
    for row in leaderboard.itertuples():
        if "+" in row.contestant or is_built_in(row.contestant):
            cells[_parts(row.contestant)] = row.shared_recovery
    designs, estimators = (dict.fromkeys(pair[side] for pair in cells) for side in (0, 1))
    playable = len(tasks) == np.count_nonzero(board.shared) <= MAX_PLAYED_TASKS
    seeds = min(max(int(entrant.rows["repeat"].max()) for entrant in board.entrants) + 1, SEEDS)
    played = []
    for design, estimator in product(designs, estimators):
        base = design.removesuffix(_EQUIV)
        method = f"{base}+{estimator}"
        if design.endswith(_EQUIV):
            method += _EQUIV
        if (design, estimator) in cells or not (playable and is_built_in(method)):
            continue
        with suppress(ValueError):  # A task may be past the estimator's limits.
            count = seeds if base == "random" else 1
            means = [play(method, board.budget, task, count).recovery.mean() for task in tasks]
            played += [
                (design, estimator, t.family, t.name, m) for t, m in zip(tasks, means, strict=True)
            ]
    frame = pd.DataFrame(played, columns=["design", "estimator", "family", "task", "recovery"])
    if played:
        cells |= family_macro(frame, by=["design", "estimator"]).to_dict()
    return ((*pair, recovery) for pair, recovery in cells.items())


def _parts(method: str) -> tuple[str, str]:
    base = method.removesuffix(_EQUIV)
    design, _, estimator = base.partition("+")
    estimator = estimator or design
    if design in _PARTS:
        design, _ = _PARTS[design]
    if estimator in _PARTS:
        _, estimator = _PARTS[estimator]
    if method.endswith(_EQUIV):
        design += _EQUIV
    return design, estimator
