import json

import inspect_ai
import pytest
from inspect_ai.model import ContentReasoning, ModelOutput, ModelUsage, get_model
from tests.lab.agents.conftest import BUY, TABLE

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
