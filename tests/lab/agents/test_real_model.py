"""Opt in with ``WWB_TEST_MODEL=model.gguf pytest -m model -s``, llama-server being on the PATH."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from http.client import HTTPConnection

import pytest

from wwblab.agents import ChatAgent, run_agent
from wwblab.episodes import Conditions, Limits

# ChatML with tools, which the stock template of SmolLM2-135M-Instruct leaves out. llama.cpp lets
# prose come before a required call, and so small a model would only copy the task. An example just
# before its turn gets it to start with the call.
TEMPLATE = """<|im_start|>system
The tools:
{% for tool in tools %}{{ tool.function | tojson }}
{% endfor %}<|im_end|>
{% for message in messages %}<|im_start|>{{ "user" if message.role == "tool" else message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% if message.role != "assistant" %}{% for mask in ["0001", "0010"] %}<|im_start|>user
Write the tool call that measures {{ mask }}.<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "observe_many", "arguments": {"masks": ["{{ mask }}"]}}
</tool_call><|im_end|>
{% endfor %}<|im_start|>user
Write the tool call that measures 0100.<|im_end|>
{% endif %}{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def is_ready(port):
    with suppress(OSError):
        connection = HTTPConnection("127.0.0.1", port, timeout=5)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200


@pytest.fixture
def llama(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    (tmp_path / "template").write_text(TEMPLATE)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "--model", os.environ["WWB_TEST_MODEL"], "--jinja"]
    command += ["--chat-template-file", tmp_path / "template", "--ctx-size", "8192"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--parallel", "1"]
    with (tmp_path / "llama.log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 300
        while not is_ready(port):
            assert server.poll() is None, (tmp_path / "llama.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


@pytest.mark.model
def test_a_real_models_tool_call_goes_through_the_runner(llama, catalog, tmp_path):
    request = {"tool_choice": "required", "seed": 0, "temperature": 0, "max_tokens": 48}
    [record] = run_agent(
        ChatAgent("local", llama, request=request),
        tmp_path / "records",
        [catalog["wine"]],
        conditions=Conditions(view="blind"),
        limits=Limits(output_tokens=144, tool_calls=2, calculations=0),
    )
    for event in record.events[1:]:
        print(event.model_dump(exclude_none=True))
    assert record.finished, record.end.detail
    assert record.input_tokens > record.output_tokens > 0
    assert any(call.ok and call.by == "model" for call in record.calls())
    # The server took the call and its receipt back, as part of a longer conversation.
    first, second, *_ = (request for request in record.requests if not request.error)
    assert second.input_tokens > first.input_tokens
