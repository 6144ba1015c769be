"""Records of earlier versions, turned into today's as they are read. No file is rewritten."""

from pathlib import Path
from typing import Any

from wwblab.episodes._settings import UNIT


def upgrade(header: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return a record's first line as today's. Later lines have only gained optional fields."""
    if header.get("version") == 1:
        # Every task had bounds, and only the file's name told that an MCP client had played.
        driver = "mcp" if path.name == "record.jsonl" else None
        header = {"bounds": UNIT, "driver": driver} | header | {"version": 2}
    return header
