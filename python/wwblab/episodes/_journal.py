"""Writing a record as the attempt goes, and keeping the attempt's clock and allowances."""

from __future__ import annotations

import hashlib
import json
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wwblab._files import append_json_line, write_text
from wwblab._stored import software_versions, validate
from wwblab.episodes._host import bounds_of
from wwblab.episodes._migration import as_version_2, keyed_fields
from wwblab.episodes._reading import read_record
from wwblab.episodes._record import (
    Author,
    End,
    Ending,
    Event,
    Fault,
    Header,
    Message,
    Record,
    Request,
    ToolCall,
)
from wwblab.episodes._secrets import redact, secrets_in_variables
from wwblab.episodes._settings import Settings

if TYPE_CHECKING:
    from wwblab.catalog import Task

_PACKAGES = ("wwbcore", "numpy", "scipy", "scikit-learn", "openai", "mcp", "inspect-ai")
# The fields whose text comes from an agent or a provider, and so may quote a secret.
_QUOTING = ("content", "reasoning", "tool_calls", "model", "finish_reason", "error", "arguments")
_QUOTING_RECEIPT = ("error", "stdout", "stderr")


class HostError(OSError):
    """The host could not do its part, such as writing the record. The run must stop."""


def attempt_key(task: Task, settings: Settings, evidence: Iterable[str] = ()) -> str:
    """Return what identifies an attempt. Where the model was reached is no part of it."""
    ends = {"0" * task.n_factors, "1" * task.n_factors}
    chosen = keyed_fields(settings)
    identity = json.dumps([task.digest, chosen, sorted(set(evidence) - ends)], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def new_header(task: Task, settings: Settings, evidence: dict[str, float], **more: Any) -> Header:
    import wwbcore

    return Header(
        key=attempt_key(task, settings, evidence),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=settings,
        task=task.name,
        family=task.family,
        source=task.source,
        n_factors=task.n_factors,
        reference_hash=task.digest,
        scorer=wwbcore.SCORER_VERSION,
        versions=software_versions(*_PACKAGES),
        evidence=evidence,
        bounds=bounds_of(task),
        **more,
    )


class Journal:
    """The open record of an attempt. A record that exists is continued, clock and all."""

    def __init__(self, path: Path | None, header: Header) -> None:
        self.record = Record(path or Path(), header, ())
        if path and path.exists():
            self.record = read_record(path)
            if not _continues(header, self.record.header):
                raise ValueError(f"{path} records an attempt with other settings")
        elif path:
            write_text(path, json.dumps(header.model_dump()) + "\n")
        self._path, self._limits = path, header.settings.limits
        self._secrets = frozenset(secrets_in_variables())
        self._writing = threading.Lock()
        self._excused = 0.0
        self._closed = False
        self._failure: HostError | None = None
        self._denied: str | None = None  # Why the host could not give a tool that it offered.
        self._start_clock()

    @property
    def seconds_left(self) -> float:
        return max(self._limits.seconds + self._excused - (time.monotonic() - self._origin), 0.0)

    @property
    def tokens_left(self) -> int:
        used = sum(request.output_tokens for request in self.record.requests if not request.error)
        return max(self._limits.output_tokens - used, 0)

    @property
    def over(self) -> tuple[Ending, str] | None:
        """Why the host takes no more calls, if it does not."""
        if self.record.submission:
            return "submitted", "the episode is closed"
        if not self.seconds_left:
            return "time", f"the limit of {self._limits.seconds:g} seconds has passed"
        if len(self.record.calls()) >= self._limits.tool_calls:
            return "gave_up", f"all {self._limits.tool_calls} tool calls are used"
        return None

    def excuse(self, seconds: float) -> None:
        """Give back time that a provider's failure took."""
        self._excused += seconds

    def hide(self, *secrets: str) -> None:
        """Keep these texts out of the record, as the keys in the environment are."""
        self._secrets |= set(secrets)

    def _redact(self, value: Any) -> Any:
        return redact(value, self._secrets)

    def _start_clock(self) -> None:
        """Count on from the record's last line."""
        self._origin = time.monotonic() - self.record.end.at

    def _fail(self, error: Exception) -> HostError:
        """Note a failure of the host. It decides the ending, even if the agent catches it."""
        if self._failure is None:
            cause = f"the host failed, so the attempt of {self.record.path} is not scored: {error}"
            self._failure = HostError(cause)
            if isinstance(error, OSError):
                self._failure.errno = error.errno
        return self._failure

    def _check(self) -> None:
        if self._failure:
            raise self._failure

    def message(self, by: Author, role: str, content: str, **fields: Any) -> None:
        """Record a turn of the conversation, with any ``reasoning`` and ``tool_calls``."""
        self._add(Message, by=by, role=role, content=content, **fields)

    def request(self, **fields: Any) -> None:
        """Record one request to a provider, with the fields of `Request`."""
        if fields.get("error"):
            fields["error"] = str(fields["error"])
        self._add(Request, **fields)

    def _tool_call(self, name: str, receipt: dict[str, Any], ok: bool, **fields: Any) -> None:
        quoted = {key: self._redact(receipt[key]) for key in _QUOTING_RECEIPT if key in receipt}
        name = name if ok else self._redact(name)[:100]
        self._add(ToolCall, name=name, receipt=receipt | quoted, ok=ok, **fields)

    def close(
        self, ending: Ending = "gave_up", detail: str = "", fault: Fault | None = None
    ) -> Record:
        """End the record. What the host knows of the attempt outranks ``ending``.

        If the host itself has failed, that failure is raised, so that the run stops.
        """
        if self.record.submission:
            ending, detail, fault = "submitted", "", None
        elif cause := self._failure or self._denied:
            ending, detail, fault = "interrupted", str(cause), "host"
        elif ending == "gave_up" and (over := self.over):
            ending, detail = over
        elif ending == "gave_up" and not self.tokens_left:
            ending, detail = "tokens", f"all {self._limits.output_tokens} output tokens are used"
        self._add(End, ending=ending, detail=self._redact(detail)[:2000], fault=fault)
        self._closed = True
        self._check()
        return self.record

    def _add(self, kind: type[Event], **fields: Any) -> None:
        if kind is not End:
            if self._closed:  # What a thread that the agent left behind adds is no part of it.
                return
            self._check()  # A record with a line missing must not go on.
        if kind is not Message or fields["by"] != "host":
            fields |= {name: self._redact(fields[name]) for name in _QUOTING if name in fields}
        at = round(time.monotonic() - self._origin, 3)
        event = validate(kind, {"at": at, **fields}, self.record.path)
        # Every line survives a killed process. Only the last waits for the disk: an attempt that a
        # power cut stops sooner is run again anyway.
        with self._writing:
            try:
                if self._path:
                    line = event.model_dump(exclude_none=True)
                    append_json_line(self._path, line, sync=kind is End)
            except OSError as error:
                raise self._fail(error) from error
            self.record = replace(self.record, events=(*self.record.events, event))


def _continues(new: Header, stored: Header) -> bool:
    # The cohort defaults to the date, and an attempt may be continued past midnight.
    settings = new.settings.model_copy(update={"cohort": stored.settings.cohort})
    same_settings = stored.settings in (settings, as_version_2(settings))
    return same_settings and new.reference_hash == stored.reference_hash
