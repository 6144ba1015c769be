"""explore, sweep and Explorer."""

import copy
import multiprocessing
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wwbcore
from wwbcore import Explorer, Method, Rule
from wwbcore._contract.episodes import Episodes, Outputs
from wwbcore._tables.scores import KERNEL_ROWS

pytestmark = pytest.mark.usefixtures("backend")

PLAIN = ["ridge-main", "ridge-pair", "random-pair", "gp-grid", "gp-effect"]
MIXED = ["random+gp", "ridge-pair+gp", "gp-effect+ridge-main", Method([9, "00011", 9, 31], "gp")]
RULES = [Rule(1, {3: 1})]
TABLES = wwbcore.synthetic_tables(3, 5, "noisy", rng=0)[:, wwbcore.representatives(5, RULES)]


@pytest.mark.parametrize("method", [*PLAIN, *(name + "-equiv" for name in PLAIN), *MIXED])
def test_a_sweep_is_the_episodes_of_explore(method):
    budgets, seeds, bounds = [9, 0, 3, 99, 3], [4, 0], (0.2, 0.8)
    result = wwbcore.sweep(TABLES, [method], budgets, seeds, bounds, rules=RULES, purchases=True)
    assert result.recovery.shape == (3, 1, 5, 2)
    for t, b, s in np.ndindex(3, 5, 2):
        run = wwbcore.explore(
            TABLES[t].__getitem__, 5, budgets[b], method, bounds, seeds[s], rules=RULES
        )
        assert run.masks[:2].tolist() == [0, 31]
        assert_array_equal(run.values, TABLES[t, run.masks])
        assert_array_equal(run.table[run.masks], run.values)
        assert result.bought[t, 0, b, s] == run.bought
        assert_array_equal(result.purchases[t, 0, s, : run.bought], run.masks[2:])
        for name, value in wwbcore.score(TABLES[t], run.table, run.masks).as_dict().items():
            assert getattr(result, name)[t, 0, b, s] == pytest.approx(value, abs=1e-9), name


def test_threads_and_batches_change_nothing():
    # Enough tables to fill the store of remembered steps, and have it start again.
    tables = np.random.default_rng(0).random((5000, 32))
    arguments = ["gp-effect", "random-pair"], [12], [0, 1]
    alone = wwbcore.sweep(tables, *arguments).as_dict()
    together = wwbcore.sweep(tables, *arguments, threads=3).as_dict()
    backwards = wwbcore.sweep(tables[::-50], *arguments).as_dict()
    for name, values in alone.items():
        assert_array_equal(together[name], values)
        assert_array_equal(backwards[name], values[::-50])


def test_leading_axes_are_kept():
    assert wwbcore.sweep(np.ones((2, 3, 4)), ["gp-grid"], [1]).recovery.shape == (2, 3, 1, 1, 1)
    assert wwbcore.sweep(np.ones((0, 4)), ["ridge-pair"], [1]).recovery.shape == (0, 1, 1, 1)


@pytest.mark.parametrize("method", PLAIN)
@pytest.mark.parametrize(("scale", "shift"), [(1e-250, 0), (1e250, 0), (-3, 100)])
def test_units_do_not_matter(method, scale, shift):
    plain = wwbcore.explore(TABLES[0].__getitem__, 5, 10, method)
    moved = wwbcore.explore((TABLES[0] * scale + shift).__getitem__, 5, 10, method)
    assert_array_equal(moved.masks, plain.masks)
    assert_allclose((moved.table - shift) / scale, plain.table, atol=1e-8)


def test_values_of_very_different_sizes_stay_finite():
    table = np.r_[0, np.geomspace(1e290, 1e-290, 15)]
    assert np.isfinite(wwbcore.sweep(table, PLAIN, [6]).effect_mae).all()


@pytest.mark.parametrize("d", [1, 2, 4])
def test_constant_tables_and_exhausted_budgets(d):
    constant = wwbcore.sweep(np.full(2**d, 0.3), PLAIN, [0, 1])
    assert (constant.recovery == 1).all()
    assert (constant.selected == 0).all()
    full = wwbcore.sweep(np.random.default_rng(0).random(2**d), PLAIN, [10**12])
    assert (full.bought == 2**d - 2).all()
    assert (full.effect_mae == 0).all()


def test_only_bought_masks_are_measured_and_nothing_is_clipped_unasked():
    asked = []
    run = wwbcore.explore(lambda mask: asked.append(mask) or 10.0 * mask, 4, 5, "ridge-main")
    assert asked == run.masks.tolist()
    assert all(type(mask) is int for mask in asked)
    assert_allclose(run.table, 10.0 * np.arange(16), atol=0.01)


@pytest.mark.parametrize("method", PLAIN)
def test_explorer_honours_allowed_and_pending_masks(method):
    allowed = np.arange(16) % 3 != 0
    explorer = Explorer(4, method, allowed=allowed)
    first = explorer.propose(3)
    assert explorer.propose(2, pending=first[:1]) == first[1:]
    explorer.observe(first[0], 1.0)
    explorer.observe(first[0], 2.0)
    assert explorer.predict()[first[0]] == 1.5
    assert (
        sorted(first + explorer.propose(99, pending=first[1:])) == np.flatnonzero(allowed).tolist()
    )


def test_pending_masks_count_as_measured_and_leave_no_trace():
    model = wwbcore.HammingGP(lengths=[2], nuggets=[0.01])
    run = wwbcore.explore(TABLES[0].__getitem__, 5, 6, model)
    explorer = Explorer(5, model)
    explorer.observe(0, 0.0)
    explorer.observe(31, 1.0)
    assert explorer.propose(6) == run.masks[2:].tolist()
    assert explorer.propose(1) == run.masks[2:3].tolist()


def test_a_class_is_proposed_through_a_mask_that_is_allowed():
    explorer = Explorer(
        2, "gp-effect-equiv", rules=[Rule(1, {0: 0})], allowed=[False, True, False, False]
    )
    assert explorer.propose(4) == [1]


@pytest.mark.parametrize("method", ["gp-effect", "ridge-main"])
def test_a_sampled_design_takes_masks_outside_its_sample(method):
    explorer = Explorer(15, method)
    for mask in range(100, 180):
        explorer.observe(mask, mask % 7)
        if mask % 40 == 0:
            assert len(explorer.propose(2, pending=[12345])) == 2
    fresh = wwbcore.fit(explorer.masks, explorer.values, 15, method)
    assert_allclose(explorer.predict(), fresh.table, atol=1e-8)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("method", [*PLAIN, "gp-effect-equiv"])
def test_a_copy_of_an_explorer_goes_on_by_itself(method, clone):
    explorer = Explorer(5, method, rules=RULES, rng=3)
    for mask in explorer.propose(6):
        explorer.observe(mask, TABLES[0, mask])
    table, proposals = explorer.predict(), explorer.propose(3)
    twin = clone(explorer)
    assert twin.propose(3) == proposals
    assert_allclose(twin.predict(), table)
    twin.observe(proposals[0], 100.0)
    assert explorer.propose(3) == proposals
    assert_array_equal(explorer.predict(), table)


def test_an_interrupted_explorer_counts_no_measurement_twice(monkeypatch):
    def interrupted(stepper, masks, values):
        stepper.observe(5, 100.0)
        raise KeyboardInterrupt

    explorer = Explorer(5, "gp-effect")
    explorer.observe(0, 0.0)
    explorer.predict()
    explorer.observe(31, 1.0)
    with monkeypatch.context() as patch:
        patch.setattr("wwbcore._models.kriging.cubes._observe", interrupted)
        with pytest.raises(KeyboardInterrupt):
            explorer.predict()
    assert_array_equal(explorer.predict(), wwbcore.fit([0, 31], [0, 1], 5, "gp").table)


@pytest.mark.parametrize("method", ["gp-effect", "ridge-pair"])
def test_threads_that_share_an_explorer_act_as_if_in_turn(method):
    explorer, table = Explorer(6, method), wwbcore.synthetic_tables(1, 6, "noisy")[0]

    def work(masks):
        for mask in masks:
            explorer.observe(mask, table[mask])
            assert explorer.predict()[mask] == table[mask]
            assert explorer.propose()[0] != mask

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, np.arange(48).reshape(4, -1)))
    finally:
        sys.setswitchinterval(interval)
    assert_array_equal(explorer.values, table[explorer.masks])
    alone = Explorer(6, method)
    for mask in explorer.masks:
        alone.observe(mask, table[mask])
    assert_allclose(explorer.predict(), alone.predict(), atol=1e-9)
    assert explorer.propose(3) == alone.propose(3)


def threaded_recovery(_=None):
    return wwbcore.sweep(TABLES, ["gp-effect"], [4], threads=2).recovery.sum()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="forking is the default on Linux alone")
def test_threads_work_after_a_fork():
    expected = threaded_recovery()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_recovery).get(600) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_ends_a_sweep_that_would_take_hours():
    program = (
        "import numpy, os, signal, threading, wwbcore\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "tables = numpy.random.default_rng(0).random((4000, 4096))\n"
        "wwbcore.sweep(tables[0], ['gp-effect'], [1])\n"
        "threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()\n"
        "wwbcore.sweep(tables, ['gp-effect'], [400], threads=2)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=1200)
    assert done.returncode == -signal.SIGINT


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
@pytest.mark.parametrize(("d", "budgets"), [(8, [254]), (6, range(63))])
def test_ctrl_c_does_not_wait_for_the_end_of_a_slow_episode(d, budgets):
    table, method = np.random.default_rng(0).random((1, 2**d)), Method.of("structured")
    wwbcore.sweep(table, [method], [1])
    seeds, budgets = np.zeros(1, np.uint64), np.array(budgets)
    batch = Episodes(wwbcore.Space([2] * d), table, seeds, budgets, (0.0, 1.0), 1, None)
    scores = np.full((KERNEL_ROWS, len(budgets), 1, 1), np.nan)

    def play():
        # The timer counts processor time, so it falls early in the episode under any load.
        before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            method.design._play(batch, None, Outputs(scores))
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, before)

    with pytest.raises(KeyboardInterrupt):
        play()
    assert np.isnan(scores[:, -1]).all()
