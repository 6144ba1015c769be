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
    with pytest.raises(
        ValueError, match=r"zip holds the files one\.csv, two\.csv; pass one as --sheet"
    ):
        read(path)
    check(read(path, sheet="two.csv"))


@pytest.mark.parametrize("pack", PACKERS[:3])  # Those with several streams and a checksum.
def test_a_later_stream_counts_and_its_damage_is_refused(write, pack):
    first, second = pack(CSV.encode()), pack(CSV.encode())
    check(read(write(first + second + bytes(512))), runs=8)
    for place in (0, len(second) // 2):
        damaged = second[:place] + bytes([second[place] ^ 16]) + second[place + 1 :]
        with pytest.raises(ValueError, match="cannot be unpacked"):
            read(write(first + damaged))


@pytest.mark.parametrize(
    ("pack", "suffix"), [*zip(PACKERS, ["gz", "bz2", "xz", "zip", "zst"], strict=True)]
)
def test_damage_to_the_first_bytes_is_named(write, pack, suffix):
    with pytest.raises(ValueError, match="first bytes are damaged"):
        read(write(b"?" + pack(CSV.encode())[1:], f"runs.csv.{suffix}"))
    check(read(write(FRAME.to_json(), f"unpacked_by_a_browser.csv.{suffix}")))
