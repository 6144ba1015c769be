"""Files that are damaged, or in a format that is not read."""

import gzip
import pickle
import struct

import pyarrow as pa
import pytest
from tests.lab.studies.reading.formats.saved import CSV, FRAME, PACKERS, workbook, zipped
from tests.lab.studies.reading.schemas import read, table

from wwblab.cli._errors import explain
from wwblab.studies import analyze


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(FRAME),
        gzip.compress(pickle.dumps(FRAME)),
        b"SQLite format 3\x00\xff",
        FRAME.to_html(),
        "<?xml version='1.0'?>\n<runs><run a='1' y='2'/></runs>",
        table("runs:", "- a: {a}\n  b: {b}\n  y: {y}"),
        table("", "[[run]]\na = {a}\ny = {y}"),
        table("goos: linux", "BenchmarkSum/a={a}-8  1000  {y} ns/op"),
        table("", "a={a} b={b} y={y}"),
    ],
    ids=["pickle", "packed", "SQLite", "HTML", "XML", "YAML", "TOML", "Go", "log"],
)
def test_another_format_is_refused_with_those_that_are_read(write, content):
    with pytest.raises(ValueError, match="Parquet are read, and no other format"):
        read(write(content))


@pytest.mark.usefixtures("without_model")
def test_a_files_text_sends_no_escapes(write):
    escape = "\x1b]0;title\x07\x9b2J"
    printed = str(analyze(write(table(f"a{escape},b,y", f"{{a}}{escape},{{b}},{{y}}")), "y"))
    with pytest.raises(ValueError, match="holds the files") as caught:
        read(write(zipped(CSV, [escape, "b"])))
    assert not set(printed + explain(caught.value)) & set("\x1b\x07\x9b")


SAVED = {"runs.xlsx": workbook(FRAME), "runs.parquet": FRAME.to_parquet()}
SAVED |= {f"runs.{i}": pack(CSV.encode()) for i, pack in enumerate(PACKERS)}


@pytest.mark.parametrize("name", SAVED)
def test_a_damaged_file_is_read_or_named(write, name):
    content, refused = SAVED[name], 0
    for place in range(8, len(content), len(content) // 25):
        for damaged in (content[:place], content[:place] + b"\xff" + content[place + 1 :]):
            try:
                read(write(damaged, name))
            except ValueError as error:
                refused += 1
                assert name in str(error)  # noqa: PT017
    assert refused > 20


def test_the_checksums_of_parquet_are_verified(write):
    content = FRAME.to_parquet(compression=None, write_page_checksum=True)
    damaged = content.replace(struct.pack("<d", 13.5), struct.pack("<d", 99))
    with pytest.raises(ValueError, match=r"not a readable Parquet.*checksum"):
        read(write(damaged))


def test_a_cut_zst_file_leaks_no_memory(write):
    path, before = write(PACKERS[-1](CSV.encode() * 99)[:-5]), pa.total_allocated_bytes()
    for _ in range(20):
        with pytest.raises(ValueError, match="cannot be unpacked"):
            read(path)
    assert pa.total_allocated_bytes() - before < 2**20
