import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from tests.lab.episodes.conftest import as_predictions, masks_of

import wwbcore
from wwblab.catalog import Task
from wwblab.episodes import Env, Limits


def submit(**arguments):
    return {"name": "submit_diagnosis", "arguments": arguments}


def test_an_episode_of_tool_calls(catalog):
    env, table = Env([catalog["wine"]]), catalog["wine"].table
    prompt, info = env.reset()
    assert ("8 credits" in prompt, info["tools"][1]["name"]) == (True, "observe_many")
    text, *rest = env.step('{"name": "observe_many", "arguments": {"masks": ["0001"]}}')
    assert (json.loads(text)["observations"][0]["utility"], rest) == (
        table[1],
        [0, False, False, {}],
    )
    assert env.step(submit(predictions=as_predictions(table)))[1:] == (
        *(1, True, False),
        {"ending": "submitted", "recovery": 1},
    )
    with pytest.raises(ValueError, match="call reset"):
        env.step(submit())


def test_the_reward_keeps_its_order_below_0_and_no_table_is_worst(toy):
    env, rewards = Env([toy], limits=Limits(tool_calls=1)), []
    for weight in (0.75, 0.4, 0.2, 0):
        env.reset()
        table = weight * toy.table + (1 - weight) * (1 - toy.table)
        _, reward, _, _, info = env.step(submit(predictions=as_predictions(table)))
        assert max(reward, 0) == pytest.approx(wwbcore.score(toy.table, table, [0, 15]).recovery)
        rewards.append(reward)
    env.reset()
    text, reward, *ends, info = env.step("I give up.")
    assert ("an action is" in text, ends, info["ending"]) == (True, [False, True], "gave_up")
    assert rewards[0] > 0 > rewards[1] > rewards[2] > rewards[3] > reward == -1


def test_a_seed_gives_one_stream_of_fresh_tasks():
    env = Env("synthetic", seed=5)
    first, second = env.reset()[0], env.reset()[0]
    assert first != second
    assert env.reset(seed=5)[0] == first


def test_generated_tasks_follow_the_seed_and_come_from_a_workflow(monkeypatch):
    drawn = []
    with monkeypatch.context() as patch:  # Computing takes seconds, so only the last task is.
        patch.setattr("wwblab.episodes._env.compute", lambda recipes: drawn.extend(recipes) or [])
        patch.setattr("wwblab.episodes._env._TRIES", 2)
        for _ in range(2):
            with pytest.raises(ValueError, match="could not be computed"):
                Env(seed=5).reset()
    assert drawn[0] == drawn[2] != drawn[1] == drawn[3]
    assert "def predict" in Env(seed=5).reset()[0]


def test_synthetic_tasks_do_not_give_their_range_away():
    env = Env("synthetic")
    assert "no fixed range" in env.reset()[0]
    assert env.step(submit(predictions=dict.fromkeys(masks_of(6), 2)))[2]


def test_it_passes_gymnasiums_checks_and_takes_its_wrappers(monkeypatch):
    monkeypatch.setattr("wwblab.episodes._env.MAX_ARGUMENT_CHARACTERS", 10_000)  # Quicker samples.
    check_env(Env("synthetic"), skip_render_check=True)
    env = gymnasium.wrappers.RecordEpisodeStatistics(Env("synthetic"))
    env.reset(seed=1)
    _, reward, _, _, info = env.step(submit(estimator="ridge_main"))
    assert info["episode"]["r"] == reward


def test_it_needs_no_gymnasium():
    code = "import sys; sys.modules['gymnasium'] = None; from wwblab.episodes import Env\n"
    code += "Env('synthetic').reset()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match=r"^bad settings.*budget"):
        Env(budget=-1)
    with pytest.raises(ValueError, match="the seed must not be negative"):
        Env("synthetic").reset(seed=-1)


def test_bad_tasks_are_refused(toy):
    for tasks in ("wine", [], ["wine"], toy):
        with pytest.raises(ValueError, match="tasks must be"):
            Env(tasks)
    with pytest.raises(ValueError, match="flat"):
        Env([Task("flat", "f", "s", np.zeros(16), toy.factors)]).reset()
