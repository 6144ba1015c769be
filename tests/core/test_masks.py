import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.core import oracle

import wwbcore

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("d", range(1, 8))
def test_forms_agree(d):
    masks = np.arange(2**d)
    texts = [format(mask, f"0{d}b") for mask in masks]
    assert wwbcore.format_masks(masks, d) == texts
    assert np.array_equal(wwbcore.parse_masks(texts), masks)
    assert np.array_equal(wwbcore.masks_to_bits(masks, d), oracle.bits(d))
    assert np.array_equal(wwbcore.bits_to_masks(oracle.bits(d)), masks)
    assert np.array_equal(wwbcore.edges(d), oracle.edges(d))


def test_shapes_are_kept():
    assert wwbcore.format_masks(5, 24) == "0" * 21 + "101"
    assert wwbcore.format_masks([], 3) == []
    assert wwbcore.masks_to_bits([[1, 2], [3, "00"]], 2).tolist() == [
        [[0, 1], [1, 0]],
        [[1, 1], [0, 0]],
    ]
    assert wwbcore.bits_to_masks([True] * 24) == 2**24 - 1


@given(st.text("01?", min_size=1, max_size=8))
def test_subcube(pattern):
    d = len(pattern)
    matches = [
        m
        for m in range(2**d)
        if all(p in ("?", c) for p, c in zip(pattern, f"{m:0{d}b}", strict=True))
    ]
    assert wwbcore.subcube(pattern).tolist() == matches


def test_a_data_frame_gives_its_cells_and_not_its_column_labels():
    assert wwbcore.format_masks(pd.DataFrame([[5, 6]]), 3) == [["101", "110"]]
    assert wwbcore.format_masks(pd.Series(["101", 6]), 3) == ["101", "110"]
