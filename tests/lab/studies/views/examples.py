"""Analyses with known answers, for the views to show."""

from dataclasses import replace

import numpy as np
import pandas as pd
from tests.lab.studies.inference.schemas import grid, noisy, schema_of

from wwblab.studies.analysis import analysis_of
from wwblab.studies.factors import NamedFactor
from wwblab.studies.schema import Response, SetAside
from wwblab.studies.space import NamedSpace

ODD_NAMES = ["=cmd|' /C calc'!A0", "[b]*x*_y_[/b] <i>", r"$\frac{a}$ 5% #&~^ www.a.b"]
ODD_LEVELS = ("@SUM(1) \N{CHECK MARK}", "\x1b[31m-O2\n`a`")


def shown(schema, factors=None):
    if factors:
        schema = replace(schema, space=NamedSpace.of(factors))
    return analysis_of(schema, "least-squares")


def pipeline(**fields):
    """Levels, seeds, a baseline, and a second response that only k and pca raise."""
    frame = grid(scaler=3, k=4, pca=2, seed=3)
    frame = noisy(frame, "10 * (scaler == 1) + k + 4 * pca * (scaler == 2) + seed", sd=0.1)
    responses = (
        Response("accuracy", frame["y"].to_numpy()),
        Response("time", frame.eval("1.0 + k + 2 * pca").to_numpy(), minimize=True, unit="ms"),
    )
    fields |= {"ignored": {"id": "it numbers the rows"}, "set_aside": [SetAside("Pruned", (80,))]}
    factors = [
        NamedFactor("scaler", ("none", "standard", "robust")),
        NamedFactor("k", (1, 5, 15, 50), ordered=True),
        NamedFactor("pca"),
    ]
    return shown(schema_of(frame, ["seed"], responses, baseline=(0, 0, 0), **fields), factors)


def oddly_named():
    frame = noisy(grid(a=2, b=2, c=3), "8 * a - 3 * b + c", sd=0.1)
    responses = tuple(Response(name, frame["y"].to_numpy()) for name in ("+y\x1b]0;", "../$z^"))
    levels = [ODD_LEVELS, ODD_LEVELS, ("-1", "a|b", "$^$")]
    schema = schema_of(frame, responses=responses, notes=["Of \x1b[2J<script>."])
    return shown(schema, list(map(NamedFactor, ODD_NAMES, levels)))


def leave_one_out():
    rows = [[1, 1, 1, 0.9], [0, 1, 1, 0.85], [1, 0, 1, 0.88], [1, 1, 0, 0.7]]
    return shown(schema_of(pd.DataFrame(rows, columns=["bn", "ema", "mixup", "y"])))


def wide():
    codes = np.random.default_rng(0).integers(0, 2, (130, 100))
    frame = pd.DataFrame(codes, columns=[f"flag_{i}" for i in range(100)])
    return shown(schema_of(noisy(frame, "9 * flag_77 - 5 * flag_3", sd=0.1)))


def deep():
    frame = noisy(grid(model=32, a=2, seed=2), "9 * (model == 17) + a", sd=0.1)
    factors = [
        NamedFactor("model", tuple(f"resnet-{i}-large" for i in range(32))),
        NamedFactor("a"),
    ]
    return shown(schema_of(frame, ["seed"]), factors)
