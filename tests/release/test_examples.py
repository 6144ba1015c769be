"""Every example in the docs of release a8027cd still runs, unchanged.

The estimator tutorial's printed figures are today's, since noisy episodes are scored differently.
"""

import pytest
from tests.examples import run_examples
from tests.release.frozen import SECOND

PAGES = sorted((SECOND / "examples").iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch)
