"""Design by estimator: how much of a score is what was bought, and how much what was made of it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import pandas as pd

from wwblab._text import counted, first_few
from wwblab.catalog import Task
from wwblab.reports.audit.checks import ESTIMATORS, episode, refit
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.replay import (
    LOOP_SECONDS,
    SEEDS,
    built_in,
    buys_at_random,
    cost_of,
    is_built_in,
    sweep,
)
from wwblab.sweeps import family_macro

_COLUMNS = {"recovery": "delivered"} | {f"{name} recovery": name for name in ESTIMATORS}
# The controls whose purchases stand beside the agents'.
DESIGNS = ("ridge-pair", "gp-effect", "structured")
# On more tasks than this, a report shows only the pairings that were swept.
MAX_PLAYED_TASKS = 200


class Pairing(NamedTuple):
    design: str
    estimator: str
    score: float
    played: bool
    """The report played it, since the results do not hold it."""


def inference(
    boards: list[Board], leaderboard: pd.DataFrame, attempts: pd.DataFrame, notes: Notes
) -> pd.DataFrame:
    """Return the score of pairs of a design and an estimator, on each board's shared tables."""
    rows = []
    added: dict[str, None] = {}
    for board in boards:
        own = leaderboard[leaderboard["board"] == board.title]
        if (own["kind"] == "agent").any():
            pairings = list(_of_agents(board, own, attempts))
        else:
            pairings = _of_methods(board, own)
            added |= {f"{p.design} with {p.estimator}": None for p in pairings if p.played}
        columns = "board", "design", "estimator", board.terms.measure.name, "played"
        rows += [dict(zip(columns, (board.title, *one), strict=True)) for one in pairings]
    if added:
        reason = (
            f"the report played {counted(len(added), 'pair')} that the sweep never ran, for that "
            f"chart alone ({first_few(list(added))})"
        )
        notes.add("played", "design by estimator", reason)
    return pd.DataFrame(rows)


def _of_agents(board: Board, ranked: pd.DataFrame, attempts: pd.DataFrame) -> Iterator[Pairing]:
    """Yield what every estimator makes of the purchases of the agents and of some controls."""
    if not (tasks := board.available_tasks):
        return
    budget, batch = int(board.terms.budget), board.terms.batch
    rows = attempts[(attempts["regraded"] == 1) & (attempts["budget"] == budget)]
    rows = rows[rows["task"].isin([task.name for task in tasks])]
    agents = ranked.loc[ranked["kind"] == "agent", "contestant"]
    designs = {name: rows[rows["contestant"] == name] for name in agents}
    methods = {e.contestant: e.identity.built_in for e in board.entrants if e.identity}
    for name in ranked["contestant"]:
        if (method := methods.get(name)) and method in DESIGNS:
            designs[name] = pd.DataFrame(_refitted(method, task, budget, batch) for task in tasks)
    for design, own in designs.items():
        means = family_macro(own.reindex(columns=["family", "task", *_COLUMNS]), list(_COLUMNS))
        for column, mean in means.dropna().items():
            yield Pairing(design, _COLUMNS[column], mean, played=column != "recovery")


def _refitted(method: str, task: Task, budget: int, batch: int) -> dict[str, object]:
    recovery, measured = episode(method, task, budget, batch)
    fitted = refit(task, measured)
    scores = {f"{name} recovery": score["recovery"] for name, (_, score) in fitted.items()}
    return {"task": task.name, "family": task.family, "recovery": recovery, **scores}


def _of_methods(board: Board, ranked: pd.DataFrame) -> list[Pairing]:
    """Return the methods that were swept, and every other pairing of their built-in parts."""
    identities = {e.contestant: e.identity for e in board.entrants if e.identity}
    cells: dict[tuple[str, str], Pairing] = {}
    # The built-in parts, by the names of their rows and columns.
    designs: dict[str, tuple[str, bool]] = {}
    estimators: dict[str, None] = {}
    digests = set()
    for row in ranked.itertuples():
        identity = identities[row.contestant]
        if identity.digest in digests:
            continue
        digests.add(identity.digest)
        design = _own_label(identity.design_label, identity.design)
        design += "-equiv" if identity.equivalence else ""
        estimator = _own_label(identity.estimator_label, identity.estimator)
        if identity.design:
            designs[design] = identity.design, identity.equivalence
        if identity.estimator:
            estimators[identity.estimator] = None
        # Two settings of one plug-in share a label, and the method's name tells them apart.
        if (design, estimator) in cells and identity.estimator:
            design = row.contestant
        elif (design, estimator) in cells:
            estimator = row.contestant
        cells[design, estimator] = Pairing(
            design, estimator, getattr(row, f"shared_{board.terms.measure.name}"), played=False
        )
    is_small = len(board.available_tasks) == ranked["shared_tasks"].iloc[0] <= MAX_PLAYED_TASKS
    if not is_small or board.terms.scorer != TODAY:
        return list(cells.values())
    seeds = min(max(entrant.repeats for entrant in board.entrants), SEEDS)
    for (design, (name, equivalence)), estimator in product(designs.items(), estimators):
        method = built_in(name, estimator, equivalence)
        quick = cost_of(method, board.entrants[0]) < LOOP_SECONDS
        if method and quick and (design, estimator) not in cells:
            count = seeds if board.terms.noise or buys_at_random(name) else 1
            with suppress(ValueError):  # A task may be past the estimator's limits.
                swept = sweep(method, board.entrants[0], board.shared, count)
                recovery = board.totals(swept, board.shared).mean()
                cells[design, estimator] = Pairing(design, estimator, recovery, played=True)
    return list(cells.values())


def _own_label(label: str, built_in_name: str | None) -> str:
    """Keep a user's part out of the row or column of the built-in one whose name it has."""
    is_ours = is_built_in(f"{label}+gp") or is_built_in(f"random+{label}")
    return f"{label} (own)" if built_in_name is None and is_ours else label
