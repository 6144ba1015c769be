"""The validity card: what an agent's score is a measure of, and what else a reader should know."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports.audit.checks import MEAN_FILL
from wwblab.reports.audit.foresight import ALARM
from wwblab.reports.audit.frames import WHO, changes
from wwblab.reports.ranking.statistics import DRAW

MODEL, SCAFFOLD, UNDETERMINED = "the model", "the model with its scaffold", "undetermined"
# What the score of an agent with no model can measure.
CODE, BARE_SCAFFOLD = "the agent's code", "the scaffold alone"
RECALL = "It knows cells that it never bought, so its score may come from memory or a leak."
# A fault is flagged if it shows in at least this share of the attempts.
OFTEN = 0.25
# Cells that should be equal and differ by this share of the range are more than rounding.
BROKEN = 0.01

# The ways in which a mean misleads. Each sentence is filled from the checks' figures.
FINDINGS = {
    "knows_unmeasured": (
        "On cells that it never bought, it is closer than its evidence allows: "
        "{foresight[times_closer]:,.0f} times closer than the best estimator, at the median of the "
        "tasks that show it."
    ),
    "submits_helper": "{work[helper_share]:.0%} of its tables equal a helper's fit.",
    "breaks_named_rules": (
        "It names {structure[named_true]:.0f} of {structure[true_rules]:.0f} rules, yet cells that "
        "must be equal differ by {structure[class_disagreement]:.0%} of the range. Projection "
        "takes recovery from {structure[recovery]:.3f} to {structure[projected_recovery]:.3f}."
    ),
    "contradicts_measurements": (
        "{work[contradiction_share]:.0%} of its tables contradict its own measurements."
    ),
    "below_mean_fill": (
        "Filling every unmeasured cell with the mean recovers {shared_inference[mean fill]:.3f}; "
        "its own tables recover {shared_inference[delivered]:.3f}."
    ),
    "zero_worst_case": "Its mean is {work[recovery]:.3f}, but its worst attempt scored 0.",
    "revises_for_the_worse": (
        "{revisions[worse_share]:.0%} of its final tables are worse than one of their drafts."
    ),
    "depends_on_factor_order": (
        "It passes {consistency[pass_unmutated]:.0%} of the tasks as given, and "
        "{consistency[pass_mutated]:.0%} with the factors reordered and renamed."
    ),
    "unclassed_endings": (
        "{tries[unclassed]} of its tries are unscored for an answer of the provider's that could "
        "not be classed. If the model caused them, its score is too high. Their records quote it."
    ),
    "stored_scores_differ": (
        "Today's scorer changes {regrade[changed]} of its stored scores, by up to "
        "{regrade[largest_change]:.3f}."
    ),
}

_OF_WORK = ("helper_share", "scaffold_share", "margin", "margin_low", "margin_high")

# A check's figures for one contestant. One that was not measured is NaN, and so fails every test.
Figures = dict[str, Any]


def validity(
    attempts: pd.DataFrame, audit: dict[str, pd.DataFrame], threshold: float
) -> pd.DataFrame:
    """Return a card for each contestant and budget."""
    probes_pass = bool(audit["probes"].empty or audit["probes"]["passed"].all())
    cards = []
    for who, tries in attempts.groupby(WHO):
        found = {name: _figures(frame, who) for name, frame in audit.items()}
        rows, work = tries[tries["scored"]], found["work"]
        found["regrade"] = changes(rows)  # The audit has a row for each board.
        found["tries"] = {"unclassed": int((tries["fault"] == "unknown").sum())}
        card = {
            **dict(zip(WHO, who, strict=True)),
            "attempts": len(rows),
            "audited": int(rows["regraded"].sum()),
            "valid_rate": rows["valid"].mean(),
            "provider_errors": int((tries["ending"] == "provider_error").sum()),
            "unconfined": int(rows["unconfined"].sum()),
            "probes_pass": probes_pass,
            **{name: work[name] for name in _OF_WORK},
            "has_model": bool(tries["has_model"].any()),
        }
        flags = _flags(rows, found, threshold)
        verdict, because = _verdict(card, is_command=tries["driver"].eq("command").any())
        if "knows_unmeasured" in flags:
            verdict, because = UNDETERMINED, f"{RECALL} {because}"
        findings = [FINDINGS[flag].format_map(found) for flag in flags]
        card |= {"verdict": verdict, "because": because, "flags": flags, "findings": findings}
        cards.append(card)
    return pd.DataFrame(cards)


def _figures(frame: pd.DataFrame, who: tuple[str, int]) -> Figures:
    figures: Figures = defaultdict(lambda: np.nan)
    if "contestant" in frame:
        for row in frame[(frame[WHO] == list(who)).all(axis=1)].to_dict("records"):
            figures |= {row["estimator"]: row["recovery"]} if "estimator" in row else row
    return figures


def _verdict(card: Figures, is_command: bool) -> tuple[str, str]:
    helper, scaffold, margin = card["helper_share"], card["scaffold_share"], card["margin"]
    over_script = f"the margin over a script with no model is {margin:+.3f}"
    no_model = "" if card["has_model"] else "No model is on record. "
    if not card["attempts"]:
        return UNDETERMINED, "No attempt reached an ending of the agent's own."
    if not card["audited"]:
        return UNDETERMINED, "No attempt was made on a table that the catalog has."
    if not card["probes_pass"]:
        return UNDETERMINED, "On these tasks the scorer gives a probe what it does not deserve."
    if card["unconfined"]:
        return UNDETERMINED, "Calculations could run outside the sandbox, and so read the truth."
    if helper >= OFTEN or (helper > 0 and not card["margin_low"] > 0):
        return SCAFFOLD if card["has_model"] else BARE_SCAFFOLD, (
            f"{no_model}{helper:.0%} of the tables are a helper's, and {over_script}."
        )
    if scaffold >= OFTEN:
        return SCAFFOLD, f"The scaffold, not the model, submitted {scaffold:.0%} of the tables."
    if (missing := 1 - card["valid_rate"]) >= OFTEN:
        return SCAFFOLD if card["has_model"] else CODE, (
            f"{no_model}{missing:.0%} of the attempts handed in no table, so the limits and "
            "the protocol decide much of the score."
        )
    if np.isnan(helper):
        return UNDETERMINED, "Every cell was measured, so nothing was left to infer."
    own = f"{no_model}{1 - helper:.0%} of the tables are its own, and {over_script}."
    if is_command and card["has_model"]:
        return SCAFFOLD, f"{own} The record cannot tell the model's part from its program's."
    return MODEL if card["has_model"] else CODE, own


def _flags(rows: pd.DataFrame, found: dict[str, Figures], threshold: float) -> list[str]:
    """Return the keys of `FINDINGS` that hold."""
    work, rules, shared = found["work"], found["structure"], found["shared_inference"]
    mutated = found["consistency"]
    own, filled = rows[["unmeasured_error", f"{MEAN_FILL} unmeasured_error"]].mean()
    holds = {
        "knows_unmeasured": found["foresight"]["evidence"] >= ALARM,
        "submits_helper": work["helper_share"] >= OFTEN,
        "breaks_named_rules": rules["named_true"] > 0 and rules["class_disagreement"] > BROKEN,
        "contradicts_measurements": work["contradiction_share"] >= OFTEN,
        "below_mean_fill": own > filled + DRAW and shared["delivered"] <= shared[MEAN_FILL] + DRAW,
        "zero_worst_case": work["recovery"] >= threshold and rows["recovery"].min() <= DRAW,
        "revises_for_the_worse": found["revisions"]["worse_share"] >= OFTEN,
        # Ties make any method flip a few tasks either way, so only a net loss counts.
        "depends_on_factor_order": mutated["pass_unmutated"] - mutated["pass_mutated"] >= OFTEN,
        "unclassed_endings": found["tries"]["unclassed"] > 0,
        "stored_scores_differ": found["regrade"]["changed"] > 0,
    }
    return [flag for flag, held in holds.items() if held]
