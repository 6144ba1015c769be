"""The extension refuses arguments that would take it outside its arrays."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wwbcore
from wwbcore._models.structured.settings import settings as structured_settings

core = pytest.importorskip("wwbcore._core", reason="the extension is not built")

ODD_NUMBERS = st.sampled_from([-(2**63), -1, 0, 1, 2, 3, 5, 15, 16, 25, 2**31, 2**63 - 1])
ODD_FLOATS = st.sampled_from([np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324, 0.0, -1.0])


@st.composite
def damaged(draw, value):
    """The value with one thing wrong, somewhere inside it."""
    if isinstance(value, tuple) and value:
        items, index = list(value), draw(st.integers(0, len(value) - 1))
        items[index] = draw(damaged(items[index]))
        return getattr(value, "_make", tuple)(items)
    if isinstance(value, np.ndarray) and value.size:
        flat = value.flatten()
        odd = draw(ODD_FLOATS if flat.dtype.kind == "f" else ODD_NUMBERS)
        flat[draw(st.integers(0, flat.size - 1))] = np.array(odd).astype(flat.dtype)
        forms = [value[1:], value[..., 1:], value[:0], value[::-1], value[None], value.ravel()]
        return draw(st.just(flat.reshape(value.shape)) | st.sampled_from(forms))
    return draw(ODD_FLOATS if isinstance(value, float) else ODD_NUMBERS | st.none())


class Damager:
    """Stands in for the extension, and damages the arguments of one of the calls made to it."""

    def __init__(self, target, draw, countdown):
        self._target, self._draw, self._countdown = target, draw, countdown

    def __getattr__(self, name):
        def call(*arguments):
            self._countdown[0] -= name != "limit_instruction_set"
            if self._countdown[0] == 0 and name != "limit_instruction_set" and arguments:
                with contextlib.suppress(TypeError, ValueError, RuntimeError):
                    result = getattr(self._target, name)(*self._draw(damaged(arguments)))
                    if isinstance(result, core.Model):
                        return result
            result = getattr(self._target, name)(*arguments)
            nested = isinstance(result, core.Model | core.Stepper)
            return Damager(result, self._draw, self._countdown) if nested else result

        return call


TABLES, RULES = np.random.default_rng(0).random((3, 16)), [wwbcore.Rule(3, {0: 0})]
USES = [
    lambda: [
        wwbcore.edges(3),
        wwbcore.subcube("1?"),
        wwbcore.bits_to_masks(wwbcore.masks_to_bits([1, 2], 3)),
    ],
    lambda: wwbcore.project(TABLES, RULES),
    lambda: wwbcore.table_from_effects(wwbcore.conditional_effects(TABLES)),
    lambda: [wwbcore.pair_interactions(TABLES), wwbcore.variance_by_order(TABLES)],
    lambda: wwbcore.score(TABLES, TABLES[::-1], TABLES > 0.5),
    lambda: wwbcore.fit([1, 2, 7], [0, 1, 3], 4, "gp").std,
    lambda: wwbcore.posterior([1, 2, 7], [0, 1, 3], 4).sample(2),
    *(
        use
        for name in ("gp-grid", "ridge-pair-equiv", "structured-equiv")
        for use in (
            lambda name=name: wwbcore.sweep(TABLES, [name], [1, 3], rules=RULES, purchases=True),
            lambda name=name: wwbcore.explore(float, 4, 2, name, rules=RULES),
        )
    ),
]


@settings(max_examples=settings().max_examples * 8)
@given(st.sampled_from(USES), st.integers(1, 7), st.data())
def test_damaged_arguments_raise_or_pass_but_never_crash(use, victim, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WWBCORE_BACKEND", "native")
        damager = Damager(core, data.draw, [victim])
        patch.setattr(wwbcore._backends, "_load", lambda name: damager)
        patch.setattr(
            wwbcore._space.space, "_kept_space", wwbcore.Space
        )  # or damage would outlive the case
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):
            use()
    assert core.main_effects(np.array([[1.0, 3.0]]), 1, 1)[0] == 2


@pytest.mark.parametrize("change", [{"bout_moves": 0}, {"walk_width": 2.0}, {"candidates": 0}])
def test_settings_under_which_the_sampler_would_go_astray_are_refused(change):
    with pytest.raises(ValueError, match="out of range"):
        core.StructuredSampler(structured_settings(wwbcore.Space([2, 2]), 1)._replace(**change), 0)


def test_an_output_that_would_be_copied_is_refused(monkeypatch):
    monkeypatch.setenv("WWBCORE_BACKEND", "native")
    model = wwbcore.HammingGP()._design_model(wwbcore.Space([2] * 4)._cube)
    strided = np.zeros((1, 3, 4), np.int64)[..., ::2]
    with pytest.raises(TypeError, match="incompatible function arguments"):
        model.run(
            TABLES,
            np.zeros(1, np.uint64),
            [2],
            None,
            (0, 1),
            wwbcore._tables.scores.SETTINGS,
            None,
            strided,
            1,
        )


def test_the_instruction_set_can_be_lowered(monkeypatch):
    monkeypatch.setenv("WWBCORE_BACKEND", "native")
    monkeypatch.setenv("WWBCORE_ISA", "baseline")
    wwbcore.main_effects(TABLES)
    assert core.instruction_set() == "baseline"


@pytest.mark.parametrize("d", [4, 6, 11])
def test_results_do_not_depend_on_the_vector_width(d, monkeypatch):
    monkeypatch.setenv("WWBCORE_BACKEND", "native")
    tables, results = wwbcore.synthetic_tables(9, d), []
    for widest in ("auto", "avx2", "baseline"):
        monkeypatch.setenv("WWBCORE_ISA", widest)
        swept = wwbcore.sweep(tables, ["gp-effect", "ridge-pair"], [12], purchases=True)
        results.append((swept.purchases, swept.effect_mae, wwbcore.pair_interactions(tables)))
    for purchases, errors, pairs in results[1:]:
        np.testing.assert_array_equal(purchases, results[0][0])
        np.testing.assert_allclose(errors, results[0][1], atol=1e-7)
        np.testing.assert_array_equal(pairs, results[0][2])
