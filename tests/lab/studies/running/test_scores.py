import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wwblab.studies.running.scores import NoScore, ScoreFinder, converted, lines_of
from wwblab.studies.units import Amount


def score(output, pattern=None):
    return ScoreFinder("score", pattern)(lines_of(output.encode()))


@pytest.mark.parametrize(
    ("output", "value", "unit"),
    [
        ("1\nepoch 3\n-2.5e-3\ndone in 4 s", -0.0025, ""),
        ('{"score": 0.5, "f1_score": 9}', 0.5, ""),
        ("{'score': 0.5, 'loss': 9}", 0.5, ""),
        ('{"score": "12 ms"}', 12, "ms"),
        ("score=0.5,loss=9", 0.5, ""),
        ("score: 3 steps: 9", 3, ""),
        ("score: 0.9 on the test set", 0.9, ""),
        ("The score: 0.9.", 0.9, ""),
        ("score: 0.95 100", 0.95, ""),
        ("score: 7\t100", 7, ""),
        ("score: 0.9 epoch 3", 0.9, ""),
        ("score: 0.93\n12 s", 0.93, ""),
        ("10%\r\x1b[32m0.5\x1b[0m", 0.5, ""),
        ("Score: 54s", 54, "s"),
        ("score: 93 %", 93, "%"),
        ("score = 1e-5 ms (wall)", 1e-5, "ms"),
        ("score: 12 usec per loop", 12, "usec/loop"),
        ("score: 12 \u00b5s", 12, "us"),
        ("score: 1.2 GB/s", 1.2, "GB/s"),
        ("score: 7 furlongs", 7, "furlongs"),
        ("score: 1.2k", 1.2, "k"),
        ("score: 1.2 million", 1.2, "M"),
        ("score: 1.2 \u00b1 0.1 ms", 1.2, "ms"),
        ("score: 12 (ms)", 12, "ms"),
        ("score: 12 (cached)", 12, ""),
        ("7\nscore [ms]: 12", 12, "ms"),
        ("score: 1 min 55 s", 115, "s"),
        ("score: 1 minute and 55 seconds", 115, "s"),
        ("score: 1 min, 55 s", 115, "s"),
        ("score: 12 s, 3 ms of it idle", 12, "s"),
        ("score: 0m1.5s", 1.5, "s"),
        ("score: 1:55", 115, "s"),
        ("score: 1 234", 1234, ""),
        ("score: 1\u202f234.5 ms", 1234.5, "ms"),
        ("score: 1_234_567", 1234567, ""),
        ("loading\n12 ms", 12, "ms"),
        ("1 234", 1234, ""),
        ("3\ntensor(0.71)", 0.71, ""),
        ("3\ntensor(0.71, device='cuda:0')", 0.71, ""),
        ("score: np.float64(0.71)", 0.71, ""),
        ("score: \u22122", -2, ""),
    ],
)
def test_a_score_comes_with_its_unit(output, value, unit):
    assert score(output) == (value, unit)


@pytest.mark.parametrize(
    "output",
    [
        *("", "took 12.5 s", "1\nnan", "1,250", "1e999", "1e200", "3\n12 ms", "3\n1 234"),
        *("1\nscore:", "1\nscore: n/a", "score: 1,234", "score: 1.2.3", "score: 3/4"),
        *("score: 2026-01-02", "score: 0x10", "score: 1.2 x 10^3", "score: 1.5 e3"),
        *("score: 5 100 steps", "score: 1h30", "score: 1 min 55", "score: <0.001"),
    ],
)
def test_a_doubtful_score_is_none(output):
    with pytest.raises(NoScore):
        score(output)


@pytest.mark.parametrize(
    ("output", "pattern", "found"),
    [
        ("took 3 s\ntook 12.5 s", r"took (\S+) s", (12.5, "s")),
        ("best of 5: 12 msec per loop", r"5: ([\d.]+)", (12, "msec/loop")),
        ("took 1 min 55 s", r"took (\d+)", (115, "s")),
        ("took 1 234 ms", r"took (\d+)", (1234, "ms")),
        ("rate 0.9 PASSED", r"rate (\S+)", (0.9, "")),
        ("passed 17/20", r"passed (\d+)/", (17, "")),
        ("row,12,5", r"row,(\d+),", (12, "")),
        ("acc 0.75", r"\d\.\d+", (0.75, "")),
        ("acc 0.75", r"acc (\d+)", (0.75, "")),
        ("acc 0.75", r"(\d+)$", None),
        ("n 1,234", r"n (\d+)", None),
        ("acc high", r"acc (\w+)", None),
        ("acc", r"acc( \d+)?", None),
    ],
)
def test_a_pattern_cannot_cut_a_score_short(output, pattern, found):
    if found is None:
        with pytest.raises(NoScore):
            score(output, pattern)
    else:
        assert score(output, pattern) == found


@pytest.mark.parametrize(
    ("found", "unit", "value"),
    [
        (Amount(12, "us"), "ms", 0.012),
        (Amount(12, "usec/loop"), "msec/loop", 0.012),
        (Amount(1.2, "GB/s"), "MB/s", 1200),
        (Amount(2, "MiB"), "KiB", 2048),
        (Amount(1.2, "k"), "", 1200),
        (Amount(1, "error"), "errors", 1),
        (Amount(0, ""), "ms", 0),
        (Amount(2, "s/it"), "it/s", None),
        (Amount(2, ""), "ms", None),
        (Amount(2, "furlongs"), "leagues", None),
    ],
)
def test_units_convert_or_are_refused(found, unit, value):
    assert converted(found, unit) == value


PIECES = [*"0123456789.,:-+e /%()\"\n_'", "score", "score: ", " ms", " min ", "k", "\u00b1", "nan"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from([None, r"(\d+)", r": (.*)"]))
def test_any_output_gives_a_finite_score_or_a_reason(pieces, pattern):
    with contextlib.suppress(NoScore):
        assert abs(score("".join(pieces), pattern).value) <= 1e100
