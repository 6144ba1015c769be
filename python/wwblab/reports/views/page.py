"""A report as one HTML page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.colors import to_hex

from wwblab._pages import Column, Table, number, render, words
from wwblab._text import counted, encodable
from wwblab.reports._contents import ReportContents
from wwblab.reports.inputs.attempts import Attempt
from wwblab.reports.inputs.measures import RECOVERY, Measure
from wwblab.reports.ranking.curves import curves
from wwblab.reports.ranking.statistics import DRAW
from wwblab.reports.views import tables
from wwblab.reports.views.charts import HEAT, Charts
from wwblab.reports.views.transcripts import transcript

# Further boards get their tables alone; a report on that budget and track has their charts.
CHARTED_BOARDS = 4
AGENT_SHADE = "#e8f2fa"


def page(report: ReportContents, transcripts: bool) -> str:
    """Return the page's text. Without ``transcripts``, it is fit to publish."""
    rows = sorted(
        (own for _, own in report.leaderboard.groupby("board", sort=False)), key=_headline_order
    )
    entrants = [entrant for board in report._boards for entrant in board.entrants]
    identities = {one.contestant: one.identity for one in entrants if one.kind != "agent"}
    measure = report._boards[0].terms.measure if rows else RECOVERY
    charts = Charts(pd.concat(rows) if rows else report.leaderboard, identities, measure)
    charted = {own["board"].iloc[0] for own in rows[:CHARTED_BOARDS]}
    # The board with most to show leads, and the others keep the order of their budgets.
    rows[1:] = sorted(rows[1:], key=lambda own: own.index[0])
    notes = report.notes.to_numpy().tolist()
    return render(
        "wwblab.reports.views",
        "report.html",
        lede=_lede(report),
        tiles=list(_tiles(_trusted(rows[0]), measure)) if rows else [],
        boards=[_board(report, own, charts, own["board"].iloc[0] in charted) for own in rows],
        curves=[charts.budgets(c) for c in curves(report._boards, report._rng, least=2)],
        audit=list(tables.audit(report.audit)),
        flips=report.audit.get("consistency", pd.DataFrame()).to_dict("records"),
        cards=report.validity.to_dict("records"),
        attempts=_grouped(report._attempts) if transcripts else [],
        transcript=transcript,
        notes=notes if transcripts else [_published(report._paths, *note) for note in notes],
        damaged=int((report.notes["kind"] == "damaged").sum()),
        provenance=list(report.provenance.groupby(["kind", "subject"], sort=False)),
        threshold=report.threshold,
    )


def _headline_order(rows: pd.DataFrame) -> tuple[float, ...]:
    """Prefer a board that leaves something to infer, then most agents, then middling scores."""
    exhausted = _is_exhausted(rows), rows["exhausted"].iloc[0] > 0
    middling = "recovery" in rows and rows["recovery"].between(0.2, 0.9).any()
    agents = (_trusted(rows)["kind"] == "agent").sum()
    return *exhausted, -agents, not middling, -rows["tasks"].max(), -rows["budget"].iloc[0]


def _trusted(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the contestants that may make a headline."""
    return rows[~rows["knows_unmeasured"]]


def _is_exhausted(rows: pd.DataFrame) -> bool:
    """Tell whether a board's budget buys every cell, or all that the rules leave distinct."""
    all_perfect = (
        "recovery" in rows and (rows["kind"] != "agent").all() and rows["worst"].min() >= 1 - DRAW
    )
    return bool(all_perfect or rows["exhausted"].iloc[0] >= rows["tasks"].max())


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


def _lede(report: ReportContents) -> str:
    rows = report.leaderboard
    if rows.empty:
        return "No attempt has a score yet."
    agents = rows["kind"] == "agent"
    names = {"agent": rows["contestant"][agents], "method": rows["contestant"][~agents]}
    who = " and ".join(counted(own.nunique(), kind) for kind, own in names.items() if len(own))
    return (
        f"How well {who} reconstruct every outcome of an experiment from a few runs, "
        f"over {counted(rows['attempts'].sum(), 'episode')}."
    )


def _tiles(rows: pd.DataFrame, measure: Measure) -> Iterator[tuple[str, str]]:
    agents, methods = rows[rows["kind"] == "agent"], rows[rows["kind"] != "agent"]
    for kind, own in {"agent": agents, "method": methods}.items():
        if len(own):
            best = own.iloc[0]
            yield (
                format(best[f"shared_{measure.name}"], measure.digits),
                f"{best['contestant']}: {measure.label.lower()} of the best {kind}",
            )
    if rows.empty:
        return
    first = (agents if len(agents) else methods).iloc[0]
    yield f"{first['exact']:.0%}", f"{first['contestant']}: attempts that pick the best setting"
    yield f"{first['strict']:.0%}", "attempts with every effect right, to a tenth of the range"
    if agents.empty or methods.empty:
        yield (
            format(first["cvar"], measure.digits),
            f"{measure.label.lower()} in its worst fifth of attempts",
        )


def _board(
    report: ReportContents, rows: pd.DataFrame, charts: Charts, charted: bool
) -> dict[str, Any]:
    title, order, measure = rows["board"].iloc[0], rows["contestant"], charts.measure

    def own(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame["board"] == title] if len(frame) else frame

    tasks, figures = own(report.tasks), []
    if charted:
        figures = [
            charts.ranking(rows),
            *charts.inference(own(report.inference)),
            *charts.tolerances(own(report.tolerances), order),
        ]
    table = tables.leaderboard(rows, report.threshold, measure)
    shades = [AGENT_SHADE if kind == "agent" else "" for kind in rows["kind"]]
    leader = "every contestant knows cells that it never bought"
    if _is_exhausted(rows):
        leader = "nothing is left to infer"
    elif len(trusted := _trusted(rows)):
        best = trusted.iloc[0]
        leader = (
            f"{best['contestant']} leads with {best['shared_' + measure.name]:{measure.digits}}"
        )
    return {
        "title": title,
        "leader": leader,
        "has_headline": not _is_exhausted(rows) and len(_trusted(rows)) > 0,
        "exhausted": rows["exhausted"].iloc[0],
        "table": replace(
            table, title="", columns=[replace(c, shades=shades) for c in table.columns]
        ),
        "tracks": list(tables.by_track(own(report.tracks), order, measure)),
        "figures": figures,
        "task_figures": list(charts.tasks(tasks, order)) if charted else [],
        "tasks": _task_table(tasks, order, measure),
    }


def _task_table(tasks: pd.DataFrame, order: pd.Series, measure: Measure) -> Table:
    if tasks.empty:
        return Table("This board has too many tables to list.", [])
    wide = tasks.pivot(
        index=["family", "task", "shared"], columns="contestant", values=measure.name
    )
    top = 1 if measure.is_share else wide.max(axis=None) or 1
    names = [str(task) if shared else f"{task} \N{DAGGER}" for _, task, shared in wide.index]
    columns = [Column("Task", names), words("family", "Family", wide.index.get_level_values(0))]
    for name, means in wide.reindex(columns=order).items():
        shades = [to_hex(HEAT(mean / top), keep_alpha=True) for mean in means]
        cells = [number(mean, measure.digits) for mean in means]
        columns.append(Column(name, cells, numeric=True, shades=shades))
    key = "\N{DAGGER} Not everyone met the same reference, so this row decides no rank."
    return Table("" if tasks["shared"].all() else key, columns)


def _grouped(attempts: list[Attempt]) -> list[tuple[tuple[str, int], list[Attempt]]]:
    ordered = sorted(attempts, key=lambda a: (a.contestant, a.budget, a.task, a.repeat))
    return [(who, list(own)) for who, own in groupby(ordered, lambda a: (a.contestant, a.budget))]
