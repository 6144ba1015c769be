import pytest

from wwblab.studies import Categorical, Ordered
from wwblab.studies.reading.options import (
    parse_columns,
    parse_factor,
    parse_responses,
    parse_setting,
)


@pytest.mark.parametrize(
    ("text", "levels", "ordered"),
    [
        ("x", ("0", "1"), False),
        ("x=,-flto", ("", "-flto"), False),
        ("x=none, a b ,c", ("none", "a b", "c"), False),
        ("x=1,5,1e2", ("1", "5", "1e2"), True),
        ("x=3.1,3.9,3.10", ("3.1", "3.9", "3.10"), True),
        (r"x=-Wl\,-O1,", ("-Wl,-O1", ""), False),
        (r"x=,-Wl\,-O1,a\,", ("", "-Wl,-O1", "a,"), False),
        ('x=-s,"-Wl,-O1", "a, b"', ("-s", "-Wl,-O1", "a, b"), False),
        ('x="a","b"', ('"a"', '"b"'), False),
        ('x="a","b","c"', ('"a"', '"b"', '"c"'), False),
        ("x=C:\\a\\,C:\\b\\", ("C:\\a\\", "C:\\b\\"), False),
    ],
)
def test_levels_as_typed(text, levels, ordered):
    factor = parse_factor(text)
    assert (factor.levels, factor.ordered) == (levels, ordered)


def test_a_setting_may_hold_commas():
    assert parse_setting(r'a=-Wl\,-O1,b="x,y",c=') == {"a": "-Wl,-O1", "b": "x,y", "c": ""}


def test_the_kind_of_a_factor_can_be_said():
    _, levels = parse_columns(None, ["size=S,M,L", "id=3,1,2"], ["size"], ["id"])
    assert [type(given) for given in levels.values()] == [Ordered, Categorical]
    with pytest.raises(ValueError, match="needs its levels"):
        parse_columns(None, ["size"], ["size"])


def test_each_response_may_have_its_direction():
    assert parse_responses(["a:max", "b", "c:d"], True) == {"a": False, "b": None, "c:d": None}
    assert parse_responses(["a:min", "b"], False) == {"a": True, "b": None}
