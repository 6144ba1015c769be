"""Schemas made straight from DataFrames of level codes, so that no reading is involved."""

from itertools import product

import numpy as np
import pandas as pd

from wwblab.studies.analysis import analysis_of
from wwblab.studies.factors import NamedFactor
from wwblab.studies.schema import Block, Response, Schema
from wwblab.studies.space import NamedSpace


def grid(**levels):
    return pd.DataFrame(product(*map(range, levels.values())), columns=list(levels))


def cube(names, **more):
    return grid(**dict.fromkeys(names, 2), **more)


def noisy(frame, formula, sd=1.0, seed=0):
    return frame.assign(
        y=frame.eval(formula) + np.random.default_rng(seed).normal(0, sd, len(frame))
    )


def schema_of(frame, blocks=(), responses=None, **fields):
    responses = responses or (Response("y", frame["y"].to_numpy(float)),)
    names = [name for name in frame if name != "y" and name not in blocks]
    factors = [NamedFactor(name, tuple(range(frame[name].max() + 1))) for name in names]
    return Schema(
        NamedSpace.of(factors),
        frame[names].to_numpy(),
        responses,
        np.full(len(frame), "done"),
        np.arange(1, len(frame) + 1),
        "test",
        blocks=tuple(Block(b, tuple(map(str, range(99))), frame[b].to_numpy()) for b in blocks),
        **fields,
    )


def analysed(frame, blocks=(), method="least-squares", **fields):
    return analysis_of(schema_of(frame, blocks, **fields), method)


def drawn(rows=60, seed=0):
    """A random search: the rate is best in its middle, and the decay does nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"lr": 10 ** rng.uniform(-5, -1, rows), "decay": rng.random(rows)})
    frame["norm"] = rng.integers(2, size=rows)
    return frame.assign(score=0.9 - 0.14 * (np.log10(frame.lr) + 3) ** 2 + 0.05 * frame.norm)


def systems_on_data(values):
    """Four models on six data sets, of which model 1 is the best."""
    runs = grid(model=4, dataset=6)
    return runs.assign(y=values(runs.model, runs.dataset) * (1 + np.sin(runs.index) / 50))


def multiplied(sizes):
    return systems_on_data(lambda m, d: np.take([1, 0.5, 2, 4], m) * np.take(sizes, d))
