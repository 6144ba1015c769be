"""Whatever a schema holds, an analysis is finite and whole, or says that runs are too few."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wwblab.studies.analysis import analysis_of
from wwblab.studies.factors import NamedFactor, NamedRange
from wwblab.studies.requirements import Requirement
from wwblab.studies.schema import CENTRE, Block, Response, Schema
from wwblab.studies.space import NamedSpace, Need


def random_schema(seed):
    rng = np.random.default_rng(seed)

    def sometimes():
        return rng.random() < 0.25

    levels = rng.choice([2, 2, 2, 3, 5], rng.choice([1, 2, 3, 4, 6, 15]))
    factors = tuple(NamedFactor(f"x{i}", tuple(range(n))) for i, n in enumerate(levels))
    if ranged := sometimes():
        factors += (NamedRange("r", (1, rng.choice([2, 9, 900])), True, sometimes(), sometimes()),)
    space = NamedSpace(
        factors,
        (((0, 1), (1, 1)),) if len(levels) > 1 and sometimes() else (),
        (Need(len(factors) - 1, 0, 1),) if len(factors) > 1 and sometimes() else (),
    )
    runs = space.core.sample(rng.choice([2, 3, 4, 6, 9, 16, 40]), rng)
    runs = np.repeat(runs, rng.integers(1, rng.choice([2, 2, 4]), len(runs)), axis=0)
    values = runs.clip(max=9) @ rng.integers(3, size=len(factors))
    values = values + rng.choice([0, 1]) * rng.normal(size=len(runs))
    values = [values, values > 1, 0 * values, np.exp(values / 2)][rng.integers(4)].astype(float)
    if sometimes():
        values[0] += 1e3
    if sometimes() and not ranged:
        runs = np.vstack([runs, np.tile(np.where(levels == 2, CENTRE, 0), (2, 1))])
        values = np.append(values, rng.normal(size=2))
    rows = len(runs)
    counts, sds = (rng.integers(1, 5, rows), rng.random(rows)) if sometimes() else (None, None)
    kinds = [rng.integers(3, size=rows), runs[:, 0].astype(int) + 1, np.arange(rows), [0] * rows]
    failed = (runs[:, 0] == 1) & (rng.random(rows) < rng.choice([0, 0, 0.5, 1]))
    values = np.where(failed, np.nan, values * rng.choice([1, 1e-40, 1e90]))
    limits = np.where(failed, rng.choice([0, 60]), np.nan) if sometimes() else None
    return Schema(
        space,
        runs,
        (Response("time", values, sometimes(), counts=counts, sds=sds, time_outs=limits),),
        np.where(failed, "failed", "done"),
        np.arange(rows),
        blocks=tuple(Block(f"b{k}", (), np.array(x)) for k, x in enumerate(kinds) if sometimes()),
        baseline=tuple(runs[0].tolist()) if sometimes() else None,
        planned=sometimes(),
        requirements=(Requirement("time", "<", 2),) if sometimes() else (),
    )


def check(seed, method):
    try:
        analysis = analysis_of(random_schema(seed), method)
    except ValueError as error:
        if "at least two different runs" in str(error):
            return
        raise
    json.dumps(analysis.as_dict(), allow_nan=False)
    assert all(e.low <= e.estimate <= e.high for e in analysis.main_effects.values())
    assert analysis.top[0].setting == analysis.best_predicted.setting
    assert np.isfinite(analysis.conditional_effects()[["low", "high"]]).all(axis=None)
    assert analysis.best_measured.setting in [row.setting for row in analysis.top]
    assert all(0 <= e.low <= e.estimate <= e.high <= 1 for e in analysis.importance.values())
    assert len(str(analysis)) < len(analysis.summary(full=True))


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from(["least-squares", "ridge-main", "structured"]))
def test_an_analysis_is_finite(seed, method):
    check(seed, method)
