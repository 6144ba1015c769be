"""How an attempt can end, and whose fault each ending is.

One rule holds however the agent is connected: an attempt is scored only if its ending is the
model's own. For an agent written in Python, "the model" is that agent.
"""

from typing import Literal

Ending = Literal[
    "submitted", "time", "tokens", "gave_up", "provider_error", "agent_error", "interrupted"
]
Fault = Literal["model", "provider", "host", "setting", "unknown"]

# Whose fault an ending can be. The first holds unless the cause is known to be another's.
FAULTS: dict[Ending, tuple[Fault, ...]] = {
    "submitted": ("model",),
    "time": ("model",),
    "tokens": ("model",),
    "gave_up": ("model",),
    "agent_error": ("model",),
    "provider_error": ("provider", "setting", "unknown"),
    "interrupted": ("host", "setting"),
}


class HostError(OSError):
    """The host could not do its part, such as writing the record. The run must stop."""
