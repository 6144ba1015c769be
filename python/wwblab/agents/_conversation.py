"""The loop between a model and the tools, whichever library reaches the model."""

import json

import anyio

from wwblab.agents._blame import Stop
from wwblab.agents._provider import Provider
from wwblab.agents._turns import Connection, Entry, Receipt, Turn
from wwblab.episodes import Tools
from wwblab.episodes._journal import Journal

# A model that writes this many turns in a row with no tool call has given up.
MAX_IDLE_TURNS = 3
REMINDER = (
    "Nothing has been submitted yet, and an answer in prose scores zero. Go on with the tools, "
    "and finish by calling submit_diagnosis."
)
MALFORMED = (
    "Your tool call could not be read, so nothing was run. The cause: {cause}\n"
    "Call the tool again, with its arguments as one valid JSON object."
)


async def converse(tools: Tools, connection: Connection, history: list[Entry]) -> None:
    """Let the model play until the attempt is over, adding to ``history``, or raise a `Stop`."""
    journal, idle = tools.journal, 0
    provider = Provider(connection, journal)
    history.append(tools.prompt)
    journal.message("host", "user", tools.prompt)
    reminder = None
    while not journal.over and journal.tokens_left:
        if reminder:
            history.append(reminder)
            journal.message("scaffold", "user", reminder)
        turn = await provider.turn(history)
        history.append(turn)
        note_turn(journal, turn)
        for call in turn.calls:
            if journal.over:
                return
            receipt = await anyio.to_thread.run_sync(tools.call, call.name, call.arguments)
            history.append(Receipt(call, json.dumps(receipt)))
        if turn.calls:
            idle, reminder = 0, None
            continue
        idle += 1
        reminder = MALFORMED.format(cause=turn.malformed) if turn.malformed else REMINDER
        if idle == MAX_IDLE_TURNS:
            last = f"; the last had a malformed one ({turn.malformed})" if turn.malformed else ""
            raise Stop("gave_up", f"{MAX_IDLE_TURNS} turns in a row had no tool call{last}")


def note_turn(journal: Journal, turn: Turn) -> None:
    made = [{"name": call.name, "arguments": call.arguments} for call in turn.calls]
    journal.message("model", "assistant", turn.text, reasoning=turn.reasoning, tool_calls=made)
