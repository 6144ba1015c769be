"""Boards that differ only in their budget, cut down to the tables that they have in common."""

from dataclasses import replace

import pandas as pd

from wwblab._lists import grouped
from wwblab.reports.ranking.boards import Board, overlapping


class Curve:
    """A board for each budget, in ascending order, all on the same tables of one track."""

    def __init__(self, boards: list[Board], rng: int) -> None:
        self.boards, self.title = boards, boards[0].describe()
        self.measure = boards[0].terms.measure
        self.points = pd.DataFrame(
            {"budget": board.terms.budget, "contestant": entrant.contestant}
            | board.estimate(entrant, board.shared, rng)
            for board in boards
            for entrant in board.entrants
        )
        # Contestants go by their mean lead over the others, at the budgets that they have.
        merits = boards[0].merit(self.points[self.measure.name])
        leads = merits - merits.groupby(self.points["budget"]).transform("mean")
        means = leads.groupby(self.points["contestant"]).mean().round(9)
        self.contestants = list(means.sort_values(ascending=False, kind="stable").index)


def curves(boards: list[Board], rng: int, least: int = 1) -> list[Curve]:
    """Return the curves that have at ``least`` so many budgets, by track and then by noise."""
    ordered = sorted(boards, key=lambda one: (one.terms.budget, -one.shared.sum()))
    alike, found = grouped(ordered, lambda one: (one.suite, one.terms._replace(budget=0))), []
    for (suite, terms), own in alike.items():
        for place, on in enumerate(suite.tracks.values()):
            for members, common in overlapping((board, board.shared & on) for board in own):
                if len(members) >= least:
                    cut = [replace(board, tables=common, shared=common) for board in members]
                    found.append((place, terms.noise, Curve(cut, rng)))
    return [curve for *_, curve in sorted(found, key=lambda one: one[:2])]
