"""Two contestants, head to head."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from wwblab._text import first_few
from wwblab.catalog import Catalog
from wwblab.reports._report import plain
from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.load import Loaded, PathName, Paths, Selection, load
from wwblab.reports.ranking.boards import Board, form_boards
from wwblab.reports.ranking.controls import BUILT_IN, add_control, is_taken
from wwblab.reports.ranking.paired import differences
from wwblab.reports.ranking.replay import is_built_in, with_purchases
from wwblab.sweeps.budgets import Budget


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
    measure: str | None = None,
) -> Comparison:
    """Compare two contestants on the tasks that both met, budget by budget.

    Parameters
    ----------
    a, b : str
        Each is a name on the leaderboard, or a model's name that only one contestant has. Against
        an agent, a built-in method that no sweep holds is run on the spot.
    paths, catalog, tasks, tracks, budgets, rng, measure
        As for `report`.
    """

    def is_named(method: str) -> bool:
        # The leaderboard adds to a name that several methods share.
        return a.startswith(method) or b.startswith(method)

    loaded = load(paths, catalog, Selection(tasks, tracks, budgets), measure, only=is_named)
    first, second = _resolve(a, loaded), _resolve(b, loaded)
    if first == second:
        raise ValueError(f"give two different contestants, not {first!r} twice")
    return _compared(first, second, loaded, rng)


def _compared(a: str, b: str, loaded: Loaded, rng: int) -> Comparison:
    entrants, agents = [], {attempt.contestant for attempt in loaded.attempts}
    # No board ranks fixed evidence or one shot with free purchases, but a pair may ask the gap.
    freed: dict[str, Any] = {"evidence": "", "batch": 1} if {a, b} <= agents else {"evidence": ""}
    for entrant in loaded.entrants:
        if entrant.contestant in (a, b):
            entrants.append(replace(entrant, terms=entrant.terms._replace(**freed)))
            if source := entrant.terms.evidence:
                reason = f"it bought nothing itself, but was handed fixed evidence from {source}"
                loaded.notes.add("mixed", entrant.contestant, reason)
    rows, sources = [], []
    for board in form_boards(entrants, loaded.notes):
        first = board.entrants[0]
        if len(board.entrants) == 1 and first.kind == "agent" and board.available_tasks:
            other = b if first.contestant == a else a
            method = other.removesuffix(BUILT_IN)
            if is_built_in(method) and not (other == method and is_taken(method, loaded)):
                add_control(board, other)
        if len(board.entrants) == 1:
            reason = f"only {first.contestant} has results on these terms"
            loaded.notes.add("left out", board.title, reason)
            continue
        if board.unshared.any():
            reason = f"the two met different references on {board.suite.name(board.unshared)}"
            loaded.notes.add("left out", board.title, reason)
        pair = sorted(board.entrants, key=lambda entrant: entrant.contestant != a)
        board.measure_seeds(loaded.notes)
        row, by_source = differences(board, pair[0], pair[1], rng)
        rows.append(row | _same_masks(board, pair, loaded))
        sources.append(by_source)
    if not rows:
        terms = "at one budget, noise, goal, scorer and reference"
        lacking = [
            n.reason for n in loaded.notes.frame().itertuples() if loaded.measure in n.reason
        ]
        raise ValueError("; ".join([f"{a} and {b} have no task in common {terms}", *lacking[:1]]))
    return Comparison(
        pd.DataFrame(rows), pd.concat(sources, ignore_index=True), loaded.notes.frame()
    )


def _resolve(name: str, loaded: Loaded) -> str:
    """Return the contestant that a name stands for."""
    names = sorted({*loaded.methods, *(attempt.contestant for attempt in loaded.attempts)})
    methods = {entrant.contestant for entrant in loaded.entrants if entrant.identity}
    same_name = [
        label for label in methods if label.startswith(f"{name} (") and name not in methods
    ]
    same_model = {a.contestant for a in loaded.attempts if a.model == name and name not in names}
    for kind, found in {"methods": same_name, "contestants": same_model}.items():
        if len(found) > 1:
            choices = first_few(sorted(found), spell=repr)
            raise ValueError(f"{name!r} is several {kind}, which are never pooled: use {choices}")
    if same_model:
        return same_model.pop()
    if name in names or (loaded.attempts and is_built_in(name.removesuffix(BUILT_IN))):
        return name
    choices = first_few(get_close_matches(name, names, len(names) + 1, 0), spell=repr)
    raise ValueError(f"unknown contestant {name!r}: these results have {choices}")


def _same_masks(board: Board, pair: list[Entrant], loaded: Loaded) -> dict[str, Any]:
    """Pair attempts by task and repeat; a task's only attempt is paired with all of the other's."""
    sides = []
    for entrant in pair:
        rows = with_purchases(entrant.on(board.shared)).rows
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
