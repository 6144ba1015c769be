import shutil

import pytest
from tests.release.frozen import FIRST, SECOND


@pytest.fixture(params=[FIRST, SECOND], ids=lambda path: path.name)
def release(request):
    """Run the test once on the folder of each release."""
    return request.param


@pytest.fixture
def stored(tmp_path):
    """Give a copy of a folder that a release wrote."""
    return lambda folder: shutil.copytree(folder, tmp_path / folder.name)
