"""Read a file as far as its schema, and check it against a small known experiment."""

from itertools import product

import numpy as np
import pytest

from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.reading.results import read_results
from wwblab.studies.reading.stated import Stated, parse_where

CELLS = list(product((0, 1), repeat=2))
TICK, CROSS = "\N{CHECK MARK}", "\N{BALLOT X}"


def value(a, b, repeat=0):
    """The first factor adds 4, and the second takes away 1."""
    return 10.5 + 4 * a - b + repeat / 4


def table(header, row, repeats=1):
    """Lines made by ``row(a, b, y, i, repeat)``, or by formatting ``row`` with those names."""
    runs = [(a, b, repeat) for repeat in range(repeats) for a, b in CELLS]
    spell = row if callable(row) else lambda **names: row.format(**names)
    made = [spell(a=a, b=b, y=value(a, b, r), i=i, r=r) for i, (a, b, r) in enumerate(runs)]
    return [header, *made]


def read(path, response="y", sheet=None, where=(), **stated):
    stated = Stated({response: None} if response else {}, where=parse_where(where), **stated)
    return read_results(read_sheet(path, stated.landmark, None, sheet), stated).schema


def levels(schema):
    return {factor.name: factor.levels for factor in schema.space.factors}


def effects(schema):
    """The mean at each factor's last level, less that at its first."""
    runs, values = schema.runs[schema.done], schema.responses[0].values[schema.done]
    return {
        factor.name: np.mean(values[codes == len(factor.levels) - 1]) - np.mean(values[codes == 0])
        for factor, codes in zip(schema.space.factors, runs.T, strict=True)
    }


def said(schema):
    return " ".join([*schema.notes, *map(str, schema.set_aside)])


def check(schema, first="a", second="b", runs=4, blocks=(), scale=1):
    assert effects(schema) == pytest.approx({first: 4 * scale, second: -scale})
    assert schema.done.sum() == runs
    assert [block.name for block in schema.blocks] == list(blocks)
