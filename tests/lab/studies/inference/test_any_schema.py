"""Whatever a schema holds, an analysis is finite and whole, or says that runs are too few."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wwblab.studies.analysis import analysis_of
from wwblab.studies.factors import NamedFactor, NamedSpace, Need
from wwblab.studies.schema import CENTRE, Block, Response, Schema


def random_schema(seed):
    rng = np.random.default_rng(seed)

    def sometimes():
        return rng.random() < 0.25

    levels = rng.choice([2, 2, 2, 3, 5], rng.choice([1, 2, 3, 4, 6, 15]))
    factors = tuple(NamedFactor(f"x{i}", tuple(range(n))) for i, n in enumerate(levels))
    space = NamedSpace(
        factors,
        (((0, 1), (1, 1)),) if len(levels) > 1 and sometimes() else (),
        (Need(len(levels) - 1, 0, 1),) if len(levels) > 1 and sometimes() else (),
    )
    runs = space.core.sample(rng.choice([2, 3, 4, 6, 9, 16, 40]), rng)
    runs = np.repeat(runs, rng.integers(1, rng.choice([2, 2, 4]), len(runs)), axis=0)
    values = runs @ rng.integers(3, size=len(levels)) + rng.choice([0, 1]) * rng.normal(
        size=len(runs)
    )
    values = [values, values > 1, 0 * values, np.exp(values / 2)][rng.integers(4)].astype(float)
    if sometimes():
        values[0] += 1e3
    if sometimes():
        runs = np.vstack([runs, np.tile(np.where(levels == 2, CENTRE, 0), (2, 1))])
        values = np.append(values, rng.normal(size=2))
    rows = len(runs)
    counts, sds = (rng.integers(1, 5, rows), rng.random(rows)) if sometimes() else (None, None)
    kinds = [rng.integers(3, size=rows), runs[:, 0] + 1, np.arange(rows), np.zeros(rows, int)]
    return Schema(
        space,
        runs,
        (
            Response(
                "y", values * rng.choice([1, 1e-40, 1e90]), sometimes(), counts=counts, sds=sds
            ),
        ),
        np.full(rows, "done"),
        np.arange(rows),
        blocks=tuple(Block(f"b{k}", (), codes) for k, codes in enumerate(kinds) if sometimes()),
        baseline=tuple(runs[0].tolist()) if sometimes() else None,
    )


def check(seed, method):
    analysis = analysis_of(random_schema(seed), method)
    json.dumps(analysis.as_dict(), allow_nan=False)
    assert all(e.low <= e.estimate <= e.high for e in analysis.main_effects.values())
    assert analysis.top[0].setting == analysis.best_predicted.setting
    assert np.isfinite(analysis.conditional_effects()[["low", "high"]]).all(axis=None)
    assert str(analysis)


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from(["least-squares", "ridge-main", "structured"]))
def test_an_analysis_is_finite(seed, method):
    check(seed, method)
