"""Seeds, days, data sets and whole plots, which are blocks."""

import pytest
from tests.lab.studies.reading.schemas import (
    check,
    read,
    table,
    value,
)


@pytest.mark.parametrize(
    "name",
    [
        "seed",
        "random_state",
        "Fold",
        "cv_fold",
        "Block",
        "dataset",
        "Data set",
        "corpus",
        "day",
        "Rep",
        "replicate",
        "trial",
        "run",
        "WholePlot",
        "data_seed",
        "subject_id",
        *["task", "Instance", "env_id", "question_id", "plate", "Bake day", "Granule lot"],
    ],
)
@pytest.mark.parametrize("repeats", [2, 15])
def test_a_block_needs_no_flag(write, name, repeats):
    path = write(table(f"a,b,{name},y", "{a},{b},{r},{y}", repeats))
    check(read(path), runs=4 * repeats, blocks=[name])
    assert read(path, factors=["a", "b", name]).space.names == ["a", "b", name]


def test_measurements_of_one_run_are_grouped(write):
    def row(a, b, y, i, r):
        return f"{a},{b},loaf{4 * a + 2 * b + r // 2},{y}"

    check(read(write(table("a,b,piece,y", row, 4))), runs=16, blocks=["piece"])


def test_iterations_without_a_trend_are_repeats(write):
    lines = table("a,b,iteration,y", lambda a, b, r, **_: f"{a},{b},{r},{value(a, b, r % 2)}", 6)
    check(read(write(lines)), runs=24, blocks=["iteration"])


def test_a_whole_plot_of_any_name_is_a_block(write):
    lines = table("firing,a,b,y", lambda a, b, y, i, r: f"{1 + a + 2 * r},{a},{b},{y}", 3)
    check(read(write(lines)), runs=12, blocks=["firing"])


def test_a_name_for_a_setting_is_no_block_but_a_confounded_day_is(write):
    schema = read(write(table("run,a,b,c,y", lambda a, b, y, i, r: f"{i % 4},{a},{b},{r},{y}", 2)))
    assert (schema.space.names, schema.blocks) == (["a", "b", "c"], ())
    check(read(write(table("day,a,b,y", "{a},{a},{b},{y}"))), blocks=["day"])


def test_with_one_data_set_a_row_the_data_sets_are_compared(write):
    rows = ["books,13.67,573.9", "mail,4.02,13.1", "news,13.38,170.9", "wiki,10.68,13.4"]
    assert read(write(["Dataset,rival,y", *rows])).space.names == ["Dataset"]


def test_a_whole_plot_is_a_block_also_where_the_factors_are_named(write):
    lines = table("firing,a,b,y", lambda a, b, y, i, r: f"{1 + a + 2 * r},{a},{b},{y}", 3)
    check(read(write(lines), factors=["a", "b"]), runs=12, blocks=["firing"])


def test_a_factor_of_whole_plots_may_be_named_like_an_outcome(write):
    lines = table("plot,time,b,y", lambda a, b, y, i, r: f"{1 + a + 2 * r},{30 << a},{b},{y}", 3)
    check(read(write(lines)), "time", runs=12, blocks=["plot"])


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("instance", "m5.large", "c6i.2xlarge"), ("harvest_day", 7, 14), ("period", "short", "long")],
)
def test_a_name_like_that_of_a_block_may_hold_a_setting(write, name, first, second):
    lines = table(f"{name},b,y", lambda a, b, y, **_: f"{(first, second)[a]},{b},{y}", 2)
    assert read(write(lines)).space.names == [name, "b"]


def test_tasks_are_compared_where_nothing_else_varies(write):
    rows = [f"{task},{seed},{len(task) + seed / 7}" for task in ("rte", "cola") for seed in (0, 1)]
    assert read(write(["task,seed,y", *rows])).space.names == ["task"]
