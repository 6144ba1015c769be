import pytest
from tests.lab.reports import players
from typer.testing import CliRunner

from wwblab.agents import run_agent
from wwblab.cli import app
from wwblab.episodes import Conditions
from wwblab.reports.ranking import controls


@pytest.fixture
def few_controls(monkeypatch):
    """Most tests are not about the controls, which take most of a small report's time."""
    monkeypatch.setattr(controls, "CONTROLS", ("ridge-pair",))
    monkeypatch.setattr(controls, "WITH_RULES", ())


@pytest.fixture
def play(tmp_path):
    """Run an agent through the real host, into the test's folder of records."""

    def run(agent, names=("wine", "co2"), budget=8, out="runs", conditions=None, **options):
        tasks = [players.catalog()[name] if isinstance(name, str) else name for name in names]
        options = {"name": agent.__name__, "cohort": "c", **options}
        settings = Conditions(**conditions or {})
        run_agent(agent, tmp_path / out, tasks, [budget], conditions=settings, **options)
        return tmp_path / out

    return run


@pytest.fixture
def command():
    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    return run
