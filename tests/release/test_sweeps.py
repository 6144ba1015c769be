"""After an upgrade in place, a sweep that release 397bd06 left half done opens and resumes."""

import json
import re

import pandas as pd
import pytest
from tests.release import work
from tests.release.frozen import FROZEN, contents

import wwbcore
from wwblab.reports import report
from wwblab.sweeps import SweepFolder

every_sweep = pytest.mark.parametrize("name", work.SWEEPS | work.WRONG_SWEEPS)


@every_sweep
def test_it_opens_whole(name):
    path = FROZEN / "sweeps" / name
    folder = SweepFolder(path)
    manifest = json.loads((path / "_manifest.json").read_text())
    assert folder.manifest.model_dump(mode="json", exclude_unset=True) == manifest
    assert (folder.manifest.noise, folder.manifest.shares) == (0, ())
    assert folder.missing == len(contents(FROZEN / "sweeps" / f"{name}-rest"))
    [shard] = folder.shards
    assert folder.read(shard).to_pandas().equals(pd.read_parquet(path / shard.name))


@pytest.mark.parametrize("name", work.SWEEPS)
def test_it_resumes_and_gives_the_rows_that_it_would_have(name, stored, caplog):
    folder = stored(f"sweeps/{name}")
    before, kept = contents(folder), len(pd.read_parquet(folder))
    sweep = work.SWEEPS[name](folder)
    assert sweep.resumed == kept < sweep.records
    assert contents(folder).items() >= before.items()
    assert f"began with wwbcore 1.0.0 and goes on with {wwbcore.__version__}" in caplog.text
    assert "damaged" not in caplog.text
    assert SweepFolder(folder).missing == 0

    for shard in (FROZEN / "sweeps" / f"{name}-rest").iterdir():
        now, then = pd.read_parquet(folder / shard.name), pd.read_parquet(shard)
        # Only `structured` is free to give other seeded results.
        fixed = ~then["method"].str.contains("structured")
        pd.testing.assert_frame_equal(now[fixed], then[fixed], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("percentages", "the clipping to [0, 1] of percent"),
        ("namesakes", "random+<lambda>(fill=0.2)"),
    ],
)
def test_one_that_the_release_got_wrong_is_not_resumed_and_not_touched(name, cause, stored):
    folder = stored(f"sweeps/{name}")
    before = contents(folder)
    with pytest.raises(ValueError, match=re.escape(cause)) as refusal:
        work.WRONG_SWEEPS[name](folder)
    assert "Repeat its settings" not in str(refusal.value)
    assert contents(folder) == before


@every_sweep
def test_a_report_reads_it(name):
    rows = pd.read_parquet(FROZEN / "sweeps" / name)
    leaderboard = report(FROZEN / "sweeps" / name).leaderboard
    assert leaderboard["attempts"].sum() == len(rows)
    assert set(leaderboard["contestant"]) == set(rows["method"])
