"""The rule on repeats, and the roles that follow from it."""

import math
import random
from itertools import product

import pytest
from tests.lab.studies.reading.schemas import (
    CELLS,
    TICK,
    check,
    levels,
    read,
    said,
    table,
)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *[
            ("id", "{i}"),
            ("seed", "9{i}"),
            ("name", "calm-{i}"),
            ("loss", "0.{i}37"),
            ("z", "0.6{r}{i}37"),
        ],
        *[("when", "2024-03-01 10:0{r}:00"), ("val_acc", "0.8{a}"), ("best_epoch", "{r}{b}")],
        *[
            ("config", "c{a}{b}x"),
            ("n_params", "1{a}.2M"),
            ("notes", "try {r}"),
            ("size_kb", "{a}{b}17"),
        ],
    ],
)
def test_a_rows_name_or_another_outcome_explains_nothing(write, name, cell):
    schema = read(write(table(f"a,b,{name},y", "{a},{b}," + cell + ",{y}", 3)))
    check(schema, runs=12)
    assert name in schema.ignored


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("site", "s{r}"),
        ("Time", "{r}0"),
        ("rank", "{r}"),
        ("precision", "{r}6"),
        ("blocks", "1{r}"),
        ("batch", "3{r}"),
        ("loss", "l{r}"),
        ("epochs", "{r}0"),
        ("max_depth", "{r}"),
        ("num_folds", "1{r}"),
        ("block_size", "{r}"),
        ("top_k", "{r}"),
    ],
)
@pytest.mark.parametrize("repeats", [2, 3, 12])
def test_a_column_that_tells_repeats_apart_is_a_factor(write, name, cell, repeats):
    schema = read(write(table(f"a,b,{name},y", "{a},{b}," + cell + ",{y}", repeats)))
    assert (schema.space.names, len(levels(schema)[name])) == (["a", "b", name], repeats)
    assert schema.space.factors[2].ordered == (repeats > 2 and cell[0] not in "sl")


L9 = [(a, b, (a + b) % 3, (a + 2 * b) % 3) for a, b in product(range(3), repeat=2)]
ONE_AT_A_TIME = [(1, 1, 1), (0, 1, 1), (2, 1, 1), (1, 0, 1), (1, 2, 1), (1, 1, 0), (1, 1, 2)]
BOX_BEHNKEN = [run for run in product(range(3), repeat=3) if run.count(1) == 1] + [(1, 1, 1)] * 3
COMPOSITE = [*product((1, 3), repeat=2), (0, 2), (4, 2), (2, 0), (2, 4), *[(2, 2)] * 5]
RANDOM = [tuple(random.Random(i).choices(range(4), k=6)) for i in range(20)]
WIDE = [tuple(random.Random(i).choices(range(3), k=100)) for i in range(60)]


@pytest.mark.parametrize(
    "runs", [L9, ONE_AT_A_TIME, BOX_BEHNKEN, COMPOSITE, RANDOM, WIDE], ids=range(6)
)
def test_every_factor_of_a_design_with_levels_is_found_in_any_order(write, runs):
    names = [f"f{chr(97 + i // 26)}{chr(97 + i % 26)}" for i in range(len(runs[0]))]
    rows = [
        [*(5 * (x + 1) for x in run), i, 9 + 1 / (i + 2), 3 + i / 9] for i, run in enumerate(runs)
    ]
    for step in (1, -1):
        lines = [[*names, "order", "other", "y"], *rows[::step]]
        schema = read(write([",".join(map(str, line[::step])) for line in lines]))
        assert (schema.space.names, schema.centre.any()) == (names[::step], False)


def test_a_table_of_one_factor(write):
    assert levels(read(write("model,y,loss\nb,1,.3\na,2,.2\nc,4,.1\n"))) == {"model": tuple("abc")}
    assert list(levels(read(write("run,threads,y\n1,1,9\n2,2,5\n3,4,3\n")))) == ["threads"]


@pytest.mark.parametrize(
    ("content", "factor"),
    [
        ("n,bubble,y\n10,0.01,1\n50,0.2,2\n100,0.9,3\n500,22,4\n1000,90,5\n", "n"),
        ("arch,img_s,y\nresnet18,5000,1\nresnet34,3000,2\nresnet50,1500,3\n", "arch"),
    ],
)
def test_an_outcome_that_happens_to_be_round_is_not_the_one_factor(write, content, factor):
    assert read(write(content)).space.names == [factor]


def test_a_round_setting_that_is_named_like_an_outcome(write):
    runs = [(a, b) for a, b in product((15, 30, 60), range(4))][:-2] * 2
    schema = read(write(["reaction_time,b,y", *(f"{a},{b},{i}" for i, (a, b) in enumerate(runs))]))
    assert schema.space.names == ["reaction_time", "b"]


@pytest.mark.parametrize(
    ("name", "off", "on"),
    [
        ("state", "liquid", "solid"),
        ("schedule", "cosine", "warmup"),
        ("warmup", "0", "1"),
        ("early_stopping", "False", "True"),
        ("state", "new", "worn"),
        ("metric", "cosine", "euclidean"),
        ("units", "64", "128"),
        ("aux_loss", "", TICK),
        ("index", "off", "on"),
        ("signal", "0", "1"),
        ("model", "dense", "pruned"),
    ],
)
def test_settings_that_sound_like_something_else(write, name, off, on):
    lines = table(f"{name},b,y", lambda a, b, y, **_: f"{(off, on)[a]},{b},{y}", 2)
    check(read(write(lines)), name, runs=8)


def test_scores_on_training_and_test_data_are_pointed_out(write):
    lines = table("a,b,split,y", lambda a, b, y, r, **_: f"{a},{b},{('train', 'test')[r]},{y}", 2)
    assert "--where split=test" in said(read(write(lines)))


def test_a_column_of_means_with_spreads_is_no_rival_to_the_names(write):
    rows = [f"{name},{y},{y / 2} \xb1 0.1" for y, name in enumerate(["grep", "ack", "rg"], 2)]
    assert read(write(["Command,y,Relative", *rows])).space.names == ["Command"]


@pytest.mark.parametrize(
    "names", ["4-bit 8-bit 16-bit", "3.9 3.10 3.11", "1B-chat 7B-base 7B-chat", "2_gpus 4_gpus cpu"]
)
def test_one_name_a_row_may_start_with_a_digit(write, names):
    rows = zip(names.split(), (41.2, 44.1, 49.7), (6.1, 5.9, 5.8), strict=True)
    lines = ["a,EM,gap,y", *(f"{name},{em},{em} (0.2),{y}" for name, em, y in rows)]
    assert levels(read(write(lines))) == {"a": tuple(names.split())}


@pytest.mark.parametrize("name", ["ab", "a*b", "a:b", "a x b", "a\xd7b", "B.A", "a_b"])
def test_a_product_column_is_no_factor(write, name):
    check(
        read(write(table(f"I,a,b,{name},y", lambda a, b, y, **_: f"1,{a},{b},{int(a == b)},{y}")))
    )


def test_a_generated_factor_is_one(write):
    lines = table("a,b,c=ab,y", lambda a, b, y, **_: f"{a},{b},{int(a == b)},{y}")
    assert read(write(lines)).space.names == ["a", "b", "c=ab"]


@pytest.mark.parametrize("name", ["status", "Result", "solver_status"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_what_a_solver_answered_is_no_factor(write, name, repeats):
    answers = ["SAT", "UNSAT", "UNSAT", "SAT", "SAT"]
    runs = product(("cadical", "kissat"), (0, 1), range(5), range(repeats))
    rows = [f"{a},{b},uf{i}.cnf,{answers[i]},{b + i + r / 7}" for a, b, i, r in runs]
    path = write([f"solver,restarts,instance,{name},y", *rows])
    assert read(path).space.names == ["solver", "restarts"]


def test_a_grade_of_the_response_is_no_factor(write):
    lines = table(
        "a,b,grade,y", lambda a, b, y, **_: f"{a},{b},{'good' if y > 10.6 else 'poor'},{y}", 3
    )
    check(read(write(lines)), runs=12)


def test_set_points_that_were_missed(write):
    readings = [["59.7", "60", "60.2"], ["80", "80.4", "79.9"]]
    schema = read(write(table("a,b,y", lambda a, b, y, r, **_: f"{readings[a][r]},{b},{y}", 3)))
    check(schema, runs=12)
    assert levels(schema)["a"] == ("60", "80")
    close = [f"{a},{b},{b}" for a in (0.5, 0.98, 0.99) for b in (0, 1)]
    assert levels(read(write(["a,b,y", *close])))["a"] == ("0.5", "0.98", "0.99")


def test_named_systems_are_the_factor_whatever_describes_them(write):
    rows = [
        "Anchor,cnn,2019,25,1",
        "Bigram,cnn,2020,50,2",
        "Conv,vit,2020,25,3",
        "Dual,vit,2021,80,5",
    ]
    assert read(write(["Model,family,year,size,y", *rows])).space.names == ["Model"]


def test_a_setting_named_like_an_outcome_is_crossed_though_runs_were_lost(write):
    runs = [run for i, run in enumerate(product(range(1, 11), "uvw", range(4))) if i % 17]
    rows = [f"{time},{diet},{rep},{time + rep / 7}" for time, diet, rep in runs]
    assert read(write(["time,diet,rep,y", *rows])).space.names == ["time", "diet"]


def test_names_under_a_heading_such_as_mask_may_be_plain_levels(write):
    rows = [f"{mask},{b},{i}{b}" for i, mask in enumerate(["A1.5", "A3", "B3", "B6"]) for b in "01"]
    assert read(write(["Mask,b,y", *rows])).space.names == ["Mask", "b"]


@pytest.mark.parametrize("kept", [slice(1, None), slice(2, None), slice(1, -1)])
def test_a_fraction_that_lost_runs_keeps_every_factor(write, kept):
    runs = [(*run, math.prod(run)) for run in product((-1, 1), repeat=4)][kept]
    rows = [",".join(map(str, [*run, i / 7])) for i, run in enumerate(runs)]
    assert read(write(["A,B,C,D,E,y", *rows])).space.names == list("ABCDE")


def test_a_sweep_that_counts_up_is_no_row_number(write):
    rows = [f"{k},{1 + k**1.1 / 7:.3f},{k**2 / 9:.3f}" for k in range(1, 20)]
    assert read(write(["level,ratio,y", *rows])).space.names == ["level"]


def test_centre_points_in_the_only_factor_that_has_a_middle(write):
    schema = read(write([*table("a,b,y", "{a}0,v{b},{y}", 3), "5,v0,12", "5,v1,11"]))
    assert (levels(schema)["a"], schema.centre.sum()) == (("00", "10"), 2)


def test_readings_that_crowd_by_a_factors_level_are_its_outcome(write):
    check(read(write(table("ab_kb,b,a,y", "1{a}0{i},{b},{a}2,{y}", 2))), runs=8)


def test_a_crossed_setting_beats_a_round_outcome_whatever_its_name(write):
    runs = zip(product((60, 75), (2, 5), (30, 180)), (1, 2, 3, 4, 3, 2, 1, 2), strict=True)
    rows = [f"{a},{b},{c},{grade}0,{a + b + c / 7}" for (a, b, c), grade in runs]
    schema = read(write(["heat,mixing_time,cooling_time,grain,y", *rows]))
    assert schema.space.names == ["heat", "mixing_time", "cooling_time"]


def test_many_labels_that_follow_from_the_factors_stop_nothing(write):
    runs = product("abcdefgh", ("ag", "ack", "grep", "rg", "ug"), range(3))
    rows = [f"{q},{tool},{tool[0]}{tool[-1]} {q},{r}.{len(tool)}" for q, tool, r in runs]
    rows = [row.replace(",ug ", ",gp ") if row[0] < "d" else row for row in rows]
    assert read(write(["query,tool,command,y", *rows])).space.names == ["query", "tool"]


def test_names_with_versions_are_no_ids(write):
    speeds = (1700, 400, 450, 2150, 2250, 750, 2300, 850, 4500)
    rows = [f"{'abc'[i % 3]}zip 1.{i} -{i % 2},{x} MB/s,{2 + i / 9}" for i, x in enumerate(speeds)]
    assert read(write(["Compressor,unpacking,y", *rows])).space.names == ["Compressor"]


def test_a_count_of_aligned_bytes_is_not_round(write):
    rng = random.Random(0)
    runs = [(a, b) for a, b in CELLS for _ in range(5 + 2 * a)]
    rows = [f"{a},{b},{8 * int(rng.gauss(3e5, 3e4)) * (1 + a)},{rng.random()}" for a, b in runs]
    assert read(write(["a,b,text_section,y", *rows])).space.names == ["a", "b"]


def test_two_settings_that_change_together_leave_a_grid_whole(write):
    rng, runs = random.Random(0), product((4, 8, 16), (0, 99), ((512, 0), (0, 128)), "uv")
    rows = [f"{a},{b},{c},{d},{e},{rng.random()},{a + b}" for a, b, (c, d), e in runs]
    schema = read(write(["a,b,prompt,answer,e,jitter,y", *rows]))
    assert schema.space.names == ["a", "b", "prompt", "answer", "e"]


def test_a_code_that_marks_the_zeros_is_no_factor(write):
    runs = [(db, case, -(case > 1 and db < "c")) for db, case in product("abcde", range(5))]
    rows = [f"{db},c{case},{code},{0 if code else ord(db) + case / 7}" for db, case, code in runs]
    assert read(write(["db,case,flag,y", *rows[:-8]])).space.names == ["db", "case"]


def test_a_schedule_in_a_log_is_no_setting(write):
    def row(a, b, y, i, r):
        return f"{a},{b},{r + 1},{(0.1, 0.01)[r > 2]},{y * r / 5}"

    check(read(write(table("a,b,epoch,lr,y", row, 6))))


def test_of_two_columns_that_change_together_the_dose_is_named_and_not_its_jar(write):
    rows = [f"{jar},{10 * jar + 5},{b},{jar + b / 7}" for jar, b in product(range(1, 7), (0, 1))]
    assert read(write(["jar,amount,b,y", *rows])).space.names == ["amount", "b"]


@pytest.mark.parametrize(
    ("rows", "factors"),
    [
        ("x,y 1,2.3 2,4.1 3,6.2", "x"),
        ("model,context,y alpha,4096,61.2 beta,8192,70.3 gamma,4096,55.9 delta,8192,73", "model"),
        (
            "kind,C,mix,y l2,1,,80 l2,10,,82 net,1,.2,81 net,1,.8,79 net,10,.2,83 net,10,.8,84",
            "kind C mix",
        ),
    ],
)
def test_the_smallest_tables_of_their_kinds(write, rows, factors):
    assert read(write(rows.split())).space.names == factors.split()


def test_the_names_of_jobs_that_recur_are_a_factor(write):
    lines = table("JobName,b,y", lambda a, b, y, i, r: f"wrf_{('gcc', 'intel')[a]},{b},{y}", 2)
    check(read(write(lines)), "JobName", runs=8)


@pytest.mark.parametrize(("response", "spread"), [("y", "y_std"), ("mean_y", "SD y")])
def test_the_spread_of_the_response_is_no_setting(write, response, spread):
    lines = table(f"a,b,{spread},{response}", "{a},{b},0.{r}1,{y}", 2)
    check(read(write(lines), response), runs=8)


def test_outcomes_are_not_offered_as_causes(write):
    def row(a, b, y, i, r):
        return f"{a},{b},{random.Random(i).randrange(6, 13)},{i % 5},{y + i % 5}"

    assert not read(write(table("a,b,FP,Residual y,y", row, 9)), factors=["a", "b"]).spare
