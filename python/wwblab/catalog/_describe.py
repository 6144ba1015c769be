"""Tasks and replays as plain data, for printing."""

from collections.abc import Mapping
from itertools import combinations
from string import ascii_uppercase as LETTERS
from typing import Any

import numpy as np

import wwbcore
from wwblab.catalog._equivalence import describe_rule
from wwblab.catalog.building.replay import TOLERANCE, UNSCALED_CLASSIFICATION_TOLERANCE, Replayed
from wwblab.catalog.task import ROUNDING, Task, mask_texts


def overview(task: Task) -> dict[str, Any]:
    """Return a task's line in a list."""
    data = task.card.get("data")
    return {
        "name": task.name,
        "family": task.family,
        "track": task.track,
        "source": task.source,
        "n_factors": task.n_factors,
        "n_classes": len(np.unique(wwbcore.representatives(task.n_factors, task.rules))),
        "worst": float(task.table.min()),
        "best": float(task.table.max()),
        "note": data.get("note") if isinstance(data, dict) else None,
    }


def describe(task: Task) -> dict[str, Any]:
    """Return what a task's table says about its factors."""
    masks = mask_texts(task.n_factors)
    effects = wwbcore.conditional_effects(task.table)
    reversals = wwbcore.sign_reversals(task.table, floor=ROUNDING)
    pairs = map("".join, combinations(LETTERS[: task.n_factors], 2))
    interactions = zip(pairs, wwbcore.pair_interactions(task.table).tolist(), strict=True)
    classes: dict[int, list[str]] = {}
    for mask, lowest in zip(
        masks, wwbcore.representatives(task.n_factors, task.rules), strict=True
    ):
        classes.setdefault(lowest, []).append(mask)
    return {
        **overview(task),
        **{key: task.card.get(key) for key in ("source_name", "utility", "data")},
        "best_mask": masks[task.table.argmax()],
        "factors": [
            {
                "letter": letter,
                **factor._asdict(),
                "main_effect": float(changes.mean()),
                "lowest_effect": float(changes.min()),
                "highest_effect": float(changes.max()),
                "sign_reversal": bool(reverses),
            }
            for letter, factor, changes, reverses in zip(
                LETTERS, task.factors, effects, reversals, strict=False
            )
        ],
        "interactions": dict(sorted(interactions, key=lambda pair: -abs(pair[1]))),
        "rules": [describe_rule(rule) for rule in task.rules],
        "classes": list(classes.values()),
        "table": task.table.tolist(),
    }


def describe_replay(results: Mapping[str, Replayed]) -> dict[str, Any]:
    """Return the document of ``wwb catalog replay --json``."""
    return {
        "ok": not any(result.problems for result in results.values()),
        "tolerance": TOLERANCE,
        "unscaled_classification_tolerance": UNSCALED_CLASSIFICATION_TOLERANCE,
        "equivalent_pairs": sum(result.equivalent_pairs for result in results.values()),
        "tasks": {
            name: {
                "table": [None if np.isnan(value) else value for value in result.table.tolist()],
                "max_difference": result.max_difference,
                "metric_difference": result.metric_difference,
                "equivalent_pairs": result.equivalent_pairs,
                "discovered_rules": [describe_rule(rule) for rule in result.discovered_rules],
                "problems": list(result.problems),
            }
            for name, result in results.items()
        },
    }
