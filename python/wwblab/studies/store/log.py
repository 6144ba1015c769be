"""A study as JSON Lines: its definition, then a line for each run and for each later change."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wwblab._files import append_bytes, parse_json, read_json, write_text
from wwblab._stored import check_format, validate
from wwblab.studies.definition import Definition, directions
from wwblab.studies.factors import MAX_VALUE, Level, NamedFactor, NamedRange
from wwblab.studies.requirements import as_requirements
from wwblab.studies.schema import Schema
from wwblab.studies.space import NamedSpace
from wwblab.studies.spelling import Status
from wwblab.studies.store import migrations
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


class StoredFactor(_Stored):
    name: str
    levels: list[Level]
    ordered: bool
    log: bool | None = None
    integer: bool | None = None
    """Only a range has these two. Its levels are its ends."""

    def named(self) -> NamedFactor:
        if self.log is None:
            return NamedFactor(self.name, (*self.levels,), self.ordered)
        return NamedRange(self.name, (*self.levels,), True, self.log, bool(self.integer))


class StoredResponse(_Stored):
    name: str
    minimize: bool


class StoredStudy(_Stored):
    format: Literal["wwb-study"]
    version: Literal[3]
    factors: list[StoredFactor]
    """A list, since their order counts, and tools sort the keys of an object."""
    responses: list[StoredResponse]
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
        space = NamedSpace.of([f.named() for f in self.factors], self.invalid, self.inactive_unless)
        names = [response.name for response in self.responses]
        lower = [response.name for response in self.responses if response.minimize]
        return Definition(
            space,
            directions(names, lower, space.names),
            as_requirements(self.require, names),
            program={key: tuple(words) for key, words in self.program.items()},
            **{name: getattr(self, name) for name in _AS_THEY_ARE},
        )


_AS_THEY_ARE = ("goal", "repeats", "method", "seed", "baseline", "was", "units")


class Log:
    """Reads only what was appended since it last looked."""

    def __init__(self, path: Path) -> None:
        self.path, self.source = path.resolve(), str(path)
        self.notes: list[str] = []
        self.cell_units: dict[str, str] = {}
        self._written: Definition | None = None
        self._end, self._last = 0, b""
        """How far the file was read, and the bytes before that, which show if it was replaced."""
        self._lines = 0
        self._older = False

    def changed(self) -> bool:
        return self._older or not self._continues() or self.path.stat().st_size != self._end

    def read(self) -> Trials | None:
        return self.refresh(None)

    def refresh(self, known: Trials | None) -> Trials | None:
        """Return the file's trials, or None if it is empty. ``known`` is what it last held."""
        if not (known and self._continues()):
            known, self._written, self._older = None, None, False
            self._end, self._last, self._lines = 0, b"", 0
        if not self.path.exists():
            return None
        with self.path.open("rb") as file:
            file.seek(self._end)
            while line := file.readline(MAX_LINE_BYTES):
                source = f"{self.source}, line {self._lines + 1}"
                try:
                    document = json.loads(line) if line.strip() else None
                except (ValueError, RecursionError) as error:
                    if known and not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                        break  # A crash cut it short, so it was never acknowledged.
                    if known:
                        raise ValueError(f"{source} is not valid JSON: {error}") from None
                    return self._read_older()
                if not known and isinstance(document, dict) and "runs" in document:
                    return self._read_older()
                known = known if document is None else self._replay(known, document, source)
                self._advance(line)
        return known

    def redefined(self, trials: Trials, definition: Definition) -> Trials:
        return trials.under(definition)

    def schema(self, trials: Trials) -> Schema:
        return trials.schema()

    def append(self, trials: Trials, added: Sequence[Trial]) -> None:
        """Write any change of the definition, and the runs that are to be ``added`` to these."""
        definition, anew = trials.definition, self._older or self._written is None
        if definition.same_as(self._written) and not added:
            return
        lines = [] if definition.same_as(self._written) and not anew else [self._line(definition)]
        runs = [*trials.finished, *trials.waiting, *added] if anew else added
        text = "".join(f"{line}\n" for line in [*lines, *map(json.dumps, map(stored_run, runs))])
        if anew:
            write_text(self.path, text)
            self._end, self._lines, self._older = 0, 0, False
        else:
            text = text if self._last.endswith(b"\n") else "\n" + text
            os.truncate(self.path, self._end)
            append_bytes(self.path, text.encode())
        self._written = definition
        self._advance(text.encode())

    def _advance(self, content: bytes) -> None:
        self._last = (self._last * bool(self._end) + content)[-1000:]
        self._end, self._lines = self._end + len(content), self._lines + content.count(b"\n")

    def _continues(self) -> bool:
        if not self.path.exists():
            return False
        with self.path.open("rb") as file:
            file.seek(self._end - len(self._last))
            return file.read(len(self._last)) == self._last

    def _read_older(self) -> Trials | None:
        """Such a file is rewritten with the first run that is added to it."""
        document, trials = read_json(self.path, MAX_LINE_BYTES), None
        check_format(document, FORMAT, VERSION, self.source)
        for line in migrations.lines_of(document, self.source):
            trials = self._replay(trials, line, self.source)
        self._end, self._older = 0, True
        self._advance(self.path.read_bytes())
        return trials

    def _replay(self, trials: Trials | None, document: Any, source: str) -> Trials:
        if trials and not (isinstance(document, dict) and "format" in document):
            line: Trial | StoredStudy = read_run(document, source)
        else:
            check_format(document, FORMAT, VERSION, source)
            line = validate(StoredStudy, document, source)
        try:
            if isinstance(line, StoredStudy):
                self._written = line.definition()
                trials = trials.under(self._written) if trials else Trials(self._written)
            elif trials:
                trials.check_room(not trials.asked_as(line := trials.coded(line)))
                trials.record(line)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
        assert trials
        return trials

    def _line(self, definition: Definition) -> str:
        space, responses = definition.space, definition.responses
        document = {
            "format": FORMAT,
            "version": VERSION,
            "factors": list(map(asdict, space.factors)),
            "responses": [{"name": name, "minimize": lower} for name, lower in responses.items()],
            "invalid": [space.part(sorted(pattern)) for pattern in space.invalid],
            "inactive_unless": space.inactive_unless,
            "require": list(map(str, definition.requirements)),
            "program": definition.program,
            **{name: getattr(definition, name) for name in _AS_THEY_ARE},
        }
        refusal = f"{self.source} was not written, since it could not be loaded"
        validate(StoredStudy, parse_json(line := json.dumps(document), refusal), refusal)
        return line


def is_log(path: Path) -> bool:
    """Tell a saved study of any version from a table of results."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2**20).lstrip(b"\xef\xbb\xbf \t\r\n")
    return start.startswith(b"{") and re.search(rb'"format"\s*:\s*"wwb-study"', start) is not None


def stored_run(trial: Trial) -> dict[str, Any]:
    fields = {name: getattr(trial, name) for name in StoredRun.model_fields}
    return {name: value for name, value in fields.items() if value or name == "id"}


def read_run(document: Any, source: object) -> Trial:
    return Trial(**vars(validate(StoredRun, document, source)))
