"""Plug-ins written for release 397bd06 buy the same masks and give the same tables."""

from dataclasses import replace

import numpy as np
import pytest
from tests.release import plugins, work
from tests.release.frozen import answers

import wwbcore


@pytest.mark.parametrize("name", answers("plugins"))
def test_a_plugin_plays_as_it_did(name):
    now, then = work.play(work.plugin_methods()[name]), answers("plugins")[name]
    if name == "imported method":
        then = then | {"name": "paired"}  # The release wrongly ignored the name it was given.
    for key in ("name", "masks", "proposed"):
        assert now[key] == then[key], key
    for key in ("table", "fitted", "effect_mae"):
        assert now[key] == pytest.approx(then[key], abs=1e-9), key


@pytest.mark.parametrize("name", ["functions", "seeded design", "plain regressor"])
def test_a_plugin_passes_the_conformance_check(name):
    wwbcore.check_method(work.plugin_methods()[name])


def test_evidence_can_be_made_by_position_or_by_name_and_replaced():
    fields = {
        "n_factors": 3,
        "masks": np.array([0, 7]),
        "values": np.array([0.25, 0.75]),
        "candidates": np.arange(1, 7),
        "pending": np.array([], dtype=np.int64),
        "rng": np.random.default_rng(0),
    }
    for evidence in (wwbcore.Evidence(*fields.values()), wwbcore.Evidence(**fields)):
        assert plugins.nearest(evidence).tolist() == [0.25] * 3 + [0.75, 0.25] + [0.75] * 3
        fewer = replace(evidence, masks=np.array([7]), values=np.array([1.0]))
        assert plugins.nearest(fewer).tolist() == [1.0] * 8
        assert fewer.candidates.tolist() == [1, 2, 3, 4, 5, 6]
