"""The benchmark as the Inspect task ``wwblab/episodes``, on the same host and scorer."""

import json
import tempfile
from pathlib import Path
from typing import Any

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageTool, ChatMessageUser, ModelUsage, get_model
from inspect_ai.scorer import Score, Scorer, Target, grouped, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo
from inspect_ai.util import LimitExceededError, registry_info

from wwblab._stored import validate
from wwblab.agents import _plan
from wwblab.agents._stops import IDLE, MAX_IDLE_TURNS, REMINDER, Stop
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
    """The host's recovery, 0 without a submission."""

    async def score(state: TaskState, target: Target) -> Score:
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
            changes = {"model": str(state.model), "repeat": state.epoch - 1}
            attempt = attempt._replace(settings=attempt.settings.model_copy(update=changes))
            with tempfile.TemporaryDirectory(prefix="wwb-") as scratch:
                tools = attempt.begin(folder or Path(scratch))
                try:
                    with anyio.move_on_after(tools.journal.seconds_left):
                        await _converse(state, tools)
                except Stop as stop:
                    _keep(state, tools.journal.close(stop.ending, str(stop)))
                except LimitExceededError as limit:
                    _keep(state, tools.journal.close("gave_up", str(limit)))
                    raise
                except Exception as error:
                    tools.journal.close("provider_error", repr(error))
                    raise
                else:
                    _keep(state, tools.journal.close("gave_up", IDLE))
            return state

        return solve

    return tool_loop()


def _keep(state: TaskState, record: Record) -> None:
    state.store.set("ending", record.end.ending)
    state.store.set("scores", record.submission.score if record.submission else {})


async def _converse(state: TaskState, tools: Tools) -> None:
    """Drive the model. Calls go straight to the host, so that it sees and records bad ones too."""
    journal, idle = tools.journal, 0
    offered = [ToolInfo.model_validate(spec) for spec in tools.specs]
    state.messages = [ChatMessageUser(content=tools.prompt)]
    journal.message("host", "user", tools.prompt)
    while not journal.over and journal.tokens_left and idle < MAX_IDLE_TURNS:
        if idle:
            state.messages.append(ChatMessageUser(content=REMINDER))
            journal.message("scaffold", "user", REMINDER)
        state.output = output = await get_model().generate(state.messages, offered)
        usage, calls = output.usage or ModelUsage(), output.message.tool_calls or []
        cached = usage.input_tokens_cache_read or 0
        journal.request(
            model=output.model,
            input_tokens=usage.input_tokens + cached + (usage.input_tokens_cache_write or 0),
            cached_tokens=cached,
            output_tokens=usage.output_tokens,
            reasoning_tokens=usage.reasoning_tokens or 0,
            finish_reason=output.stop_reason,
        )
        if output.stop_reason == "model_length":
            raise Stop("tokens", "the conversation outgrew the context")
        parts = output.message.content_list
        reasoning = "".join(part.reasoning for part in parts if part.type == "reasoning") or None
        texts = [call.parse_error or json.dumps(call.arguments) for call in calls]
        made = [{"name": c.function, "arguments": t} for c, t in zip(calls, texts, strict=True)]
        journal.message(
            "model", "assistant", output.message.text, reasoning=reasoning, tool_calls=made
        )
        state.messages.append(output.message)
        for call, text in zip(calls, texts, strict=True):
            receipt = json.dumps(await anyio.to_thread.run_sync(tools.call, call.function, text))
            state.messages.append(
                ChatMessageTool(content=receipt, tool_call_id=call.id, function=call.function)
            )
        idle = 0 if calls else idle + 1
