"""Bad input gets the same words on both backends."""

import subprocess
import sys

import numpy as np
import pytest

import wwbcore as w
from wwbcore import Method, Rule, _backends

TABLE = np.linspace(0, 1, 16)
ANCHORS_MEET = [Rule(0, {1: 0}), Rule(1, {0: 1})]


def sweep(*arguments, **options):
    return w.sweep(TABLE, *arguments, **options)


def huge(*shape):
    return np.broadcast_to(0.0, shape)


CASES = {
    r"2\*\*d values, got 12 \(8 or 16 would do\)": lambda: w.conditional_effects(np.zeros(12)),
    r"2\*\*d values, got 1 ": lambda: w.pair_interactions([1.0]),
    "a single number": lambda: w.main_effects(1.0),
    "values in a list or an array, got dict": lambda: w.score({"0": 1, "1": 2}, [0, 1]),
    "at most 24 factors": lambda: w.walsh_transform(huge(2**25)),
    "the limit is 1,073,741,824": lambda: w.main_effects(huge(2**28, 16)),
    "the batch would hold": lambda: w.score(np.ones((2**15, 1, 2)), np.ones((2**15, 2))),
    r"NaN at index \[1, 0\]": lambda: w.score([[0, 1], [np.nan, 1]], [0, 1]),
    "predicted values must be finite, got infinity": lambda: w.score([0, 1], [0, -np.inf]),
    "true values must be finite": lambda: w.score(np.r_[np.zeros(63), np.nan], np.zeros(64)),
    "got NaN at index": lambda: w.score([0, 1], [0, np.nan], measured=[1]),
    "predicted values must be within": lambda: w.score([0, 1], [0, 2e300]),
    "within ±1e\\+300": lambda: w.main_effects([0, 1e305]),
    "real numbers, got '1'": lambda: w.main_effects(["1", "2"]),
    "real numbers, got None": lambda: w.main_effects([None, 2]),
    "real numbers, got 1j": lambda: w.main_effects([1j, 2]),
    "rows of one length": lambda: w.main_effects([[1, 2], [3]]),
    "no masked cells": lambda: w.main_effects(np.ma.masked_equal([1, 2], 2)),
    "matching shapes": lambda: w.score(TABLE, TABLE[:8]),
    "tolerance must be at least 0": lambda: w.score(TABLE, TABLE, tolerance=-1),
    "floor must not be negative": lambda: w.sign_reversals(TABLE, -1),
    "effects need the shape": lambda: w.table_from_effects(np.zeros((3, 3))),
    "mask 16 is out of range": lambda: w.score(TABLE, TABLE, [16]),
    "give it the dtype bool": lambda: w.score(TABLE, TABLE, np.arange(16) % 2),
    "measured must have rows of one length": lambda: w.score(TABLE, TABLE, [[1, 2], [3]]),
    "allowed must have rows of one length": lambda: w.Explorer(1, allowed=[[True], []]),
    "got b'01'": lambda: w.masks_to_bits(b"01", 6),
    r"got array\(3\)": lambda: sweep(["gp-effect"], np.array(3)),
    "equivalence must be True or False, got 'mine'": lambda: Method("random", "gp", "mine"),
    "name must be text, got 5": lambda: Method("random", "gp", name=5),
    "mask -1 is out of range": lambda: sweep([Method([-1], "gp")]),
    "mask '012' must be 3 characters": lambda: w.parse_masks("012"),
    "got 1.5": lambda: w.format_masks([1.5], 2),
    "each 0, 1 or ?": lambda: w.subcube("0x1"),
    "budget must not be negative": lambda: sweep(["gp-effect"], [-1]),
    "budget must be a whole number": lambda: w.explore(float, 4, 2.5, "gp-effect"),
    "budget may be at most 2,046": lambda: w.explore(float, 12, 3000, "gp-effect"),
    "budget may be at most 625": lambda: w.explore(
        float, 12, 700, w.HammingGP(lengths=range(1, 65))
    ),
    "gp-effect takes at most 20 factors": lambda: w.explore(float, 21, 1, "gp-effect"),
    "at most 2,048 measurements": lambda: w.fit([0] * 2049, [0] * 2049, 1, "gp"),
    "at most 20,000,000 episodes": lambda: sweep(["gp-effect"], [1], range(10**12)),
    "a seed must not be negative": lambda: sweep(["gp-effect"], [1], [-1]),
    "seeds must be a list": lambda: sweep(["gp-effect"], [1], 5),
    "at least one method": lambda: sweep([]),
    "threads must be at least 1": lambda: sweep(["gp-effect"], threads=0),
    "low <= high": lambda: sweep(["gp-effect"], bounds=(1, 0)),
    "unknown method 'gp-efect'": lambda: sweep(["gp-efect"]),
    "unknown estimator 'laso'": lambda: sweep(["random+laso"]),
    "cannot load 'nowhere:thing'": lambda: sweep(["nowhere:thing"]),
    "sqrt is not a method": lambda: sweep(["math:sqrt"]),
    "value of mask 0000 must be finite": lambda: w.explore(lambda _: np.nan, 4, 1, "gp-effect"),
    "each mask needs one value": lambda: w.fit([0, 1], [0.5], 2, "gp"),
    "nothing has been measured": lambda: w.fit([], [], 2, "gp"),
    "nuggets must be positive": lambda: w.HammingGP(nuggets=[0]),
    "at most 256 points": lambda: w.HammingGP(lengths=range(1, 100)),
    "its own guard": lambda: Rule(1, {1: 0}),
    "two levels": lambda: Rule(1, [(0, 0), (0, 1)]),
    "names factor 5": lambda: w.representatives(4, [Rule(5, {0: 0})]),
    "anchors in one class": lambda: w.explore(float, 2, 1, "gp-effect-equiv", rules=ANCHORS_MEET),
}


@pytest.mark.parametrize("message", CASES)
def test_the_error_names_the_cause(backend, message):
    with pytest.raises(ValueError, match=message):
        CASES[message]()


def test_an_unknown_backend_is_refused(monkeypatch):
    monkeypatch.setenv("WWBCORE_BACKEND", "gpu")
    with pytest.raises(ValueError, match="auto, native or numba"):
        w.main_effects(TABLE)


def test_a_missing_extension_warns_once_unless_it_is_required(monkeypatch, request):
    monkeypatch.setattr(_backends, "find_spec", lambda name: None)
    _backends._resolve.cache_clear()
    request.addfinalizer(_backends._resolve.cache_clear)
    monkeypatch.setenv("WWBCORE_BACKEND", "auto")
    with pytest.warns(RuntimeWarning, match="runs on Numba") as caught:
        assert w.backend_name() == w.backend_name() == "numba"
    assert len(caught) == 1
    monkeypatch.setenv("WWBCORE_BACKEND", "native")
    with pytest.raises(ValueError, match="without its C"):
        w.backend_name()


def test_importing_loads_no_library_but_numpy():
    program = (
        "import sys, numpy; before = set(sys.modules); import wwbcore\n"
        "packages = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(*packages - sys.stdlib_module_names)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert set(loaded.split()) <= {"wwbcore", "numpy"}
