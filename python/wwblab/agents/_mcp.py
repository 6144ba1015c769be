"""One episode's tools, served over the Model Context Protocol."""

import asyncio
import json
from pathlib import Path
from typing import IO, Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from wwblab._files import sole_writer
from wwblab.agents._blame import Stop, conclude
from wwblab.catalog import Task
from wwblab.episodes import Episode, Settings, Tools
from wwblab.episodes._journal import HostError
from wwblab.episodes._record import Author

RECORD_FILE = "record.jsonl"
HANDOVER_SECONDS = 5  # A client that restarts its server may not wait for the old one to end.

# Many clients never show a server's instructions to their model.
_VIEW_TASK = {
    "name": "view_task",
    "description": "Read the task and its rules. Call this first.",
    "parameters": {"type": "object", "properties": {}},
}


def open_episode(folder: Path, task: Task | None, budget: int | None) -> Episode:
    """Return the folder's episode, started if there is none. What is given must agree with it."""
    episode = Episode(folder)
    if task is not None and not episode.exists():
        return Episode.start(folder, task, 8 if budget is None else budget)
    if (task and task.digest != episode.task.digest) or budget not in (None, episode.budget):
        raise ValueError(
            f"{folder} holds an episode of {episode.task.name} with budget {episode.budget}: "
            "choose a new folder"
        )
    return episode


class Session:
    """One client's visit. It is an attempt from its first tool call, and not before.

    Clients start their servers, and list the tools, whether or not a model will ever use them.
    """

    def __init__(self, tools: Tools, by: Author = "model", has_begun: bool = False) -> None:
        self._tools, self._specs = tools, [_VIEW_TASK, *tools.specs]
        self._by, self.has_begun = by, has_begun

    async def serve(self, *files: IO[str]) -> None:
        """Answer one client on a pair of files, or on standard input and output."""
        # On the SDK's low level, so that the host sees and records bad calls too.
        server: Server[Any] = Server(
            "wwb",
            instructions=self._tools.prompt,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        async with stdio_server(*map(anyio.wrap_file, files)) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    async def _list(self, context: Any, params: Any) -> types.ListToolsResult:
        listed = [
            types.Tool(name=s["name"], description=s["description"], input_schema=s["parameters"])
            for s in self._specs
        ]
        return types.ListToolsResult(tools=listed)

    async def _call(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tools = self._tools
        if not self.has_begun:
            self.has_begun = True
            tools.journal._start_clock()
        try:
            if params.name == _VIEW_TASK["name"]:
                tools.journal.message("host", "user", tools.prompt)
                return types.CallToolResult(content=[types.TextContent(text=tools.prompt)])
            arguments = params.arguments or {}
            receipt = await asyncio.to_thread(tools.call, params.name, arguments, self._by)
        except HostError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error
        if all(spec["name"] != params.name for spec in self._specs):
            raise MCPError(types.INVALID_PARAMS, receipt["error"])
        return types.CallToolResult(
            content=[types.TextContent(text=json.dumps(receipt))], is_error="error" in receipt
        )


def serve(episode: Episode, folder: Path, settings: Settings) -> None:
    """Answer one client on standard input and output. A later client carries on where it left."""
    refusal = f"another wwb mcp is serving {folder}"
    with sole_writer(folder / "record.lock", refusal, HANDOVER_SECONDS):
        tools = Tools(episode, settings, folder / RECORD_FILE, driver="mcp")
        session = Session(tools)
        ending: Exception = Stop("gave_up", "the client left without a submission")
        try:
            asyncio.run(session.serve())
        except Exception as error:
            ending = error
            raise
        finally:
            if session.has_begun:
                conclude(tools, ending)
