import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from tests.lab.sweeps.helpers import shards_in

import wwbcore
from wwblab.catalog import load_catalog
from wwblab.sweeps import SweepFolder, Synthetic, _plan, run_sweep
from wwblab.sweeps import manifest as manifests

SETTINGS = {"tasks": Synthetic(64, 4), "methods": ["gp-effect", "random-pair"], "budgets": [4, 8]}
FIXTURE = Path(__file__).parents[2] / "fixtures" / "sweep" / "v1"


@pytest.fixture
def finished(tmp_path, small_shards):
    run_sweep(**SETTINGS, out=tmp_path / "sweep")
    return tmp_path / "sweep"


def edit_manifest(folder, **changes):
    path = folder / "_manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_resuming_computes_only_what_is_missing(finished, monkeypatch):
    whole, summary = shards_in(finished), run_sweep(**SETTINGS).summary
    (finished / "shard-0000001.parquet").unlink()
    (finished / ".shard-0000001.parquet.0a1b2c3d.tmp").write_text("cut short")
    assert SweepFolder(finished).missing == 1
    # Neither the order of the flags nor another version's cut into shards is a setting.
    monkeypatch.setattr(_plan, "SHARD_ROWS", 1000)
    sweep = run_sweep(SETTINGS["tasks"], SETTINGS["methods"], [8, 4, 8], out=finished, threads=2)
    assert (sweep.resumed, sweep.records) == (192, 256)
    assert sweep.summary.equals(summary)
    assert shards_in(finished) == whole
    assert not list(finished.glob("*.tmp"))
    reordered = run_sweep(**SETTINGS | {"methods": SETTINGS["methods"][::-1]}, out=finished)
    assert reordered.resumed == 256


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"budgets": [4, 9]}, r"budgets \(8 4 there, 9 4 now\)"),
        ({"methods": ["gp-effect"]}, "methods"),
        ({"seeds": 2}, r"seeds \(1 there, 2 now\)"),
        ({"noise": 0.1}, r"noise \(0.0 there, 0.1 now\)"),
        ({"budgets": [0.25, 0.5]}, r"budgets \(4 8 there, 25% 50% now\)"),
        ({"purchases": True}, "purchases"),
        ({"goal": "max"}, r"goal \(effects there, max now\)"),
        ({"batch": 2}, "batch"),
        ({"intervals": 0.9}, "intervals"),
        ({"tasks": Synthetic(65, 4)}, "synthetic tables"),
        ({"tasks": Synthetic(64, 4, "noisy")}, "synthetic tables"),
        ({"tasks": None}, "tasks"),
    ],
)
def test_different_settings_are_refused(finished, change, cause):
    before = {path: path.read_bytes() for path in finished.iterdir()}
    with pytest.raises(ValueError, match=f"different settings: {cause}"):
        run_sweep(**SETTINGS | change, out=finished)
    assert {path: path.read_bytes() for path in finished.iterdir()} == before


def test_another_method_under_the_same_name_is_refused(finished):
    methods = ["random-pair", wwbcore.Method([1], "gp", name="gp-effect")]
    with pytest.raises(ValueError, match="the definition of gp-effect has changed"):
        run_sweep(**SETTINGS | {"methods": methods}, out=finished)


def test_a_changed_table_is_refused(tmp_path):
    wine = load_catalog()["wine"]
    run_sweep([wine], ["gp-effect"], out=tmp_path)
    with pytest.raises(ValueError, match="the contents of wine"):
        run_sweep([replace(wine, table=wine.table / 2)], ["gp-effect"], out=tmp_path)


def test_another_scorer_gives_a_finished_folders_rows_and_adds_none(finished, monkeypatch, caplog):
    monkeypatch.setattr(wwbcore, "SCORER_VERSION", 99)
    assert run_sweep(**SETTINGS, out=finished).resumed == 256
    assert "the rows that it gave then" in caplog.text
    (finished / "shard-0000000.parquet").unlink()
    with pytest.raises(ValueError, match=r"scorer 1 \(now 99\).*another folder"):
        run_sweep(**SETTINGS, out=finished)


@pytest.mark.parametrize("changed", [{"numpy": "2.0.0"}, {"backend": "another"}])
def test_other_software_resumes_where_the_methods_play_as_they_did(finished, caplog, changed):
    whole = shards_in(finished)
    edit_manifest(finished, versions=SweepFolder(finished).manifest.versions | changed)
    (finished / "shard-0000000.parquet").unlink()
    assert run_sweep(**SETTINGS, out=finished).resumed == 192
    assert "began with {} {}".format(*changed, *changed.values()) in caplog.text
    assert shards_in(finished) == whole


def test_structured_does_not_go_on_with_another_backend(tmp_path, small_shards):
    settings = SETTINGS | {"methods": ["gp-effect", "structured-fast"], "out": tmp_path}
    run_sweep(**settings)
    edit_manifest(tmp_path, versions=SweepFolder(tmp_path).manifest.versions | {"backend": "other"})
    assert run_sweep(**settings).resumed == 256
    (tmp_path / "shard-0000000.parquet").unlink()
    with pytest.raises(ValueError, match=r"rows of structured-fast would.*WWBCORE_BACKEND=other"):
        run_sweep(**settings, same_methods=True)


def test_an_upgrade_that_changes_a_methods_package_stops_the_resume(
    tmp_path, small_shards, monkeypatch
):
    settings = {
        "tasks": Synthetic(40, 3),
        "methods": ["gp-effect", DummyRegressor()],
        "budgets": [3],
    }
    run_sweep(**settings, out=tmp_path)
    (tmp_path / "shard-0000001.parquet").unlink()
    before = shards_in(tmp_path)
    monkeypatch.setattr("sklearn.__version__", "99")
    monkeypatch.setattr(DummyRegressor, "predict", lambda self, columns: columns[:, 0])
    with pytest.raises(
        ValueError, match=r"sklearn .*now 99.* rows of random\+DummyRegressor would"
    ):
        run_sweep(**settings, out=tmp_path)
    assert shards_in(tmp_path) == before


@pytest.mark.parametrize("damage", ["emptied", "cut", "flipped"])
def test_a_damaged_shard_is_named_and_computed_again(finished, caplog, damage):
    whole, path = shards_in(finished), finished / "shard-0000002.parquet"
    data = bytearray(path.read_bytes())
    column = pq.read_metadata(path).row_group(0).column(8)
    data[column.data_page_offset + column.total_compressed_size - 1] ^= damage == "flipped"
    path.write_bytes(data[: {"emptied": 0, "cut": len(data) // 2, "flipped": None}[damage]])
    folder = SweepFolder(finished)
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        folder.read(folder.shards[2])
    assert run_sweep(**SETTINGS, out=finished).resumed == 192
    assert path.name in caplog.text
    assert shards_in(finished) == whole


def test_a_page_header_that_cuts_the_purchases_short_is_damage(tmp_path):
    folder = SweepFolder(shutil.copytree(FIXTURE, tmp_path / "copy"))
    path = folder.path / folder.shards[0].name
    data = bytearray(path.read_bytes())
    data[1550] ^= 16  # The page's count of values, which no checksum covers.
    path.write_bytes(data)
    with pytest.raises(ValueError, match="not as many as were bought"):
        folder.read(folder.shards[0])


def test_a_shard_in_the_wrong_place_is_neither_counted_nor_overwritten(finished):
    shutil.copy(finished / "shard-0000000.parquet", finished / "shard-0000003.parquet")
    with pytest.raises(ValueError, match="not shard 3 of this sweep"):
        run_sweep(**SETTINGS, out=finished)


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="use an empty folder"):
        run_sweep(**SETTINGS, out=tmp_path)
    with pytest.raises(ValueError, match="is a file"):
        run_sweep(**SETTINGS, out=tmp_path / "notes.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_an_old_folder_with_no_rows_begins_anew_as_todays(tmp_path):
    """Or today's rows would be filed under the old release's way of scoring."""
    shutil.copy(FIXTURE.with_name("v2") / "_manifest.json", tmp_path)
    run_sweep(**SETTINGS, out=tmp_path)
    assert "best_run_regret" in SweepFolder(tmp_path).schema.names


def test_settings_that_cannot_run_do_not_claim_the_folder(tmp_path):
    with pytest.raises(ValueError, match="99"):
        run_sweep(Synthetic(2, 4), [wwbcore.Method([99], "gp")], out=tmp_path)
    assert run_sweep(**SETTINGS, out=tmp_path).records == 256


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 4}, "upgrade wwbcore"),
        ({"identities": {}}, "a method has no identity"),
        ({"shares": [0.5]}, "a budget for each share"),
        ({"grids": []}, "is damaged: grids"),
        ({"versions": {"numpy": "\ud800"}}, "is damaged: versions"),
        ({"synthetic": None}, "a grid does not match the tasks"),
    ],
)
def test_a_newer_or_damaged_manifest_is_refused(finished, changes, cause):
    edit_manifest(finished, **changes)
    with pytest.raises(ValueError, match=cause):
        SweepFolder(finished)


def test_opening_a_folder_goes_by_its_files_not_by_its_plan(finished, monkeypatch):
    before = SweepFolder(finished)
    manifest, count = before.manifest.model_dump(), before.shards[0].tables.stop * 10**7
    synthetic, [grid] = manifest["synthetic"] | {"count": count}, manifest["grids"]
    edit_manifest(finished, synthetic=synthetic, grids=[grid | {"tables": count}])
    made = Mock(side_effect=[*before.shards])  # It runs out if more shards are made.
    monkeypatch.setattr(manifests, "Shard", made)
    assert SweepFolder(finished).missing == 10**7 - len(before.shards)


def test_files_that_the_plan_lacks_are_passed_over(finished):
    shards = SweepFolder(finished).shards
    (finished / "shard-9999999.parquet").touch()
    (finished / shards[1].name).rename(finished / "shard-1.parquet")
    assert SweepFolder(finished).shards == [shards[0], *shards[2:]]


def test_a_newer_shard_is_refused(finished):
    folder = SweepFolder(finished)
    newer = pa.table({"other": [1]}, metadata={"wwb.version": "4"})
    pq.write_table(newer, finished / folder.shards[0].name)
    with pytest.raises(ValueError, match="upgrade wwbcore"):
        folder.read(folder.shards[0])


@given(position=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_a_flipped_bit_never_changes_a_row_silently(tmp_path, position, bit):
    folder = SweepFolder(shutil.copytree(FIXTURE, tmp_path / "copy", dirs_exist_ok=True))
    shard = folder.shards[0]
    rows, data = folder.read(shard), bytearray((folder.path / shard.name).read_bytes())
    data[int(position * len(data))] ^= 1 << bit
    (folder.path / shard.name).write_bytes(data)
    try:
        outcome = folder.read(shard).equals(rows)
    except ValueError as error:
        outcome = shard.name in str(error)
    assert outcome


def places_in(document, path=()):
    yield path
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield from places_in(document[key], (*path, key))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
@given(data=st.data(), value=JSON)
def test_any_edit_to_a_manifest_opens_or_is_refused_by_name(tmp_path, version, data, value):
    path = shutil.copytree(FIXTURE.parent / version, tmp_path / "copy", dirs_exist_ok=True)
    part = document = json.loads((path / "_manifest.json").read_text())
    *steps, last = data.draw(st.sampled_from(list(places_in(document))[1:]))
    for step in steps:
        part = part[step]
    part[last] = value
    (path / "_manifest.json").write_text(json.dumps(document))
    try:
        folder = SweepFolder(path)
        identities = [folder.manifest.identities[name] for name in folder.manifest.methods]
        outcome = identities and sum(len(folder.read(shard)) for shard in folder.shards) == 8
    except ValueError as error:
        outcome = str(path) in str(error)
    assert outcome


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_later_versions_open_whole(version):
    folder = SweepFolder(FIXTURE.parent / version)
    manifest, rows = folder.manifest, folder.read(folder.shards[0]).to_pydict()
    assert (manifest.noises, manifest.shares, folder.missing) == ([0.1], (0.25, 0.5), 0)
    assert (rows["share"][-1], rows["budget"][-1], len(rows["task"])) == (0.5, 8, 8)
    # A change to how built-in methods are hashed would stop stored sweeps from resuming.
    assert [manifest.identities[name].built_in for name in manifest.methods] == manifest.methods


def test_version_1_opens_whole():
    folder = SweepFolder(FIXTURE)
    [rows] = [folder.read(shard).to_pylist() for shard in folder.shards]
    assert (folder.missing, folder.manifest.rows, len(rows)) == (0, 8, 8)
    assert [task.name for task in folder.manifest.tasks] == ["wine"]
    last = rows[-1]
    assert (last["method"], last["budget"], last["seed"]) == ("random-pair", 14, 1)
    assert (last["recovery"], sorted(last["purchases"])) == (1, list(range(1, 15)))
