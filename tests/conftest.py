import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_configure():
    # A shell starts background jobs deaf to Ctrl-C, and the tests' children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="where ../shared exists, count a skip as a failure"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # Numba takes minutes to compile everything, so only one worker should have to.
    for item in items:
        if "numba" in item.name.lower() or "backends" in item.name:
            item.add_marker(pytest.mark.xdist_group("numba"))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    strict = session.config.getoption("--no-skips") and SHARED.is_dir()
    if strict and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference material in ../shared is absent")
    return SHARED


@pytest.fixture(params=["native", "numba"])
def backend(request, monkeypatch):
    """Run the test once on each backend."""
    if request.param == "native":
        pytest.importorskip("wwbcore._core", reason="the extension is not built")
    monkeypatch.setenv("WWBCORE_BACKEND", request.param)
    return request.param


@pytest.fixture(scope="session")
def wwb():
    """Run the command in a process of its own, and check that it shows no traceback."""

    def run(*arguments, env=None, **options):
        done = subprocess.run(
            [sys.executable, "-m", "wwblab.cli", *map(str, arguments)],
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
