"""After an upgrade in place, the sweep folders of each release open and resume."""

import json
import re
import shutil

import pandas as pd
import pytest
from tests.release import work_397bd06 as work
from tests.release import work_a8027cd as second_work
from tests.release.frozen import FIRST, SECOND, answers, contents

import wwbcore
from wwblab.reports import report
from wwblab.sweeps import SweepFolder

every_sweep = pytest.mark.parametrize("name", work.SWEEPS | work.WRONG_SWEEPS)


@every_sweep
def test_it_opens_whole(name):
    path = FIRST / "sweeps" / name
    folder = SweepFolder(path)
    manifest = json.loads((path / "_manifest.json").read_text())
    opened = folder.manifest.model_dump(mode="json", exclude_unset=True, exclude={"identities"})
    definitions = manifest.pop("definitions")
    assert opened == manifest
    for method, identity in folder.manifest.identities.items():
        assert identity.design or definitions[method].startswith(identity.design_label)
        assert identity.estimator or identity.estimator_label in definitions[method]
    assert (folder.manifest.noises, folder.manifest.shares) == ([0], ())
    assert folder.missing == len(contents(FIRST / "sweeps" / f"{name}-rest"))
    [shard] = folder.shards
    assert folder.read(shard).to_pandas().equals(pd.read_parquet(path / shard.name))


def test_it_resumes_and_gives_the_rows_that_it_would_have(stored, caplog):
    folder = stored(FIRST / "sweeps/generated")
    before, kept = contents(folder), len(pd.read_parquet(folder))
    sweep = work.SWEEPS["generated"](folder)
    assert sweep.resumed == kept < sweep.records
    assert contents(folder).items() >= before.items()
    assert f"began with wwbcore 1.0.0 (now {wwbcore.__version__})" in caplog.text
    assert "damaged" not in caplog.text
    assert SweepFolder(folder).missing == 0
    for shard in (FIRST / "sweeps/generated-rest").iterdir():
        now, then = pd.read_parquet(folder / shard.name), pd.read_parquet(shard)
        pd.testing.assert_frame_equal(now, then, atol=1e-9)


def test_it_does_not_resume_with_methods_that_have_changed_since(stored):
    folder = stored(FIRST / "sweeps/tasks")
    before, changed = contents(folder), "gp-then-structured, structured, structured+ridge-pair"
    with pytest.raises(ValueError, match=re.escape(f"remaining rows of {changed} would differ")):
        work.sweep_of_tasks(folder, same_methods=True)  # It has plug-ins.
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("percentages", "the clipping to [0, 1] of percent"),
        ("namesakes", "random+<lambda>(fill=0.2)"),
    ],
)
def test_one_that_the_release_got_wrong_is_not_resumed_and_not_touched(name, cause, stored):
    folder = stored(FIRST / f"sweeps/{name}")
    before = contents(folder)
    with pytest.raises(ValueError, match=re.escape(cause)):
        work.WRONG_SWEEPS[name](folder)
    assert contents(folder) == before


@every_sweep
def test_a_report_reads_it(name):
    rows = pd.read_parquet(FIRST / "sweeps" / name)
    leaderboard = report(FIRST / "sweeps" / name).leaderboard
    assert leaderboard["attempts"].sum() == len(rows)
    assert set(leaderboard["contestant"]) == set(rows["method"])


@pytest.mark.parametrize("name", second_work.SWEEPS)
def test_a_finished_folder_of_version_2_gives_its_rows(name, stored, caplog):
    path = stored(SECOND / "sweeps" / name)
    before, folder = contents(path), SweepFolder(path)
    assert (len(folder.shards), folder.missing) == (2, 0)
    for shard in folder.shards:
        assert folder.read(shard).to_pandas().equals(pd.read_parquet(path / shard.name))
    sweep, then = second_work.SWEEPS[name](path), pd.DataFrame(answers(SECOND, "sweeps")[name])
    assert sweep.resumed == sweep.records == len(pd.read_parquet(path))
    pd.testing.assert_frame_equal(sweep.summary[then.columns], then)
    assert contents(path) == before
    assert ("may have changed" in caplog.text) == (name == "plugins")
    assert set(report(path).leaderboard["contestant"]) == set(then["method"])


@pytest.mark.parametrize("name", second_work.SWEEPS)
def test_an_unfinished_folder_of_version_2_resumes_only_with_the_same_rows(name, stored):
    path, shard = stored(SECOND / "sweeps" / name), "shard-0000001.parquet"
    (path / shard).unlink()
    before = contents(path)
    if name == "plugins":
        with pytest.raises(ValueError, match=r"paired may have changed.* --same-methods"):
            second_work.SWEEPS[name](path)
        assert contents(path) == before
    try:
        sweep = second_work.SWEEPS[name](path, same_methods=name == "plugins")
    except ValueError as error:
        refused = re.search("remaining rows of (.*) would differ", str(error))[1].split(", ")
    else:
        refused = []
        assert sweep.resumed == sweep.records / 2
        now, then = (pd.read_parquet(root / shard) for root in (path, SECOND / "sweeps" / name))
        pd.testing.assert_frame_equal(now, then, atol=1e-6)
    assert contents(path) == before if refused else contents(path).items() > before.items()
    if name == "noise-and-shares":  # Version 2 drew other noise, and scored cells at noisy values.
        assert refused == ["gp-effect", "random-pair"]
    else:  # The paper's controls and the plug-ins play as they did.
        assert all(re.search("(?i)structured|least-squares", method) for method in refused)


def test_of_version_1_only_the_plugins_need_the_flag(stored, caplog):
    folder = stored(FIRST / "sweeps/tasks")
    with pytest.raises(ValueError, match=r"farthest\+MeanFill may have changed.* --same-methods"):
        work.sweep_of_tasks(folder)
    for shard in (FIRST / "sweeps/tasks-rest").iterdir():
        shutil.copy(shard, folder)
    sweep = work.sweep_of_tasks(folder)
    assert sweep.resumed == sweep.records
    assert re.findall(r"(\S+) may have changed", caplog.text) == [
        "farthest+MeanFill",
        "random+Ridge",
        "tests.release.plugins:PAIRED",
    ]


def test_a_built_in_method_of_version_2_with_changed_settings_is_refused(stored, monkeypatch):
    def other_lengths(design, estimator, **options):
        design = wwbcore.HammingGP(lengths=[1, 3]) if "name" in options else design
        return wwbcore.Method(design, estimator, **options)

    monkeypatch.setattr(second_work, "Method", other_lengths)
    with pytest.raises(ValueError, match="the definition of gp-short has changed"):
        second_work.sweep_of_other_settings(stored(SECOND / "sweeps/other-settings"))


def test_a_damaged_shard_is_not_replaced_by_a_plugin_that_may_have_changed(stored):
    folder = stored(SECOND / "sweeps/plugins")
    (folder / "shard-0000001.parquet").write_bytes(b"")
    with pytest.raises(ValueError, match="--same-methods"):
        second_work.sweep_of_plugins(folder)
