"""What both backends offer above a stepper, and how plain the Numba one stays."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wwbcore
from wwbcore._backends import backend
from wwbcore._models.kriging.settings import LeverageSettings
from wwbcore._tables.scorer import SETTINGS

FOLDER = Path(wwbcore.__file__).parent / "_backends/numba"
SOURCES = sorted(FOLDER.rglob("*.py"))
UNDOCUMENTED = (
    r"llvmlite|numba\.(core|extending|np|cpython)|_nrt|no_c\w+_wrapper|__(qual)?name__ *\+?=[^=]"
)
TABLES = wwbcore.synthetic_tables(3, 4, "noisy", rng=0)
UNBOUNDED = (-np.inf, np.inf)


def test_the_fallback_keeps_to_the_documented_interface():
    assert len(SOURCES) > 10
    for source in SOURCES:
        text = source.read_text().replace("wwbcore._backends.numba", "")
        assert not re.search(UNDOCUMENTED, text), source
        if source.name != "jit.py":
            assert not re.search(r"(from|import) numba\b", text), source


def test_kernels_are_compiled_with_documented_options():
    tree = ast.parse((FOLDER / "jit.py").read_text())
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    options = {
        word.arg for call in calls if ast.unparse(call.func) == "njit" for word in call.keywords
    }
    assert {"cache", "nogil"} <= options <= {"cache", "nogil", "error_model", "fastmath", "inline"}


@pytest.fixture(params=[(), (wwbcore.Rule(3, {0: 0}),)], ids=["free", "ruled"])
def rules(request):
    return request.param


@pytest.fixture
def model(build, rules):
    return wwbcore.HammingGP()._design_model(wwbcore.Space([2] * 4, rules=rules)._cube)


def refuse(mask, result):
    raise ValueError(f"{mask}: {result}")


def test_explore_is_the_episode_that_an_explorer_plays(model, rules):
    table, bounds = wwbcore.project(TABLES[0], rules), np.quantile(TABLES[0], [0.3, 0.7])
    masks, values, estimate = model.explore(table.item, 0, 5, tuple(bounds), refuse)
    explorer = wwbcore.Explorer(4, "gp-effect-equiv", rules=rules, bounds=tuple(bounds))
    for turn, mask in enumerate(masks.tolist()):
        assert mask == ([0, 15][turn] if turn < 2 else explorer.propose()[0])
        explorer.observe(mask, table[mask])
    assert len(masks) == 7
    assert_array_equal(values, table[masks])
    assert_allclose(estimate, explorer.predict(), atol=1e-12)


@pytest.mark.parametrize("odd", [1, np.nan, 2e300, None])
def test_explore_hands_odd_results_to_the_check(model, odd):
    assert model.explore(lambda _: odd, 0, 1, UNBOUNDED, lambda *_: 4.0)[1].tolist() == [4] * 3
    with pytest.raises(ValueError, match=r"^0: "):
        model.explore(lambda _: odd, 0, 1, UNBOUNDED, refuse)


def test_explore_lets_exceptions_through(model):
    results = iter([0.0, 1.0, 2.0])
    with pytest.raises(StopIteration):
        model.explore(lambda _: next(results), 0, 5, UNBOUNDED, refuse)


def test_run_gives_the_estimates_that_it_scores(model, rules):
    tables, seeds, budgets = (
        wwbcore.project(TABLES, rules),
        np.zeros(2, np.uint64),
        np.array([1, 5]),
    )
    estimates = np.empty((2, 2, 3, 16))
    model.run(tables, seeds, budgets, None, (0.3, 0.6), SETTINGS, None, None, 2, estimates)
    assert estimates.min() >= 0.3
    assert estimates.max() <= 0.6
    for index, seed, task in np.ndindex(2, 2, 3):
        masks, _, table = model.explore(tables[task].item, 0, budgets[index], (0.3, 0.6), refuse)
        lowest = wwbcore.representatives(4, rules)
        unmeasured = ~np.isin(lowest, lowest[masks])
        assert_allclose(estimates[index, seed, task, unmeasured], table[unmeasured], atol=1e-12)


def test_a_stepper_outlives_a_call_that_fails(build):
    settings = LeverageSettings(np.array([2, 2]), np.array([0, 1, 2]), np.diag([3.0, 2.0, 1.0]))
    stepper = backend.leverage(np.empty(0, np.int64), settings).start(0)
    stepper.observe(0, 0.0)
    with pytest.raises(ValueError, match="not in the pool"):
        stepper.observe(3, 0.0)
    assert stepper.propose(np.ones(4, np.uint8), np.empty(0, np.int64)) == 1


def test_the_version_names_the_backend(wwb, backend):
    assert wwb("--version").stdout == f"wwbcore {wwbcore.__version__}, on the {backend} backend\n"
