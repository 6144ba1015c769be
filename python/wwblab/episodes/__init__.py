"""The trusted host of an episode, the tools that an agent gets, and the record of an attempt."""

from wwblab.episodes._record import (
    SCORER_VERSION,
    Message,
    Record,
    Request,
    ToolCall,
    read_record,
)
from wwblab.episodes._settings import Conditions, Limits, Settings

__all__ = [
    "SCORER_VERSION",
    "Conditions",
    "Limits",
    "Message",
    "Record",
    "Request",
    "Settings",
    "ToolCall",
    "read_record",
]
