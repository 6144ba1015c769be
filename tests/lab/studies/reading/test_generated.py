"""Tables drawn from names and cells that each mean something to the reader."""

import csv
import io
import traceback

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tests.lab.studies.reading.schemas import read

NAMES = "a|b|ab|seed|run|name|epoch|state|exit_code|unit|param_c|param_d|loss|notes|mask|warmup"
NAMES += "|batch|date|metric|variant|phase|lr|command|error|iter"
POOLS = [
    *["0|1", "-1|0|1", "1|2|3|4|5", "0.1|0.10|3.9|3.10|inf", "low|high|None", "|x", "|4|8", "NA|"],
    *["finished|pruned|running|", "ms|s|MB", "full|no_a|w/o b|+ c|Full", "(1)|a|b|ab", "acc|loss"],
    *["a=1,b=2|a=2,b=2|a=1,b=3|c=1", "01|10|11|1|00", "warmup|measure", "x_mean|x|x_cv", "7"],
    *["1 ms|2 s|0", "[1, 2]|[3]|[]", "01/02/2024|02/01/2024", "t[1-2]|t[2-2]|t[1-3]", "-|+|0"],
]
VALUES = ["1|2.5|3|4.25|7|9", "1|2|failed||impossible", "[1, 2]|3|[]", "1 ms|2 s|1:02", "yes|no"]
OPTIONS = [{}, {}, {}, {"factors": ["a"]}, {"blocks": ["b"]}, {"where": ["a=1"]}]
OPTIONS += [{"sd": "a", "n": "b"}, {"replicates": ["y", "a"]}, {"log": True}]


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES.split("|")), min_size=1, max_size=5, unique=True))
    pools = [*(draw(st.sampled_from(POOLS)) for _ in names), draw(st.sampled_from(VALUES))]
    rng, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(0, 14))
    columns = [rng.choice(pool.split("|"), rows).tolist() for pool in pools]
    return [[*names, "y"], *map(list, zip(*columns, strict=True))]


def roles(write, rows, options):
    csv.writer(text := io.StringIO()).writerows(rows)
    try:
        schema = read(write(text.getvalue()), **options)
    except ValueError as error:
        assert _raised_by_us(error)  # noqa: PT017
        return None
    values = schema.responses[0].values
    assert np.isfinite(values[schema.done]).all()
    return set(schema.space.names), {b.name for b in schema.blocks}, sorted(values[schema.done])


def _raised_by_us(error):
    last = traceback.extract_tb(error.__traceback__)[-1]
    return "wwblab" in last.filename and last.line.startswith("raise")


@given(tables(), st.sampled_from(OPTIONS))
def test_any_table_is_read_or_refused_whatever_the_order_of_its_columns(write, rows, options):
    assert roles(write, rows, options) == roles(write, [row[::-1] for row in rows], options)


def test_a_blank_beside_three_values_makes_no_centre_point_in_either_order(write):
    rows = [["load", "y", "lost"], ["0", "1.4", "0"], ["", "2.1", "0"]]
    rows += [["400", "5.5", "12"], ["500", "19", "85"]]
    assert roles(write, rows, {}) == roles(write, [row[::-1] for row in rows], {})
