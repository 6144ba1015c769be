"""A user's own function as a task."""

import hashlib
import inspect
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwblab.catalog._builtin import track_of
from wwblab.catalog._equivalence import describe_rule, named_rules
from wwblab.catalog.building.workloads import (
    Failure,
    Switches,
    Workload,
    configuration,
    finite,
    prediction_hash,
    raise_failures,
    run_workloads,
)
from wwblab.catalog.storage.load import check_name, load_reference
from wwblab.catalog.storage.progress import Cell, Progress
from wwblab.catalog.storage.save import save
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
    check_name(name)
    names = _factor_names(score, factors)
    if track_of(name, len(names)) != "custom":
        raise ValueError(f"{name!r} is the name of a built-in task: pass another name")
    if not family:
        raise ValueError("the family must have a name")
    worst, best = score_range
    if worst == best or not math.isfinite(best - worst):
        raise ValueError(f"score_range needs two different finite numbers, got {score_range}")
    declared = named_rules((rules or {}).items(), names)

    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)
    source_code, code_sha256 = _code(score)
    progress = Progress(name, len(names), root, repr(names))
    changed = bool(progress.cells) and progress.latest.code_sha256 != code_sha256
    if restart or (changed and progress.complete):
        progress.discard()
    elif changed:
        logging.getLogger(__name__).warning(
            "warning: keeping %d results that %s gave before its code changed; "
            "restart=True drops them",
            len(progress.cells),
            name,
        )
    elif progress.complete:
        # A change to its data, or to a function that it calls, cannot be seen from here.
        logging.getLogger(__name__).warning("%s is finished; restart=True runs it again", name)
    raise_failures(_run(score, names, progress, code_sha256, jobs, scheduler), root)

    cells = progress.in_order()
    table = _utilities(name, cells, worst, best)
    for rule in declared:
        if not obeys(table, rule):
            broken = describe_rule(rule, names)
            raise ValueError(f"the scores of {name} break the rule that {broken}")
    described = factors if isinstance(factors, Mapping) else {}
    scale = f"The function's score, on a scale from {worst:g} (utility 0) to {best:g} (utility 1)."
    task = Task(
        name=name,
        family=family,
        source=name,
        table=table,
        factors=tuple(Factor(factor, str(described.get(factor, factor))) for factor in names),
        rules=declared,
        native_metric="score",
        card={"source_name": name, "utility": scale, "data": {}, "source_code": source_code},
        provenance={
            "libraries": progress.latest.libraries,
            "score_range": [float(worst), float(best)],
        },
    )
    return load_reference(save(task, cells, root))


def recompute(
    score: Callable[..., Any], stored: Task, folder: Path | None, jobs: int, scheduler: str | None
) -> tuple[Task | None, Progress, list[Failure]]:
    """Run a built task's function again. There is no new task if a configuration fails."""
    if stored.space:
        raise ValueError(f"a function replays on/off factors, and {stored.name} has more levels")
    match stored.provenance.get("score_range", [0, 1]):
        case [int() | float() as worst, int() | float() as best] if worst != best:
            pass
        case _:
            raise ValueError(f"{stored.file}: score_range must hold two different numbers")
    names = _factor_names(score, [factor.name for factor in stored.factors])
    _, code_sha256 = _code(score)
    progress = Progress(stored.name, len(names), folder, repr((names, code_sha256)))
    if failures := _run(score, names, progress, code_sha256, jobs, scheduler):
        return None, progress, failures
    cells = progress.in_order()
    hashes = tuple(cell.prediction_sha256 or "" for cell in cells)
    table = _utilities(stored.name, cells, worst, best)
    return (
        replace(stored, table=table, prediction_hashes=hashes if all(hashes) else None),
        progress,
        [],
    )


def _run(
    score: Callable[..., Any],
    names: list[str],
    progress: Progress,
    code_sha256: str,
    jobs: int,
    scheduler: str | None,
) -> list[Failure]:
    # One mask a job: a user's run may take hours, and none should wait on another to be kept.
    measure = partial(_measure, score)
    workloads = (
        Workload(measure, [configuration(progress.name, mask, names)], code_sha256)
        for mask in progress.pending
    )
    return run_workloads(workloads, {progress.name: progress}, jobs=jobs, scheduler=scheduler)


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


def _measure(score: Callable[..., Any], switches: Switches) -> Cell:
    result = score(**switches)
    if isinstance(result, tuple) and len(result) == 2:
        return Cell(native_value=finite(result[0]), prediction_sha256=prediction_hash(result[1]))
    return Cell(native_value=finite(result))


def _utilities(name: str, cells: list[Cell], worst: float, best: float) -> NDArray[np.float64]:
    scores = np.array([cell.native_value for cell in cells])
    table = (scores - worst) / (best - worst)
    if table.min() < -ROUNDING or table.max() > 1 + ROUNDING:
        raise ValueError(
            f"the scores of {name} run from {scores.min():g} to {scores.max():g}, outside "
            f"score_range=({worst:g}, {best:g}). They are kept: call again with the worst and the "
            "best possible score as score_range"
        )
    return np.clip(table, 0.0, 1.0)
