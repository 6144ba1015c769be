"""Factors that are spelt inside a row's name."""

import pytest
from tests.lab.studies.reading.schemas import TICK, check, read, table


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
