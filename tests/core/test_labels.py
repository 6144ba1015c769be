"""Values whose position is not their mask."""

from collections import deque

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import wwbcore

TABLE = np.array([0.0, 1, 3, 7, 2, 9, 4, 20])
ORDER = [5, 0, 7, 2, 1, 6, 3, 4]
INDEXES = [
    pd.Index(wwbcore.format_masks(ORDER, 3)),
    pd.Index(ORDER, name="Mask"),
    pd.Index(ORDER, dtype=object, name="mask"),
    pd.Index(ORDER, dtype=float, name="mask"),
    pd.CategoricalIndex(ORDER, name="mask"),
    pd.MultiIndex.from_arrays(wwbcore.masks_to_bits(ORDER, 3).T),
    pd.MultiIndex.from_arrays(2.0 * wwbcore.masks_to_bits(ORDER, 3).T - 1),
    pd.MultiIndex.from_arrays(wwbcore.masks_to_bits(ORDER, 3).T.astype(bool)),
]
CALLS = [
    wwbcore.main_effects,
    wwbcore.shapley_values,
    wwbcore.moebius_transform,
    lambda table: wwbcore.sobol_indices(table).total,
    lambda table: wwbcore.score(table, TABLE).recovery,
    lambda table: wwbcore.score(TABLE, table).recovery,
    lambda table: wwbcore.sweep(table, ["gp-effect"], [2]).recovery,
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("index", INDEXES)
def test_a_table_is_read_by_its_masks(call, index):
    series = pd.Series(TABLE[ORDER], index)
    assert_array_equal(call(series), call(TABLE))
    assert_array_equal(call([series, series.sort_index()]), call([TABLE, TABLE]))
    assert_array_equal(call([[TABLE, series]]), call([[TABLE, TABLE]]))
    assert_array_equal(call(pd.DataFrame([series, series])), call([TABLE, TABLE]))


@pytest.mark.parametrize("index", INDEXES)
def test_values_are_paired_by_their_masks(index):
    values, masks = pd.Series(TABLE[ORDER], index).iloc[:5], sorted(ORDER[:5])
    assert_array_equal(wwbcore.fit(masks, values, 3, "gp").table[masks], TABLE[masks])


@pytest.mark.parametrize("index", INDEXES)
def test_flags_and_predictions_are_read_by_their_masks(index):
    series = pd.Series(TABLE[ORDER], index)
    assert wwbcore.Explorer(3, "gp-effect", allowed=series == 9).propose(8) == [5]
    assert_array_equal(wwbcore.fit([0], [0.0], 3, lambda evidence: series).table, TABLE)
    method = wwbcore.Method("random", lambda evidence: series)
    assert wwbcore.sweep(TABLE, [method], [0]).grid_mae.item() == 0


def test_row_numbers_are_not_taken_for_masks():
    frame = pd.DataFrame({"mask": ORDER, "value": TABLE[ORDER]})
    for rows in frame, frame.sort_values("value"):
        assert_array_equal(wwbcore.fit(rows["mask"], rows["value"], 3, "gp").table, TABLE)
    assert_array_equal(wwbcore.fit(ORDER, frame["value"], 3, "gp").table, TABLE)
    assert_array_equal(CALLS[0](pd.Series(TABLE, range(10, 18))), CALLS[0](TABLE))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wwbcore.main_effects(pd.Series(TABLE[ORDER], ORDER)), "rename_axis"),
        (lambda: wwbcore.fit([1, 2], pd.Series([5, 6], [2, 1]), 2, "gp"), "rename_axis"),
        (lambda: wwbcore.main_effects(pd.Series([1, 2], ["1", "1"])), "each of the masks once"),
        (lambda: wwbcore.fit({5, 1}, [1, 2], 3, "gp"), "a set has no order"),
        (lambda: wwbcore.posterior({5, 1}, [1, 2], 3), "a set has no order"),
        (lambda: wwbcore.fit({(0,), (1,)}, [1, 2], wwbcore.Space([3])), "a set has no order"),
        (lambda: wwbcore.main_effects([[np.ma.masked_equal(TABLE, 7)]]), "no masked cells"),
        (lambda: wwbcore.score(TABLE, (TABLE, np.ma.masked_equal(TABLE, 7))), "no masked cells"),
        (lambda: wwbcore.main_effects(deque([np.ma.masked_equal(TABLE, 7)])), "no masked cells"),
        (lambda: wwbcore.Space({3, 2}), "levels must list"),
        (lambda: wwbcore.fit([0, 1], [1.0, np.ma.masked], 1, "gp"), "no masked cells"),
    ],
)
def test_what_could_be_misread_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
