"""The paper's figures that do not depend on `arguana`, from the built-in catalog alone."""

import pytest
from tests.core.paper import family_macro, run, track

import wwbcore
from wwblab.catalog import load_catalog

pytestmark = pytest.mark.usefixtures("build")


@pytest.fixture(scope="module")
def catalog():
    return load_catalog()


@pytest.mark.parametrize(
    ("name", "budget", "method", "expected"),
    [
        ("paired", 20, "gp-effect", 0.248),
        ("paired", 20, "gp-effect-equiv", 0.462),
        ("paired", 32, "gp-effect", 0.537),
        ("paired", 32, "gp-effect-equiv", 0.697),
        ("added", 20, "gp-effect", 0.044),
        # The paper has 0.157, where rounding broke its ties. This is exact arithmetic's figure.
        ("paired", 20, "ridge-pair", 0.231),
    ],
)
def test_family_macro_recovery(catalog, name, budget, method, expected):
    recovery = family_macro(track(catalog, name), lambda task: run(task, method, budget).recovery)
    assert round(recovery, 3) == expected


def test_the_sizes_of_the_tracks(catalog):
    assert [len(track(catalog, name)) for name in ("four", "paired", "added")] == [22, 6, 8]


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (wwbcore.walsh_transform, 1248),
        (wwbcore.conditional_effects, 3392),
        (wwbcore.pair_interactions, 342),
    ],
    ids=["values", "conditional effects", "pair interactions"],
)
def test_the_size_of_the_catalog(catalog, part, expected):
    assert sum(part(task.table).size for task in catalog.values()) == expected


def test_the_largest_share_of_variance_above_pairs(catalog):
    shares = [wwbcore.variance_by_order(task.table)[2:].sum() for task in catalog.values()]
    assert round(max(shares), 3) == 0.432


def test_an_effect_that_reverses_in_scifact(catalog):
    square = catalog["scifact__d6"].table[wwbcore.subcube("01?0?1")]
    assert wwbcore.conditional_effects(square)[1].round(3).tolist() == [0.160, -0.084]
