"""What ``wwb run`` and ``wwb suggest`` settle before the first run: the file, and its study."""

import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from wwbcore._internal import as_integer
from wwblab.studies.definition import Definition, Words
from wwblab.studies.factors import NamedFactor
from wwblab.studies.reading.formats.sheet import matches
from wwblab.studies.reading.stated import Stated
from wwblab.studies.running.command import TIMED, Program, runs_folder
from wwblab.studies.running.scores import converted
from wwblab.studies.space import NamedSpace
from wwblab.studies.store.changes import defined, differences, typed
from wwblab.studies.store.log import Log, is_log
from wwblab.studies.store.store import Store, check_method
from wwblab.studies.store.table import Table
from wwblab.studies.store.text_file import is_declared, is_empty
from wwblab.studies.template import Template, variable_name
from wwblab.studies.trials import Trials
from wwblab.studies.units import amount

_SHELL_WORDS = ("&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1")


def open_for_run(
    path: Path,
    stated: Stated,
    options: dict[str, Any],
    words: Words,
    *,
    timeout: float | None,
    same_command: bool,
    dry_run: bool,
) -> tuple[Store, Program]:
    """Open the file. What can be refused is refused before anything is written."""
    if not (is_declared(path) or is_log(path)):
        if not (names := list(stated.factors or stated.levels)):
            raise ValueError(
                f"{path} declares no factors, so name them: --factor NAME or --factor NAME=A,B,..."
            )
        responses = dict(stated.responses) or ({} if "time" in words else {"score": None})
        responses |= {TIMED: True} if "time" in words and TIMED not in responses else {}
        levels = {name: stated.levels.get(name) or NamedFactor(name, ("0", "1")) for name in names}
        stated = replace(stated, responses=responses, factors=names, levels=levels)
    new_log = is_empty(path) and path.suffix.lower() in (".json", ".jsonl")
    file = Log(path) if new_log or is_log(path) else Table(path, stated, "run")

    def define(found: Trials | None) -> Definition:
        old = found.definition.program if found else {}
        # Without its build step, a run would measure whatever was built last.
        if "build" in old and "build" not in words:
            raise ValueError(
                f"{path} was made with --build {shlex.quote(shlex.join(old['build']))}. A file "
                "cannot make wwb run anything, so pass that again, or --build '' for none"
            )
        new = _revised(file, found, stated, options | {"program": {**old, **words}})
        if "time" in new.program and TIMED not in new.responses:
            raise ValueError(f"--time needs a column {TIMED!r}, which {path} lacks")
        if found and "command" in old and (found.measured or found.claims) and not same_command:
            _check_same_command(path, old, new.program)
        _check_variables(new.space)
        program = program_of(new)
        if not dry_run:
            program.find()
        return new

    def program_of(definition: Definition) -> Program:
        kept = definition.program
        template = Template(definition.space, words["command"], words.get("build", ()))
        template.check(str(runs_folder(path)))
        warmup = "".join(kept.get("warmup", "0"))
        return Program(
            template,
            list(definition.responses),
            patterns=words.get("pattern", kept.get("pattern", ())),
            timed="time" in kept,
            warmup=as_integer(int(warmup) if warmup.isdecimal() else warmup, "--warmup", 0, 1000),
            timeout=timeout,
        )

    store = Store.open(file, define, shared=not dry_run)
    return store, program_of(store.definition)


def store_for_plan(
    path: Path, stated: Stated, options: dict[str, Any], shared: bool, *reading: str | None
) -> Store:
    """As `open_for_run`. ``reading`` is the encoding and the worksheet."""
    if is_empty(path) and not (stated.factors or stated.levels):
        path.stat()
        raise ValueError(f"{path} is empty, so name the factors: --factor NAME=A,B,...")
    if is_empty(path) and not stated.responses:
        raise ValueError(f"{path} is new, so name what will be measured: --response NAME")
    file = Log(path) if is_log(path) else Table(path, stated, "suggest", *reading)
    return Store.open(file, lambda found: _revised(file, found, stated, options), shared)


def _revised(
    file: Log | Table, found: Trials | None, stated: Stated, options: dict[str, Any]
) -> Definition:
    if found is None:
        return typed(defined(None, stated, **options))
    old, header = found.definition, file.layout.header() if isinstance(file, Table) else []
    if isinstance(file, Table) and not file.layout.results.declaration:
        return defined(old, Stated(), **options)  # The options have shaped it as it was read.
    check_method(options.get("method", old.method), options.get("method"), file.source)
    new = typed(defined(old, stated, **options))
    for name in (*new.space.names, *new.responses):
        if name not in {*old.space.names, *old.responses, *new.was} and not matches(header, name):
            advice = f". If it is a new factor, say which level the runs so far had: --was {name}=A"
            raise ValueError(
                f"{file.source} has no column {name!r}{advice * (name not in new.responses)}"
            )
    file.notes += differences(file.source, old, new)
    return new


def _check_same_command(path: Path, old: Words, new: Words) -> None:
    for name in ("command", "build", "pattern", "time"):
        if old.get(name) != new.get(name):
            was, now = (shlex.join(program.get(name, ())) or "none" for program in (old, new))
            raise ValueError(
                f"{path} was made with another {name}: {was}. It is now: {now}. Pass another "
                "--results or, if the values of the two compare, --same-command"
            )


def seconds_in(text: str) -> float:
    """Read ``--max-time``. A bare number counts seconds."""
    found = amount(re.sub(r"(?<=\d)m$", "min", text.strip()))
    seconds = found and (converted(found, "s") if found.unit else found.value)
    if not seconds or seconds < 0:
        raise ValueError(f"--max-time takes a duration such as 90, 30min or 2h, got {text!r}")
    return seconds


def split_build(text: str) -> tuple[str, ...]:
    """Split ``--build`` into arguments. That comes before any level is put in."""
    try:
        words = shlex.split(text, posix=sys.platform != "win32")
    except ValueError as error:
        raise ValueError(f"--build {text!r}: {str(error).lower()}") from None
    if signs := [word for word in words if word in _SHELL_WORDS]:
        raise ValueError(f"no shell runs --build; for {signs[0]}, write --build \"sh -c '...'\"")
    if sys.platform == "win32":  # There a backslash is part of a path, and quotes were left on.
        words = [word[1:-1] if word[0] == word[-1] == '"' else word for word in words]
    return tuple(words)


def _check_variables(space: NamedSpace) -> None:
    owners = {variable_name("mask"): "the whole mask"}
    for name in space.names:
        variable = variable_name(name)
        owner = owners.setdefault(variable, repr(name))
        # A name with no ASCII letter or digit can still reach the command as an argument.
        if owner != repr(name) and variable != "WWB_" + "_" * len(name):
            raise ValueError(f"{name!r} and {owner} would share {variable}; rename one")
