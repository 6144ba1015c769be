"""The paired difference between two entrants of a board."""

from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.ranking.boards import MAX_LISTED_TASKS, Board
from wwblab.reports.ranking.seeds import BASES, seed_half_width
from wwblab.reports.ranking.statistics import DRAW, estimate, wilcoxon, without_each_source


def differences(
    board: Board, a: Entrant, b: Entrant, rng: int
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the figures of ``a`` less ``b`` on the shared tables, and a row for each source."""
    measure, seeds = board.terms.measure, (board.seeds[a], board.seeds[b])
    first, second = f"{measure.name}_a", f"{measure.name}_b"
    ours, theirs = a.tasks_among(board.shared), b.tasks_among(board.shared)
    tasks = ours.assign(score=ours["score"] - theirs["score"])
    difference, low, high = estimate(tasks, rng, seed_half_width(board.shared, *seeds))
    scores = {first: ours["score"], second: theirs["score"], "difference": tasks["score"]}
    sources = pd.DataFrame(scores).groupby(tasks["source"], observed=True).mean()
    sources["without"] = without_each_source(tasks)
    leads = board.merit(sources[first]) - board.merit(sources[second])
    gaps = sources["difference"].to_numpy() / board.unit
    place = {"board": board.title, "budget": board.terms.budget}
    row = {
        **place,
        "a": a.contestant,
        "b": b.contestant,
        "tasks": len(tasks),
        "sources": len(sources),
        first: board.mean(a),
        second: board.mean(b),
        "difference": difference,
        "low": low,
        "high": high,
        "source_mean": sources["difference"].mean(),
        "wins": int(np.sum(leads > DRAW)),
        "draws": int(np.sum(np.abs(leads) <= DRAW)),
        "losses": int(np.sum(leads < -DRAW)),
        "wilcoxon_p": np.nan if measure.is_time else wilcoxon(gaps),
        "leave_one_out_low": sources["without"].min(),
        "leave_one_out_high": sources["without"].max(),
        "noise": board.terms.noise,
        "measure": measure.name,
        "seed_variation": max((one.basis for one in seeds), key=BASES.index),
    }
    listed = sources if len(tasks) <= MAX_LISTED_TASKS else sources[:0]
    return row, pd.DataFrame({**place, "source": list(listed.index), **listed})
