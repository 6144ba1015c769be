"""Under a mutation, a user's code still computes the task's table from the new names."""

import dataclasses
import inspect
import itertools
import textwrap

import numpy as np
import pandas as pd
import pytest

from wwblab.catalog import Factor, build_task
from wwblab.episodes._mutation import rename_factors

NAMES = {"clip": "switch_11", "scale": "switch_52"}
RENAMED = {
    "attribute": "return np.clip(2.0 * scale, 0, 1 + clip)",
    "keyword": "return dict(scale=scale, clip=1 - clip)",
    "string": "return {'scale': 3}['scale'] * scale, 'clip' * clip",
    "f-string": "return f'scale {scale} {clip!r:>{4 + scale}}'",
    "after wide characters": "return 'é→', scale, '𝛑', clip",
    "rebound": "scale = scale + 2\nreturn scale, clip",
    "closure": "return [scale + clip + n for n in range(2)], (lambda: scale)()",
    "comprehension": "return [scale for scale in range(2 + scale)], clip",
    "method of its own name": "return hasattr(np, 'score') and np.score(1), scale, clip",
}
WRAPPED = {
    "inner parameter": "def f(scale, k=scale):\n    return scale + k + clip\nreturn f(scale=5)",
    "import from": "from numpy import clip as bound\nreturn bound(clip, scale, 9)",
    "locals": "return dict(**locals())",
    "eval": "return eval('scale + 2 * clip')",
    "self-documenting f-string": "return f'{scale=}', clip",
    "nonlocal": "def f():\n    nonlocal scale\n    scale += 2\nf()\nreturn scale, clip",
    "global": "def f():\n    global scale\n    return scale\nreturn f(), scale, clip",
    "class": "class Options:\n    scale = 4\nreturn Options.scale, scale, clip",
    "import": "was = clip\nfrom numpy import clip\nreturn clip(was, scale, 9)",
    "def": "was = clip\ndef clip():\n    return 3\nreturn clip(), was, scale",
    "pattern": "match [clip]:\n    case [scale]:\n        return scale",
    "pandas": "return pd.DataFrame({'a': [0, 1]}).query('a == @scale').a.item(), clip",
}
WHOLE = {
    "keywords": "def score(**on):\n    return on['scale'], on.get('clip')",
    "some keywords": "def score(scale, size=3, **on):\n    return scale, size, on",
    "decorator": "@doubling\ndef score(scale, clip):\n    return scale, clip",
    "indented": "    def score(scale, clip):\n        return np.clip(scale, clip, 3)\n",
    "indented keywords": "    def score(**on):\n        return on\n",
    "default": "def score(clip, scale=scale, other=scale):\n    return scale, clip, other",
    "lambda": "score = lambda scale, clip: np.clip(scale, clip, 3)",
    "odd line ends": "def score(scale, clip):\n    t = '\x0c\u2028'\n    return t, scale, clip",
    "windows": "def score(scale, clip):\r\n    return scale, clip\r\n",
}


def function_of(body):
    return f"def score(scale, clip):\n{textwrap.indent(body, '    ')}\n"


def table_of(code, names):
    def doubling(function):
        return lambda **on: function(**on | {"scale": 2 * on["scale"]})

    space = {"np": np, "pd": pd, "scale": 7, "doubling": doubling}
    exec(textwrap.dedent(code), space)
    entry = "score_by_switches" if "score_by_switches" in space else "score"
    levels = itertools.product((0, 1), repeat=len(names))
    return [space[entry](**dict(zip(names, level, strict=True))) for level in levels]


CODES = {name: function_of(body) for name, body in (RENAMED | WRAPPED).items()} | WHOLE


@pytest.mark.parametrize("case", CODES)
def test_the_code_does_the_same_under_the_new_names(case):
    shown = rename_factors(CODES[case], NAMES)
    assert table_of(shown, NAMES.values()) == table_of(CODES[case], NAMES)
    if case in RENAMED:
        assert shown.startswith("def score(switch_52, switch_11):")


def test_a_function_that_calls_itself_keeps_its_name():
    code = function_of("return score(scale=0, clip=clip) + 2 if scale else clip")
    shown = rename_factors(code, NAMES)
    assert table_of(shown, NAMES.values()) == table_of(code, NAMES)


def test_names_that_python_could_not_spell():
    names = {"use cache": "switch_11", "lambda": "switch_52"}
    code = WHOLE["indented keywords"]
    assert table_of(rename_factors(code, names), names.values()) == table_of(code, names)


def test_a_fragment_is_kept_and_gets_a_legend():
    code = "    lambda scale, clip: np.clip(scale, 0, clip), folder,\n)"
    legend = "# switch_11 is 'clip' here.\n# switch_52 is 'scale' here.\n"
    assert rename_factors(code, NAMES) == f"{code}\n\n{legend}"


def test_prose_follows_only_where_a_name_is_no_word():
    code = 'def f(scale, log_y):\n    """We scale if `scale`."""\n    return 1  # log_y, to scale\n'
    assert rename_factors(code, {"scale": "s1", "log_y": "s2"}) == (
        'def f(s1, s2):\n    """We scale if `s1`."""\n    return 1  # s2, to scale\n'
    )


def score(a, clip, scale):
    return np.clip(0.1 * a + {"scale": 0.7}["scale"] * scale, 0, 0.5 if clip else 1)


def test_a_built_tasks_card_gives_its_receipts(make_tools, tmp_path):
    tools = make_tools(build_task(score, tmp_path / "catalog"), 6, mutation=2)
    masks = [format(mask, "03b") for mask in range(8)]
    bought = [row["utility"] for row in tools.observe_many(masks)["observations"]]
    assert table_of(tools.card["source_code"], tools.card["factor_order"]) == bought


def test_a_new_name_is_never_one_that_the_code_has(make_tools, toy):
    taken = make_tools(toy, mutation=1).card["factor_order"]
    code = inspect.getsource(score) + f"    {' = '.join(taken)} = 0\n"
    factors = tuple(Factor(name, "") for name in ("aa", "clip", "scale", "dd"))
    task = dataclasses.replace(toy, factors=factors, card={"source_code": code})
    assert not set(taken) & set(make_tools(task, mutation=1).card["factor_order"])
