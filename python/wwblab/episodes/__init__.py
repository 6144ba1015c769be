"""The trusted host of an episode, the tools that an agent gets, and the record of an attempt."""

from typing import TYPE_CHECKING, Any

from wwblab.episodes._checks import RefusedError
from wwblab.episodes._host import Episode
from wwblab.episodes._reading import read_record
from wwblab.episodes._record import Message, Record, Request, ToolCall
from wwblab.episodes._settings import Conditions, Limits, Settings
from wwblab.episodes._tools import Tools

if TYPE_CHECKING:
    from wwblab.episodes._env import Env

__all__ = [
    "Conditions",
    "Env",
    "Episode",
    "Limits",
    "Message",
    "Record",
    "RefusedError",
    "Request",
    "Settings",
    "ToolCall",
    "Tools",
    "read_record",
]


def __getattr__(name: str) -> Any:
    if name != "Env":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from wwblab.episodes._env import Env  # It loads NumPy, which `wwb episode` can do without.

    return Env
