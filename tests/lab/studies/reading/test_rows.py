"""Rows that do not count: unfinished runs, warm-ups, copies and the early part of a log."""

from itertools import product

import pytest
from tests.lab.studies.reading.schemas import (
    CELLS,
    check,
    effects,
    read,
    said,
    table,
    value,
)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        *[("state", "COMPLETE", word) for word in ("PRUNED", "FAIL", "RUNNING", "stalled")],
        *[("trial_status", "COMPLETED", word) for word in ("ABANDONED", "EARLY_STOPPED")],
        *[("State", "COMPLETED", w) for w in ("CANCELLED by 7", "PREEMPTED", "OUT_OF_MEMORY")],
        *[("status", "TrialState.COMPLETE", "TrialState.PRUNED"), ("ended", "done", "killed")],
        *[("status", "", "stopped early"), ("status", "0", "137"), ("status", "200", "503")],
        *[("returncode", "0", "-9"), ("rc", "0", "1"), ("Exit status", "0.0", "2.0")],
        *[("ExitCode", "0:0", "0:9"), ("Exitval", "0", "1"), ("result", "ok", "timeout")],
        *[("error_occurred", "", "true"), ("error", "", "CUDA out of memory"), ("oom", "0", "1")],
        *[("success", "True", "False"), ("finished", "yes", "no"), ("timed_out", "False", "True")],
        *[("phase", "measure", "warmup"), ("kind", "timed", "Warm-up"), ("is_warmup", "0", "1")],
        *[
            ("stopped", "no", "yes"),
            ("stop_reason", "max_epochs", "preempted"),
            ("code", "0", "139"),
        ],
        *[("status", "PASS", "TIMEOUT"), ("note", "", "crashed"), ("state", "Finished.", "killed")],
        *[("IterationStage", "Actual", "Warmup"), ("x", "steady", "warmup 2")],
        *[("status", "0", "1"), ("Signal", "0", "9"), ("note", "", "warm-up")],
        *[("pass", "hot", "warmup"), ("label", "test", "Warmup"), ("status", "0.0", "1.0")],
    ],
)
def test_a_row_that_is_no_finished_run_is_set_aside(write, name, good, bad):
    schema = read(write([*table(f"a,b,{name},y", f"{{a}},{{b}},{good},{{y}}"), f"1,1,{bad},0.1"]))
    check(schema)
    assert [aside.rows for aside in schema.set_aside] == [(6,)]


def test_a_switch_that_marks_the_first_runs_of_every_setting(write):
    lines = table("a,b,warmup,y", lambda a, b, y, i, r: f"{a},{b},{r == 0},{y if r else 99}", 3)
    check(read(write(lines)), runs=8)


@pytest.mark.parametrize(
    "name", ["epoch", "step", "global_step", "_step", "iteration", "training_iteration"]
)
@pytest.mark.parametrize("run", ["", "r{a}{b}"])
def test_a_log_counts_each_runs_last_row(write, name, run):
    def row(a, b, y, i, r):
        return f"{run.format(a=a, b=b)},{a},{b},{100 * (r + 1)},{1 / (1 + i):.4f},{y * r / 4}"

    path = write(table(f"run,a,b,{name},loss,y", row, 5))
    check(schema := read(path))
    assert f"its last {name} (500)" in said(schema)
    assert not any(effects(read(path, where=[f"{name}=100"])).values())


def test_a_log_of_several_runs_a_setting_that_end_at_different_epochs(write):
    rows = [
        f"job{4 * a + 2 * b + r},{a},{b},{epoch},{value(a, b, r) * (epoch == 3 + r + a)}"
        for (a, b), r in product(CELLS, range(2))
        for epoch in range(4 + r + a)
    ]
    ends = table("a,b,epoch,y", "{a},{b},1{i},{y}", 2)
    for lines, common in [(["name,a,b,epoch,y", *rows], "--where epoch=3 .*"), (ends, "Pass ")]:
        with pytest.raises(ValueError, match=f"{common}--unequal-lengths"):
            read(write(lines))
        check(read(write(lines), unequal_lengths=True), runs=8)


def test_a_length_that_a_setting_gives_is_no_inequality(write):
    rows = [f"{32 << a},{b},{1000 >> a},{a + b}" for a in range(3) for b in (0, 1)]
    assert read(write(["batch_size,b,global_step,y", *rows])).space.names == ["batch_size", "b"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("run_id", "r{i}"),
        ("", "{i}"),
        ("timestamp", "170000{i}"),
        ("seed", "{r}"),
        ("job", "x{i}z"),
        ("start", "2024-03-01 10:00:0{i}"),
    ],
)
def test_a_row_that_is_copied_with_its_id_counts_once(write, name, cell):
    lines = table(f"{name},a,b,y", cell + ",{a},{b},{y}", 2)
    schema = read(write(lines + lines[1:4]))
    check(schema, runs=8, blocks=["seed"] * (name == "seed"))
    assert "copies of earlier rows (duplicates), so counted once: rows 10, 11, 12" in said(schema)


def test_equal_rows_without_an_id_are_repeats(write):
    lines = table("a,b,y", "{a},{b},{y}")
    check(schema := read(write(lines + lines)), runs=8)
    assert "duplicates" in said(schema)


def test_a_status_that_is_crossed_with_the_factors_is_one(write):
    lines = table("status,b,y", lambda a, b, y, **_: f"{('cold', 'warm')[a]},{b},{y}", 2)
    check(read(write(lines)), "status", runs=8)


def test_the_same_settings_again_are_repeats_only_with_a_seed_or_an_id(write):
    first = table("a,b,y", "{a},{b},{y}")
    path = write([*first, "", *table("a,b,y", "{a},{b},{y}1")])
    with pytest.raises(ValueError, match=r"same settings again in row 8.*--sheet"):
        read(path)
    check(read(path, sheet="all", blocks=["table"]), runs=8, blocks=["table"])
    header, *rows = table("a,b,seed,y", "{a},{b},{r},{y}", 2)
    check(read(write([header, *rows[:4], "", header, *rows[4:]])), runs=8, blocks=["seed"])


def test_a_warm_up_among_numbered_repeats_is_set_aside_under_any_heading(write):
    rows = table(
        "a,b,i,y", lambda a, b, r, y, **_: f"{a},{b},{r or 'warmup'},{y + 99 * (not r)}", 3
    )
    assert read(write(rows)).responses[0].values.max() < 99


def test_pruning_that_is_crossed_with_the_factors_is_one(write):
    schema = read(write(table("size,pruned,y", "{a},{b},{y}", 2)))
    assert set(schema.space.names) == {"size", "pruned"}
    assert schema.done.all()


def test_the_last_epoch_is_no_setting_beside_the_number_of_epochs(write):
    lines = table("epochs,b,epoch,y", lambda a, b, y, **_: f"{5 << a},{b},{(5 << a) - 1},{y}", 2)
    check(read(write(lines)), "epochs", runs=8)


@pytest.mark.parametrize("last", [",,,-", "4,,,"])
def test_a_row_without_settings_costs_no_factor(write, last):
    check(read(write([*table("run,a,b,y", "{i},{a},{b},{y}"), last])))


def test_the_step_that_is_suggested_is_one_that_every_run_has(write):
    steps = [(100, 200, 300, 400), (70, 200, 300, 350), (90, 200, 300, 500), (100, 200, 300, 500)]
    rows = [
        f"{a},{b},{step},{value(a, b) * (step == 300)}"
        for (a, b), own in zip(CELLS, steps, strict=True)
        for step in own
    ]
    path = write(["a,b,step,y", *rows])
    with pytest.raises(ValueError, match=r"ended at 350 to 500.*--where step=300 "):
        read(path)
    check(read(path, where=["step=300"]))


def test_the_log_of_one_run_is_refused_as_that(write):
    rows = [f"{epoch},{0.01 * 0.9**epoch:.5f},{1 / (epoch + 1)}" for epoch in range(20)]
    with pytest.raises(ValueError, match="one row for each epoch, as the log of a single run"):
        read(write(["epoch,lr,y", *rows]))


def test_a_tools_measure_of_progress_may_be_empty(write):
    header = "trial_id,training_iteration,time_this_iter_s,config/a,config/b,y"
    check(read(write(table(header, "t{i},,1.{i},{a},{b},{y}", 2))), "config/a", "config/b", runs=8)
