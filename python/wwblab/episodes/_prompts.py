"""What an agent is told: the instructions, and each tool's description and schema."""

import json
from importlib.util import find_spec
from typing import Any

from wwblab.episodes._settings import Bounds, Conditions, Settings

RIDGES = ("ridge_main", "ridge_pair")
MENU = (*RIDGES, "gp")


def instructions(card: dict[str, Any], settings: Settings, bounds: Bounds) -> str:
    """Return the task's whole statement, for a model."""
    d, conditions, limits = len(card["factor_order"]), settings.conditions, settings.limits
    paragraphs = [
        f"A workflow has {d} on/off factors. Find out what each one does in every setting of the "
        f"others, and predict the workflow's utility for all {2**d} settings.",
        f"A setting is written as a mask of {d} characters, 1 for on and 0 for off, in the order "
        f"of factor_order: in {'1'.ljust(d, '0')}, only {card['factor_order'][0]} is on. "
        f"Utilities are exact and lie {_range(bounds)}; higher is better.",
        "You are scored on effects: the change in utility from switching one factor on while the "
        "others stay fixed, for every factor and every such background. The score is 1 minus your "
        "mean absolute error on them divided by their mean absolute size, and at least 0. Finding "
        "the best mask is not enough. Measured masks count at their measured values.",
        f"The masks in free_observations are measured already. You have {card['budget']} credits, "
        "and each new mask costs one. Unused credits earn nothing.",
    ]
    if conditions.rule_report:
        paragraphs.append("Call report_rules before you buy anything.")
    if conditions.scaffold == "one-shot":
        paragraphs.append("You may buy one batch only. Then submit.")
    if conditions.faults:
        paragraphs.append("A purchase may fail, at no cost. Ask for that mask again.")
    if "rules" in card:
        paragraphs.append(
            "Each entry of rules says that its factor changes nothing while the factors in `when` "
            "are at those levels."
        )
    paragraphs.append(
        f"Finish by calling submit_diagnosis, within {limits.seconds:g} seconds, "
        f"{limits.output_tokens} output tokens and {limits.tool_calls} tool calls. Without a "
        "submission the score is 0."
    )
    facts = {key: value for key, value in card.items() if key != "source_code"}
    paragraphs.append(f"Task card:\n{json.dumps(facts, ensure_ascii=False)}")
    if "source_code" in card:
        paragraphs.append(f"The workflow's code:\n```python\n{card['source_code'].strip()}\n```")
    return "\n\n".join(paragraphs)


def tool_specs(settings: Settings, bounds: Bounds) -> list[dict[str, Any]]:
    """Return the name, description and JSON Schema of each tool that the conditions offer."""
    conditions = settings.conditions
    about = f"A JSON object from every mask to a utility {_range(bounds)}."
    table = {"predictions": _mapping("number", about)}
    if conditions.interface == "json":
        table = {"predictions_json": _text(about)}
    specs = [
        _spec("view_evidence", "Show the measurements so far, and the credits and time left.", {}),
        _spec(
            "observe_many",
            "Measure a batch of masks, at one credit for each new one. A batch that is over "
            "budget or holds a bad mask is refused whole, at no cost.",
            {"masks": _array({"type": "string"}, "Masks, each a string of 0 and 1.")},
        ),
    ]
    if may_calculate(settings):
        code = {"code": _text("A Python program that prints its results.")}
        specs.append(_spec("calculate_python", _calculator(settings), code))
    if conditions.rule_report:
        about = (
            "Once, before any purchase, name each factor that changes nothing while other factors "
            "are at given levels."
        )
        specs.append(_spec("report_rules", about, _rules("The rules; empty if you see none.")))
    if conditions.drafts:
        about = "Hand in your current best table. You get no score for it, and the episode goes on."
        specs.append(_spec("submit_draft", about, table))
    return [*specs, _submission(conditions, table)]


def _submission(conditions: Conditions, table: dict[str, Any]) -> dict[str, Any]:
    about = "Submit the final table, which ends the episode. If it is refused, mend it and retry."
    if conditions.interface == "typed" or not conditions.helpers:
        return _spec("submit_diagnosis", about, table)
    fits = "Submit this model's fit: a ridge with main effects alone, or with pair terms too"
    named = {"estimator": _text(f"{fits}.") | {"enum": list(RIDGES)}}
    if conditions.has_menu:
        named = {"estimator": _text(f"{fits}, or a Gaussian process.") | {"enum": list(MENU)}}
        named |= _rules(
            "For the estimator to obey: each names a factor that changes nothing while other "
            "factors are at given levels. Empty if you see none."
        )
    if conditions.interface == "estimator":
        return _spec("submit_diagnosis", about, named)
    about += f" Give either {min(table)} or estimator."
    return _spec("submit_diagnosis", about, table | named, required=False)


def may_calculate(settings: Settings) -> bool:
    """Tell whether an attempt is offered ``calculate_python``."""
    return settings.conditions.scaffold == "tool-loop" and settings.limits.calculations > 0


def _range(bounds: Bounds) -> str:
    return "in no fixed range" if bounds is None else f"in [{bounds[0]:g}, {bounds[1]:g}]"


def _calculator(settings: Settings) -> str:
    conditions, limits = settings.conditions, settings.limits
    libraries = "NumPy, SciPy and scikit-learn" if find_spec("sklearn") else "NumPy and SciPy"
    about = (
        f"Run a Python program afresh and get what it prints. It has {libraries}, and "
        "`observations`, a list of {'mask', 'utility'} dicts. It has no network, no data sets and "
        f"no further threads or processes. You have {limits.calculations} calculations, each of "
        f"{limits.cpu_seconds} CPU and {limits.wall_seconds:g} wall seconds."
    )
    if conditions.helpers:
        about += (
            " wwb_helpers.fit_surface(observations, degree=1) fits a ridge model of degree 1 or 2 "
            "and returns a dict with predictions (mask to utility), ridge_alpha and "
            "observed_loo_mse. wwb_helpers.suggest_experiments(observations, count=1, degree=1) "
            "returns the masks that would tell that model most."
        )
    if conditions.has_menu:
        about += (
            " wwb_helpers.fit_estimator(observations, estimator='gp', rules=[]) returns a dict "
            "with the predictions that submit_diagnosis would make of those arguments."
        )
    if conditions.allow_wwbcore:
        about += " The package wwbcore can be imported too."
    if conditions.interface in ("typed", "menu"):
        about += (
            " To submit a table without retyping it, call submit_diagnosis(predictions=table) in "
            "the program. That ends the episode."
        )
    return about


def _rules(about: str) -> dict[str, Any]:
    levels = "From the name of each other factor in the condition to its level, 0 or 1."
    factor = _text("The name of the inactive factor.")
    return {
        "rules": _array(_object({"factor": factor, "when": _mapping("integer", levels)}), about)
    }


def _spec(name: str, about: str, fields: dict[str, Any], required: bool = True) -> dict[str, Any]:
    return {"name": name, "description": about, "parameters": _object(fields, required)}


def _object(fields: dict[str, Any], required: bool = True) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields) if required else []}


def _array(items: dict[str, Any], about: str) -> dict[str, Any]:
    return {"type": "array", "items": items, "description": about}


def _mapping(values: str, about: str) -> dict[str, Any]:
    return {"type": "object", "description": about, "additionalProperties": {"type": values}}


def _text(about: str) -> dict[str, Any]:
    return {"type": "string", "description": about}
