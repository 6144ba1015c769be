import pytest

from wwblab.studies.store import table


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table, "SAVING_SECONDS", 0)
