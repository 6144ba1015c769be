"""The paired difference between two entrants of a board."""

from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.seeds import seed_reach, weakest
from wwblab.reports.ranking.standings import MAX_LISTED_TASKS
from wwblab.reports.ranking.statistics import DRAW, Totals, wilcoxon, without_each_source


def differences(
    board: Board, a: Entrant, b: Entrant, rng: int
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the figures of ``a`` less ``b`` on the shared tasks, and a row for each source."""
    numbers = np.flatnonzero(board.shared)
    tasks = pd.DataFrame({"recovery_a": a.on(board.shared).by_task(numbers)[0]})
    tasks["recovery_b"] = b.on(board.shared).by_task(numbers)[0]
    tasks["difference"] = tasks["recovery_a"] - tasks["recovery_b"]
    source, family = (
        pd.Series(board.suite.sources[numbers]),
        pd.Series(board.suite.families[numbers]),
    )
    totals = {name: Totals.of(tasks[name], source, family) for name in tasks}
    spreads = board.spreads[a], board.spreads[b]
    low, high = totals["difference"].interval(rng, seed_reach(board.suite, board.shared, *spreads))
    by_source = tasks.groupby(source).mean()
    by_source["without"] = without_each_source(tasks["difference"], source, family)
    gaps = by_source["difference"].to_numpy()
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
        "source_mean": gaps.mean(),
        "wins": int(np.sum(gaps > DRAW)),
        "draws": int(np.sum(np.abs(gaps) <= DRAW)),
        "losses": int(np.sum(gaps < -DRAW)),
        "wilcoxon_p": wilcoxon(gaps),
        "leave_one_out_low": by_source["without"].min(),
        "leave_one_out_high": by_source["without"].max(),
        "noise": board.terms.noise,
        "seed_variation": weakest(*spreads),
    }
    shown = numbers[:0] if len(tasks) > MAX_LISTED_TASKS else numbers
    names = board.suite.describe(shown)["source"].groupby(source).first().rename("source")
    by_source = pd.concat([names, by_source], axis=1, join="inner")
    return row, pd.DataFrame({**place, **by_source})
