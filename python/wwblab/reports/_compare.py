"""Two contestants, head to head."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

import wwbcore
from wwblab._text import first_few
from wwblab.catalog import Catalog
from wwblab.reports._report import plain
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.load import Loaded, PathName, Paths, Selection, load
from wwblab.reports.ranking.boards import Board, form_boards, name_tasks
from wwblab.reports.ranking.controls import OURS, run_control
from wwblab.reports.ranking.paired import differences
from wwblab.reports.ranking.replay import is_built_in, known_tasks, with_purchases
from wwblab.sweeps._budgets import Budget
from wwblab.sweeps._identity import identify


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` returns. Every difference is ``a`` less ``b``."""

    summary: pd.DataFrame
    """A row for each budget at which the two meet."""
    sources: pd.DataFrame
    """The difference on each source."""
    notes: pd.DataFrame
    """What is damaged or left out, and why."""

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb compare --json`` prints."""
        return plain(vars(self))


def compare(
    a: str,
    b: str,
    paths: Paths,
    *,
    catalog: Catalog | PathName | None = None,
    tasks: Iterable[str] | None = None,
    tracks: Iterable[str] | None = None,
    budgets: Iterable[Budget] | None = None,
    rng: int = 0,
) -> Comparison:
    """Compare two contestants on the tasks that both met, budget by budget.

    Parameters
    ----------
    a, b : str
        Each is a name on the leaderboard, or a model's name that only one contestant has. Against
        an agent, a built-in method that no sweep holds is run on the spot.
    paths, catalog, tasks, tracks, budgets, rng
        As for `report`.
    """

    def is_named(method: str) -> bool:
        # The leaderboard adds to a name that several methods share.
        return a.startswith(method) or b.startswith(method)

    loaded = load(paths, catalog, Selection(tasks, tracks, budgets), only=is_named)
    first, second = _resolve(a, loaded), _resolve(b, loaded)
    if first == second:
        raise ValueError(f"give two different contestants, not {first!r} twice")
    return _compared(first, second, loaded, rng)


def _compared(a: str, b: str, loaded: Loaded, rng: int) -> Comparison:
    entrants = []
    for entrant in loaded.entrants:
        if entrant.contestant in (a, b):
            # No board ranks fixed evidence with free purchases, but a pair may ask the difference.
            entrants.append(replace(entrant, terms=entrant.terms._replace(evidence="")))
            if source := entrant.terms.evidence:
                reason = f"it bought nothing itself, but was handed fixed evidence from {source}"
                loaded.notes.add("mixed", entrant.contestant, reason)
    entrants += _opponents(entrants, {a, b}, loaded)
    rows, sources = [], []
    for board in form_boards(entrants, loaded.notes):
        if len(board.entrants) == 1:
            alone = board.entrants[0].contestant
            reason = f"only {alone} has results with this noise, scorer and reference"
            loaded.notes.add("left out", board.title, reason)
            continue
        if (apart := board.tasks & ~board.shared).any():
            reason = f"the two met different references on {name_tasks(board.suite, apart)}"
            loaded.notes.add("left out", board.title, reason)
        pair = sorted(board.entrants, key=lambda entrant: entrant.contestant != a)
        board.measure_seeds(loaded.catalog, loaded.notes)
        row, by_source = differences(board, pair[0], pair[1], rng)
        rows.append(row | _same_masks(board, pair, loaded))
        sources.append(by_source)
    if not rows:
        terms = "at one budget, noise, scorer and reference"
        raise ValueError(f"{a} and {b} have no task in common {terms}")
    return Comparison(
        pd.DataFrame(rows), pd.concat(sources, ignore_index=True), loaded.notes.frame()
    )


def _resolve(name: str, loaded: Loaded) -> str:
    names = sorted({*loaded.methods, *(attempt.contestant for attempt in loaded.attempts)})
    read = {entrant.contestant for entrant in loaded.entrants if entrant.identity}
    namesakes = sorted(label for label in read if label.startswith(f"{name} ("))
    if name not in read and len(namesakes) > 1:
        choices = first_few(namesakes, spell=repr)
        raise ValueError(f"{name!r} is several methods, which are never pooled: use {choices}")
    if name in names:
        return name
    of_model = sorted({attempt.contestant for attempt in loaded.attempts if attempt.model == name})
    if len(of_model) > 1:
        choices = first_few(of_model, spell=repr)
        raise ValueError(f"{name!r} is several contestants, which are never pooled: use {choices}")
    if of_model or (loaded.attempts and is_built_in(name.removesuffix(OURS))):
        return of_model[0] if of_model else name
    choices = first_few(get_close_matches(name, names, len(names) + 1, 0), spell=repr)
    raise ValueError(f"unknown contestant {name!r}: these results have {choices}")


def _opponents(entrants: list[Entrant], names: set[str], loaded: Loaded) -> list[Entrant]:
    """Run the one of ``names`` that is a method wherever the agent has no opponent yet."""
    met = {(entrant.contestant, entrant.terms) for entrant in entrants if entrant.references}
    # A user's method may have a built-in name, and then that name is theirs.
    borrowed = {
        name
        for folder in loaded.folders
        for name in names.intersection(folder.manifest.methods)
        if not is_built_in(name) or folder.manifest.identity(name).digest != _digest(name)
    } - {e.contestant for e in entrants if e.identity and e.identity.built_in == e.contestant}
    added = []
    for agent in entrants:
        [label] = names - {agent.contestant}
        method = label.removesuffix(OURS)
        if agent.kind != "agent" or (label, agent.terms) in met or label in borrowed:
            continue
        tasks = known_tasks(agent, agent.covered, loaded.catalog)
        if is_built_in(method) and tasks and (agent.scorer, agent.edition) == (TODAY, 0):
            added.append(run_control(method, label, agent.budget, tasks, agent.suite))
    return added


def _digest(built_in: str) -> str:
    return identify(wwbcore.Method.of(built_in)).digest


def _same_masks(board: Board, pair: list[Entrant], loaded: Loaded) -> dict[str, Any]:
    """Pair attempts by task and repeat; a task's only attempt is paired with all of the other's."""
    sides = []
    for entrant in pair:
        rows = with_purchases(entrant.on(board.shared), loaded.catalog).rows
        if "bought" not in rows:
            reason = f"{entrant.contestant} kept no purchases: sweep it with --purchases"
            loaded.notes.add("left out", f"the share of equal purchases on {board.title}", reason)
            return {"pairs": 0, "same_masks": np.nan}
        sides.append(pd.DataFrame({name: rows[name] for name in ("task", "repeat", "bought")}))
    lone = pd.concat([side["task"].drop_duplicates(keep=False) for side in sides])
    # Repeats are matched in order, since the release counts them from 1 and seeds start at 0.
    for side in sides:
        turn = side.groupby("task")["repeat"].rank(method="first")
        side["repeat"] = turn.mask(side["task"].isin(lone), 0)
    pairs = pd.merge(*sides, on=["task", "repeat"])
    return {"pairs": len(pairs), "same_masks": (pairs["bought_x"] == pairs["bought_y"]).mean()}
