"""The figures in docs/structured.md, less about three standard errors of their means."""

import xml.etree.ElementTree as ET
from functools import partial

import numpy as np
import pytest
from benchmarks import accuracy, corpus

import wwbcore
from wwblab.sweeps import family_macro

SEEDS, FIELD_SEEDS = 20, 5


@pytest.mark.parametrize(
    ("track", "floors"),
    [("four", {8: 0.785}), ("paired", {20: 0.745, 32: 0.905}), ("added", {20: 0.735, 32: 0.895})],
)
def test_recovery_on_the_catalog(published, track, floors):
    tasks = [task for task in published.values() if task.track == track]
    found = wwbcore.sweep(
        [task.table for task in tasks], ["structured"], list(floors), range(SEEDS)
    )
    by_task, families = (
        found.recovery[:, 0].mean(axis=-1),
        np.array([task.family for task in tasks]),
    )
    means = np.mean([by_task[families == family].mean(axis=0) for family in set(families)], axis=0)
    assert (means >= list(floors.values())).all(), means


def test_recovery_and_coverage_on_the_field(shared):
    cases = [
        case for case in accuracy.field_cases(shared / "field/surfaces") if len(case.table) <= 256
    ]
    frame = accuracy.episodes(cases, FIELD_SEEDS)
    means = family_macro(frame, ["recovery", "coverage"], by="method")
    assert len(cases) == 18
    assert means.recovery["gp-effect"] == pytest.approx(0.513, abs=1e-3)
    assert means.recovery["structured"] >= 0.58
    assert 0.85 <= means.coverage["structured"] <= 0.95


def test_recovery_and_coverage_on_real_grids(shared):
    real = corpus.Corpus(shared / "corpus", seeds=1)
    small = (table for table in real.tables("mixed-level") if table.space.size <= 100)
    means = real.means(small, partial(corpus.grid_scores, real)).mean()
    assert means["recovery"] >= means["ard-gp"] + 0.06
    assert 0.88 <= means["coverage"] <= 0.98  # these small grids have 95%, and all grids 93%


def test_the_report_has_a_row_for_each_budget_and_a_chart(tmp_path):
    table = wwbcore.synthetic_tables(1, 4)[0]
    frame = accuracy.episodes([accuracy.Case("four", "family", "task", table, (4, 8))], 1, True)
    lines = accuracy.accuracy_table(frame)
    expected = wwbcore.score(table, wwbcore.explore(table.item, 4, 8).table).recovery
    assert len(lines) == 4
    assert lines[3].startswith(f"| four, 8 | {expected:.3f} |")
    accuracy.draw(frame, tmp_path / "chart.svg")
    assert {"structured", "four"} <= set(ET.parse(tmp_path / "chart.svg").getroot().itertext())
