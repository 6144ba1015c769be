"""What a results file of ``wwb run`` or ``wwb suggest`` says about itself.

The declaration is the name of one column, so the file stays a plain table that can be sorted,
filtered and saved again. It is spelled as a query string, which holds no separator, space or quote:

    wwb=2&factor=opt|O1|O3&ordered=k|1|5|15&minimize=seconds&command=./bench|{opt}|{k}&end

A file is only ever appended to, so a later declaration goes into a cell of that column, with a
higher ``revision``.

Only this module knows the format's versions. Version 1 has no declaration, so the general rules
read it. Version 2 is today's.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from wwblab._stored import check_version
from wwblab.studies.factors import NamedFactor, NamedSpace, Setting
from wwblab.studies.reading.formats.sheet import is_declaration
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.table import Table
from wwblab.studies.template import Template

VERSION = 2
END = "&end"
_START = re.compile(r"wwb=(\d{1,9})&", re.IGNORECASE)


@dataclass(frozen=True)
class Declaration:
    """The roles of a file's columns, and how its runs are chosen and made."""

    space: NamedSpace
    responses: Mapping[str, bool]
    """Whether each response is to be minimised. The first one steers."""
    block: str | None = None
    """The column of seeds. It is a block once it varies."""
    records: tuple[str, ...] = ()
    """Columns that only record how a run was made, such as its start. They explain nothing."""
    baseline: Setting | None = None
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The command and the options that a resume goes on with. Reading passes over them."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of each response that has one. Its cells are bare numbers."""
    revision: int = 0

    @property
    def template(self) -> Template | None:
        """The command that made the runs. It is there to be shown, and is never run."""
        command, build = self.options.get("command"), self.options.get("build", ())
        return Template(self.space, command, build) if command else None

    def __str__(self) -> str:
        space = self.space
        entries: list[tuple[str, Iterable[object]]] = [("wwb", [VERSION])]
        entries += [("revision", [self.revision])] if self.revision else []
        for factor in space.factors:
            entries.append(
                ("ordered" if factor.ordered else "factor", [factor.name, *factor.levels])
            )
        for name, lower in self.responses.items():
            entries.append(("minimize" if lower else "maximize", [name]))
        entries += [("units", _flat(self.units))] if self.units else []
        entries += [("block", [self.block])] if self.block else []
        entries += [("records", self.records)] if self.records else []
        entries += [("invalid", _flat(space.part(pattern))) for pattern in space.invalid]
        for name, needs in space.inactive_unless.items():
            entries.append(("inactive-unless", [name, *_flat(needs)]))
        entries += [("baseline", _flat(self.baseline))] if self.baseline else []
        entries += self.options.items()
        return "&".join(f"{key}={'|'.join(map(_quoted, words))}" for key, words in entries) + END


def declare(table: Table, declared: Declaration, stated: Stated) -> Stated:
    """Fill in what a file declares, wherever the user has not said otherwise."""
    space, responses = declared.space, stated.directed(declared.responses)
    taken = {name.casefold() for name in (*stated.blocks, *responses)}
    names = stated.factors or [name for name in space.names if name.casefold() not in taken]
    unchanged = {name.casefold() for name in names} - {name.casefold() for name in stated.levels}

    def holds(*settings: Setting) -> bool:
        return all(name.casefold() in unchanged for setting in settings for name in setting)

    whole = holds(declared.baseline or {}) and len(set(names)) == len(space.names)
    rules = {n: needs for n, needs in space.inactive_unless.items() if holds({n: 0}, needs)}
    stated = replace(
        stated,
        responses=responses,
        factors=names,
        levels={f.name: f for f in space.factors if holds({f.name: 0})} | dict(stated.levels),
        baseline=stated.baseline or (declared.baseline if whole else None),
        invalid=[*filter(holds, map(space.part, space.invalid)), *stated.invalid],
        inactive_unless=rules | dict(stated.inactive_unless),
    )
    used = table.named([*stated.chosen, *responses, *(each.column for each in stated.where)])
    unused = table.named([*declared.records, *declared.responses]) - used
    if (block := declared.block) and block in set(table.names) - used:
        table.put(table[block], table[block].respelled(t or "0" for t in table[block].texts))
        if len(table[block].texts) > 1:
            stated = replace(stated, blocks=[*stated.blocks, block])
        else:
            unused.add(block)
    table.columns = [c for c in table.columns if not (c.name in unused or is_declaration(c.name))]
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
    """Read one declaration."""
    start = _START.match(text := cell.strip())
    if start is None:
        raise ValueError(f"{source}: {cell[:40]!r} is not a declaration")
    check_version(int(start[1]), VERSION, source)
    try:
        if not text.endswith(END):
            raise ValueError("it is cut short")
        return _declared(text[start.end() : -len(END)].split("&"))
    except ValueError as error:
        raise ValueError(
            f"{source}: its column {start[0]}... is damaged ({error}). Restore it, or delete that "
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
        elif key in ("minimize", "maximize"):
            responses[first] = key == "minimize"
        else:
            listed[key].append(words)
    if not responses:
        raise ValueError("it names no response")
    rules = {name: _paired(needs) for name, *needs in listed.pop("inactive-unless", [])}
    space = NamedSpace.of(factors, list(map(_paired, listed.pop("invalid", []))), rules)
    single = {key: tuple(values[-1]) for key, values in listed.items()}
    baseline = _paired(single.pop("baseline", ())) or None
    if baseline:
        space.codes(baseline)
    block, records = single.pop("block", [None])[0], single.pop("records", ())
    revision = int(single.pop("revision", "0")[0])
    units = _paired(single.pop("units", ()))
    return Declaration(space, responses, block, records, baseline, single, units, revision)


def _quoted(word: object) -> str:
    return quote(str(word), safe="{}/:=+@", errors="surrogateescape")


def _flat(setting: Setting) -> list[object]:
    return [word for pair in setting.items() for word in pair]


def _paired(words: Sequence[str]) -> dict[str, str]:
    if len(words) % 2:
        raise ValueError(f"{words[-1][:40]!r} has no level")
    return dict(zip(words[::2], words[1::2], strict=True))
