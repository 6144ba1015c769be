"""Files at and past the limits."""

import json

import pandas as pd
import pytest
from tests.lab.studies.reading.formats.saved import CSV
from tests.lab.studies.reading.schemas import check, read, table

from wwblab.studies.reading.formats import sheet


@pytest.mark.parametrize(
    "content",
    [
        '{"a":' * 3_000 + "1" + "}" * 3_000,
        "[" * 5_000 + "]" * 5_000,
        "| a | y |\n|---|---|\n| 1 | 2 |\n\ntext\n\n" * (sheet.MAX_TABLES + 1),
        "[" + '{"a":' * 30 + "1" + "}" * 30 + "]",
        json.dumps([{f"k{i}": 1, "y": 2} for i in range(3_000)]),
        pd.DataFrame({"y": [0] * (sheet.MAX_ROWS + 1)}).to_parquet(),
    ],
    ids=["recursion", "lists", "tables", "depth", "columns", "rows"],
)
def test_limits_of_records(write, content):
    with pytest.raises(ValueError, match="above the limit"):
        read(write(content))


def test_a_long_cell_is_within_the_limit_of_a_line(write):
    check(read(write(table("a,b,y,notes", "{a},{b},{y}," + "x" * 200_000))))


def test_a_header_past_a_limit_is_refused_with_that_limit(write):
    with pytest.raises(ValueError, match="2,000 columns"):
        read(write([",".join(f"c{i}" for i in range(2_001)) + ",y", "1," * 2_001 + "2"]))
    check(read(write("title\n" * 199 + CSV)))
    with pytest.raises(ValueError, match="in its first 200 rows"):
        read(write("title\n" * 200 + CSV))
