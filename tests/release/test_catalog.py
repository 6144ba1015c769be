"""A catalog folder of each release opens whole, and its unfinished tasks go on."""

import json
from unittest.mock import patch

import pytest
from tests.release import work_397bd06 as work
from tests.release.frozen import FIRST, SECOND, answers, contents

from wwblab.catalog import export, load_catalog, replay
from wwblab.catalog.building.recipe import Recipe

TABLE = [0.2, 0.3, 0.2, 0.3, 0.6, 0.7, 0.8, 0.9]


def test_it_opens_whole(release, tmp_path):
    tasks = load_catalog(release / "catalog")
    assert {name: task.digest for name, task in tasks.items()} == answers(release, "catalog")
    task = tasks["finished"]
    assert task.table.tolist() == pytest.approx(TABLE)
    assert task.native_values.tolist() == [2, 3, 2, 3, 6, 7, 8, 9]
    assert [factor.name for factor in task.factors] == ["heat", "fan", "lid"]
    assert [(rule.factor, dict(rule.when)) for rule in task.rules] == [(1, {0: 0})]
    assert len(set(task.prediction_hashes)) == 6
    export(tasks.values(), tmp_path)
    for part in ("evaluator/references", "public/tasks"):
        now, then = contents(tmp_path / part), contents(release / "catalog" / part)
        assert now.keys() == then.keys()
        for name, text in then.items():
            assert json.loads(now[name]).items() >= json.loads(text).items()


@pytest.mark.parametrize(("name", "calls"), [("finished", 0), ("unfinished", 4)])
def test_a_function_is_called_only_for_what_is_missing(release, stored, name, calls):
    oven = work.Oven()
    assert work.build(oven, stored(release / "catalog"), name).table.tolist() == pytest.approx(
        TABLE
    )
    assert oven.calls == calls


def test_a_task_of_a_function_replays(release):
    task = load_catalog(release / "catalog")["finished"]
    assert replay([task], function=work.Oven())["finished"].max_difference == 0


def test_generating_goes_on_from_the_stored_cells(stored):
    """Progress is filed under a hash of the workflow's source, so that must not have changed."""
    with patch.object(Recipe, "measure", autospec=True, side_effect=Recipe.measure) as measure:
        resumed, finished = work.generate_two(stored(FIRST / "catalog")).values()
    assert finished.digest == answers(FIRST, "catalog")[finished.name]
    assert measure.call_count == len(resumed.table) // 2


def test_the_source_in_a_card_still_runs():
    tasks = [*load_catalog().values(), *load_catalog(FIRST / "catalog").values()]
    sources = {t.family: t.card["source_code"] for t in tasks if t.name != "finished"}
    assert len(sources) >= 9
    for source in sources.values():
        namespace = {"__name__": __name__}
        exec(source, namespace)
        assert callable(namespace["predict"])


def test_an_imported_task_keeps_its_units():
    task = load_catalog(SECOND / "catalog")["speed"]
    assert task.native_values.tolist() == [61, 64.5, 70, 78.5, 60, 66, 75, 91]
    assert task.table.tolist() == pytest.approx((task.native_values - 60) / 31)
