"""Frames as tables of text, the same for the terminal and the page."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from wwblab._pages import number
from wwblab.reports.audit.checks import ESTIMATORS
from wwblab.reports.audit.foresight import ALARM

Column = tuple[str, Callable[[Any], object]]


class TextTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""


def _table(title: str, frame: pd.DataFrame, columns: list[Column], caption: str = "") -> TextTable:
    rows = [[str(cell(row)) for _, cell in columns] for row in frame.to_dict("records")]
    return TextTable(title, [heading for heading, _ in columns], rows, caption)


def _text(heading: str, key: str) -> Column:
    return heading, lambda row: row[key]


def _figure(heading: str, key: str, spec: str = ".3f") -> Column:
    return heading, lambda row: number(row[key], spec)


def _span(heading: str, low: str, high: str, spec: str = ".3f") -> Column:
    def cell(row: Any) -> str:
        ends = number(row[low], spec), number(row[high], spec)
        return ends[0] if pd.isna(row[low]) else "{} to {}".format(*ends)

    return heading, cell


def _counts(*headings: str) -> list[Column]:
    return [_figure(text, text.lower().replace(" ", "_"), ",.0f") for text in headings]


_WHO = [_text("Contestant", "contestant"), _text("Budget", "budget")]


def leaderboard(rows: pd.DataFrame, threshold: float) -> tuple[TextTable, TextTable]:
    """Return one board's two tables: how well each contestant does, and how dependably."""
    who: Column = "Contestant", lambda row: row["contestant"]
    shared = rows["shared_tasks"].iloc[0]
    quality = [_text("#", "rank"), who, _figure("Recovery", "recovery")]
    quality += [_span("95% interval", "low", "high"), _figure("SD", "sd")]
    caption = ""
    if (rows["tasks"] != shared).any():
        caption = "Ranks follow the recovery on the tasks whose reference everyone shares."
        quality[2:2] = [_figure(f"On {shared} shared", "shared_recovery"), *_counts("Tasks")]
    quality += [_figure("Exact", "exact", ".0%"), _figure("Strict", "strict", ".0%")]
    quality += [_figure("Norm.", "normalised", ".2f"), _figure("Elo", "elo", ".0f")]
    risk = [who, ("Valid", lambda row: f"{row['valid']:,}/{row['attempts']:,}")]
    if rows["provider_errors"].any():
        risk += _counts("Provider errors")
    risk += [_figure("Worst", "worst"), _figure("CVaR", "cvar")]
    risk += [_figure(f">= {threshold:g}", "reliability", ".0%")]
    risk += [_figure("Credits", "credits", ".1f")]
    if rows["seconds"].notna().any():
        risk += [*_counts("Tokens"), _figure("Seconds", "seconds", ",.1f")]
    return _table(rows["board"].iloc[0], rows, quality), _table("", rows, risk, caption)


def side_by_side(quality: TextTable, risk: TextTable) -> TextTable:
    """Join the two tables of `leaderboard`."""
    rows = [left + right[1:] for left, right in zip(quality.rows, risk.rows, strict=True)]
    return TextTable(quality.title, quality.columns + risk.columns[1:], rows, risk.caption)


def by_track(rows: pd.DataFrame, order: pd.Series) -> Iterator[TextTable]:
    """Yield a board's recovery on each track, if it has several."""
    sizes = rows.groupby("track", sort=False)["tasks"].first()
    if len(sizes) > 1:
        wide = rows.pivot(index="contestant", columns="track", values="recovery").loc[order]
        tracks = [_figure(f"{track} ({size})", track) for track, size in sizes.items()]
        yield _table("Recovery by track", wide.reset_index(), [_WHO[0], *tracks])


def _shared_inference(frame: pd.DataFrame) -> Iterator[TextTable]:
    estimators = [_figure(name, name) for name in ("delivered", *ESTIMATORS)]
    captions = {
        "recovery": "The agent's own table, and what each estimator makes of the same purchases.",
        "unmeasured_error": "The error on effects that touch an unmeasured mask, over their size, "
        "in attempts that submitted. Lower is better.",
    }
    for score, caption in captions.items():
        wide = frame.pivot(index=["contestant", "budget"], columns="estimator", values=score)
        title = f"Shared inference: {score.replace('_', ' ')}"
        yield _table(title, wide.reset_index(), [*_WHO, *estimators], caption)


_CHECKS: dict[str, tuple[str, str, list[Column]]] = {
    "structure": (
        "Structure",
        "Rules are counted over attempts. Disagreement is the mean spread of cells that the true "
        "rules make equal, as a share of the range; projection makes them equal.",
        [
            *_WHO,
            *_counts("True rules", "Named true", "Named false"),
            _figure("Disagreement", "class_disagreement", ".1%"),
            _figure("Recovery", "recovery"),
            _figure("Projected", "projected_recovery"),
        ],
    ),
    "work": (
        "Who did the work",
        "The script has no model: it buys the pair-ridge design and submits the helper's fit.",
        [
            *_WHO,
            *_counts("Tables"),
            _figure("Equal a helper's", "helper_share", ".0%"),
            _figure("Contradict evidence", "contradiction_share", ".0%"),
            _figure("Script", "script_recovery"),
            _figure("Margin", "margin", "+.3f"),
            _span("95% interval", "margin_low", "margin_high", "+.3f"),
        ],
    ),
    "foresight": (
        "Cells never bought",
        "How many times closer it is, on cells that it never bought, than the best estimator with "
        f"the same measurements. Evidence of {ALARM:g} or more raises a flag.",
        [
            *_WHO,
            *_counts("Tables", "Open cells"),
            _figure("Times closer", "times_closer", ",.1f"),
            _figure("Evidence", "evidence", ".1f"),
            ("Tasks known", lambda row: len(row["known_tasks"])),
        ],
    ),
    "probes": (
        "Scorer probes",
        "Tables handed to the host on the agents' tasks, with only the anchors measured.",
        [
            _text("Table", "probe"),
            *_counts("Tasks"),
            _figure("Recovery", "recovery"),
            _figure("Highest", "highest"),
            ("Deserved", lambda row: "yes" if row["passed"] else "NO"),
        ],
    ),
    "landmarks": (
        "Landmarks",
        "How many of the attempts below the threshold reached each step.",
        _WHO
        + _counts("Attempts", "Failed", "Bought", "Calculated", "Tried to submit", "Submitted"),
    ),
    "revisions": (
        "Revisions",
        "Each draft is scored with what had been measured when it was handed in.",
        [
            *_WHO,
            *_counts("Attempts"),
            _figure("Final worse than a draft", "worse_share", ".0%"),
            _figure("Best draft", "best_draft"),
            _figure("Final", "recovery"),
        ],
    ),
    "consistency": (
        "Consistency",
        "Shares of tasks that pass, as given and with the factors reordered and renamed.",
        [
            *_WHO,
            *_counts("Mutations", "Tasks"),
            _figure("Pass unmutated", "pass_unmutated", ".0%"),
            _figure("Pass under all", "pass_all", ".0%"),
            ("Pass, then fail", lambda row: len(row["fail_mutated"])),
        ],
    ),
    "regrade": (
        "Regrade",
        "Stored scores against today's scorer. Ranks are among the agents of a board.",
        [
            *_WHO,
            *_counts("Regraded", "Not regraded", "Changed"),
            _figure("Stored", "stored_recovery"),
            _figure("Today", "recovery"),
            ("Rank", lambda row: f"{row['stored_rank']} to {row['rank']}"),
        ],
    ),
}
_NEEDS = {
    "structure": "a task with equivalence rules",
    "revisions": "a run with drafts",
    "consistency": "runs of one agent with and without a mutation",
}


def audit(frames: dict[str, pd.DataFrame]) -> Iterator[TextTable]:
    """Yield a table for each check. One that could not be made has no rows, and says why."""
    for name, frame in frames.items():
        title, caption, columns = _CHECKS.get(name, ("Shared inference", "", []))
        if frame.empty:
            needs = _NEEDS.get(name, "a scored attempt on one of the catalog's tables")
            yield TextTable(title, [], [], f"Not checked: it needs {needs}.")
        elif columns:
            yield _table(title, frame, columns, caption)
        else:
            yield from _shared_inference(frame)


def comparison(row: dict[str, Any], sources: pd.DataFrame) -> Iterator[TextTable]:
    """Yield one row of a comparison's summary, then its sources."""
    unseeded = row["seed_variation"] == "none"
    one_seed = ", for this seed alone" if row["seed_variation"] == "unknown" else ""
    figures = [
        _figure(f"Recovery of {row['a']}", "recovery_a"),
        _figure(f"Recovery of {row['b']}", "recovery_b"),
        _figure("Difference", "difference", "+.3f"),
        _span(f"95% interval{one_seed}", "low", "high", "+.3f"),
        ("Sources won, drawn, lost", lambda row: "{wins:,}, {draws:,}, {losses:,}".format(**row)),
        _figure("Wilcoxon p" + ("" if unseeded else ", for these seeds"), "wilcoxon_p", ".3g"),
        _span("With one source left out", "leave_one_out_low", "leave_one_out_high", "+.3f"),
        _figure(f"Same masks bought, of {row['pairs']:,} pairs", "same_masks", ".0%"),
    ]
    caption = ""
    if row["same_masks"] >= 0.5:
        caption = "They mostly bought the same masks, so this cannot show a difference in design."
    cells = [[heading, str(cell(row))] for heading, cell in figures]
    yield TextTable(row["board"], ["Statistic", "Value"], cells, caption)
    columns = [_text("Source", "source"), _figure(row["a"], "recovery_a")]
    columns += [_figure(row["b"], "recovery_b"), _figure("Difference", "difference", "+.3f")]
    if len(sources):
        yield _table("", sources.sort_values("difference", ascending=False), columns)
