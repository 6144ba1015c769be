"""A chat endpoint on loopback that answers from a script."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 10,
    "total_tokens": 110,
    "prompt_tokens_details": None,
}


def raw(body, status=200, length=None, **headers):
    """Answer with this body. A ``length`` above its own makes it a cut one."""

    def answer(handler):
        handler.send_response(status)
        fields = {"Content-Type": "application/json", "Content-Length": length or len(body)}
        for name, value in (fields | headers).items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body.encode())

    return answer


def refusal(status, message="no", **headers):
    return raw(json.dumps({"error": {"message": message}}), status, **headers)


def fails(status, body):
    return raw(json.dumps(body), status, retry_after_ms=1)


def finishes(reason, usage=None, **choice):
    """Answer with an empty turn that ends for this reason."""
    choice = {"index": 0, "message": {"role": "assistant"}, "finish_reason": reason, **choice}
    return raw(json.dumps({"model": "fake-2026-12", "choices": [choice], "usage": usage}))


def capped(most, refused, answer):
    """Refuse a request whose output cap is above ``most``, and answer any other."""

    def choose(handler):
        cap = handler.body.get("max_tokens") or handler.body["max_completion_tokens"]
        (refused if cap > most else answer)(handler)

    return choose


def says(*calls, content=None, usage=USAGE, finish=None, **fields):
    """Answer with a turn that makes these ``(name, arguments)`` calls."""
    message = {"role": "assistant", "content": content, **fields}
    message["tool_calls"] = [
        {
            "id": f"id{number}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for number, (name, a) in enumerate(calls)
    ] or None
    choice = {"message": message, "finish_reason": finish or ("tool_calls" if calls else "stop")}
    return raw(json.dumps({"model": "fake-2026-12", "choices": [choice], "usage": usage}))


def streams(*events):
    """Answer with server-sent events. One that has a type is named after it."""
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    texts = (event if isinstance(event, str) else json.dumps(event) for event in events)
    body = "".join(f"{name}data: {text}\n\n" for name, text in zip(names, texts, strict=True))
    return raw(body, **{"Content-Type": "text/event-stream"})


def silence(handler):
    handler.server.closing.wait()


def keep_alive(handler):
    """Send blank lines for ever, which no read timeout would notice."""
    handler.send_response(200)
    handler.end_headers()
    while not handler.server.closing.wait(0.02):
        handler.wfile.write(b"\n")


def gemini(message):
    return fails(400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}])


HIGH_CAPS = {
    "vllm": fails(
        400, {"object": "error", "message": "This model's maximum context length is 8192 tokens."}
    ),
    "vllm, naming both caps": refusal(
        400, "'max_tokens' or 'max_completion_tokens' is too large: 32768."
    ),
    "vllm, newest": refusal(400, "max_tokens=32768 cannot be greater than max_model_len=8192"),
    "openrouter": refusal(400, "This endpoint's maximum context length is 8192 tokens."),
    "openrouter, after its 200": fails(
        200, {"error": {"code": 400, "message": "This endpoint's maximum context length is 8192"}}
    ),
    "gpt-4o": refusal(400, "This model supports at most 16384 completion tokens"),
    "gemini": gemini("Unable to submit request because it has a maxOutputTokens value of 32768"),
    "unlisted": refusal(400, "The valid range of max_tokens is [1, 8192]"),
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        script = self.server.script
        self.server.requests.append(self)
        with suppress(ConnectionError):
            (script.pop(0) if len(script) > 1 else script[0])(self)

    def log_message(self, *arguments):
        pass


class Endpoint(ThreadingHTTPServer):
    """Gives the answers in ``script`` in turn, and the last one from then on."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.closing = [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
