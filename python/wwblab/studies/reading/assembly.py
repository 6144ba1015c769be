"""Put roles and responses together as a schema, with an account of every row."""

import re
from collections.abc import Iterator

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies.factors import MAX_FACTORS, Flags
from wwblab.studies.phrases import flag, rows_named
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.response import Readings
from wwblab.studies.reading.cells.table import Table, cells_of
from wwblab.studies.reading.formats.sheet import find
from wwblab.studies.reading.roles import evidence
from wwblab.studies.reading.roles.factors import Rules, coded
from wwblab.studies.reading.stated import Stated
from wwblab.studies.requirements import as_requirements
from wwblab.studies.schema import CENTRE, Block, Schema
from wwblab.studies.space import NamedSpace
from wwblab.studies.spelling import EMPTY_LEVEL

_WITHOUT_VALUE = {
    "pending": "No value",
    "failed": "Did not finish",
    "impossible": "Impossible, so left out of the effects and the best pick",
}


def schema_of(table: Table, columns: list[Column], stated: Stated, values: Readings) -> Schema:
    """Code each repeat that has a level in each of the factors' ``columns``."""
    ignored = {c.name: c.note for c in table.having("ignored", "progress", "status", "unit")}
    if not 0 < len(columns) <= MAX_FACTORS:
        listed = [f"{block.name}: it is a block" for block in table.having("block")]
        listed += [f"{name}: {reason}" for name, reason in ignored.items()]
        problem = f"no column that is clearly a factor ({'; '.join(listed[:8])})"
        problem = f"more than {MAX_FACTORS} factors" if columns else problem
        advice = "Pass --factors A,B or --factor A=OFF,ON"
        if not len(table):
            problem, advice = "no rows under its header", "To plan some, pass --factor A=OFF,ON"
        raise ValueError(f"{table.source} has {problem}. {advice}")
    rules: Rules = {}
    settings = cells_of(columns, len(table)).max(initial=0) + 1
    # Looking each name up refuses one that two columns share.
    pairs = [coded(table, table[column.name], settings, rules) for column in columns]
    factors, codes = zip(*pairs, strict=True)
    space = NamedSpace.of(factors, stated.invalid, rules | dict(stated.inactive_unless))
    runs, centred = space.filled(np.transpose(codes)), [column.centred for column in columns]
    gaps, centre = np.isnan(runs), (runs[:, centred] == CENTRE).any(axis=1)
    _account(table, columns, gaps, centre, values)

    def block(column: Column) -> Block:
        """Rows that name no block make one of their own."""
        labels = column.labels + (EMPTY_LEVEL,) * bool((column.codes < 0).any())
        codes = column.codes[values.rows] % max(len(labels), 1)
        unlike = vocabulary.is_data(column.name) or vocabulary.is_subject(column.name)
        return Block(column.name, labels, codes, unlike)

    blocks, failed = map(block, table.having("block")), values.statuses == "failed"
    notes = [*table.notes, *(c.note for c in table.having("factor", "block")), *_hints(table)]
    baseline = stated.baseline or {}
    asked = {space.names[find(space.names, n, "the baseline")]: x for n, x in baseline.items()}
    reference = tuple(c.labels.index(c.reference) for c in columns if c.reference in c.labels)
    single = len(reference) == len(columns) and ((runs != reference).sum(axis=1) <= 1).all()
    schema = Schema(
        space,
        np.nan_to_num(runs, nan=CENTRE).astype(space.runs(()).dtype)[values.rows],
        values.responses,
        values.statuses,
        table.lines[values.rows],
        table.source,
        (*(b for b in blocks if len(np.unique(b.codes[~failed])) > 1), *values.blocks),
        reference=reference if single else None,
        baseline=space.completed(asked) if asked else None,
        baseline_names=tuple(asked),
        ignored=ignored,
        set_aside=table.set_aside,
        notes=list(dict.fromkeys(filter(None, notes))),
        spare=tuple(block(c) for c in table.having("ignored") if _is_spare(c, table)),
        roles={c.name: c.role for c in table.having("sd", "n", "replicates", "status", "unit")},
        requirements=as_requirements(stated.require or (), [r.name for r in values.responses]),
    )
    lost = gaps[values.rows].any(axis=1) | (centre[values.rows] & (values.statuses != "done"))
    return schema.at(~lost)


def _is_spare(column: Column, table: Table) -> bool:
    """Tell a column that could be a factor from an outcome, which goes with the response anyway."""
    if not 1 < len(column.texts) <= min(MAX_LEVELS, len(table) / 2):
        return False
    if leaning := evidence.leaning(column, table):
        return leaning > 0
    derived = any(f" {response.name}" in column.name for response in table.having("response"))
    return not derived and (len(column.amounts) < 5 or evidence.looks_planned(column))


def _account(
    table: Table, columns: list[Column], gaps: Flags, centre: Flags, values: Readings
) -> None:
    """Report each row that lacks a level or a value, or is a centre point."""
    lacking = first_few([c.name for c, gap in zip(columns, gaps.T, strict=True) if gap.any()])
    table.report(gaps.sum(axis=1) > 0, f"Skipped for want of a level of {lacking}")
    for status, reason in _WITHOUT_VALUE.items():
        hit = np.bincount(values.rows, values.statuses == status, len(table)) > 0
        told = {c.name: sorted(filter(None, c.at(hit).texts)) for c in table.having("status")}
        words = "; ".join(f"{name} {first_few(texts, 4)}" for name, texts in told.items() if texts)
        table.report(hit, f"{reason} ({words})" if words and status == "failed" else reason)
    if centre.any():
        table.notes.append(
            f"Centre points, kept out of the effects: {rows_named(table.lines[centre].tolist())} "
            f"({first_few([c.name for c in columns if c.centred])} at a middle value)."
        )


def _hints(table: Table) -> Iterator[str]:
    """Point out columns that could tell the noise, if an option said so."""
    if len(measured := table.having("response", "replicates", "sd")) > 1:
        return
    name = measured[0].name
    repeats = [column.name for column in table.series(name)]
    if len(repeats) > 1 and re.match(r"(?i)(rep|run|trial|seed|fold|split|obs|y)", name):
        listed = flag("replicates", ",".join(repeats))
        yield f"Only {name} is analysed. If the columns like it are its repeats, pass {listed}."
    spreads = table.matching(r"(stats\.)?(sd|std|stdev|stddev)")
    counts = table.matching(r"(stats\.)?(n|count|runs|reps|rounds)")
    if spreads and counts and "factor" not in (spreads[0].role, counts[-1].role):
        options = f"{flag('sd', spreads[0].name)} {flag('n', counts[-1].name)}"
        yield f"If {name} is a mean of repeats, pass {options}, so that they tell the noise."
