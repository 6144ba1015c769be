"""Agents, and running them: a model at an endpoint, a script, or any Python callable."""

from wwblab.agents._blame import ProviderError
from wwblab.agents._chat import ChatAgent
from wwblab.agents._run import run_agent
from wwblab.agents._scripted import scripted_agent

__all__ = ["ChatAgent", "ProviderError", "run_agent", "scripted_agent"]
