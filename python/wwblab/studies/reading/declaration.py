"""What a results file of ``wwb run`` or ``wwb suggest`` says about itself.

The declaration is the name of one column, so the file stays a plain table that can be sorted,
filtered and saved again. It is spelled as a query string, which holds no separator, space or quote:

    wwb=3&factor=opt|O1|O3&ordered=k|1|5|15&minimize=seconds&command=./bench|{opt}|{k}&end

A file is only ever appended to, so a later declaration goes into a cell of that column, with a
higher ``revision``.

Only this module knows the format's versions. Version 1 has no declaration, so the general rules
read it. Version 3 added to version 2: ranges, requirements, new factors' earlier levels, conditions
with several levels, and a fourth record, the owner.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from wwblab._stored import check_version
from wwblab.studies.definition import TIMED, Definition
from wwblab.studies.factors import NamedFactor, NamedRange, Setting
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.formats.sheet import is_declaration
from wwblab.studies.reading.stated import Stated
from wwblab.studies.requirements import as_requirements
from wwblab.studies.space import NamedSpace

VERSION = 3
END = "&end"
_DEFAULTS: dict[str, Any] = {"goal": "effects", "method": "structured", "repeats": 1, "seed": 0}


@dataclass(frozen=True)
class Declaration:
    """A study's definition, and the columns that are neither factors nor responses."""

    definition: Definition
    block: str | None = None
    """The column of seeds. It is a block once it varies."""
    records: tuple[str, ...] = ()
    """Columns that only record how a run was made, such as its start. They explain nothing."""
    revision: int = 0

    def __str__(self) -> str:
        study, space = self.definition, self.definition.space
        entries: list[tuple[str, Sequence[object]]] = [("wwb", [VERSION])]
        entries += [("revision", [self.revision])] if self.revision else []
        for f in space.factors:
            if isinstance(f, NamedRange):
                entries.append(
                    ("range", [f.name, *f.levels, *["log"] * f.log, *["whole"] * f.integer])
                )
            else:
                entries.append(("ordered" if f.ordered else "factor", [f.name, *f.levels]))
        for name, lower in study.responses.items():
            entries.append(("minimize" if lower else "maximize", [name]))
        entries += [("units", _flat(study.units)), ("block", [self.block] if self.block else [])]
        entries += [("records", self.records), ("require", study.requirements)]
        entries += [("invalid", _flat(space.part(pattern))) for pattern in space.invalid]
        for factor, guard, code in space.needs:
            need = _flat(space.part([(guard, code)]))
            entries.append(("inactive-unless", [space.names[factor], *need]))
        entries += [("baseline", _flat(study.baseline or {})), ("was", _flat(study.was))]
        entries += study.program.items()
        entries += [
            (k, [getattr(study, k)]) for k, x in _DEFAULTS.items() if getattr(study, k) != x
        ]
        return (
            "&".join(f"{k}={'|'.join(map(_quoted, words))}" for k, words in entries if words) + END
        )


def _drop_answered(table: Table, declared: Declaration) -> None:
    """A run that was queued or asked for has two rows of one number. Keep that of its outcome."""
    names = [*declared.records[:1], next(iter(declared.definition.responses))]
    if len(table.named(*names)) == 2:
        numbers, outcomes = (table[name].each(str, object) for name in names)
        ended = set(numbers[outcomes != ""]) - {""}
        table.keep((outcomes != "") | ~table[names[0]].each(ended.__contains__, bool))


def _add_time_limits(table: Table, declared: Declaration) -> None:
    """Spell a timed run that was cut off as other files do, by the time that it had passed."""
    columns = table.named(TIMED, *declared.records[2:3])
    if len(columns) == 2 and "timeout" in columns[0].texts:
        times, durations = columns
        limits = map(declared.definition.least_time, np.nan_to_num(durations.values))
        pairs = zip(times.each(str, object), limits, strict=True)
        cells = [
            f">{limit:.6f}".replace(".", times.decimal) if text == "timeout" and limit else text
            for text, limit in pairs
        ]
        table.put(times, Column.of(times.name, cells, place=times.place, decimal=times.decimal))


def declare(table: Table, declared: Declaration, stated: Stated) -> Stated:
    """Fill in what a file declares, wherever the user has not said otherwise."""
    study = declared.definition
    _drop_answered(table, declared)
    _add_time_limits(table, declared)
    space, responses = study.space, stated.directed(study.responses)
    taken = {name.casefold() for name in (*stated.blocks, *responses)}
    names = stated.factors or [name for name in space.names if name.casefold() not in taken]
    restated = {name.casefold(): factor for name, factor in stated.levels.items()}
    kept = {f.name: f for f in space.factors if f.name.casefold() in map(str.casefold, names)}
    still = study.still_true({n: restated.get(n.casefold(), f) for n, f in kept.items()})
    require = list(map(str, study.requirements)) if stated.require is None else stated.require
    if stated.require is None:  # A limit needs its response, even where only another is asked for.
        limited = {each.response: study.responses[each.response] for each in study.requirements}
        responses |= {n: x for n, x in limited.items() if n.casefold() not in taken}
    stated = replace(
        stated,
        require=require,
        responses=responses,
        factors=names,
        levels={n: f for n, f in kept.items() if n.casefold() not in restated} | {**stated.levels},
        baseline=stated.baseline or (still["baseline"] if len(set(names)) == len(kept) else None),
        invalid=[*still["invalid"], *stated.invalid],
        inactive_unless=still["inactive_unless"] | dict(stated.inactive_unless),
    )
    used = table.named(*stated.chosen, *responses, *(each.column for each in stated.where))
    unused = {*table.named(*declared.records, *study.responses)} - {*used}
    for column in table.columns:
        column.unit = study.units.get(column.name, "")
        if column.name == declared.block and column not in used:
            table.put(column, seeds := column.respelled(text or "0" for text in column.texts))
            unused |= {seeds} if len(seeds.texts) < 2 else set()
            stated = replace(stated, blocks=[*stated.blocks, *[seeds.name] * (seeds not in unused)])
    table.columns = [c for c in table.columns if not (c in unused or is_declaration(c.name))]
    return stated


def declaration_in(
    header: Sequence[str], rows: Iterable[Sequence[str]], source: str
) -> tuple[int, Declaration] | None:
    """Return the declaration's column and its latest revision, if the table has one."""
    column = next((i for i, name in enumerate(header) if is_declaration(name)), None)
    if column is None:
        return None
    cells = dict.fromkeys(row[column].strip() for row in rows if len(row) > column)
    # A revision that a crash cut short never came into force.
    later = [cell for cell in cells if is_declaration(cell) and cell.endswith(END)]
    found = [parse_declaration(cell, source) for cell in (header[column], *later)]
    return column, max(reversed(found), key=lambda declaration: declaration.revision)


def parse_declaration(cell: str, source: str) -> Declaration:
    """Read a cell that `is_declaration`."""
    start, *entries = cell.strip().split("&")
    check_version(int(start.partition("=")[2]), VERSION, source)
    try:
        if not cell.strip().endswith(END):
            raise ValueError("it is cut short")
        return _declared(entries[:-1])
    except ValueError as error:
        raise ValueError(
            f"{source}: its column {start}&... is damaged ({error}). Restore it, or delete that "
            "column and give the factors and the response as options"
        ) from None


def _declared(entries: list[str]) -> Declaration:
    factors, responses = [], {}
    listed: dict[str, list[list[str]]] = defaultdict(list)
    for entry in entries:
        key, equals, value = entry.partition("=")
        first, *rest = words = [
            unquote(word, errors="surrogateescape") for word in value.split("|")
        ]
        if not equals:
            raise ValueError(f"{entry[:40]!r} has no value")
        if key in ("factor", "ordered"):
            factors.append(NamedFactor(first, tuple(rest), key == "ordered"))
        elif key == "range":
            low, high = map(float, rest[:2])
            factors.append(NamedRange(first, (low, high), True, "log" in rest, "whole" in rest))
        elif key in ("minimize", "maximize"):
            responses[first] = key == "minimize"
        else:
            listed[key].append(words)
    if not responses:
        raise ValueError("it names no response")
    rules: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, *needs in listed.pop("inactive-unless", []):
        for guard, level in _paired(needs).items():
            rules[name][guard].append(level)
    space = NamedSpace.of(factors, list(map(_paired, listed.pop("invalid", []))), rules)
    single = {key: tuple(values[-1]) for key, values in listed.items()}
    block, records = single.pop("block", [None])[0], single.pop("records", ())
    revision = int(single.pop("revision", "0")[0])
    options = {key: type(x)(single.pop(key, [x])[0]) for key, x in _DEFAULTS.items()}
    options |= {key: _paired(single.pop(key, ())) for key in ("units", "was")}
    limits = as_requirements(single.pop("require", ()), list(responses))
    baseline = _paired(single.pop("baseline", ())) or None
    definition = Definition(space, responses, limits, baseline, program=single, **options)
    return Declaration(definition, block, records, revision)


def _quoted(word: object) -> str:
    return quote(str(word), safe="{}/:=+@", errors="surrogateescape")


def _flat(setting: Setting) -> list[object]:
    return [word for pair in setting.items() for word in pair]


def _paired(words: Sequence[str]) -> dict[str, str]:
    if len(words) % 2:
        raise ValueError(f"{words[-1][:40]!r} has no level")
    return dict(zip(words[::2], words[1::2], strict=True))
