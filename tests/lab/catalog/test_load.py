import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wwbcore
from wwblab.catalog import build_task, export, load_catalog, load_reference

V1 = Path(__file__).parents[2] / "fixtures" / "catalog" / "v1"
TRUTH = {"00": 0.1, "01": 0.2, "10": 0.4, "11": 1}
GOOD = {"instance": "toy", "family": "toys", "truth": TRUTH}


def write(folder, document, name="toy.json", part="evaluator/references"):
    path = folder / part / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((document if isinstance(document, str) else json.dumps(document)).encode())
    return path


def test_the_built_in_catalog_has_the_benchmark(builtin):
    tasks = builtin.values()
    assert Counter(task.track for task in tasks) == {"four": 22, "paired": 6, "added": 8}
    assert len({task.source for task in tasks}) == 30
    assert len({task.family for task in tasks}) == 8
    for task in tasks:
        assert task.card.keys() == {"source_name", "utility", "data", "source_code"}
        assert len(task.native_values) == len(task.prediction_hashes) == len(task.table)
        assert "scikit-learn" in task.provenance["libraries"]
    assert "stand-in" in builtin["arguana"].card["data"]["note"]


def test_a_four_factor_task_is_its_variant_with_two_factors_off(builtin):
    for task in builtin.select(tracks=["paired"]):
        assert np.array_equal(task.table[::4], builtin[task.source].table)


def test_the_release_gets_tracks_rules_and_cards_by_name(shared, builtin):
    published = load_catalog(shared / "published")
    assert list(published) == list(builtin)
    classes = {
        name: len(set(wwbcore.representatives(task.n_factors, task.rules)))
        for name, task in published.items()
        if task.rules
    }
    assert classes == {"concrete__d6": 36, "wine__d6": 48, "astronaut__d6": 36, "scifact__d6": 48}
    for name, task in published.items():
        ours = builtin[name]
        assert (task.track, task.family, task.factors) == (ours.track, ours.family, ours.factors)
        assert "data" not in task.card


def test_a_namesake_that_breaks_the_rules_gets_none(tmp_path, caplog):
    truth = {f"{mask:06b}": mask / 64 for mask in range(64)}
    task = load_reference(write(tmp_path, GOOD | {"instance": "wine__d6", "truth": truth}))
    assert task.rules == ()
    assert "wine__d6 breaks the rules" in caplog.text


def test_a_namesake_of_another_size_is_custom(tmp_path):
    task = load_reference(write(tmp_path, GOOD | {"instance": "wine__d6"}))
    assert (task.track, task.rules, task.card) == ("custom", (), {})


def test_a_card_and_measurements_as_the_release_writes_them(tmp_path):
    native = {
        mask: {"native_metric": "mae", "native_value": 9 * value, "wall_seconds": 1, "warnings": []}
        for mask, value in TRUTH.items()
    }
    write(tmp_path, GOOD | {"native_measurements": native, "more": [1]})
    card = {"factor_order": ["B", "A"], "factors": {"A": "salt", "B": "heat"}, "utility": "taste"}
    write(tmp_path, card, part="public/tasks")
    task = load_catalog(tmp_path)["toy"]
    assert task.factors == (("B", "heat"), ("A", "salt"))
    assert (task.native_metric, task.native_values[3], task.prediction_hashes) == ("mae", 9, None)
    assert task.card == {"utility": "taste"}


@given(st.data(), st.integers(1, 5))
def test_key_order_and_layout_change_nothing(tmp_path, data, n_factors):
    size = 2**n_factors
    table = data.draw(st.lists(st.floats(0, 1), min_size=size, max_size=size))
    truth = [(f"{mask:0{n_factors}b}", value) for mask, value in enumerate(table)]
    plain = load_reference(write(tmp_path, GOOD | {"truth": dict(truth)}))
    text = json.dumps(GOOD | {"truth": dict(data.draw(st.permutations(truth)))}, indent=2)
    other = load_reference(write(tmp_path, "\ufeff" + text.replace("\n", "\r\n")))
    assert other.table.tolist() == table
    assert other.digest == plain.digest


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("", "not valid JSON"),
        ('{"instance": "toy", "tru', "not valid JSON"),
        ('{"truth": {"0": 0, "0": 1}}', "'0' is repeated"),
        ([], "JSON object"),
        ({"instance": "toy", "family": "toys"}, "truth: Field required"),
        ({"instance": "toy", "truth": TRUTH}, "family: Field required"),
        (GOOD | {"truth": {}}, "truth: .* at least 1 item"),
        (GOOD | {"truth": [0.1, 0.2]}, "truth: .* dictionary"),
        (GOOD | {"truth": {"00": 0, "01": 0, "11": 0}}, r"1 of 4 masks are missing \(10\)"),
        (GOOD | {"truth": TRUTH | {"1": 0}}, "'1' is none of the masks from 00 to 11"),
        (GOOD | {"truth": TRUTH | {"1x": 0}}, "'1x' is none of the masks from 00 to 11"),
        (GOOD | {"truth": {"0" * 60: 0}}, "60 factors; the limit"),
        (GOOD | {"truth": TRUTH | {"10": float("nan")}}, "truth.10: .* finite"),
        (GOOD | {"truth": TRUTH | {"10": True}}, "truth.10: .* number"),
        (GOOD | {"truth": TRUTH | {"10": "0.5"}}, "truth.10: .* number"),
        (GOOD | {"truth": TRUTH | {"10": 1.5}}, r"mask 10 is 1.5, outside \[0, 1\]"),
        (GOOD | {"instance": "../toy"}, "task name"),
        (GOOD | {"format_version": 2}, "version 2.*upgrade"),
        (GOOD | {"declared_rules": [{"factor": "C", "when": {}}]}, "unknown factor 'C'"),
        (GOOD | {"declared_rules": [{"factor": "A", "when": {"A": 0}}]}, "own guard"),
        (GOOD | {"declared_rules": [{"factor": "A", "when": {"B": 0}}]}, "breaks its rule"),
    ],
)
def test_a_broken_reference_is_named_with_its_cause(tmp_path, document, cause):
    write(tmp_path, document)
    with pytest.raises(ValueError, match=f"toy.json.*{cause}"):
        load_catalog(tmp_path)


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        ({"instance": "other"}, "card of 'other'"),
        ({"factor_order": "ABC"}, "2 distinct factors"),
        ({"data": {"rows": float("nan")}}, "NaN"),
        ({"factors": {"A": "\ud800", "B": ""}}, "surrogate"),
        ({"source_code": 3}, "source_code: .* string"),
    ],
)
def test_a_broken_card_is_refused(tmp_path, card, cause):
    write(tmp_path, GOOD)
    write(tmp_path, card, part="public/tasks")
    with pytest.raises(ValueError, match=cause):
        load_catalog(tmp_path)


def test_folders_that_are_no_catalog(tmp_path):
    with pytest.raises(ValueError, match="not a folder"):
        load_catalog(tmp_path / "absent")
    write(tmp_path, "left by macOS", name="._toy.json")
    with pytest.raises(ValueError, match="no evaluator/references"):
        load_catalog(tmp_path)
    write(tmp_path, GOOD)
    write(tmp_path, GOOD, name="toy copy.JSON")
    with pytest.raises(ValueError, match="two tasks are named 'toy'"):
        load_catalog(tmp_path)


def test_select(builtin):
    chosen = builtin.select(["wine__d6", "nile", "wine", "nile"], ["four"])
    assert [task.name for task in chosen] == ["nile", "wine"]
    with pytest.raises(ValueError, match="unknown task 'Wine': did you mean wine"):
        builtin.select(["Wine"])
    with pytest.raises(ValueError, match="unknown track 'six'"):
        builtin.select(tracks=["six"])
    with pytest.raises(ValueError, match="no task of wine is on the track added"):
        builtin.select(["wine"], ["added"])


def test_an_export_reads_back_the_same(builtin, tmp_path):
    export(builtin.values(), tmp_path)
    for name, task in load_catalog(tmp_path).items():
        ours = builtin[name]
        assert (task.digest, task.rules, task.card) == (ours.digest, ours.rules, ours.card)
    card = json.loads((tmp_path / "public/tasks/wine.json").read_text())
    assert card["factor_order"] == list(card["factors"]) == list("ABCD")
    assert card["free_observations"][1] == {"mask": "1111", "utility": builtin["wine"].table[-1]}


def test_format_1_opens_whole(tmp_path):
    task = load_catalog(V1)["toast"]
    assert task.table.tolist() == [0.2, 0.2, 0.6, 0.9]
    assert task.native_values.tolist() == [2, 2, 6, 9]
    assert task.factors == (("heat", "Toast it."), ("longer", "For a minute more."))
    assert task.rules == (wwbcore.Rule(1, when={0: 0}),)
    assert task.prediction_hashes[0] == task.prediction_hashes[1] != task.prediction_hashes[2]

    # Its progress file stops before the last mask.
    [progress] = (V1 / "evaluator/progress").iterdir()
    write(tmp_path, progress.read_text(), progress.name, "evaluator/progress")
    resumed = build_task(lambda heat, longer: 10, tmp_path, name="toast", score_range=(0, 10))
    assert resumed.table.tolist() == [0.2, 0.2, 0.6, 1.0]


def test_reading_a_catalog_loads_no_heavy_library():
    code = "import sys, wwblab.catalog as c; c.load_catalog(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "pandas", "skimage", "pooch", "networkx"} & set(loaded)
