"""Two contestants, head to head."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from wwblab.catalog import Catalog
from wwblab.reports._report import plain
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import Entrant, joined
from wwblab.reports.inputs.load import Loaded, PathName, Paths, Selection, load
from wwblab.reports.inputs.notes import listed
from wwblab.reports.ranking.boards import Board, form_boards, name_tasks
from wwblab.reports.ranking.controls import SEEDS, episodes, is_built_in, known_tasks, run_control
from wwblab.reports.ranking.standings import MAX_LISTED_TASKS
from wwblab.reports.ranking.statistics import DRAW, Totals, wilcoxon, without_each_source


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
    budgets: Iterable[int] | None = None,
    rng: int = 0,
) -> Comparison:
    """Compare two contestants on the tasks that both met, budget by budget.

    Each is a name on the leaderboard, or a model's name that only one contestant has. Against an
    agent, a built-in method that no sweep holds is run on the spot.
    """
    loaded = load(paths, catalog, Selection(tasks, tracks, budgets), only=lambda m: m in (a, b))
    a, b = _resolve(a, loaded), _resolve(b, loaded)
    if a == b:
        raise ValueError(f"give two different contestants, not {a!r} twice")
    entrants = [entrant for entrant in loaded.entrants if entrant.contestant in (a, b)]
    entrants += _opponents(entrants, {a, b}, loaded)
    rows, sources = [], []
    for board in form_boards(entrants, loaded.notes):
        if len(board.entrants) == 1:
            reason = (
                f"only {board.entrants[0].contestant} has results with this scorer and reference"
            )
            loaded.notes.add("left out", board.title, reason)
            continue
        if (apart := board.tasks & ~board.shared).any():
            reason = f"the two met different references on {name_tasks(board.suite, apart)}"
            loaded.notes.add("left out", board.title, reason)
        pair = sorted(board.entrants, key=lambda entrant: entrant.contestant != a)
        row, by_source = _differences(board, pair[0], pair[1], rng)
        rows.append(row | _same_masks(board, pair, loaded))
        sources.append(by_source)
    if not rows:
        raise ValueError(f"{a} and {b} have no task in common at one budget, scorer and reference")
    return Comparison(
        pd.DataFrame(rows), pd.concat(sources, ignore_index=True), loaded.notes.frame()
    )


def _resolve(name: str, loaded: Loaded) -> str:
    names = sorted({*loaded.methods, *(attempt.contestant for attempt in loaded.attempts)})
    if name in names:
        return name
    of_model = sorted({attempt.contestant for attempt in loaded.attempts if attempt.model == name})
    if len(of_model) > 1:
        choices = listed(map(repr, of_model), len(of_model))
        raise ValueError(f"{name!r} is several contestants, which are never pooled: use {choices}")
    if of_model or (loaded.attempts and is_built_in(name)):
        return of_model[0] if of_model else name
    choices = listed(map(repr, get_close_matches(name, names, len(names) + 1, 0)), len(names))
    raise ValueError(f"unknown contestant {name!r}: these results have {choices}")


def _opponents(entrants: list[Entrant], names: set[str], loaded: Loaded) -> list[Entrant]:
    """Run the one of ``names`` that is a method wherever the agent has no opponent yet."""
    met = {(entrant.contestant, entrant.budget) for entrant in entrants if entrant.references}
    added = []
    for agent in entrants:
        [method] = names - {agent.contestant}
        if agent.kind == "agent" and (method, agent.budget) not in met and is_built_in(method):
            tasks = known_tasks(agent, agent.covered, loaded.catalog)
            if tasks and (agent.scorer, agent.edition) == (TODAY, 0):
                added.append(run_control(method, agent.budget, tasks, agent.suite))
    return added


def _differences(
    board: Board, a: Entrant, b: Entrant, rng: int
) -> tuple[dict[str, Any], pd.DataFrame]:
    numbers = np.flatnonzero(board.shared)
    tasks = pd.DataFrame({"recovery_a": a.on(board.shared).by_task(numbers)[0]})
    tasks["recovery_b"] = b.on(board.shared).by_task(numbers)[0]
    tasks["difference"] = tasks["recovery_a"] - tasks["recovery_b"]
    source, family = (
        pd.Series(board.suite.sources[numbers]),
        pd.Series(board.suite.families[numbers]),
    )
    totals = {name: Totals.of(tasks[name], source, family) for name in tasks}
    low, high = totals["difference"].interval(rng)
    by_source = tasks.groupby(source).mean()
    by_source["without"] = without_each_source(tasks["difference"], source, family)
    differences = by_source["difference"].to_numpy()
    place = {"board": board.title, "budget": board.budget}
    row = {
        **place,
        "a": a.contestant,
        "b": b.contestant,
        "tasks": len(tasks),
        "sources": len(by_source),
        **{name: total.mean() for name, total in totals.items()},
        "low": low,
        "high": high,
        "source_mean": differences.mean(),
        "wins": int(np.sum(differences > DRAW)),
        "draws": int(np.sum(np.abs(differences) <= DRAW)),
        "losses": int(np.sum(differences < -DRAW)),
        "wilcoxon_p": wilcoxon(differences),
        "leave_one_out_low": by_source["without"].min(),
        "leave_one_out_high": by_source["without"].max(),
    }
    shown = numbers[:0] if len(tasks) > MAX_LISTED_TASKS else numbers
    names = board.suite.describe(shown)["source"].groupby(source).first().rename("source")
    by_source = pd.concat([names, by_source], axis=1, join="inner")
    return row, pd.DataFrame({**place, **by_source})


def _same_masks(board: Board, pair: list[Entrant], loaded: Loaded) -> dict[str, Any]:
    """Pair attempts by task and repeat; a task's only attempt is paired with all of the other's."""
    sides = []
    for entrant in pair:
        rows = _with_purchases(entrant.on(board.shared), loaded.catalog).rows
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


def _with_purchases(entrant: Entrant, catalog: Catalog) -> Entrant:
    """Play a built-in method's first seeds again, if its sweep did not keep what they bought."""
    if "bought" in entrant.rows or not is_built_in(entrant.contestant):
        return entrant
    tasks = known_tasks(entrant, entrant.covered, catalog)
    if len(tasks) < np.count_nonzero(entrant.covered):
        return entrant
    seeds = min(int(entrant.rows["repeat"].max()) + 1, SEEDS)
    parts = [episodes(entrant.contestant, entrant.budget, *one, seeds) for one in tasks.items()]
    return replace(entrant, rows=joined(parts))
