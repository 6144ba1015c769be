"""Small results files whose answers are known."""

import json
from itertools import product

from typer.testing import CliRunner

from wwblab.cli import app

CORNERS = list(product((0, 1), repeat=3))
EFFECTS = {"A": 10.0, "B": -2.5, "C": 2.5}


def response(a, b, c):
    return 20.25 + 8 * a - 2.5 * b + 0.5 * c + 4 * a * c


def lines(off="0", on="1", separator=","):
    rows = [[*((off, on)[bit] for bit in bits), str(response(*bits))] for bits in CORNERS]
    return [separator.join(row) for row in [["A", "B", "C", "y"], *rows]]


def with_column(name, cells):
    return [f"{line},{cell}" for line, cell in zip(lines(), [name, *cells], strict=True)]


def mains(analysis):
    return {name: effect.estimate for name, effect in analysis.main_effects.items()}


def invoke(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def document(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)
