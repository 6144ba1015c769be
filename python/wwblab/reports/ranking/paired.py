"""The paired difference between two entrants of a board."""

from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.ranking.boards import MAX_LISTED_TASKS, Board
from wwblab.reports.ranking.seeds import BASES, seed_half_width
from wwblab.reports.ranking.statistics import DRAW, Totals, wilcoxon, without_each_source


def differences(
    board: Board, a: Entrant, b: Entrant, rng: int
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the figures of ``a`` less ``b`` on the shared tables, and a row for each source."""
    numbers = np.flatnonzero(board.shared)
    measure = board.terms.measure
    first, second = f"{measure.name}_a", f"{measure.name}_b"
    tasks = pd.DataFrame({first: a.on(board.shared).by_task(numbers)[0]})
    tasks[second] = b.on(board.shared).by_task(numbers)[0]
    tasks["difference"] = tasks[first] - tasks[second]
    sources, families = board.suite.sources[numbers], board.suite.families[numbers]
    totals = {name: Totals.of(tasks[name], sources, families) for name in tasks}
    of_seeds = seed_half_width(board.shared, board.seeds[a], board.seeds[b])
    low, high = totals["difference"].interval(rng, of_seeds)
    by_source = tasks.groupby(sources).mean()
    by_source["without"] = without_each_source(tasks["difference"], sources, families)
    gaps = by_source["difference"].to_numpy()
    leads = (measure.merit(by_source[first]) - measure.merit(by_source[second])).to_numpy()
    place = {"board": board.title, "budget": board.terms.budget}
    row = {
        **place,
        "a": a.contestant,
        "b": b.contestant,
        "tasks": len(tasks),
        "sources": len(by_source),
        **{name: total.mean() for name, total in totals.items()},
        "low": low,
        "high": high,
        "source_mean": gaps.mean(),
        "wins": int(np.sum(leads > DRAW)),
        "draws": int(np.sum(np.abs(leads) <= DRAW)),
        "losses": int(np.sum(leads < -DRAW)),
        "wilcoxon_p": np.nan if measure.is_time else wilcoxon(gaps),
        "leave_one_out_low": by_source["without"].min(),
        "leave_one_out_high": by_source["without"].max(),
        "noise": board.terms.noise,
        "measure": measure.name,
        "seed_variation": max(board.seeds[a].basis, board.seeds[b].basis, key=BASES.index),
    }
    if len(tasks) > MAX_LISTED_TASKS:
        return row, pd.DataFrame(columns=[*place, "source", *by_source])
    names = board.suite.describe(numbers)["source"].groupby(sources).first()
    return row, pd.DataFrame({**place, "source": names, **by_source})
