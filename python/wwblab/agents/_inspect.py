"""The benchmark as the Inspect task ``wwblab/episodes``, on the same host and scorer."""

import json
from dataclasses import dataclass
from inspect import getclosurevars, isfunction, unwrap
from pathlib import Path
from traceback import walk_stack
from typing import Any

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.log import transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.model import ChatMessageUser
from inspect_ai.scorer import Score, Scorer, Target, grouped, mean, scorer
from inspect_ai.solver import Generate, Plan, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef, ToolParams, ToolSource
from inspect_ai.util import LimitExceededError, registry_info

from wwblab._stored import validate
from wwblab.agents import _plan
from wwblab.agents._blame import ProviderError, Stop, conclude, stop_for
from wwblab.agents._conversation import MAX_IDLE_TURNS, converse, note_turn
from wwblab.agents._inspect_connection import InspectConnection, model_settings, turn_of
from wwblab.agents._provider import check_reply
from wwblab.agents._turns import Entry, RequestFailure
from wwblab.catalog import load_catalog
from wwblab.episodes import Settings, Tools
from wwblab.episodes._tools import require_sandbox

NAME = "wwblab/episodes"
_NO_TOOLS = "the solver never offered the episode's tools: give it wwblab.agents.inspect_tools()"


@dataclass
class _Play:
    """A sample's open attempt."""

    tools: Tools
    connection: InspectConnection
    events_read: int = 0
    idle_turns: int = 0
    had_tools: bool = False
    stop: Stop | None = None  # What the solver's last request came to, if it brought no turn.


_sample: Any = sample_active
_PLAYS: dict[str, _Play] = {}  # By the id of Inspect's active sample.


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
    return Task(
        samples,
        setup=_setup({a.task.name: a for a in attempts}, Path(out).absolute() if out else None),
        solver=tool_loop(),
        cleanup=_end,
        scorer=recovery(),
        # Another's solver cannot tell that the attempt is over. Ours stay below this.
        message_limit=2 * MAX_IDLE_TURNS * (settings.limits.tool_calls + 2),
    )


# Inspect finds no distribution named wwblab in an editable install, and then drops the prefix.
if registry_info(episodes).name != NAME:
    episodes = task(name=NAME)(episodes.__wrapped__)  # type: ignore[attr-defined]


@scorer(metrics=[grouped(mean(), "family", all="groups", all_label="family_macro")])
def recovery() -> Scorer:
    """The host's recovery: 0 without a submission, and none unless the ending is the model's."""

    async def score(state: TaskState, target: Target) -> Score:
        await _end(state)  # Inspect cleans up only after it has scored.
        ending = state.store.get("ending", "interrupted")
        scores: dict[str, Any] = state.store.get("scores", {})
        if not state.store.get("scored"):
            return Score.unscored(explanation=ending)
        return Score(value=scores.get("recovery", 0.0), explanation=ending, metadata=scores)

    return score


def _setup(attempts: dict[str, _plan.PlannedAttempt], folder: Path | None) -> Solver:
    @solver
    def open_episode() -> Solver:
        """Give any solver the task as its first message, and the tools in its state."""

        async def solve(state: TaskState, generate: Generate) -> TaskState:
            attempt, sample = attempts[str(state.sample_id)], _sample()
            revision = "" if sample.agent_name == "tool_loop" else str(sample.agent_name)
            changes = model_settings() | {"repeat": state.epoch - 1, "revision": revision}
            attempt = attempt._replace(settings=attempt.settings.model_copy(update=changes))
            tools = attempt.begin(folder, "inspect")
            play = _PLAYS[sample.id] = _Play(tools, InspectConnection(state, tools))
            state.messages, state.tools = [ChatMessageUser(content=tools.prompt)], _tools_of(play)
            if revision:
                tools.journal.message("host", "user", tools.prompt)
                _equip_react()
            return state

        return solve

    return open_episode()


@solver
def tool_loop() -> Solver:
    """The loop of ``wwb agent run``, with the model that Inspect drives."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        play, history, state.messages = _PLAYS.pop(_sample().id), list[Entry](), []
        try:
            await converse(play.tools, play.connection, history)
            _keep(state, play.tools, None)
        except (Exception, anyio.get_cancelled_exc_class()) as error:
            ending = error if isinstance(error, Exception) else _cancelled()
            if isinstance(error, LimitExceededError):  # Only the model spends messages and tokens.
                ending = Stop("gave_up", str(error))
            if not _keep(state, play.tools, ending) or ending is not error:
                raise  # As a sample's error, so that Inspect can retry it.
        play.connection.show(history)
        return state

    return solve


class EpisodeTools(ToolSource):
    """The tools of the sample that is running, for an agent that takes a list of its own."""

    async def tools(self) -> list[Tool]:
        if not (play := _PLAYS.get(_sample().id)):
            return []
        # An agent asks before each turn. Nothing else would stop one that goes on in vain.
        _catch_up(play)
        journal = play.tools.journal
        is_over = journal._closed or (journal.over and not journal.record.submission)
        if is_over or play.idle_turns >= MAX_IDLE_TURNS:
            raise LimitExceededError("custom", value=1, limit=1, message="the attempt is over")
        return _tools_of(play)


def _equip_react() -> None:
    """Add our tools to the list that ``react`` closes over.

    It ignores the state's tools, and Inspect offers a task no other way to reach it. Should its
    insides change, the attempt ends unscored, with the advice to pass them by hand.
    """
    callers = (frame.f_locals.get("self") for frame, _ in walk_stack(None))
    for step in next((plan.steps for plan in callers if isinstance(plan, Plan)), []):
        tools = _closed_over(_closed_over(step, "agent"), "tools")
        if isinstance(tools, list) and not any(isinstance(t, EpisodeTools) for t in tools):
            tools.append(EpisodeTools())


def _closed_over(function: Any, name: str) -> Any:
    return getclosurevars(unwrap(function)).nonlocals.get(name) if isfunction(function) else None


def _tools_of(play: _Play) -> list[Tool]:
    def tool(name: str, description: str, parameters: dict[str, Any]) -> Tool:
        async def execute(**kwargs: Any) -> str:
            _catch_up(play)
            return json.dumps(await anyio.to_thread.run_sync(play.tools.call, name, kwargs))

        # The host is to judge the arguments, and takes some that it does not offer.
        schema = ToolParams.model_validate(parameters | {"additionalProperties": True})
        return ToolDef(execute, name, description, schema, max_output=0).as_tool()

    return [tool(**spec) for spec in play.tools.specs]


def _catch_up(play: _Play) -> None:
    """Record the requests that another's solver has made, from Inspect's log of them."""
    journal, events = play.tools.journal, transcript().events
    play.connection.excuse_waits()
    fresh, play.events_read = events[play.events_read :], len(events)
    for event in fresh:
        if event.event == "sample_limit" and event.type in ("time", "working", "operator"):
            play.stop = _cancelled()
        if event.event != "model" or journal._closed:
            continue
        play.had_tools |= any(tool.name == "submit_diagnosis" for tool in event.tools)
        if not journal.tokens_left:  # This turn began past the limit, so its calls do not count.
            conclude(play.tools)
        elif event.pending or (event.error and event.output.empty):
            play.stop = _cancelled() if event.pending else ProviderError(str(event.error))
            journal.request(error=journal._redact(str(play.stop))[:1000])
        else:
            try:
                turn, play.stop = check_reply(turn_of(event.output)), None
                journal.request(**turn.request_fields())
                note_turn(journal, turn)
                play.idle_turns = 0 if turn.calls else play.idle_turns + 1
            except RequestFailure as failure:
                answered = any(not request.error for request in journal.record.requests)
                play.stop = stop_for(failure.kind, str(failure), answered)
                journal.request(**failure.usage, error=str(failure))


async def _end(state: TaskState) -> None:
    """End the attempt that another's solver has left open."""
    if play := _PLAYS.pop(_sample().id, None):
        _catch_up(play)
        if not (play.had_tools or play.stop or play.tools.journal.record.calls()):
            play.stop = Stop("interrupted", _NO_TOOLS, "setting")
        _keep(state, play.tools, play.stop)


def _cancelled() -> Stop:
    # Inspect's clock also runs while the provider fails, and the model is not told of it.
    cause = "Inspect cancelled the sample, as it does at a time limit of its own"
    return Stop("interrupted", cause, "setting")


def _keep(state: TaskState, tools: Tools, error: BaseException | None) -> bool:
    """End the attempt, store what the scorer needs, and tell whether it is scored."""
    record = conclude(tools, error)
    end = record.end
    state.store.set("ending", end.ending if record.scored else f"{end.ending}: {end.detail}")
    state.store.set("scored", record.scored)
    state.store.set("scores", record.submission.score if record.submission else {})
    return record.scored
