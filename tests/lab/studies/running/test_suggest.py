import csv
import io

import pytest
from tests.lab.studies.tables import CORNERS, EFFECTS, document, invoke, lines, mains, response

from wwblab.studies import Study, analyze


def suggest(path, count, *options):
    return invoke("suggest", path, "--response", "y", "--count", count, *options).stdout


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_rows_come_in_the_layout_of_the_file_and_read_back(write, separator):
    whole = lines("slow", "turbo", separator)
    path = write(whole[:6])
    printed = suggest(path, 5)
    header, *rows = printed.splitlines()
    assert header == whole[0]
    expected = {line.rpartition(separator)[0]: line for line in whole[6:]}
    assert sorted(row.rpartition(separator)[0] for row in rows) == sorted(expected)
    path = write("\n".join(whole[:6]) + "\n" + printed)
    assert suggest(path, 5) == header + "\n"
    filled = [expected[row.rpartition(separator)[0]] for row in rows]
    assert analyze(write([*whole[:6], header, filled[0], *rows[1:]]), "y").runs == 6
    assert mains(analyze(write([*whole[:6], header, *filled]), "y")) == EFFECTS


def test_one_flag_takes_several_factors_once_the_file_is_named(tmp_path):
    path = tmp_path / "plan.csv"
    plan = suggest(path, 4, "--factor", "a", "b=x,z")
    assert plan.startswith("a,b,")
    last = ["--response", "y", "--count", 4, "--factor", "a", "--factor", "b=x,z", path]
    assert invoke("suggest", *last).stdout == plan


def test_a_plan_from_nothing_filled_in_part_by_part(write, tmp_path):
    header, *rows = suggest(tmp_path / "new.csv", 3, "--factors", "A,B,C").splitlines()
    done = [row + str(response(*map(int, row.split(",")[:3]))) for row in rows]
    more = suggest(write([header, done[0], *rows[1:]]), 8, "--factors", "A,B,C").splitlines()[1:]
    assert sorted(rows + more) == ["{},{},{},suggest,".format(*bits) for bits in CORNERS]


def test_suggested_rows_join_a_file_of_ticks_and_blanks(write):
    known = "A,B,y\n,,1\nx,x,4\n,x,2\n"
    filled = known + suggest(write(known), 1).replace(",\n", ",3\n")
    assert mains(analyze(write(filled), "y")) == {"A": 2, "B": 1}


def test_runs_that_are_ticked_off_make_no_factor(write):
    assert suggest(write("A,B,made,y\n0,0,x,1\n0,1,x,2\n1,0,,\n"), 8) == "A,B,made,y\n1,1,,\n"


def test_a_factor_without_levels_keeps_those_of_the_file(write):
    options = ["--response", "y", "--factor", "A", "--factor", "B=1,-1"]
    found = document("analyze", write(lines("-1", "1")), *options)
    assert found["levels"] == {"A": ["-1", "1"], "B": ["1", "-1"]}


def test_genotypes_and_constant_columns_are_spelled_out(write):
    path = write("n,lab,genotype,y\n1,X,aKT,1\n2,X,gKT,2\n3,X,aKM,4\n")
    assert suggest(path, 1) == "n,lab,genotype,y\n,X,gKM,\n"
    assert suggest(write("mask,y\n01,1\n10,2\n11,4\n"), 1) == "mask,y\n00,\n"


def test_a_column_that_marks_centre_points_is_not_varied(write):
    path = write("A,B,CenterPt,y\n1,5,1,1\n3,5,1,2\n1,9,1,4\n2,7,0,3\n")
    assert suggest(path, 4) == "A,B,CenterPt,y\n3,9,,\n"


def test_row_order_does_not_change_the_suggestion(write):
    rows = [f"{mask:06b},{mask % 7}" for mask in range(1, 64, 6)]
    assert suggest(write(["mask,y", *rows]), 3) == suggest(write(["mask,y", *rows[::-1]]), 3)


def test_what_the_file_and_the_options_rule_out(write):
    path = write([*lines()[:3], "0,1,0,impossible", "1,0,0,failed"])
    options = ["--invalid", "A=1,B=1", "--inactive-unless", "C:A=0", "--count", 8]
    runs = document("suggest", path, "--response", "y", *options)["runs"]
    assert sorted("".join(run.values()) for run in runs) == ["011", "100"]


def test_more_runs_than_one_fit_takes(write):
    rows = [f"{mask:012b},{mask % 13}" for mask in range(4096) if mask not in (5, 900)]
    printed = suggest(write(["mask,y", *rows]), 3).splitlines()
    assert sorted(printed[1:]) == [f"{5:012b},", f"{900:012b},"]


def test_formulas_stay_text_and_read_back(write, tmp_path):
    options = ["--factor", "=1+1", "--factor", "@x=-O1,=cmd()", "--factor", "lto=,-flto"]
    printed = suggest(tmp_path / "new.csv", 8, *options)
    cells = {cell for row in csv.reader(io.StringIO(printed)) for cell in row}
    assert {"'=1+1", "'@x", "'-O1", "'=cmd()", "(none)"} <= cells
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    analysis = analyze(write(printed.replace(",\n", ",1\n")), "y")
    assert analysis.levels == {
        "=1+1": ("0", "1"),
        "@x": ("-O1", "=cmd()"),
        "lto": ("", "-flto"),
    }


@pytest.mark.parametrize("separator", ["\t", " "])
def test_rows_join_a_file_with_unnamed_row_numbers(write, separator):
    header, *rows = lines(separator=separator)
    known = "\n".join([header, *(f"{i}{separator}{row}" for i, row in enumerate(rows[:6], 1)), ""])
    path = write(known + suggest(write(known), 1))
    assert analyze(path, "y").runs == 6
    assert [row.split()[0] for row in suggest(path, 5).splitlines()] == ["A", "8"]


def test_a_status_column_tells_a_crash_from_an_impossible_run(write):
    path = write("A,B,status,y\n0,0,ok,1\n0,1,ok,2\n1,0,crashed,\n1,1,impossible,\n")
    assert suggest(path, 4) == "A,B,status,y\n1,0,,\n"
    path = write("A,status,y\n0,crashed,\n")
    assert suggest(path, 1, "--factors", "A") == "A,status,y\n0,,\n"


def test_a_factor_that_has_not_varied_yet_is_pointed_out(write):
    done = invoke("suggest", write("A,B,y\n60,0,1\n60,1,2\n"), "--response", "y")
    assert "pass --factor NAME=OFF,ON" in done.stderr


def test_the_runs_so_far_can_be_exported(write, tmp_path):
    assert len(suggest(write(lines()[:8]), 1, "--export", "effects.md").splitlines()) == 2
    assert "| A " in (tmp_path / "effects.md").read_text()


def test_ranges_and_conditions_that_add_up_are_planned_and_remembered(write, tmp_path):
    options = ["--factor", "jobs=1..8", "lr=1e-5..1e-1:log", "p=-1..0.5", "k=a,b,c", "g=1,2"]
    options += ["--inactive-unless", "g:k=a", "--inactive-unless", "g:k=b"]
    plan = suggest(tmp_path / "new.csv", 12, *options)
    rows = list(csv.DictReader(io.StringIO(plan)))
    assert {row["jobs"] for row in rows} <= {*"12345678"}
    assert 3 <= sum(float(row["lr"]) < 1e-3 for row in rows) <= 9
    assert len({row["p"] for row in rows}) > 6
    study = Study.load(write(plan))
    assert study._store.definition.space.inactive_unless == {"g": {"k": ["a", "b"]}}
    assert sorted(run["lr"] for run in study.pending) == sorted(float(row["lr"]) for row in rows)
    [run] = document("suggest", write(plan), "--fix", "lr=0.002,k=c")["runs"]
    assert (run["lr"], run["k"]) == (0.002, "c")


@pytest.mark.parametrize("text", ["x=8..1", "x=0..1:log", "x=1..8:exp", "x=1..", "x=1..2..3"])
def test_a_range_that_makes_no_sense_is_refused(tmp_path, text):
    with pytest.raises(ValueError, match="range"):
        suggest(tmp_path / "new.csv", 1, "--factor", text)
