import re
import threading
import time

import pytest
from tests.lab.agents.endpoint import Endpoint, refusal, says

from wwblab.agents import ChatAgent, _provider, run_agent
from wwblab.catalog import load_catalog
from wwblab.episodes import Episode, Limits, _journal, read_record

BATCH = ["0001", "0010", "0100", "1000", "0111"]
BUY = ("observe_many", {"masks": BATCH})
TABLE = {f"{mask:04b}": round(u, 1) for mask, u in enumerate(load_catalog()["wine"].table.tolist())}
SUBMIT = ("submit_diagnosis", {"estimator": "ridge_pair"})


def checks_names(handler):
    calls = [call for m in handler.body["messages"] for call in m.get("tool_calls", ())]
    passes = all(re.fullmatch("[a-zA-Z0-9_-]+", call["function"]["name"]) for call in calls)
    bad = refusal(400, "Invalid 'messages[1].tool_calls[0].function.name': does not match pattern")
    (says(SUBMIT) if passes else bad)(handler)


def outcome(record):
    return record.end.ending, record.end.fault, record.scored


@pytest.fixture(scope="session")
def catalog():
    return load_catalog()


@pytest.fixture(scope="session")
def direct_recovery(catalog):
    """What BATCH and TABLE score on wine, with no tools between the agent and the host."""
    episode = Episode.start(None, catalog["wine"], 8)
    episode.observe(BATCH)
    episode.submit(TABLE)
    recovery = episode.score()["effect_recovery"]
    assert 0 < recovery < 1
    return recovery


class Clock:
    """An attempt's clock. It stands still until told otherwise, however busy the machine is."""

    def __init__(self):
        self.now, self.started = 0.0, None

    def monotonic(self):
        return self.now + (0 if self.started is None else time.monotonic() - self.started)

    def start(self):
        self.started = time.monotonic()

    def stop(self):
        self.now, self.started = self.monotonic(), None

    def taking(self, seconds, answer):
        """Return an endpoint's ``answer`` that takes so long, after which the clock runs."""

        def slow(handler):
            self.now += seconds
            self.start()
            answer(handler)

        return slow


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(_journal, "time", clock := Clock())
    return clock


@pytest.fixture
def pauses(monkeypatch, clock):
    """The runner's waits, which pass on the attempt's clock alone."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)
        clock.now += seconds

    monkeypatch.setattr(_provider, "anyio", type("Sleeper", (), {"sleep": sleep}))
    return asked


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def play(endpoint, catalog, tmp_path, monkeypatch):
    """Run one attempt against a script, and return its record as read back from disk."""
    monkeypatch.setattr(_provider, "FIRST_PAUSE_SECONDS", 0.01)

    def run(*script, limits=None, url=endpoint.url, **options):
        endpoint.script[:] = script
        agent = ChatAgent("fake", url, **{"retries": 1} | options)
        [record] = run_agent(agent, tmp_path, [catalog["wine"]], limits=Limits(**limits or {}))
        assert read_record(record.path) == record
        return record

    return run
