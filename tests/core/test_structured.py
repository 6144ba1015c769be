import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wwbcore
from wwbcore import Explorer, Rule, explore, fit, score, sweep, synthetic_tables

TABLE = synthetic_tables(1, 5, "gated", rng=2)[0]


def additive(d):
    return wwbcore.masks_to_bits(np.arange(2**d), d) @ np.linspace(1, 3, d)


def test_it_is_the_default():
    default, named = explore(TABLE.item, 5, 3), explore(TABLE.item, 5, 3, wwbcore.Structured())
    assert (default.table == named.table).all()
    assert {"structured", "structured-equiv"} <= set(wwbcore.METHODS)


def test_a_sweep_at_several_budgets_equals_explore(build):
    swept = sweep([TABLE], ["structured"], [0, 4, 9], seeds=[7], purchases=True)
    for i, budget in enumerate([0, 4, 9]):
        run = explore(TABLE.item, 5, budget, rng=7)
        assert run.masks[2:].tolist() == swept.purchases[0, 0, 0, :budget].tolist()
        assert score(TABLE, run.table).effect_mae == pytest.approx(swept.effect_mae[0, 0, i, 0])


@pytest.mark.parametrize(("d", "rules"), [(5, []), (5, [Rule(1, {0: 0})]), (10, [])])
def test_an_explorer_equals_explore(backend, d, rules):
    truth = synthetic_tables(1, d, rng=1)[0][wwbcore.representatives(d, rules)]
    run = explore(truth.item, d, 7, "structured-equiv", rng=3, rules=rules)
    explorer = Explorer(d, "structured-equiv", rules=rules, rng=3)
    for i, mask in enumerate(run.masks):
        assert i < 2 or explorer.propose() == [mask]
        explorer.observe(mask, truth[mask])
    assert (explorer.predict() == run.table).all()


def test_effort_is_part_of_its_identity_and_is_checked():
    assert repr(wwbcore.Structured(effort=1)) == "Structured()"
    assert repr(wwbcore.Structured(0.5)) == "Structured(effort=0.5)"
    for effort in (0, 1000, np.nan, "high"):
        with pytest.raises(ValueError, match="effort"):
            wwbcore.Structured(effort)


def test_less_effort_costs_some_accuracy_and_still_beats_the_controls():
    methods = ["structured", "structured-fast", wwbcore.Structured(0.1), "gp-effect"]
    tables = synthetic_tables(60, 5, rng=1)
    full, fast, same, control = (sweep(tables, [each], [12]).recovery.mean() for each in methods)
    assert full > fast == same > control + 0.05


def test_vector_widths_change_nothing(monkeypatch):
    pytest.importorskip("wwbcore._core")
    space, tables = wwbcore.Space([3, 5] + [2] * 8, ordered=[1]), []
    monkeypatch.setenv("WWBCORE_BACKEND", "native")
    for name in ("avx2", "auto"):
        monkeypatch.setenv("WWBCORE_ISA", name)
        tables.append(explore(lambda run: run[0] * run[4] + run[1] ** 0.5, space, 14).table)
    assert (tables[0] == tables[1]).all()


def test_threads_change_nothing_and_seeds_do(backend):
    tables = synthetic_tables(3, 4)
    one, two = (sweep(tables, ["structured"], [4], [0, 1], threads=n).effect_mae for n in (1, 2))
    assert (one == two).all()
    assert (one[..., 0] != one[..., 1]).all()


@pytest.mark.parametrize(
    ("scale", "shift"), [(3.7, -11.0), (1e-200, 0.0), (1e290, 0.0), (-2.5, 1e3)]
)
def test_units_change_nothing(backend, scale, shift):
    plain = explore(TABLE.item, 5, 8)
    moved = explore((TABLE * scale + shift).item, 5, 8)
    assert moved.masks.tolist() == plain.masks.tolist()
    np.testing.assert_allclose((moved.table - shift) / scale, plain.table, atol=1e-9)


def test_the_backends_agree_statistically(monkeypatch):
    pytest.importorskip("wwbcore._core")
    tables, means = synthetic_tables(60, 4, rng=1), []
    for name in ("native", "numba"):
        monkeypatch.setenv("WWBCORE_BACKEND", name)
        means.append(sweep(tables, ["structured"], [8]).recovery.mean())
    assert means[0] == pytest.approx(means[1], abs=0.03)
    assert min(means) > sweep(tables, ["gp-effect"], [8]).recovery.mean() + 0.05


def test_it_starts_from_nothing_and_spreads_a_batch(backend):
    batch = Explorer(5).propose(8)
    codes = 2.0 * wwbcore.masks_to_bits(batch, 5) - 1
    assert len(set(batch)) == 8
    assert np.linalg.matrix_rank(np.c_[np.ones(8), codes]) == 6


def test_a_pending_mask_draws_the_next_choice_away(backend):
    allowed, away = np.isin(np.arange(64), [0b111000, 0b000111]), 0
    for seed in range(24):
        near_high, near_low = (Explorer(6, allowed=allowed, rng=seed) for _ in range(2))
        away += near_high.propose(pending=[0b111001, 0b110000, 0b111010]) == [0b000111]
        away += near_low.propose(pending=[0b000110, 0b001111, 0b000101]) == [0b111000]
    assert away == 48


def test_given_rules_are_obeyed(backend):
    rules = [Rule(1, {0: 0}), Rule(3, {2: 1, 4: 0})]
    classes = wwbcore.representatives(5, rules)
    truth = additive(5)[classes]
    run = explore(truth.item, 5, 10, "structured-equiv", rules=rules)
    assert len(set(classes[run.masks])) == 12
    assert (run.table == run.table[classes]).all()
    assert score(truth, run.table).recovery > 0.95


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_small_cube_runs_out(backend, d):
    run = explore(additive(d).item, d, 100)
    assert (run.table == additive(d)).all()


def test_equal_values_predict_that_value(backend):
    assert (explore(lambda mask: 0.3, 5, 6).table == 0.3).all()
    assert (fit([9], [-2.0], 4).table == -2.0).all()


def test_a_sampled_cube_of_sixteen_factors(backend):
    truth = additive(16)
    assert score(truth, explore(truth.item, 16, 26).table).recovery > 0.9


def test_masks_of_too_many_factors_are_refused():
    with pytest.raises(ValueError, match=r"structured takes .*at most 20 factors, got 21"):
        Explorer(21)


def test_more_masks_than_kernels_are_learned_from():
    truth = synthetic_tables(1, 10, "saturating")[0]
    masks = np.sort(np.random.default_rng(0).permutation(2**10)[:530])
    assert score(truth, fit(masks, truth[masks], 10).table).recovery > 0.98


def test_the_most_measurements_of_few_masks(backend):
    random = np.random.default_rng(0)
    masks = random.choice(random.permutation(32)[:14], 2048)
    fitted = fit(masks, additive(5)[masks] + random.normal(0, 0.5, 2048), 5)
    assert score(additive(5), fitted.table).recovery > 0.93


AWKWARD = st.sampled_from([0.0, 1.0, 1 + 1e-15, 5e-324, -1e300, 1e300]) | st.floats(-1e6, 1e6)


@settings(max_examples=30)
@given(
    d=st.integers(1, 9),
    runs=st.lists(st.tuples(st.integers(0, 511), AWKWARD), min_size=1, max_size=12),
)
def test_no_valid_input_fails(backend, d, runs):
    explorer = Explorer(d)
    for mask, value in runs:
        explorer.observe(mask % 2**d, value)
    assert np.isfinite(explorer.predict()).all()
    assert not set(explorer.propose(2)) & set(explorer.masks.tolist())
