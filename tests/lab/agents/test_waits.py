"""How long the runner waits before it asks a provider again."""

import json
import time
from email.utils import formatdate

import pytest
from tests.lab.agents.conftest import BUY, SUBMIT
from tests.lab.agents.endpoint import (
    raw,
    refusal,
    says,
)

from wwblab.agents import _provider

RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "20s"}


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (raw(json.dumps([{"error": {"message": "Quota", "details": [RETRY_INFO]}}]), 429), 20),
        (refusal(429, Retry_After=180), 180),
        (refusal(429, "Rate limit reached. Please try again in 1m2.5s."), 62.5),
        (lambda h: refusal(503, Retry_After=formatdate(time.time() + 600, usegmt=True))(h), 600),
    ],
)
def test_a_wait_is_kept_wherever_it_is_asked_and_the_turns_stay(play, pauses, answer, seconds):
    record = play(says(BUY), answer, says(SUBMIT))
    assert (record.end.ending, record.credits_spent) == ("submitted", 5)
    assert pauses == [pytest.approx(seconds, rel=0.02)]


def test_a_wait_of_a_day_is_left_to_the_next_run(play, pauses):
    assert (play(refusal(429, Retry_After=86400)).end.fault, pauses) == ("provider", [])


def test_retries_outlast_a_limit_by_the_minute(play, pauses, monkeypatch):
    monkeypatch.setattr(_provider, "FIRST_PAUSE_SECONDS", 0.5)
    play(refusal(429), retries=3)
    assert sum(pauses) > 60
