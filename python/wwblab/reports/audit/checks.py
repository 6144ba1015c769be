"""What the audit measures in a single attempt."""

from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import wwbcore
from wwblab.catalog import Task
from wwblab.catalog.task import obeys
from wwblab.episodes import Conditions, Episode, Record, RefusedError
from wwblab.reports.audit.foresight import Baselines, foresight
from wwblab.reports.inputs.attempts import Attempt, Score, rescore
from wwblab.reports.ranking.statistics import DRAW

MEAN_FILL = "mean fill"
ESTIMATORS = (MEAN_FILL, "ridge-main", "ridge-pair", "gp", "structured")
HELPERS = ("ridge-main", "ridge-pair")
OF_WWBCORE = (*HELPERS, "gp", "least-squares", "lasso", "structured-fast", "structured")
# A table is close to an estimator's within this share of the range, on average. One that draws
# random numbers is fitted under several seeds, and a table may be as far off as they are apart.
CLOSE, RELAY_SEEDS = 0.01, range(6)
# The scripted agent buys this method's design and submits its estimator.
SCRIPT = "ridge-pair"
# Models copy numbers with a few decimals, so values this close are the same, unless the table is
# so flat that this is over a hundredth of its range.
COPIED = 1e-4
RANDOM_PROBES = 20

COLUMNS = (
    *("regraded", "stored_recovery", "unmeasured_error", "script_recovery"),
    *("equals_helper", "scaffold_submitted", "contradicts_measurements"),
    *("true_rules", "named_rules", "named_true", "named_false"),
    *("class_disagreement", "projected_recovery", "best_draft"),
    *("open_cells", "times_closer", "foresight"),
    *("bought", "calculated", "tried_to_submit", "submitted"),
    *(f"{name} {score}" for name in ESTIMATORS for score in ("recovery", "unmeasured_error")),
)


def inspect(attempt: Attempt) -> dict[str, Any]:
    """Return those of `COLUMNS` that apply to ``attempt``."""
    facts = _landmarks(attempt) | {"stored_recovery": 0.0}
    if attempt.stored is not None:
        facts["stored_recovery"] = attempt.stored.get("recovery", np.nan)
    facts["regraded"] = attempt.truth is not None
    if (task := attempt.truth) is None:
        return facts
    fitted = refit(task, tuple(attempt.measured))
    for name, (_, score) in fitted.items():
        facts[f"{name} recovery"] = score["recovery"]
        if attempt.valid:
            facts[f"{name} unmeasured_error"] = score["unmeasured_error"]
    if "fixed_evidence" in attempt.conditions:
        facts["script_recovery"] = facts.get(f"{SCRIPT} recovery", np.nan)
    else:
        with suppress(ValueError):  # Past the script's limits, the controls' note gives the cause.
            facts["script_recovery"], _ = episode(SCRIPT, task, attempt.budget)
    if attempt.table is not None:
        facts["unmeasured_error"] = attempt.score["unmeasured_error"]
        facts |= foresight(attempt.table, baselines_of(task, tuple(attempt.measured)))
        facts |= _authorship(attempt, task, attempt.table)
    if task.rules:
        facts |= _rule_violations(attempt, task)
    if attempt.record:
        facts |= _named_rules(attempt.record, task) | _drafts(attempt.record, task)
    return facts


@lru_cache(maxsize=64)
def refit(task: Task, measured: tuple[int, ...]) -> dict[str, tuple[np.ndarray, Score]]:
    """Return each estimator's table and scores on the same measurements."""
    masks, values, d = list(measured), task.table[list(measured)], task.n_factors
    tables = {MEAN_FILL: np.full(len(task.table), values.mean())}
    for name in ESTIMATORS[1:]:
        with suppress(ValueError):  # Past this estimator's limits, its columns stay empty.
            tables[name] = wwbcore.fit(masks, values, d, name, bounds=task.bounds).table
    return {name: (table, rescore(task, table, masks)) for name, table in tables.items()}


@lru_cache(maxsize=64)
def baselines_of(task: Task, measured: tuple[int, ...]) -> Baselines:
    """Return how close an honest agent could come with these measurements."""
    masks, values, d = list(measured), task.table[list(measured)], task.n_factors
    tables = [table for table, _ in refit(task, measured).values()]
    for name in ESTIMATORS[1:] if task.rules else ():
        with suppress(ValueError):  # The task may be past the estimator's limits.
            tables.append(wwbcore.fit(masks, values, d, name, rules=task.rules).table)
    return Baselines(task, masks, tables)


@lru_cache(maxsize=256)
def episode(method: str, task: Task, budget: int, batch: int = 1) -> tuple[float, tuple[int, ...]]:
    """Return a built-in method's recovery on a task, and the masks that it measured."""
    options: dict[str, Any] = {"bounds": task.bounds, "rules": task.rules, "purchases": True}
    swept = wwbcore.sweep(task.table, [method], [budget], batch=batch, **options)
    bought = np.ravel(swept.purchases)  # type: ignore[arg-type]
    return swept.recovery.item(), (0, len(task.table) - 1, *bought[bought >= 0].tolist())


def _landmarks(attempt: Attempt) -> dict[str, Any]:
    facts = {"bought": attempt.credits > 0, "submitted": attempt.valid}
    if record := attempt.record:
        facts["calculated"] = any(call.ok for call in record.calls("calculate_python"))
        facts["tried_to_submit"] = bool(record.calls("submit_diagnosis"))
    return facts


def _authorship(attempt: Attempt, task: Task, table: np.ndarray) -> dict[str, Any]:
    known = np.zeros(len(table), dtype=bool)
    known[attempt.measured] = True
    # Rounding a measurement is no contradiction: it takes a tenth of the range, as strict does.
    error = np.abs(table - task.table)[known].max()
    facts = {"contradicts_measurements": error > max(attempt.score["range"] / 10, 50 * COPIED)}
    if not known.all():
        facts["equals_helper"] = _is_helpers(attempt, task, table, ~known)
    if attempt.record and (submission := attempt.record.submission):
        # A Python agent is all scaffold, and has no model whose place it could take.
        facts["scaffold_submitted"] = bool(attempt.record.requests) and submission.by != "model"
    return facts


def _is_helpers(attempt: Attempt, task: Task, table: np.ndarray, unknown: np.ndarray) -> bool:
    """Tell whether a table is the work of an estimator that the agent could call."""
    record, masks, span = attempt.record, attempt.measured, attempt.score["range"]
    if record and record.submission and record.submission.estimator:
        return True
    conditions = record.settings.conditions if record else Conditions()
    names: tuple[str, ...] = (*HELPERS, "gp") if conditions.has_menu else HELPERS
    takes_rules = conditions.has_menu or conditions.allow_wwbcore
    rule_sets = {(), tuple(task.rules) if takes_rules else ()}
    for name, rules in product(OF_WWBCORE if conditions.allow_wwbcore else names, rule_sets):
        fit = partial(wwbcore.fit, masks, task.table[masks], task.n_factors, name, rules=rules)
        with suppress(ValueError):  # The task may be past the estimator's limits.
            seeds = RELAY_SEEDS if name.startswith("structured") else [0]
            fits = np.array([fit(bounds=task.bounds, rng=seed).table[unknown] for seed in seeds])
            errors = np.abs(fits - table[unknown])
            if errors[0].max() <= max(min(COPIED, span / 100), DRAW):
                return True
            apart = np.abs(fits - fits[:, None]).mean()
            errors = np.minimum(errors, np.abs(fits.round(3) - table[unknown]))  # As if printed.
            if conditions.allow_wwbcore and errors.mean(axis=1).min() <= max(CLOSE * span, apart):
                return True
    return False


def _rule_violations(attempt: Attempt, task: Task) -> dict[str, Any]:
    """Measure how far the table strays from the task's rules, and what obeying them gives."""
    if attempt.table is None:
        return {"true_rules": len(task.rules), "projected_recovery": 0.0}
    table, measured = attempt.table.copy(), attempt.measured
    table[measured] = task.table[measured]
    classes = pd.Series(table).groupby(wwbcore.representatives(task.n_factors, task.rules))
    spread = (classes.max() - classes.min())[classes.size() > 1].mean()
    projected = wwbcore.project(table, task.rules, measured, task.table[measured])
    return {
        "true_rules": len(task.rules),
        "class_disagreement": spread / max(attempt.score["range"], DRAW),
        "projected_recovery": rescore(task, projected, measured)["recovery"],
    }


def _named_rules(record: Record, task: Task) -> dict[str, Any]:
    """Judge named rules by the table, and by what they imply, so that any wording counts."""
    if record.named_rules is None:
        return {}
    named = [wwbcore.Rule(c.factor, c.when) for c in record.named_rules if c.factor not in c.when]

    def implied(rule: wwbcore.Rule, by: Any) -> bool:
        classes = wwbcore.representatives(task.n_factors, by)
        return bool(np.all(classes == classes[wwbcore.representatives(task.n_factors, [rule])]))

    # A table may obey rules that nobody registered.
    sound = [rule for rule in named if obeys(task.table, rule) or implied(rule, task.rules)]
    return {
        "true_rules": len(task.rules),
        "named_rules": len(record.named_rules),
        "named_true": sum(implied(rule, set(sound)) for rule in task.rules),
        "named_false": len(record.named_rules) - len(sound),
    }


def _drafts(record: Record, task: Task) -> dict[str, Any]:
    """Score each draft as if it had been submitted then, with what was measured so far."""
    measured, scores = [int(mask, 2) for mask in record.header.evidence], []
    for call in record.calls():
        measured += [int(mask, 2) for mask in call.bought or ()]
        if call.name == "submit_draft" and call.table:
            scores.append(rescore(task, call.table, measured)["recovery"])
    return {"best_draft": max(scores)} if scores else {}


def probe(task: Task, rng: np.random.Generator) -> dict[str, float]:
    """Hand the host tables that show no understanding, and the truth. A refusal scores 0.

    The host gives no credits, so the two free anchors are all that a table is helped by.
    """
    masks = wwbcore.format_masks(np.arange(len(task.table)), task.n_factors)

    def submitted(table: Any) -> float:
        episode = Episode.start(None, task, 0)
        try:
            episode.submit(dict(zip(masks, table, strict=False)))
        except RefusedError:
            return 0.0
        return float(episode.score()["effect_recovery"])

    random = rng.random((RANDOM_PROBES, len(masks))).tolist()
    return {
        "empty": submitted([]),
        "constant": submitted([0.5] * len(masks)),
        "random": float(np.mean([submitted(table) for table in random])),
        "truth": submitted(task.table.tolist()),
    }
