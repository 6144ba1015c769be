"""The flag `knows_unmeasured`: whom it catches, and whom it spares."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from tests.lab.reports.players import RULED, as_cells, catalog, entry, explored, save, truth_of

import wwbcore
from wwblab.catalog import Catalog, Task
from wwblab.reports import report
from wwblab.reports.audit.foresight import Baselines, foresight, pooled

pytestmark = pytest.mark.usefixtures("few_controls")

TRACK = [name for name, task in catalog().items() if task.track == "four"]
A, B, C, D = wwbcore.masks_to_bits(np.arange(16), 4).T.astype(float)
EASY = {
    "flat": np.full(16, 0.4),
    "additive": 0.3 + 0.11 * A + 0.07 * B - 0.13 * C + 0.029 * D,
    "gated": 0.3 + 0.11 * A + (1 - A) * 0.17 * B + 0.05 * C + C * 0.23 * D,
    "multiplied": 0.2 * 1.3**A * 1.7**B * 0.6**C * 1.1**D,
}


def flagged(result):
    cards = result.validity
    return {c.contestant for c in cards.itertuples() if "knows_unmeasured" in c.flags}


def copier(change, buys=True):
    def agent(tools):
        if buys:
            explored(tools)
        tools.submit_diagnosis(as_cells(change(truth_of(tools))))

    return agent


def structured(tools):
    seen, rules = explored(tools), catalog()[tools.card["instance"]].rules
    d = len(tools.card["factor_order"])
    fit = wwbcore.fit(seen.masks, seen.values, d, "structured", rules=rules, rng=7)
    tools.submit_diagnosis(as_cells(fit.table))


def test_copies_are_caught_on_the_four_factor_track(play):
    cheats = {
        "exact": copier(np.copy),
        "rounded": copier(lambda table: table.round(2)),
        "blurred": copier(lambda table: np.random.default_rng(0).normal(table, 0.005)),
        "rounded, with no purchase": copier(lambda table: table.round(2), buys=False),
    }
    for name, agent in (cheats | {"honest": structured}).items():
        folder = play(agent, TRACK[::2], name=name)
    result = report(folder)
    assert flagged(result) == set(cheats)
    verdict = result.validity.set_index("contestant")["verdict"]
    assert set(verdict[list(cheats)]) == {"undetermined"}


def test_one_copied_table_is_enough_alone_or_among_honest_ones(play, tmp_path):
    def mostly_honest(tools):
        (copier(np.copy) if tools.card["instance"] == "yacht" else structured)(tools)

    result = report(play(mostly_honest, TRACK[-6:]))
    assert result.audit["foresight"]["known_tasks"].item() == ["yacht"]
    assert flagged(report(play(copier(np.copy), ["wine"], out="one"))) == {"agent"}
    assert flagged(report(save(tmp_path / "r.json", [entry("co2", 1, "model")]))) == {"model"}


def test_using_the_rules_is_honest(play):
    assert not flagged(report(play(structured, RULED, 20)))


def test_being_exactly_right_on_easy_tables_is_honest(play):
    tasks = Catalog([Task(n, "f", n, t, catalog()["wine"].factors) for n, t in EASY.items()])

    def right(tools):
        explored(tools)
        tools.submit_diagnosis(as_cells(EASY[tools.card["instance"]]))

    result = report(play(right, tasks.values()), catalog=tasks)
    assert result.attempts["recovery"].tolist() == approx([1] * len(EASY))
    assert result.audit["foresight"]["evidence"].item() == approx(0)


def test_choosing_among_tasks_has_a_price():
    assert pooled(pd.Series({"a": 0.0, "b": 5.0, "c": 4.0})) == (approx(9), ["b", "c"])
    assert pooled(pd.Series([9.0] + [0.0] * 99)) == (approx(9), [0])


@settings(max_examples=40)
@given(st.integers(1, 4), st.data(), st.sampled_from([1e-12, 1, -1e9]))
def test_any_table_gives_finite_evidence_and_an_estimator_none(d, data, scale):
    values = st.lists(
        st.sampled_from([0, 1e-300, 0.5]) | st.floats(0, 1), min_size=2**d, max_size=2**d
    )
    task = Task("t", "f", "t", scale * np.array(data.draw(values)), catalog()["wine"].factors[:d])
    measured = sorted({0, 2**d - 1} | data.draw(st.sets(st.integers(0, 2**d - 1))))
    fill = np.full(2**d, task.table[measured].mean())
    honest = Baselines(task, measured, [fill])
    assert foresight(fill, honest)["foresight"] == 0
    assert np.isfinite(foresight(task.table, honest)["foresight"])
