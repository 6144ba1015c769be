"""Design by estimator: how much of a score is what was bought, and how much what was made of it."""

from contextlib import suppress
from itertools import product

import pandas as pd

from wwblab._lists import grouped
from wwblab._text import counted, first_few
from wwblab.catalog import Task
from wwblab.reports.audit.checks import ESTIMATORS, episode, refit
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.replay import built_in, buys_at_random, is_quick, seeds_of, sweep
from wwblab.sweeps import family_macro

_COLUMNS = {"recovery": "delivered"} | {f"{name} recovery": name for name in ESTIMATORS}
# The controls whose purchases stand beside the agents'.
DESIGNS = ("ridge-pair", "gp-effect", "structured")
# On more tasks than this, a report shows only the pairs that were swept.
MAX_PLAYED_TASKS = 200

# By design and estimator: the score, and whether the report played it, since no result holds it.
Cells = dict[tuple[str, str], tuple[float, bool]]


def inference(boards: list[Board], attempts: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Return the score of pairs of a design and an estimator, on each board's shared tables."""
    rows, added = [], []
    for board in boards:
        cells = _of_agents(board, attempts) if board.agents else _of_methods(board)
        for (design, estimator), (score, played) in cells.items():
            pair = {"board": board.title, "design": design, "estimator": estimator}
            rows.append(pair | {board.terms.measure.name: score, "played": played})
            added += [f"{design} with {estimator}"] if played and not board.agents else []
    if added := sorted(set(added)):
        reason = f"the report played {counted(len(added), 'pair')} that the sweep never ran"
        notes.add("played", "design by estimator", f"{reason} ({first_few(added)})")
    return pd.DataFrame(rows, columns=None if rows else ["board", "design", "estimator"])


def _of_agents(board: Board, attempts: pd.DataFrame) -> Cells:
    """Return what every estimator makes of the purchases of the agents and of some controls."""
    designs = {a.contestant: attempts.loc[a.on(board.available).rows.index] for a in board.agents}
    for entrant in board.entrants:
        if (method := entrant.identity.built_in) and method in DESIGNS:
            refitted = (_refitted(method, task, board) for task in board.available_tasks)
            designs[entrant.contestant] = pd.DataFrame(refitted, columns=attempts.columns)
    return {
        (design, _COLUMNS[column]): (mean, column != "recovery")
        for design, own in designs.items()
        for column, mean in family_macro(own, list(_COLUMNS)).dropna().items()
    }


def _refitted(method: str, task: Task, board: Board) -> dict[str, object]:
    recovery, measured = episode(method, task, int(board.terms.budget), board.terms.batch)
    fitted = refit(task, measured)
    scores = {f"{name} recovery": score["recovery"] for name, (_, score) in fitted.items()}
    return {"task": task.name, "family": task.family, "recovery": recovery, **scores}


def _of_methods(board: Board) -> Cells:
    """Return the methods that were swept, and every other quick pair of their built-in parts."""
    cells: Cells = {}
    designs, estimators, like = {}, {}, board.entrants[0]
    for entrant, *_ in grouped(board.entrants, lambda one: one.identity.digest).values():
        one, name = entrant.identity, entrant.contestant
        row = _label(one.design_label, one.design) + "-equiv" * one.equivalence
        column = _label(one.estimator_label, one.estimator)
        designs[row], estimators[column] = one, one.estimator
        if (row, column) in cells:  # Two settings of one plug-in differ only in the method's name.
            row, column = (name, column) if one.estimator else (row, name)
        cells[row, column] = board.mean(entrant), False
    if not len(board.available_tasks) == board.shared.sum() <= MAX_PLAYED_TASKS:
        return cells
    lacking = {}
    for (row, one), (column, estimator) in product(designs.items(), estimators.items()):
        method = built_in(one.design, estimator, equivalence=one.equivalence)
        if method and is_quick(method, like) and (row, column) not in cells:
            lacking[method.name] = row, column
    by_luck = grouped(lacking, lambda name: board.terms.noise or buys_at_random(built_in(name)))
    for varies, names in by_luck.items():
        with suppress(ValueError):  # A task may be past an estimator's limits.
            for pair in sweep(names, like, board.shared, seeds_of(board.entrants) if varies else 1):
                cells[lacking[pair.contestant]] = board.mean(pair), True
    return cells


def _label(label: str, built_in_name: str | None) -> str:
    """Keep a user's part out of the row or column of the built-in one whose name it has."""
    is_ours = built_in(label, "gp") or built_in("random", label)
    return f"{label} (own)" if built_in_name is None and is_ours else label
