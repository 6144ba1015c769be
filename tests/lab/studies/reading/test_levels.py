"""The levels of a factor, as people and programs spell them."""

import pytest
from tests.lab.studies.reading.schemas import CROSS, check, levels, read, said, table

from wwblab.studies.factors import factor_of


@pytest.mark.parametrize(
    "ordered",
    [
        *["low,medium,high", "Lo,Hi", "L,M,H", "S,M,L,XL", "tiny,small,base,large", "old,new"],
        *["none,batch,layer", "None,3,10", "off,fast,lazy", "without,with", "no_cache,cache"],
        *["disabled,enabled", "very low,low,high,very high", "low_temp,high_temp", "slow,fast"],
        *["3.9,3.10,3.11", "1.1,1.2,1.10", "2.3.9,2.3.18,2.4.0", "0.05,0.1,0.25", "1.25,1.5,2.75"],
        *["512MB,2GB", "900 ms,1.5 s,1 min", "125M,1.3B,7B", "512,2k,1M", "1,10,100", "8,16,auto"],
        *[
            "10.1.2405,11.1.1120,12.1.1030",
            "5-10-15,10-10-10,20-10-10",
            "1/2/2024,13/2/2024,1/3/2024",
        ],
        *[
            "control,aspirin",
            ":x:,:heavy_check_mark:",
            "$\\times$,\\checkmark",
            "Low (-1),High (+1)",
        ],
        *["short,long", "cold,hot", "before,after", "O0,O2,Os", "0 mM,500 uM,2 mM"],
        *["young,old", "none,partial,full", "zero,one", "low,extreme", "minimal,aggressive"],
    ],
)
def test_levels_come_in_their_everyday_order(write, ordered):
    expected = tuple(ordered.split(","))
    rows = [f"{level},{b},{i}{b}" for i, level in enumerate(sorted(expected)) for b in (0, 1)]
    assert levels(read(write(["a,b,y", *rows])))["a"] == expected


def test_declared_levels_keep_their_order(write):
    path = write(table("a,b,y", lambda a, b, y, **_: f"{('High', 'low')[a]},{('', 6)[b]},{y}"))
    given = {"a": factor_of("a", ["high", "low"]), "b": factor_of("b", [None, 6])}
    check(read(path, levels=given))


def test_spellings_of_one_level(write):
    on, off = ["True", "1", "yes", "np.True_"], ["false", "0.0", "No", CROSS]
    sizes = [["0.1", "0.10", "1e-1", "np.float64(0.1)"], ["0.2"] * 4]
    lines = table("a,b,y", lambda a, b, y, i, r: f"{(off, on)[a][r]},{sizes[b][r]},{y}", 4)
    check(read(write(lines)), runs=16)


@pytest.mark.parametrize("blank", ["", '""""', "\u3003"])
def test_a_blank_under_a_merged_cell_is_as_above(write, blank):
    def row(a, b, y, i, r):
        return f"{blank if b else ('cnn', 'vit')[a]},{b},{y}"

    check(schema := read(write(table("a,b,y", row, 2))), runs=8)
    assert 'A blank in a is read as "as above"' in said(schema)


def test_a_single_blank_makes_no_merged_table(write):
    schema = read(write("penalty,y\nl1,1\nl2,2\n,3\n"))
    assert (schema.runs.tolist(), [aside.rows for aside in schema.set_aside]) == (
        [[0], [1]],
        [(4,)],
    )


def test_merged_groups_of_uneven_sizes(write):
    schema = read(write("a,b,c,y\nu,p,0,1\n,,1,2\n,q,0,3\n,,1,4\nv,p,0,5\n,q,0,6\n,,1,7\n"))
    assert schema.runs.tolist() == [[i >> 2, i >> 1 & 1, i & 1] for i in (0, 1, 2, 3, 4, 6, 7)]


@pytest.mark.parametrize(
    "cells", [["l1", "l2", ""] * 2, ["l1", "l1", "", "", "l2", "l2"], ["", "4", "8"] * 2]
)
def test_another_blank_is_a_level(write, cells):
    rows = [f"{cell},{cells[:i].count(cell)},{i}" for i, cell in enumerate(cells)]
    schema = read(write(["a,b,y", *rows]))
    assert (len(levels(schema)["a"]), levels(schema)["a"][0]) == (3, "")
    assert "A blank in a is read as a level" in said(schema)


def test_a_footnote_makes_no_new_level(write):
    lines = table("a,b,y", lambda a, b, y, i, r: f"{16 << a}{'*' * (i == 0)},{b},{y}", 2)
    check(schema := read(write(lines)), runs=8)
    assert levels(schema)["a"] == ("16", "32")


@pytest.mark.parametrize("other", ["2024/{m}/9", "9 {name} 2024", "09/{m:02}/2024", "{m}/9/24"])
def test_spellings_of_one_date_are_one_level(write, other):
    def row(a, b, y, i, r):
        day = other.format(m=a + 1, name=("Jan", "Feb")[a]) if r == 2 else f"2024-0{a + 1}-09"
        return f"{day},{b},{y}"

    schema = read(write(table("cutoff,b,y", row, 3)))
    check(schema, "cutoff", runs=12)
    assert levels(schema)["cutoff"] == ("2024-01-09", "2024-02-09")
