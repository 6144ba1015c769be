"""No credential reaches a record, whatever its length and however it is quoted."""

import html
import json
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.lab.agents.conftest import BUY, SUBMIT
from tests.lab.agents.endpoint import refusal, says

from wwblab.episodes._secrets import redact

SPELLINGS = {
    "plain": str,
    "address": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "address, twice": lambda text: quote(quote(text, safe="")),
    "json": lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
    "json, twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "html": html.escape,
    "hex": lambda text: text.encode().hex().upper(),
    "base64": lambda text: b64encode(text.encode()).decode().rstrip("="),
    "base64 for addresses": lambda text: urlsafe_b64encode(text.encode()).decode().rstrip("="),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@given(st.text('aZ09-_+/=&<"\\é~?', min_size=1, max_size=30))
def test_any_secret_is_blanked_in_any_spelling(spelling, secret):
    blanked = redact(f"Wrong key: {SPELLINGS[spelling](secret)}, sorry", frozenset([secret]))
    assert (
        not blanked.removeprefix("Wrong key: ")
        .removesuffix(", sorry")
        .replace("[key]", "")
        .strip("\\")
    )


@pytest.mark.parametrize("before", ["", "a", "me:"[:2], "Bearer "])
def test_a_secret_inside_a_longer_base64_text_is_blanked(before):
    encoded = b64encode(f"{before}made-up-key-0123!".encode()).decode()
    assert (
        len(redact(encoded, frozenset(["made-up-key-0123"])).replace("[key]", ""))
        <= len(encoded) - 16
    )


def test_a_short_secret_leaves_other_words_and_numbers_alone():
    assert redact("x: 0.1, max 1.5, x=1", frozenset("x1")) == "[key]: 0.1, max 1.5, [key]=[key]"


def test_a_password_that_comes_back_as_basic_is_blanked(play, endpoint):
    def quote_header(handler):
        refusal(401, f"Bad header: {handler.headers['Authorization']}")(handler)

    record = play(quote_header, url=endpoint.url.replace("//", "//me:pw@"))
    assert record.end.detail.startswith("HTTP 401: Bad header: Basic [key]")
    assert b64encode(b"me:pw").decode()[:6] not in record.path.read_text()


def test_what_a_200_echoes_is_blanked(play, monkeypatch):
    def echo(handler):
        seen = f"{handler.path} {handler.headers['X-Auth']} {handler.headers['Authorization']}"
        says(BUY, ("look", {"at": seen}), (seen, {}), content=seen, reasoning_content=seen)(handler)

    monkeypatch.setenv("MINE", "zq7")
    request = {"extra_headers": {"X-Auth": "zq-header"}, "extra_query": {"code": "zq/8"}}
    record = play(echo, says(SUBMIT), api_key_env="MINE", request=request)
    assert (record.end.ending, record.credits_spent) == ("submitted", 5)
    assert "?code=[key] [key] Bearer [key]" in record.path.read_text()
    assert "zq" not in record.path.read_text()


def test_the_sdk_adds_nothing_from_the_environment(play, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer other\nX-Gateway: other")
    for name, value in {
        "OPENAI_ORG_ID": "other",
        "OPENAI_PROJECT_ID": "other",
        "MINE": "k",
    }.items():
        monkeypatch.setenv(name, value)
    play(says(SUBMIT), api_key_env="MINE", request={"extra_headers": {"OpenAI-Project": "mine"}})
    headers = endpoint.requests[0].headers
    assert (headers["Authorization"], headers["OpenAI-Project"]) == ("Bearer k", "mine")
    assert "other" not in str(headers)


def test_the_sdks_options_are_sent_as_such_and_their_secrets_never_stored(play, endpoint):
    request = {
        "extra_headers": {"X-Auth": "Bearer made-up-header"},
        "extra_query": {"code": "made-up-query"},
        "extra_body": {"top_k": 5},
    }
    record = play(refusal(403, "made-up-header and made-up-query are wrong"), request=request)
    [sent] = endpoint.requests
    assert sent.headers["X-Auth"] == "Bearer made-up-header"
    assert sent.path.endswith("?code=made-up-query")
    assert sent.body.keys() == {"model", "messages", "tools", "max_tokens", "top_k"}
    assert record.settings.request == {"model": "fake", "extra_body": {"top_k": 5}}
    assert "made-up" not in record.path.read_text()


def test_a_base_url_may_hold_a_password_and_a_query_and_neither_is_stored(play, endpoint):
    def echo(handler):
        refusal(404, f"no {handler.path} for the password made-up@word")(handler)

    url = endpoint.url.replace("//", "//me:made-up%40word@") + "?key=made-up%2Fkey"
    record = play(echo, url=url, request={"extra_query": {"code": "made-up=code"}})
    sent = "/v1/chat/completions?key=made-up%2Fkey&code=made-up%3Dcode"
    assert [request.path for request in endpoint.requests] == [sent]
    assert "?key=[key]&code=[key] for the password [key]" in record.end.detail
    assert "made-up" not in record.path.read_text()
