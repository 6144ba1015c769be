import json

import pytest
from typer.testing import CliRunner

from wwblab.catalog import load_catalog
from wwblab.cli import app


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path):
    """Keep the user's data and cache out of the tests, and the tests off the network."""
    monkeypatch.setenv("WWB_DATA", str(tmp_path / "no data"))
    monkeypatch.setenv("WWB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("WWB_MIRROR", raising=False)


@pytest.fixture(scope="session")
def builtin():
    return load_catalog()


@pytest.fixture(scope="session")
def run():
    """Run ``wwb catalog`` in this process."""

    def run(*arguments):
        return CliRunner().invoke(app, ["catalog", *map(str, arguments)], catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def edit():
    """Change a JSON file in place."""

    def edit(path, change):
        document = json.loads(path.read_text())
        change(document)
        path.write_text(json.dumps(document))

    return edit
