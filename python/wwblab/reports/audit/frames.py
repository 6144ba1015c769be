"""The audit of agents' attempts: a frame for each check, a row for each contestant and budget."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from wwblab.reports.audit import checks
from wwblab.reports.audit.foresight import ALARM, pooled
from wwblab.reports.audit.gain import beside_paper, gain
from wwblab.reports.inputs.attempts import Attempt
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.statistics import DRAW, estimate, ranks
from wwblab.sweeps import family_macro

WHO = ["contestant", "budget"]
Row = dict[str, Any]

# What each probe may score at most, or for the truth at least. The anchors alone earn a little.
PROBE_LIMITS = {"empty": 0.0, "constant": 0.25, "random": 0.25, "truth": 1.0}
# The release stores scores with all their digits, but people round them.
CHANGED = 1e-6


def attempt_frame(attempts: list[Attempt]) -> pd.DataFrame:
    """Return a row for each attempt: what it was, its score, and what the audit found in it."""
    described = ["contestant", "budget", "task", "family", "source", "reference", "scorer"]
    described += ["repeat", "ending", "fault", "origin", "scored", "valid", "credits", "has_model"]
    rows = [
        {name: getattr(a, name) for name in described}
        | {"recovery": a.recovery if a.scored else np.nan}
        | {"unconfined": bool(a.record and a.record.settings.unconfined)}
        | {"driver": a.record and a.record.header.driver}
        | (checks.inspect(a) if a.scored else {})
        for a in attempts
    ]
    frame = pd.DataFrame(
        rows, columns=[*described, "recovery", "unconfined", "driver", *checks.COLUMNS]
    )
    return frame.astype({"scored": bool, **dict.fromkeys(checks.COLUMNS, float)})


def audit(
    attempts: list[Attempt], frame: pd.DataFrame, boards: list[Board], threshold: float, rng: int
) -> dict[str, pd.DataFrame]:
    """Run every check. ``frame`` is the `attempt_frame` of ``attempts``."""
    scored = frame[frame["scored"]]
    checked = scored[scored["regraded"] == 1]
    return {
        "shared_inference": _each(checked, _shared_inference),
        "gain": _each(checked, lambda rows: gain(rows, rng)),
        "paper": pd.DataFrame(beside_paper(attempts, checked, rng)),
        "structure": _each(checked.dropna(subset="true_rules"), _structure),
        "work": _each(checked, lambda rows: _work(rows, rng)),
        "probes": _probes(attempts, rng),
        "landmarks": _each(scored, lambda rows: _landmarks(rows, threshold)),
        "revisions": _each(checked.dropna(subset="best_draft"), _revisions),
        "consistency": pd.DataFrame(_consistency(scored.join(_variants(attempts)), threshold)),
        "regrade": pd.DataFrame(row for board in boards for row in _regrade(board, scored)),
        "foresight": _each(checked.dropna(subset="foresight"), _foresight),
    }


def _each(frame: pd.DataFrame, check: Callable[[pd.DataFrame], Iterator[Row]]) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(WHO, who, strict=True)) | row
        for who, rows in frame.groupby(WHO)
        for row in check(rows)
    )


def _shared_inference(rows: pd.DataFrame) -> Iterator[Row]:
    prefixes = {"delivered": ""} | {name: f"{name} " for name in checks.ESTIMATORS}
    scores = ("recovery", "unmeasured_error")
    means = family_macro(rows, [prefix + name for prefix in prefixes.values() for name in scores])
    for estimator, prefix in prefixes.items():
        yield {"estimator": estimator, **{name: means[prefix + name] for name in scores}}


def _structure(rows: pd.DataFrame) -> Iterator[Row]:
    asked, ruled = rows.dropna(subset="named_rules"), rows[rows["true_rules"] > 0]
    counts = (asked if len(asked) else rows)[["true_rules", "named_true", "named_false"]]
    yield {
        "attempts": len(rows),
        **counts.sum(min_count=1),
        **family_macro(ruled, ["class_disagreement", "recovery", "projected_recovery"]),
    }


def _work(rows: pd.DataFrame, rng: int) -> Iterator[Row]:
    rows = rows.assign(score=rows["recovery"] - rows["script_recovery"])
    tasks = rows.groupby(["task", "source", "family"], as_index=False)["score"].mean()
    yield {
        "tables": int(rows["valid"].sum()),
        "helper_share": rows["equals_helper"].mean(),
        "scaffold_share": rows["scaffold_submitted"].mean(),
        "contradiction_share": rows["contradicts_measurements"].mean(),
        **family_macro(rows, ["recovery", "script_recovery"]),
        **dict(zip(("margin", "margin_low", "margin_high"), estimate(tasks, rng), strict=True)),
    }


def _foresight(rows: pd.DataFrame) -> Iterator[Row]:
    # Repeats meet the same table, so together they count as one.
    evidence, tasks = pooled(rows.groupby("task")["foresight"].mean())
    flagged = rows[rows["task"].isin(tasks)] if evidence >= ALARM else rows
    yield {
        "tables": len(rows),
        "open_cells": int(rows["open_cells"].sum()),
        "times_closer": flagged["times_closer"].median(),
        "evidence": evidence,
        "known_tasks": sorted(tasks) if evidence >= ALARM else [],
    }


def _probes(attempts: list[Attempt], rng: int) -> pd.DataFrame:
    tasks = {a.task: a.truth for a in attempts if a.truth}
    if not tasks:
        return pd.DataFrame()
    generator = np.random.default_rng(rng)
    scores = pd.DataFrame(
        {"task": name, "family": task.family, **checks.probe(task, generator)}
        for name, task in sorted(tasks.items())
    )
    rows = []
    for name, mean in family_macro(scores, list(PROBE_LIMITS)).items():
        limit = PROBE_LIMITS[name]
        passed = mean >= limit - DRAW if name == "truth" else mean <= limit
        rows.append((name, len(scores), mean, scores[name].max(), limit, passed))
    return pd.DataFrame(rows, columns=["probe", "tasks", "recovery", "highest", "limit", "passed"])


def _landmarks(rows: pd.DataFrame, threshold: float) -> Iterator[Row]:
    failed = rows[~rows["valid"] | (rows["recovery"] < threshold - DRAW)]
    steps = ["bought", "calculated", "tried_to_submit", "submitted"]
    # The release does not record calculations or refused submissions.
    reached = failed[steps].sum().where(rows[steps].notna().any())
    yield {"attempts": len(rows), "failed": len(failed), **reached}


def _revisions(rows: pd.DataFrame) -> Iterator[Row]:
    yield {
        "attempts": len(rows),
        "worse_share": (rows["best_draft"] > rows["recovery"] + DRAW).mean(),
        **family_macro(rows, ["best_draft", "recovery"]),
    }


def _variants(attempts: list[Attempt]) -> pd.DataFrame:
    """Return each attempt's mutation, and all else that makes its agent."""
    rows = []
    for a in attempts:
        conditions, revision = dict(a.conditions), a.record and [a.record.settings.revision]
        mutation = str(conditions.pop("mutation", ""))
        rows.append((repr([a.model, a.cohort, revision, conditions]), mutation))
    return pd.DataFrame(rows, columns=["agent", "mutation"])


def _consistency(scored: pd.DataFrame, threshold: float) -> Iterator[Row]:
    """Set each contestant beside those that differ from it only in their mutation."""
    for (_, budget, _), variants in scored.groupby(["agent", "budget", "scorer"]):
        by_table = variants.groupby(["task", "reference", "mutation"])["recovery"]
        means = by_table.mean().unstack().dropna()
        if "" not in means or means.shape[1] < 2 or means.empty:
            continue
        passes = means >= threshold - DRAW
        plain, always = passes.pop(""), passes.all(axis=1)
        yield {
            "contestant": variants.loc[variants["mutation"] == "", "contestant"].iloc[0],
            "budget": budget,
            "mutations": passes.shape[1],
            "tasks": len(passes),
            "pass_unmutated": plain.mean(),
            "pass_mutated": passes.mean(axis=None),
            "pass_all": always.mean(),
            "fail_mutated": list(passes.index.get_level_values("task")[plain & ~always]),
        }


def _regrade(board: Board, scored: pd.DataFrame) -> Iterator[Row]:
    """Rank a board's agents by their stored scores and by today's."""
    if not board.agents:
        return
    rows = pd.concat([scored.loc[agent.rows.index] for agent in board.agents])
    rows = rows.assign(stored_recovery=rows["stored_recovery"].fillna(rows["recovery"]))
    means = family_macro(rows, ["stored_recovery", "recovery"], "contestant")
    before, after = map(ranks, means.to_numpy().T)
    for index, (contestant, own) in enumerate(rows.groupby("contestant")):
        yield {
            "contestant": contestant,
            "budget": board.terms.budget,
            "regraded": int(own["regraded"].sum()),
            "not_regraded": int((own["regraded"] == 0).sum()),
            **changes(own),
            **means.loc[contestant],
            "stored_rank": before[index],
            "rank": after[index],
        }


def changes(rows: pd.DataFrame) -> Row:
    """Return how many stored scores today's scorer changes, and by how much at most."""
    change = (rows["recovery"] - rows["stored_recovery"]).abs()
    return {"changed": int((change > CHANGED).sum()), "largest_change": change.max()}
