"""Where the tables of a file stand, and which of their rows are runs."""

import io

import pandas as pd
import pytest
from tests.lab.studies.reading.formats.saved import FRAME
from tests.lab.studies.reading.schemas import CROSS, TICK, check, levels, read, said, table


@pytest.mark.parametrize(
    ("last", "runs"),
    [("mean,83.0", 4), ("median,80.5", 4), ("Mean,81.3", 3), ("Average,81", 3), ("sum,243.8", 3)],
)
def test_a_last_row_is_a_summary_only_if_its_value_is_one(write, last, runs):
    assert read(write(["pooling,y", "cls,81.2", "max,80.1", "last,82.5", last])).done.sum() == runs


@pytest.mark.parametrize(
    "lines",
    [
        ["run,1,2,3,4", "a,0,0,1,1", "b,0,1,0,1", "y,10.5,9.5,14.5,13.5"],
        ["Title", "y\t10.5\t9.5\t14.5\t13.5", "a\tno\tno\tyes\tyes", "b\tno\tyes\tno\tyes"],
        [
            "| | I | II | III | IV |",
            "|-|-|-|-|-|",
            f"| a | | | {TICK} | {TICK} |",
            f"| b | {CROSS} | {TICK} | {CROSS} | {TICK} |",
            "| **y** (%) | 10.5 | 9.5 | **14.5** | 13.5 |",
            "| FPS | 31 | 29 | 22 | 20 |",
        ],
        [
            r"\begin{tabular}{l|cccc}",
            r"a? & & & \checkmark & \checkmark \\",
            r"b & & \checkmark & & \checkmark \\ \hline",
            r"y & 10.5 & 9.5 & 14.5 & 13.5",
            r"\end{tabular}",
        ],
    ],
    ids=range(4),
)
def test_one_run_a_column(write, lines):
    schema = read(write(lines))
    check(schema, "a?" if "a?" in lines[1] else "a")
    assert "Each run is a column" in said(schema)


@pytest.mark.parametrize(
    "between",
    [["", "Long prompts", "a,b,y"], ["# prompts: long", "a,b,y"], ["", "Long,,", "a,b,y"]],
    ids=range(3),
)
def test_several_tables_are_not_repeats(write, between):
    first, second = table("a,b,y", "{a},{b},{y}"), table("", "{a},{b},{y}1")[1:]
    path = write(["Short prompts", *first, *between, *second])
    with pytest.raises(ValueError, match=r"2 tables, 1 \(Short prompts\).*--sheet"):
        read(path)
    check(read(path, sheet="2"))
    check(read(path, sheet="short prompts"))
    assert read(path, sheet="all").space.names == ["a", "b", "table"]


def test_only_one_table_has_the_response(write):
    runs, other = table("a,b,y", "{a},{b},{y}"), table("a,b,cost", "{a},{b},9{i}")
    check(read(write([*runs, "", *other])))
    check(read(write([*other, "", *runs])))
    check(read(write([*runs, "", "Costs", *other])))


def test_a_header_in_another_order_starts_another_table(write):
    path = write([*table("a,b,y", "{a},{b},{y}"), *table("y,b,a", "{y},{b},{a}")])
    with pytest.raises(ValueError, match=r"2 tables.*--sheet all"):
        read(path)
    check(read(path, sheet="all", blocks=["table"]), runs=8, blocks=["table"])


def test_headings_inside_a_table_explain_its_rows(write):
    rows = table("", "| {a} | {b} | {y} |")[1:]
    lines = ["| a | b | y |", "|---|---|---|", "| *Small* | | |", *rows, "| *Large* | | |", *rows]
    assert read(write(lines)).space.names == ["a", "b", "section"]


def test_short_rows(write):
    whole = table("a,b,seed,y,loss", "{a},{b},7,{y},0.{i}")
    schema = read(write([*whole, "1,1,99,0.5"]))
    check(schema)
    assert "may have shifted: row 6" in said(schema)
    check(read(write([*table("a,b,y,why", "{a},{b},{y}")[:-1], "1,1,13.5,redone"])))
    check(read(write(table("a,b,y,notes", "{a},{b},{y}"))))
    check(read(write([*table("|a|b|y|z|\n|-|-|-|-|", "|{a}|{b}|{y}|{i}|"), "|1|99|3|"])))
    with pytest.raises(ValueError, match="row 2: 4 cells under 5 names"):
        read(write(table("a,b,seed,y,loss", "{a},{b},{y},0.{i}")))


def test_a_file_without_a_header_is_refused(write):
    with pytest.raises(ValueError, match="row 1: these are numbers, so add a row of names"):
        read(write(table("", "{a},{b},{y}")[1:]), "10.5")
    check(read(write(table("0,1,2", "{a},{b},{y}")), "2"), "0", "1")


def test_quoted_cells_with_a_blank_after_each_comma_and_an_empty_row(write):
    header, *rows = table('"a", "b", "y"', '"{a}", "{b}", "{y}"')
    check(read(write([header, *rows[:2], '"", "", ""', *rows[2:]])))


def test_a_tab_after_each_row_beside_an_empty_cell(write):
    lines = table("a\tnote\tb\ty", lambda a, b, y, i, r: f"{a}\t{'x' * (i > 0)}\t{b}\t{y}\t")
    check(read(write(lines)))


@pytest.mark.parametrize("mark", ";\t|")
def test_runs_with_another_separator_are_refused(write, mark):
    lines = table("a,b,y", "{a},{b},{y}", 2)
    with pytest.raises(ValueError, match="row 9: its cells are separated by"):
        read(write([*lines[:-1], lines[-1].replace(",", mark)]))


def test_a_split_number_is_refused_where_a_comma_ends_every_line(write):
    with pytest.raises(ValueError, match="row 3: 4 cells under 3 names"):
        read(write(["a,y,", "p,980,", "q,1,250,"]))


def test_a_header_that_comes_again_in_another_case_is_the_same(write):
    first, second = table("a,b,y", "{a},{b},{y}"), table("A,B,Y", "{a},{b},{y}")
    check(read(write([*first, *second])), runs=8)
    for between in ("", "Second try"):
        path = write([*first, between, *second])
        with pytest.raises(ValueError, match="--sheet all"):
            read(path)
        check(read(path, sheet="all", blocks=["table"]), runs=8, blocks=["table"])


def test_sheets_whose_names_differ_in_case_are_stacked(write):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        FRAME.to_excel(writer, sheet_name="Old", index=False)
        FRAME.rename(columns=str.upper).to_excel(writer, sheet_name="New", index=False)
    schema = read(write(book.getvalue(), "runs.xlsx"), sheet="all")
    assert (schema.done.sum(), levels(schema)["table"]) == (8, ("#1 Old", "#2 New"))
    assert not said(schema)


def test_a_remark_with_commas_is_no_run(write):
    check(read(write([*table("a;b;y", "{a};{b};{y}"), "Measured on March 3, 2024, by night"])))
