"""The ways in which an agent ends its attempt without a submission."""

from typing import Literal

# A model that writes this many turns in a row with no tool call has given up.
MAX_IDLE_TURNS = 3
REMINDER = (
    "Nothing has been submitted yet, and an answer in prose scores zero. Go on with the tools, "
    "and finish by calling submit_diagnosis."
)
IDLE = f"{MAX_IDLE_TURNS} turns in a row had no tool call"


class Stop(Exception):
    """Ends the attempt, and says how."""

    def __init__(
        self, ending: Literal["time", "tokens", "gave_up", "provider_error"], detail: str
    ) -> None:
        super().__init__(detail)
        self.ending = ending


class ProviderError(Stop):
    """The model could not be reached. The attempt is not its zero, and the next run retries it."""

    def __init__(self, detail: str) -> None:
        super().__init__("provider_error", detail)
