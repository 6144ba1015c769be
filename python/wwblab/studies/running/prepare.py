"""What ``wwb run`` and ``wwb suggest`` settle before the first run: the file, and its study."""

import shlex
from pathlib import Path

from wwblab.studies.definition import TIMED, Definition, Options, Words
from wwblab.studies.factors import NamedFactor
from wwblab.studies.reading.formats.sheet import matches
from wwblab.studies.running.command import Program, runs_folder
from wwblab.studies.store.changes import differences, revised, typed
from wwblab.studies.store.log import Log
from wwblab.studies.store.store import Store, file_at
from wwblab.studies.store.table import READING, Table
from wwblab.studies.store.text_file import is_declared, is_empty
from wwblab.studies.trials import Trials


def open_for_run(
    path: Path, options: Options, same_command: bool, dry_run: bool
) -> tuple[Store, Program]:
    """Open the file. What can be refused is refused before anything is written."""
    words = options["program"]
    if not is_declared(path):
        if not (names := options.get("factors") or [*options["levels"]]):
            raise ValueError(
                f"{path} declares no factors, so name them: --factor NAME or --factor NAME=A,B,..."
            )
        responses = options["responses"] or ({} if "time" in words else {"score": None})
        responses = responses | {TIMED: responses.get(TIMED)} if "time" in words else responses
        levels = {name: NamedFactor(name, ("0", "1")) for name in names} | options["levels"]
        options = options | {"responses": responses, "factors": names, "levels": levels}
    file = file_at(path, options, "run")

    def define(found: Trials | None) -> Definition:
        old = found.definition.program if found else {}
        # Without its build step, a run would measure whatever was built last.
        if "build" in old and "build" not in words:
            raise ValueError(
                f"{path} was made with --build {shlex.quote(shlex.join(old['build']))}. A file "
                "cannot make wwb run anything, so pass that again, or --build '' for none"
            )
        new = _revised(file, found, options)
        if "time" in new.program and TIMED not in new.responses:
            raise ValueError(f"--time needs a column {TIMED!r}, which {path} lacks")
        if found and "command" in old and (found.measured or found.claims) and not same_command:
            _check_same_command(path, old, new.program)
        Program(new, words).check(runs_folder(path), find=not dry_run)
        return new

    store = Store.open(file, define, not dry_run, options.get("method"))
    return store, Program(store.definition, words)


def open_for_plan(path: Path, options: Options, appended: bool) -> Store:
    """As `open_for_run`. The store is shared if the runs are to be added to the file."""
    if is_empty(path) and not options.get("factors", options["levels"]):
        path.stat()
        raise ValueError(f"{path} is empty, so name the factors: --factor NAME=A,B,...")
    if is_empty(path) and not options["responses"]:
        raise ValueError(f"{path} is new, so name what will be measured: --response NAME")
    file = file_at(path, options, "suggest")
    shared = appended or isinstance(file, Log) or "was" in options
    return Store.open(file, lambda t: _revised(file, t, options), shared, options.get("method"))


def _revised(file: Log | Table, found: Trials | None, options: Options) -> Definition:
    options = {k: x for k, x in options.items() if k not in ("encoding", "decimal", "sheet")}
    if found is None:
        return typed(revised(None, **options))
    old, header = found.definition, file.layout.header() if isinstance(file, Table) else []
    if isinstance(file, Table) and not file.layout.results.declaration:
        return revised(old, **{k: x for k, x in options.items() if k not in READING})
    new = typed(revised(old, **options, adding=True))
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
