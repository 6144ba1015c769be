"""A user's own function as a task."""

import hashlib
import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wwblab.catalog._equivalence import describe_rule, named_rules
from wwblab.catalog.building import build as building
from wwblab.catalog.building.build import Build, On, finite, prediction_hash
from wwblab.catalog.storage.formats import Cell
from wwblab.catalog.storage.load import load_reference
from wwblab.catalog.storage.save import check_new_task, save
from wwblab.catalog.task import ROUNDING, Factor, Task, obeys

MAX_BUILT_FACTORS = 16


def build_task(
    score: Callable[..., Any],
    folder: str | PathLike[str],
    *,
    name: str | None = None,
    factors: Sequence[str] | Mapping[str, str] | None = None,
    family: str = "custom",
    score_range: tuple[float, float] = (0.0, 1.0),
    rules: Mapping[str, Mapping[str, bool]] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    restart: bool = False,
) -> Task:
    """Call ``score(**switches)`` for every mask, and add the table to the catalog in ``folder``.

    ``score`` returns a number, or a number and the predictions behind it, whose hashes let rules
    be discovered. ``factors`` names the switches, perhaps with descriptions; by default they are
    the parameters that have no default, or a boolean one. ``score_range`` holds the worst and the
    best possible score, which become the utilities 0 and 1. ``rules`` has the form
    ``{factor: {guard: level}}``.

    Each result is on disk as soon as it is known, and the same call goes on from there. A finished
    task is run again if the function's code has changed, and any task if ``restart`` is true.
    """
    name = getattr(_unwrapped(score), "__name__", type(score).__name__) if name is None else name
    if name == "<lambda>":
        raise ValueError("a lambda has no name to give its task: pass name=")
    names = _factor_names(score, factors)
    check_new_task(name, family, len(names))
    worst, best = score_range
    described = factors if isinstance(factors, Mapping) else {}
    scale = f"The function's score, on a scale from {worst:g} (utility 0) to {best:g} (utility 1)."
    unmeasured = Task(
        name=name,
        family=family,
        source=name,
        table=np.empty(0),
        factors=tuple(Factor(factor, str(described.get(factor, factor))) for factor in names),
        rules=named_rules((rules or {}).items(), names),
        native_metric="score",
        card={"source_name": name, "utility": scale, "data": {}, "source_code": _code(score)[0]},
        provenance={"score_range": [float(worst), float(best)]},
    )
    root, warn = Path(folder), logging.getLogger(__name__).warning
    build = FunctionBuild(score, unmeasured, root, resumes_after_edit=True)
    root.mkdir(parents=True, exist_ok=True)
    changed = bool(build.cells) and build.latest.code_sha256 != build.code_sha256
    if restart or (changed and build.complete):
        build.discard()
    elif changed:
        kept = f"{len(build.cells)} results that {name} gave before its code changed"
        warn("warning: keeping %s; restart=True drops them", kept)
    elif build.complete:  # A change to its data, or to a function that it calls, cannot be seen.
        warn("%s is finished; restart=True runs it again", name)
    building.raise_failures([build.run(jobs, scheduler)], root)
    task = build.task()
    for rule in task.rules:
        if not obeys(task.table, rule):
            broken = describe_rule(rule, names)
            raise ValueError(f"the scores of {name} break the rule that {broken}")
    return load_reference(save(task, build.in_order(), root))


class FunctionBuild(Build):
    """Gives ``task`` a new table, by calling ``score``."""

    def __init__(
        self, score: Callable[..., Any], task: Task, folder: Path | None, resumes_after_edit: bool
    ) -> None:
        if task.space:
            raise ValueError(f"a function replays on/off factors, and {task.name} has more levels")
        match task.provenance.get("score_range", [0, 1]):
            case [int() | float() as worst, int() | float() as best] if 0 < abs(best - worst) < inf:
                self._score, self._task, self._range = score, task, (worst, best)
            case other:
                raise ValueError(f"score_range needs two different finite numbers, got {other}")
        names = _factor_names(score, [factor.name for factor in task.factors])
        _, self.code_sha256 = _code(score)
        identity = names if resumes_after_edit else (names, self.code_sha256)
        super().__init__(task.name, names, folder, repr(identity))

    def run(self, jobs: int, scheduler: str | None) -> Build:
        # One mask a job: a user's run may take hours, and none should wait on another to be kept.
        measure = partial(_measure, self._score, self.factors)
        building.run_builds([self], ((measure, {self: [m]}) for m in self.pending), jobs, scheduler)
        return self

    def task(self) -> Task:
        scores, (worst, best) = np.array([c.native_value for c in self.in_order()]), self._range
        table = (scores - worst) / (best - worst)
        if table.min() < -ROUNDING or table.max() > 1 + ROUNDING:
            raise ValueError(
                f"the scores of {self.name} run from {scores.min():g} to {scores.max():g}, outside "
                f"score_range=({worst:g}, {best:g}). They are kept: call again with the worst and "
                "the best possible score as score_range"
            )
        provenance = {**self._task.provenance, "libraries": self.latest.libraries}
        return replace(self._task, table=np.clip(table, 0.0, 1.0), provenance=provenance)


def _factor_names(
    score: Callable[..., Any], factors: Sequence[str] | Mapping[str, str] | None
) -> list[str]:
    signature = inspect.signature(score)
    if factors is None:
        bound = score.keywords if isinstance(score, partial) else {}
        factors = [
            name
            for name, parameter in signature.parameters.items()
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            and (parameter.default is parameter.empty or isinstance(parameter.default, bool))
            and name not in bound
        ]
    names = [factors] if isinstance(factors, str) else list(factors)
    if not 1 <= len(names) <= MAX_BUILT_FACTORS:
        raise ValueError(f"a task needs 1 to {MAX_BUILT_FACTORS} named factors, got {len(names)}")
    if len(set(names)) < len(names):
        raise ValueError(f"the factors need distinct names, got {names}")
    try:
        signature.bind(**dict.fromkeys(names, False))
    except TypeError as error:
        raise ValueError(
            f"the function cannot be called with the factors {names}: {error}"
        ) from None
    return names


def _unwrapped(score: Callable[..., Any]) -> Callable[..., Any]:
    return score.func if isinstance(score, partial) else score


def _code(score: Callable[..., Any]) -> tuple[str, str]:
    """Return a function's source, if it can be had, and a hash that changes with its code."""
    function = _unwrapped(score)
    try:
        source = identity = inspect.getsource(function)
    except (OSError, TypeError):  # typed at a prompt, or a callable object
        source, identity = "", ""
        if code := getattr(function, "__code__", None):
            constants = [value for value in code.co_consts if isinstance(value, int | float | str)]
            identity = repr((code.co_code, code.co_names, constants))
    return source, hashlib.sha256(identity.encode()).hexdigest()


def _measure(score: Callable[..., Any], factors: Sequence[str], on: On) -> Cell:
    result = score(**{name: name in on for name in factors})
    if isinstance(result, tuple) and len(result) == 2:
        return Cell(native_value=finite(result[0]), prediction_sha256=prediction_hash(result[1]))
    return Cell(native_value=finite(result))
