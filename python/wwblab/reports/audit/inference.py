"""Design by estimator: how much of a score is what was bought, and how much what was made of it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

import wwbcore
from wwbcore._internal import parts_of
from wwblab.catalog import Catalog, Task
from wwblab.reports.audit.checks import ESTIMATORS, refit
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.controls import SEEDS, buys_at_random, is_built_in, known_tasks, play
from wwblab.sweeps import family_macro

_COLUMNS = {"recovery": "delivered"} | {f"{name} recovery": name for name in ESTIMATORS}
# The controls whose purchases stand beside the agents'.
DESIGNS = ("ridge-pair", "gp-effect", "structured")
# On more tasks than this, a report shows only the pairings that were swept.
MAX_PLAYED_TASKS = 200
EQUIV = "-equiv"

# A design, an estimator and their recovery.
Recovery = tuple[str, str, float]


class Pairing(NamedTuple):
    design: str
    estimator: str
    equivalence: bool


def inference(
    board: Board, leaderboard: pd.DataFrame, attempts: pd.DataFrame, catalog: Catalog
) -> Iterator[Recovery]:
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


def _swept(board: Board, leaderboard: pd.DataFrame, tasks: list[Task]) -> Iterator[Recovery]:
    """Yield the methods that were swept, and every other pairing of their built-in parts."""
    cells = {}
    for row in leaderboard.itertuples():
        if pairing := _pairing(row.contestant):
            cells[pairing] = row.shared_recovery
    if len(tasks) == np.count_nonzero(board.shared) <= MAX_PLAYED_TASKS:
        seeds = min(max(int(one.rows["repeat"].max()) for one in board.entrants) + 1, SEEDS)
        designs = dict.fromkeys((pairing.design, pairing.equivalence) for pairing in cells)
        estimators = dict.fromkeys(pairing.estimator for pairing in cells)
        for (design, equivalence), estimator in product(designs, estimators):
            pairing = Pairing(design, estimator, equivalence)
            if pairing not in cells and is_built_in(f"{design}+{estimator}"):
                with suppress(ValueError):  # A task may be past the estimator's limits.
                    cells[pairing] = _played(wwbcore.Method(*pairing), board.budget, tasks, seeds)
    for (design, estimator, equivalence), recovery in cells.items():
        yield design + EQUIV if equivalence else design, estimator, recovery


def _played(method: wwbcore.Method, budget: int, tasks: list[Task], seeds: int) -> float:
    count = seeds if buys_at_random(method) else 1
    rows = [(t.family, t.name, play(method, budget, t, count).recovery.mean()) for t in tasks]
    return float(family_macro(pd.DataFrame(rows, columns=["family", "task", "recovery"])))


def _pairing(contestant: str) -> Pairing | None:
    """Return the parts of a swept method, or None if its name does not tell them."""
    if is_built_in(contestant):
        method = wwbcore.Method.of(contestant)
        parts = parts_of(method)
        return Pairing(str(parts.design_name), str(parts.estimator_name), method.equivalence)
    # A plug-in is never imported, so its label is all that we have of it.
    design, plus, estimator = contestant.removesuffix(EQUIV).partition("+")
    if not plus:
        return None
    if is_built_in(design):
        design = parts_of(design).design_name or design
    if is_built_in(estimator):
        estimator = parts_of(estimator).estimator_name or estimator
    return Pairing(design, estimator, contestant.endswith(EQUIV))
