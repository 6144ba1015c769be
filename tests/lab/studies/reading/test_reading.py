import datetime
import io
from contextlib import suppress

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.lab.studies.tables import CORNERS, EFFECTS, lines, mains, response, with_column

from wwblab.studies import analyze
from wwblab.studies.reading.formats import sheet, text

pytestmark = pytest.mark.usefixtures("without_model")

CLEAN = "\n".join(lines()) + "\n"
HEADER, *ROWS = lines()
MINUS = "\N{MINUS SIGN}"


@pytest.mark.parametrize(
    ("off", "on"),
    [
        *[("0", "1"), ("-1", "+1"), ("-", "+"), ("no", "yes"), ("FALSE", "TRUE"), ("n", "y")],
        *[("9", "10"), ("-20", "-5"), ("1e-3", "0.01"), ("(1)", "1"), ("off", "on"), ("A", "a")],
        *[("9:00", "14:00"), ("11:30 am", "1:15 PM"), ("5 Jan 2024", "3 Feb 2024")],
        *[("gcc-9", "gcc-12"), ("py3.9", "py3.10"), ("0.25 mM", "0.5 mM"), ("None", "robust")],
        *[("30 min", "2 h"), ("36 hours", "2 days"), ("1e-4 M", "1e-3 M"), (".25 mM", ".5 mM")],
        *[("(-)", "(+)"), ("(-1)", "(+1)"), ("- 1", "+ 1"), ("K", "Na"), ("12 pm", "1 pm")],
        *[("apple", "Banana"), ("mean", "median"), ("\N{BALLOT X}", "\N{CHECK MARK}")],
        *[("\u2716\ufe0f", "\u2714\ufe0f"), ("", "\N{CHECK MARK}"), ("", "x")],
    ],
)
def test_which_level_is_on(write, off, on):
    header, *rows = lines(off, on)
    analysis = analyze(write([header, *reversed(rows)]), "y")
    assert analysis.levels == dict.fromkeys("ABC", (off, on))
    assert mains(analysis) == EFFECTS


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , ").replace("y", "Y"),
        CLEAN.replace("\n", ",,\n\n") + ",,,,,\n",
        CLEAN.replace("5\n", "5 ms\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Yield trial\nResponse,y\n\nFactors,,,y\n" + CLEAN,
        "The response y is the mean of three weighings\n" + CLEAN.replace(",", "  "),
        "# " + CLEAN.replace(",", " "),
        "```csv\n" + CLEAN + "```\n",
        CLEAN + "Total,,,194\n",
        CLEAN + "\nSum +,117,92,\nSum -,77,102,\nEffect,10,-2.5,\n",
        CLEAN + "Source: Box, Hunter and Hunter\n",
        ["id," + HEADER, "#9,1,1,1,500", *(f"{i},{row}" for i, row in enumerate(ROWS)), "#end"],
        lines("#4", "#10"),
        [HEADER, "(V),(s),(K),(mg)", *ROWS],
        [HEADER, "-,-,-,-", *ROWS],
        [HEADER, *ROWS[:4], HEADER, *ROWS[4:]],
        [HEADER, "0.0, 0 ,\N{FULLWIDTH DIGIT ZERO},2.025e1", *ROWS[1:]],
        [f"|{line.replace(',', '|')}|" for line in (HEADER, "--,--,--,--", *ROWS)],
        CLEAN.replace("5\n", "5 \N{PLUS-MINUS SIGN} 0.3\n"),
        CLEAN.replace("32.75", "**32.75** (+12.5)"),
        ['"A" "B" "C" "y"', *(f'"{i}" {row.replace(",", " ")}' for i, row in enumerate(ROWS, 1))],
        [line.replace(",", "\t") for line in (HEADER, *(f"{i},{r}" for i, r in enumerate(ROWS)))],
        ['"A","B","C","y"', *(f'"{i}",{row}' for i, row in enumerate(ROWS))],
        ['"A" "B" "C" "y"', *(f'"t{i}" {row.replace(",", " ")}' for i, row in enumerate(ROWS))],
        [
            line.replace(",", " ")
            for line in ("#," + HEADER, *(f"{i},{r}" for i, r in enumerate(ROWS)))
        ],
        pd.read_csv(io.StringIO(CLEAN)).to_string(),
        lines(MINUS + "1", "1"),
        lines(MINUS, "+"),
        [line.replace("no", "NO", i % 2) for i, line in enumerate(lines("no", "yes"))],
    ],
    ids=lambda content: ascii(content)[:30],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, content):
    analysis = analyze(write(content), "y", minimize=False)
    assert (mains(analysis), analysis.runs, analysis.best_measured.value) == (EFFECTS, 8, 32.75)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows under its header"),
        (CLEAN.replace("y", "yield"), "it has 'A', 'B', 'C', 'yield'.*--response"),
        (CLEAN.replace("B", "A"), "columns 1 and 2 are both 'A'"),
        (CLEAN.replace("20.25", "<0.5"), "row 2: y is '<0.5'"),
        (CLEAN.replace("20.25", "1e200"), "row 2: y is '1e200', which is beyond"),
        (CLEAN.replace("20.25", "20,25"), "row 2: 5 cells under 4 names"),
        (CLEAN.replace("20.25", '"20,25"'), "mixes decimal marks"),
        (CLEAN.replace("20.25", '"20.25'), "row 2: a quote is left open"),
        (CLEAN.replace("0,0,0", "O,0,0"), "A is '1' or '0', but 'O' in row 2.*--factors"),
        (CLEAN.replace("0,0,0", "0,0").replace(",", " "), "row 2: 3 cells under 4 names"),
        ("run A y\n1 0 5 9\n2 1 6 9\n3 1 7 9\n", "row 2: 4 cells under 3 names"),
        ("A,y\n0,900 ms\n1,1.2 MB\n", "one unit"),
        ('A,y\n0,"1,200"\n1,990\n', "'1,200' may hold decimals or thousands.*--decimal"),
        ("A;y\n0;1.200\n1;990\n", "'1.200' may hold decimals or thousands"),
        (lines("05/01/2024", "03/02/2024"), "may be the later date.*--factor A="),
        ("genotype,y\nab,1\naB,2\nAb,3\nAb,3\nAc,4\n", "position 2 has a third letter"),
        (CLEAN.replace("A", "\xc4").encode("cp1252"), "not UTF-8 text.*--encoding"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        analyze(write(content), "y")


def test_options_settle_what_is_unclear(write):
    path = write('\xc4,y\n0,"1,200"\n1,990\n'.encode("utf-16"))
    assert mains(analyze(path, "y", encoding="utf-16", decimal=".")) == {"\xc4": -210}
    assert mains(analyze(path, "y", encoding="utf-16", decimal=",")) == {"\xc4": 988.8}


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (range(8), "8 values"),
        ([7] * 8, "always 7"),
        (["x", *[""] * 7], "2 values: blank, x"),
        ([1, 2, 3, 1, 2, 3, 1, 2], "3 values"),
        (["redo", "", "", "ok", "", "", "", ""], "follows from the other columns"),
        (["2024-01-01", "2024-01-02", "2024-02-01", "2024-02-02"] * 2, "4 values"),
        ([10, 15, 20, 25] * 2, "4 values"),
        (["10%", "15%", "20%", "25%"] * 2, "4 values"),
        (["Jan", "Jun", "Jul", "Jun"] * 2, "3 values"),
        ([0, 1, 0, 1, 0, 1, 0, 2], "3 values"),
        ([0, 1, 10, 11, 100, 101, 110, 111], "lost their leading zeros"),
        (["".join(map(str, bits)) for bits in CORNERS], "repeat the other factor columns"),
    ],
)
def test_other_columns_are_listed_and_harmless(write, cells, reason):
    analysis = analyze(write(with_column("other", cells)), "y")
    assert mains(analysis) == EFFECTS
    assert reason in analysis.left_out["other"]


@pytest.mark.parametrize("cell", ["", "NA", "failed", "#DIV/0!", "nan"])
def test_a_run_without_a_value_is_reported_and_never_a_zero(write, cell):
    header, *rows = with_column("status", ["ok"] * 8)
    analysis = analyze(write([header, *rows, f"1,1,1,{cell},crashed"]), "y")
    assert (mains(analysis), list(analysis.left_out)) == (EFFECTS, ["status"])
    assert "row 10" in analysis.notes[0]


def test_a_run_without_a_level_is_reported(write):
    analysis = analyze(write(CLEAN + "1,,1,99\n"), "y")
    assert (mains(analysis), analysis.notes) == (
        EFFECTS,
        ["Skipped for want of a level of B: row 10."],
    )


def test_centre_points_stay_out_of_the_effects(write):
    header, *rows = with_column("CenterPt", [1] * 8)
    analysis = analyze(write([header, *rows, "0.5,0.5,1,90,0", "0.5,0.5,0,92,0"]), "y")
    assert (mains(analysis), list(analysis.left_out)) == (EFFECTS, ["CenterPt"])
    assert analysis.centre_points == {"runs": 2, "mean": 91, "corner_mean": 24.25}
    assert "rows 10, 11 (A, B at a middle value)" in analysis.notes[0]


def test_a_number_with_mask_in_its_name_is_no_mask(write):
    analysis = analyze(write(with_column("mask_rate", ["0.10", "0.15", "0.20", "0.25"] * 2)), "y")
    assert mains(analysis) == EFFECTS


def test_a_quote_that_only_a_wrong_separator_trips_over(write):
    header, *rows = with_column("note", [letter * 20000 for letter in "abcdefgh"])
    analysis = analyze(write([header, '0,0,0,20.25,"again "', *rows]), "y")
    assert (mains(analysis), analysis.runs) == (EFFECTS, 9)


def test_given_levels_pick_two_of_many(write):
    path = write(CLEAN + "5,0,0,70\n9,0,0,80\n")
    assert analyze(path, "y", ["A", "B", "C"]).levels["A"] == ("0", "1", "5", "9")
    assert mains(analyze(path, "y", levels={"A": (0, 1)})) == EFFECTS


def test_ticks_and_blanks_are_levels_once_named(write):
    assert mains(analyze(write(lines("", "used")), "y", ["A", "B", "C"])) == EFFECTS


def test_a_classic_ablation_keeps_its_measured_differences(write):
    analysis = analyze(
        write("A,B,C,D,y\nx,x,x,x,80\n,x,x,x,78\nx,,x,x,81\nx,x,,x,75\nx,x,x,,80\n"), "y"
    )
    assert mains(analysis) == {"A": 2, "B": -1, "C": 5, "D": 0}


@pytest.mark.parametrize(
    "spelling", ["{}{}{}", "K{}{}T{}", "{} {} {}", "{}-{}-{}", '"[{}, {}, {}]"']
)
def test_each_varying_position_of_a_mask_is_a_factor(write, spelling):
    rows = [f"{spelling.format(*bits)},{response(*bits)}" for bits in CORNERS]
    analysis = analyze(write(["variant,y", *rows]), "y")
    positions = (2, 3, 5) if spelling[0] == "K" else (1, 2, 3)
    assert analysis.factors == [f"variant[{position}]" for position in positions]
    assert list(mains(analysis).values()) == list(EFFECTS.values())


def test_a_response_of_two_words_is_no_factor(write):
    analysis = analyze(write("A,B,ok\n0,0,fail\n0,1,fail\n1,0,fail\n1,1,pass\n"), "ok")
    assert mains(analysis) == {"A": 0.5, "B": 0.5}


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "results.XLSX"
    book.active.append(["About this trial"])
    page = book.create_sheet("Runs")
    for row in (["Trial 4"], [], [None, "at", "code", "y"]):
        page.append(row)
    for a, b, c in CORNERS:
        page.append([None, datetime.time(9 + 5 * a), 10 * b + c, response(a, b, c)])
        page.cell(page.max_row, 3).number_format = "00"
    book.save(path)
    assert mains(analyze(path, "y")) == {"at": 10, "code[1]": -2.5, "code[2]": 2.5}
    book.copy_worksheet(page)
    book.save(path)
    with pytest.raises(ValueError, match=r"1 \(Runs\), 2 \(Runs Copy\), pass --sheet"):
        analyze(path, "y")
    assert analyze(path, "y", sheet="Runs Copy").runs == 8
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="not a readable xlsx"):
        analyze(path, "y")


def test_durations_in_a_workbook_go_by_length(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["soak", "B", "C", "y"])
    for a, b, c in CORNERS:
        book.active.append([datetime.timedelta(hours=12.5 + 24 * a), b, c, response(a, b, c)])
    book.save(tmp_path / "results.xlsx")
    found = analyze(tmp_path / "results.xlsx", "y")
    assert found.as_dict()["levels"]["soak"] == ["12:30:00", "36:30:00"]
    assert mains(found)["soak"] == 10


def test_a_data_frame(write):
    frame = pd.read_csv(write(CLEAN + "1,,1,99\n")).astype({"A": bool, "C": "category"})
    assert mains(analyze(frame, "y")) == EFFECTS
    assert mains(analyze(frame.set_index(["A", "B"]), "y")) == EFFECTS
    masks = pd.DataFrame([(100 * a + 10 * b + c, response(a, b, c)) for a, b, c in CORNERS])
    padded = analyze(masks.set_axis(["mask", "y"], axis=1), "y")
    assert list(mains(padded).values()) == list(EFFECTS.values())
    by_mask = pd.Series({"{}{}{}".format(*bits): response(*bits) for bits in CORNERS}).to_frame()
    assert list(mains(analyze(by_mask, 0)).values()) == list(EFFECTS.values())


@pytest.mark.parametrize(
    "limit", ["MAX_FILE_BYTES", "MAX_LINE", "MAX_ROWS", "MAX_CELLS", "MAX_COLUMNS"]
)
def test_limits(write, monkeypatch, limit):
    monkeypatch.setattr(text if limit == "MAX_LINE" else sheet, limit, 3)
    with pytest.raises(ValueError, match="above the limit"):
        analyze(write(CLEAN), "y")


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text('01,;.\n\t "-y#\x00\xe9', max_size=6))
def test_a_damaged_file_is_read_or_refused(write, start, length, insert):
    with suppress(ValueError):
        analysis = analyze(write(CLEAN[:start] + insert + CLEAN[start + length :]), "y")
        assert all(e.low <= e.estimate <= e.high for e in analysis.main_effects.values())


@pytest.mark.parametrize(
    ("off", "on", "warned"),
    [
        ("5 oz", "2 lb", True),
        ("512MB", "2GB", False),
        ("30 min", "2 h", False),
        ("0", "5 mM", False),
    ],
)
def test_amounts_in_two_units_come_with_a_warning(write, off, on, warned):
    notes = analyze(write(lines(off, on)), "y").notes
    assert any(f"--factor 'A={off},{on}'" in note for note in notes) == bool(notes) == warned


@pytest.mark.parametrize(("off", "middle", "on"), [("0", "3", "10"), ("10%", "15%", "20%")])
def test_centre_points_off_centre_or_with_a_unit(write, off, middle, on):
    analysis = analyze(write([*lines(off, on), *[f"{middle},{middle},{middle},90"] * 3]), "y")
    assert (mains(analysis), analysis.centre_points["runs"]) == (EFFECTS, 3)


def test_a_stray_number_does_not_turn_a_level_into_centre_points(write):
    analysis = analyze(write(CLEAN + "2,1,1,30\n"), "y")
    assert (analysis.levels["A"], analysis.centre_points) == (("0", "1", "2"), None)
    assert "but '2' in row 10" in analysis.notes[0]


@pytest.mark.parametrize("off", ["", "NA"])
def test_an_option_that_is_none_or_a_number(write, off):
    path = write([HEADER, *(f"{(off, 5)[int(row[0])]}{row[1:]}" for row in ROWS)])
    assert mains(analyze(path, "y")) == EFFECTS
    assert mains(analyze(path, "y", levels={"A": (off, "5")})) == EFFECTS


def test_a_factor_whose_name_starts_like_a_counter(write):
    printed = pd.read_csv(io.StringIO(CLEAN)).rename(columns={"A": "exposure"}).to_string()
    assert mains(analyze(write(printed), "y"))["exposure"] == 10


def test_a_run_marked_as_crashed_is_not_counted_whatever_its_value(write):
    rows = [*with_column("State", ["finished"] * 8), "1,1,1,0,crashed", "1,1,0,3,running"]
    analysis = analyze(write(rows), "y")
    assert (mains(analysis), list(analysis.left_out)) == (EFFECTS, ["State"])
    assert analysis.notes == [
        "No value: row 11.",
        "Did not finish (State crashed): row 10.",
    ]
    assert analyze(write(with_column("status", ["pass", "fail"] * 4)), "y").runs == 8


def test_once_a_factorial_tells_the_rows_apart_a_further_flag_is_an_outcome(write):
    analysis = analyze(write(with_column("checked", ["fine"] * 7 + ["redo"])), "y")
    assert (mains(analysis), list(analysis.left_out)) == (EFFECTS, ["checked"])
