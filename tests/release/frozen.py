"""What each release left behind. The ``freeze`` scripts wrote it, and it is never edited."""

import json
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
FIRST, SECOND = FIXTURES / "397bd06", FIXTURES / "a8027cd"


def answers(release, name):
    """Return what the release itself said about a part of the stored work."""
    return json.loads((release / f"{name}.answers.json").read_text(encoding="utf-8"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}
