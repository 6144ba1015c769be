"""A report's frames as tables, the same for the terminal and the page."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from wwblab._pages import MISSING, Column, Number, Table, numbers, words
from wwblab.reports.audit.checks import ESTIMATORS
from wwblab.reports.audit.foresight import ALARM
from wwblab.reports.inputs.measures import Measure

Figures = dict[str, str]
"""Headings, each with the format string that a row of a frame fills."""


def _cell(template: str, row: dict[str, Any]) -> Number:
    text = template.format_map(row)
    return Number(MISSING if "nan" in text else text)


def _table(title: str, frame: pd.DataFrame, key: str, figures: Figures, caption: str = "") -> Table:
    """Return the names in the column ``key``, then the figures."""
    rows = frame.to_dict("records")
    columns = [
        Column(heading, [_cell(template, row) for row in rows], numeric=True)
        for heading, template in figures.items()
    ]
    return Table(caption, [words(key, key.capitalize(), frame[key]), *columns], title=title)


def _counts(*headings: str) -> Figures:
    return {text: "{" + text.lower().replace(" ", "_") + ":,.0f}" for text in headings}


def leaderboard(rows: pd.DataFrame, threshold: float, measure: Measure) -> Table:
    """Return one board: how well each contestant does, then how dependably and at what cost."""
    figures, caption, shared = {}, "", rows["shared_tasks"].iloc[0]
    name, digits = measure.name, measure.digits
    if (rows["tasks"] != shared).any():
        caption = "Ranks follow the mean on the tasks whose reference everyone shares."
        figures = {f"On {shared} shared": f"{{shared_{name}:{digits}}}", **_counts("Tasks")}
    figures |= {
        measure.label: f"{{{name}:{digits}}}",
        "95% interval": f"{{low:{digits}}} to {{high:{digits}}}",
        "SD": f"{{sd:{digits}}}",
        "Exact": "{exact:.0%}",
        "Strict": "{strict:.0%}",
        "Norm.": "{normalised:.2f}",
        "Elo": "{elo:.0f}",
        "Valid": "{valid:,}/{attempts:,}",
        **(_counts("Provider errors") if rows["provider_errors"].any() else {}),
        "Worst": f"{{worst:{digits}}}",
        "CVaR": f"{{cvar:{digits}}}",
        f">={threshold:g}": "{reliability:.0%}",
        "Credits": "{credits:.1f}",
    }
    if name != "recovery":
        del figures["Norm."], figures[f">={threshold:g}"]
    if rows["seconds"].notna().any():
        figures |= {**_counts("Tokens"), "Seconds": "{seconds:,.1f}"}
    if (flagged := rows["knows_unmeasured"]).any():
        rows = rows.assign(contestant=rows["contestant"] + flagged.map({True: " (!)", False: ""}))
        caption = f"{caption} (!) It knows cells that it never bought: see its card.".strip()
    table = _table(rows["board"].iloc[0], rows, "contestant", figures, caption)
    return replace(table, columns=[words("rank", "#", rows["rank"]), *table.columns])


def by_track(rows: pd.DataFrame, order: pd.Series, measure: Measure) -> Iterator[Table]:
    """Yield a board's mean on each track, if it has several."""
    sizes = rows.groupby("track", sort=False)["tasks"].first()
    if len(sizes) > 1:
        wide = rows.pivot(index="contestant", columns="track", values=measure.name).loc[order]
        spell = f"{{:{measure.digits}}}".format
        tracks = [numbers(t, f"{t} ({n})", wide[t], spell) for t, n in sizes.items()]
        names = words("contestant", "Contestant", order)
        yield Table("", [names, *tracks], title=f"{measure.label} by track")


# The title and the caption of each check.
_CHECKS = {
    "shared_inference": ("Shared inference", ""),
    "gain": (
        "Gain over the GP",
        "Recovery over all attempts, less the GP's on the same purchases. Sources count equally.",
    ),
    "paper": (
        "Beside the paper",
        "The same on the tasks of its typed cohort, whose prompts differ.",
    ),
    "structure": (
        "Structure",
        "Rules are counted over attempts. Disagreement is the mean spread of cells that the true "
        "rules make equal, as a share of the range; projection makes them equal.",
    ),
    "work": (
        "Who did the work",
        "The script has no model: it buys the pair-ridge design and submits the helper's fit.",
    ),
    "foresight": (
        "Cells never bought",
        "How many times closer it is, on cells that it never bought, than the best estimator with "
        f"the same measurements. Evidence of {ALARM:g} or more raises a flag.",
    ),
    "probes": (
        "Scorer probes",
        "Tables handed in on the agents' tasks, with only anchors measured.",
    ),
    "landmarks": ("Landmarks", "How many of the attempts below the threshold reached each step."),
    "revisions": ("Revisions", "Each draft is scored with what had been measured by then."),
    "consistency": (
        "Consistency",
        "Shares of tasks that pass, as given and with the factors reordered and renamed.",
    ),
    "regrade": ("Regrade", "Stored scores against today's. Ranks are among a board's agents."),
}
# A check's table shows those of these that its frame has.
_FIGURES = [
    *_counts("Budget", "Mutations", "Tasks", "Attempts", "Tables", "Delivered", "Failed").items(),
    *_counts("Bought", "Calculated", "Tried to submit", "Submitted", "Open cells").items(),
    *_counts("True rules", "Named true", "Named false", "Regraded", "Not regraded").items(),
    ("Changed", "{changed:,}"),
    ("Disagreement", "{class_disagreement:.1%}"),
    ("Equal a helper's", "{helper_share:.0%}"),
    ("Contradict evidence", "{contradiction_share:.0%}"),
    ("Final worse than a draft", "{worse_share:.0%}"),
    ("Best draft", "{best_draft:.3f}"),
    ("Stored", "{stored_recovery:.3f}"),
    ("Recovery", "{recovery:.3f}"),
    ("Projected", "{projected_recovery:.3f}"),
    ("Delivered tables", "{delivered_recovery:.3f}"),
    ("GP", "{gp_recovery:.3f}"),
    ("Gain", "{gain:+.3f}"),
    ("95% interval", "{gain_low:+.3f} to {gain_high:+.3f}"),
    ("Script", "{script_recovery:.3f}"),
    ("Margin", "{margin:+.3f}"),
    ("95% interval", "{margin_low:+.3f} to {margin_high:+.3f}"),
    ("Times closer", "{times_closer:,.1f}"),
    ("Evidence", "{evidence:.1f}"),
    ("Known tasks", "{known_tasks}"),
    ("Highest", "{highest:.3f}"),
    ("Passed", "{passed}"),
    ("Pass unmutated", "{pass_unmutated:.0%}"),
    ("Pass under all", "{pass_all:.0%}"),
    ("Pass, then fail", "{fail_mutated}"),
    ("Rank", "{stored_rank} to {rank}"),
]
_NEEDS = {
    "paper": "a task of the paper's typed cohort, at budget 8",
    "structure": "a task with equivalence rules",
    "revisions": "a run with drafts",
    "consistency": "runs of one agent with and without a mutation",
}


def audit(frames: dict[str, pd.DataFrame]) -> Iterator[Table]:
    """Yield a table for each check. One that could not be made has no rows, and says why."""
    for name, frame in frames.items():
        title, caption = _CHECKS[name]
        if frame.empty:
            needs = _NEEDS.get(name, "a scored attempt on one of the catalog's tables")
            yield Table(f"Not checked: it needs {needs}.", [], title=title)
        elif name == "shared_inference":
            yield from _shared_inference(frame)
        else:
            figures = {h: text for h, text in _FIGURES if re.split("[{:}]", text)[1] in frame}
            lengths = frame.map(lambda cell: len(cell) if isinstance(cell, list) else cell)
            yield _table(title, lengths, frame.columns[0], figures, caption)


def _shared_inference(frame: pd.DataFrame) -> Iterator[Table]:
    figures = _counts("Budget") | {name: f"{{{name}:.3f}}" for name in ("delivered", *ESTIMATORS)}
    captions = {
        "recovery": "The agent's own table, and what each estimator makes of the same purchases.",
        "unmeasured_error": "The error on effects that touch an unmeasured mask, over their size, "
        "in attempts that submitted. Lower is better.",
    }
    for score, caption in captions.items():
        wide = frame.pivot(index=["contestant", "budget"], columns="estimator", values=score)
        title = f"Shared inference: {score.replace('_', ' ')}"
        yield _table(title, wide.reset_index(), "contestant", figures, caption)


def comparison(row: dict[str, Any], sources: pd.DataFrame) -> Iterator[Table]:
    """Yield one row of a comparison's summary, then its sources."""
    one_seed = ", for this seed alone" if row["seed_variation"] == "unknown" else ""
    these_seeds = "" if row["seed_variation"] == "none" else ", for these seeds"
    measure = Measure(row["measure"])
    digits = measure.digits
    span = f"{{low:+{digits}}} to {{high:+{digits}}}"
    means = {
        **{f"{measure.label} of {row[x]}": f"{{{measure.name}_{x}:{digits}}}" for x in "ab"},
        "Difference": f"{{difference:+{digits}}}",
    }
    figures = means | {
        f"95% interval{one_seed}": span,
        "Sources won, drawn, lost": "{wins:,}, {draws:,}, {losses:,}",
        f"Wilcoxon p{these_seeds}": "{wilcoxon_p:.3g}",
        "With one source left out": span.replace("{", "{leave_one_out_"),
        f"Same masks bought, of {row['pairs']:,} pairs": "{same_masks:.0%}",
    }
    caption = ""
    if row["same_masks"] >= 0.5:
        caption = "They mostly bought the same masks, so this cannot show a difference in design."
    values = Column("Value", [_cell(template, row) for template in figures.values()], numeric=True)
    yield Table(caption, [Column("Statistic", list(figures)), values], title=row["board"])
    if len(sources):
        yield _table("", sources.sort_values("difference", ascending=False), "source", means)
