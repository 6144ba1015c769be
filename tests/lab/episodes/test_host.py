import json
import multiprocessing
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.lab.episodes.conftest import as_predictions, masks_of, write_reference

from wwblab.catalog import load_reference
from wwblab.episodes import Episode, RefusedError

FIXTURE = Path(__file__).parents[2] / "fixtures" / "episode" / "v1"
FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def episode(tmp_path, toy):
    return Episode.start(tmp_path / "episode", toy, 3)


def test_starts_with_the_anchors_and_keeps_no_other_value(episode, toy):
    assert episode.status() == {
        "instance": "toy",
        "observations": {"0000": toy.table[0], "1111": toy.table[15]},
        "credits_remaining": 3,
        "closed": False,
    }
    stored = "".join(path.read_text() for path in episode.folder.iterdir())
    assert [str(value) in stored for value in toy.table] == [True, *[False] * 14, True]


@pytest.mark.parametrize("budget", [-1, 15])
def test_the_budget_must_fit_the_cube(tmp_path, toy, budget):
    with pytest.raises(RefusedError, match="from 0 to 14"):
        Episode.start(tmp_path / "episode", toy, budget)
    assert not (tmp_path / "episode").exists()


def test_starting_again_would_refund_and_is_refused(episode, toy):
    episode.observe(["0001"])
    with pytest.raises(RefusedError, match="already holds"):
        Episode.start(episode.folder, toy, 3)
    assert episode.status()["credits_remaining"] == 2


@given(st.lists(st.lists(st.sampled_from([*masks_of(4), "012", "", 3]), max_size=5), max_size=8))
def test_a_batch_costs_its_new_masks_or_is_refused_whole(toy, batches):
    episode, owned = Episode.start(None, toy, 5), {"0000", "1111"}
    for batch in batches:
        if set(batch) <= set(masks_of(4)) and len(owned | set(batch)) <= 7:
            owned |= set(batch)
            episode.observe(batch)
        else:
            with pytest.raises(RefusedError, match=r"bad mask|over budget"):
                episode.observe(batch)
        status = episode.status()
        assert status["observations"] == {mask: toy.table[int(mask, 2)] for mask in owned}
        assert status["credits_remaining"] == 7 - len(owned)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"0101": True}, "0101 is True, not a number"),
        ({"0101": np.True_}, "not a number"),
        ({"0101": "0.5"}, "not a number"),
        ({"0101": None}, "not a number"),
        ({"0101": float("nan")}, "finite"),
        ({"0101": float("inf")}, "finite"),
        ({"0101": 10**400}, "finite"),
        ({"0101": -1e-9}, r"in \[0, 1\]"),
        ({"101": 0.5}, "bad mask '101'"),
    ],
)
def test_a_refused_submission_leaves_the_episode_open(episode, toy, change, cause):
    with pytest.raises(RefusedError, match=cause):
        episode.submit(as_predictions(toy.table) | change)
    assert episode.submit(as_predictions(toy.table))["closed"]


def test_only_a_closed_episode_is_scored_and_it_takes_nothing_more(episode, toy):
    with pytest.raises(RefusedError, match="15 missing: 0001"):
        episode.submit({"0000": 0.5})
    with pytest.raises(RefusedError, match="not closed"):
        episode.score()
    episode.submit(as_predictions(toy.table) | {"0000": 0, "1111": 1})
    score = Episode(episode.folder).score()
    assert (score["effect_recovery"], score["prediction_table"]) == (1, as_predictions(toy.table))
    with pytest.raises(RefusedError, match="closed"):
        episode.observe(["0000"])
    with pytest.raises(RefusedError, match="closed"):
        episode.submit(as_predictions(toy.table))


def test_scores_of_a_case_worked_by_hand(tmp_path):
    # True effects are 0.4, 0.8 and 0.2, 0.6; predicted ones 0.5, 0.5 and 0.5, 0.5.
    truth = {"00": 0.0, "01": 0.2, "10": 0.4, "11": 1.0}
    (tmp_path / "r.json").write_text(json.dumps({"instance": "r", "family": "f", "truth": truth}))
    episode = Episode.start(None, load_reference(tmp_path / "r.json"), 0)
    episode.submit(dict.fromkeys(truth, 0.5))
    score = episode.score()
    assert score.pop("prediction_table") == {"00": 0, "01": 0.5, "10": 0.5, "11": 1}
    assert score == pytest.approx(
        {
            "effect_mae": 0.2,
            "interaction_mae": 0.4,
            "grid_mae": 0.1,
            "effect_recovery": 0.6,
            "support_regret": 0,
            "selected_mask": "11",
            "exact_optimal_choice": True,
            "near_optimal_choice": True,
            "strict_effect_reconstruction": False,
            "mean_absolute_true_edge_effect": 0.5,
            "true_utility_range": 1,
            "n_effect_contrasts": 4,
            "n_interaction_contrasts": 1,
        }
    )


def test_every_action_is_refused_once_the_reference_changes(episode, toy):
    toy.file.write_text(toy.file.read_text().replace(str(toy.table[5]), "0.5"))
    table = as_predictions(toy.table)
    for action in (episode.status, episode.score, lambda: episode.observe(["0001"])):
        with pytest.raises(RefusedError, match="has changed"):
            action()
    toy.file.unlink()
    with pytest.raises(RefusedError, match="is gone"):
        episode.submit(table)


def buy_three(folder, barrier, buyer, receipts):
    barrier.wait()
    for mask in masks_of(6)[1 + 3 * buyer : 4 + 3 * buyer]:
        try:
            Episode(folder).observe([mask])
        except RefusedError:
            continue
        receipts.put(mask)


def test_twenty_processes_never_overspend(tmp_path):
    task = load_reference(write_reference(tmp_path / "toy.json", d=6))
    episode = Episode.start(tmp_path / "episode", task, 25)
    barrier, receipts = FORK.Barrier(20), FORK.SimpleQueue()
    buyers = [
        FORK.Process(target=buy_three, args=(episode.folder, barrier, buyer, receipts))
        for buyer in range(20)
    ]
    for buyer in buyers:
        buyer.start()
    for buyer in buyers:
        buyer.join()
    assert [buyer.exitcode for buyer in buyers] == [0] * 20
    acknowledged = []
    while not receipts.empty():
        acknowledged.append(receipts.get())
    status = episode.status()
    assert (len(acknowledged), status["credits_remaining"]) == (25, 0)
    assert set(status["observations"]) == {"000000", "111111", *acknowledged}


def test_threads_may_share_one_object(episode):
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(episode.observe, [mask]) for mask in masks_of(4)[1:-1]]
    assert sum(future.exception() is None for future in futures) == 3
    assert len(episode.status()["observations"]) == 5


def buy_until_killed(folder, pipe):
    episode = Episode(folder)
    # However late the kills come, twenty buyers must not run out of masks.
    for mask in sorted(set(masks_of(10)) - set(episode.status()["observations"]))[:50]:
        episode.observe([mask])
        pipe.send(mask)


def test_kill_9_loses_no_acknowledged_purchase(tmp_path):
    task = load_reference(write_reference(tmp_path / "toy.json", d=10))
    folder, acknowledged = Episode.start(tmp_path / "episode", task, 1022).folder, set()
    for delay in np.random.default_rng(0).uniform(0, 0.004, 20):
        ours, theirs = FORK.Pipe(duplex=False)
        buyer = FORK.Process(target=buy_until_killed, args=(folder, theirs))
        buyer.start()
        acknowledged.add(ours.recv())
        time.sleep(delay)
        os.kill(buyer.pid, signal.SIGKILL)
        buyer.join()
        while ours.poll():
            acknowledged.add(ours.recv())
        status = Episode(folder).status()
        assert acknowledged <= set(status["observations"])
        assert len(status["observations"]) + status["credits_remaining"] == 1024


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"format": "other"}, "not a wwb-episode file"),
        ({"credits_remaining": -1}, "credits_remaining"),
        ({"observations": {"01": 0.5}}, "bad mask '01'"),
        ({"submission": [0.5]}, "16 values"),
    ],
)
def test_a_newer_or_damaged_state_is_named(episode, change, cause):
    path = episode.folder / "episode.jsonl"
    path.write_text(json.dumps(json.loads(path.read_text()) | change) + "\n")
    with pytest.raises(ValueError, match=rf"episode\.json.*{cause}"):
        episode.status()


def test_a_cut_purchase_never_happened(episode):
    episode.observe(["0001"])
    episode.observe(["0010"])
    path = episode.folder / "episode.jsonl"
    path.write_bytes(path.read_bytes()[:-1])
    assert episode.status()["credits_remaining"] == 2
    status = episode.observe(["0100"])
    assert list(status["observations"]) == ["0000", "1111", "0001", "0100"]
    assert Episode(episode.folder).status() == status


def test_version_1_opens_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "v1"))
    episode = Episode(".")
    assert episode.status() == {
        "instance": "tiny",
        "observations": {"00": 0, "11": 1, "01": 0.2},
        "credits_remaining": 0,
        "closed": True,
    }
    assert episode.score()["effect_recovery"] == pytest.approx(0.9)
