"""Put roles and responses together as a schema, with an account of every row."""

import re
from collections.abc import Iterator

import numpy as np

from wwblab._text import first_few
from wwblab.studies import spelling
from wwblab.studies.factors import Codes, Flags, NamedRange, Runs
from wwblab.studies.phrases import flag
from wwblab.studies.reading.cells.levels import MISSING, OTHER, Levels
from wwblab.studies.reading.cells.response import Readings
from wwblab.studies.reading.formats.sheet import find
from wwblab.studies.reading.roles.factors import conditions_of, doubts_about, named_factors
from wwblab.studies.reading.roles.state import Roles
from wwblab.studies.reading.stated import Stated
from wwblab.studies.requirements import as_requirements
from wwblab.studies.schema import CENTRE, Block, Schema
from wwblab.studies.space import NamedSpace

_TIMEOUT = re.compile(r"(?i)time[d_ -]{0,2}(out|limit)|out[_ -]of[_ -]time")
_WITHOUT_VALUE = {
    "pending": "No value",
    "failed": "Failed, so not counted",
    "impossible": "Impossible, so left out of the effects and the best pick",
}


def schema_of(roles: Roles, stated: Stated, values: Readings) -> Schema:
    """Code each repeat that has a level of every factor."""
    table = roles.table
    ignored = table.ignored | {column.name: reason for column, reason in roles.ignored.items()}
    if not roles.factors:
        listed = [f"{block.name}: it is a block" for block in roles.blocks]
        listed += [f"{name}: {reason}" for name, reason in ignored.items()]
        problem = f"no column that is clearly a factor ({'; '.join(listed[:8])})"
        raise ValueError(
            f"{table.source} has {problem if roles.rows else 'no rows under its header'}. "
            "Pass --factors A,B or --factor A=OFF,ON"
        )
    for name in (f.name for f in roles.factors if table.names.count(f.name) > 1):
        find(table.names, name, table.source)  # Refuses a name that two columns share.
    rules = conditions_of(roles) | dict(stated.inactive_unless)
    factors = named_factors(roles, stated.log_scales)
    space = NamedSpace.of(factors, stated.invalid, rules)
    codes = np.array([factor.codes for factor in roles.factors], dtype=np.int64).T
    notes = [note for factor in roles.factors for note in doubts_about(factor, table)]
    notes += [c.column.note for c in (*roles.factors, *roles.blocks) if c.column.note]
    notes += [*_account(roles, codes, values), *_unused(roles, stated, values), *roles.notes]
    runs = np.maximum(codes, CENTRE).astype(space.runs(()).dtype)
    for place in (i for i, factor in enumerate(factors) if isinstance(factor, NamedRange)):
        runs[:, place] = np.nan_to_num(roles.factors[place].values)
    lowest = codes.min(axis=1)[values.rows]
    blocks = [_block(block, values) for block in roles.blocks]
    blocks = [b for b in blocks if len(np.unique(b.codes[values.statuses != "failed"])) > 1]
    schema = Schema(
        space,
        runs[values.rows],
        values.responses,
        values.statuses,
        table.lines[values.rows],
        table.source,
        (*blocks, *([values.block] if values.block else [])),
        timed_out=_timed_out(roles, values),
        baseline=_baseline(space, stated),
        ignored={name: ignored[name] for name in table.names if name in ignored} | ignored,
        set_aside=table.set_aside,
        roles=table.roles,
        notes=list(dict.fromkeys([*table.notes, *notes])),
        requirements=as_requirements(stated.require or (), [r.name for r in values.responses]),
        spare=tuple(_block(column, values) for column in roles.spare()),
    )
    return schema.at((lowest >= 0) | ((lowest == CENTRE) & (values.statuses == "done")))


def _block(column: Levels, values: Readings) -> Block:
    """Rows that name no block make one of their own."""
    codes, labels = column.codes[values.rows], column.labels
    if (codes < 0).any():
        codes, labels = np.where(codes < 0, len(labels), codes), (*labels, spelling.EMPTY_LEVEL)
    return Block(column.name, labels, codes)


def _baseline(space: NamedSpace, stated: Stated) -> Codes | None:
    """A factor that the baseline leaves out is at its first level."""
    if not (asked := stated.baseline):
        return None
    names = {space.names[find(space.names, n, "the baseline")]: v for n, v in asked.items()}
    return space.completed(names)


def _timed_out(roles: Roles, values: Readings) -> Flags:
    """Say which repeats ran out of time, by the word in a response's cell or in a status."""
    table, names = roles.table, [response.name for response in values.responses]
    told = [c for c in table.columns if c.name in names or table.roles.get(c.name) == "status"]
    found = np.zeros(len(table.lines), dtype=bool)
    for column in told if (values.statuses == "failed").any() else ():
        found |= column.each(lambda text: bool(_TIMEOUT.search(text)), bool)
    return found[values.rows]


def reference_of(schema: Schema, levels: dict[str, str] | None) -> Codes | None:
    """Return the run that a table's variants change, if each of them changes one part."""
    if levels is None or set(levels) != set(schema.space.names):
        return None
    run = schema.space.codes(levels)
    return run if ((schema.runs != run).sum(axis=1) <= 1).all() else None


def _account(roles: Roles, codes: Runs, values: Readings) -> Iterator[str]:
    """Set aside every row that is not a run with a value, and yield the note on centre points."""
    table = roles.table

    def names(hit: Flags) -> str:
        return first_few(
            [f.name for f, cells in zip(roles.factors, hit.T, strict=True) if cells.any()]
        )

    for code, reason in [(MISSING, "want of a level of"), (OTHER, "holding no given level of")]:
        table.report((codes == code).any(axis=1), f"Skipped for {reason} {names(codes == code)}")
    telling = [column for column in table.columns if table.roles.get(column.name) == "status"]
    for status, reason in _WITHOUT_VALUE.items():
        hit = np.bincount(values.rows, values.statuses == status, len(codes)) > 0
        told = [column.at(hit) for column in telling if status == "failed"]
        words = "; ".join(f"{c.name} {first_few(sorted(c.texts), 4)}" for c in told if any(c.texts))
        table.report(hit, f"{reason} ({words})" if words else reason)
    if (centre := codes == CENTRE).any():
        yield (
            f"Centre points, kept out of the effects: {table.rows_named(centre.any(axis=1))} "
            f"({names(centre)} at a middle value)."
        )


def _unused(roles: Roles, stated: Stated, values: Readings) -> Iterator[str]:
    """Point out columns that could tell the noise, if an option said so."""
    table, name = roles.table, values.responses[0].name
    if stated.replicates or stated.sd or len(stated.responses) > 1:
        return
    repeats = table.matching(re.sub(r"\d+", r"\\d+", re.escape(name)))
    if len(repeats) > 1 and re.match(r"(?i)(rep|run|trial|seed|fold|split|obs|y)", name):
        listed = flag("replicates", ",".join(repeats))
        yield f"Only {name} is analysed. If the columns like it are its repeats, pass {listed}."
    spreads = table.matching(r"(stats\.)?(sd|std|stdev|stddev)")
    counts = table.matching(r"(stats\.)?(n|count|runs|reps|rounds)")
    counts = [count for count in counts if all(count != f.name for f in roles.factors)]
    if spreads and counts:
        options = f"{flag('sd', spreads[0])} {flag('n', counts[0])}"
        yield f"If {name} is a mean of repeats, pass {options}, so that they tell the noise."
