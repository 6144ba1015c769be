"""Agents, and running them: a model at an endpoint, a command, a script, or any Python callable."""

from typing import Any

from wwblab._extras import require
from wwblab.agents._blame import ProviderError
from wwblab.agents._chat import ChatAgent
from wwblab.agents._command import CommandAgent
from wwblab.agents._run import run_agent
from wwblab.agents._scripted import scripted_agent

__all__ = [
    "ChatAgent",
    "CommandAgent",
    "ProviderError",
    "inspect_tools",
    "run_agent",
    "scripted_agent",
]


def inspect_tools() -> Any:
    """Return the running sample's tools as a ``ToolSource``, for your own Inspect agent."""
    require("inspect", "inspect_ai")
    from wwblab.agents._inspect import EpisodeTools

    return EpisodeTools()
