"""Tasks and replays as plain data, for printing."""

from collections.abc import Iterable, Mapping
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
        "n_classes": len(set(_representatives(task))),
        "worst": float(task.table.min()),
        "best": float(task.table.max()),
        "note": data.get("note") if isinstance(data, dict) else None,
    }


def describe(task: Task) -> dict[str, Any]:
    """Return what a task's table says about its factors."""
    masks, d = mask_texts(task.n_factors, task.space), task.n_factors
    grid = task.table.reshape(task.space.levels if task.space else (2,) * d)
    # For each factor, a row of effects for each level after the first, against the first.
    by_level = [np.moveaxis(grid, f, 0).reshape(grid.shape[f], -1) for f in range(d)]
    effects = [rows[1:] - rows[0] for rows in by_level]
    reversals = [np.any((e.min(axis=1) < -ROUNDING) & (e.max(axis=1) > ROUNDING)) for e in effects]
    sizes = [] if task.space else wwbcore.pair_interactions(task.table).tolist()
    interactions = zip(map("".join, combinations(LETTERS[:d], 2)), sizes, strict=False)
    classes: dict[int, list[str]] = {}
    for mask, lowest in zip(masks, _representatives(task), strict=True):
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
                **vars(result),
                "table": [None if np.isnan(value) else value for value in result.table.tolist()],
                "discovered_rules": [describe_rule(rule) for rule in result.discovered_rules],
            }
            for name, result in results.items()
        },
    }


def _representatives(task: Task) -> Iterable[int]:
    n_cells = len(task.table)
    return wwbcore.representatives(task.n_factors, task.rules) if task.rules else range(n_cells)
