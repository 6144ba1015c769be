"""Levels, numbers and names, as people and programs spell them."""

import pytest
from tests.lab.studies.reading.schemas import CROSS, TICK, check, levels, read, said, table

from wwblab.studies import analyze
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


@pytest.mark.parametrize(
    "cell",
    [
        *["tensor({y})", "tensor({y}, device='cuda:0', grad_fn=<MeanBackward0>)", "tensor([{y}])"],
        *["np.float32({y})", "array({y}, dtype=float32)", "Array({y}, dtype=float32)", "[{y}]"],
        *["tf.Tensor({y}, shape=(), dtype=float32)", "Decimal('{y}')", "{y}*"],
        *["<tf.Tensor: shape=(), dtype=float32, numpy={y}>", "{y} +/- 0.2", "{y} [9.1, 15.2]"],
        *["{y}% (\u21911.2)", "{y} ms \xb1 0.3 ms", "${y}", "({y},)", "tensor({y}0e+00)"],
    ],
)
def test_numbers_as_programs_print_them(write, cell):
    check(read(write(table("a,b,y", '{a},{b},"' + cell + '"'))))


@pytest.mark.parametrize(
    "cell",
    [
        *["[{0}, {1}, {2}]", "[{0} {1}  {2}]", "({0}, {1}, {2})", "{0};{1};{2}", "{0} {1} {2}"],
        *["{0}, {1}, {2}", "{0},{1},{2}", "{0}|{1}|{2}", "c({0}, {1}, {2})", "{{{0},{1},{2}}}"],
        *["array([{0}, {1},\n {2}])", "[np.float64({0}), tensor({1}, device='cpu'), {2}]"],
        *["['{0}', '{1}', '{2}']", "[{0}, nan, {1}, {2}]"],
    ],
)
def test_repeats_in_one_cell(write, cell):
    lines = table("a,b,y", lambda a, b, y, **_: f'{a},{b},"{cell.format(y - 1, y, y + 1)}"')
    schema = read(write(lines))
    check(schema, runs=12)
    assert set(schema.rows) == {2, 3, 4, 5} or "\n" in cell


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        ("900 ms|1.2 s|40 \xb5s|1 min", [900e3, 1.2e6, 40, 6e7], "us"),
        ("1m 5s|59s|1h 2m|2m", [65, 59, 3720, 120], "s"),
        ("0m1.5s|1m0.0s|2m3s|0m9s", [1.5, 60, 123, 9], "s"),
        ("1:02:03|59:01|0:00:01.5|1 day, 0:00:01", [3723, 3541, 1.5, 86401], "s"),
        ("0 days 00:01:00|1-00:00:00|PT1M30S|00:00:02", [60, 86400, 90, 2], "s"),
        ("2 hrs 3 mins|1d 1.5h|1s 250ms|125:03", [7380, 91800, 1.25, 7503], "s"),
        ("1 week 1 day|PT1H30M|0:00:01,5|1m 2s", [691200, 5400, 1.5, 62], "s"),
        ("900 MB/s|1.5 GB/s|0|2 GB/s", [900, 1500, 0, 2000], "MB/s"),
        ("512 KiB|1 MiB|2 MiB|1 GiB", [512, 1024, 2048, 2**20], "KiB"),
        ("3 Seconds|2 Minutes|1.5hrs|4 sec", [3, 120, 5400, 4], "s"),
    ],
)
def test_mixed_units_become_the_smallest(write, cells, values, unit):
    lines = table("a,b,y", lambda a, b, i, **_: f'{a},{b},"{cells.split("|")[i]}"')
    [response] = read(write(lines)).responses
    assert (response.values.tolist(), response.unit) == (pytest.approx(values), unit)


@pytest.mark.parametrize(
    "cells",
    [
        *["1 s|2 s|3 s|4", "1%|2%|3%|0.04", "1|2|3|76.1/92.3", "1|2|3|4 5x", "1|2|3|[1] 4"],
        *["1 s|2 s|3 s|1-02:03", "1 s|2 s|3 s|5m 20cm", "1 s|2 s|3 s|" + "9" * 30 + "h 1s"],
    ],
)
def test_values_that_do_not_compare_are_refused(write, cells):
    with pytest.raises(ValueError, match="row 5: y is"):
        read(write(table("a,b,y", lambda a, b, i, **_: f"{a},{b},{cells.split('|')[i]}")))


@pytest.mark.parametrize("name", ["unit", "Units", "y_unit", "time_unit"])
def test_a_column_of_units(write, name):
    def row(a, b, y, i, r):
        return f"{a},{b},{y / (1, 1000)[a]},{('msec', 's')[a]}"

    check(read(write(table(f"a,b,y,{name}", row))))


def test_repeats_side_by_side(write):
    path = write([*table("a,b,y1,y2,y3", "{a},{b},{y},{y},"), "1,1,,,"])
    schema = read(path, None, replicates=["y1", "y2", "y3"])
    check(schema, runs=8)
    assert (schema.responses[0].name, said(schema)) == ("y", "No value: row 6.")


def test_means_with_their_spread(write):
    path = write(table("a,b,y,sd,runs", "{a},{b},{y} s \xb1 0.{i}1 s,2{i}0 ms,1{a}"))
    [response] = read(path, sd="sd", n="runs").responses
    assert (response.sds.tolist(), response.counts.tolist()) == (
        [200, 210, 220, 230],
        [10, 10, 11, 11],
    )
    [response] = read(path, sd="y", n="5").responses
    assert (response.sds.tolist(), set(response.counts)) == ([0.01, 0.11, 0.21, 0.31], {5})
    with pytest.raises(ValueError, match="--n y must be a whole number"):
        read(path, sd="sd", n="y")


@pytest.mark.parametrize(
    "name",
    [
        *["a={a},b={b}", "a={a}_b={b}", "a={a}-b={b}", "runs/a={a}/b={b}/log.json", "a={a} b={b}"],
        *["BM_X/a:{a}/b:{b}/real_time", "BenchmarkX/a={a}/b={b}-8", "test_x[a={a}-b={b}]"],
        *["Net(a={a}, b={b})", "train_9d3a_0000{i}_{i}_a={a},b={b}_2024-03-01_10-00-0{i}"],
        *["train.py --a {a} --b {b}", "net_a{a}_b{b}", "a_{a}_b_{b}", "a: {a}, b: {b}"],
        *["{{'a': {a}, 'b': {b}}}", "a={a}__b={b}", "run{i}_a={a}_b={b}"],
    ],
)
def test_settings_inside_a_name(write, name):
    check(read(write(table("name,y", '"' + name + '",{y}'))))


def test_names_with_underscores_a_seed_and_a_family(write):
    row = "{r}net/batch_size={a}_opt=v{b}_seed={s},{y}"
    lines = table("run,y", lambda r, **n: row.format(r="ab"[r % 2], s=r // 2, **n), 4)
    schema = read(write(lines))
    assert schema.space.names == ["run", "batch_size", "opt"]
    assert [block.name for block in schema.blocks] == ["seed"]


@pytest.mark.parametrize("labels", ["(1) b a ab", "1 b a ba", "control B A AB", "(1) B A AB"])
def test_yates_labels(write, labels):
    lines = table("combination,y", lambda y, i, **_: f"{labels.split()[i % 4]},{y}", 2)
    check(read(write(lines)), *("AB" if "A" in labels else "ab"), runs=8)


def test_yates_labels_of_a_fraction(write):
    assert read(write("treatment,y\na,1\nb,2\nc,3\nabc,5\n")).space.names == ["a", "b", "c"]


@pytest.mark.parametrize(
    "names",
    [
        *["full|no_bn|no_ema", "Full model|w/o bn|w/o ema", "Ours|- bn|\u2212 ema", "all|-bn|-ema"],
        *[
            "Net|Net w/o bn|Net (w/o ema)",
            "baseline|without-bn|minus_ema",
            "full|bn_off|ema removed",
        ],
        *[
            "**Ours (full)**|(a) w/o bn|(b) No ema",
            "full|ablate_bn|wo_ema",
            "net_full|net_no_bn|net_no_ema",
        ],
    ],
)
def test_leave_one_out(write, names):
    rows = [f"{name},{y},{y}.1M" for name, y in zip(names.split("|"), (9, 5, 10), strict=True)]
    for step in (1, -1):
        schema = read(write(["variant,y,params", *rows[::step]]))
        assert schema.reference == (1, 1)
        without = {
            n: schema.responses[0].values[schema.runs[:, i] == 0]
            for i, n in enumerate(schema.space.names)
        }
        assert without == {"bn": 5, "ema": 10}


def test_parts_added_to_a_baseline(write):
    check(read(write("method,y\nbase,10.5\nbase+a,14.5\nbase + b,9.5\nbase+a+b,13.5\n")))
    check(read(write("method,y\nBaseline,10.5\n+a,14.5\n+b,9.5\nFull,13.5\n")))
    check(read(write("method,y\nFull,13.5\nw/o a,9.5\nw/o b,14.5\nw/o a & b,10.5\n")))
    check(read(write("method,y\nFull,13.5\nw/o a,9.5\nw/o b,14.5\nw/o A & B,10.5\n")))


@pytest.mark.parametrize("last", ["+ b", "+ b (ours)"])
def test_parts_that_may_add_up_are_refused_until_an_option_says(write, last):
    path = write(f"method,y\nBaseline,1\n+ a,5\n{last},4\n")
    with pytest.raises(ValueError, match="--steps alone or --steps cumulative"):
        read(path)
    alone = read(path, steps="alone")
    assert (alone.runs.tolist(), alone.reference) == ([[0, 0], [1, 0], [0, 1]], (0, 0))
    assert read(path, steps="cumulative").runs.tolist() == [[0, 0], [1, 0], [1, 1]]


@pytest.mark.parametrize("last", ["++ b", "+ b (full)", "+ a + b"])
def test_parts_that_show_that_they_add_up(write, last):
    schema = read(write(f"method,y\nBaseline,1\n+ a,5\n{last},4\n"))
    assert schema.runs.tolist() == [[0, 0], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    "names",
    [
        "variant,full,noaug,noema,nokd",
        "variant,full,noaug,noema,nokd,Full,full",
        "model,net,net_noaug,net_noema,net_nokd",
        "ablation,none,aug,ema,kd",
        "removed,,aug,ema,kd",
        "omitted,-,aug,ema,kd",
    ],
)
def test_more_ways_to_name_what_was_left_out(write, names):
    schema = read(write([f"{name},{i or 'y'}" for i, name in enumerate(names.split(","))]))
    assert (schema.space.names, schema.reference) == (["aug", "ema", "kd"], (1, 1, 1))


@pytest.mark.parametrize("name", ["a={a}+b={b}", "a={a}.b={b}"])
def test_settings_joined_by_a_plus_or_a_stop(write, name):
    check(read(write(table("name,y", name + ",{y}"))))


def test_yates_labels_with_a_capital_for_the_untreated(write):
    check(read(write("tc,y\nI,10.5\na,14.5\nb,9.5\nab,13.5\n")))


def test_repeats_between_slashes_unless_the_name_has_them_too(write):
    check(read(write(table("a,b,y", "{a},{b},{y} / {y} / {y}"))), runs=12)
    with pytest.raises(ValueError, match="not a number"):
        read(write(table("a,b,P/R/F", "{a},{b},{y} / {y} / {y}")), "P/R/F")


def test_unnamed_row_numbers_under_a_rule(write):
    header, *rows = table("      a    b    y", "{i}    {a}    {b}    {y}")
    check(read(write([header, "--  ---  ---  ---", *rows])))


def test_a_variant_of_another_kind_is_a_part_of_its_own(write):
    schema = read(write("model,y\nFull,9\nw/o bn,5\nw/o ema,8\nReLU for GELU,7\n"))
    assert dict(zip(schema.space.names, schema.reference, strict=True)) == {
        "bn": 1,
        "ema": 1,
        "ReLU for GELU": 0,
    }


def test_variants_beside_their_ticks_or_flags_beside_a_default_are_not_split(write):
    path = write(f"name,BN,EMA,y\nfull,{TICK},{TICK},9\nno_bn,,{TICK},5\nno_ema,{TICK},,8\n")
    assert read(path).space.names == ["BN", "EMA"]
    assert read(write("opt,y\ndefault,1\n-O2,2\n-O3,3\n")).space.names == ["opt"]


def test_variants_with_their_seeds_or_under_a_name_that_says_removed(write):
    rows = [f"{name}_seed{s},{len(name)}{s}" for name in ("full", "no_a", "no_bn") for s in (1, 2)]
    schema = read(write(["run,y", *rows]))
    assert (schema.space.names, schema.reference, schema.blocks[0].name) == (
        ["a", "bn"],
        (1, 1),
        "seed",
    )
    assert read(write("removed,y\nnone,3\nbn,2\nema,1\n")).reference == (1, 1)


def test_three_close_repeats_are_not_millions(write):
    check(
        read(
            write(
                table(
                    "a,b,y",
                    lambda a, b, **_: (
                        f"{a},{b},{' '.join(str(110 + 4 * a - b + r) for r in range(3))}"
                    ),
                )
            )
        ),
        runs=12,
    )
    check(
        read(write(table("a,b,y", lambda a, b, **_: f"{a},{b},{110 + 4 * a - b} 500 250"))),
        scale=1e6,
    )


def test_a_footnote_makes_no_new_level(write):
    lines = table("a,b,y", lambda a, b, y, i, r: f"{16 << a}{'*' * (i == 0)},{b},{y}", 2)
    check(schema := read(write(lines)), runs=8)
    assert levels(schema)["a"] == ("16", "32")


@pytest.mark.parametrize("cell", ["600 s", ">600", "1e200"])
def test_a_time_outs_cell_is_not_read_unless_the_response_is_a_time(write, cell):
    schema = read(write([*table("a,b,y,status", "{a},{b},{y},ok"), f"1,1,{cell},timeout"]))
    check(schema)
    assert schema.responses[0].time_outs[-1] == 0


@pytest.mark.parametrize("cells", [">600,ok", "600,timeout"])
@pytest.mark.parametrize("names", [("y", "time"), ("time", "y")])
def test_a_time_out_is_the_same_in_any_response(write, names, cells):
    path = write([*table("a,b,y,time,status", "{a},{b},{y},2{i},ok"), f"1,1,3,{cells}"])
    schema = analyze(path, names).schema
    assert schema.statuses.tolist() == ["done"] * 4 + ["failed"]
    assert schema.responses[names.index("time")].time_outs[-1] == 600


def test_a_bound_in_a_second_response_that_is_no_time_is_refused(write):
    with pytest.raises(ValueError, match="row 6: z is '>9', which is not a number"):
        analyze(write([*table("a,b,y,z", "{a},{b},{y},2{i}"), "1,1,3,>9"]), ["y", "z"])
