"""The file of ``wwb run`` and ``wwb suggest`` says how it is to be read."""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest
from tests.lab.studies.running.programs import cells, document, rows, shell
from tests.lab.studies.tables import invoke, mains

from wwblab.studies import analyze
from wwblab.studies.reading.declaration import parse_declaration

RESULTS = Path("results.csv")
SCRIPT = "test {gcse} = -fgcse && echo $((30 + {n})) || echo $((40 + {n}))"
OPTIONS = ["--factor", "gcse=-fno-gcse,-fgcse", "n=8,4,1", "--minimize"]
EFFECTS = {"gcse": -10, "n": -7}
VERSION_2 = (
    "wwb=2&revision=1&factor=ld|-s|-Wl%2C-O1&ordered=k|1|5|15&maximize=speed&minimize=size"
    "&units=size|kB&block=seed&records=run|started|duration&invalid=ld|-s|k|1"
    "&inactive-unless=k|ld|-s&baseline=ld|-s|k|5&command=./bench|{ld}|--k={k}&goal=best&end"
)


def test_version_2_reads_whole():
    declared = parse_declaration(VERSION_2, "results.csv")
    assert str(declared) == VERSION_2.replace("wwb=2", "wwb=3")
    declared = declared.definition
    assert declared.space.factors[0].levels == ("-s", "-Wl,-O1")
    assert (declared.responses, declared.units) == ({"speed": False, "size": True}, {"size": "kB"})
    assert declared.template.line((1, 2)) == "./bench -Wl,-O1 --k=15"


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (VERSION_2.replace("wwb=2", "wwb=4"), "version 4.*upgrade"),
        (VERSION_2[:200], "cut short"),
        (VERSION_2.replace("|k|5&", "|k|6&"), "damaged .*not '6'"),
    ],
)
def test_a_declaration_that_cannot_be_trusted_is_refused(cell, message):
    with pytest.raises(ValueError, match=message):
        parse_declaration(cell, "results.csv")


def test_it_needs_no_flags_and_is_a_plain_table():
    invoke(*shell(SCRIPT, *OPTIONS, "--invalid", "n=4", "--baseline", "n=1", budget=2))
    done = invoke(*shell(SCRIPT, *OPTIONS[:-1]))
    assert ("lower is better" in done.stdout, "warning" in done.stderr) == (True, False)
    frame = pd.read_csv(RESULTS)
    assert (sorted(frame.score), frame.iloc[:, -1].tolist()) == ([31, 38, 41, 48], ["run"] * 4)
    for analysis in (analyze(RESULTS), analyze(frame[::-1])):
        assert (mains(analysis), analysis.minimize) == (EFFECTS, True)


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "quoting": 1}])
def test_it_goes_on_after_a_spreadsheet_has_sorted_and_saved_it(form):
    invoke(*shell(SCRIPT, *OPTIONS, budget=4))
    frame = pd.read_csv(RESULTS).sort_values("score").replace("^'", "", regex=True)
    text = frame.assign(started="1/2/26 9:00").to_csv(index=False, lineterminator="\r\n", **form)
    RESULTS.write_bytes(text.rstrip().encode("utf-8-sig"))
    done = invoke(*shell(SCRIPT))
    assert done.stderr.count(" -> ") == 2
    assert mains(analyze(RESULTS)) == EFFECTS


def test_a_resume_says_what_has_changed_and_the_file_remembers():
    invoke(*shell(SCRIPT, *OPTIONS))
    before = RESULTS.read_text()
    other = shell(SCRIPT + " # mended", *OPTIONS[:2], "n=8,4,1,0", "--response", "score:max")
    with pytest.raises(ValueError, match=r"another command.*--same-command"):
        invoke(*other)
    assert RESULTS.read_text() == before
    said = invoke(other[0], "--same-command", *other[1:]).stderr
    for change in ("levels of n were 8, 4, 1,", "is now maximised"):
        assert change in said
    assert RESULTS.read_text().startswith(before)
    assert "warning" not in invoke(*other).stderr
    assert (mains(analyze(RESULTS))["n"], analyze(RESULTS).minimize) == (-8, False)


def test_a_row_that_a_crash_cut_anywhere_is_run_again():
    invoke(*shell(SCRIPT, *OPTIONS))
    whole, scores = RESULTS.read_text(), cells()
    start = whole.rindex("\n", 0, -1) + 1
    in_score = whole.index(scores[-1], start) + 1
    for end in (start + 2, in_score, in_score + 9, len(whole) - 2):
        RESULTS.write_text(whole[:end])
        if end == in_score:
            assert analyze(RESULTS).runs == 5
        assert "cut short" in invoke(*shell(SCRIPT)).stderr
        assert cells() == scores


def test_the_last_row_of_a_hand_made_file_is_kept(write):
    write("a,score\n0,1\n1,25")
    assert document(*shell("false", "--factor", "a"))["main_effects"]["a"]["estimate"] == 24


@pytest.mark.parametrize(
    ("old", "new", "warned"), [("900.0 ms", "1200.0 ms", False), ("0.9", "1.2", True)]
)
def test_a_file_of_format_1_keeps_its_unit(write, old, new, warned):
    write(f"a,score\n0,{old}\n")
    done = invoke(*shell("echo score: 1.2 s # {a}", "--factor", "a"))
    assert (cells(), "have no unit" in done.stderr) == ([old, new], warned)


def test_a_file_cannot_name_a_plug_in():
    invoke(*shell(SCRIPT, *OPTIONS, budget=2))
    RESULTS.write_text(RESULTS.read_text().replace("&end", "&method=os:getcwd&end"))
    with pytest.raises(ValueError, match="cannot make wwbcore import"):
        invoke("suggest", RESULTS)


def test_a_plan_is_orthogonal_starts_with_its_baseline_and_can_be_run():
    factors = [word for name in "abc" for word in ("--factor", f"{name}=1,2,3")]
    options = ["--response", "y", "--count", "9", "--baseline", "a=2,c=3", "--repeats", "2"]
    RESULTS.write_text(invoke("suggest", RESULTS, *factors, *options).stdout)
    plan = pd.read_csv(RESULTS)
    assert (plan.iloc[0, :3].tolist(), plan.seed.tolist()) == ([2, 1, 3], [0, 1] * 9)
    assert all(set(plan.value_counts([*pair])) == {2} for pair in combinations("abc", 2))
    invoke(*shell("echo $(({a} + {b} * {c}))", budget=9))
    made = pd.read_csv(RESULTS)[18:]
    assert sorted(made.iloc[:, :4].to_numpy().tolist()) == sorted(
        plan.iloc[:, :4].to_numpy().tolist()
    )


def test_suggested_rows_never_join_the_last_one(write):
    known = "a,b,y\n0,0,1\n0,1,2\n1,0,3"
    printed = invoke("suggest", write(known), "--response", "y").stdout
    assert (known + printed).splitlines()[3:] == ["1,0,3", "a,b,y", "1,1,"]


def test_suggest_appends_to_its_own_file_without_flags_or_a_second_header():
    options = ["--factor", "t=hot,mild,cold", "--response", "y", "--minimize", "--count", "2"]
    RESULTS.write_text(invoke("suggest", RESULTS, *options).stdout.replace(",\n", ",1\n").rstrip())
    with RESULTS.open("ab") as file:
        subprocess.run(
            [sys.executable, "-m", "wwblab.cli", "suggest", RESULTS], stdout=file, check=True
        )
    assert sorted(row["t"] for row in rows()) == ["cold", "hot", "mild"]
    assert cells("y") == ["1", "1", ""]


def test_a_plan_with_an_empty_row_before_more_suggestions_is_one_study():
    options = ["--factor", "a=1,2,3", "b", "--response", "y", "--count", "3"]
    RESULTS.write_text(invoke("suggest", RESULTS, *options).stdout + "\n")
    RESULTS.write_text(RESULTS.read_text() + invoke("suggest", RESULTS, "--count", 3).stdout)
    invoke(*shell("echo {a}{b}", budget=6))
    assert mains(analyze(RESULTS)) == {"a": 20, "b": 1}


def test_a_row_whose_level_is_gone_keeps_its_number():
    invoke(*shell("echo {a}", "--factor", "a=1,2,3"))
    invoke(*shell("echo {a}", "--factor", f"a={cells('a')[0]},4,5"))
    assert cells("run") == [*"12345"]


def test_rows_that_are_suggested_for_a_new_factor_come_under_the_file_s_new_header():
    invoke(*shell("echo {a}", "--factor", "a=1,2"))
    printed = invoke("suggest", RESULTS, "--factor", "c=x,y", "--was", "c=x").stdout
    assert printed.splitlines()[0] == RESULTS.read_text().splitlines()[0]
