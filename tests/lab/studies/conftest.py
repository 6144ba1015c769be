import pytest

from wwblab.studies.inference import model


@pytest.fixture
def write(tmp_path):
    """Save lines, text or bytes as a results file."""

    def save(content, name="results.csv"):
        text = "\n".join(content) + "\n" if isinstance(content, list) else content
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


@pytest.fixture
def without_model(monkeypatch):
    """Skip the sampler where a test is about reading or about exact contrasts."""
    monkeypatch.setattr(model, "within_limits", lambda *_: (model.FALLBACK, []))
