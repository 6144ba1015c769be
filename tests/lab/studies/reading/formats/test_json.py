"""JSON and JSON Lines."""

import json

import pandas as pd
import pytest
from tests.lab.studies.reading.formats.saved import FRAME
from tests.lab.studies.reading.schemas import CELLS, check, read, value


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_as_pandas_writes_it(write, orient):
    check(read(write(FRAME.to_json(orient=orient), "runs.json")))


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_json(orient="records", lines=True),
        "# runs\n" + FRAME.to_json(orient="records", lines=True),
        "```json\n" + FRAME.to_json(orient="records", lines=True) + "```\n",
        json.dumps(FRAME.to_dict("list")),
        json.dumps({"study": "x", "trials": FRAME.to_dict("records"), "hosts": [{"n": 1}]}),
        json.dumps({"study": {"runs": FRAME.to_dict("records")}, "best": {"a": 1, "y": 14.5}}),
        json.dumps({f"run{a}{b}x": {"a": a, "b": b, "y": value(a, b)} for a, b in CELLS}),
        json.dumps({f"a={a},b={b}": {"y": value(a, b)} for a, b in CELLS}),
        "".join(json.dumps(record, indent=2) for record in FRAME.to_dict("records")),
    ],
    ids=range(9),
)
def test_other_json(write, content):
    check(read(write(content, "runs.txt")))


def test_a_last_line_that_a_killed_job_cut_short_does_not_count(write):
    check(schema := read(write(FRAME.to_json(orient="records", lines=True) + '{"a": 1, "b')))
    assert "The last line is cut short, and does not count: row 5." in schema.notes


def test_a_last_line_that_is_whole_but_wrong_is_refused(write):
    last = '{"a": 1, "y": 2,}'
    with pytest.raises(ValueError, match=r"not valid JSON, or is cut short.*line 5"):
        read(write(FRAME.to_json(orient="records", lines=True) + last))


def test_rows_as_bare_lists_are_refused(write):
    with pytest.raises(ValueError, match="no table with named columns"):
        read(write(json.dumps([list(FRAME), *FRAME.to_numpy().tolist()])))


def test_named_lists_of_records_are_several_tables(write):
    groups = {f"a{a}": rows[["b", "y"]].to_dict("records") for a, rows in FRAME.groupby("a")}
    path = write(json.dumps(groups))
    with pytest.raises(ValueError, match=r"1 \(a0\), 2 \(a1\), pass --sheet"):
        read(path)
    check(read(path, sheet="all"), "table")


def test_nested_records_are_flattened(write):
    runs = [{"cfg": {"opt": {"a": a}, "b": b}, "out": {"y": value(a, b)}} for a, b in CELLS]
    check(read(write(list(map(json.dumps, runs)), "runs.jsonl")), "cfg.opt.a", "cfg.b")
    check(read(write(pd.DataFrame(runs).to_parquet(), "runs.parquet")), "cfg.opt.a", "cfg.b")


@pytest.mark.parametrize("orient", ["split", "columns", "index", "table"])
def test_json_keeps_an_index_of_names(write, orient):
    named = pd.DataFrame({"y": [1.5, 2.5, 4], "z": [3, 3, 7]}, index=["ash", "elm", "oak"])
    [factor] = read(write(named.to_json(orient=orient))).space.factors
    assert factor.levels == ("ash", "elm", "oak")
