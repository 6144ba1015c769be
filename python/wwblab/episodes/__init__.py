"""The trusted host of an episode, the tools that an agent gets, and the record of an attempt."""

from wwblab.episodes._checks import RefusedError
from wwblab.episodes._host import Episode
from wwblab.episodes._reading import read_record
from wwblab.episodes._record import Message, Record, Request, ToolCall
from wwblab.episodes._settings import Conditions, Limits, Settings
from wwblab.episodes._tools import Tools

__all__ = [
    "Conditions",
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
