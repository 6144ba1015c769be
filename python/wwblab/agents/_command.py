"""Any program as an agent: it gets a fresh folder, the task as a prompt, and ``wwb-tool``."""

import asyncio
import atexit
import hashlib
import json
import os
import shlex
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from wwblab._user_code import is_users
from wwblab.agents._blame import ProviderError, Stop
from wwblab.agents._confinement import bubblewrap, truth_of
from wwblab.episodes import Tools
from wwblab.episodes._record import Author
from wwblab.episodes._sandbox._launch import kill_group
from wwblab.episodes._sandbox._mounts import interpreter
from wwblab.episodes._secrets import secrets_in_variables
from wwblab.episodes._tools import MAX_ARGUMENT_CHARACTERS

GRACE_SECONDS = 5  # For a program to end by itself once the attempt is over.
TEMPORARY_FAILURE = 75  # EX_TEMPFAIL of sysexits.h.
_HOW = """

Call a tool from the shell as `wwb-tool NAME 'JSON arguments'`, or as `wwb-tool NAME - < FILE`. It \
prints a JSON receipt. `wwb-tool mcp` serves the same tools over MCP, and task.json holds the task \
card. The tools are:
"""


@dataclass(frozen=True)
class CommandAgent:
    """A shell command, such as a coding agent, run once for each attempt in a fresh folder.

    The folder holds ``TASK.md``, which is also its standard input, ``task.json`` and ``mcp.json``.
    It has the network, the environment and the installed programs, and none of your other files.

    Parameters
    ----------
    command : str
        A line for ``sh -c``. The files that it names are copied in, or shown if named in full.
    model : str, optional
        The model that the program drives. Without one, no report credits a model.
    share : list of paths
        More files and folders that it may read, at their own paths.
    """

    command: str = field(repr=False)
    _: KW_ONLY
    model: str | None = None
    share: Sequence[str | PathLike[str]] = ()

    def __post_init__(self) -> None:
        if not self._words():
            raise ValueError("the command is empty")
        if missing := [path for path in self._shared() if not path.exists()]:
            raise ValueError(f"cannot share {missing[0]}: it does not exist")

    def _words(self) -> list[str]:
        lexer = shlex.shlex(self.command, posix=True, punctuation_chars=True)
        lexer.whitespace_split, words = True, []
        with suppress(ValueError):  # The shell knows more ways to quote, and will judge for itself.
            for word in lexer:
                words.append(word)
        return words

    def _shared(self) -> list[Path]:
        paths = [self.share] if isinstance(self.share, str | PathLike) else self.share
        return [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]

    def _files(self) -> list[Path]:
        """Return the files that the command names, as in ``agent.py`` or ``--config=my.toml``."""
        names = (os.path.expanduser(word.rpartition("=")[2]) for word in self._words())
        return [Path(name) for name in dict.fromkeys(names) if os.path.isfile(name)]

    def _other_sources(self) -> list[Path]:
        """Return the files of a named script's kind in its folder, where that folder is shared."""
        shared = self._shared()
        scripts = [f for f in self._files() if f.suffix and any(map(f.is_relative_to, shared))]
        found = {path for f in scripts for path in f.parent.rglob(f"*{f.suffix}")} - {*scripts}
        return sorted(path for path in found if is_users(str(path)) and path.is_file())

    def _settings(self) -> dict[str, Any]:
        """Return the fields of `Settings` that say who plays. The line itself may hold a key."""
        hashed = hashlib.sha256(os.fsencode(self.command))
        for file in self._files() + self._other_sources():
            hashed.update(hashlib.sha256(file.read_bytes()).digest())
        scripts = [file for file in self._files() if not _venv_of(file)]
        scripts = [file for file in scripts if str(file.parent) not in os.get_exec_path()]
        programs = (Path(word) for word in self._words() if "=" not in word)
        return {
            "model": self.model or [*scripts, *programs, Path("command")][0].name,
            "request": {"model": self.model} if self.model else {},
            "revision": hashed.hexdigest()[:8],
        }

    def __call__(self, tools: Tools) -> None:
        journal = tools.journal
        words = self._words()  # A key may stand in the line, as API_KEY=... or --api-key ...
        journal.hide(*secrets_in_variables(word.partition("=")[::2] for word in words))
        journal.hide(*secrets_in_variables(pair for pair in pairwise(words) if pair[0][:1] == "-"))
        with (
            tempfile.TemporaryDirectory(prefix="wwb-", ignore_cleanup_errors=True) as name,
            _Server(scratch := Path(name).resolve(), tools) as server,
        ):
            # The folder lies deep enough to hold a file that is named as ../agent.py.
            depth = max((file.parts.count("..") for file in self._files()), default=0)
            work = scratch.joinpath("work", *["work"] * depth)
            prompt = _furnish(scratch, work, tools)
            line = [*self._confine(scratch, work, tools), "/bin/sh", "-c", self.command]
            journal.message("host", "user", prompt)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                status, output = _run(line, scratch, work, tools)
            finally:
                server.shutdown()
        journal.message("scaffold", "output", output)
        cause = f"the command ended with status {status}: {output.strip()[-500:]}"
        if status == TEMPORARY_FAILURE:
            raise ProviderError(cause)
        if status and not journal.over:
            if journal.record.calls():
                raise Stop("agent_error", cause)
            # A program that is missing, or is not logged in, has not played.
            raise Stop("interrupted", cause, "setting")

    def _confine(self, scratch: Path, work: Path, tools: Tools) -> list[str]:
        """Bring in the files that the command names, and return what to put before it."""
        truth, shared = truth_of(tools._task.file), self._shared()
        records = tools.journal.record.path.resolve().parent
        if not tools.settings.unconfined and records in map(Path.resolve, shared):
            cause = f"{records} is shared, and its records hold measurements: choose another --out"
            raise Stop("interrupted", cause, "setting")
        for file in self._files():
            real = file.resolve()
            is_record = real.parent == records and real.suffix == ".jsonl"
            if is_record or any(map(real.is_relative_to, truth)):
                continue
            # A virtual environment's program needs the rest of it, which is too large to copy.
            venv = _venv_of(file)
            if venv or file.is_absolute():
                shared.append(Path(os.path.abspath(file.parent if venv else file)))
            if not os.path.lexists(place := work / (venv or file)):
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(shared[-1].parent) if venv else shutil.copy(file, place)
        if tools.settings.unconfined:
            return []
        return bubblewrap(scratch, shared, truth, records, tools.settings.conditions.allow_wwbcore)


def _venv_of(file: Path) -> Path | None:
    prefix = file.parent.parent
    is_program = prefix.name and file.parent.name == "bin"
    return prefix if is_program and (prefix / "pyvenv.cfg").exists() else None


def _furnish(scratch: Path, work: Path, tools: Tools) -> str:
    """Write the program's folder and ``wwb-tool``, and return the prompt."""
    tool = scratch / "bin" / "wwb-tool"
    client = Path(__file__).with_name("_tool_client.py").read_text(encoding="utf-8")
    start = shlex.join([str(interpreter()), "-I", "-S", "-c", client, str(scratch / "socket")])
    prompt = tools.prompt + _HOW + "".join(f"{json.dumps(spec)}\n" for spec in tools.specs)
    servers = {"mcpServers": {"wwb": {"command": str(tool), "args": ["mcp"]}}}
    for path, text in {
        tool: f'#!/bin/sh\nexec {start} "$@"\n',
        work / "TASK.md": prompt,
        work / "task.json": json.dumps(tools.card),
        work / "mcp.json": json.dumps(servers),
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    tool.chmod(0o755)
    return prompt


def _run(line: list[str], scratch: Path, work: Path, tools: Tools) -> tuple[int, str]:
    """Return the program's exit status and the end of its output, and leave nothing running."""
    journal, most, tail = tools.journal, tools.settings.limits.output_bytes, bytearray()
    path = os.pathsep.join([str(scratch / "bin"), *os.get_exec_path()])
    # The variables left out say where the run was started, or would lead outside the sandbox.
    environment = {k: v for k, v in os.environ.items() if k not in ("OLDPWD", "PWD", "TMPDIR")}
    with (work / "TASK.md").open("rb") as prompt:
        process = subprocess.Popen(
            line,
            stdin=prompt,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=work,
            env=environment | {"PATH": path},
            start_new_session=True,
        )

    def read(pipe: Any) -> None:
        with pipe:
            while chunk := pipe.read1():
                tail.extend(chunk)
                del tail[: -2 * most]

    kill = partial(kill_group, process)
    (reader := threading.Thread(target=read, args=[process.stdout], daemon=True)).start()
    atexit.register(kill)  # Ctrl-C abandons the threads of a run.
    try:
        while process.poll() is None and not (journal.over or journal._failure):
            time.sleep(0.02)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS if journal.record.submission else 0)
    finally:
        kill()
        atexit.unregister(kill)
    reader.join(1)
    # Blanked before it is cut, since the end of a key would not be recognised.
    return process.wait(), journal._redact(tail.decode(errors="replace"))[-most:]


class _Server(socketserver.ThreadingMixIn, socketserver.TCPServer):
    """The host's end of ``wwb-tool``. A connection's first line names a tool, or is "mcp"."""

    address_family = getattr(socket, "AF_UNIX", socket.AF_INET)  # Windows must import this too.
    daemon_threads, request_queue_size = True, 128

    def __init__(self, scratch: Path, tools: Tools) -> None:
        address: Any = str(scratch / "socket")
        super().__init__(address, socketserver.BaseRequestHandler)
        self._tools = tools
        self._by: Author = "model" if tools.settings.request else "scaffold"

    def finish_request(self, request: Any, client_address: Any) -> None:
        # A program may leave at any time, and the journal keeps any failure of the host's.
        with (
            suppress(OSError, ValueError, ExceptionGroup),
            request.makefile("r", encoding="utf-8", errors="replace") as reader,
            request.makefile("w", encoding="utf-8") as writer,
        ):
            name = str(json.loads(reader.readline(1000)))
            if name != "mcp":
                receipt = self._tools.call(name, reader.read(MAX_ARGUMENT_CHARACTERS + 1), self._by)
                print(json.dumps(receipt), file=writer)
            elif find_spec("mcp") is None:
                self._tools.journal._denied = "the command asked for MCP: install the extra mcp"
            else:
                from wwblab.agents._mcp import Session

                asyncio.run(Session(self._tools, self._by, has_begun=True).serve(reader, writer))
