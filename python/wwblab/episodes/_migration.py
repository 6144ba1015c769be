"""Records of earlier versions, turned into today's as they are read. No file is rewritten."""

from pathlib import Path
from typing import Any

from wwblab.episodes._settings import UNIT, Settings


def upgrade(header: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return a record's first line as today's. Later lines have only gained optional fields."""
    if header.get("version") == 1:
        # Every task had bounds, and only the file's name told that an MCP client had played.
        driver = "mcp" if path.name == "record.jsonl" else None
        header = {"bounds": UNIT, "driver": driver} | header | {"version": 2}
    if header.get("version") == 2:
        header = header | {"version": 3}
        if isinstance(settings := header.get("settings"), dict) and isinstance(
            conditions := settings.get("conditions", {}), dict
        ):
            conditions = conditions | _first_conditions(conditions.get("helpers", True))
            header["settings"] = settings | {"conditions": conditions}
    return header


def as_version_2(settings: Settings) -> Settings:
    """Return the settings under which version 2 played the same call, so that its work resumes.

    Settings that name an interface which it lacked stay as they are.
    """
    conditions = settings.conditions
    if "interface" in conditions.model_fields_set and conditions.interface != "json":
        return settings
    conditions = conditions.model_copy(update=_first_conditions(conditions.helpers))
    return settings.model_copy(update={"conditions": conditions, "revision": None})


def keyed_fields(settings: Settings) -> dict[str, Any]:
    """Return the settings that an attempt's key hashes. Those of version 2 keep their key."""
    left_out: dict[str, Any] = {"endpoint": True}
    if settings == as_version_2(settings):
        left_out["conditions"] = set(_first_conditions(True))
    fields = settings.model_dump(exclude=left_out, exclude_defaults=True)
    return {name: value for name, value in fields.items() if value != {}}


def _first_conditions(helpers: bool) -> dict[str, Any]:
    # There was one interface, and the helpers brought all of wwbcore into the sandbox.
    return {"interface": "json", "allow_wwbcore": helpers}
