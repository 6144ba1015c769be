"""The cap on output tokens: finding one that passes, and whose fault it is if none does."""

import pytest
from tests.lab.agents.conftest import BUY, SUBMIT, outcome
from tests.lab.agents.endpoint import HIGH_CAPS, capped, refusal, says


def caps(endpoint):
    return [request.body["max_tokens"] for request in endpoint.requests]


@pytest.mark.parametrize("who", HIGH_CAPS)
def test_a_refused_cap_is_halved_and_stays_so(play, endpoint, who):
    buy, submit = (capped(9000, HIGH_CAPS[who], says(call)) for call in (BUY, SUBMIT))
    record = play(buy, buy, buy, submit, retries=0)
    assert (record.end.ending, record.credits_spent) == ("submitted", 5)
    assert caps(endpoint) == [32768, 16384, 8192, 8192]


def test_a_conversation_that_still_fits_goes_on(play):
    record = play(says(BUY), capped(300, HIGH_CAPS["openrouter"], says(SUBMIT)))
    assert record.end.ending == "submitted"


def test_the_context_is_full_only_when_a_small_cap_fails_too(play, endpoint):
    assert outcome(play(says(BUY), HIGH_CAPS["vllm"])) == ("tokens", "model", True)
    assert caps(endpoint)[-1] == 128


def test_a_cap_that_the_model_spent_is_its_turn(play, endpoint):
    spent = "Could not finish the message because max_tokens or model output limit was reached."
    record = play(refusal(400, spent), limits={"output_tokens": 2768})
    assert (outcome(record), caps(endpoint)) == (("tokens", "model", True), [2768])
    assert record.output_tokens == 2768


@pytest.mark.parametrize(("used", "ending"), [(16000, "submitted"), (16001, "tokens")])
def test_a_cap_stays_above_a_budget_for_thinking(play, endpoint, used, ending):
    def anthropic(handler):
        low = refusal(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
        fits = handler.body["max_tokens"] > 16000
        (says(SUBMIT, usage={"completion_tokens": used}) if fits else low)(handler)

    assert play(says(BUY, usage={"completion_tokens": 16768}), anthropic).end.ending == ending
    assert caps(endpoint) == [32768, 16000, 32768]


def needs(tokens, most, refused):
    """Answer as a model that thinks for ``tokens`` at a provider that allows ``most``."""

    def answer(handler):
        cap = handler.body["max_tokens"]
        cut = says(content="Hm", finish="length", usage={"completion_tokens": cap})
        done = says(SUBMIT, usage={"completion_tokens": tokens})
        capped(most, refused, done if cap >= tokens else cut)(handler)

    return answer


def test_a_turn_that_our_halved_cap_cut_is_asked_again(play, endpoint):
    record = play(needs(9000, 16384 - 2500, HIGH_CAPS["vllm"]))
    assert caps(endpoint) == [32768, 16384, 8192, 15360, 14400, 13500]
    assert record.end.ending == "submitted"
    assert [r.output_tokens for r in record.requests if not r.error] == [9000]


def test_a_turn_that_no_cap_would_hold_is_the_models(play):
    record = play(needs(9000, 8192, HIGH_CAPS["gpt-4o"]))
    assert outcome(record) == ("gave_up", "model", True)
    assert record.output_tokens == 3 * 8192


ALLOWANCES = [
    refusal(413, "Request too large for model on tokens per minute (TPM): Limit 8000"),
    refusal(402, "This request requires more credits, or fewer max_tokens."),
]


@pytest.mark.parametrize("refused", ALLOWANCES)
def test_an_allowance_lowers_the_cap_and_is_never_the_models_zero(play, refused):
    assert outcome(play(needs(9000, 6000, refused))) == ("provider_error", "setting", False)
    assert play(needs(5000, 6000, refused)).end.ending == "submitted"
