"""Put roles and responses together as a schema, with an account of every row."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling
from wwblab.studies.factors import MAX_FACTORS, Codes, Flags, NamedSpace, Runs
from wwblab.studies.phrases import flag, some
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.levels import MISSING, OTHER, Levels, checked
from wwblab.studies.reading.response import (
    Readings,
)
from wwblab.studies.reading.roles import Roles
from wwblab.studies.reading.rows import TELLS_STATUS
from wwblab.studies.reading.sheet import find
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.table import CodedTable
from wwblab.studies.schema import CENTRE, Block, Schema

_NUMBERED = re.compile(r"\d+")
_WITHOUT_VALUE = {
    "pending": "No value",
    "failed": "Failed, so not counted",
    "impossible": "Impossible, so left out of the effects and the best pick",
}

_HELD_OUT = re.compile(r"(?i)test|val|valid|validation|dev|eval")


def schema_of(table: CodedTable, stated: Stated, values: Readings, roles: Roles) -> Schema:
    """Code each repeat that has a level of every factor."""
    ignored = table.ignored | {column.name: reason for column, reason in roles.ignored.items()}
    _check_choice(table, roles, ignored)
    notes = [note for factor in roles.factors for note in checked(factor, table)]
    notes += [c.column.note for c in (*roles.factors, *roles.blocks) if c.column.note]
    factors = [factor.factor for factor in roles.factors]
    space = NamedSpace.of(factors, stated.invalid, stated.inactive_unless)
    codes = np.array([factor.codes for factor in roles.factors], dtype=np.int64).T
    notes += [
        *_account(table, roles.factors, codes, values),
        *_doubts(roles),
        *_unused(table, stated, values),
        *roles.notes,
    ]
    runs = codes[values.rows]
    centre = (runs >= CENTRE).all(axis=1) & (values.statuses == "done")
    blocks = [_block(block, values) for block in roles.blocks]
    standing = values.statuses != "failed"
    blocks = [block for block in blocks if len(np.unique(block.codes[standing])) > 1]
    schema = Schema(
        space,
        np.maximum(runs, CENTRE),
        values.responses,
        values.statuses,
        table.lines[values.rows],
        table.source,
        (*blocks, *([values.block] if values.block else [])),
        baseline=_baseline(space, stated),
        ignored={name: ignored[name] for name in table.names if name in ignored} | ignored,
        set_aside=table.set_aside,
        roles=table.roles,
        notes=list(dict.fromkeys([*table.notes, *notes])),
        spare=tuple(_block(column, values) for column in roles.spare if column in roles.ignored),
    )
    return schema.at((runs >= 0).all(axis=1) | centre)


def _block(column: Levels, values: Readings) -> Block:
    """Rows that name no block make one of their own."""
    codes, labels = column.codes[values.rows], column.labels
    if (codes < 0).any():
        codes, labels = np.where(codes < 0, len(labels), codes), (*labels, spelling.EMPTY_LEVEL)
    return Block(column.name, labels, codes)


def _baseline(space: NamedSpace, stated: Stated) -> Codes | None:
    """A factor that the baseline leaves out is at its first level."""
    if not stated.baseline:
        return None
    names = {
        space.names[find(space.names, n, "the baseline")]: v for n, v in stated.baseline.items()
    }
    given = dict(space.pattern(names))
    run = tuple(given.get(index, 0) for index in range(len(space.factors)))
    if not space.core.allows(run):
        raise ValueError("the baseline is a combination that is declared invalid")
    return run


def reference_of(schema: Schema, levels: dict[str, str] | None) -> Codes | None:
    """Return the run that a table's variants change, if each of them changes one part."""
    if levels is None or set(levels) != set(schema.space.names):
        return None
    run = schema.space.codes(levels)
    return run if ((schema.runs != run).sum(axis=1) <= 1).all() else None


def _check_choice(table: CodedTable, roles: Roles, ignored: dict[str, str]) -> None:
    if not roles.factors:
        listed = [f"{block.name}: it is a block" for block in roles.blocks]
        listed += [f"{name}: {reason}" for name, reason in ignored.items()]
        problem = f"no column that is clearly a factor ({'; '.join(listed[:8])})"
        raise ValueError(
            f"{table.source} has {problem if len(table.lines) else 'no rows under its header'}. "
            "Pass --factors A,B or --factor A=OFF,ON"
        )
    if len(roles.factors) > MAX_FACTORS:
        raise ValueError(
            f"{table.source} has more than {MAX_FACTORS} factors; choose some with --factors"
        )
    for factor in roles.factors:
        if table.names.count(factor.name) > 1:
            find(table.names, factor.name, table.source)  # Refuses a name that two columns share.


def _account(
    table: CodedTable, factors: list[Levels], codes: Runs, values: Readings
) -> Iterator[str]:
    """Set aside every row that is not a run with a value, and yield the note on centre points."""

    def names(hit: NDArray[np.bool_]) -> str:
        return some(
            [factor.name for factor, cells in zip(factors, hit.T, strict=True) if cells.any()]
        )

    for code, reason in [
        (MISSING, "for want of a level of"),
        (OTHER, "for holding no given level of"),
    ]:
        table.report((codes == code).any(axis=1), f"Skipped {reason} {names(codes == code)}")
    for status, reason in _WITHOUT_VALUE.items():
        hit: Flags = np.bincount(values.rows, values.statuses == status, len(codes)) > 0
        told = [name for name, why in table.ignored.items() if why == TELLS_STATUS]
        words = [
            f"{n} {some(sorted(table[n].at(hit).texts), 4)}"
            for n in told
            if any(table[n].at(hit).texts)
        ]
        table.report(
            hit, f"{reason} ({'; '.join(words)})" if words and status == "failed" else reason
        )
    if (centre := codes == CENTRE).any():
        yield (
            f"Centre points, kept out of the effects: {table.rows_named(centre.any(axis=1))} "
            f"({names(centre)} at a middle value)."
        )


def _doubts(roles: Roles) -> Iterator[str]:
    """Point out the roles that a name leaves open."""
    for block in roles.blocks:
        if vocabulary.is_iteration(block.name):
            last = flag("where", f"{block.name}={block.labels[-1]}")
            yield f"{block.name} is read as numbering repeats. If it is progress, pass {last}."
    for factor in roles.factors:
        if (
            vocabulary.words(factor.name) in ("warmup", "warm_up")
            and factor.declared is None
            and factor.column.place
        ):
            off = flag("where", f"{factor.name}={factor.labels[0]}")
            yield f"{factor.name} is read as a setting. If it marks warm-up rows, pass {off}."
        held_out = [label for label in factor.labels if _HELD_OUT.fullmatch(label)]
        if held_out and factor.declared is None and "train" in map(str.casefold, factor.labels):
            kept = flag("where", f"{factor.name}={held_out[0]}")
            yield (
                f"{factor.name} is read as a setting, so the effects average over training and "
                f"held-out scores. To keep one, pass {kept}."
            )


def _unused(table: CodedTable, stated: Stated, values: Readings) -> Iterator[str]:
    """Point out columns that could tell the noise, if an option said so."""
    name = values.responses[0].name
    if stated.replicates or stated.sd or len(stated.responses) > 1:
        return
    repeats = [
        other for other in table.names if _NUMBERED.sub("", other) == _NUMBERED.sub("", name)
    ]
    if len(repeats) > 1 and re.match(r"(?i)(rep|run|trial|seed|fold|split|obs|y)", name):
        listed = flag("replicates", ",".join(repeats))
        yield f"Only {name} is analysed. If the columns like it are its repeats, pass {listed}."
    spreads = [
        other
        for other in table.names
        if vocabulary.words(other) in ("sd", "std", "stdev", "stddev")
    ]
    counts = [
        other for other in table.names if vocabulary.words(other) in ("n", "count", "runs", "reps")
    ]
    if spreads and counts:
        options = f"{flag('sd', spreads[0])} {flag('n', counts[0])}"
        yield f"If {name} is a mean of repeats, pass {options}, so that they tell the noise."
