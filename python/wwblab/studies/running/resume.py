"""Open a results file to go on from. An option beats the file, and the file beats a default."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

import wwbcore
from wwbcore._internal import as_integer
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.direction import lower_is_better
from wwblab.studies.factors import NamedFactor, NamedSpace, Setting
from wwblab.studies.planning import Planner, StudyGoal
from wwblab.studies.reading.declaration import Declaration, declaration_in
from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.reading.formats.sheet import Sheet
from wwblab.studies.reading.options import looks_ordered
from wwblab.studies.reading.results import read_results
from wwblab.studies.reading.stated import Stated
from wwblab.studies.running.journal import is_empty
from wwblab.studies.spelling import tidy
from wwblab.studies.template import Template
from wwblab.studies.trials import MAX_REPEATS, directions, seed_name

Options = Mapping[str, tuple[str, ...]]
"""Options as a declaration holds them. An empty one takes back what the file says."""

RECORDS = ("run", "started", "duration")
_DEFAULTS = {"goal": "effects", "repeats": "1", "method": "structured", "seed": "0", "warmup": "0"}


class ResultsFile:
    """A results file as it stands, and what is to hold of it from now on.

    Attributes
    ----------
    declaration : Declaration or None
        What the file should say of itself. None for a file of format 1, which keeps its layout.
    notes : list of str
        Where that differs from what it has said so far.
    """

    def __init__(self, path: Path, sheet: Sheet, stated: Stated, given: Options) -> None:
        self.path, self.is_new = path, is_empty(path)
        found = declaration_in(sheet.header, sheet.rows, sheet.source)
        self.column = found[0] if found else None
        self.declared = found[1] if found else None
        stored = self.declared.options if self.declared else {}
        if "method" not in given and ":" in "".join(stored.get("method", ())):
            raise ValueError(
                f"{sheet.source} was made with the plug-in {stored['method'][0]!r}, and a file "
                "cannot make wwbcore import one: pass --method"
            )
        self.options = _without_defaults({**stored, **given})
        self.stated = _with_declared(stated, self.declared)
        self.results = read_results(sheet, self.stated)
        self.declaration = self.declared and self._revised(self.declared)
        self.notes: list[str] = []
        if self.declared and self.declaration:
            self.notes += _changes(sheet.source, self.declared, self.declaration)

    def option(self, name: str) -> str:
        return self.options.get(name, (_DEFAULTS[name],))[0]

    def count(self, name: str, least: int = 0, most: int = 2**63 - 1) -> int:
        text = self.option(name)
        return as_integer(int(text) if text.isdecimal() else text, f"--{name}", least, most)

    def planner(self) -> Planner:
        if (goal := self.option("goal")) not in get_args(StudyGoal):
            raise ValueError(f"--goal is effects or best, not {goal!r:.60}")
        wwbcore.Method.of(method := self.option("method"))
        repeats = self.count("repeats", 1, MAX_REPEATS)
        return Planner(method, self.count("seed"), cast(StudyGoal, goal), repeats)

    def analysis(self, sheet: Sheet | None = None) -> Analysis:
        """Analyse the file as it was opened, or as ``sheet``: after ``wwb run`` has added to it."""
        planner, schema = self.planner(), self.results.schema
        if sheet is not None:
            schema = read_results(sheet, self.stated).schema
            schema = replace(schema, planned=True, template=self.template)
        schema = replace(schema, notes=[*schema.notes, *planner.caveats])
        return analysis_of(schema, planner.method, planner.seed)

    @property
    def template(self) -> Template:
        options = self.options
        return Template(self.results.schema.space, options["command"], options.get("build", ()))

    def _revised(self, declared: Declaration) -> Declaration:
        schema = self.results.schema
        return replace(
            declared,
            space=schema.space,
            responses={response.name: response.minimize for response in schema.responses},
            baseline=schema.space.setting(schema.baseline) if schema.baseline else None,
            options=self.options,
        )


def sheet_of(
    path: Path,
    stated: Stated,
    given: Options,
    encoding: str | None = None,
    worksheet: str | None = None,
) -> Sheet:
    """Read a results file or, if there is none yet, lay one out. With a command, it has records."""
    names = list(stated.factors or stated.levels)
    if not names or not is_empty(path):
        return read_sheet(path, stated.landmark, encoding, worksheet)
    if not stated.responses:
        raise ValueError(f"{path} is new, so name what will be measured: --response NAME")
    for name in (*names, *stated.responses):
        if name != tidy(name) or not name or not name.isprintable():
            raise ValueError(f"the name {name!r} would not read back from a results file")
        if name in names and name in stated.responses:
            raise ValueError(f"{name!r} names both a factor and the response; pass --response")
    factors = [stated.levels.get(name) or NamedFactor(name, ("0", "1")) for name in names]
    space = NamedSpace.of(factors, stated.invalid, stated.inactive_unless)
    asked = stated.responses.items()
    lower = [name for name, way in asked if (lower_is_better(name)[0] if way is None else way)]
    responses = directions(list(stated.responses), lower, names)
    options, taken = _without_defaults(given), [*names, *responses]
    seeds = [seed_name(taken)] if "command" in options or "repeats" in options else []
    records = [_unused(name, taken) for name in RECORDS] if "command" in options else []
    declaration = Declaration(space, responses, (*seeds, None)[0], (*records,), options=options)
    # A person fills in the last cells. A crash, though, must not be able to cut a value short.
    if records:
        header = [*names, *responses, *seeds, *records, str(declaration)]
    else:
        header = [*names, *seeds, str(declaration), *responses]
    return Sheet(str(path), header, notes=[f"{path} holds no runs yet."])


def _unused(name: str, taken: Sequence[str]) -> str:
    while name in map(str.casefold, taken):
        name += "_"
    return name


def _without_defaults(options: Options) -> dict[str, tuple[str, ...]]:
    return {
        name: words
        for name, words in sorted(options.items())
        if words and words != (_DEFAULTS.get(name),)
    }


def _with_declared(stated: Stated, declared: Declaration | None) -> Stated:
    """Keep all that the file declares and the options leave out: a resume forgets nothing."""
    if declared is None:
        return stated
    space, spelled = declared.space, {name.casefold() for name in stated.responses}
    others = {
        name: lower if stated.responses else None
        for name, lower in declared.responses.items()
        if name.casefold() not in spelled
    }
    levels = dict(stated.levels)
    for old in space.factors:
        if (new := levels.get(old.name)) and new.ordered == looks_ordered(new.levels):
            kind = old.ordered if old.ordered != looks_ordered(old.levels) else new.ordered
            levels[old.name] = replace(new, ordered=kind)

    def applies(setting: Setting) -> bool:
        return all(x in levels[name].levels for name, x in setting.items() if name in levels)

    rules = {name: needs for name, needs in space.inactive_unless.items() if applies(needs)}
    baseline = declared.baseline if declared.baseline and applies(declared.baseline) else None
    return replace(
        stated,
        responses={**stated.responses, **others},
        levels=levels,
        invalid=[*filter(applies, map(space.part, space.invalid)), *stated.invalid],
        inactive_unless={**rules, **stated.inactive_unless},
        baseline=stated.baseline or baseline,
    )


def _changes(source: str, old: Declaration, new: Declaration) -> Iterator[str]:
    for name in ("command", "build", "pattern", "time", "warmup"):
        was, now = (shlex.join(d.options.get(name, ())) or "none" for d in (old, new))
        if was != now and "command" in old.options:
            what = "command" if name == "command" else f"--{name}"
            yield (
                f"warning: {source} was made with another {what}: {was}. It is now: {now}. "
                "If their values do not compare, pass another --results."
            )
    before = {factor.name: factor.levels for factor in old.space.factors}
    for factor in new.space.factors:
        if before.get(factor.name, factor.levels) != factor.levels:
            was, now = (", ".join(map(str, x)) for x in (before[factor.name], factor.levels))
            yield f"warning: the levels of {factor.name} were {was}, and are now {now}."
    if (was := next(iter(old.responses))) != (now := next(iter(new.responses))):
        yield f"warning: {was} has steered the runs of {source} so far, and now {now} does."
    for name, lower in new.responses.items():
        if old.responses.get(name, lower) != lower:
            was, now = ("maximised", "minimised") if lower else ("minimised", "maximised")
            yield f"warning: {name} was {was} in {source}, and is now {now}."
