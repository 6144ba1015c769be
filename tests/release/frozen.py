"""What release 397bd06 left behind. ``freeze.py`` wrote it."""

import json
from pathlib import Path

FROZEN = Path(__file__).resolve().parents[1] / "fixtures" / "397bd06"


def answers(name):
    """Return what the release itself said about a part of the stored work."""
    return json.loads((FROZEN / f"{name}.answers.json").read_text(encoding="utf-8"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}
