import tracemalloc
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.lab.sweeps.helpers import KEY, rows_in, shards_in

import wwbcore
from wwblab.catalog import load_catalog
from wwblab.sweeps import Synthetic, _plan, _synthetic, family_macro, run_sweep

METHODS = ["gp-effect", "random-pair"]


def test_each_row_is_the_episode_that_wwbcore_plays(tmp_path, small_shards):
    tables, budgets = Synthetic(21, 4), [0, 5, 40]
    sweep = run_sweep(tables, METHODS, budgets, 3, out=tmp_path, purchases=True)
    expected = wwbcore.sweep(
        tables.tables(0, 21), METHODS, budgets, range(3), bounds=(0, 1), purchases=True
    )
    rows = rows_in(tmp_path)
    assert len(shards_in(tmp_path)) > 3
    assert len(rows) == sweep.records == expected.recovery.size
    assert not rows.duplicated(KEY).any()
    for name, scores in {**expected.as_dict(), "bought": expected.bought}.items():
        np.testing.assert_array_equal(rows[name], scores.ravel(), err_msg=name)
    for row in rows.itertuples():
        order = expected.purchases[row.task, METHODS.index(row.method), row.seed]
        assert row.purchases.tolist() == order[: min(row.budget, 14)].tolist()


def test_shards_are_identical_at_any_thread_count(tmp_path):
    for threads in (1, 3):
        run_sweep(Synthetic(20_000, 4), METHODS, [8], out=tmp_path / f"{threads}", threads=threads)
    assert shards_in(tmp_path / "1") == shards_in(tmp_path / "3") != {}


def test_pandas_polars_and_duckdb_open_the_folder(tmp_path):
    tasks = load_catalog().select(["wine", "wine__d6", "breast_diagnostic"])
    run_sweep(tasks, METHODS, [0, 8], 2, out=tmp_path, purchases=True)
    frames = [
        pd.read_parquet(tmp_path),
        pl.read_parquet(tmp_path / "*.parquet").to_pandas(),
        pl.scan_parquet(tmp_path, hidden_file_prefix=["_", "."]).collect().to_pandas(),
        duckdb.read_parquet(str(tmp_path)).df(),
    ]
    seen = [
        sorted((*row[:-1], list(row[-1])) for row in frame.itertuples(index=False))
        for frame in frames
    ]
    assert len(seen[0]) == 24
    assert all(rows == seen[0] for rows in seen)


def test_the_summary_is_the_family_macro_of_the_rows(tmp_path, small_shards):
    wine = load_catalog()["wine"]
    tasks = [
        replace(wine, name=f"t{i}", family="ab"[i > 0], table=table)
        for i, table in enumerate(wwbcore.synthetic_tables(5, 4))
    ]
    summary = run_sweep(tasks, METHODS, [4, 8], 25, out=tmp_path).summary
    rows, scores = rows_in(tmp_path), ["recovery", "exact", "strict"]
    np.testing.assert_allclose(summary[scores], family_macro(rows, scores, ["method", "budget"]))
    exact = rows.groupby(["method", "budget"])["exact"].sum() / 25
    np.testing.assert_allclose(summary["exact_choices"], exact)
    assert set(summary["track"]) == {"custom"}
    assert summary.equals(run_sweep(tasks, METHODS, [4, 8], 25).summary)


def test_family_macro_weighs_tasks_and_families_equally():
    frame = pd.DataFrame(
        {"family": list("aaaab"), "task": list("xxxyz"), "recovery": [0, 0.3, 0.6, 0.5, 1]}
    )
    assert family_macro(frame) == pytest.approx(((0.3 + 0.5) / 2 + 1) / 2)
    assert family_macro(frame.assign(m="gp"), by="m").to_dict() == {"gp": pytest.approx(0.7)}


def test_a_generated_table_depends_on_its_number_alone(monkeypatch):
    monkeypatch.setattr(_synthetic, "BLOCK_CELLS", 64)
    whole = Synthetic(30, 4).tables(0, 30)
    assert len(np.unique(whole, axis=0)) > 25
    np.testing.assert_array_equal(Synthetic(10**9, 4).tables(5, 18, threads=2), whole[5:18])
    assert not np.array_equal(Synthetic(30, 4, rng=1).tables(0, 30), whole)


@given(
    count=st.integers(1, 10**6),
    d=st.integers(1, 20),
    seeds=st.integers(1, 10**4),
    budgets=st.sets(st.integers(0, 500), min_size=1, max_size=20),
    purchases=st.booleans(),
)
def test_shards_are_small_and_cover_the_sweep_once(count, d, seeds, budgets, purchases):
    methods = [*map(wwbcore.Method.of, METHODS)]
    grid = _plan._grid([], count, 2**d, methods, tuple(sorted(budgets)), seeds, purchases, 0, False)
    assert grid.tables_per_shard * grid.seeds_per_shard * 2 * len(budgets) <= 2**17
    assert grid.tables_per_shard << d <= 2**21
    if grid.shard_count < 5000:
        tables = Synthetic(count, d)
        manifest, _ = _plan.plan(
            tables,
            METHODS,
            budgets,
            seeds,
            None,
            0.0,
            (),
            purchases=purchases,
            goal="effects",
            batch=1,
            intervals=None,
        )
        shards = list(manifest.shards())
        assert sum(shard.rows for shard in shards) == count * 2 * len(budgets) * seeds
        assert len({(shard.tables, shard.seeds) for shard in shards}) == manifest.shard_count


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("grows", ["tables", "seeds"])
def test_memory_does_not_grow_with_the_sweep(tmp_path, monkeypatch, keep, grows):
    monkeypatch.setattr(_plan, "SHARD_ROWS", 2**13)
    monkeypatch.setattr(_synthetic, "BLOCK_CELLS", 2**14)

    def peak(scale):
        count, seeds = (2**13 * scale, 1) if grows == "tables" else (2**10, 8 * scale)
        out = tmp_path / str(scale) if keep else None
        tracemalloc.start()
        try:
            run_sweep(Synthetic(count, 4), ["random-pair"], [4], seeds, out=out)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    arrow = pa.total_allocated_bytes()
    few = peak(3)
    assert peak(24) < 2 * few
    assert pa.total_allocated_bytes() - arrow < 2**16
