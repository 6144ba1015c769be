"""Markdown, and the tables that programs draw."""

import io

import pytest
from tests.lab.studies.reading.formats.saved import FRAME
from tests.lab.studies.reading.schemas import CELLS, TICK, check, read, table, value


@pytest.mark.parametrize(
    "style",
    [
        "github",
        "pipe",
        "orgtbl",
        "psql",
        "grid",
        "fancy_grid",
        "rounded_outline",
        "heavy_outline",
        "double_grid",
        "presto",
        "pretty",
        "simple",
        "plain",
        "rst",
        "tsv",
        "latex",
        "latex_booktabs",
        "latex_longtable",
        "jira",
    ],
)
def test_tables_as_tabulate_draws_them(write, style):
    tabulate = pytest.importorskip("tabulate").tabulate
    check(read(write(tabulate(FRAME, "keys", style, showindex=False))))


@pytest.mark.parametrize("box", ["HEAVY_HEAD", "SIMPLE", "MINIMAL", "ASCII", "DOUBLE_EDGE"])
def test_tables_as_rich_draws_them(write, box):
    import rich.box
    from rich.console import Console
    from rich.table import Table

    drawn = Table("a", "b", "y", title="Runs", box=getattr(rich.box, box))
    for a, b in CELLS:
        drawn.add_row(str(a), f"[red]{b}[/]", str(value(a, b)))
    Console(file=(out := io.StringIO()), force_terminal=True).print(drawn)
    check(read(write(out.getvalue())))


def test_tables_as_polars_and_duckdb_print_them(write):
    check(read(write(str(pytest.importorskip("polars").from_pandas(FRAME)))))
    frame = FRAME  # noqa: F841  (DuckDB finds it by its name.)
    check(read(write(str(pytest.importorskip("duckdb").sql("select * from frame")))))


@pytest.mark.parametrize(
    ("off", "on"),
    [
        *[(":x:", ":white_check_mark:"), ("$\\times$", "$\\checkmark$"), ("", "&#10003;")],
        *[("-", TICK), ("\u274c", "\u2714\ufe0f"), ("`off`", "<b>on</b>"), ("_no_", "__yes__")],
        *[("\xd7", "\u221a"), ("*low*", "***high***"), ("[v9](a.md)", "[v10](b.md)"), ("x", TICK)],
    ],
)
def test_markdown(write, off, on):
    def row(a, b, y, i, r):
        return f"| {(off, on)[a]} | {(off, on)[b]} | {f'**{y}**' if i == 2 else y} |"

    other = ["| Flag | Means |", "|---|---|", "| -v | y |", "", "Our y, by a | b:", ""]
    lines = ["# Title", *other, *table("| **a** | `b` | y &uarr; |\n|:-:|:-:|--:|", row)]
    check(read(write([*lines, "", "More text, with 3 words."], "README.md")))


@pytest.mark.parametrize("header", ["| a | b | y |", "| a | b | y"])
def test_a_markdown_row_may_omit_its_last_bar(write, header):
    check(read(write(table(header + "\n|---|---|---|", "| {a} | {b} | {y}"))))


def test_a_superscript_with_a_word_is_part_of_a_name(write):
    header = "| a | b | Speed<br><sup>CPU<br>(ms)</sup> | Speed<br><sup>GPU (ms)</sup> |"
    _, *rows = table("", "| {a} | {b} | {y}<sup>+0.25</sup> | 0.{i}7 |")
    lines = [header, "|---|---|---|---|", *rows, "| 1 | 1 | \u2026 | \u2026 |"]
    check(read(write(lines), "Speed CPU"))
