import shutil

import pytest
from tests.release.frozen import FROZEN


@pytest.fixture
def stored(tmp_path):
    """Give a copy of a folder that the release wrote."""
    return lambda name: shutil.copytree(FROZEN / name, tmp_path / name)
