"""``wwb catalog import``."""

import json
from itertools import product

import numpy as np
import pytest

import wwbcore
from wwblab.catalog import load_catalog, replay
from wwblab.episodes import Episode
from wwblab.sweeps import run_sweep

VALUES = np.array([61.0, 64.5, 70.0, 78.5, 60.0, 66.0, 75.0, 91.0])


def rows_of(values=VALUES):
    settings = product(["off", "on"], [0, 1], ["false", "true"])
    return [f"{a},{b},{c},{value}" for (a, b, c), value in zip(settings, values, strict=True)]


@pytest.fixture
def load(run, tmp_path):
    def load(rows, *options, file="mine.csv"):
        (tmp_path / file).write_text("\n".join(["cache,warm,fuse,score", *rows]) + "\n")
        result = run("import", tmp_path / file, tmp_path / "cat", "--response", "score", *options)
        assert result.exit_code == 0, result.output
        return result, load_catalog(tmp_path / "cat")

    return load


def test_rows_in_any_order_become_a_task_that_scores_as_the_raw_table(load):
    result, catalog = load(rows_of()[::-1], "--json")
    task = catalog["mine"]
    assert json.loads(result.stdout)["tasks"] == ["mine"]
    assert [factor.name for factor in task.factors] == ["cache", "warm", "fuse"]
    assert task.native_values.tolist() == VALUES.tolist()
    assert task.table == pytest.approx((VALUES - 60) / 31)
    # Neither clipping nor the card may give the table's extremes away.
    assert task.bounds is None
    assert "91" not in json.dumps(task.card)
    raw = wwbcore.sweep(VALUES, ["ridge-main"], [3]).recovery.item()
    assert run_sweep(catalog, ["ridge-main"], [3]).summary["recovery"][0] == pytest.approx(raw)


@pytest.mark.parametrize(
    ("values", "options", "table"),
    [
        (VALUES / 100, [], VALUES / 100),
        (VALUES / 100, ["--minimize"], 1 - VALUES / 100),
        (VALUES, ["--range", 0, 100], VALUES / 100),
        (VALUES, ["--range", 50, 100, "--minimize"], 2 - VALUES / 50),
    ],
)
def test_a_known_range_is_kept(load, values, options, table):
    task = load(rows_of(values), *options)[1]["mine"]
    assert task.table == pytest.approx(table)
    assert task.bounds == (0, 1)


def test_repeats_are_averaged_and_it_says_so(load):
    result, catalog = load(rows_of() + rows_of(VALUES + 2))
    assert catalog["mine"].native_values.tolist() == (VALUES + 1).tolist()
    assert "the mean of 2 rows" in result.stderr


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (rows_of()[:-1], [], "1 of 8 have none, such as cache=on, warm=1, fuse=[Tt]rue"),
        (["off,0,false,", *rows_of()[1:]], [], "1 of 8 have none, such as cache=off, warm=0"),
        ([*rows_of(), "auto,0,false,5"], ["--factors", "cache,warm,fuse"], "cache"),
        (
            [f"on,{n / 61},{n % 2},{n * 7 % 11}" for n in range(60)],
            ["--factors", "warm,fuse"],
            "warm is a range",
        ),
        (rows_of([5] * 8), [], "5 in every run"),
        (rows_of(), ["--range", 0, 90], "from 60 to 91, outside --range 0 90"),
        (rows_of(), ["--range", 100, 0], "lower number first"),
        (rows_of(), ["--range", 0, "nan"], "two different finite numbers"),
        (rows_of(), ["--name", "../up"], "hold no slash"),
    ],
)
def test_what_is_no_complete_factorial_is_refused(load, tmp_path, rows, options, cause):
    with pytest.raises(ValueError, match=cause):
        load(rows, *options)
    assert not (tmp_path / "cat").exists()


def test_another_table_is_overwritten_only_on_request(load):
    load(rows_of())
    load(rows_of())
    with pytest.raises(ValueError, match="use --name or --replace"):
        load(rows_of(2 * VALUES))  # the same utilities, from other results
    assert load(rows_of(VALUES[::-1]), "--replace")[1]["mine"].native_values[0] == 91
    assert list(load(rows_of(), file="other.csv")[1]) == ["mine", "other"]


def test_factors_with_more_levels_give_a_task_with_a_space(load, run, tmp_path):
    grid = np.random.default_rng(0).random((3, 4, 2)).cumsum(axis=1).round(3)
    settings = product(["lru", "lfu", "arc"], [1, 10, 20, 100], ["false", "true"])
    rows = [",".join(map(str, (*cells, v))) for cells, v in zip(settings, grid.flat, strict=True)]
    task = load(rows, "--factor", "cache=lru,lfu,arc", "--factors", "cache,warm,fuse")[1]["mine"]
    assert task.space == wwbcore.Space([3, 4, 2], ordered=[1])
    assert task.native_values.tolist() == grid.ravel().tolist()
    raw = wwbcore.sweep(grid, ["gp-effect"], [9], space=task.space).recovery.item()
    assert run_sweep([task], ["gp-effect"], [9]).summary["recovery"][0] == pytest.approx(raw)

    shown = json.loads(run("show", "mine", "--catalog", tmp_path / "cat", "--json").stdout)
    assert shown["best_mask"] == ",".join(map(str, task.space.at(grid.argmax())))
    assert (shown["n_classes"], shown["factors"][1]["sign_reversal"]) == (24, False)
    assert "lfu, arc instead of lru" in run("show", "mine", "--catalog", tmp_path / "cat").stdout
    with pytest.raises(ValueError, match="needs on/off factors"):
        Episode.start(None, task, 4)
    with pytest.raises(ValueError, match="replays on/off factors"):
        replay([task], function=lambda cache, warm, fuse: 0.5)
    with pytest.raises(ValueError, match="1 of 24 have none, such as cache=lru, warm=1"):
        load(rows[:1] + rows[2:])

    stored = json.loads(task.file.read_text())
    for levels, cause in [([3, 4, 3], "incomplete"), ([3, 2, 2], "12 cells"), ([32] * 9, "limit")]:
        space = {"levels": levels, "ordered": [False] * len(levels)}
        task.file.write_text(json.dumps(stored | {"space": space}))
        with pytest.raises(ValueError, match=cause):
            load_catalog(tmp_path / "cat")
