"""Boards that differ only in their budget, cut down to the tasks that they have in common."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports.inputs.entrants import BoardTerms, Entrant, Flags
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.seeds import seed_reach
from wwblab.reports.ranking.standings import recovery_totals


@dataclass(eq=False)
class Curve:
    """A board for each budget, in ascending order, all on the same tasks of one track."""

    track: str
    boards: list[Board]
    tasks: Flags

    @property
    def terms(self) -> BoardTerms:
        """Those of the lowest budget."""
        return self.boards[0].terms

    @property
    def title(self) -> str:
        return self.boards[0].describe([self.track], self.tasks)

    def points(self, rng: int | None = None) -> pd.DataFrame:
        """Return each contestant's recovery at each budget; with ``rng``, its interval too."""
        return pd.DataFrame(
            _point(board, entrant, rng) for board in self.boards for entrant in board.entrants
        )

    def common_with(self, board: Board) -> Flags:
        """Return the tasks that would be left if ``board`` joined."""
        common, theirs = self.tasks & board.shared, board.entrants[0].references
        for task, reference in self.boards[0].entrants[0].references.items():
            common[task] &= reference == theirs.get(task)
        return common


def curves(boards: list[Board]) -> Iterator[Curve]:
    """Put each track of each board on the first curve with which it shares a table."""
    groups: dict[object, list[Curve]] = defaultdict(list)
    for board in sorted(boards, key=lambda one: (one.budget, -np.count_nonzero(one.shared))):
        for track, on in board.tracks.items():
            group = groups[board.suite, track, board.terms._replace(budget=0)]
            for curve in group:
                common = curve.common_with(board)
                if curve.boards[-1].budget < board.budget and common.any():
                    curve.boards.append(board)
                    curve.tasks = common
                    break
            else:
                if (own := board.shared & on).any():
                    group.append(Curve(track, [board], own))
    found = [curve for group in groups.values() for curve in group]
    for curve in sorted(found, key=_place):
        cut = [replace(one, tasks=curve.tasks, shared=curve.tasks) for one in curve.boards]
        yield replace(curve, boards=cut)


def by_merit(points: pd.DataFrame) -> list[str]:
    """Order contestants by their mean lead over the others at the budgets that they have."""
    lead = points["recovery"] - points.groupby("budget")["recovery"].transform("mean")
    means = lead.groupby(points["contestant"]).mean().round(9)
    return list(means.sort_values(ascending=False, kind="stable").index)


def _place(curve: Curve) -> tuple[int, float]:
    return list(curve.boards[0].suite.tracks).index(curve.track), curve.terms.noise


def _point(board: Board, entrant: Entrant, rng: int | None) -> dict[str, Any]:
    totals, spread = recovery_totals(board, entrant), board.spreads[entrant]
    point = {"budget": board.budget, "contestant": entrant.contestant, "recovery": totals.mean()}
    if rng is not None:
        low, high = totals.interval(rng, seed_reach(board.suite, board.shared, spread))
        point |= {"low": low, "high": high, "seed_variation": spread.basis}
    return point
