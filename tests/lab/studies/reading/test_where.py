"""The rows that ``--where`` keeps."""

import pytest
from tests.lab.studies.reading.schemas import levels, read, table

from wwblab.studies import analyze
from wwblab.studies.factors import factor_of


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        *[("n!=8", "2 16 32"), ("n<16", "2 8"), ("n<=16", "2 8 16"), ("n > 8", "16 32")],
        *[("n>=8", "8 16 32"), ("size>=1MB", "8 16 32"), ("day<2024-03-03", "2 8")],
    ],
)
def test_where_compares(write, where, kept):
    sizes = {2: "512kB", 8: "1MB", 16: "4MB", 32: "1GB"}
    rows = [f"{n},{sizes[n]},2024-03-0{i},{i}" for i, n in enumerate(sizes, 1)]
    path = write(["n,size,day,y", *rows])
    assert analyze(path, "y", ["n"], where=where).levels["n"] == tuple(kept.split())


@pytest.mark.parametrize("where", ["c=yes", "c=True", "c!=no"])
def test_where_takes_every_spelling_of_a_level(write, where):
    spellings = [("yes", "Yes", "True", "yes"), ("no", "No", "no", "False")]
    lines = table("a,b,c,y", lambda a, b, y, i, r: f"{a},{b},{spellings[r][i % 4]},{y}", 2)
    schema = read(write(lines), where=[where])
    assert schema.responses[0].values.tolist() == [10.5, 9.5, 14.5, 13.5]


@pytest.mark.parametrize("where", ["a", "a=>1", "a<>1", "a~=1", "a<fast", "a>7", "a!=7"])
def test_a_condition_that_cannot_be_meant_is_refused(write, where):
    with pytest.raises(ValueError, match=r"--where takes|takes numbers|no row left|is never"):
        read(write(table("a,b,y", "{a},{b},{y}")), where=[where])


def kept_rows(write, cells, where):
    rows = [f"{a};{cell};{i}" for i, cell in enumerate(cells.split("|")) for a in "pq"]
    schema = read(write(["a;c;y", *rows]), where=[where], factors=["a"])
    return "".join(f"{y:g}" for y in schema.responses[0].values[::2])


ZONED = "2024-01-10T10:00:00-05:00|2024-01-10T11:00:00Z|2024-01-11T00:30:00+01:00"


@pytest.mark.parametrize(
    ("cells", "where", "kept"),
    [
        ("512 kB|1 MB|2 MB", "c!=1MB", "02"),
        ("512 kB|1 MB|2 MB", "c=1000kB", "1"),
        ("True|False", "c!=yes", "1"),
        ("3.9|3.10|3.11", "c>=3.10", "12"),
        ("1.9.0|1.10.0|1.11.2", "c<=1.10", "01"),
        ("v1.2|v1.10|v2.0", "c<2", "01"),
        ("2024-02-02_10-00-30|2024-02-03 10:00 CET", "c>=2024-02-03", "1"),
        ("high|none|low|medium|", "c<medium", "12"),
        ("none|low|high", "c>none", "12"),
        ("1|2|4|inf", "c>1", "123"),
        ("high|low", "c>Medium", "0"),
        ("1 s|timeout|>600 s|5 s|3000 ms", "c<4s", "04"),
        (ZONED, "c<2024-01-10T12:00:00Z", "1"),
        (ZONED, "c<2024-01-10 12:00", "01"),
        (ZONED, "c<=2024-01-10", "01"),
        ("01/20/2024|02/01/2024|01/09/2024|", "c>2024-01-15", "01"),
        ("20/01/2024|02/01/2024|01/09/2024", "c>=03/01/2024", "02"),
        ("9 Jan 2024|1 Feb 2024|3 Dec 2023", "c>=9 Jan 2024", "01"),
        ("2024/01/09|2024-01-09|2024-01-10", "c=9 Jan 2024", "01"),
    ],
)
def test_a_value_is_read_as_a_cell_would_be(write, cells, where, kept):
    assert kept_rows(write, cells, where) == kept


@pytest.mark.parametrize(
    ("cells", "where"), [("01/02/2024|03/01/2024", "c>2024-01-15"), ("adam|sgd", "c>adam")]
)
def test_an_order_that_is_not_clear_is_refused(write, cells, where):
    with pytest.raises(ValueError, match="List the values with ="):
        kept_rows(write, cells, where)


def missed(write, points):
    offs = {"p": (0.4, -0.2, 0.1), "q": (-0.3, 0.2, 0.3)}
    rows = [f"{t + off:.1f},{a},{t + off**2}" for t in points for a in offs for off in offs[a]]
    return write(["temp,a,y", *rows])


@pytest.mark.parametrize(
    ("where", "rows"), [("temp>60", 12), ("temp=60", 6), ("temp!=60", 12), ("temp>60.25", 14)]
)
def test_a_set_point_stands_for_the_readings_that_missed_it(write, where, rows):
    assert len(read(missed(write, (60, 70, 80)), where=[where], factors=["a"]).runs) == rows


def test_set_points_may_be_zero_or_declared(write):
    assert levels(read(missed(write, (0, 20))))["temp"] == ("0", "20")
    declared = {"temp": factor_of("temp", ["60", "70", "80"])}
    assert read(missed(write, (60, 70, 80)), levels=declared).done.sum() == 18


def test_levels_that_lie_close_but_were_run_equally_often_are_no_readings(write):
    assert kept_rows(write, "255|256|257|1023|1024|1025", "c=256") == "1"


def test_a_date_that_may_be_another_is_not_guessed(write):
    with pytest.raises(ValueError, match="is never"):
        kept_rows(write, "03/02/2024|04/02/2024", "c=2024-03-02")
    with pytest.raises(ValueError, match="may be the later date"):
        read(write(["when,y", "2024-01-02,1", "2024-02-01,2", "01/02/2024,3"]), factors=["when"])


def test_a_version_is_no_decimal(write):
    with pytest.raises(ValueError, match="is never"):
        kept_rows(write, "3.9|3.10|3.11", "c=3.1")
