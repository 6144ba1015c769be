import bz2
import gzip
import io
import json
import lzma
import pickle
import struct
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from tests.lab.studies.reading.schemas import CELLS, CROSS, TICK, check, read, said, table, value

from wwblab.cli._errors import explain
from wwblab.studies import analyze
from wwblab.studies.reading.formats import sheet

FRAME = pd.DataFrame([(a, b, value(a, b)) for a, b in CELLS], columns=["a", "b", "y"])
CSV = FRAME.to_csv(index=False)


def zipped(content, names=("runs.csv",)):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]
PACKERS.append(lambda content: pa.compress(content, "zstd", asbytes=True))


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


@pytest.mark.parametrize("last", ['{"a": 1, "b', '{"a": 1, "y": 2,}'])
def test_a_last_line_that_is_cut_or_wrong_is_refused(write, last):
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


def test_parquet_keeps_an_index_and_lists(write):
    frame = FRAME.assign(y=[[y - 1, y + 1] for y in FRAME.y], b=["u", "v"] * 2).set_index("a")
    check(read(write(frame.to_parquet(), "runs.pq")), runs=8)


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files_are_read_up_to_the_limit(write, monkeypatch, pack):
    for content in (CSV.encode(), FRAME.to_json().encode(), FRAME.to_parquet()):
        check(read(write(pack(content), "runs.packed")))
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(write(pack(CSV.encode() * 9)[:-12]))
    monkeypatch.setattr(sheet, "MAX_FILE_BYTES", 2**19)
    with pytest.raises(ValueError, match=r"above the limit of 0\.5 MiB"):
        read(write(pack(CSV.encode() + b"\n" * 2**20)))


def test_an_archive_of_several_files(write):
    path = write(zipped(CSV, ["one.csv", "two.csv"]), "runs.zip")
    with pytest.raises(ValueError, match=r"one\.csv, two\.csv; pass one as --sheet"):
        read(path)
    check(read(path, sheet="two.csv"))


@pytest.mark.parametrize(
    "content",
    [
        '{"a":' * 3_000 + "1" + "}" * 3_000,
        "[" + '{"a":' * 30 + "1" + "}" * 30 + "]",
        json.dumps([{f"k{i}": 1, "y": 2} for i in range(3_000)]),
        pd.DataFrame({"y": [0] * (sheet.MAX_ROWS + 1)}).to_parquet(),
    ],
    ids=["recursion", "depth", "columns", "rows"],
)
def test_limits_of_records(write, content):
    with pytest.raises(ValueError, match="above the limit"):
        read(write(content))


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(FRAME),
        gzip.compress(pickle.dumps(FRAME)),
        b"SQLite format 3\x00\xff",
        FRAME.to_html(),
        "<?xml version='1.0'?>\n<runs><run a='1' y='2'/></runs>",
        table("runs:", "- a: {a}\n  b: {b}\n  y: {y}"),
        table("", "[[run]]\na = {a}\ny = {y}"),
        table("goos: linux", "BenchmarkSum/a={a}-8  1000  {y} ns/op"),
        table("", "a={a} b={b} y={y}"),
    ],
    ids=["pickle", "packed", "SQLite", "HTML", "XML", "YAML", "TOML", "Go", "log"],
)
def test_another_format_is_refused_with_those_that_are_read(write, content):
    with pytest.raises(ValueError, match="Parquet are read, and no other format"):
        read(write(content))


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


LATEX = r"""
\begin{table}[t] \centering \caption{Ablation of \emph{a} and b.} % y & not \\ this
\resizebox{\linewidth}{!}{\begin{tabular}{@{}l|cc>{\bfseries}c p{2cm}@{}}
\toprule
\multirow{2}{*}{\#} & \multicolumn{2}{c}{Parts} & \multicolumn{2}{c}{Results} \\
\cmidrule(lr){2-3} \cmidrule(l){4-5}
 & \textbf{a} & \makecell{b \\ ~} & y (\%) $\uparrow$ & Loss \\ \midrule
(a) & \xmark & $10^{-3}$ & $10.5_{\pm 0.2}$ & 0.31 \\
(b) & \xmark & $3\times10^{-2}$ & 9.5$^\dagger$ & 0.35 \\[2pt] \hline
\rowcolor{gray!10} (c)~\cite{x} & \ding{51} & $10^{-3}$ &
   \textbf{14.5}{\scriptsize\textcolor{green}{(+4.0)}} & 0.21 \\
(d) & \cmark & $3\times10^{-2}$ & \underline{13.5} $\pm$ 0.1 & 0.25 \\
\bottomrule
\end{tabular}}
\end{table}
"""


def test_latex_rows_may_share_a_line(write):
    body = r" \\ ".join(table("a & b & y", "{a} & {b} & {y}"))
    check(read(write(rf"\begin{{tabular}}{{ccc}} {body} \\ \end{{tabular}}", "paper.tex")))


@pytest.mark.parametrize(
    ("last", "runs"),
    [("mean,83.0", 4), ("median,80.5", 4), ("Mean,81.3", 3), ("Average,81", 3), ("sum,243.8", 3)],
)
def test_a_last_row_is_a_summary_only_if_its_value_is_one(write, last, runs):
    assert read(write(["pooling,y", "cls,81.2", "max,80.1", "last,82.5", last])).done.sum() == runs


def test_latex(write):
    check(read(write(LATEX, "paper.tex")))
    check(read(write(table(r"a & b & y \\ \hline", r"{a} & {b} & {y} \\"), "rows.tex")))
    with pytest.raises(ValueError, match=r"2 tables, 1 \(Ablation of a and b\.\)"):
        read(write(LATEX * 2))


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


@pytest.mark.usefixtures("without_model")
def test_a_files_text_sends_no_escapes(write):
    escape = "\x1b]0;title\x07\x9b2J"
    printed = str(analyze(write(table(f"a{escape},b,y", f"{{a}}{escape},{{b}},{{y}}")), "y"))
    with pytest.raises(ValueError, match="holds the files") as caught:
        read(write(zipped(CSV, [escape, "b"])))
    assert not set(printed + explain(caught.value)) & set("\x1b\x07\x9b")


def workbook(frame):
    frame.to_excel(saved := io.BytesIO(), index=False)
    return saved.getvalue()


def test_formulas_that_were_never_calculated(write):
    with pytest.raises(ValueError, match="row 3: formulas were never calculated"):
        read(write(workbook(FRAME.assign(y=[1, "=1+1", 3, 4])), "runs.xlsx"))


@pytest.mark.parametrize("save", [workbook, pd.DataFrame.to_parquet])
def test_date_cells_are_blocks(write, save):
    days = [FRAME.assign(date=pd.Timestamp(2026, 3, day)) for day in (1, 2, 3)]
    check(read(write(save(pd.concat(days, ignore_index=True)))), runs=12, blocks=["date"])


@pytest.mark.parametrize("orient", ["split", "columns", "index", "table"])
def test_json_keeps_an_index_of_names(write, orient):
    named = pd.DataFrame({"y": [1.5, 2.5, 4], "z": [3, 3, 7]}, index=["ash", "elm", "oak"])
    [factor] = read(write(named.to_json(orient=orient))).space.factors
    assert factor.levels == ("ash", "elm", "oak")


def test_the_types_of_parquet(write, tmp_path):
    frame = FRAME.assign(
        a=pd.Categorical.from_codes(FRAME.a, ["zinc", "iron"], ordered=True),
        b=pd.array([0.1, 0.2] * 2, "Float32"),
    )
    check(schema := read(write(frame.to_parquet())))
    assert [f.levels for f in schema.space.factors] == [("zinc", "iron"), ("0.1", "0.2")]
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["a"])
    check(read(tmp_path / "parts"))


SAVED = {"runs.xlsx": workbook(FRAME), "runs.parquet": FRAME.to_parquet()}
SAVED |= {f"runs.{i}": pack(CSV.encode()) for i, pack in enumerate(PACKERS)}


@pytest.mark.parametrize("name", SAVED)
def test_a_damaged_file_is_read_or_named(write, name):
    content, refused = SAVED[name], 0
    for place in range(8, len(content), len(content) // 25):
        for damaged in (content[:place], content[:place] + b"\xff" + content[place + 1 :]):
            try:
                read(write(damaged, name))
            except ValueError as error:
                refused += 1
                assert name in str(error)  # noqa: PT017
    assert refused > 20


def test_the_checksums_of_parquet_are_verified(write):
    content = FRAME.to_parquet(compression=None, write_page_checksum=True)
    damaged = content.replace(struct.pack("<d", 13.5), struct.pack("<d", 99))
    with pytest.raises(ValueError, match=r"not a readable Parquet.*checksum"):
        read(write(damaged))


def test_a_cut_zst_file_leaks_no_memory(write):
    path, before = write(PACKERS[-1](CSV.encode() * 99)[:-5]), pa.total_allocated_bytes()
    for _ in range(20):
        with pytest.raises(ValueError, match="cannot be unpacked"):
            read(path)
    assert pa.total_allocated_bytes() - before < 2**20


def test_a_long_cell_is_within_the_limit_of_a_line(write):
    check(read(write(table("a,b,y,notes", "{a},{b},{y}," + "x" * 200_000))))


def test_a_header_past_a_limit_is_refused_with_that_limit(write):
    with pytest.raises(ValueError, match="2,000 columns"):
        read(write([",".join(f"c{i}" for i in range(2_001)) + ",y", "1," * 2_001 + "2"]))
    check(read(write("title\n" * 199 + CSV)))
    with pytest.raises(ValueError, match="in its first 200 rows"):
        read(write("title\n" * 200 + CSV))


def test_a_superscript_with_a_word_is_part_of_a_name(write):
    header = "| a | b | Speed<br><sup>CPU<br>(ms)</sup> | Speed<br><sup>GPU (ms)</sup> |"
    _, *rows = table("", "| {a} | {b} | {y}<sup>+0.25</sup> | 0.{i}7 |")
    lines = [header, "|---|---|---|---|", *rows, "| 1 | 1 | \u2026 | \u2026 |"]
    check(read(write(lines), "Speed CPU"))


def test_a_file_without_a_header_is_refused(write):
    with pytest.raises(ValueError, match="row 1: these are numbers, so add a row of names"):
        read(write(table("", "{a},{b},{y}")[1:]), "10.5")
    check(read(write(table("0,1,2", "{a},{b},{y}")), "2"), "0", "1")
