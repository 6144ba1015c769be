"""What ``wwb run`` settles before its first run: the responses, the build step and the file."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from wwblab.studies.factors import NamedFactor, NamedSpace
from wwblab.studies.reading.roles.status import TELLS_STATUS
from wwblab.studies.reading.stated import Stated
from wwblab.studies.running.command import TIMED
from wwblab.studies.running.journal import is_declared, is_empty
from wwblab.studies.running.resume import Options, ResultsFile, sheet_of
from wwblab.studies.template import variable_name

_NOT_TEXT = ".xlsx .xlsm .xls .ods .json .jsonl .ndjson .parquet .gz .bz2 .xz .zip .zst"
_SHELL_WORDS = ("&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1")


def file_for_run(path: Path, stated: Stated, given: Options) -> ResultsFile:
    """Open the results file, and refuse one that holds another study."""
    if path.suffix.lower() in _NOT_TEXT.split():
        raise ValueError(f"{path}: runs are appended to a text file, such as results.csv")
    declared, names = is_declared(path), list(stated.factors or stated.levels)
    if not names and not declared:
        raise ValueError(
            f"{path} declares no factors, so name them: --factor NAME or --factor NAME=A,B,..."
        )
    responses = dict(stated.responses)
    if "time" in given and (responses or not declared):
        responses = responses if TIMED in responses else {TIMED: None, **responses}
        responses[TIMED] = responses[TIMED] is not False
    if not declared:
        responses = responses or {"score": stated.minimize}
        levels = {name: stated.levels.get(name) or NamedFactor(name, ("0", "1")) for name in names}
        stated = replace(stated, levels=levels)
    stated = replace(stated, responses=responses, factors=names or None)
    file = ResultsFile(path, sheet_of(path, stated, given), stated, given)
    _check_variables(file.results.schema.space)
    if not is_empty(path):
        _check_same_study(file, given)
    return file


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


def _check_same_study(file: ResultsFile, given: Options) -> None:
    sheet, schema = file.results.sheet, file.results.schema
    if file.declared:
        others = [name for name in file.declared.space.names if name not in schema.space.names]
    else:
        others = [
            name
            for column, name in enumerate(sheet.header)
            if schema.ignored.get(name, TELLS_STATUS) != TELLS_STATUS
            and len(texts := {row[column].strip() for row in sheet.rows}) == 2
            and all(texts)
        ]
    if others:
        raise ValueError(
            f"{file.path} also varies {others[0]!r}, so its runs are of another study. "
            "Declare that factor too, or pass another --results"
        )
    # Without its build step, a run would measure whatever was built last.
    if "build" in file.options and "build" not in given:
        raise ValueError(
            f"{file.path} was made with --build {shlex.quote(shlex.join(file.options['build']))}. "
            "A file cannot make wwb run anything, so pass that again, or --build '' for none"
        )
