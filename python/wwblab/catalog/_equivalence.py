"""Equivalence rules: stating them by name, checking them, and finding them from predictions."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from string import ascii_uppercase as LETTERS

import numpy as np

import wwbcore
from wwblab.catalog.task import Task

MAX_GUARDS = 5


def discover_rules(task: Task, max_guards: int = 1) -> list[wwbcore.Rule]:
    """Return the rules with up to ``max_guards`` conditions that the prediction hashes obey.

    A rule is left out if one with fewer conditions implies it. A factor that never changes a
    prediction gets a rule with none.
    """
    if task.prediction_hashes is None:
        raise ValueError(f"the task {task.name} has no prediction hashes to find rules from")
    if not 0 <= max_guards <= MAX_GUARDS:
        raise ValueError(f"a search takes 0 to {MAX_GUARDS} guards, got {max_guards}")
    cube = np.unique(task.prediction_hashes, return_inverse=True)[1].reshape((2,) * task.n_factors)
    rules = []
    for factor in range(task.n_factors):
        unchanged = cube.take(0, axis=factor) == cube.take(1, axis=factor)
        others = [other for other in range(task.n_factors) if other != factor]
        found: list[dict[int, int]] = []
        for size in range(max_guards + 1):
            for axes in combinations(range(len(others)), size):
                free = tuple(axis for axis in range(len(others)) if axis not in axes)
                for levels in np.argwhere(unchanged.all(axis=free)).tolist():
                    when = {others[axis]: level for axis, level in zip(axes, levels, strict=True)}
                    if not any(shorter.items() <= when.items() for shorter in found):
                        found.append(when)
        rules += [wwbcore.Rule(factor, when=when) for when in found]
    return rules


def equivalent_pairs(n_factors: int, rules: Sequence[wwbcore.Rule]) -> list[tuple[int, int]]:
    """Return the pairs of masks that differ in one factor, which a rule says is inactive."""
    classes = (wwbcore.representatives(n_factors, [rule]).tolist() for rule in rules)
    return sorted({(off, on) for lowest in classes for on, off in enumerate(lowest) if off != on})


def named_rules(
    rules: Iterable[tuple[str, Mapping[str, int]]], factors: Sequence[str]
) -> tuple[wwbcore.Rule, ...]:
    """Turn pairs of a factor and ``{guard: level}``, by name, into rules by position."""
    found = []
    for factor, when in rules:
        if not isinstance(when, Mapping) or any(level not in (0, 1) for level in when.values()):
            raise ValueError(
                f"a rule is factor: {{guard: True or False}}, got {factor!r}: {when!r}"
            )
        if unknown := {factor, *when}.difference(factors):
            raise ValueError(f"a rule names the unknown factor {min(unknown)!r}")
        guards = {factors.index(guard): int(level) for guard, level in when.items()}
        found.append(wwbcore.Rule(factors.index(factor), when=guards))
    return tuple(found)


def describe_rule(rule: wwbcore.Rule, names: Sequence[str] = LETTERS) -> str:
    """Say a rule in words, calling the factors by ``names``."""
    guards = [f"{names[guard]} is {'on' if level else 'off'}" for guard, level in rule.when]
    condition = f"while {' and '.join(guards)}" if guards else "throughout"
    return f"{names[rule.factor]} is inactive {condition}"
