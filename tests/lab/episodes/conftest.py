import json

import numpy as np
import pytest

from wwblab.catalog import load_catalog, load_reference
from wwblab.episodes import Conditions, Episode, Limits, Settings, Tools


def masks_of(d):
    return [format(mask, f"0{d}b") for mask in range(2**d)]


def as_predictions(table):
    return dict(zip(masks_of(len(table).bit_length() - 1), map(float, table), strict=True))


def write_reference(path, d=4):
    truth = as_predictions(np.random.default_rng(d).random(2**d))
    path.write_text(json.dumps({"instance": "toy", "family": "toys", "truth": truth}))
    return path


@pytest.fixture
def toy(tmp_path):
    return load_reference(write_reference(tmp_path / "toy.json"))


@pytest.fixture(scope="session")
def catalog():
    return load_catalog()


@pytest.fixture
def make_tools(tmp_path, toy):
    """Return a function that starts an attempt, each with a record of its own."""

    def make(task=toy, budget=8, limits=None, unconfined=False, **conditions):
        settings = Settings(
            model="test",
            cohort="c",
            budget=budget,
            conditions=Conditions(**conditions),
            limits=Limits(**limits or {}),
            unconfined=unconfined,
        )
        path = tmp_path / f"{len(list(tmp_path.glob('*.jsonl')))}.jsonl"
        return Tools(Episode.start(None, task, budget), settings, path)

    return make
