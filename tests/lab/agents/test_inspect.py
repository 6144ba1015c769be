import json
import math
import tempfile
from pathlib import Path

import anyio
import inspect_ai
import pytest
from inspect_ai.agent import react
from inspect_ai.model import ContentReasoning, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import basic_agent, generate, solver
from tests.lab.agents.conftest import BUY, SUBMIT, TABLE, checks_names
from tests.lab.agents.endpoint import capped, fails, finishes, refusal, says, silence, streams

from wwblab.agents import inspect_tools
from wwblab.agents._inspect import episodes
from wwblab.episodes import read_record


def calls(name, arguments):
    return ModelOutput.for_tool_call("mockllm/model", name, arguments)


def test_the_mock_model_scores_as_the_direct_path(tmp_path, monkeypatch, direct_recovery):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))  # Inspect keeps traces there.
    outputs = [
        calls("observe_many", {"masks": "all"}),
        calls(*BUY),
        calls("submit_diagnosis", {"predictions_json": json.dumps(TABLE)}),
        *(ModelOutput.from_content("mockllm/model", "I would rather not.") for _ in range(3)),
        ModelOutput.from_content(
            "mockllm/model", [ContentReasoning(reasoning="Hm.")], stop_reason="max_tokens"
        ),
        ModelOutput.from_content("mockllm/model", "", stop_reason="model_length"),
    ]
    for output in outputs:
        output.usage = ModelUsage(input_tokens=10, output_tokens=2, total_tokens=12)
    [log] = inspect_ai.eval(
        "wwblab/episodes",
        model=get_model("mockllm/model", custom_outputs=outputs),
        task_args={"tasks": ["wine", "co2", "yacht"], "out": str(tmp_path / "records")},
        max_samples=1,
        log_dir=str(tmp_path / "logs"),
        display="none",
    )
    assert log.status == "success", log.error
    scores = {sample.id: sample.scores["recovery"].value for sample in log.samples}
    assert scores == {"wine": direct_recovery, "co2": 0, "yacht": 0}
    assert log.results.scores[0].metrics["family_macro"].value == pytest.approx(direct_recovery / 3)
    records = sorted((tmp_path / "records").glob("*.jsonl"))
    assert [(r.end.ending, r.recovery, r.output_tokens) for r in map(read_record, records)] == [
        ("gave_up", 0, 6),
        ("submitted", direct_recovery, 6),
        ("tokens", 0, 4),
    ]
    assert '"reasoning": "Hm."' in records[-1].read_text()


@pytest.fixture
def evaluate(endpoint, clock, tmp_path, monkeypatch):
    """Run one sample through Inspect's own OpenAI-compatible provider, against a script."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("LOCAL_API_KEY", "none")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")

    def run(*script, limits=None, pause=0.01, model="openai-api/local/fake", **options):
        async def sleep(seconds):
            clock.start()
            await anyio.sleep(pause)
            clock.stop()

        monkeypatch.setattr("inspect_ai.model._retry._sleep", sleep)
        endpoint.script[:] = script
        out = Path(tempfile.mkdtemp(dir=tmp_path))
        [log] = inspect_ai.eval(
            "wwblab/episodes",
            model=get_model(model, base_url=endpoint.url, memoize=False),
            task_args={"tasks": ["wine"], "out": str(out), "limits": limits},
            log_dir=str(tmp_path / "logs"),
            display="none",
            **options,
        )
        [record], [sample] = map(read_record, out.glob("*.jsonl")), log.samples
        value = sample.scores["recovery"].value if sample.scores else math.nan
        return record, None if math.isnan(value) else value

    return run


BUSY = refusal(503, "busy", x_should_retry="false")  # The header leaves retrying to Inspect.


def test_an_outage_that_lasts_is_the_providers(evaluate, endpoint):
    record, score = evaluate(says(BUY), BUSY)
    assert (record.end.ending, record.end.fault, score) == ("provider_error", "provider", None)
    assert "HTTP 503: busy" in record.end.detail
    assert len(endpoint.requests) == 1 + 4


def test_waits_between_retries_are_not_the_models_time(evaluate):
    record, score = evaluate(BUSY, says(SUBMIT), limits={"seconds": 0.9}, pause=1)
    assert (record.end.ending, score) == ("submitted", record.recovery)


def test_the_attempts_own_time_limit_is_the_models(evaluate, clock):
    record, score = evaluate(clock.taking(599.7, says(BUY)), silence, limits={"seconds": 600})
    assert (record.end.ending, score) == ("time", 0)


def test_inspects_own_time_limit_leaves_the_sample_unscored(evaluate):
    record, score = evaluate(silence, time_limit=1)
    assert (record.end.ending, record.end.fault, score) == ("interrupted", "setting", None)


def test_the_config_is_recorded_without_its_headers(evaluate, endpoint):
    headers = {"X-Auth": "made-up-header"}
    cold, _ = evaluate(refusal(403, "bad made-up-header"), temperature=0, extra_headers=headers)
    warm, _ = evaluate(says(SUBMIT), temperature=1, max_retries=9)
    assert [record.settings.request for record in (cold, warm)] == [
        {"temperature": 0},
        {"temperature": 1},
    ]
    assert cold.header.key != warm.header.key
    assert (cold.settings.endpoint, cold.end.fault) == (endpoint.url, "setting")
    assert "made-up" not in cold.path.read_text()


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (fails(400, {"error": {"message": "Failed", "code": "tool_use_failed"}}), "gave_up"),
        (finishes("function_call_filter: MALFORMED_FUNCTION_CALL"), "gave_up"),
        (says(content="I will", finish="aborted"), "provider_error"),
        (capped(999, refusal(400, "max_tokens is too large"), says(SUBMIT)), "submitted"),
    ],
)
def test_a_providers_answer_means_what_it_does_to_the_chat_runner(evaluate, answer, ending):
    assert evaluate(answer, max_tokens=2000, max_retries=0)[0].end.ending == ending


def test_a_malformed_call_is_not_retried_as_an_outage(evaluate, endpoint):
    record, score = evaluate(refusal(500, "error parsing tool call: raw='{', err=EOF"))
    assert (record.end.ending, score, len(endpoint.requests)) == ("gave_up", 0, 3)


def test_a_late_reply_is_classed_as_an_early_one_is(evaluate):
    record, score = evaluate(*[says(BUY)] * 6, finishes("MALFORMED_FUNCTION_CALL"), max_retries=0)
    assert (record.end.ending, score) == ("gave_up", 0)


def test_with_no_sandbox_the_task_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ValueError, match="no sandbox"):
        episodes(tasks="wine")
    assert len(episodes(tasks="wine", limits={"calculations": 0}).dataset) == 1


def test_a_server_that_enforces_strict_tools_is_not_asked_to(evaluate):
    def strict(handler):
        is_strict = any(tool["function"].get("strict") for tool in handler.body["tools"])
        (refusal(400, "Invalid schema: 'required' ...") if is_strict else says(SUBMIT))(handler)

    assert evaluate(strict)[0].end.ending == "submitted"


def test_a_made_up_name_goes_back_in_a_form_that_passes(evaluate):
    assert evaluate(says(("multi_tool_use.parallel", {})), checks_names)[0].submission


@pytest.mark.parametrize(("ends", "fault"), [(True, "model"), (False, "provider")])
def test_an_anthropic_stream_that_breaks_off_is_not_the_models(evaluate, ends, fault):
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "model": "claude"}
    events = [
        {
            "type": "message_start",
            "message": message | {"usage": {"input_tokens": 9, "output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "I"}},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 2},
        },
        {"type": "message_stop"},
    ]
    answer = streams(*events[: 6 if ends else 3])
    record, _ = evaluate(answer, model="anthropic/claude-sonnet-4-5", max_retries=0)
    assert record.end.fault == fault, record.end.detail


@solver
def without_tools():
    async def solve(state, generate):
        await get_model().generate(state.messages)
        return state

    return solve


DONE = says(("submit", {"answer": "Done."}))


@pytest.mark.parametrize(
    ("options", "last"),
    [
        (lambda: {"solver": react()}, DONE),
        (lambda: {"solver": react(tools=[inspect_tools()])}, DONE),
        (lambda: {"solver": basic_agent()}, DONE),
        (lambda: {"solver": generate()}, says(content="Done.")),
    ],
    ids=["react", "react, given them", "basic_agent", "generate"],
)
def test_inspects_own_solvers_play(evaluate, endpoint, direct_recovery, options, last):
    submit = says(("submit_diagnosis", {"predictions": TABLE}))
    record, score = evaluate(says(BUY), submit, last, **options())
    assert score == record.recovery == direct_recovery
    assert "8 credits" in endpoint.requests[0].body["messages"][-1]["content"]
    assert record.output_tokens == 10 * len(endpoint.requests)
    assert record.settings.revision
    assert [event.kind for event in record.events[:4]] == ["message", "request", "message", "tool"]


@pytest.mark.parametrize(
    ("script", "options", "outcome"),
    [
        ([DONE], {"solver": without_tools()}, ("interrupted", "setting")),
        ([says(content="No.")], {}, ("gave_up", "model")),
        ([says(BUY), BUSY], {"max_retries": 0}, ("provider_error", "provider")),
        ([silence], {"time_limit": 1}, ("interrupted", "setting")),
        (
            [says(BUY), says(SUBMIT), DONE],
            {"limits": {"output_tokens": 10}},
            ("tokens", "model"),
        ),
    ],
)
def test_under_another_solver_only_the_models_endings_score(evaluate, script, options, outcome):
    record, score = evaluate(*script, **{"solver": react()} | options)
    assert (record.end.ending, record.end.fault) == outcome
    assert score == record.recovery
