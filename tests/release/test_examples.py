"""Every example in the docs of release 397bd06 still runs, unchanged."""

import pytest
from tests.examples import run_examples
from tests.release.frozen import FROZEN

PAGES = "README agents catalog episodes library reports structured studies sweeps"


@pytest.mark.parametrize("page", PAGES.split())
def test_examples(page, tmp_path, monkeypatch):
    run_examples(FROZEN / "examples" / f"{page}.txt", tmp_path, monkeypatch)
