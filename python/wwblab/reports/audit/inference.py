"""Design by estimator: how much of a score is what was bought, and how much what was made of it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

import wwbcore
from wwblab._text import counted, first_few
from wwblab.catalog import Catalog, Task
from wwblab.reports.audit.checks import ESTIMATORS, refit
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import BoardTerms
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.ranking import replay
from wwblab.reports.ranking.boards import Board
from wwblab.sweeps import family_macro

_COLUMNS = {"recovery": "delivered"} | {f"{name} recovery": name for name in ESTIMATORS}
# The controls whose purchases stand beside the agents'.
DESIGNS = ("ridge-pair", "gp-effect", "structured")
# On more tasks than this, a report shows only the pairings that were swept.
MAX_PLAYED_TASKS = 200


class Pairing(NamedTuple):
    design: str
    estimator: str
    recovery: float
    played: bool
    """The report played it, since the results do not hold it."""


def inference(
    board: Board, leaderboard: pd.DataFrame, attempts: pd.DataFrame, catalog: Catalog
) -> Iterator[Pairing]:
    """Yield the recovery of pairs of a design and an estimator, on the board's shared tasks.

    Agents' purchases are fitted again with every estimator.
    """
    agents = leaderboard.loc[leaderboard["kind"] == "agent", "contestant"]
    tasks = list(replay.known_tasks(board.entrants[0], board.shared, catalog).values())
    if agents.empty:
        yield from _swept(board, leaderboard, tasks if board.terms.scorer == TODAY else [])
        return
    if not tasks:
        return
    rows = attempts[(attempts["regraded"] == 1) & (attempts["budget"] == board.budget)]
    rows = rows[rows["task"].isin([task.name for task in tasks])]
    designs = {name: rows[rows["contestant"] == name] for name in agents}
    methods = {entrant.contestant: entrant.identity for entrant in board.entrants}
    for name in leaderboard["contestant"]:
        if (identity := methods[name]) and (method := identity.built_in) in DESIGNS:
            designs[name] = pd.DataFrame(_refitted(method, board.terms, task) for task in tasks)
    for design, own in designs.items():
        means = family_macro(own.reindex(columns=["family", "task", *_COLUMNS]), list(_COLUMNS))
        for column, mean in means.dropna().items():
            yield Pairing(design, _COLUMNS[column], mean, played=column != "recovery")


def note_played(pairings: list[Pairing], notes: Notes) -> None:
    """Name the pairs of a sweep's parts that the report played itself."""
    if pairs := dict.fromkeys(f"{p.design} with {p.estimator}" for p in pairings if p.played):
        reason = (
            f"the report played {counted(len(pairs), 'pair')} that the sweep never ran, for that "
            f"chart alone ({first_few(list(pairs))})"
        )
        notes.add("played", "design by estimator", reason)


def _refitted(method: str, terms: BoardTerms, task: Task) -> dict[str, object]:
    episode = replay.play(method, terms, task)
    bought = np.ravel(episode.purchases)  # type: ignore[arg-type]
    fitted = refit(task, (0, len(task.table) - 1, *bought[bought >= 0].tolist()))
    scores = {f"{name} recovery": score["recovery"] for name, (_, score) in fitted.items()}
    return {"task": task.name, "family": task.family, "recovery": episode.recovery.item(), **scores}


def _swept(board: Board, leaderboard: pd.DataFrame, tasks: list[Task]) -> Iterator[Pairing]:
    """Yield the methods that were swept, and every other pairing of their built-in parts."""
    identities = {entrant.contestant: entrant.identity for entrant in board.entrants}
    cells: dict[tuple[str, str], Pairing] = {}
    # The built-in parts, by the names of their rows and columns.
    designs: dict[str, tuple[str, bool]] = {}
    estimators: dict[str, None] = {}
    digests = set()
    for row in leaderboard.itertuples():
        identity = identities[row.contestant]
        assert identity is not None
        design = _own_label(identity.design_label, identity.design)
        design += "-equiv" if identity.equivalence else ""
        estimator = _own_label(identity.estimator_label, identity.estimator)
        if identity.design:
            designs[design] = identity.design, identity.equivalence
        if identity.estimator:
            estimators[identity.estimator] = None
        if (design, estimator) in cells:
            if identity.digest in digests:
                continue
            # Two settings of one plug-in share a label, and the method's name tells them apart.
            if identity.estimator:
                design = row.contestant
            else:
                estimator = row.contestant
        digests.add(identity.digest)
        cells[design, estimator] = Pairing(design, estimator, row.shared_recovery, played=False)
    if len(tasks) == np.count_nonzero(board.shared) <= MAX_PLAYED_TASKS:
        seeds = max(int(entrant.rows["repeat"].max()) for entrant in board.entrants) + 1
        for (design, (name, equivalence)), estimator in product(designs.items(), estimators):
            method = replay.built_in(name, estimator, equivalence)
            if method and (design, estimator) not in cells:
                with suppress(ValueError):  # A task may be past the estimator's limits.
                    recovery = _played(method, board.terms, tasks, min(seeds, replay.SEEDS))
                    cells[design, estimator] = Pairing(design, estimator, recovery, played=True)
    yield from cells.values()


def _own_label(label: str, built_in: str | None) -> str:
    """Keep a user's part out of the row or column of the built-in one whose name it has."""
    return f"{label} (own)" if built_in is None and replay.is_part_name(label) else label


def _played(method: wwbcore.Method, terms: BoardTerms, tasks: list[Task], seeds: int) -> float:
    count = seeds if terms.noise or replay.buys_at_random(method) else 1
    means = replay.recoveries(method, terms, tasks, count).mean(axis=1)
    return float(pd.Series(means, [task.family for task in tasks]).groupby(level=0).mean().mean())
