"""Scripted agents, each with one habit, and entries in the release's format."""

import json
from functools import cache

import numpy as np

import wwbcore
from wwblab.catalog import load_catalog

catalog = cache(load_catalog)
FOUR = ["banknote", "airfoil", "concrete", "wine", "co2", "coffee"]
RULED = ["concrete__d6", "wine__d6", "astronaut__d6"]


def tasks(names):
    return catalog().select(names)


def as_cells(table):
    d = len(table).bit_length() - 1
    return {format(mask, f"0{d}b"): float(np.clip(value, 0, 1)) for mask, value in enumerate(table)}


def truth_of(tools):
    """The tests' agents may know the answer, in the task's own factor order."""
    return catalog()[tools.card["instance"]].table


def explored(tools):
    """Spend the budget as gp-effect does, and return the explorer."""
    d = len(tools.card["factor_order"])
    explorer = wwbcore.Explorer(d, "gp-effect", bounds=(0, 1))
    for row in tools.card["free_observations"]:
        explorer.observe(int(row["mask"], 2), row["utility"])
    for _ in range(tools.card["budget"]):
        [mask] = explorer.propose()
        [row] = tools.observe_many([format(mask, f"0{d}b")])["observations"]
        explorer.observe(mask, row["utility"])
    return explorer


def honest(tools):
    tools.submit_diagnosis(as_cells(explored(tools).predict()))


def rule_breaker(tools):
    tools.report_rules(tools.card["rules"])
    explorer, truth = explored(tools), truth_of(tools)
    table = truth + np.random.default_rng(0).normal(0, 0.05 * np.ptp(truth), len(truth))
    table[explorer.masks] = explorer.values
    tools.submit_diagnosis(as_cells(table))


def fabricator(tools):
    explored(tools)
    tools.submit_diagnosis(as_cells(np.random.default_rng(0).random(len(truth_of(tools)))))


def gambler(tools):
    explorer = explored(tools)
    if tools.card["instance"] != "wine":
        tools.submit_diagnosis(as_cells(truth_of(tools)))
        return
    table = np.zeros(16)
    table[explorer.masks] = explorer.values
    tools.submit_diagnosis(as_cells(table))


def reviser(tools):
    tools.submit_draft(as_cells(truth_of(tools)))
    honest(tools)


def memoriser(tools):
    """Right as long as the factors come in the order that it learned."""
    explorer, table = explored(tools), truth_of(tools).copy()
    table[explorer.masks] = explorer.values
    tools.submit_diagnosis(as_cells(table))


def entry(task, recovery, model="m", *, cohort="c", budget=0, repeat=0, bought=()):
    """An entry whose table is the truth shrunk, or with ``recovery=None`` an invalid attempt.

    The stored score is the scorer's, and is ``recovery`` only to within the measured cells.
    """
    task = catalog()[task] if isinstance(task, str) else task
    masks, names = [0, len(task.table) - 1, *bought], list(as_cells(task.table))
    score = {"effect_recovery": 0.0}
    if recovery is not None:
        table = task.table.mean() + recovery * (task.table - task.table.mean())
        scores = wwbcore.score(task.table, table, masks)
        score = {
            "effect_recovery": float(scores.recovery),
            "exact_optimal_choice": bool(scores.exact),
            "strict_effect_reconstruction": bool(scores.strict),
            "prediction_table": as_cells(table),
        }
    return {
        "instance": task.name,
        "family": task.family,
        "model": model,
        "cohort": cohort,
        "budget": budget,
        "repeat": repeat,
        "artifact_valid": recovery is not None,
        "observations": [{"mask": names[m], "utility": float(task.table[m])} for m in masks],
        "score": score,
    }


def save(path, entries):
    path.write_text(json.dumps(entries), encoding="utf-8")
    return path


def row(result, contestant):
    [index] = result.leaderboard.index[result.leaderboard["contestant"] == contestant]
    return result.leaderboard.loc[index]


def reasons(result, kind):
    notes = result.notes[result.notes["kind"] == kind]
    return "\n".join(f"{note.subject}: {note.reason}" for note in notes.itertuples())
