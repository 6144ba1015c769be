"""One episode's tools, served over the Model Context Protocol."""

import asyncio
import json
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from wwblab.catalog import Task
from wwblab.episodes import Episode, Settings, Tools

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


def server_for(tools: Tools) -> Server[Any]:
    """Return a server on the SDK's low level, so that the host sees and records bad calls too."""

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        listed = [
            types.Tool(name=s["name"], description=s["description"], input_schema=s["parameters"])
            for s in [_VIEW_TASK, *tools.specs]
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name == _VIEW_TASK["name"]:
            tools.journal.message("host", "user", tools.prompt)
            return types.CallToolResult(content=[types.TextContent(text=tools.prompt)])
        receipt = await asyncio.to_thread(tools.call, params.name, params.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(text=json.dumps(receipt))], is_error="error" in receipt
        )

    return Server(
        "wwb", instructions=tools.prompt, on_list_tools=list_tools, on_call_tool=call_tool
    )


def serve(episode: Episode, folder: Path, settings: Settings) -> None:
    """Answer one client on standard input and output. A later client carries on where it left."""

    async def run(server: Server[Any]) -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    try:
        with FileLock(folder / "record.lock", timeout=HANDOVER_SECONDS):
            tools = Tools(episode, settings, folder / RECORD_FILE)
            try:
                asyncio.run(run(server_for(tools)))
            finally:
                tools.journal.close("gave_up", "the client left without a submission")
    except Timeout:
        raise ValueError(f"another wwb mcp is serving {folder}") from None
