"""Workbooks and Parquet, whose cells have types."""

import pandas as pd
import pytest
from tests.lab.studies.reading.formats.saved import FRAME, workbook
from tests.lab.studies.reading.schemas import check, read


def test_parquet_keeps_an_index_and_lists(write):
    frame = FRAME.assign(y=[[y - 1, y + 1] for y in FRAME.y], b=["u", "v"] * 2).set_index("a")
    check(read(write(frame.to_parquet(), "runs.pq")), runs=8)


def test_formulas_that_were_never_calculated(write):
    with pytest.raises(ValueError, match="row 3: formulas were never calculated"):
        read(write(workbook(FRAME.assign(y=[1, "=1+1", 3, 4])), "runs.xlsx"))


@pytest.mark.parametrize("save", [workbook, pd.DataFrame.to_parquet])
def test_date_cells_are_blocks(write, save):
    days = [FRAME.assign(date=pd.Timestamp(2026, 3, day)) for day in (1, 2, 3)]
    check(read(write(save(pd.concat(days, ignore_index=True)))), runs=12, blocks=["date"])


def test_the_types_of_parquet(write, tmp_path):
    frame = FRAME.assign(
        a=pd.Categorical.from_codes(FRAME.a, ["zinc", "iron"], ordered=True),
        b=pd.array([0.1, 0.2] * 2, "Float32"),
    )
    check(schema := read(write(frame.to_parquet())))
    assert [f.levels for f in schema.space.factors] == [("zinc", "iron"), ("0.1", "0.2")]
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["a"])
    check(read(tmp_path / "parts"))
