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
from wwblab.reports.ranking import replay
from wwblab.reports.ranking.boards import Board, form_boards
from wwblab.reports.ranking.controls import BUILT_IN, add_control, is_taken
from wwblab.reports.ranking.paired import differences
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
    rows, sources = [], []
    for board in form_boards(_entrants(first, second, loaded), loaded.notes):
        if len(board.entrants) == 1 and board.agents and board.available.any():
            other = second if board.agents[0].contestant == first else first
            if replay.built_in(other.removesuffix(BUILT_IN)) and not is_taken(other, loaded):
                add_control(board, other)
        if len(board.entrants) == 1:
            reason = f"only {board.entrants[0].contestant} has results on these terms"
            loaded.notes.add("left out", board.title, reason)
            continue
        board.close(loaded.notes)
        pair = sorted(board.entrants, key=lambda entrant: entrant.contestant != first)
        row, by_source = differences(board, pair[0], pair[1], rng)
        rows.append(row | _same_masks(board, pair, loaded))
        sources.append(by_source)
    notes = loaded.notes.frame()
    if not rows:
        cause = f"{first} and {second} have no task in common at one budget, noise, goal, scorer"
        lacking = [reason for reason in notes["reason"] if loaded.measure in reason]
        raise ValueError("; ".join([f"{cause} and reference", *lacking[:1]]))
    return Comparison(pd.DataFrame(rows), pd.concat(sources, ignore_index=True), notes)


def _resolve(name: str, loaded: Loaded) -> str:
    """Return the contestant that a name stands for."""
    agents = {attempt.contestant for attempt in loaded.attempts}
    methods = {entrant.contestant for entrant in loaded.entrants} - agents
    names = sorted(loaded.methods | agents)
    same_name = {
        label for label in methods if label.startswith(f"{name} (") and name not in methods
    }
    same_model = {a.contestant for a in loaded.attempts if a.model == name and name not in names}
    for kind, found in {"methods": same_name, "contestants": same_model}.items():
        if len(found) > 1:
            choices = first_few(sorted(found), spell=repr)
            raise ValueError(f"{name!r} is several {kind}, which are never pooled: use {choices}")
    if same_model or name in names or (agents and replay.built_in(name.removesuffix(BUILT_IN))):
        return min(same_model, default=name)
    choices = first_few(get_close_matches(name, names, len(names) + 1, 0), spell=repr)
    raise ValueError(f"unknown contestant {name!r}: these results have {choices}")


def _entrants(a: str, b: str, loaded: Loaded) -> list[Entrant]:
    """No board ranks fixed evidence or one shot with free purchases, but a pair may ask the gap."""
    own = [entrant for entrant in loaded.entrants if entrant.contestant in (a, b)]
    for entrant in own:
        if source := entrant.terms.evidence:
            reason = f"it bought nothing itself, but was handed fixed evidence from {source}"
            loaded.notes.add("mixed", entrant.contestant, reason)
    are_agents = {a, b} <= {attempt.contestant for attempt in loaded.attempts}
    freed: dict[str, Any] = {"evidence": "", "batch": 1} if are_agents else {"evidence": ""}
    return [replace(entrant, terms=entrant.terms._replace(**freed)) for entrant in own]


def _same_masks(board: Board, pair: list[Entrant], loaded: Loaded) -> dict[str, Any]:
    """Pair attempts by task and repeat; a task's only attempt is paired with all of the other's."""
    sides = [replay.with_purchases(entrant.on(board.shared)).rows for entrant in pair]
    if lacking := [one for one, rows in zip(pair, sides, strict=True) if "purchases" not in rows]:
        reason = f"{lacking[0].contestant} kept no purchases: sweep it with --purchases"
        loaded.notes.add("left out", f"the share of equal purchases on {board.title}", reason)
        return {"pairs": 0, "same_masks": np.nan}
    lone = pd.concat([side["table"].drop_duplicates(keep=False) for side in sides])
    for index, side in enumerate(sides):
        # Repeats are matched in order, since the release counts them from 1 and seeds start at 0.
        turn = (
            side.groupby("table")["repeat"].rank(method="first").mask(side["table"].isin(lone), 0)
        )
        sides[index] = side[["table", "purchases"]].assign(turn=turn)
    pairs = pd.merge(*sides, on=["table", "turn"])
    return {"pairs": len(pairs), "same_masks": pairs["purchases_x"].eq(pairs["purchases_y"]).mean()}
