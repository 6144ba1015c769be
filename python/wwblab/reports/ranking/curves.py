"""Boards that differ only in their budget, cut down to the tables that they have in common."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from wwblab.reports.inputs.measures import Measure
from wwblab.reports.ranking.boards import Board


@dataclass(eq=False)
class Curve:
    """A board for each budget, in ascending order, all on the same tables of one track."""

    track: str
    boards: list[Board]
    rng: int

    @property
    def title(self) -> str:
        return self.boards[0].describe([self.track])

    @property
    def measure(self) -> Measure:
        return self.boards[0].terms.measure

    @cached_property
    def points(self) -> pd.DataFrame:
        """Each contestant's score at each budget, with its interval."""
        return pd.DataFrame(
            {
                "budget": board.terms.budget,
                "contestant": entrant.contestant,
                "seed_variation": board.seeds[entrant].basis,
                **board.estimate(entrant, board.shared, self.rng),
            }
            for board in self.boards
            for entrant in board.entrants
        )

    @property
    def contestants(self) -> list[str]:
        """In order of their mean lead over the others, at the budgets that they have."""
        points = self.points
        merits = self.measure.merit(points[self.measure.name])
        lead = merits - merits.groupby(points["budget"]).transform("mean")
        means = lead.groupby(points["contestant"]).mean().round(9)
        return list(means.sort_values(ascending=False, kind="stable").index)


def curves(boards: list[Board], rng: int) -> list[Curve]:
    """Put each track of each board on the first curve with which it shares a table."""
    groups: dict[object, list[Curve]] = defaultdict(list)
    for board in sorted(boards, key=lambda one: (one.terms.budget, -np.count_nonzero(one.shared))):
        for track, on in board.tracks.items():
            group = groups[board.suite, track, board.terms._replace(budget=0, edition=0)]
            for curve in group:
                common = curve.boards[0].shared & board.shared
                if curve.boards[-1].terms.budget < board.terms.budget and common.any():
                    joined = [*curve.boards, board]
                    curve.boards = [replace(one, tables=common, shared=common) for one in joined]
                    break
            else:
                if (own := board.shared & on).any():
                    group.append(Curve(track, [replace(board, tables=own, shared=own)], rng))
    return sorted((curve for group in groups.values() for curve in group), key=_place)


def _place(curve: Curve) -> tuple[int, float]:
    return list(curve.boards[0].suite.tracks).index(curve.track), curve.boards[0].terms.noise
