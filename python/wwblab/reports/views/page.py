"""A report as one HTML page."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_hex

from wwblab._lists import grouped
from wwblab._pages import Chart, Column, Table, number, render, words
from wwblab._text import counted, encodable
from wwblab.reports._contents import ReportContents
from wwblab.reports.inputs.measures import Measure
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.curves import curves
from wwblab.reports.ranking.statistics import DRAW
from wwblab.reports.views import tables
from wwblab.reports.views.charts import Charts
from wwblab.reports.views.transcripts import transcript

# Further boards get their tables alone; a report on that budget and track has their charts.
CHARTED_BOARDS = 4
AGENT_SHADE = "#e8f2fa"
HEAT = LinearSegmentedColormap.from_list("heat", ["#ffffff", "#cfe5f3", "#6db3dd"])


def page(report: ReportContents, transcripts: bool) -> str:
    """Return the page's text. Without ``transcripts``, it is fit to publish."""
    sections = [_Section(report, board) for board in report._boards]
    ranked = sorted(sections, key=_Section.headline_order)
    charts = Charts([section.board for section in ranked], Measure(report.measure))
    for section in ranked[:CHARTED_BOARDS]:
        section.draw(charts)
    notes = report.notes.to_numpy().tolist()
    attempts = sorted(report._attempts, key=lambda a: (a.contestant, a.budget, a.task, a.repeat))
    return render(
        "wwblab.reports.views",
        "report.html",
        lede=_lede(report.leaderboard),
        # The board with most to show leads, and the others keep the order of their budgets.
        boards=sorted(sections, key=lambda section: section is not ranked[0]),
        curves=[charts.budgets(curve) for curve in curves(report._boards, report._rng, least=2)],
        audit=list(tables.audit(report.audit)),
        flips=report.audit.get("consistency", pd.DataFrame()).to_dict("records"),
        cards=report.validity.to_dict("records"),
        attempts=grouped(attempts if transcripts else [], lambda a: (a.contestant, a.budget)),
        transcript=transcript,
        notes=notes if transcripts else [_published(report._paths, *note) for note in notes],
        damaged=(report.notes["kind"] == "damaged").any(),
        provenance=list(report.provenance.groupby(["kind", "subject"], sort=False)),
        threshold=report.threshold,
    )


class _Section:
    """What the page shows of one board."""

    def __init__(self, report: ReportContents, board: Board) -> None:
        def own(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[frame["board"] == board.title]

        self.board, self.rows = board, (rows := own(report.leaderboard))
        self.order, self.tasks = rows["contestant"], own(report.tasks)
        self.passes, self.pairs = own(report.tolerances), own(report.inference)
        self.measure, self.exhausted = board.terms.measure, rows["exhausted"].iloc[0]
        # Either the budget buys every cell, or all that the rules leave distinct.
        is_perfect = "recovery" in rows and not board.agents and rows["worst"].min() >= 1 - DRAW
        self.is_solved = bool(is_perfect or self.exhausted >= board.tables.sum())
        self.headliners = rows[~rows["knows_unmeasured"] & (not self.is_solved)]
        table = tables.leaderboard(rows, report.threshold, self.measure)
        shades = [AGENT_SHADE if kind == "agent" else "" for kind in rows["kind"]]
        columns = [replace(column, shades=shades) for column in table.columns]
        self.table = replace(table, title="", columns=columns)
        self.tracks = list(tables.by_track(own(report.tracks), self.order, self.measure))
        self.figures: list[Chart | Table] = []
        self.task_figures: list[Chart] = []

    def headline_order(self) -> tuple[float, ...]:
        """Prefer a board that leaves something to infer, then most agents, then middling scores."""
        middling = "recovery" in self.rows and self.rows["recovery"].between(0.2, 0.9).any()
        agents, size = (self.headliners["kind"] == "agent").sum(), self.board.tables.sum()
        budget = self.board.terms.budget
        return self.is_solved, self.exhausted > 0, -agents, not middling, -size, -budget

    def draw(self, charts: Charts) -> None:
        self.figures = [charts.ranking(self.rows), *self._pair_table()]
        self.figures += charts.tolerances(self.passes, self.order)
        self.task_figures += charts.tasks(self.tasks, self.order)

    def leader(self) -> str:
        if len(self.headliners):
            best = self.headliners.iloc[0]
            return f"{best['contestant']} leads with {self._spelt(best)}"
        flagged = "every contestant knows cells that it never bought"
        return "nothing is left to infer" if self.is_solved else flagged

    def tiles(self) -> Iterator[tuple[str, str]]:
        label, is_agent = self.measure.label.lower(), self.headliners["kind"] == "agent"
        kinds = {"agent": self.headliners[is_agent], "method": self.headliners[~is_agent]}
        leaders = {kind: own.iloc[0] for kind, own in kinds.items() if len(own)}
        for kind, best in leaders.items():
            yield self._spelt(best), f"{best['contestant']}: {label} of the best {kind}"
        first = next(iter(leaders.values()))
        yield f"{first['exact']:.0%}", f"{first['contestant']}: attempts that pick the best setting"
        yield f"{first['strict']:.0%}", "attempts with every effect right, to a tenth of the range"
        if len(leaders) == 1:
            yield (
                f"{first['cvar']:{self.measure.digits}}",
                f"{label} in its worst fifth of attempts",
            )

    def task_table(self) -> Table:
        if self.tasks.empty:
            return Table("This board has too many tables to list.", [])
        wide = self.tasks.pivot(index=["family", "task", "shared"], columns="contestant")
        names = [str(task) if shared else f"{task} \N{DAGGER}" for _, task, shared in wide.index]
        columns = [Column("Task", names), words("family", "Family", wide.index.get_level_values(0))]
        key = "\N{DAGGER} Not everyone met the same reference, so this row decides no rank."
        heat = self._shaded(wide[self.measure.name][self.order], False)
        return Table("" if self.tasks["shared"].all() else key, columns + heat)

    def _pair_table(self) -> Iterator[Table]:
        wide = self.pairs.pivot(index="design", columns="estimator")
        if len(self.pairs) > 1:
            order = self.pairs["design"].unique(), self.pairs["estimator"].unique()
            scores, played = wide[self.measure.name].loc[order], wide["played"].loc[order].eq(True)
            caption = f"{self.measure.label} when each estimator gets the purchases of each row."
            if played.any(axis=None):
                caption += " A star marks a pair that the results lack, and the report played."
            columns = [words("design", "Design", scores.index), *self._shaded(scores, played)]
            yield Table(caption, columns, title="Design \N{MULTIPLICATION SIGN} estimator")

    def _shaded(self, scores: pd.DataFrame, starred: pd.DataFrame | bool) -> list[Column]:
        top = 1 if self.measure.is_share else scores.max(axis=None) or 1
        cells = scores.map(number, spec=self.measure.digits)
        cells = cells.mask(scores.notna() & starred, "*" + cells)
        shades = scores.map(lambda score: to_hex(HEAT(score / top), keep_alpha=True))
        return [
            Column(name, [*cells[name]], numeric=True, shades=[*shades[name]]) for name in scores
        ]

    def _spelt(self, row: pd.Series) -> str:
        return format(row[f"shared_{self.measure.name}"], self.measure.digits)


def _published(paths: list[Path], kind: str, subject: str, reason: str) -> list[str]:
    """Return a note without the folders above the results, or anything quoted from a file."""
    if kind == "damaged":
        reason = "it could not be read"
    for path in sorted(paths, key=lambda path: -len(str(path))):
        if path.parent != path:
            subject, reason = (
                text.replace(encodable(path), encodable(path.name)) for text in (subject, reason)
            )
    return [kind, subject, reason]


def _lede(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "No attempt has a score yet."
    agents = rows["kind"] == "agent"
    names = {"agent": rows["contestant"][agents], "method": rows["contestant"][~agents]}
    who = " and ".join(counted(own.nunique(), kind) for kind, own in names.items() if len(own))
    return (
        f"How well {who} reconstruct every outcome of an experiment from a few runs, "
        f"over {counted(rows['attempts'].sum(), 'episode')}."
    )
