"""The benchmark as the Inspect task ``wwblab/episodes``, on the same host and scorer."""

import tempfile
from pathlib import Path
from typing import Any

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, grouped, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import LimitExceededError, registry_info

from wwblab._stored import validate
from wwblab.agents import _plan
from wwblab.agents._blame import Stop, conclude, require_sandbox
from wwblab.agents._conversation import converse
from wwblab.agents._inspect_connection import InspectConnection, model_settings
from wwblab.agents._turns import Entry
from wwblab.catalog import load_catalog
from wwblab.episodes import Record, Settings, Tools

NAME = "wwblab/episodes"


@task
def episodes(
    tasks: str | list[str] | None = None,
    tracks: str | list[str] | None = None,
    budget: int = 8,
    catalog: str | None = None,
    conditions: dict[str, Any] | None = None,
    limits: dict[str, Any] | None = None,
    unconfined: bool = False,
    cohort: str | None = None,
    out: str | None = None,
) -> Task:
    """One sample for each task; epochs are repeats. ``out`` keeps records for ``wwb report``."""
    fields = {
        "model": "inspect",
        "cohort": str(cohort or _plan.today()),
        "budget": budget,
        "conditions": conditions or {},
        "limits": limits or {},
        "unconfined": unconfined,
    }
    settings = validate(Settings, fields, "bad task arguments")
    if settings.conditions.fixed_evidence is not None:
        raise ValueError("fixed evidence needs `wwb agent run --fixed-evidence`")
    attempts = _plan.grid(load_catalog(catalog).select(tasks, tracks), [budget], 1, settings)
    require_sandbox(settings)
    samples = [
        Sample(input=chosen.name, id=chosen.name, metadata={"family": chosen.family})
        for chosen, _, _ in attempts
    ]
    folder = None if out is None else Path(out).absolute()
    return Task(
        samples, solver=_solver({a.task.name: a for a in attempts}, folder), scorer=recovery()
    )


# Inspect finds no distribution named wwblab in an editable install, and then drops the prefix.
if registry_info(episodes).name != NAME:
    episodes = task(name=NAME)(episodes.__wrapped__)  # type: ignore[attr-defined]


@scorer(metrics=[grouped(mean(), "family", all="groups", all_label="family_macro")])
def recovery() -> Scorer:
    """The host's recovery: 0 without a submission, and none unless the ending is the model's."""

    async def score(state: TaskState, target: Target) -> Score:
        if not state.store.get("scored"):
            return Score.unscored(explanation=state.store.get("ending", "interrupted"))
        scores: dict[str, Any] = state.store.get("scores", {})
        return Score(
            value=scores.get("recovery", 0.0),
            explanation=state.store.get("ending"),
            metadata=scores,
        )

    return score


def _solver(attempts: dict[str, _plan.PlannedAttempt], folder: Path | None) -> Solver:
    @solver
    def tool_loop() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            attempt = attempts[str(state.sample_id)]
            changes = model_settings() | {"repeat": state.epoch - 1}
            attempt = attempt._replace(settings=attempt.settings.model_copy(update=changes))
            with tempfile.TemporaryDirectory(prefix="wwb-") as scratch:
                await _play(state, attempt.begin(folder or Path(scratch), "inspect"))
            return state

        return solve

    return tool_loop()


async def _play(state: TaskState, tools: Tools) -> None:
    history: list[Entry] = []
    try:
        connection = InspectConnection(state, tools)
        await converse(tools, connection, history)
    except anyio.get_cancelled_exc_class():
        # Inspect's clock also runs while the provider fails, and the model is not told of it.
        cause = "Inspect cancelled the sample, as it does at a time limit of its own"
        _keep(state, conclude(tools, Stop("interrupted", cause, "setting")))
        raise
    except LimitExceededError as limit:  # Only the model spends messages and tokens.
        _keep(state, conclude(tools, Stop("gave_up", str(limit))))
        raise
    except Exception as error:
        _keep(state, record := conclude(tools, error))
        if not record.scored:
            raise  # As a sample's error, so that Inspect can retry it.
    else:
        _keep(state, conclude(tools))
    connection.show(history)


def _keep(state: TaskState, record: Record) -> None:
    state.store.set("ending", record.end.ending)
    state.store.set("scored", record.scored)
    state.store.set("scores", record.submission.score if record.submission else {})
