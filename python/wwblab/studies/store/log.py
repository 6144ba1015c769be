"""A study as JSON Lines: its definition, then a line for each run and for each later change."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wwblab._files import append_bytes, read_json
from wwblab._stored import check_format, naming, validate
from wwblab.studies.definition import Definition
from wwblab.studies.factors import MAX_VALUE, Level, NamedFactor, NamedRange
from wwblab.studies.schema import Schema
from wwblab.studies.space import by_name
from wwblab.studies.spelling import Status
from wwblab.studies.store import migrations
from wwblab.studies.store.text_file import Stamp, rewrite
from wwblab.studies.trials import Trial, Trials

FORMAT, VERSION = "wwb-study", 3
MAX_LINE_BYTES = 64 * 2**20  # Version 2 had as much for a whole study.


class _Stored(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class StoredRun(_Stored):
    id: Annotated[int, Field(ge=0, lt=2**63)]
    setting: dict[str, Level]
    seed: Annotated[int, Field(ge=0, lt=2**63)] | str = 0
    status: Status | Literal["queued"]
    values: dict[str, Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]] = {}
    owner: str = ""
    started: str = ""
    duration: float = 0.0
    timed_out: bool = False
    deaths: int = 0


class StoredResponse(_Stored):
    name: str
    minimize: bool


class StoredStudy(_Stored):
    format: Literal["wwb-study"]
    version: Literal[3]
    factors: list[Annotated[NamedFactor | NamedRange, Field(union_mode="left_to_right")]]
    """A list, since their order counts, and tools sort the keys of an object."""
    responses: Annotated[list[StoredResponse], Field(min_length=1)]
    goal: str
    repeats: int
    method: str
    seed: int
    invalid: list[dict[str, Level]]
    inactive_unless: dict[str, dict[str, Level | list[Level]]]
    require: list[str] = []
    baseline: dict[str, Level] | None = None
    was: dict[str, Level] = {}
    program: dict[str, list[str]] = {}
    units: dict[str, str] = {}

    def definition(self) -> Definition:
        options = self.model_dump(exclude={"format", "version", "factors", "responses"})
        responses = {response.name: response.minimize for response in self.responses}
        return Definition.of(by_name(self.factors), responses, **options)


class Log:
    """Reads only what was appended since it last looked."""

    def __init__(self, path: Path) -> None:
        self.path, self.source = path.resolve(), str(path)
        self.notes: list[str] = []
        self.cell_units: dict[str, str] = {}
        self._written: Definition | None = None
        self._stamp, self._lines, self._older = Stamp(), 0, False

    def changed(self) -> bool:
        return self._older or Stamp.of(self.path) != self._stamp

    def refresh(self, known: Trials | None, mend: bool = True) -> Trials | None:
        """Return the file's trials, or None if it is empty. ``known`` is what it last held."""
        end = self._stamp.size
        if not (known and self._stamp.continues_in(self.path)):
            known, end, self._written, self._lines, self._older = None, 0, None, 0, False
        self._stamp = Stamp()  # After a bad line, all is read again.
        if not self.path.exists():
            return None
        with self.path.open("rb") as file:
            file.seek(end)
            while line := file.readline(MAX_LINE_BYTES):
                source, document = f"{self.source}, line {self._lines + 1}", None
                try:
                    document = json.loads(line) if line.strip() else None
                except (ValueError, RecursionError) as error:
                    if known and not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                        break  # A crash cut it short, so it was never acknowledged.
                    if known:
                        raise ValueError(f"{source} is not valid JSON: {error}") from None
                current = isinstance(document, dict) and document.get("version") == VERSION
                if line.strip() and not known and not current:
                    check_format(document or {"format": FORMAT}, FORMAT, VERSION, source)
                    return self._read_older()
                known = known if document is None else self._replay(known, document, source)
                end, self._lines = end + len(line), self._lines + line.endswith(b"\n")
        self._stamp = Stamp.of(self.path, end)
        return known

    def redefined(self, trials: Trials, definition: Definition) -> Trials:
        return trials.under(definition)

    def schema(self, trials: Trials) -> Schema:
        return trials.schema()

    def append(self, trials: Trials, added: Sequence[Trial]) -> None:
        """Write any change of the definition, and the runs that are to be ``added`` to these."""
        definition, anew = trials.definition, self._older or self._written is None
        if (same := definition.same_as(self._written)) and not added:
            return
        lines = [] if same and not anew else [_stored(definition)]
        lines += map(stored_run, [*trials.finished, *trials.waiting, *added] if anew else added)
        content = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        if anew:
            rewrite(self.path, content)
        else:
            os.truncate(self.path, self._stamp.size)
            append_bytes(self.path, content if self._stamp.end.endswith(b"\n") else b"\n" + content)
        self._lines = len(lines) + (0 if anew else self._lines)
        self._written, self._stamp, self._older = definition, Stamp.of(self.path), False

    def _read_older(self) -> Trials | None:
        """Such a file is rewritten with the first run that is added to it."""
        document, trials = read_json(self.path, MAX_LINE_BYTES), None
        check_format(document, FORMAT, VERSION, self.source)
        for line in migrations.lines_of(document, self.source):
            trials = self._replay(trials, line, self.source)
        self._stamp, self._older = Stamp.of(self.path), True
        return trials

    def _replay(self, trials: Trials | None, document: Any, source: str) -> Trials:
        try:
            if trials and not (isinstance(document, dict) and "format" in document):
                trial = trials.coded(read_run(document))
                trials.check_room(not trials.asked_as(trial))
                trials.record(trial)
                return trials
            with naming(""):
                self._written = StoredStudy.model_validate_json(json.dumps(document)).definition()
            return trials.under(self._written) if trials else Trials(self._written)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None


def _stored(definition: Definition) -> dict[str, Any]:
    options = definition.options
    factors = list(map(asdict, options.pop("levels").values()))
    options["responses"] = [{"name": n, "minimize": x} for n, x in definition.responses.items()]
    return {"format": FORMAT, "version": VERSION, "factors": factors, **options}


def stored_run(trial: Trial) -> dict[str, Any]:
    fields = {name: getattr(trial, name) for name in StoredRun.model_fields}
    return {name: value for name, value in fields.items() if value or name == "id"}


def read_run(document: Any, source: object = "") -> Trial:
    return Trial(**vars(validate(StoredRun, document, source)))
