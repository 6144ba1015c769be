"""Compressed files and archives."""

import pytest
from tests.lab.studies.reading.formats.saved import CSV, FRAME, PACKERS, zipped
from tests.lab.studies.reading.schemas import check, read

from wwblab.studies.reading.formats import sheet


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files_are_read_up_to_the_limit(write, monkeypatch, pack):
    for content in (CSV.encode(), FRAME.to_json().encode(), FRAME.to_parquet()):
        check(read(write(pack(content), "runs.packed")))
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(write(pack(CSV.encode() * 9)[:-12]))
    monkeypatch.setattr(sheet, "MAX_FILE_BYTES", 2**19)
    with pytest.raises(ValueError, match=r"above the limit of 0\.5 MiB"):
        read(write(pack(CSV.encode() + b"\n" * 2**20)))


def test_an_archive_of_several_files(write):
    path = write(zipped(CSV, ["one.csv", "two.csv"]), "runs.zip")
    with pytest.raises(ValueError, match=r"one\.csv, two\.csv; pass one as --sheet"):
        read(path)
    check(read(path, sheet="two.csv"))
